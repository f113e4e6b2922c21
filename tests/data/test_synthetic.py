import numpy as np
import pytest
from helpers import contents

import warmstart as ws
from warmstart.arrays import row_sizes


def test_the_seed_decides_the_community():
    first, again, other = (contents(ws.Dataset.synthetic(50, 40, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_likeness_sets_how_much_friends_share():
    def shared_with_friends_over_strangers(likeness):
        data = ws.Dataset.synthetic(likeness=likeness)
        users, friends = data.friends.nonzero()
        strangers = np.random.default_rng(0).permutation(friends)
        shared = [data.interactions[users].multiply(data.interactions[others]).sum() for others in (friends, strangers)]
        return shared[0] / shared[1]

    none, half, full = map(shared_with_friends_over_strangers, (0, 0.5, 1))
    assert none == pytest.approx(1, abs=0.1)
    assert 1.5 < half < full


def test_millions_of_rows_have_long_tails_and_distinct_names():
    data = ws.Dataset.synthetic(110_000, 20_000)
    assert data.interactions.nnz > 2_000_000
    for degrees in (data.activity, data.popularity, row_sizes(data.friends)):
        assert degrees.max() > 20 * np.median(degrees)
    assert len(set(data.titles)) == 20_000
    assert list(data.items) == sorted(set(data.items))
    assert (data.friends != data.friends.T).nnz == data.friends.diagonal().sum() == 0


@pytest.mark.parametrize("options", [{"likeness": 2}, {"users": 1}, {"items_per_user": 0}])
def test_impossible_sizes_are_refused(options):
    with pytest.raises(ws.WarmstartError):
        ws.Dataset.synthetic(**options)
