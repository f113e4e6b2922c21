"""Version 1 of the ranker had parts that are gone, and weights for features that are no longer computed."""

from typing import Any

_GONE = "likeness", "ties", "ease", "traits"


def without_gone_parts(options: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(parts := options.get("without"), str):
        return options
    return options | {"without": "+".join(part for part in parts.split("+") if part not in _GONE)}
