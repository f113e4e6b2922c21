import numpy as np
import pytest
from helpers import dataset
from scoring import fitted
from sklearn.linear_model import ElasticNet


@pytest.mark.parametrize(("name", "independent"), [("itemknn", True), ("slim", False)])
def test_a_third_item_moves_slims_weights_and_not_itemknns(name, independent):
    alone, beside = dataset({"a": "xy", "b": "xy", "c": "x"}), dataset({"a": "xyz", "b": "xy", "c": "x"})
    assert np.isclose(*(fitted(data, name).weights[0, 1] for data in (alone, beside))) == independent


def test_slim_equals_scikit_learns_non_negative_elastic_net(data, rows):
    weights = fitted(data, "slim", l1=1.5, l2=4, epochs=500).weights.toarray()
    for item in range(0, 40, 3):
        others = rows * (np.arange(40) != item)
        net = ElasticNet(5.5 / len(rows), l1_ratio=1.5 / 5.5, fit_intercept=False, positive=True, tol=1e-9)
        assert np.allclose(weights[:, item], net.fit(others, rows[:, item]).coef_, atol=2e-3)
    assert weights.max() > 0.1
    assert fitted(data, "slim", l1=1000).weights.nnz == 0
