"""The metrics, against independent libraries and small worked examples."""

import numpy as np
import pytest
import pytrec_eval
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from warmstart import metrics
from warmstart.arrays import from_rows

ITEMS = 12
items = st.integers(0, ITEMS - 1)
TREC_NAMES = {"ndcg": "ndcg_cut", "recall": "recall", "map": "map_cut", "hit": "success", "precision": "P"}


@given(st.lists(items, unique=True, min_size=1), st.sets(items, min_size=1), st.integers(1, 2 * ITEMS))
def test_accuracy_is_trec_evals(ranked, relevant, cutoff):
    padded = np.array([ranked + [-1] * (ITEMS - len(ranked))])
    ours = metrics.accuracy(metrics.find_hits(padded, from_rows([relevant], ITEMS)), np.array([len(relevant)]), cutoff)
    measures = {"recip_rank", *(f"{name}.{cutoff}" for name in TREC_NAMES.values())}
    judge = pytrec_eval.RelevanceEvaluator({"q": {str(item): 1 for item in relevant}}, measures)
    theirs = judge.evaluate({"q": {str(item): -float(place) for place, item in enumerate(ranked[:cutoff])}})["q"]
    expected = {"mrr": theirs["recip_rank"]} | {key: theirs[f"{name}_{cutoff}"] for key, name in TREC_NAMES.items()}
    assert {name: values[0] for name, values in ours.items()} == pytest.approx(expected)


def test_novelty_and_coverage_ignore_padding():
    ranked = np.array([[0, 1], [1, -1]])
    assert metrics.novelty(ranked, np.array([7, 1, 0, 0]), users=7).tolist() == [1, 2]
    assert metrics.coverage(ranked, items=4) == 0.5


def test_spearman_is_of_ranks():
    values = np.random.default_rng(0).normal(size=(3, 9))
    assert metrics.spearman(values, values**3) == pytest.approx(1)
    assert metrics.spearman(0 * values, values).tolist() == [0, 0, 0]
    tied = values.round()
    assert metrics.spearman(tied, values[::-1])[0] == pytest.approx(scipy.stats.spearmanr(tied[0], values[2])[0])


def test_one_hit_of_three_is_not_a_perfect_list():
    hits = metrics.find_hits(np.arange(20)[None], from_rows([[0, 30, 31]], 40))
    values = metrics.accuracy(hits, np.array([3]), 20)
    assert (values["recall"][0], values["ndcg"][0]) == pytest.approx((1 / 3, 0.469), abs=5e-4)
