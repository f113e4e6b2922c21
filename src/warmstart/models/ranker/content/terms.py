"""An item's title and attributes become weighted terms. A term's first character is its kind."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from warmstart.data.attributes import is_prose, name_and_value
from warmstart.data.quantities import Point, cell_of, number_in, split_place
from warmstart.data.words import words_in
from warmstart.models.ranker.content.quantiles import Quantiles

KINDS = WORD, CATEGORY, NUMBER, PLACE = "w", "c", "n", "p"
KIND_NAMES = "words", "categories", "numbers", "places"
KIND_WEIGHTS = dict(zip(KINDS, (1.0, 0.7, 0.5, 1.0), strict=True))
"""Each kind's part of a vector has this length, before the whole is given length one."""
BINS = 4, 12, 36
"""A number is shared between the two nearest of so many bins, at each of these resolutions."""
CELL_KILOMETRES = 400, 80, 16, 3, 0.6
MAX_TERMS = 160


class Analysed(NamedTuple):
    counts: dict[str, float]
    place: Point | None


class Analyser:
    def __init__(self, quantiles: Quantiles) -> None:
        self._quantiles, self._cached = quantiles, lru_cache(2**16)(self.terms_of_label)

    def __call__(self, title: str, labels: Iterable[str]) -> Analysed:
        place, rest = split_place(labels)
        counts: dict[str, float] = dict(_words(title))
        for text in rest:
            for term, count in (self._cached if len(text) < 200 else self.terms_of_label)(text):
                counts[term] = counts.get(term, 0) + count
        if place is not None:
            counts |= {f"{PLACE}{width}:{cell_of(place, width)}": 1 for width in CELL_KILOMETRES}
        return Analysed(counts, place)

    def terms_of_label(self, text: str) -> list[tuple[str, float]]:
        """A phrase is a category, and counts by its words too. Prose counts only by its words."""
        name, value = name_and_value(text)
        if (found := self._quantiles.read(name, value)) is not None:
            terms, rank = [(f"{NUMBER}{name}={found[0]!r}", 1.0)], found[1]
            for bins in BINS:
                lower, share = divmod(rank * bins, 1)
                terms += [
                    (f"{NUMBER}{name}#{bins}:{lower + up:.0f}", each) for up, each in enumerate((1 - share, share))
                ]
            return [(term, weight) for term, weight in terms if weight > 0]
        words = _words(value)
        if is_prose(value):
            return words
        return [(CATEGORY + text, 1.0), *(words if len(words) > 1 and number_in(value) is None else ())]

    def __reduce__(self) -> tuple[type["Analyser"], tuple[Quantiles]]:
        return Analyser, (self._quantiles,)


def tf_idf(counts: dict[str, float], idf: Callable[[str], float]) -> list[tuple[str, float]]:
    """Return a vector of length one, in the order of its terms."""
    weights = {term: (1 + math.log(count) if count > 1 else count) * idf(term) for term, count in counts.items()}
    if len(weights) > MAX_TERMS:
        kept = sorted(weights, key=lambda term: (term[0] == WORD, -weights[term], term))[:MAX_TERMS]
        weights = {term: weights[term] for term in kept}
    ordered, squares = sorted(weights.items()), dict[str, float]()
    for term, weight in ordered:
        squares[term[0]] = squares.get(term[0], 0) + weight**2
    whole = math.hypot(*map(KIND_WEIGHTS.__getitem__, squares))
    scales = {kind: KIND_WEIGHTS[kind] / (whole * math.sqrt(square)) for kind, square in squares.items()}
    return [(term, weight * scales[term[0]]) for term, weight in ordered]


def _words(text: str) -> list[tuple[str, float]]:
    return [(WORD + word, count) for word, count in Counter(words_in(text)).items()]
