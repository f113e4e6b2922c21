import numpy as np
import pytest
from scoring import fitted, scores


@pytest.mark.parametrize(("name", "additive"), [("itemknn", True), ("slim", True), ("userknn", False)])
def test_item_models_are_additive_in_the_history_and_userknn_is_not(data, name, additive):
    model = fitted(data, name)
    assert np.allclose(scores(model, data, [1, 2]), scores(model, data, [1]) + scores(model, data, [2])) == additive


def test_friends_enter_as_a_share_of_their_mean_row(data, rows):
    model = fitted(data, "itemknn", friend_weight=0.4)
    profile = np.eye(40)[3] + 0.4 * rows[[5, 6]].mean(axis=0)
    assert np.allclose(scores(model, data, [3], [5, 6]), profile @ model.weights, atol=1e-6)
