import numpy as np
import torch

from warmstart.arrays import from_rows
from warmstart.training.sampling import PairSampler

CPU = torch.device("cpu")


def test_an_epoch_visits_each_pair_once_with_true_negatives_even_beside_a_user_who_has_everything():
    owned = [[0, 1, 3, 4], [1], [0, 3, 4], []]
    batches = list(PairSampler(from_rows(owned, 6), 30, 3).epoch(np.random.default_rng(0), CPU))
    users, items, has_negatives = (torch.cat(parts).tolist() for parts in zip(*batches, strict=True))
    assert sorted((u, row[0]) for u, row in zip(users, items, strict=True)) == [
        (u, i) for u in range(4) for i in owned[u]
    ]
    for user, row, (flag,) in zip(users, items, has_negatives, strict=True):
        assert flag == (user != 0)
        assert user == 0 or set(row[1:]) == {0, 1, 3, 4} - set(owned[user])
