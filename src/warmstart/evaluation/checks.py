"""Checks of what a caller asks for, made before any training."""

import sys
from collections.abc import Callable, Iterable

from warmstart.errors import WarmstartError, require_extra
from warmstart.models.fitting import shows_progress
from warmstart.text import printable


def distinct(values: Iterable[int], name: str, check: Callable[[object], int]) -> tuple[int, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise WarmstartError(f"{name} must be a list of whole numbers, such as [{values}].")
    if checked := tuple(dict.fromkeys(map(check, values))):
        return checked
    raise WarmstartError(f"{name} is empty. Give at least one.")


def check_device(name: str) -> None:
    # Only torch uses another device, and models that do without torch should not have to import it.
    if name != "cpu":
        require_extra("neural", f"the device {name!r}", "torch")
        from warmstart.training import trainer

        trainer.check_device(name)


def announce(progress: bool | None, message: str) -> None:
    if shows_progress(progress):
        print(printable(message), file=sys.stderr, flush=True)
