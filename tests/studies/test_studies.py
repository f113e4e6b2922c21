"""Whole studies, from their arguments to their folders."""

import csv
import json
import re
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import warmstart as ws
from warmstart.compute.workers import HERE
from warmstart.evaluation.cache import read_run
from warmstart.evaluation.runs import RunSpec
from warmstart.evaluation.specs import ModelSpec
from warmstart.models.registry import MODELS
from warmstart.studies.budgets import small_community
from warmstart.studies.folder import open_folder
from warmstart.studies.registry import STUDIES
from warmstart.studies.report import build_report
from warmstart.studies.run import StudyRequest
from warmstart.studies.tasks import StudyRankingTask, drop_friendships

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")

BRIEF = {"epochs": 1, "dim": 8, "fanout": 2}
DATA = small_community()
SLOW = "sgp-main", "sgp-components", "sgp-friendships", "sgp-widths", "sgp-tsne", "ptgnn-extrinsic", "ptgnn-intrinsic"


def study(name, folder, *, data=DATA, trials=None, seeds=(), options=BRIEF, config=None, models=(), tune=()):
    return StudyRequest(name, folder, "quick", trials, seeds, options, config, tune, models, "cpu").run(
        data, True, HERE
    )


def cells_of(summary, table=0):
    return {(cell["row"], cell["column"]): cell for cell in summary["tables"][table]["cells"]}


def runs(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "runs").iterdir()}


@pytest.fixture(scope="module", autouse=True)
def less_work():
    """The ranker keeps to its fixed blend, and PT-GNN to two backbones. Both have tests of their own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warmstart.models.ranker.training.hidden_users.MIN_USERS", 10**6)
        for module in ("grid", "intrinsic"):
            patch.setattr(import_module(f"warmstart.studies.ptgnn.{module}"), "BACKBONES", ("graphsage", "gat"))
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in STUDIES])
def test_a_study_writes_one_page_and_the_numbers_behind_it(name, folder):
    summary = study(name, folder)
    page = (folder / f"{name}.html").read_text(encoding="utf-8")
    assert json.loads((folder / f"{name}.json").read_text(encoding="utf-8")) == summary
    assert page.count('src="data:image/svg+xml;base64,') == len(summary["tables"]) + (name == "sgp-tsne")
    assert not re.search(r"<script|<link|https?:", page)
    assert not summary["failures"] and summary["data"].startswith("A synthetic community")

    every = [cell for table in summary["tables"] for cell in table["cells"]]
    with (folder / f"{name}.csv").open(encoding="utf-8") as file:
        assert [(row["row"], float(row["mean"])) for row in csv.DictReader(file)] == [
            (cell["row"], cell["mean"]) for cell in every
        ]
    text = build_report(summary).to_text()
    assert all(f"{cell['mean']:.4f}" in page and f"{cell['mean']:.4f}" in text for cell in every)
    assert len({cell["mean"] for cell in every}) > 3
    for claim in summary["claims"]:
        assert claim["gain_low"] <= claim["gain"] <= claim["gain_high"]
        assert (claim["verdict"] == "no verdict") == (claim["users"] < 100)
    for model in summary["models"]:
        assert model["seeds"][0] == 0 and f"warmstart {ws.__version__}" in model["run_with"][0]
        assert model["validation"] is None or model["seeds_at_epoch_cap"] == model["seeds"]


@pytest.mark.slow
def test_the_main_table_has_every_model_and_the_figures_of_evaluate(folder):
    table = cells_of(study("sgp-main", folder))
    added = ("sgp:preset=paper", "sgp:preset=paper,stages=pretrain", "mf, as patient", "lightgcn, as patient")
    assert {row for row, _ in table} == {*MODELS, *added} - {"ptgnn", "trending", "markov", "recentknn"}
    assert table["mpsr", "MAP@10"]["marks"] == ["epoch cap", "reconstruction"]
    models = ["itemknn", "sgp:preset=paper"]
    for result in ws.evaluate(DATA, models, protocol="paper", options={"epochs": 1, "dim": 8}).to_dict()["results"]:
        cell = table[result["model"], "NDCG@10"]
        assert cell["users"] == result["users"]
        assert [cell["mean_low"], cell["mean_high"]] == pytest.approx(result["intervals"]["ndcg@10"], abs=1e-4)
    assert table["itemknn", "NDCG@10"]["sign"] == 1


def test_a_study_resumes_and_ends_as_it_would_have(folder, tmp_path, monkeypatch):
    whole, run, started = study("sgp-variants", folder), StudyRankingTask.run, []

    def interrupted(task, spec):
        started.append(spec)
        if len(started) == 4:
            raise KeyboardInterrupt
        return run(task, spec)

    monkeypatch.setattr(StudyRankingTask, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study("sgp-variants", tmp_path)
    before = runs(tmp_path)
    assert len(before) == 3
    # The first stage that the fourth run would have shared is now trained afresh.
    assert study("sgp-variants", tmp_path)["tables"] == whole["tables"]
    assert before.items() <= runs(tmp_path).items() and len(started) == len(runs(tmp_path)) + 1


@pytest.mark.slow
def test_every_model_is_tuned_alike_and_another_study_can_reuse_that(tmp_path):
    summary = study("sgp-groups", tmp_path / "a", trials=2, seeds=[3, 4])
    tuned = json.loads((tmp_path / "a/tuned-paper.json").read_text())["models"]
    assert all(model["trials"] > 2 and model["seeds"] == [3, 4] for model in summary["models"])
    assert any(search["score"] > search["trials"][0]["score"] for search in tuned.values())
    other = ws.Dataset.synthetic(200, 100, seed=5)
    reused = study("sgp-stages", tmp_path / "b", data=other, config=tmp_path / "a/tuned-paper.json")
    for model in (*summary["models"], *reused["models"]):
        assert tuned.get(model["model"], {}).get("options", {}).items() <= model["options"].items()
    assert "Not tuned: sgp:preset=paper,stages=pretrain, sgp:stages=pretrain." in reused["notes"]
    assert not list((tmp_path / "b").glob("tuned*"))


def test_only_the_named_rows_are_tuned_beside_a_config(tmp_path):
    config, names = Path(__file__).parents[1] / "fixtures/config-v1.json", ["lightgcn", "mf"]
    with pytest.warns(ws.WarmstartWarning, match="names no row of sgp-groups in mf"):
        summary = study("sgp-groups", tmp_path, trials=1, config=config, tune=names)
    [(label, search)] = json.loads((tmp_path / "tuned-paper.json").read_text())["models"].items()
    assert {name for trial in search["trials"] for name in trial["options"]} == {"learning_rate", "l2", "layers"}
    assert [model["model"] for model in summary["models"] if model["trials"] > 3] == [label] == ["lightgcn"]
    start = "The step sizes, L2s, depths and neighbour counts of lightgcn were tuned"
    assert any(note.startswith(start) for note in summary["notes"])


@pytest.mark.slow
def test_a_neighbour_count_is_tuned_again_beside_a_config(tmp_path):
    study(
        "sgp-main", tmp_path, trials=1, config=Path(__file__).parents[1] / "fixtures/config-v1.json", tune=["userknn"]
    )
    trials = json.loads((tmp_path / "tuned-paper.json").read_text())["models"]["userknn"]["trials"]
    assert {name for trial in trials for name in trial["options"]} == {"neighbours"}


def test_a_failed_model_is_reported_and_its_text_stays_text(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    models = ["mf:learning_rate=1e30", "ranker:without=+trees"]
    summary = study("sgp-main", tmp_path, models=models)
    assert list(summary["failures"]) == models[:1] and "diverged" in summary["failures"][models[0]]
    assert {row for row, _ in cells_of(summary)} & set(models) == {models[1]}
    assert "FAILED mf:learning_rate=1e30" in (tmp_path / "sgp-main.html").read_text(encoding="utf-8")
    with (tmp_path / "sgp-main-claims.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["paper"] == "'+4.9% to +7.7%"


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("sgp-main", {"options": BRIEF | {"dim": 4}}, "differs in its options"),
        ("sgp-main", {"data": replace(DATA, directed=False)}, "differs in its data"),
        ("sgp-main", {"data": drop_friendships(DATA, 1)}, "need friendships"),
        ("sgp-main", {"options": {"dimm": 4}}, "Did you mean 'dim'"),
        ("sgp-mian", {}, "Did you mean 'sgp-main'"),
        ("sgp-stages", {"tune": ["sgp"]}, "leave --tune out"),
        ("sgp-stages", {"models": ["mf"]}, "sgp-main alone"),
    ],
)
def test_a_mistake_is_refused_and_loses_nothing(name, changes, message, folder):
    study("sgp-groups", folder)
    before = runs(folder)
    with pytest.raises(ws.WarmstartError, match=message):
        study(name, folder, **changes)
    assert runs(folder) == before


def test_a_damaged_run_is_refused(folder, tmp_path):
    study("sgp-groups", folder)
    content = next((folder / "runs").iterdir()).read_bytes()
    for damaged in (content[:-9], b"", content[:200] + bytes(50) + content[250:]):
        (tmp_path / "run").write_bytes(damaged)
        with pytest.raises(ws.WarmstartError, match="Delete it"):
            read_run(tmp_path / "run")


def test_a_folder_of_the_first_format_still_opens(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/studies/v1", tmp_path, dirs_exist_ok=True)
    cache = open_folder(tmp_path, DATA, {"grid": False})
    stored = cache.read(StudyRankingTask.of(DATA, "cpu", "paper"), RunSpec(ModelSpec("popularity")))
    assert len(stored.scenarios["known user"].users) == 394
    assert stored.scenarios["known user"].values["ndcg@10"].astype(float).mean() == pytest.approx(0.1981, abs=1e-4)


@pytest.mark.parametrize(
    ("times", "digest"),
    [
        ([1706659200123, 1706659300456, None], "e36bb6b65c8fc13bd1901cc317cd3f4dbd5e5f185b21aa72d83fc986c665701f"),
        ([20240131, 20240229, 20250101], "c5566e3807107002dc5566791ce0ce35e5ec913094952f0e414f8ef1796cb50a"),
    ],
)
def test_a_folder_of_the_first_format_knows_its_data_however_the_times_were_written(times, digest, tmp_path):
    rows = pd.DataFrame({"user": list("aab"), "item": list("xyx"), "rating": [1, 2, 3], "time": times})
    (tmp_path / "folder.json").write_text(json.dumps({"warmstart_study": 1, "data": digest}))
    open_folder(tmp_path, ws.Dataset.load(rows, all_likes=True), {})
    with pytest.raises(ws.WarmstartError, match="differs in its data"):
        open_folder(tmp_path, ws.Dataset.load(rows[:2], all_likes=True), {})


def test_the_command(folder, command):
    study("sgp-groups", folder)
    before, settings = runs(folder), [f"--set={name}={value}" for name, value in BRIEF.items()]
    result = command("study", "sgp-groups", "--quick", "--out", folder, *settings)
    assert "under 5 items" in result.stdout and "sgp-groups.html" in result.stderr and runs(folder) == before
    assert "or --quick" in command("study", "sgp-groups", "--out", folder, succeeds=False).stderr
