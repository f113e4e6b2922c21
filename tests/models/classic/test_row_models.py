"""The models that score from a row of items, each against its own definition."""

import numpy as np
import pytest
import torch
from helpers import dataset
from sklearn.linear_model import ElasticNet, Ridge

import warmstart as ws
from warmstart.arrays import from_rows, row
from warmstart.data.batch import QueryBatch
from warmstart.models.classic.ials import IALSConfig, half_sweep
from warmstart.models.neural.vaecf.model import VAECFConfig
from warmstart.models.neural.vaecf.network import VAECFNetwork


@pytest.fixture(scope="module")
def data():
    return ws.Dataset.synthetic(120, 40, items_per_user=8, seed=2)


@pytest.fixture(scope="module")
def rows(data):
    return data.interactions.toarray().astype(float)


def fitted(data, name, **options):
    return ws.fit(data, name, **options).fitted.model


def scores(model, data, history=(), friends=(), user=-1):
    query = np.array([user]), from_rows([friends], len(data.users)), from_rows([history], len(data.items))
    return model.score(QueryBatch.resolve(data, *query))[0]


def cosines(rows, shrink):
    lengths = np.linalg.norm(rows, axis=1)
    return rows @ rows.T / (np.outer(lengths, lengths) + shrink) * (1 - np.eye(len(rows)))


def test_itemknn_keeps_each_targets_nearest_items(data, rows):
    weights, wanted = fitted(data, "itemknn", neighbours=5, shrink=3).weights.toarray(), cosines(rows.T, 3)
    assert np.allclose(weights[weights > 0], wanted[weights > 0])
    assert np.allclose(np.sort(weights, axis=0)[-5:], np.sort(wanted, axis=0)[-5:])
    assert np.count_nonzero(weights, axis=0).max() == 5


def test_userknn_sums_the_rows_of_the_nearest_other_users(data, rows):
    model, similar = fitted(data, "userknn", neighbours=7, shrink=2), cosines(rows, 2)
    for user in range(10):
        nearest = np.argsort(-similar[user].round(6), kind="stable")[:7]
        assert np.allclose(scores(model, data, user=user), similar[user, nearest] @ rows[nearest], atol=1e-5)


@pytest.mark.parametrize(("name", "additive"), [("itemknn", True), ("slim", True), ("userknn", False)])
def test_item_models_are_additive_in_the_history_and_userknn_is_not(data, name, additive):
    model = fitted(data, name)
    assert np.allclose(scores(model, data, [1, 2]), scores(model, data, [1]) + scores(model, data, [2])) == additive


@pytest.mark.parametrize(("name", "independent"), [("itemknn", True), ("slim", False)])
def test_a_third_item_moves_slims_weights_and_not_itemknns(name, independent):
    alone, beside = dataset({"a": "xy", "b": "xy", "c": "x"}), dataset({"a": "xyz", "b": "xy", "c": "x"})
    assert np.isclose(*(fitted(data, name).weights[0, 1] for data in (alone, beside))) == independent


def test_slim_equals_scikit_learns_non_negative_elastic_net(data, rows):
    weights = fitted(data, "slim", l1=1.5, l2=4, epochs=500).weights.toarray()
    for item in range(0, 40, 3):
        others = rows * (np.arange(40) != item)
        net = ElasticNet(5.5 / len(rows), l1_ratio=1.5 / 5.5, fit_intercept=False, positive=True, tol=1e-9)
        assert np.allclose(weights[:, item], net.fit(others, rows[:, item]).coef_, atol=2e-3)
    assert weights.max() > 0.1
    assert fitted(data, "slim", l1=1000).weights.nnz == 0


def test_ease_equals_a_ridge_regression_on_the_other_items(data, rows):
    model = fitted(data, "ease", l2=5)
    for item in range(len(model.items)):
        others = rows[:, model.items] * (np.arange(len(model.items)) != item)
        ridge = Ridge(5, fit_intercept=False).fit(others, rows[:, model.items[item]])
        assert np.allclose(model.weights[:, item], ridge.coef_, atol=1e-4)
    assert model.weights.min() < -0.01


def test_ease_says_that_it_caps_the_catalogue_before_it_allocates(data, monkeypatch):
    with pytest.warns(ws.WarmstartWarning, match="10 most popular of .* max_items"):
        model = ws.fit(data, "ease", max_items=10)
    by_popularity = [data.items[item] for item in np.argsort(-data.popularity, kind="stable")]
    assert model.fitted.model.weights.shape == (10, 10)
    assert [entry.item for entry in model.recommend(history=by_popularity[:1], n=40).items[9:]] == by_popularity[10:]
    assert model.recommend(history=by_popularity[20:21]).basis == ["popularity"]
    monkeypatch.delattr("warmstart.models.classic.ease._regress")
    with pytest.warns(ws.WarmstartWarning, match="about to allocate"), pytest.raises(NameError):
        ws.fit(data, "ease", max_items=10)


def test_friends_enter_as_a_share_of_their_mean_row(data, rows):
    model = fitted(data, "itemknn", friend_weight=0.4)
    profile = np.eye(40)[3] + 0.4 * rows[[5, 6]].mean(axis=0)
    assert np.allclose(scores(model, data, [3], [5, 6]), profile @ model.weights, atol=1e-6)


def test_each_half_sweep_of_ials_lowers_the_loss_over_all_cells_and_enough_steps_reach_its_minimum(data, rows):
    config = IALSConfig(dim=4, confidence=3, l2=2)
    users, items = (np.random.default_rng(0).normal(size=(count, 4)).astype(np.float32) for count in rows.shape)

    def loss():
        return ((1 + 3 * rows) * (rows - users @ items.T) ** 2).sum() + 2 * ((users**2).sum() + (items**2).sum())

    losses = [loss()]
    for _ in range(4):
        items = half_sweep(data.audiences, users, items, config, 1)
        losses.append(loss())
        users = half_sweep(data.interactions, items, users, config, 8)
        losses.append(loss())
    assert losses == sorted(losses, reverse=True)
    assert np.allclose(((1 + 3 * rows) * (rows - users @ items.T)) @ items, 2 * users, atol=1e-4)


@pytest.mark.parametrize(("name", "options"), [("ials", {}), ("vaecf", {"epochs": 2, "patience": 0})])
def test_a_newcomer_with_a_users_items_gets_that_users_scores(data, name, options):
    model = fitted(data, name, **options)
    assert np.allclose(scores(model, data, row(data.interactions, 4)), scores(model, data, user=4), atol=1e-5)


def test_vaecf_has_nothing_per_user(data):
    assert not any(len(data.users) in array.shape for array in fitted(data, "vaecf", epochs=1, patience=0).coder)


def test_vaecf_loss_is_the_multinomial_likelihood_plus_the_weighted_divergence(data, rows):
    config = VAECFConfig(dim=3, hidden=5, dropout=0, beta=0.6, anneal_epochs=3)
    network = VAECFNetwork(data.interactions, config, np.random.default_rng(0))
    twin = np.random.default_rng(1)
    twin.random(data.interactions.nnz)
    target = torch.tensor(rows, dtype=torch.float32)
    hidden = network.entry(torch.nn.functional.normalize(target)).tanh()
    posterior = torch.distributions.Normal(network.mean(hidden), network.log_variance(hidden).exp().sqrt())
    code = posterior.mean + posterior.stddev * torch.tensor(twin.standard_normal((120, 3), np.float32))
    likelihood = (target * network.exit(network.expand(code).tanh()).softmax(1).log()).sum(1)
    divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1)).sum(1)
    for beta in (0.2, 0.4, 0.6, 0.6):
        network._rng = np.random.default_rng(1)
        torch.testing.assert_close(network(data.interactions), (beta * divergence - likelihood).mean())

    decoded = network.exit(network.expand(posterior.mean).tanh()).detach()
    coder = network.coder()
    assert np.allclose(coder.last_hidden(data.interactions) @ coder.exit + coder.exit_bias, decoded, atol=1e-5)
