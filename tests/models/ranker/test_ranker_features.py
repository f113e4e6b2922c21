import numpy as np
import pandas as pd
import pytest
from helpers import dataset, features_of

import warmstart as ws
from warmstart.online.live.query import LiveQuery

pytestmark = pytest.mark.filterwarnings("ignore:under 100 users")


def test_a_friends_item_weighs_more_if_they_played_it_more():
    plays = pd.DataFrame({"user": list("aaab"), "item": list("xyzx"), "plays": [5, 900, 30, 1]})
    index = ws.fit(ws.Dataset.load(plays)).fitted.model.live_state()
    features = features_of(index, LiveQuery.of(index, friends=np.zeros(1, np.int32)), np.arange(3))
    assert features["base.friends"] == pytest.approx([1, 1, 1])
    assert features["weights.friends"] == pytest.approx([1 / 6, 5 / 6, 3 / 6])


def test_an_item_that_is_sampled_twice_has_the_same_features_each_time():
    index = ws.fit(dataset({"a": "xy", "b": "wxyz"})).fitted.model.live_state()
    features = features_of(index, LiveQuery.of(index, 0, repeats=True), np.array([3, 1, 3, 0, 1]))
    assert features["repeats.is_own"].tolist() == [0, 1, 0, 0, 1]
