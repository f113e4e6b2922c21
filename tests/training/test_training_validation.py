import numpy as np
import pytest
import scipy.sparse as sp
from helpers import dataset
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

import warmstart as ws
from warmstart.arrays import row_sizes
from warmstart.data.splits import KNOWN_USER, SampledNegatives, hold_out, sample_rows
from warmstart.metrics import ndcg
from warmstart.training.validation import SampledValidation, ValidationScorer


def test_ndcg_equals_scikit_learns():
    rng = np.random.default_rng(0)
    scores, truth = rng.random((30, 40)), rng.random((30, 40)) < rng.random((30, 1))
    truth[:, 39] = True
    assert ndcg(np.argsort(-scores)[:, :10], sp.csr_array(truth)).mean() == pytest.approx(
        ndcg_score(truth, scores, k=10)
    )
    assert ndcg(np.full((30, 10), -1), sp.csr_array(truth)).max() == 0


def test_among_sampled_negatives_a_tie_goes_by_lot():
    train = dataset({"a": "abcdefghijklmnopqrst"})
    validation = SampledValidation(train, SampledNegatives(np.zeros(2000, int), np.tile(np.arange(20), (2000, 1))))
    tying = ValidationScorer(lambda batch: np.ones((len(batch), 1), np.float32), np.ones((20, 1), np.float32))
    assert validation.ndcg(tying) == pytest.approx((1 / np.log2(np.arange(2, 12))).sum() / 20, abs=0.02)


@given(st.integers(0, 1000))
def test_no_answer_reaches_training_or_its_own_query(community, seed):
    holdout = hold_out(community, np.random.default_rng(seed), 40, 60)
    train, newcomers, known = holdout.train, holdout.queries["3 items"], holdout.queries[KNOWN_USER]
    gone = np.flatnonzero(train.activity == 0)
    assert len(gone) == len(newcomers) == 40
    assert train.friends[gone].nnz == train.friends[:, gone].nnz == 0
    assert train.interactions[known.users].multiply(known.relevant).nnz == 0
    assert (
        train.interactions.nnz + newcomers.history.nnz + newcomers.relevant.nnz + known.relevant.nnz
        == community.interactions.nnz
    )
    for cases in holdout.queries.values():
        assert cases.history.multiply(cases.relevant).nnz == cases.friends[:, gone].nnz == 0
        assert row_sizes(cases.relevant).min() > 0


def test_pairs_that_must_be_kept_stay_in_training(community):
    rng = np.random.default_rng(0)
    keep = sample_rows(community.interactions, np.arange(500) % 9, rng)
    assert hold_out(community, rng, 100, 500, keep).train.interactions.multiply(keep).nnz == keep.nnz


def test_too_little_data_to_validate_on_is_said():
    with pytest.warns(ws.WarmstartWarning, match="too few to validate on"):
        model = ws.fit(dataset({"a": "xy", "b": "yz"}), "mf")
    assert model.describe()["training"][0]["epochs"] == 50


def test_a_model_that_validates_below_popularity_is_said_to(community):
    with pytest.warns(ws.WarmstartWarning, match="worse than popularity"):
        ws.fit(community, "mf", epochs=1, learning_rate=1e-9)


def test_hidden_newcomers_name_no_more_items_than_the_median_user_has():
    rows = {f"heavy{user}": "abcdefgh" for user in range(60)} | {f"light{user}": "a" for user in range(200)}
    queries = hold_out(dataset(rows), np.random.default_rng(0), 20, 20).queries["3 items"]
    assert row_sizes(queries.history).tolist() == [1] * 20
