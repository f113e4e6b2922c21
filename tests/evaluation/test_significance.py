"""Intervals and tests, against SciPy and against simulation."""

import numpy as np
import pytest
from scipy import stats

from warmstart.evaluation.significance import MetricSample, holm, margins, paired_p_values


def test_intervals_and_tests_are_scipys():
    first, second = np.random.default_rng(0).random((2, 25, 3))
    expected = stats.ttest_rel(first, second)
    low, high = expected.confidence_interval(0.95)
    np.testing.assert_allclose(paired_p_values(first - second), expected.pvalue)
    np.testing.assert_allclose(margins(first - second), (high - low) / 2)


def test_differences_without_spread_are_judged_by_their_number():
    assert paired_p_values(np.array([[0.0, 0.3]] * 2)).tolist() == [1, 0.5]
    assert paired_p_values(np.full((30, 1), 0.3))[0] < 1e-8


def test_holm_scales_by_rank_and_keeps_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7, 0.001, 0.9]) == pytest.approx([1, 1, 0.004, 1])


def simulated(rng, seeds, share_tested, seed_sd):
    """The true mean is zero. Each seed tests a random share of 1,500 users."""
    values = rng.normal(size=1500) + rng.normal(0, seed_sd, (seeds, 1)) + rng.normal(0, 0.3, (seeds, 1500))
    values[rng.random(values.shape) >= share_tested] = np.nan
    users = np.flatnonzero(~np.isnan(values).all(axis=0))
    return MetricSample("", users, values[:, users])


@pytest.mark.parametrize("share_tested", [0.2, 1])
@pytest.mark.parametrize("seed_sd", [0, 0.2])
def test_an_interval_covers_the_mean_whether_or_not_seeds_differ_in_training_or_in_users(share_tested, seed_sd):
    rng = np.random.default_rng(0)
    intervals = [simulated(rng, 5, share_tested, seed_sd).estimate().interval for _ in range(400)]
    assert 0.91 < np.mean([low < 0 < high for low, high in intervals]) < 0.985
