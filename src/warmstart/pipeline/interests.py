"""The interests that are worth offering on a first screen: many people have each, and it tells them from the rest."""

from collections import Counter

import numpy as np

from warmstart.arrays import Array, Sparse, from_rows, row
from warmstart.data.attributes import attribute_name, is_prose, name_and_value
from warmstart.data.quantities import categories_in
from warmstart.data.words import words_in
from warmstart.pipeline.filters import check_attribute
from warmstart.pipeline.ranking import top_n
from warmstart.pipeline.view import View

WORDS = "words"
MOST_ITEMS, MOST_USERS, MOST_VALUES = 5000, 5000, 2000
FEWEST_ITEMS, SHORTEST_WORD = 2, 3
LEAST_LIFT, LIFT_SMOOTHING = 1.02, 0.05
# Each value that an item has among those offered multiplies what it is worth to a further one by this.
COVERED = 0.5


def interests_to_offer(view: View, n: int, attribute: str | None) -> dict[str, list[str]]:
    """Categories are offered where there are any, and otherwise the words of the titles and descriptions."""
    catalogue, weights = view.now.catalogue, view.trending + 1.0
    if attribute not in (None, WORDS):
        check_attribute(str(attribute), catalogue)
    listed = np.ones(len(catalogue), bool)
    listed[view.now.retired] = False
    items = top_n(weights, listed, weights, MOST_ITEMS)
    described = [(catalogue.title(item) or "", catalogue.labels(item)) for item in items.tolist()]
    values, matrix = _shared([_categories(labels, attribute) for _, labels in described])
    if not values and attribute in (None, WORDS):
        values, matrix = _shared([_words(*each) for each in described])
    liked = view.state.data.interactions
    fitted = items < liked.shape[1]
    sample = liked[:: liked.shape[0] // MOST_USERS + 1][:, items[fitted]]
    telling, worth = np.log(_lifts(sample, matrix[np.flatnonzero(fitted)])), weights[items] / weights[items].sum()
    by_value = matrix.T.tocsr()
    telling *= 1 - by_value @ worth
    offered: dict[str, list[str]] = {}
    for _ in range(min(n, len(values))):
        best = int((by_value @ worth * telling).argmax())
        offered.setdefault(values[best][0], []).append(values[best][1])
        worth[row(by_value, best)] *= COVERED
        telling[best] = -1
    return offered


def _categories(labels: list[str], attribute: str | None) -> set[tuple[str, str]]:
    if attribute is None:
        return set(categories_in(labels))
    return {
        pair for pair in map(name_and_value, labels) if pair[0] == attribute_name(attribute) and not is_prose(pair[1])
    }


def _words(title: str, labels: list[str]) -> set[tuple[str, str]]:
    texts = title, *filter(is_prose, (name_and_value(text)[1] for text in labels))
    words = {word for text in texts for word in words_in(text)}
    return {
        (WORDS, word) for word in words if not word.isdigit() and (len(word) >= SHORTEST_WORD or not word.isascii())
    }


def _shared(rows: list[set[tuple[str, str]]]) -> tuple[list[tuple[str, str]], Sparse]:
    """Return the commonest values that several items have but not all, and items by those values."""
    counts = Counter(value for values in rows for value in values)
    common = [value for value, count in counts.items() if FEWEST_ITEMS <= count < len(rows)]
    columns = {
        value: at for at, value in enumerate(sorted(common, key=lambda each: (-counts[each], each))[:MOST_VALUES])
    }
    return list(columns), from_rows([[columns[each] for each in own if each in columns] for own in rows], len(columns))


def _lifts(liked: Sparse, values: Sparse) -> Array:
    """How much likelier a person's item is to have a value, given that another of theirs has it."""
    counts, sizes = (liked @ values).astype(np.float64), liked.sum(axis=1)
    weights = 1 / np.maximum(1, sizes * (sizes - 1))
    pairs = weights @ (counts.power(2) - counts)
    shares = (weights * (sizes - 1).clip(0)) @ counts
    expected = shares**2 / max(1, np.count_nonzero(sizes > 1))
    return np.asarray(np.maximum(LEAST_LIFT, (pairs + LIFT_SMOOTHING) / (expected + LIFT_SMOOTHING)))
