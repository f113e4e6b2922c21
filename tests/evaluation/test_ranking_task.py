"""The order of a ranked list, and the negatives that it is ranked among."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from warmstart.arrays import from_rows
from warmstart.evaluation.negatives import NegativePool
from warmstart.evaluation.ranking import rank_relevant_last

ITEMS = 12
items = st.integers(0, ITEMS - 1)


@given(st.lists(st.integers(0, 2), min_size=ITEMS, max_size=ITEMS), st.sets(items), st.sets(items), items)
def test_a_ranking_is_by_score_with_the_relevant_items_last_among_equals(scores, excluded, relevant, length):
    tie_break_order = np.random.default_rng(0).permutation(ITEMS)
    eligible = set(range(ITEMS)) - excluded
    expected = sorted(eligible, key=lambda item: (-scores[item], item in relevant, tie_break_order[item]))[: length + 1]
    mask, relevant = np.isin(np.arange(ITEMS), [*eligible]), np.array([*relevant], int)
    assert (
        rank_relevant_last(np.array(scores, np.uint8), mask, relevant, tie_break_order, length + 1).tolist() == expected
    )


def test_negatives_are_distinct_unmet_and_differ_between_sets():
    liked = from_rows([range(0, 300, 3), range(300), range(250)], 320)
    negatives = NegativePool.excluding(liked, from_rows([[1, 310], [], []], 320), np.random.default_rng(0))
    sets = [frozenset(drawn) for drawn in negatives.draw(0).tolist()]
    assert [len(drawn) for drawn in set(sets)] == [100] * 10
    assert frozenset.union(*sets) <= {item for item in range(2, 300) if item % 3}
    assert negatives.draw(1).shape == (10, 0)
    assert {frozenset(drawn) for drawn in negatives.draw(2).tolist()} == {frozenset(range(250, 300))}
