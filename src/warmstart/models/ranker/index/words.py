"""An item's bag of words holds its attribute values and the words of its title."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from warmstart.arrays import Sparse, from_rows
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap


def words_of(title: str, labels: Iterable[str]) -> set[str]:
    return {*re.findall(r"\w\w+", title.casefold()), *labels}


def bag_of_words(data: Dataset) -> tuple[IdMap, Sparse]:
    """Return the vocabulary and the item-word matrix. A word counts if several items have it, but not all."""
    attributes = data.attributes
    bags = [words_of(title, attributes.labels_of(item) if attributes else ()) for item, title in enumerate(data.titles)]
    counts = Counter(word for words in bags for word in words)
    vocabulary = IdMap.of(sorted(word for word, count in counts.items() if 1 < count < len(bags)))
    return vocabulary, word_matrix(bags, word_columns(vocabulary))


def word_columns(vocabulary: IdMap) -> dict[str, int]:
    return {word: column for column, word in enumerate(vocabulary)}


def word_matrix(bags: Sequence[Iterable[str]], columns: Mapping[str, int]) -> Sparse:
    return from_rows([[columns[word] for word in words if word in columns] for words in bags], len(columns))
