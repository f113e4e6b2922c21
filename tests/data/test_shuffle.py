"""Degree-preserving shuffles."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from warmstart.arrays import binary, from_pairs, row_sizes
from warmstart.data.shuffle import shuffle_graph, shuffle_rows

ITEMS = 12
items = st.integers(0, ITEMS - 1)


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
