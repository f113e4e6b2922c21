import numpy as np
import pytest
from helpers import dataset, ids

import warmstart as ws
from warmstart.arrays import from_rows
from warmstart.data.batch import QueryBatch
from warmstart.data.splits import hold_out
from warmstart.evaluation.holdout import held_out_ndcg
from warmstart.models.neural.embedding.fold_in import Embeddings, FoldIn, FoldInWeights
from warmstart.training.validation import Validation

USERS = np.array([[3, 0], [0, 3], [3, 3]], np.float32)


def encode(weights, user=-1, friends=(), history=()):
    data = dataset({"a": "x", "b": "y", "c": "xz"}, {"a": "b"})
    space = FoldIn(data, Embeddings(USERS, -USERS)).space(weights)
    return space.encode(QueryBatch.resolve(data, np.array([user]), from_rows([friends], 3), from_rows([history], 3)))[0]


def test_the_mean_rule_adds_the_friends_mean_to_the_mean_of_the_items_users():
    assert encode(None, friends=[0, 1]) == pytest.approx([1.5, 1.5])
    assert encode(None, history=[0]) == pytest.approx([3, 1.5])
    assert encode(None, friends=[1], history=[0, 1]) == pytest.approx([0 + 1.5, 3 + 2.25])


def test_the_calibrated_rule_moves_from_the_average_user_by_weighted_differences():
    assert encode(FoldInWeights()) == pytest.approx([2, 2])
    assert encode(FoldInWeights(3, 0, 0, 0), friends=[0]) == pytest.approx([3, 0])
    assert encode(FoldInWeights(0, 3, 0, 0), friends=[0]) == pytest.approx([0, 3])
    assert encode(FoldInWeights(0, 0, 6, 0), history=[0]) == pytest.approx([3, 1.5])


def test_a_known_user_is_their_own_vector():
    assert encode(FoldInWeights(), user=0) == pytest.approx(USERS[0])


def calibrated(likeness, newcomers):
    data = ws.Dataset.synthetic(600, 300, likeness=likeness)
    validation = Validation(hold_out(data, np.random.default_rng(0), newcomers, 100))
    space = ws.fit(validation.train, "mf", epochs=15, patience=0).fitted.model.space
    return FoldIn(validation.train, Embeddings(space.users, space.items)).calibrate(validation)


def test_calibration_trusts_friends_as_far_as_they_are_alike():
    assert calibrated(0, 100).friend < FoldInWeights().friend < calibrated(0.9, 100).friend


def test_a_handful_of_newcomers_is_not_calibrated_on():
    assert calibrated(0.9, 20) == FoldInWeights()


@pytest.mark.parametrize("name", ["mf", "sgp"])
def test_newcomers_do_clearly_better_than_with_popularity(name):
    data = ws.Dataset.synthetic(800, 500, seed=5)
    holdout = hold_out(data, np.random.default_rng(0), 100, 100)
    model, popular = ws.fit(holdout.train, name, epochs=25), ws.fit(holdout.train, "popularity")
    for scenario, cases in holdout.queries.items():
        assert held_out_ndcg(model, cases, data).mean() > 1.4 * held_out_ndcg(popular, cases, data).mean(), scenario


def test_a_stored_user_without_items_is_folded_in_from_their_stored_friends():
    model = ws.fit(dataset({"a": "xy", "b": "yz", "c": "w"}, {"new": "ab", "a": "b"}), "sgp", epochs=5, patience=0)
    answer = model.recommend(user="new")
    assert answer.basis == ["user", "friends"]
    assert answer.items == model.recommend(friends=["a", "b"]).items
    assert model.recommend(friends=["new"]).basis == ["popularity"]
    assert ids(model.recommend(friends=["new"])) == ["y", "w", "x", "z"]
