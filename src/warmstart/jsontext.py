"""Parsing JSON that anybody may have written."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

DEEPEST = 200
"""The limit of pydantic's parser. Python's own has none but the stack's."""
_ANY = TypeAdapter(Any)


class TooDeepError(ValueError):
    def __str__(self) -> str:
        return f"is JSON that nests over {DEEPEST} levels deep"


def parse_json(text: str | bytes) -> Any:
    """Raises `ValueError`, or its subclass `TooDeepError`."""
    try:
        return _ANY.validate_json(text)
    except ValidationError as error:
        if "recursion limit" in error.errors()[0]["msg"]:
            raise TooDeepError from None
        raise
