import lightgbm
import numpy as np
import pytest

import warmstart as ws
from warmstart.models.ranker.trees import SETTINGS, TreeEnsemble, train_lambdamart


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
    trees = TreeEnsemble.from_dump(booster.dump_model())
    # LightGBM reads any value within 1e-35 of zero as zero.
    edges = trees.thresholds[np.isfinite(trees.thresholds) & (np.abs(trees.thresholds) > 1e-30)]
    edges = np.random.default_rng(0).choice([*edges, *np.nextafter(edges, np.inf)], (3000, 10))
    inputs = np.vstack([inputs[:3000], edges], dtype=np.float32)
    assert len(trees) == 30
    np.testing.assert_allclose(trees(inputs.T.copy()), booster.predict(inputs), atol=1e-5)


def test_trees_are_trained_in_a_process_that_cannot_import_torch(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    part = ranking_problem()
    scores = train_lambdamart(part, part, 20, 0.1, 0)(part["inputs"].T.copy())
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
        train_lambdamart(ranking_problem(), ranking_problem(), 1, 0.1, 0)
