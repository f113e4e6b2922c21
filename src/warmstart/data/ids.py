"""The caller's IDs outside, dense indices inside."""

import math
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
from typing import Self
from uuid import UUID

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.caching import cached_property

# Normalising an ID can take the square of its length.
LONGEST_ID = 4096
MOST_HELD = 2**16
"""A process keeps so many IDs as objects: all of them, or else evenly spaced ones from which a search starts."""


def id_text(value: object) -> str:
    """The text that an ID stands for, in tables and queries alike; empty for a missing value.

    Raises `ValueError`, with a reason that reads on from the value, for what cannot be an ID.
    """
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, str):
        if len(value) > LONGEST_ID:
            raise ValueError(f"has over {LONGEST_ID:,} characters, which is the most for an ID: shorten it")
        # A byte-order mark turns up inside files that were joined end to end.
        return unicodedata.normalize("NFC", value.replace("\ufeff", "").strip())
    if value is None:
        return ""
    if isinstance(value, int | np.integer | UUID) and not isinstance(value, bool):
        return str(value)
    if not isinstance(value, float | np.floating | Decimal):
        raise ValueError("is not an ID: use text or a whole number")
    if math.isnan(value):
        return ""
    if math.isinf(value) or value != int(value):
        raise ValueError("is not a whole number: store IDs as text or integers")
    if not isinstance(value, Decimal) and abs(int(value)) >= 2 ** (np.finfo(type(value)).nmant + 1):
        raise ValueError("is too large for a float to hold exactly: store IDs as text or integers")
    return str(int(value))


class Strings:
    """An immutable list of strings, held as UTF-8 with offsets so that loading decodes none of them."""

    def __init__(self, utf8: Array, offsets: Array) -> None:
        self._utf8 = utf8
        self._offsets = offsets

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        encoded = [string.encode() for string in strings]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> str:
        index, offsets = range(len(self._offsets) - 1)[index], self._offsets.data
        return str(self._utf8.data[offsets[index] : offsets[index + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        utf8 = self._utf8.tobytes()
        return (utf8[start:end].decode() for start, end in pairwise(self._offsets.tolist()))

    def to_arrays(self) -> Arrays:
        return {"utf8": self._utf8, "offsets": self._offsets}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["utf8"], arrays["offsets"])


class IdMap(Strings):
    """Distinct IDs in sorted order, so that the order of a file's rows cannot affect a model.

    An erased user's place stays, with an empty ID.
    """

    def find(self, id_: str) -> int:
        """The index of an ID, or -1."""
        if (indices := self._indices) is not None:
            return indices.get(id_, -1)
        # UTF-8 sorts as its text does.
        (step, sampled), wanted, count = self._sample, id_.encode(errors="surrogatepass"), len(self)
        end = bisect_left(sampled, wanted) * step
        index = bisect_left(range(count), wanted, max(0, end - step), min(end, count), key=self._sort_key)
        return index if wanted and index < count and self._sort_key(index) == wanted else -1

    @cached_property
    def _indices(self) -> dict[str, int] | None:
        return {id_: index for index, id_ in enumerate(self) if id_} if len(self) <= MOST_HELD else None

    @cached_property
    def _sample(self) -> tuple[int, list[bytes]]:
        step = len(self) // MOST_HELD + 1
        return step, [*map(self._sort_key, range(0, len(self), step))]

    def _sort_key(self, index: int) -> bytes:
        # A memory view is several times as fast to index as an array.
        offsets = self._offsets.data
        start, end = offsets[index], offsets[index + 1]
        if start == end and end:
            # An empty ID sorts as the last one before it, and a search ends at the first of equals.
            start = offsets[bisect_left(offsets, end) - 1]
        return self._utf8.data[start:end].tobytes()

    @property
    def blanks(self) -> Array:
        return np.flatnonzero(np.diff(self._offsets) == 0).astype(np.int32)

    def positions_in(self, other: "IdMap") -> Array:
        """Each ID's index in `other`, or -1."""
        positions = {id_: index for index, id_ in enumerate(other)}
        return np.fromiter((positions.get(id_, -1) for id_ in self), np.int64, len(self))
