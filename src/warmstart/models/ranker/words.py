"""What items are said to be: their attributes, and the words of their titles."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from warmstart.arrays import Sparse, from_rows
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap


def words_of(title: str, labels: Iterable[str]) -> set[str]:
    return {*re.findall(r"\w\w+", title.casefold()), *labels}


def describe_catalogue(data: Dataset) -> tuple[IdMap, Sparse]:
    """The words that tell some items from the others, and items by those words."""
    attributes = data.attributes
    described = [
        words_of(title, attributes.labels_of(item) if attributes else ()) for item, title in enumerate(data.titles)
    ]
    counts = Counter(word for words in described for word in words)
    vocabulary = IdMap.of(sorted(word for word, count in counts.items() if 1 < count < len(described)))
    return vocabulary, word_matrix(described, word_places(vocabulary))


def word_places(vocabulary: IdMap) -> dict[str, int]:
    return {word: place for place, word in enumerate(vocabulary)}


def word_matrix(described: Sequence[Iterable[str]], places: Mapping[str, int]) -> Sparse:
    return from_rows([[places[word] for word in words if word in places] for words in described], len(places))
