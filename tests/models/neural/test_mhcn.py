from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import dataset, with_rows
from hypothesis import given
from hypothesis import strategies as st
from networks import (
    all_pairs,
    assert_same_with_gradients,
    by_rows,
    dense,
    network,
    symmetric,
)
from torch.nn.functional import normalize

from warmstart.arrays import from_rows
from warmstart.models.neural.mhcn.motifs import motif_channels


@given(st.integers(0, 10_000), st.booleans())
def test_mhcn_motifs_equal_their_dense_formulas(seed, directed):
    rng = np.random.default_rng(seed)
    s, r = (rng.random((9, 9)) < 0.4) * (1 - np.eye(9)), (rng.random((9, 6)) < 0.5) * 1.0
    s = s if directed else np.maximum(s, s.T)
    b = s * s.T
    u, shared = s - b, r @ r.T

    def t(x):
        return x + x.T

    social = t(u @ u * u.T) + t(b @ u * u.T + u @ b * u.T + u @ u * b) + t(b @ b * u + b @ u * b + u @ b * b)
    social += b @ b * b + t(u @ u * u + u @ u.T * u + u.T @ u * u)
    social += (u @ b * u + b @ u.T * u.T + u.T @ u * b) + (u.T @ b * u.T + b @ u * u + u @ u.T * b)
    joint = shared * b + t(shared * u)
    purchases = (shared - joint) * (shared - joint > 1)
    friends, interactions = (from_rows(list(map(np.flatnonzero, part)), part.shape[1]) for part in (s, r))
    data = replace(with_rows(dataset(dict.fromkeys("abcdefghi", "uvwxyz")), interactions), friends=friends)
    for actual, wanted in zip(motif_channels(data, 100), (social, joint, purchases), strict=True):
        torch.testing.assert_close(dense(actual), by_rows(torch.tensor(wanted, dtype=torch.float32)))


def test_mhcn_has_a_social_channel_only_where_there_are_triangles(data):
    assert set(np.flatnonzero(motif_channels(data, 100)[0].sum(axis=1))) == set(map(data.users.find, "abc"))


def test_mhcn_propagates_its_four_channels_together(data):
    net, graphs, k = network("mhcn", data), map(dense, motif_channels(data, 100)), symmetric(dense(data.interactions))

    def mix(x):
        shares = torch.cat([net.attention(part) for part in x[:3]], 1).softmax(1)
        return x[3] / 2 + sum(shares[:, [c]] * x[c] for c in range(3))

    h1, h2, h3 = graphs
    x0, q0 = [net.users * gate(net.users).sigmoid() for gate in net.gates], net.items
    x1, q1 = [h1 @ x0[0], h2 @ x0[1], h3 @ x0[2], k @ q0], k.T @ mix(x0)
    x2, q2 = [h1 @ x1[0], h2 @ x1[1], h3 @ x1[2], k @ q1], k.T @ mix(x1)
    users = mix([x0[c] + normalize(x1[c]) + normalize(x2[c]) for c in range(4)])
    assert_same_with_gradients(torch.cat(net.encode()), torch.cat([users, q0 + normalize(q1) + normalize(q2)]), net)


def test_mhcn_sums_its_self_supervision_over_all_users(data):
    """With shuffles that change nothing, each of the three terms is log 2, per user and channel."""
    plain, net = (network("mhcn", data, ssl_weight=ssl) for ssl in (0, 0.1))
    batch = all_pairs(data)
    shuffled = net(batch) - plain(batch)
    net._shuffled = lambda values, *_: values
    assert (net(batch) - plain(batch)).item() == pytest.approx(0.1 * 9 * len(data.users) * np.log(2), rel=1e-4)
    assert shuffled.item() != pytest.approx((net(batch) - plain(batch)).item(), rel=1e-2)
