"""The order of a ranked list, and the negatives that it is ranked among."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from warmstart.arrays import from_rows
from warmstart.evaluation.negatives import NegativePool
from warmstart.evaluation.ranking import rank_items, ranks_among

ITEMS = 12
items = st.integers(0, ITEMS - 1)


@given(st.lists(st.integers(0, 2), min_size=ITEMS, max_size=ITEMS), st.sets(items), items)
def test_a_ranking_has_the_best_eligible_items_in_order_of_score(scores, excluded, length):
    scores, eligible = np.array(scores, np.uint8), ~np.isin(np.arange(ITEMS), [*excluded])
    ranked = rank_items(scores, eligible, length + 1, np.random.default_rng(0))
    assert len(set(ranked)) == len(ranked) and eligible[ranked].all()
    assert scores[ranked].tolist() == sorted(scores[eligible], reverse=True)[: length + 1]


def test_tied_items_have_equal_chances_of_each_place():
    lots, scores = np.random.default_rng(0), np.array([1, 0, 1, 0, 0, 0])
    lists = np.array([rank_items(scores, np.ones(6, bool), 3, lots) for _ in range(4000)])
    shares = [np.bincount(place, minlength=6) / len(lists) for place in lists.T]
    np.testing.assert_allclose(shares, [scores / 2, scores / 2, (1 - scores) / 4], atol=0.03)
    ranks = ranks_among(np.tile([2, 1, 1, 1, 0], (4000, 1)), 1, lots)
    np.testing.assert_allclose(np.bincount(ranks) / 4000, [0, *[0.25] * 4], atol=0.03)


def test_negatives_are_distinct_unmet_and_differ_between_sets():
    liked = from_rows([range(0, 300, 3), range(300), range(250)], 320)
    negatives = NegativePool.excluding(liked, from_rows([[1, 310], [], []], 320), np.random.default_rng(0))
    sets = [frozenset(drawn) for drawn in negatives.draw(0).tolist()]
    assert [len(drawn) for drawn in set(sets)] == [100] * 10
    assert frozenset.union(*sets) <= {item for item in range(2, 300) if item % 3}
    assert negatives.draw(1).shape == (10, 0)
    assert {frozenset(drawn) for drawn in negatives.draw(2).tolist()} == {frozenset(range(250, 300))}
