"""The networks that learn from interactions alone, each against a dense reading of its equations."""

import numpy as np
import pytest
import torch
from helpers import dataset
from networks import (
    CPU,
    FRIENDS,
    ITEMS,
    all_pairs,
    assert_same_with_gradients,
    dense,
    joint_graph,
    mean_of_powers,
    network,
    start,
)
from torch.nn.functional import leaky_relu, normalize, softplus

from warmstart.models.neural.embedding.fold_in import Embeddings, FoldIn
from warmstart.models.neural.ncf.network import NeuMF
from warmstart.models.neural.sgl.network import ViewSampler
from warmstart.training.layers import Dropout


@pytest.fixture(scope="module")
def data():
    return dataset(ITEMS, FRIENDS)


def test_lightgcn_is_the_mean_of_the_graphs_powers(data):
    net = network("lightgcn", data)
    assert_same_with_gradients(torch.cat(net.encode()), mean_of_powers(joint_graph(data), net.nodes(), range(4)), net)
    isolated = data.users.find("g")
    torch.testing.assert_close(net.encode()[0][isolated], net.users[isolated] / 4)


def test_lightgcn_regularises_layer_zero(data):
    batch, net = all_pairs(data), network("lightgcn", data, l2=0.5)
    norms = net.users[batch.users].square().sum(1).mean() + net.items[batch.items].square().sum(2).mean()
    torch.testing.assert_close(net(batch) - network("lightgcn", data, l2=0)(batch), 0.5 * norms)


def test_ngcf_joins_layers_that_have_weights_and_a_product_term(data):
    net, graph = network("ngcf", data), joint_graph(data)
    layers = [net.nodes()]
    for first, second in zip(net.of_sums, net.of_products, strict=True):
        last = layers[-1]
        message = first((graph + torch.eye(len(graph))) @ last) + second((graph @ last) * last)
        layers.append(normalize(leaky_relu(message, 0.2)))
    assert_same_with_gradients(torch.cat(net.encode()), torch.cat(layers, 1), net)
    (users, items), batch = net.encode(), all_pairs(data)
    assert users.shape[1] == 4 * 4
    torch.testing.assert_close(net.scores(batch), (users @ items.T)[batch.users[:, None], batch.items])
    assert not torch.equal(net.encode()[0], net.train().encode()[0])


def test_dropout_zeroes_its_share_and_keeps_the_mean():
    dropped = Dropout(0.3, np.random.default_rng(0))(torch.ones(100_000))
    assert ((dropped == 0).float().mean(), dropped.mean()) == pytest.approx((0.3, 1), abs=0.01)


def test_ultragcn_scores_with_its_raw_tables_and_puts_the_graph_in_the_loss(data):
    net = network("ultragcn", data, l2=0.1, negative_weight=3, base_weight=0.2, item_weight=0.7, neighbours=20)
    assert all(map(torch.equal, net.encode(), (net.users, net.items)))
    rows, (users, items, _) = dense(data.interactions), all_pairs(data)
    scores, degrees, gram = net.users @ net.items.T, rows.sum(1, keepdim=True), rows.T @ rows
    weights = 0.2 + (degrees + 1).sqrt() / degrees / (rows.sum(0) + 1).sqrt()
    sums = gram.sum(1, keepdim=True)
    closeness = gram * (sums + 1).sqrt() / sums / (sums.T + 1).sqrt()
    wanted = 0.05 * net.nodes().square().sum()
    for user, (item, *others) in zip(users.tolist(), items.tolist(), strict=True):
        wanted = wanted + weights[user, item] * softplus(-scores[user, item])
        wanted = wanted + 3 * (weights[user, others] * softplus(scores[user, others])).mean()
        wanted = wanted + 0.7 * closeness[item] @ softplus(-scores[user])
    assert_same_with_gradients(net(all_pairs(data)), wanted, net)


def test_sgl_adds_a_contrast_between_two_thinned_graphs_to_lightgcn(data):
    current = start("sgl", data, edge_dropout=0.4)
    sampler, rng = ViewSampler(current, current.config), np.random.default_rng(0)
    batch, later = next(sampler.epoch(rng, CPU)), next(sampler.epoch(rng, CPU))
    whole = joint_graph(data)
    graphs = [graph.times(torch.eye(len(whole))) for graph in (*batch.graphs, later.graphs[0])]
    for graph in graphs:
        edges = (graph > 0).float()
        assert torch.equal(edges, edges.T * (whole > 0))
        torch.testing.assert_close(graph * (edges.sum(0) * edges.sum(1, keepdim=True)).sqrt(), edges)
    assert len({graph.numpy().tobytes() for graph in (whole, *graphs)}) == 4

    options = {"l2": 0.01, "layers": 3, "temperature": 0.3}
    plain = network("lightgcn", data, l2=0.01, layers=3)(batch.pairs)
    torch.testing.assert_close(network("sgl", data, ssl_weight=0, **options)(batch), plain)
    net = network("sgl", data, ssl_weight=0.5, **options)
    views = [net.split(normalize(mean_of_powers(graph, net.nodes(), range(4)))) for graph in graphs[:2]]
    contrast = sum(
        -(one @ other.T / 0.3).log_softmax(1).diagonal()[anchors].mean()
        for one, other, anchors in zip(*views, batch.anchors, strict=True)
    )
    torch.testing.assert_close(net(batch), plain + 0.5 * contrast)


def test_ncf_starts_from_the_mean_of_its_branches_and_answers_with_the_same_logits(data):
    product, perceptron = (network("ncf", data, kind, dim=16) for kind in ("GMFBranch", "MLPBranch"))
    product.bias.data += 0.3
    batch = all_pairs(data)
    apart = product.scores(batch), perceptron.scores(batch)
    joined = NeuMF(product, perceptron)
    torch.testing.assert_close(joined.scores(batch), sum(apart) / 2)
    assert [layer.weight.shape[1] for layer in (perceptron.of_users, *perceptron.perceptron.layers)] == [16, 8, 4, 1]

    space = FoldIn(data, Embeddings(*joined.vectors()), joined.tower()).space(None)
    answered = torch.tensor(space.score_vectors(space.users))[batch.users[:, None], batch.items]
    torch.testing.assert_close(answered, joined.scores(batch))
