import dataclasses
import tracemalloc

import numpy as np
import pytest
import torch
from helpers import dataset
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from networks import all_pairs, assert_same_with_gradients, joint_graph, with_large_tables
from sklearn.mixture import GaussianMixture

import warmstart as ws
from warmstart.arrays import binary, from_pairs
from warmstart.data.batch import QueryBatch
from warmstart.data.splits import hold_out
from warmstart.evaluation.holdout import held_out_ndcg
from warmstart.models.neural.sgp.config import SGPConfig
from warmstart.models.neural.sgp.distill import RELATIVE_FLOOR, fit_population_mixture, reconstruct
from warmstart.models.neural.sgp.network import ContrastiveFactors, SocialFactors
from warmstart.models.neural.sgp.similarity import similarity_factor
from warmstart.training.factors import Factors
from warmstart.training.graphs import user_item_graph
from warmstart.training.operators import SparseOperator

DISTILLATIONS = ["aligned", "literal", "population", "reload"]
graphs = arrays(bool, (7, 7)).map(lambda ties: ties & ~np.eye(7, dtype=bool))


def with_ties(ties, directed):
    data = ws.Dataset.synthetic(len(ties), 5)
    return dataclasses.replace(data, friends=from_pairs(*ties.nonzero(), ties.shape), directed=directed)


def dense_similarity(ties):
    """This is Eq. 1 as printed."""
    overlap = ties.astype(float) @ ties.T
    norms = np.sqrt(np.diag(overlap))
    norms[norms == 0] = np.inf
    return (overlap / norms).T / norms


def dense_laplacian(similarity):
    roots = np.sqrt(similarity.sum(axis=1))
    roots[roots == 0] = np.inf
    return similarity / roots / roots[:, None]


def network_for(ties, **options):
    start = np.random.default_rng(0).normal(size=(len(ties), 4))
    factor = SparseOperator(similarity_factor(with_ties(ties, False), "both"), torch.device("cpu"))
    return start, SocialFactors(start, np.ones((5, 4)), factor, SGPConfig(**options), np.random.default_rng(0))


@given(graphs, st.sampled_from(["outgoing", "incoming", "both", "mutual"]))
def test_the_factor_multiplies_out_to_the_dense_laplacian(ties, trust):
    views = {"outgoing": [ties], "incoming": [ties.T], "both": [ties, ties.T], "mutual": [ties | ties.T]}[trust]
    factor = similarity_factor(with_ties(ties, True), trust).toarray()
    np.testing.assert_allclose(factor @ factor.T, dense_laplacian(sum(map(dense_similarity, views))), atol=1e-6)


@given(graphs, st.sampled_from(["mean", "last"]), st.integers(1, 3))
def test_propagation_and_its_gradient_equal_a_dense_reading_of_eq_3(ties, readout, layers):
    ties = ties | ties.T
    powers = [np.linalg.matrix_power(dense_laplacian(dense_similarity(ties)), power) for power in range(layers + 1)]
    operator = powers[-1] if readout == "last" else np.mean(powers, axis=0)
    start, network = network_for(ties, readout=readout, layers=layers, dropout=0.5)
    users, items = network.eval().encode()
    (users**2 / 2).sum().backward()
    np.testing.assert_allclose(users.detach(), operator @ start, atol=1e-5)
    np.testing.assert_allclose(network.users.grad, operator.T @ operator @ start, atol=1e-5)
    assert (items == 1).all()


def test_node_dropout_varies_the_vectors_and_keeps_their_expectation():
    _, network = network_for(~np.eye(7, dtype=bool), readout="last", layers=1, dropout=0.4)
    draws = np.array([network.train().vectors()[0] for _ in range(1500)])
    assert draws.std(axis=0).min() > 0.05
    np.testing.assert_allclose(draws.mean(axis=0), network.eval().vectors()[0], atol=0.04)


def test_an_account_with_100_000_followers_costs_memory_in_proportion():
    count = 100_001
    star = from_pairs(np.arange(1, count), np.zeros(count - 1), (count, count))
    data = dataclasses.replace(ws.Dataset.synthetic(2, 2), friends=binary(star + star.T))
    tracemalloc.start()
    factor = similarity_factor(data, "both")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    np.testing.assert_allclose(factor @ (factor.T @ np.ones(count)), 1, rtol=1e-2)


def test_population_em_equals_scikit_learn_from_the_same_start():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(300, 5)) + 2 * rng.normal(size=(3, 5))[rng.integers(3, size=300)]
    start, floor = np.argsort(np.argsort(vectors[:, 0])) // 100, RELATIVE_FLOOR * vectors.var()
    groups = np.array([vectors[start == label] for label in range(3)])
    reference = GaussianMixture(
        3,
        covariance_type="diag",
        reg_covar=floor,
        weights_init=np.full(3, 1 / 3),
        means_init=groups.mean(axis=1),
        precisions_init=1 / (groups.var(axis=1) + floor),
        tol=1e-12,
        max_iter=500,
        random_state=0,
    ).fit(vectors)
    weights, means, variances, labels = fit_population_mixture(vectors, start, 500, 1e-12)
    for ours, theirs in ((weights, reference.weights_), (means, reference.means_), (variances, reference.covariances_)):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert (labels == reference.predict(vectors)).all()


def test_aligned_keeps_each_coordinate_in_its_component_and_literal_lays_equal_blocks():
    rng = np.random.default_rng(0)
    high = rng.permuted(np.tile(np.arange(32) < 8, (60, 1)), axis=1)
    vectors = (10 * high + rng.normal(0, 0.3, high.shape)).astype(np.float32)
    aligned, literal = (reconstruct(vectors, method, 2, rng) for method in ("aligned", "literal"))
    assert ((aligned > 5) == high).all()
    assert (aligned != vectors).all()
    halves = (literal > 5).reshape(60, 2, 16).sum(axis=2)
    assert set(map(tuple, halves)) == {(0, 16), (16, 0)}
    assert (reconstruct(vectors, "reload", 2, rng) == vectors).all()


def test_population_keeps_the_group_of_a_vector_and_forgets_the_rest():
    rng = np.random.default_rng(0)
    centres, noise = np.repeat([[5, -5, 5], [-5, 5, -5]], 300, axis=0), rng.normal(size=(600, 3))
    residue = reconstruct((centres + noise).astype(np.float32), "population", 2, rng) - centres
    assert residue.std() == pytest.approx(1, abs=0.1)
    assert abs(np.corrcoef(residue.ravel(), noise.ravel())[0, 1]) < 0.1


@pytest.mark.parametrize("method", DISTILLATIONS)
def test_constant_vectors_and_more_components_than_values_are_redrawn_as_they_were(method):
    for value in (0, 2):
        vectors = np.full((3, 4), value, np.float32)
        np.testing.assert_allclose(reconstruct(vectors, method, 8, np.random.default_rng(0)), vectors, atol=1e-4)


@pytest.mark.parametrize("method", DISTILLATIONS)
def test_fine_tuning_starts_from_the_reconstruction_beside_a_fresh_half(community, method):
    model = ws.fit(community, "sgp", dim=21, distill=method, epochs=10, patience=0, learning_rate=1e-9).fitted.model
    assert model.pretrained.items.shape[1] == 10
    assert model.space.items.shape[1] == 21
    correlation = np.corrcoef(model.space.items[:, :10].ravel(), model.pretrained.items.ravel())[0, 1]
    low, high = {
        "reload": (0.99999, 1.01),
        "aligned": (0.9, 0.9999),
        "population": (0.3, 0.99),
        "literal": (-0.3, 0.3),
    }[method]
    assert low < correlation < high
    assert model.space.items[:, 10:].std() == pytest.approx(0.01, rel=0.1)


def test_the_paper_preset_selects_the_text_and_yields_to_explicit_options():
    config = SGPConfig.parse({"preset": "paper", "epochs": "3"})
    assert (config.readout, config.distill, config.newcomer, config.epochs) == ("last", "literal", "sample", 3)


def test_a_sampled_newcomer_takes_equal_shares_of_the_friends_pretrained_coordinates(community):
    model = ws.fit(community, "sgp", dim=16, newcomer="sample", epochs=2, patience=0).fitted.model
    friends = from_pairs([0] * 4, [3, 50, 200, 400], (1, 500))
    scores = model.score(QueryBatch.resolve(community, np.array([-1]), friends, from_pairs([], [], (1, 300))))[0]
    trained = community.popularity > 0
    vector = np.linalg.lstsq(model.pretrained.items[trained], scores[trained])[0]
    assert list(np.isclose(model.pretrained.users[friends.indices], vector, atol=1e-5).sum(axis=1)) == [2, 2, 2, 2]


def test_without_friends_it_says_what_it_lacks_and_still_learns(community):
    holdout = hold_out(dataset_without_friends(community), np.random.default_rng(0), 80, 0)
    with pytest.warns(ws.WarmstartWarning, match="lacks its social pre-training"):
        model = ws.fit(holdout.train, "sgp", readout="last", epochs=20)
    assert gain(model, holdout, "3 items") > 1.2


def dataset_without_friends(data):
    return dataclasses.replace(data, friends=from_pairs([], [], data.friends.shape))


def gain(model, holdout, scenario):
    cases, popular = holdout.queries[scenario], ws.fit(holdout.train, "popularity")
    return held_out_ndcg(model, cases, holdout.train).mean() / held_out_ndcg(popular, cases, holdout.train).mean()


def test_the_graph_shapes_sgp_and_not_mf(community):
    other = dataclasses.replace(community, friends=ws.Dataset.synthetic(500, 300, seed=2).friends)
    for name, same in (("sgp", False), ("mf", True)):
        first, second = (ws.fit(data, name, epochs=4).recommend(user="ada1") for data in (community, other))
        assert (first == second) == same


def test_trust_matters_only_on_directed_data(community):
    one_way = from_pairs(*np.triu(community.friends.toarray()).nonzero(), community.friends.shape)
    for data, distinct in ((dataclasses.replace(community, friends=one_way, directed=True), 4), (community, 1)):
        answers = [
            ws.fit(data, "sgp", trust=trust, epochs=2, patience=0).recommend(user="ada1")
            for trust in ("outgoing", "incoming", "both", "mutual")
        ]
        assert len({tuple(answer.items) for answer in answers}) == distinct


def test_a_zero_vector_falls_back_to_popularity_and_says_so():
    model = ws.fit(
        dataset({"a": "xy", "b": "yz", "loner": "w"}, {"a": "b"}), "sgp", preset="paper", epochs=2, patience=0
    )
    assert model.recommend(friends=["loner"]).basis == ["popularity"]
    assert model.recommend(friends=["a"]).basis == ["friends"]


def test_contrastive_fine_tuning_adds_infonce_against_the_two_step_view(data):
    config, start = SGPConfig(ssl_weight=0.7), (np.zeros((len(side), 4)) for side in (data.users, data.items))
    graph, batch = SparseOperator(user_item_graph(data.interactions), torch.device("cpu")), all_pairs(data)
    net = with_large_tables(ContrastiveFactors(*start, graph, config, np.random.default_rng(0)))
    wanted, nodes = Factors.forward(net, batch), net.nodes()
    cosines = torch.cosine_similarity(nodes[:, None], joint_graph(data) @ joint_graph(data) @ nodes, dim=2)
    for side in (batch.users.unique(), batch.items[:, 0].unique() + len(data.users)):
        wanted = wanted - 0.7 * (cosines[side][:, side] / 0.2).log_softmax(dim=1).diagonal().mean()
    assert_same_with_gradients(net(batch), wanted, net)
    assert SGPConfig.parse({"preset": "paper"}).ssl_weight == 0 < SGPConfig().ssl_weight
