import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.mixture import GaussianMixture

import warmstart as ws
from warmstart.kernels.bpr import BPRSettings, BPRTables, train_epoch, train_step
from warmstart.kernels.mixture import fit_row_mixtures
from warmstart.kernels.overlaps import keep_largest
from warmstart.kernels.products import add_pair_gradients, pair_dots, sparse_times_dense
from warmstart.kernels.ranking import top_columns
from warmstart.kernels.sampling import SCANNED, absent_columns
from warmstart.training.factors import BiasedFactors
from warmstart.training.sampling import PairBatch

shapes = array_shapes(min_dims=2, max_dims=2, max_side=12)


@given(arrays(bool, shapes), st.integers(1, 170), st.booleans())
def test_sparse_product_equals_the_dense_one(mask, width, one_row):
    rng = np.random.default_rng(0)
    left, right = mask * rng.random(mask.shape, np.float32), rng.random((mask.shape[1], width), np.float32)
    matrix, start = sp.csr_array(left), rng.random((1 if one_row else len(mask), width), np.float32)
    result = np.full((len(mask), width), np.nan, np.float32)
    sparse_times_dense(result, start, matrix.indptr, matrix.indices, matrix.data, right)
    np.testing.assert_allclose(result, start + left @ right, 1e-5)


@pytest.mark.parametrize("width", [1, 32, 33, 64, 163])
def test_pair_dots_and_their_gradients_equal_numpy_with_repeated_rows(width):
    rng = np.random.default_rng(0)
    left, right = rng.random((5, width), np.float32), rng.random((7, width), np.float32)
    rows, columns, upstream = rng.integers(5, size=40), rng.integers(7, size=(40, 3)), rng.random((40, 3), np.float32)
    weights = np.zeros((5, 7))
    np.add.at(weights, (rows[:, None], columns), upstream)
    np.testing.assert_allclose(pair_dots(left, right, rows, columns), (left @ right.T)[rows[:, None], columns], 1e-5)
    left_gradient, right_gradient = np.zeros_like(left), np.zeros_like(right)
    add_pair_gradients(left_gradient, right_gradient, left, right, rows, columns, upstream)
    np.testing.assert_allclose(left_gradient, weights @ right, 1e-5)
    np.testing.assert_allclose(right_gradient, weights.T @ left, 1e-5)


@given(arrays(bool, shapes), st.sampled_from([1, 7, SCANNED]))
def test_absent_columns_are_drawn_evenly_and_a_full_row_ends(mask, repeats):
    mask = np.tile(mask, repeats)
    matrix = sp.csr_array(mask)
    uniform = np.tile([0, *np.linspace(0.001, 0.999, 50), np.nextafter(1, 0)], (len(mask), 1))
    drawn = absent_columns(matrix.indptr, matrix.indices.astype(np.int64), mask.shape[1], np.arange(len(mask)), uniform)
    for present, columns in zip(mask, drawn, strict=True):
        absent = np.flatnonzero(~present)
        assert (columns == (absent[(uniform[0] * len(absent)).astype(int)] if len(absent) else -1)).all()


@given(arrays(np.float32, shapes, elements=st.sampled_from([-np.inf, -1, 0, 0.5, 2])), st.integers(1, 14))
def test_top_columns_equal_a_stable_sort(scores, count):
    for values, chosen in zip(scores, top_columns(scores, count), strict=True):
        wanted = [column for column in np.argsort(-values, kind="stable") if values[column] > -np.inf]
        assert list(chosen) == (wanted + [-1] * count)[:count]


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


def test_a_bpr_step_follows_the_gradient_of_the_loss_that_adam_trains():
    rng, l2, rate = np.random.default_rng(0), 0.03, 0.1
    network = BiasedFactors(rng.normal(size=(1, 5)), rng.normal(size=(7, 5)), "bpr", l2)
    start = [weights.detach().numpy().copy() for weights in (network.users, network.items, network.bias[:, 0])]
    items = torch.tensor([[positive, 3, 4, 5, 6] for positive in range(3)])
    (3 * network(PairBatch(torch.zeros(3, dtype=int), items, torch.ones(3, 1)))).backward()
    tables = BPRTables(*map(np.copy, start), np.ones(1, np.float32), np.ones(7, np.float32))
    train_step(0, np.arange(7, dtype=np.uint32), 3, tables, BPRSettings(rate, l2, 4), np.empty((3, 7), np.float32))
    squares = tables.user_squares[:, None], tables.item_squares[:, None], tables.item_squares
    gradients = network.users.grad, network.items.grad, network.bias.grad[:, 0]
    for after, before, sums, gradient in zip(tables, start, squares, gradients, strict=False):
        np.testing.assert_allclose(after - before, -rate / np.sqrt(sums) * gradient.numpy(), atol=1e-5)


def test_a_bpr_epoch_visits_every_pair_once_and_never_draws_a_users_own_item():
    pairs = ws.Dataset.synthetic(2, 600, items_per_user=300).interactions[[0]]
    tables = BPRTables(
        *(np.zeros(shape, np.float32) for shape in ((1, 2), (600, 2), 600)), *(np.ones(n, np.float32) for n in (1, 600))
    )
    seeds, order = (
        np.random.default_rng(0).integers(2**64, size=(3, 3), dtype=np.uint64),
        np.arange(600, dtype=np.int32),
    )
    train_epoch(pairs.indptr, pairs.indices, np.zeros(1, int), order, seeds, tables, BPRSettings(1e-6, 0.0, 64))
    # With all scores equal, a pair's gradient at its item's score is a half.
    np.testing.assert_allclose(tables.item_squares[pairs.indices], 1.25, rtol=1e-4)
    assert np.array_equal(np.flatnonzero(tables.biases > 0), pairs.indices) and (tables.biases < 0).sum() > 100


@given(st.lists(st.sampled_from([0, 1e-30, 0.5, 0.5001, 1, 3e8]), max_size=30), st.integers(1, 12))
def test_keeping_the_largest_is_a_stable_sort(values, count):
    values, columns, kept = np.array(values, np.float32), np.full(count, -1, np.int32), np.zeros(count, np.float32)
    keep_largest(np.arange(len(values), dtype=np.uint32), values, columns, kept)
    assert columns[columns >= 0].tolist() == np.argsort(-values, kind="stable")[:count].tolist()
