"""The confidence interval that the reports use, for the benchmarks that score users themselves."""

import numpy as np

from warmstart.evaluation.significance import MetricSample


def margin(by_user: np.ndarray) -> float:
    """Return half the width of the 95% interval of the mean."""
    return MetricSample("", np.arange(len(by_user)), by_user[None]).estimate().margin
