import numpy as np
import pytest
import torch
from helpers import dataset
from networks import (
    assert_same_with_gradients,
    by_rows,
    dense,
    network,
)

import warmstart as ws
from warmstart.arrays import keep_entries
from warmstart.models.neural.mpsr.network import item_groups, trust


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


@pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
def test_reconstructions_say_so(command, data, tmp_path):
    listed = [line.split()[0] for line in command("models").stdout.splitlines() if "reconstruction" in line]
    assert listed == ["mpsr", "scdsr"]
    ws.fit(data, "mpsr", epochs=1).save(tmp_path / "model")
    assert "mpsr (a reconstruction)" in command("inspect", tmp_path / "model").stdout
