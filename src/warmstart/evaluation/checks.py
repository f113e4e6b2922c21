"""Checks of what a caller asks for, made before any training."""

from collections.abc import Callable, Iterable

from warmstart.errors import WarmstartError, require_extra


def distinct(values: Iterable[int], name: str, check: Callable[[object], int]) -> tuple[int, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise WarmstartError(f"{name} must be a list of whole numbers, such as [{values}].")
    if checked := tuple(dict.fromkeys(map(check, values))):
        return checked
    raise WarmstartError(f"{name} is empty. Give at least one.")


def check_device(name: str) -> None:
    # The CPU needs no check, so the models that need no torch never import it.
    if name != "cpu":
        require_extra("neural", f"the device {name!r}", "torch")
        from warmstart.training import trainer

        trainer.check_device(name)
