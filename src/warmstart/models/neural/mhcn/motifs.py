"""MHCN's three hypergraphs count the motifs in which two users appear together."""

import numpy as np

from warmstart.arrays import Sparse, binary, normalise_rows
from warmstart.data.dataset import Dataset
from warmstart.training.graphs import masked_product, nearest_rows


def motif_channels(data: Dataset, neighbours: int) -> list[Sparse]:
    """Return the social, joint and purchase channels, with rows that sum to one."""
    friends, items = data.friends, data.interactions
    ties = binary(friends + friends.T)
    ones = np.ones(len(data.users))
    shared = nearest_rows(items, neighbours, ones, ones, with_self=True)
    repeated = shared.multiply(shared > 1)
    purchases = repeated - repeated.multiply(ties)
    joint = masked_product(items, items.T, ties)
    return [normalise_rows(part.tocsr()) for part in (_triangles(friends), joint, purchases)]


def _triangles(friends: Sparse) -> Sparse:
    """Count the seven directed triangles. b holds the mutual ties, u the one-way ties, and v those reversed."""
    b = binary(friends.multiply(friends.T))
    u = binary(friends - b)
    v = binary(u.T)
    # A term (x, y, z) is (x @ y) * z. The paper's motifs M1, M2, M3 and M5 are added to their transposes.
    m1, m2, m3 = [(u, u, v)], [(b, u, v), (u, b, v), (u, u, b)], [(b, b, u), (b, u, b), (u, b, b)]
    m4, m5 = [(b, b, b)], [(u, u, u), (u, v, u), (v, u, u)]
    m6, m7 = [(u, b, u), (b, v, v), (v, u, b)], [(v, b, v), (b, u, u), (u, v, b)]
    half: Sparse = sum(masked_product(*term) for term in m1 + m2 + m3 + m5)
    return half + half.T + sum(masked_product(*term) for term in m4 + m6 + m7)
