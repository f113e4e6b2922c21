import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import rankdata
from warmstart.models.ranker.index.users import adoption_rates
from warmstart.models.ranker.sparse import OrderedCSR

from warmstart.arrays import binary, row_numbers, row_sizes
from warmstart.data.log import PairValues
from warmstart.models.ranker.index.feature_index import percentiles
from warmstart.models.ranker.index.svd import TruncatedSVD, degree_normalised


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_the_adoption_rate_is_the_share_of_a_users_friends_who_have_the_item(item_users):
    ties = np.random.default_rng(0).random((item_users.shape[1],) * 2) < 0.4
    by_item, graph = (OrderedCSR.of(binary(sp.csr_array(mask))) for mask in (item_users, ties))
    expected = (item_users.astype(float) @ ties.T / np.maximum(1, ties.sum(axis=1)))[item_users]
    np.testing.assert_allclose(adoption_rates(by_item, graph), expected, 1e-6)


def test_the_truncated_svd_agrees_with_numpys(community):
    matrix = community.interactions
    svd = TruncatedSVD.of([matrix], 4, np.random.default_rng(0))
    left, values, right = np.linalg.svd(degree_normalised(matrix, row_sizes(matrix)).toarray())
    rebuilt = svd.users.vectors @ svd.fold_in(matrix, row_sizes(matrix)).vectors.T
    np.testing.assert_allclose(svd.eigenvalues, values[:4] ** 2, 0.01)
    assert np.corrcoef(rebuilt.ravel(), (left[:, :4] * values[:4] @ right[:4]).ravel())[0, 1] > 0.98


@given(arrays(float, (3, 6), elements=st.sampled_from([-1, 2, 1e9, np.nan])))
def test_ratings_count_by_their_rank_among_their_users_own(values):
    matrix = binary(sp.csr_array(np.ones(values.shape)))
    known = np.maximum(1, (~np.isnan(values)).sum(axis=1, keepdims=True))
    expected = np.nan_to_num((rankdata(values, axis=1, nan_policy="omit") - 0.5) / known, nan=0.5)
    np.testing.assert_allclose(
        percentiles(PairValues(matrix, values.ravel()), row_numbers(matrix)), expected.ravel(), 1e-6
    )
