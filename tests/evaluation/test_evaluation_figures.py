"""The arithmetic, against independent libraries and small worked examples."""

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from warmstart import metrics
from warmstart.arrays import binary, from_pairs, from_rows, row_sizes
from warmstart.data.shuffle import shuffle_graph, shuffle_rows
from warmstart.evaluation.negatives import Negatives
from warmstart.evaluation.significance import holm, margins, paired_p_values
from warmstart.evaluation.sitting import rank_answers_last

ITEMS = 12
items = st.integers(0, ITEMS - 1)
TREC_NAMES = {"ndcg": "ndcg_cut", "recall": "recall", "map": "map_cut", "hit": "success", "precision": "P"}


@given(st.lists(items, unique=True, min_size=1), st.sets(items, min_size=1), st.integers(1, 2 * ITEMS))
def test_accuracy_is_trec_evals(ranked, answers, cutoff):
    padded = np.array([ranked + [-1] * (ITEMS - len(ranked))])
    ours = metrics.accuracy(metrics.find_hits(padded, from_rows([answers], ITEMS)), np.array([len(answers)]), cutoff)
    measures = {"recip_rank", *(f"{name}.{cutoff}" for name in TREC_NAMES.values())}
    judge = pytrec_eval.RelevanceEvaluator({"q": {str(item): 1 for item in answers}}, measures)
    theirs = judge.evaluate({"q": {str(item): -float(place) for place, item in enumerate(ranked[:cutoff])}})["q"]
    expected = {"mrr": theirs["recip_rank"]} | {key: theirs[f"{name}_{cutoff}"] for key, name in TREC_NAMES.items()}
    assert {name: values[0] for name, values in ours.items()} == pytest.approx(expected)


def test_novelty_and_coverage_ignore_padding():
    ranked = np.array([[0, 1], [1, -1]])
    assert metrics.novelty(ranked, np.array([7, 1, 0, 0]), users=7).tolist() == [1, 2]
    assert metrics.coverage(ranked, items=4) == 0.5


@given(st.lists(st.integers(0, 2), min_size=ITEMS, max_size=ITEMS), st.sets(items), st.sets(items), items)
def test_a_ranking_is_by_score_with_the_right_answers_last_among_equals(scores, barred, answers, length):
    lots = np.random.default_rng(0).permutation(ITEMS)
    eligible = set(range(ITEMS)) - barred
    expected = sorted(eligible, key=lambda item: (-scores[item], item in answers, lots[item]))[: length + 1]
    barred, answers = np.array([*barred], int), np.array([*answers], int)
    assert rank_answers_last(np.array(scores, np.uint8), barred, answers, lots, length + 1).tolist() == expected


def test_intervals_and_tests_are_scipys():
    first, second = np.random.default_rng(0).random((2, 25, 3))
    expected = stats.ttest_rel(first, second)
    low, high = expected.confidence_interval(0.95)
    np.testing.assert_allclose(paired_p_values(first - second), expected.pvalue)
    np.testing.assert_allclose(margins(first - second), (high - low) / 2)


def test_differences_without_spread_are_judged_by_their_number():
    assert paired_p_values(np.array([[0.0, 0.3]] * 2)).tolist() == [1, 0.5]
    assert paired_p_values(np.full((30, 1), 0.3))[0] < 1e-8


def test_holm_scales_by_rank_and_keeps_the_order():
    p_values = np.array([[0.01, 0.6], [0.04, 0.7], [0.03, 0.001], [0.005, 0.9]])
    np.testing.assert_allclose(holm(p_values), [[0.03, 1], [0.06, 1], [0.06, 0.004], [0.02, 1]])


@given(st.lists(st.tuples(items, items), min_size=1, max_size=60), st.booleans(), st.integers(0, 99))
def test_a_shuffle_keeps_every_degree_and_makes_no_loops(edges, directed, seed):
    edges = [edge for edge in edges if edge[0] != edge[1]]
    graph = from_pairs([start for start, _ in edges], [end for _, end in edges], (ITEMS, ITEMS))
    graph = graph if directed else binary(graph + graph.T)
    shuffled = shuffle_graph(graph, directed, np.random.default_rng(seed))
    assert not shuffled.diagonal().any()
    assert directed or not (shuffled != shuffled.T).nnz
    for result in (shuffled, shuffle_rows(graph, np.random.default_rng(seed))):
        assert row_sizes(result).tolist() == row_sizes(graph).tolist()
        assert result.sum(axis=0).tolist() == graph.sum(axis=0).tolist()


def test_a_shuffle_keeps_few_friendships(community):
    shuffled = shuffle_graph(community.friends, False, np.random.default_rng(0))
    assert (shuffled * community.friends).nnz < 0.1 * community.friends.nnz


def test_negatives_are_distinct_unmet_and_differ_between_sets():
    liked = from_rows([range(0, 300, 3), range(300), range(250)], 320)
    negatives = Negatives.outside(liked, from_rows([[1, 310], [], []], 320), np.random.default_rng(0))
    sets = [frozenset(drawn) for drawn in negatives.draw(0).tolist()]
    assert [len(drawn) for drawn in set(sets)] == [100] * 10
    assert frozenset.union(*sets) <= {item for item in range(2, 300) if item % 3}
    assert negatives.draw(1).shape == (10, 0)
    assert {frozenset(drawn) for drawn in negatives.draw(2).tolist()} == {frozenset(range(250, 300))}
