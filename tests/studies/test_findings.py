"""A study's verdicts and marks."""

import numpy as np
import pytest
from scipy import stats

from warmstart.evaluation.significance import MetricSample
from warmstart.studies.findings import Claim, StudyTable
from warmstart.studies.summary import cells


def sample(values, first=0):
    values = np.atleast_2d(values).astype(float)
    return MetricSample("ndcg@10", np.arange(values.shape[1]) + first, values)


@pytest.mark.parametrize(
    ("users", "shift", "verdict"),
    [(100, 0.2, "holds"), (100, -0.2, "does not hold"), (100, 0.001, "unclear"), (99, 0.2, "no verdict")],
)
def test_a_verdict_follows_the_paired_interval(users, shift, verdict):
    rng = np.random.default_rng(0)
    base = rng.random(users)
    better = base + shift + 0.1 * np.resize([1, -1], users)
    # Those who are in only one of the two samples do not count.
    claim = Claim.above("", "", sample([9, *better]), sample([*base, 9], first=1))
    assert claim.verdict == verdict
    assert claim.gain.mean == pytest.approx(better.mean() / base.mean() - 1)


@pytest.mark.parametrize(("offset", "shift"), [(0, 0.02), (0, 3.0), (-2, 1.0)])
def test_the_interval_of_a_gain_agrees_with_a_paired_bootstrap(offset, shift):
    rng = np.random.default_rng(0)
    base = offset + rng.exponential(0.5, 2000)
    better = base + rng.normal(shift, 0.3, 2000)

    def gain(one, other, axis):
        return (one - other).mean(axis) / abs(other.mean(axis))

    low, high = stats.bootstrap((better, base), gain, paired=True, n_resamples=2000, rng=rng).confidence_interval
    interval = Claim.above("", "", sample(better), sample(base)).gain.interval
    assert interval == pytest.approx((low, high), abs=0.05 * (high - low))


def test_a_gain_that_rests_on_one_lucky_seed_is_unclear():
    base = np.random.default_rng(0).random(400)
    steady, lucky = ([base + shift for shift in shifts] for shifts in ((0.09, 0.1, 0.11), (0, 0, 0.3)))
    claims = [Claim.above("", "", sample(seeds), sample([base] * 3)) for seeds in (steady, lucky)]
    assert [claim.verdict for claim in claims] == ["holds", "unclear"]
    expected = stats.ttest_1samp([0, 0, 0.3], 0).confidence_interval()
    assert claims[1].gain.interval == pytest.approx(np.array(expected) / base.mean(), abs=0.01)


def test_marks_are_corrected_for_the_number_of_rivals_and_seeds_add_no_users():
    noise = np.resize([1.0, -1.0], 400)
    base, better = sample(np.ones(400)), sample([1.14 + noise] * 5)
    assert 0.002 < stats.ttest_1samp(better.values, 1).pvalue < 0.01
    alone = StudyTable("", {"base": {"": base}, "better": {"": better}}, "base")
    crowd = StudyTable("", alone.rows | {str(number): {"": sample(1 + noise)} for number in range(5)}, "base")
    assert [cell["sign"] for table in (alone, crowd) for cell in cells(table) if cell["row"] == "better"] == [1, 0]
