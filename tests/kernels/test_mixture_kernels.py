import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from warmstart.kernels.mixture import fit_row_mixtures


@pytest.mark.parametrize("components", [1, 2, 8])
def test_batched_em_equals_scikit_learn_from_the_same_start(components):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(12, 32)) + 3 * rng.integers(3, size=(12, 32))).astype(np.float32)
    floor = 1e-3
    weights, means, variances, labels = fit_row_mixtures(rows, components, np.full(12, floor), 100, 1e-3)
    for index, values in enumerate(rows.astype(np.float64)):
        slices = np.sort(values).reshape(components, -1)
        reference = GaussianMixture(
            components,
            covariance_type="diag",
            reg_covar=floor,
            weights_init=np.full(components, 1 / components),
            means_init=slices.mean(axis=1)[:, None],
            precisions_init=1 / (slices.var(axis=1)[:, None] + floor),
            random_state=0,
        ).fit(values[:, None])
        np.testing.assert_allclose(weights[index], reference.weights_, atol=1e-7)
        np.testing.assert_allclose(means[index], reference.means_[:, 0], atol=1e-7)
        np.testing.assert_allclose(variances[index], reference.covariances_[:, 0], atol=1e-7)
        assert (labels[index] == reference.predict(values[:, None])).all()
