import csv
import json
import re
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import warmstart as ws
from warmstart.compute.workers import HERE
from warmstart.evaluation.entrants import enter
from warmstart.models.registry import MODELS
from warmstart.studies import rooms, wording
from warmstart.studies.budgets import small_community
from warmstart.studies.catalogue import STUDIES
from warmstart.studies.conducting import StudyPlan
from warmstart.studies.findings import Claim, Table
from warmstart.studies.folder import Folder, read_sheet
from warmstart.studies.samples import Sample

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")

BRIEF = {"epochs": 1, "dim": 8, "fanout": 2}
DATA = small_community()


def study(name, folder, *, data=DATA, trials=None, seeds=(), options=BRIEF, config=None, models=()):
    return StudyPlan.check(name, folder, "quick", trials, seeds, options, config, models, "cpu").run(data, True, HERE)


def cells(record, table=0):
    return {(cell["row"], cell["column"]): cell for cell in record["tables"][table]["cells"]}


def runs(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "runs").iterdir()}


def sample(values, first=0):
    values = np.atleast_2d(values).astype(float)
    return Sample("ndcg@10", np.arange(values.shape[1]) + first, values)


@pytest.fixture(scope="module", autouse=True)
def less_work():
    """The ranker keeps to its fixed blend, and PT-GNN to two backbones. Both have tests of their own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warmstart.models.ranker.training.episodes.MIN_USERS", 10**6)
        for module in ("grid", "intrinsic"):
            patch.setattr(import_module(f"warmstart.studies.ptgnn.{module}"), "BACKBONES", ("graphsage", "gat"))
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_writes_one_page_and_the_numbers_behind_it(name, folder):
    record = study(name, folder)
    page = (folder / f"{name}.html").read_text(encoding="utf-8")
    assert json.loads((folder / f"{name}.json").read_text(encoding="utf-8")) == record
    assert page.count('src="data:image/svg+xml;base64,') == len(record["tables"]) + (name == "sgp-tsne")
    assert not re.search(r"<script|<link|https?:", page)
    assert not record["failures"] and record["data"].startswith("A synthetic community")

    every = [cell for table in record["tables"] for cell in table["cells"]]
    with (folder / f"{name}.csv").open(encoding="utf-8") as file:
        assert [(row["row"], float(row["mean"])) for row in csv.DictReader(file)] == [
            (cell["row"], cell["mean"]) for cell in every
        ]
    assert all(f"{cell['mean']:.4f}" in page and f"{cell['mean']:.4f}" in wording.plain(record) for cell in every)
    assert len({cell["mean"] for cell in every}) > 3
    for claim in record["claims"]:
        assert claim["gain_low"] <= claim["gain"] <= claim["gain_high"]
        assert (claim["verdict"] == "no verdict") == (claim["users"] < 100)
    for model in record["models"]:
        assert model["seeds"][0] == 0 and f"warmstart {ws.__version__}" in model["run_with"][0]
        assert model["validation"] is None or model["seeds_at_epoch_cap"] == model["seeds"]


def test_the_main_table_has_every_model_and_the_figures_of_evaluate(folder):
    table = cells(study("sgp-main", folder))
    added = ("sgp:preset=paper", "sgp:preset=paper,stages=pretrain", "mf, as patient", "lightgcn, as patient")
    assert {row for row, _ in table} == {*MODELS, *added} - {"ptgnn"}
    assert table["mpsr", "MAP@10"]["marks"] == ["epoch cap", "reconstruction"]
    models = ["itemknn", "sgp:preset=paper"]
    for result in ws.evaluate(DATA, models, protocol="paper", options={"epochs": 1, "dim": 8}).to_dict()["results"]:
        cell = table[result["model"], "NDCG@10"]
        assert cell["users"] == result["users"]
        assert [cell["mean_low"], cell["mean_high"]] == pytest.approx(result["intervals"]["ndcg@10"], abs=1e-4)
    assert table["itemknn", "NDCG@10"]["sign"] == 1


def test_a_study_resumes_and_ends_as_it_would_have(folder, tmp_path, monkeypatch):
    whole, sit, sat = study("sgp-variants", folder), rooms.RankingRoom.sit, []

    def interrupted(room, choice, seed):
        sat.append(choice)
        if len(sat) == 4:
            raise KeyboardInterrupt
        return sit(room, choice, seed)

    monkeypatch.setattr(rooms.RankingRoom, "sit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study("sgp-variants", tmp_path)
    before = runs(tmp_path)
    assert len(before) == 3
    # The first stage that the fourth run would have shared is now trained afresh.
    assert study("sgp-variants", tmp_path)["tables"] == whole["tables"]
    assert before.items() <= runs(tmp_path).items() and len(sat) == len(runs(tmp_path)) + 1


@pytest.mark.parametrize("model", ["sgp:distill=literal", "ptgnn:backbone=gat"])
def test_a_shared_first_stage_changes_no_result(model):
    (first,), (second,) = (enter(each, {"epochs": 2}) for each in (model.split(":")[0], model))
    shared, alone = (rooms.LeaveOneOut(DATA, "cpu") for _ in range(2))
    shared.sit(first.choice, 0)
    one, other = shared.sit(second.choice, 0), alone.sit(second.choice, 0)
    assert [len(each) for each in shared._memories.values()] == [1]
    assert one.notes == other.notes
    np.testing.assert_array_equal(one.marks["known user"]["ndcg@20"], other.marks["known user"]["ndcg@20"])


def test_every_model_is_tuned_alike_and_another_study_can_reuse_that(tmp_path):
    record = study("sgp-groups", tmp_path / "a", trials=2, seeds=[3, 4])
    tuned = json.loads((tmp_path / "a/tuned-paper.json").read_text())["models"]
    assert {(model["trials"], *model["seeds"]) for model in record["models"]} == {(2, 3, 4)}
    assert any(search["score"] > search["trials"][0]["score"] for search in tuned.values())
    other = ws.Dataset.synthetic(200, 100, seed=5)
    reused = study("sgp-stages", tmp_path / "b", data=other, config=tmp_path / "a/tuned-paper.json")
    for model in (*record["models"], *reused["models"]):
        assert tuned.get(model["model"], {}).get("options", {}).items() <= model["options"].items()
    assert "Not tuned: sgp:preset=paper,stages=pretrain, sgp:stages=pretrain." in reused["notes"]
    assert not list((tmp_path / "b").glob("tuned*"))


def test_a_failed_model_is_reported_and_its_text_stays_text(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    models = ["mf:learning_rate=1e30", "ranker:without=+trees"]
    record = study("sgp-main", tmp_path, models=models)
    assert list(record["failures"]) == models[:1] and "diverged" in record["failures"][models[0]]
    assert {row for row, _ in cells(record)} & set(models) == {models[1]}
    assert "FAILED mf:learning_rate=1e30" in (tmp_path / "sgp-main.html").read_text(encoding="utf-8")
    with (tmp_path / "sgp-main-claims.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["paper"] == "'+4.9% to +7.7%"


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("sgp-main", {"options": BRIEF | {"dim": 4}}, "differs in its options"),
        ("sgp-main", {"data": replace(DATA, directed=False)}, "differs in its data"),
        ("sgp-main", {"data": rooms.without_ties(DATA, 1)}, "need friendships"),
        ("sgp-main", {"options": {"dimm": 4}}, "Did you mean 'dim'"),
        ("sgp-mian", {}, "Did you mean 'sgp-main'"),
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
            read_sheet(tmp_path / "run")


def test_a_folder_of_the_first_format_still_opens(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/studies/v1", tmp_path, dirs_exist_ok=True)
    Folder(tmp_path, {"grid": False})
    marks, notes = read_sheet(next((tmp_path / "runs").iterdir()))
    assert (notes["model"], len(marks["known user"]["case"])) == ("popularity", 394)
    assert marks["known user"]["ndcg@10"].astype(float).mean() == pytest.approx(0.1981, abs=1e-4)


@given(st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_a_larger_share_drops_all_that_a_smaller_one_does(one, other, directed):
    data = DATA if directed else ws.Dataset.synthetic(60, 20)
    more, fewer = (rooms.without_ties(data, share) for share in sorted((one, other)))
    assert (fewer.friends > more.friends).nnz == 0
    assert fewer.friendships == data.friendships - round(max(one, other) * data.friendships)
    assert directed or (fewer.friends != fewer.friends.T).nnz == 0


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
    alone = Table("", {"base": {"": base}, "better": {"": better}}, "base")
    crowd = Table("", alone.rows | {str(number): {"": sample(1 + noise)} for number in range(5)}, "base")
    assert (alone.cells["better", ""].sign, crowd.cells["better", ""].sign) == (1, 0)


def test_the_command(folder, command):
    study("sgp-groups", folder)
    before, settings = runs(folder), [f"--set={name}={value}" for name, value in BRIEF.items()]
    result = command("study", "sgp-groups", "--quick", "--out", folder, *settings)
    assert "under 5 items" in result.stdout and "sgp-groups.html" in result.stderr and runs(folder) == before
    assert "or --quick" in command("study", "sgp-groups", "--out", folder, succeeds=False).stderr
