import numpy as np
import torch
from networks import (
    CPU,
    joint_graph,
    mean_of_powers,
    network,
    start,
)
from torch.nn.functional import normalize

from warmstart.models.neural.sgl.network import ViewSampler


def test_sgl_adds_a_contrast_between_two_graphs_with_edge_dropout_to_lightgcn(data):
    sampler, rng = ViewSampler(start("sgl", data), edge_dropout=0.4, anchors=256), np.random.default_rng(0)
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
