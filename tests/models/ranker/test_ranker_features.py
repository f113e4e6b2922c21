import numpy as np
import pandas as pd
import pytest

import warmstart as ws
from warmstart.models.ranker.candidates.neighbours import RankerQuery
from warmstart.models.ranker.features import compute_features

pytestmark = pytest.mark.filterwarnings("ignore:under 100 users")


def test_a_friends_item_weighs_more_if_they_played_it_more():
    plays = pd.DataFrame({"user": list("aaab"), "item": list("xyzx"), "plays": [5, 900, 30, 1]})
    state = ws.fit(ws.Dataset.load(plays)).fitted.model.state
    knn = state.similarity.neighbour_scores(state.index, RankerQuery(np.zeros(1, np.int32), np.empty(0, np.int32)), 150)
    features = compute_features(knn, np.arange(3, dtype=np.int32))
    assert features["base.friends"] == pytest.approx([1, 1, 1])
    assert features["weights.rated_friends"] == pytest.approx([1 / 6, 5 / 6, 3 / 6])
