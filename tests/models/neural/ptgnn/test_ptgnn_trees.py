"""PT-GNN's episodes and encoders: depth, the meta learner and the five backbones."""

import numpy as np
import pytest
import torch
from helpers import dataset
from hypothesis import given
from hypothesis import strategies as st
from planted import DIM, USERS, clusters, config, network, perturbed, regular_forest, trees

from warmstart.arrays import from_rows
from warmstart.models.neural.ptgnn.backbones import BACKBONES
from warmstart.models.neural.ptgnn.graph import NeighbourTable, NodeGraph, Targets
from warmstart.models.neural.ptgnn.meta_learner import SetEncoder
from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.trees import FRIENDSHIP, IMPLICIT

PRETRAINED = ("basic", "meta", "nsampler", "full")
SOME = [0, 1, 2, USERS, USERS + 1]
columns = st.sets(st.integers(0, 11))


def moved_by(net, forest, node):
    before = net.predict(forest)
    with torch.no_grad():
        net.table[node] += 1
    return not torch.equal(net.predict(forest), before)


@given(columns, st.integers(-1, 11), st.integers(-1, 11), st.integers(1, 14), st.booleans(), st.integers(0, 99))
def test_draws_are_distinct_neighbours_and_never_excluded(row, first, second, count, weighted, seed):
    rng = np.random.default_rng(seed)
    neighbours = NeighbourTable(from_rows([[3, 5], sorted(row), [1]], 12), rng.random(12) ** 9 if weighted else None)
    drawn = neighbours.draw(np.array([1]), count, rng, np.array([first]), np.array([second]))[0]
    allowed = row - {first, second}
    size = min(count, len(allowed))
    assert len(set(drawn[:size]) & allowed) == size
    assert (drawn[size:] == -1).all()


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_tree_follows_edges_and_never_holds_its_target(backbone):
    nodes = np.arange(0, 2 * USERS, 7)
    forest, graph = trees(nodes, backbone=backbone), NodeGraph(clusters()[0], config())
    below = np.arange(forest.roots, len(forest.nodes))
    named = np.concatenate([nodes, forest.nodes[below]])
    assert not (forest.nodes[below] == nodes[forest.root_of[below]]).any()
    direct = below[forest.links[below] != IMPLICIT]
    assert graph.bipartite[named[forest.parents[direct]], named[direct]].all()
    assert np.bincount(forest.parents[direct]).max() == 3
    assert (np.diff(forest.parents[below]) >= 0).all()


def test_friends_are_neighbours_at_every_hop():
    data = dataset({"a": "x", "b": "x", "c": "y", "d": "z"}, {"b": "c", "c": "d"})
    forest = trees([0], data)
    assert [sorted(forest.nodes[forest.hop(hop)]) for hop in (1, 2, 3)] == [[4], [1], [2, 4]]
    assert forest.nodes[forest.links == FRIENDSHIP].tolist() == [2]


@pytest.mark.parametrize(("layers", "moves"), [(2, False), (3, True)])
def test_a_node_found_only_at_hop_three_matters_only_at_depth_three(layers, moves):
    chain = dataset({"a": "x", "b": "xy"})
    assert moved_by(network(layers=layers), trees([0], chain, layers=layers), node=3) == moves


@pytest.mark.parametrize("backbone", BACKBONES)
def test_at_depth_one_the_variants_agree(backbone):
    forest = trees(SOME, backbone=backbone, layers=1)
    basic, *others = (network(backbone=backbone, variant=variant, layers=1).predict(forest) for variant in PRETRAINED)
    assert basic.abs().sum() > 0
    assert all(torch.equal(basic, other) for other in others)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("variant", ["plain", *PRETRAINED])
def test_only_plain_reads_the_targets_own_vector(backbone, variant):
    options = {"backbone": backbone, "variant": variant}
    assert moved_by(network(**options), trees([5], **options), node=5) == (variant == "plain")


def test_graphsage_is_a_dense_layer_over_the_own_vector_and_the_neighbours_mean():
    net = network(layers=2)
    hop1, hop2 = np.array([[400, 401]]), np.array([[1, 2], [3, 4]])
    table, zeros = net.table.detach(), torch.zeros(2, DIM)
    hidden = net.encoder.steps[0].items(torch.cat([table[hop1[0]], table[hop2].mean(dim=1), zeros], dim=1)).tanh()
    wanted = net.encoder.steps[1].users(torch.cat([hidden.mean(dim=0), zeros[0]])[None])
    assert torch.allclose(net.predict(regular_forest(hop1, hop2)), wanted, atol=1e-6)


def test_the_meta_learner_ignores_order_and_padding_yet_is_no_mean():
    sets = perturbed(SetEncoder(DIM, np.random.default_rng(0)))
    members = torch.tensor(clusters()[2][None, :5])
    estimate = sets(members[:, :3], torch.ones(1, 3, dtype=torch.bool))
    padded = sets(members[:, [2, 0, 1, 4, 3]], torch.tensor([[True, True, True, False, False]]))
    assert torch.allclose(estimate, padded, atol=1e-5)
    assert not torch.allclose(estimate, members[:, :3].mean(dim=1), atol=0.01)


@pytest.mark.parametrize("variant", PRETRAINED)
def test_the_meta_learner_shapes_meta_and_full_alone(variant):
    net, forest = network(variant=variant), trees(SOME)
    before = net.predict(forest)
    other = perturbed(network(variant="full").meta_learner, seed=1).state_dict()
    net.load_state_dict({f"meta_learner.{name}": weights for name, weights in other.items()}, strict=False)
    assert torch.equal(net.predict(forest), before) == (variant in ("basic", "nsampler"))


@pytest.mark.parametrize(("backbone", "varies"), [("gat", True), ("graphsage", False)])
def test_only_attention_weighs_neighbours_by_their_content(backbone, varies):
    net, forest = network(backbone=backbone, layers=1), regular_forest(np.array([[400, 401, 402]]))
    shares = net.encoder.shares[0](forest, forest.hop(1), np.zeros(3, int), net.inputs(forest)).detach()
    assert shares.sum() == pytest.approx(1)
    assert (shares.std() > 0.01) == varies


def test_fastgcn_draws_by_squared_column_norm():
    graph = NodeGraph(dataset({"a": "xyz", "b": "x", "c": "xy", "d": "xyz", "e": "y"}), config(backbone="fastgcn"))
    adjacency = graph.bipartite.toarray()
    degrees = adjacency.sum(axis=1)
    wanted = ((adjacency / np.sqrt(np.outer(degrees, degrees))) ** 2).sum(axis=0) * adjacency[0]
    drawn = graph.neighbours.draw(np.zeros(40_000, int), 1, np.random.default_rng(0))
    assert np.ptp(wanted[5:] / wanted.sum()) > 0.08
    assert np.bincount(drawn[:, 0]) / 40_000 == pytest.approx(wanted / wanted.sum(), abs=0.01)


@pytest.mark.parametrize("backbone", ["fastgcn", "lightgcn"])
def test_a_sampled_sum_estimates_the_normalised_sum(backbone):
    data = dataset({"a": "xyz", "b": "x", "c": "xy", "d": "xyz", "e": "y"})
    graph, count = NodeGraph(data, config(backbone=backbone, layers=2, fanout=1)), 20_000
    targets = Targets(np.full(count, -1), np.zeros(count, bool), np.full((count, 1), 5))
    forest = graph.sample_trees(targets, np.random.default_rng(0))
    estimate = np.bincount(forest.nodes[forest.hop(2)], forest.weights[forest.hop(2)]) / count
    assert estimate == pytest.approx(1 / np.sqrt(4 * data.activity[:4]), rel=0.05)


@pytest.mark.parametrize(("backbone", "moves"), [("fbne", True), ("graphsage", False)])
def test_only_fbne_reaches_a_user_who_shares_an_item_in_one_step(backbone, moves):
    options = {"backbone": backbone, "layers": 1}
    assert moved_by(network(**options), trees([0], dataset({"a": "x", "b": "x"}), **options), node=1) == moves


def test_lightgcn_has_no_weights_and_averages_its_layers():
    options = {"backbone": "lightgcn", "layers": 2}
    table = clusters()[2]
    net = PTGNNNetwork(config(**options), table, np.random.default_rng(0))
    assert not list(net.encoder.parameters())
    first, second = table[2] / np.sqrt(2), table[1] / 2
    predicted = net.predict(trees([0], dataset({"a": "x", "b": "x"}), **options))
    assert predicted[0].numpy() == pytest.approx((first + second) / 2, abs=1e-6)


def test_gat_and_lightgcn_draw_ten_neighbours_at_most():
    widest = {name: np.bincount(trees(SOME, backbone=name, layers=2, fanout=14).parents).max() for name in BACKBONES}
    assert widest == {"graphsage": 14, "gat": 10, "fastgcn": 14, "fbne": 28, "lightgcn": 10}
