import numpy as np
import pytest
from scoring import fitted
from sklearn.linear_model import Ridge

import warmstart as ws


def test_ease_equals_a_ridge_regression_on_the_other_items(data, rows):
    model = fitted(data, "ease", l2=5)
    for item in range(len(model.items)):
        others = rows[:, model.items] * (np.arange(len(model.items)) != item)
        ridge = Ridge(5, fit_intercept=False).fit(others, rows[:, model.items[item]])
        assert np.allclose(model.weights[:, item], ridge.coef_, atol=1e-4)
    assert model.weights.min() < -0.01


def test_ease_says_that_it_caps_the_catalogue_before_it_allocates(data, monkeypatch):
    with pytest.warns(ws.WarmstartWarning, match="10 most popular of .* max_items"):
        model = ws.fit(data, "ease", max_items=10)
    by_popularity = [data.items[item] for item in np.argsort(-data.popularity, kind="stable")]
    assert model.fitted.model.weights.shape == (10, 10)
    assert [entry.item for entry in model.recommend(history=by_popularity[:1], n=40).items[9:]] == by_popularity[10:]
    assert model.recommend(history=by_popularity[20:21]).basis == ["popularity"]
    monkeypatch.delattr("warmstart.models.classic.ease._regress")
    with pytest.warns(ws.WarmstartWarning, match="about to allocate"), pytest.raises(NameError):
        ws.fit(data, "ease", max_items=10)
