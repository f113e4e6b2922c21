import numpy as np
import torch
from helpers import dataset
from networks import (
    CPU,
    dense,
)
from torch.nn.functional import softplus

import warmstart as ws
from warmstart.models.neural.sbpr.network import SBPRNetwork, SocialSampler


def test_sbpr_draws_from_friends_items_and_then_from_nobodys(data):
    rows = dense(data.interactions)
    counts = dense(data.friends) @ rows
    ((pairs, friend_counts),) = SocialSampler(data, 60, 100).epoch(np.random.default_rng(0), CPU)
    for user, (own, social, *rest), (drawable,), (count,) in zip(
        *(part.tolist() for part in (*pairs, friend_counts)), strict=True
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
            net.scores(batch.pairs), batch.friend_counts, batch.pairs.has_negatives, strict=True
        )
    ]
    assert 0 < batch.friend_counts.count_nonzero() < len(losses)
    torch.testing.assert_close(net(batch), sum(loss.sum() for loss in losses) / len(losses))


def test_sbpr_ranks_own_items_above_friends_items_above_the_rest():
    toy = dataset({"a": "st", "b": "uv", "c": "wx", "d": "yz"}, {"a": "b", "c": "d"})
    space = ws.fit(toy, "sbpr", epochs=150, patience=0, l2=0.001).fitted.model.space
    own, friends, *rest = (space.items @ space.users[0]).reshape(4, 2)
    assert own.min() > friends.max() >= friends.min() > np.max(rest)
