"""The content of the items of a fit, as the model file holds it."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse
from warmstart.caching import cached_property
from warmstart.data.dataset import Dataset
from warmstart.data.ids import Strings
from warmstart.data.merging import listed_description
from warmstart.data.quantities import Point
from warmstart.models.ranker.content.quantiles import Quantiles
from warmstart.models.ranker.content.sentences import SentenceVectors
from warmstart.models.ranker.content.terms import CATEGORY, KINDS, Analysed, Analyser, tf_idf
from warmstart.models.ranker.stored import HALF, Stored, round_to_half

KNOTS = 256
UNIQUE_CATEGORY_WEIGHT = 0.2
"""A value that no other item has is often a code or an address, which must not outweigh the item's real categories."""


@dataclass(frozen=True, eq=False)
class Corpus(Stored):
    quantiles: Quantiles
    vocabulary: Strings
    """The commonest terms are first."""
    frequencies: Array
    """So many items have each term."""
    indptr: Array
    indices: Array
    weights: Array = field(metadata=HALF)
    """These three are the items' TF-IDF vectors."""
    places: Array
    """Each item has a point on the unit sphere, or zeros. There are no rows if no item has coordinates."""
    sentences: SentenceVectors

    @classmethod
    def of(cls, data: Dataset, wanted: bool, text_model: str = "", progress: bool = False) -> Self:
        quantiles, count = Quantiles.of(data.attributes if wanted else None, KNOTS), len(data.items)
        is_described = wanted and (data.attributes is not None or any(data.titles))
        descriptions = [listed_description(item, data) for item in range(count)] if is_described else []
        analyser = Analyser(quantiles)
        analysed = [analyser(*each) for each in descriptions] or [Analysed({}, None)] * count
        counts = Counter(term for each in analysed for term in each.counts)
        terms = sorted(counts, key=lambda term: (-counts[term], term))
        idfs = {term: idf(term, frequency, count) for term, frequency in counts.items()}
        rows = term_rows(analysed, idfs.__getitem__, {term: column for column, term in enumerate(terms)}.__getitem__)
        places = place_rows([each.place for each in analysed] if any(each.place for each in analysed) else [])
        frequencies = np.array([counts[term] for term in terms], np.int32)
        # A site that started empty gets its vectors at the first refit that has any text.
        is_early = data.started_empty and not any(title or labels for title, labels in descriptions)
        sentences = SentenceVectors.of(descriptions, text_model * (wanted and not is_early), progress)
        return cls(quantiles, Strings.of(terms), frequencies, *rows, places, sentences)

    @property
    def matrix(self) -> Sparse:
        return sp.csr_array((self.weights, self.indices, self.indptr), (len(self.indptr) - 1, len(self.vocabulary)))

    @property
    def is_informative(self) -> bool:
        """Whether it tells any items from others."""
        shared = (self.frequencies > 1) & (self.frequencies < len(self.indptr) - 1)
        return bool(shared.any() or len(self.sentences.vectors))

    @cached_property
    def columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.vocabulary)}

    @cached_property
    def kinds(self) -> Array:
        """Each term has its kind's place in `KINDS`."""
        return np.array([KINDS.index(term[0]) for term in self.vocabulary], np.int8)


def idf(term: str, frequency: int, items: int) -> float:
    weight = UNIQUE_CATEGORY_WEIGHT if frequency <= 1 and term[0] == CATEGORY else 1
    return weight * math.log((items + 2) / (max(1, frequency) + 0.5))


def term_rows(
    analysed: Sequence[Analysed], idf_of: Callable[[str], float], column_of: Callable[[str], int]
) -> tuple[Array, Array, Array]:
    """Return the offsets, columns and weights of the items' vectors."""
    sizes, columns, weights = [0], list[int](), list[float]()
    for each in analysed:
        vector = tf_idf(each.counts, idf_of) if each.counts else []
        sizes.append(len(vector))
        columns += [column_of(term) for term, _ in vector]
        weights += [weight for _, weight in vector]
    return np.cumsum(sizes), np.array(columns, np.int32), round_to_half(np.array(weights))


def place_rows(places: Sequence[Point | None]) -> Array:
    return np.array([place or (0, 0, 0) for place in places], np.float32).reshape(-1, 3)
