"""The ranker's kernels, networks and trees, each against a reference."""

import lightgbm
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import rankdata

import warmstart as ws
from warmstart.arrays import binary, row_numbers, row_sizes
from warmstart.data.pair_values import PairValues
from warmstart.kernels.scoring import dense_layer, mix_rows, project
from warmstart.kernels.walks import echoes
from warmstart.models.ranker.network import Network
from warmstart.models.ranker.rows import Rows
from warmstart.models.ranker.scorer import choice_slope
from warmstart.models.ranker.signals import _percentiles
from warmstart.models.ranker.spectrum import Spectrum, normalised
from warmstart.models.ranker.trees import SETTINGS, Forest, grow

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))


@given(masks, st.integers(1, 13))
def test_a_walk_equals_the_product_with_each_rows_first_entries(mask, cap):
    rng, matrix = np.random.default_rng(0), binary(sp.csr_array(mask))
    priority, values = rng.permutation(mask.shape[1]), rng.random(mask.shape, np.float32)
    graph = Rows.of(matrix, priority, values[mask])
    order = np.argsort(priority)
    kept = mask & (mask[:, order].cumsum(axis=1) <= cap)[:, priority]
    rows, weights = rng.integers(len(mask), size=5, dtype=np.int32), rng.random((5, 3), np.float32)
    expected = np.vstack([weights[:, :2].T @ kept[rows], weights[:, 2] @ (kept * values)[rows]])

    tally = graph.spread(rows, weights, cap, valued=1)
    assert sorted(tally.reached) == np.flatnonzero(kept[rows].any(axis=0)).tolist()
    np.testing.assert_allclose(tally.at(np.arange(mask.shape[1])), expected, 1e-5)
    means = expected @ kept.T / np.maximum(1, kept.sum(axis=1))
    np.testing.assert_allclose(graph.gather(np.arange(len(mask), dtype=np.int32), tally, cap), means, 1e-5)


@given(masks)
def test_an_echo_is_the_share_of_a_users_friends_who_have_the_item(audiences):
    ties = np.random.default_rng(0).random((audiences.shape[1],) * 2) < 0.4
    by_item, graph = (Rows.of(binary(sp.csr_array(mask))) for mask in (audiences, ties))
    expected = (audiences.astype(float) @ ties.T / np.maximum(1, ties.sum(axis=1)))[audiences]
    np.testing.assert_allclose(echoes(by_item.indptr, by_item.indices, graph.indptr, graph.indices, 99), expected, 1e-6)


@given(st.integers(1, 40), st.integers(1, 40))
def test_products_equal_numpy_and_a_row_does_not_depend_on_its_company(width, units):
    rng = np.random.default_rng(0)
    inputs, weights, biases = (rng.random(shape, np.float32) for shape in ((37, width), (width, units), units))
    outputs = dense_layer(inputs, weights, biases)
    np.testing.assert_allclose(outputs, inputs @ weights + biases, 1e-5)
    assert np.array_equal(dense_layer(inputs[5:8], weights, biases), outputs[5:8])
    rows, directions = np.array([3, 3, 30], np.int32), weights.T[:, :8].copy()
    np.testing.assert_allclose(project(inputs, rows, directions), directions @ inputs[rows, :8].T, 1e-5)
    shares, columns = rng.random(3, np.float32), rng.integers(width, size=9, dtype=np.int32)
    np.testing.assert_allclose(mix_rows(inputs, rows, shares, columns), shares @ inputs[rows][:, columns], 1e-5)


def ranking_problem():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((30_000, 10), np.float32)
    inputs[:, 2] = rng.integers(-1, 2, len(inputs))
    label = inputs[:, 0] * inputs[:, 1] + inputs[:, 2] + inputs[:, 3] + rng.standard_normal(len(inputs)) > 2
    return {"inputs": inputs, "label": label, "group": np.full(1000, 30), "init_score": np.zeros(len(inputs))}


def test_exported_trees_score_as_lightgbm_does_even_on_a_threshold():
    part = ranking_problem()
    inputs = part.pop("inputs")
    booster = lightgbm.train(SETTINGS | {"num_threads": 1}, lightgbm.Dataset(inputs, **part), 30)
    forest = Forest.from_dump(booster.dump_model())
    # LightGBM reads any value within 1e-35 of zero as zero.
    edges = forest.thresholds[np.isfinite(forest.thresholds) & (np.abs(forest.thresholds) > 1e-30)]
    edges = np.random.default_rng(0).choice([*edges, *np.nextafter(edges, np.inf)], (3000, 10))
    inputs = np.vstack([inputs[:3000], edges], dtype=np.float32)
    assert len(forest) == 30
    np.testing.assert_allclose(forest(inputs.T.copy()), booster.predict(inputs), atol=1e-5)


def test_trees_grow_in_a_process_that_cannot_import_torch(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    part = ranking_problem()
    scores = grow(part, part, 20, 0.1, 0)(part["inputs"].T.copy())
    assert np.corrcoef(scores, part["label"])[0, 1] > 0.3


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("raise OSError('libgomp.so.1: cannot open')", r"libgomp.so.1: cannot open.*install libgomp1.*install libomp"),
        ("import os; os._exit(9)", "status 9.*quality=fast"),
    ],
)
def test_a_lightgbm_that_fails_names_the_remedy(module, message, tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text(module)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ws.WarmstartError, match=message):
        grow(ranking_problem(), ranking_problem(), 1, 0.1, 0)


def random_network(seed, dtype=np.float32):
    rng = np.random.default_rng(seed)
    shapes = (values.shape for values in Network.untrained((4, 6, 5, 1), rng).parameters)
    return Network([rng.standard_normal(shape).astype(dtype) / 2 for shape in shapes])


def test_gradients_of_the_choice_loss_equal_torchs():
    import torch

    rng, network = np.random.default_rng(0), random_network(0, np.float64)
    inputs, offsets, weights = rng.standard_normal((12, 4)), rng.standard_normal(12), rng.random(12)
    chosen, episodes = np.arange(12) % 3 == 0, np.repeat([0, 1], 6)
    parameters = [torch.tensor(values, requires_grad=True) for values in network.parameters]
    a, b, c, d, e, f = parameters
    odds = ((((torch.tensor(inputs) @ a + b).relu() @ c + d).relu() @ e + f)[:, 0] + torch.tensor(offsets)).exp()
    rivals = [odds[(episodes == episode) & ~chosen].sum() for episode in episodes]
    sum(-weights[i] * (odds[i] / (odds[i] + rivals[i])).log() for i in np.flatnonzero(chosen)).backward()
    ours = network.gradients(inputs, lambda outputs: choice_slope(outputs, offsets, chosen, episodes, weights))
    for gradient, reference in zip(ours, parameters, strict=True):
        np.testing.assert_allclose(gradient, reference.grad, atol=1e-9)


def test_joined_networks_give_the_mean_of_their_outputs():
    members, inputs = [random_network(seed) for seed in range(3)], np.random.default_rng(0).random((4, 9), np.float32)
    np.testing.assert_allclose(
        Network.mean_of(members)(inputs), np.mean([m(inputs) for m in members], axis=0), atol=1e-5
    )


def test_the_spectrum_is_the_truncated_svd(community):
    matrix = community.interactions
    spectrum = Spectrum.of([matrix], 4, np.random.default_rng(0))
    left, values, right = np.linalg.svd(normalised(matrix, row_sizes(matrix)).toarray())
    rebuilt = spectrum.users.table @ spectrum.columns(matrix, row_sizes(matrix)).table.T
    np.testing.assert_allclose(spectrum.energies, values[:4] ** 2, 0.01)
    assert np.corrcoef(rebuilt.ravel(), (left[:, :4] * values[:4] @ right[:4]).ravel())[0, 1] > 0.98


@given(arrays(float, (3, 6), elements=st.sampled_from([-1, 2, 1e9, np.nan])))
def test_ratings_count_by_their_rank_among_their_users_own(values):
    matrix = binary(sp.csr_array(np.ones(values.shape)))
    known = np.maximum(1, (~np.isnan(values)).sum(axis=1, keepdims=True))
    expected = np.nan_to_num((rankdata(values, axis=1, nan_policy="omit") - 0.5) / known, nan=0.5)
    np.testing.assert_allclose(
        _percentiles(PairValues(matrix, values.ravel()), row_numbers(matrix)), expected.ravel(), 1e-6
    )
