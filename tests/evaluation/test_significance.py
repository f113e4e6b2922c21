"""Intervals and tests, against SciPy and against simulation."""

import numpy as np
import pytest
from scipy import stats

from warmstart.evaluation.significance import MetricSample, holm


def of_one_seed(values):
    return MetricSample("", np.arange(len(values)), np.array([values], float))


def test_intervals_and_tests_are_scipys():
    first, second = np.random.default_rng(0).random((2, 25))
    expected, differences = stats.ttest_rel(first, second), of_one_seed(first) - of_one_seed(second)
    assert differences.p_value() == pytest.approx(expected.pvalue)
    assert differences.estimate().interval == pytest.approx(tuple(expected.confidence_interval(0.95)))


def test_differences_without_spread_are_judged_by_their_number():
    assert [of_one_seed([value] * 2).p_value() for value in (0, 0.3)] == [1, 0.5]
    assert of_one_seed([0.3] * 30).p_value() < 1e-8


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
