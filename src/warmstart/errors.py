"""What the user is told when something is wrong."""

import difflib
import warnings
from collections.abc import Iterable
from importlib.util import find_spec

_IDS_SHOWN = 5


class WarmstartError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class WarmstartWarning(UserWarning):
    """The work goes on, but perhaps not as the user meant it to."""


def warn(message: str) -> None:
    warnings.warn(message, WarmstartWarning, stacklevel=3)


def some_ids(ids: Iterable[str]) -> str:
    ordered = sorted(ids)
    more = f" and {len(ordered) - _IDS_SHOWN:,} more" if len(ordered) > _IDS_SHOWN else ""
    return ", ".join(map(repr, ordered[:_IDS_SHOWN])) + more


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise WarmstartError(f"{purpose} needs {' and '.join(missing)}. Run `pip install 'warmstart[{extra}]'`.")


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not one of `known`, and suggest the nearest."""
    choices = sorted(known)
    if not choices:
        return f"unknown {kind} {name!r}: there are none to set."
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}."
