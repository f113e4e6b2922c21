import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata

import warmstart as ws
from warmstart.models.ranker.index.feedback import rating_offsets
from warmstart.models.ranker.index.fold_in import LatentSpace
from warmstart.models.ranker.index.svd import TruncatedSVD
from warmstart.models.ranker.vectors import from_bfloat16
from warmstart.online.live.state import LiveState


def test_the_truncated_svd_and_its_folded_in_users_agree_with_numpys(community):
    svd = TruncatedSVD.of([(community.interactions, community.audiences)], 4, np.random.default_rng(0))
    scales = np.sqrt(np.outer(community.activity + 1, community.popularity + 3))
    left, values, right = np.linalg.svd(community.interactions.toarray() / scales)
    rebuilt = from_bfloat16(LatentSpace(svd, LiveState(community)).users) @ from_bfloat16(svd.items).T
    np.testing.assert_allclose(svd.eigenvalues[:4], values[:4] ** 2, 0.01)
    assert np.corrcoef(rebuilt.ravel(), (left[:, :4] * values[:4] @ right[:4]).ravel())[0, 1] > 0.98


@given(arrays(float, (3, 6), elements=st.sampled_from([1, 2, 1e9, np.nan])))
def test_ratings_count_by_their_rank_among_their_users_own(values):
    users, items = np.indices(values.shape).reshape(2, -1)
    data = ws.Dataset.load(pd.DataFrame({"user": users, "item": items, "plays": values.ravel()}))
    known = np.maximum(1, (~np.isnan(values)).sum(axis=1, keepdims=True))
    expected = np.nan_to_num((rankdata(values, axis=1, nan_policy="omit") - 0.5) / known, nan=0.5) - 0.5
    offsets = rating_offsets(data)
    np.testing.assert_allclose(0 if offsets is None else offsets.toarray(), expected, atol=1e-6)
