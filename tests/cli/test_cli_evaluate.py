"""`warmstart evaluate` and `warmstart tune`, and `--config` on `fit`."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import warmstart as ws
from warmstart.cli.app import app

BLEND = "own_model:Blend"


@pytest.fixture
def run(files, tmp_path, monkeypatch):
    """Run a command on the community in this process, which is quicker, and let its errors through."""
    monkeypatch.chdir(tmp_path)

    def invoke(line):
        words = line.replace("DATA", f"{files['interactions']} --friends {files['friends']}").split()
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


def test_the_command_gives_what_the_library_does(run, files):
    flags = "--seeds 1 2 --cutoff 5 --cutoff=20 3 --group 8 --protocol holdout --shuffle-control --against random"
    flags += " --no-privacy-limits"
    printed = json.loads(run(f"evaluate --model=random friends --model {BLEND} DATA {flags} --format json"))
    expected = ws.evaluate(
        ws.Dataset.load(files["interactions"], files["friends"]),
        ["random", "friends", BLEND],
        protocol="holdout",
        seeds=[1, 2],
        cutoffs=[3, 5, 20],
        groups=[8],
        shuffle_control=True,
        against="random",
        privacy_limits=False,
    ).to_dict()
    for cell in printed["results"] + expected["results"]:
        del cell["fit_seconds"]
    assert printed == expected


def test_a_failed_model_gives_an_error_after_the_others_results_are_written(command, files, tmp_path):
    models = "--model", "own_model:Crashing", "own_model:Alphabetical"
    outputs = "--format", "json", "--out", "results.csv", "--report", "report"
    result = command("evaluate", files["interactions"], *models, *outputs, succeeds=False, cwd=tmp_path)
    assert {cell["model"] for cell in json.loads(result.stdout)["results"]} == {"own_model:Alphabetical"}
    assert result.stderr.splitlines()[-1].startswith("Error: own_model:Crashing failed: ZeroDivisionError")
    assert "\x1b" not in result.stderr
    assert "own_model:Alphabetical" in (tmp_path / "results.csv").read_text()
    assert "<img" in (tmp_path / "report").read_text(encoding="utf-8")


def test_what_tune_writes_feeds_fit_and_evaluate(run, tmp_path):
    with pytest.raises(ws.WarmstartError, match="Crashing failed"):
        run(f"tune DATA --model own_model:Crashing popularity {BLEND} --protocol holdout --trials 4 --out config")
    tuned = json.loads((tmp_path / "config").read_text())["models"][BLEND]["options"]
    assert tuned["friends"] > 0.5

    run(f"fit DATA --config config --model {BLEND} --set note=mine --out model")
    assert ws.load("model", model=BLEND).describe()["options"] == tuned | {"note": "mine"}
    (cell,) = json.loads(run(f"evaluate DATA --config config --model {BLEND} --format json"))["results"]
    assert cell["options"] == tuned | {"note": ""}
    for model, message in (("", "name it with --model"), ("--model friends", "no options for 'friends'")):
        with pytest.raises(ws.WarmstartError, match=message):
            run(f"fit DATA --config config {model} --out model")


def test_fit_takes_the_best_model_of_a_config(run):
    assert "friends" in run("tune DATA --model popularity friends random --protocol holdout --config config")
    run("fit DATA --config config --out model")
    assert ws.load("model").describe()["model"] == "friends"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate rows.csv --model random frends", "Did you mean 'friends'"),
        ("evaluate rows.csv --model random --set dim=3", "none of these models"),
        ("evaluate rows.csv --out results.xlsx", "cannot tell a format"),
        ("evaluate rows.csv --out rows.csv", "another kind"),
        ("evaluate rows.csv --report missing/report.html", "cannot write the results"),
        ("tune rows.csv --config missing/config", "cannot write the config"),
        ("tune rows.csv --config rows.csv", "another kind"),
    ],
)
def test_mistakes_are_refused_before_the_data_is_read(run, tmp_path, line, message):
    (tmp_path / "rows.csv").write_text("not a table")
    with pytest.raises(ws.WarmstartError, match=message):
        run(line)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"rows.csv": "not a table"}


def test_the_other_commands_do_not_import_the_evaluation():
    script = "import sys, warmstart.cli.app; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "warmstart.cli.evaluate" in modules
    assert not modules & {"warmstart.evaluation.runner", "optuna", "matplotlib", "jinja2", "duckdb"}
