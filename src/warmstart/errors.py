"""What the user is told when something is wrong."""

import difflib
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from numbers import Integral
from typing import Any

_IDS_SHOWN = 5
# A URL that is given in place of a path has lost one of its slashes by the time that a message shows it.
_URL_LOGIN = re.compile(r"(?<![\w+])([A-Za-z][\w+]{1,30}:/+[\w.%+-]{0,200}:)(?!\d+\b)(?:[^@]{0,200}@(?:\S*@)?|\S+)")
_BARE_LOGIN = re.compile(r"(\w:)(?![/\\*])[^\s@]{1,200}@(?:\S*@)?")
_PASSWORD_SETTING = re.compile(r"((?:password|pwd)\s*=).*", re.IGNORECASE | re.DOTALL)


def without_passwords(message: str) -> str:
    """A password may hold any character, so all that could be a part of one is hidden."""
    return _PASSWORD_SETTING.sub(r"\1***", _BARE_LOGIN.sub(r"\1***@", _URL_LOGIN.sub(r"\1***@", message)))


class WarmstartError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class StoreError(WarmstartError):
    """The store cannot be reached or written to. The same call may succeed later."""


class MissingStoreError(WarmstartError):
    """The file or the database holds no store."""


class UnknownItemError(WarmstartError):
    """The model knows too little of the one item that it was asked about."""


class WarmstartWarning(UserWarning):
    """The work goes on, but perhaps not as the user meant it to."""


def warn(message: str) -> None:
    warnings.warn(message, WarmstartWarning, stacklevel=3)


def some_ids(ids: Iterable[str]) -> str:
    ordered = sorted(ids)
    more = f" and {len(ordered) - _IDS_SHOWN:,} more" if len(ordered) > _IDS_SHOWN else ""
    return ", ".join(map(repr, ordered[:_IDS_SHOWN])) + more


def whole_number(value: object, name: str) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) < 2**63:
        raise WarmstartError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if missing := [module for module in modules if not is_installed(module)]:
        raise WarmstartError(f"{purpose} needs {', '.join(missing)}. Run `pip install 'warmstart[{extra}]'`.")


def first_fault(faults: Sequence[Mapping[str, Any]]) -> str:
    """One sentence from pydantic's list, such as "items[2].title should be a valid string."."""
    fault, steps = faults[0], faults[0]["loc"]
    if (
        len(faults) > 1
        and faults[1]["loc"][:-1] == steps[:-1]
        and fault["type"] == "string_type"
        and _is_type(steps[-1])
    ):
        steps, reason = steps[:-1], "should be text, a number or a list of them"
    elif fault["type"] == "missing":
        reason = "is missing"
    else:
        reason = re.sub(r"^(Value error,|Input|String|List|Dictionary) | after validation.*|\.$", "", fault["msg"])
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.40}" for step in steps if not _is_type(step))
    subject = place.lstrip(".").rstrip(".") or "the body"
    return f"{reason}." if reason.startswith((f"{subject} ", f"{subject}.", f"{subject}[")) else f"{subject} {reason}."


def _is_type(step: str | int) -> bool:
    """Pydantic puts the members of a union into the path too."""
    return isinstance(step, str) and (step == "str" or step.endswith("]"))


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not one of `known`, and suggest the nearest."""
    choices = sorted(known)
    if not choices:
        return f"unknown {kind} {name!r}: there are none to set."
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}."
