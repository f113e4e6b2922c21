"""An item's bag of words holds its attribute values and the words of its title."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, from_rows, matrix_from_arrays
from warmstart.caching import cached_property
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap
from warmstart.models.ranker.stored import Stored
from warmstart.online.live.adjacency import Adjacency, SparseAccumulator

MAX_WORDS = 50


def words_of(title: str, labels: Iterable[str]) -> set[str]:
    return {*re.findall(r"\w\w+", title.casefold()), *labels}


@dataclass(frozen=True, eq=False)
class BagsOfWords(Stored):
    vocabulary: IdMap
    indptr: Array
    indices: Array

    @classmethod
    def of(cls, data: Dataset, wanted: bool) -> Self:
        """A word counts if several items have it, but not all."""
        labels_of = data.attributes.labels_of if data.attributes else lambda _: ()
        bags = [words_of(title, labels_of(item)) if wanted else set() for item, title in enumerate(data.titles)]
        counts = Counter(word for words in bags for word in words)
        vocabulary = IdMap.of(sorted(word for word, count in counts.items() if 1 < count < len(bags)))
        matrix = cls(vocabulary, np.zeros(1), np.zeros(0)).matrix_of(bags)
        return cls(vocabulary, matrix.indptr, matrix.indices)

    @property
    def matrix(self) -> Sparse:
        return matrix_from_arrays({"indptr": self.indptr, "indices": self.indices}, len(self.vocabulary))

    def matrix_of(self, bags: Sequence[Iterable[str]]) -> Sparse:
        columns = self._columns
        return from_rows([[columns[word] for word in words if word in columns] for words in bags], len(columns))

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.vocabulary)}


class WordIndex:
    """The items' words follow events, and what is known of each word is as of the fit."""

    def __init__(self, bags: BagsOfWords, popularity: Array) -> None:
        self._bags, matrix, warm = bags, bags.matrix, (popularity > 0).astype(np.float32)
        self.of_item, counts = Adjacency.of(matrix), matrix.T @ popularity
        self.frequency = (counts + 1) / np.float32(popularity.sum() + 1)
        """It is the share of the interactions whose item has the word."""
        lifts = np.log((counts * (warm.sum() / max(1, popularity.sum())) + 5) / (matrix.T @ warm + 5))
        self.log_lift = SparseAccumulator.of(np.arange(len(lifts), dtype=np.int32), lifts[:, None], len(lifts))
        """It is the log of the mean popularity of the word's items over that of all items."""

    def __len__(self) -> int:
        return self.of_item.width

    def describe(self, items: Array, descriptions: Sequence[tuple[str, list[str]]]) -> None:
        self.of_item.set_rows(items, self._bags.matrix_of([words_of(*each) for each in descriptions]))
