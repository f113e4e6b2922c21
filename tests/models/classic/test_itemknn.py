import numpy as np
from scoring import cosines, fitted


def test_itemknn_keeps_each_targets_nearest_items(data, rows):
    weights, wanted = fitted(data, "itemknn", neighbours=5, shrink=3).weights.toarray(), cosines(rows.T, 3)
    assert np.allclose(weights[weights > 0], wanted[weights > 0])
    assert np.allclose(np.sort(weights, axis=0)[-5:], np.sort(wanted, axis=0)[-5:])
    assert np.count_nonzero(weights, axis=0).max() == 5
