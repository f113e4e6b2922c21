"""The social baselines, each against a dense reading of its equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import dataset
from hypothesis import given
from hypothesis import strategies as st
from networks import (
    CPU,
    FRIENDS,
    ITEMS,
    all_pairs,
    assert_same_with_gradients,
    attend,
    by_rows,
    dense,
    joint_graph,
    mean_of_powers,
    network,
    symmetric,
)
from torch.nn.functional import normalize, softplus

import warmstart as ws
from warmstart.arrays import binary, from_rows, keep_entries
from warmstart.models.neural.embedding.fold_in import Embeddings, FoldIn
from warmstart.models.neural.mhcn.motifs import motif_channels
from warmstart.models.neural.mpsr.network import item_groups, trust
from warmstart.models.neural.sbpr.network import SBPRNetwork, SocialSampler


@pytest.fixture(scope="module")
def data():
    return dataset(ITEMS, FRIENDS)


def test_sbpr_draws_from_friends_items_and_then_from_nobodys(data):
    rows = dense(data.interactions)
    counts = dense(data.friends) @ rows
    ((pairs, holders),) = SocialSampler(data, 60, 100).epoch(np.random.default_rng(0), CPU)
    for user, (own, social, *rest), (drawable,), (count,) in zip(
        *(part.tolist() for part in (*pairs, holders)), strict=True
    ):
        assert rows[user, own]
        if (counts[user] * (1 - rows[user])).any():
            assert (rows[user, social], counts[user, social]) == (0, count) != (0, 0)
        else:
            assert count == 0
        assert (set(rest) if drawable else set()) == set(np.flatnonzero(counts[user] + rows[user] == 0))


def test_sbpr_loss_softens_the_first_margin_by_the_friends_and_is_bpr_without_them(data):
    (batch,) = SocialSampler(data, 1, 100).epoch(np.random.default_rng(0), CPU)
    net = SBPRNetwork(*np.random.default_rng(0).normal(size=(2, 7, 4)), "bpr", 0)
    losses = [
        softplus((k - i) / (1 + c)) + softplus(j - k) * drawable if c else softplus(j - i)
        for (i, k, j), c, drawable in zip(
            net.scores(batch.pairs), batch.holders, batch.pairs.has_negatives, strict=True
        )
    ]
    assert 0 < batch.holders.count_nonzero() < len(losses)
    torch.testing.assert_close(net(batch), sum(loss.sum() for loss in losses) / len(losses))


def test_sbpr_ranks_own_items_above_friends_items_above_the_rest():
    toy = dataset({"a": "st", "b": "uv", "c": "wx", "d": "yz"}, {"a": "b", "c": "d"})
    space = ws.fit(toy, "sbpr", epochs=150, patience=0, l2=0.001).fitted.model.space
    own, friends, *rest = (space.items @ space.users[0]).reshape(4, 2)
    assert own.min() > friends.max() >= friends.min() > np.max(rest)


def graphrec_scores(net, data):
    """Every user against every item, with nothing hidden."""
    rows, users, items = dense(data.interactions), net.users, net.items
    tastes = net.history(users, attend(net.history.attention, rows, users, net.item_opinion(items)))
    described = net.audience(items, attend(net.audience.attention, rows.T, items, net.user_opinion(users)))
    people = net.circle(tastes, attend(net.circle.attention, dense(data.friends), users, tastes))
    return net.through_tower(net.of_users(people), net.of_items(described).expand(len(users), -1, -1))


def test_graphrec_answers_from_its_three_attentions(data):
    net = network("graphrec", data, dim=16)
    space = FoldIn(data, Embeddings(*net.vectors()), net.tower()).space(None)
    torch.testing.assert_close(torch.tensor(space.score_vectors(space.users)), graphrec_scores(net, data))


def test_graphrec_scores_a_training_pair_as_if_its_edge_were_deleted(data):
    net, batch = network("graphrec", data, dim=16), all_pairs(data)
    edges = np.arange(data.interactions.nnz)
    deleted = [
        graphrec_scores(net, replace(data, interactions=keep_entries(data.interactions, edges != edge)))[user, item]
        for edge, user, item in zip(edges, batch.users, batch.items[:, 0], strict=True)
    ]
    assert_same_with_gradients(net.scores(batch)[:, 0], torch.stack(deleted), net)
    assert not torch.allclose(torch.stack(deleted), graphrec_scores(net, data)[batch.users, batch.items[:, 0]])


def test_diffnetpp_mixes_friends_and_items_and_gives_an_empty_branch_no_weight(data):
    net, rows, friends = network("diffnetpp", data, layers=2), dense(data.interactions), dense(data.friends)
    users, items = [net.users], [net.items]
    for layer in net.layers:
        p, q = users[-1], items[-1]
        branches = attend(layer.influence, friends, p, p), attend(layer.interest, rows, p, q)
        present = torch.block_diag(*torch.ones(len(p), 1, 2)) * torch.stack([friends.any(1), rows.any(1)], 1).flatten()
        users.append(p + attend(layer.mix, present, p, torch.stack(branches, 1).flatten(0, 1)))
        items.append(q + attend(layer.audience, rows.T, q, p))
    assert_same_with_gradients(torch.cat(net.encode()), torch.cat([torch.cat(users, 1), torch.cat(items, 1)]), net)


@pytest.mark.parametrize("layers", [1, 2])
def test_diffnetpp_reaches_a_friends_friend_in_two_layers(layers):
    net = network("diffnetpp", dataset({"a": "x", "b": "y", "c": "z"}, {"b": "ac"}), layers=layers)
    (gradient,) = torch.autograd.grad(net.encode()[0][0].sum(), net.users)
    assert bool(gradient[2].any()) == (layers == 2)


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
    data = replace(dataset(dict.fromkeys("abcdefghi", "uvwxyz")), friends=friends, interactions=interactions)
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


def test_mpsr_groups_items_by_their_users_and_trusts_friends_by_group():
    toy = dataset({"a": "sw", "b": "stu", "c": "wxy", "d": "stu", "e": "wxy"}, {"a": "bc"})
    groups = item_groups(toy.interactions, 2, np.random.default_rng(0))
    assert groups.tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])
    for group, wanted in ((groups[0], [0.8, 0.2]), (groups[-1], [0.2, 0.8])):
        part = keep_entries(toy.interactions, groups[toy.interactions.indices] == group)
        assert trust(toy.friends, part).toarray()[0, 1:3] == pytest.approx(wanted)


def test_mpsr_adds_the_whole_perspective_to_the_items_own(data):
    net, rows = network("mpsr", data, groups=2, layers=2), dense(data.interactions)
    wanted = 0
    for place, members in enumerate([torch.ones(len(data.items)), *net._in_group[..., 0].T]):
        part = rows * members
        trusted = by_rows(dense(data.friends) * (1 + part.sum(1)))
        p, q = [net.users.split(2, 1)[place]], [net.items.split(2, 1)[min(place, 1)]]
        for _ in range(2):
            p, q = [*p, (trusted @ p[-1] + by_rows(part) @ q[-1]) / 2], [*q, by_rows(part.T) @ p[-1]]
        wanted = wanted + sum(p) @ sum(q).T / 9 * members
    users, items = net.encode()
    assert_same_with_gradients(users @ items.T, wanted, net)


def test_scdsr_without_friendships_is_lightgcn(data):
    alone, options = replace(data, friends=binary(0 * data.friends)), {"l2": 0.01, "layers": 2}
    torch.testing.assert_close(*(network(name, alone, **options)(all_pairs(data)) for name in ("scdsr", "lightgcn")))


def test_scdsr_spreads_over_both_graphs_and_ties_the_views_of_bridge_users(data):
    plain, net = (network("scdsr", data, layers=3, ssl_weight=ssl, temperature=0.3) for ssl in (0, 0.5))
    assert_same_with_gradients(
        torch.cat(net.encode()), mean_of_powers(joint_graph(data, True), net.nodes(), range(4)), net
    )
    bridges = list(map(data.users.find, "abcde"))
    one = normalize(mean_of_powers(joint_graph(data), net.nodes(), range(1, 4))[bridges])
    other = normalize(mean_of_powers(symmetric(dense(data.friends)), net.users, range(1, 4))[bridges])
    batch = all_pairs(data)
    torch.testing.assert_close(net(batch) - plain(batch), -0.5 * (one @ other.T / 0.3).log_softmax(1).diagonal().mean())


@pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
def test_reconstructions_say_so(command, data, tmp_path):
    listed = [line.split()[0] for line in command("models").stdout.splitlines() if "reconstruction" in line]
    assert listed == ["mpsr", "scdsr"]
    ws.fit(data, "mpsr", epochs=1).save(tmp_path / "model")
    assert "mpsr (a reconstruction)" in command("inspect", tmp_path / "model").stdout
