import csv
import io
import json
import re
import signal
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from helpers import contents, dataset, ids

import warmstart as ws
from warmstart.cli.app import app
from warmstart.models.registry import MODELS

TITLES = {"=1+1": "=HYPERLINK(0)", "-5": "[bold]x[/bold] :smile:", "é": "\x1b[2Jtwo\nlines"}

OLD_MODEL = (Path(__file__).parents[1] / "fixtures" / "v1" / "popularity.model").read_bytes()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "model"
    items = pd.DataFrame(TITLES.items(), columns=["item", "title"])
    ws.fit(dataset({"a": TITLES, "b": ["é"]}, {"a": "b"}, items=items), "friends").save(path)
    return path


def error_of(result):
    assert result.stdout == ""
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    return line


@pytest.mark.slow
def test_demo_shows_the_lists_and_an_accuracy_above_popularitys(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(ws.Dataset, "synthetic", partial(ws.Dataset.synthetic, 600, 400, likeness=0.9))
    for name in ("NEWCOMERS", "KNOWN_USERS"):
        monkeypatch.setattr(import_module("warmstart.cli.demo"), name, 100)
    app(["demo", "--sgp", "--save-data", str(tmp_path)], standalone_mode=False)
    output = capsys.readouterr().out
    assert "synthetic" in output
    assert len(re.findall(r"(?m)^\d+ .*\(\w+\) .*\(\w+\)$", output)) == 10
    figures = re.findall(r"(?m)(0\.\d{3}) +(0\.\d{3}) +(0\.\d{3})$", output)
    assert len(figures) == 5
    assert all(float(ours) > 1.2 * float(popular) for *both, popular in figures for ours in both)
    saved = ws.Dataset.load(*(tmp_path / f"{name}.csv" for name in ("interactions", "friends", "items")))
    assert contents(saved) == contents(ws.Dataset.synthetic())
    assert "would be lost" in error_of(command("demo", "--save-data", tmp_path, succeeds=False))


def test_fit_passes_its_data_options_on_and_reports_on_standard_error(command, tmp_path):
    (tmp_path / "rows").write_bytes("é~5~a\ny~1~a\ny~4~b\n".encode("cp1252"))
    (tmp_path / "ties").write_text("a~b\n")
    options = "--no-header --separator ~ --encoding cp1252 --min-rating 3 --directed --model popularity --out model"
    columns = "--column user=3 --column item=1 --column rating=2"
    result = command("fit", "rows", "--friends", "ties", *options.split(), *columns.split(), cwd=tmp_path)
    assert result.stdout == ""
    assert "user = '3', item = '1', rating = '2'" in result.stderr
    assert contents(ws.load(tmp_path / "model").fitted.data)[:2] == ({("a", "é"), ("b", "y")}, {("a", "b")})


def test_the_default_model_needs_no_friends_and_prints_its_accuracy(command, files, tmp_path):
    options = "--set", "episodes=300", "--min-friends", "2", "--private", "ada1"
    printed = command("fit", files["interactions"], *options, "--out", tmp_path / "model").stderr
    ours, popular = re.search(r"a few items +\d+ +(\S+) +(\S+)", printed).groups()
    assert float(ours) > 1.3 * float(popular)
    privacy = ws.load(tmp_path / "model").describe()["privacy"]
    assert privacy == {"min_friends": 2, "name_friends": False, "private_users": 1}


@pytest.mark.slow
def test_sgp_can_be_fine_tuned_again(command, files, tmp_path):
    fit = "fit", files["interactions"], "--set", "epochs=1", "--out", tmp_path / "model"
    assert "WARNING: there are no friendships" in command(*fit, "--model", "sgp").stderr
    command(*fit, "--pretrained", tmp_path / "model")
    described = json.loads(command("inspect", tmp_path / "model", "--format", "json").stdout)
    assert (described["model"], [stage["stage"] for stage in described["training"]]) == ("sgp", ["fine-tuning"])


def test_flags_ask_what_the_library_does(command, model):
    flags = ["--friend", "a", "--friend", "x", "--history", "é", "--exclude", "-5", "-n", "2", "--format", "jsonl"]
    answer = ws.load(model).recommend(friends=["a", "x"], history=["é"], exclude=["-5"], n=2)
    assert json.loads(command("recommend", model, *flags).stdout) == answer.to_dict()
    assert ids(answer) == ["=1+1"]


def test_a_table_shows_titles_as_text_and_unknown_ids_beside_it(command, model):
    result = command("recommend", model, "--friend", "a", "--friend", "[red]")
    assert "[bold]x[/bold] :smile:" in result.stdout
    assert r"\x1b[2Jtwo\nlines" in result.stdout
    assert "Based on: friends" in result.stdout
    assert "Unknown friends, ignored: '[red]'" in result.stderr


def test_a_list_that_fell_back_or_has_no_reason_says_why(command, tmp_path):
    ws.fit(dataset({"a": "xy", "b": "z"}, {"a": ["idle", "b"]}), "friends").set_privacy(name_friends=True).save(
        model := tmp_path / "model"
    )
    fell_back = command("recommend", model, "--friend", "idle", "--explain")
    assert "A friend counts only with items" in fell_back.stderr
    assert "-: there is no reason" in fell_back.stdout
    served = command("recommend", model, "--friend", "a", "--explain", "-n", 2)
    assert (served.stderr, "-:" in served.stdout) == ("", False)
    assert "Repeat it for several" in command("recommend", model, "--friend", "a,b").stderr


def test_a_store_beside_the_model_is_read_even_without_a_link(command, tmp_path):
    ws.fit(dataset({"a": "xy"}), "popularity").save(model := tmp_path / "model")
    ws.load(model, store=tmp_path / "model.db").update(erase=["a"])
    (tmp_path / "model.store").unlink()
    assert "Unknown user" in command("recommend", model, "--user", "a").stderr


def test_csv_cells_are_never_formulas(command, model):
    rows = csv.DictReader(io.StringIO(command("recommend", model, "--format", "csv").stdout))
    assert {row["item"]: row["title"] for row in rows} == {
        "'=1+1": "'=HYPERLINK(0)",
        "-5": TITLES["-5"],
        "é": TITLES["é"],
    }


def test_a_query_file_may_have_a_bom_blank_lines_nulls_and_its_own_n(command, model, tmp_path):
    (tmp_path / "q").write_bytes(b'\xef\xbb\xbf{"user": null}\r\n\r\n{"n": 1}\r{"user": 404}')
    output = command("recommend", model, "--queries", tmp_path / "q", "-n", 2, "--format", "jsonl").stdout
    assert [len(json.loads(line)["items"]) for line in output.splitlines()] == [2, 1, 2]


@pytest.mark.parametrize("line", [b'{"user": ', b"[]", b'{"n": 0}', b'{"frends": []}', b'{"user": "\xe9"}'])
def test_a_broken_query_line_is_refused_by_number(command, model, tmp_path, line):
    (tmp_path / "q").write_bytes(b"{}\n\n" + line + b"\n{}\n")
    assert "line 3:" in error_of(command("recommend", model, "--queries", tmp_path / "q", succeeds=False))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("-n 0", "at least 1"), ("--queries q --user a", "cannot be combined"), ("--freind a", "--friend")],
)
def test_mistakes_in_recommend_get_one_message(command, model, arguments, message):
    assert message in error_of(command("recommend", model, *arguments.split(), succeeds=False))


@pytest.mark.parametrize("name", ["recommend", "inspect"])
def test_a_truncated_model_gets_one_message(command, model, tmp_path, name):
    (tmp_path / "cut").write_bytes(model.read_bytes()[:-5])
    assert "truncated" in error_of(command(name, tmp_path / "cut", succeeds=False))


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", "", "is empty"),
        ("user,item\n", "", "no rows"),
        ("user,x\na,b\n", "", "no item column"),
        ("user,item\na,x\n", "--set epoch=3", "Did you mean 'epochs'"),
        ("user,item\na,x\n", "--set epochs", "KEY=VALUE"),
        ("user,item\na,x\n", "--out rows.csv", "another kind"),
        ("", "--out missing/model", "cannot write"),
        ("", "--out rows.csv/model", "cannot write"),
        ("", "--out .", "Name a file"),
    ],
)
def test_mistakes_in_fit_get_one_message_and_change_no_file(command, tmp_path, content, arguments, message):
    before = {"rows.csv": content.encode(), "model": OLD_MODEL}
    for name, stored in before.items():
        (tmp_path / name).write_bytes(stored)
    result = command("fit", "rows.csv", "--out", "model", *arguments.split(), succeeds=False, cwd=tmp_path)
    assert message in error_of(result)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ctrl_c_gets_one_message_and_changes_no_file(files, tmp_path):
    (tmp_path / "model").write_bytes(OLD_MODEL)
    arguments = ["fit", files["interactions"], "--model", "sgp:patience=0", "--set", "epochs=99999", "--out", "model"]
    with subprocess.Popen(
        [sys.executable, "-m", "warmstart", *arguments], stderr=subprocess.PIPE, text=True, cwd=tmp_path
    ) as process:
        assert any("WARNING" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].strip() == "Interrupted. No file was left half written."
    assert process.returncode == 130
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"model": OLD_MODEL}


def test_models_lists_every_model_and_the_options_of_one(command):
    assert [line.split()[0] for line in command("models").stdout.splitlines()[2:]] == list(MODELS)
    assert re.search(r"distill +aligned +aligned literal population reload +How", command("models", "sgp").stdout)


def test_inspect_shows_the_model_and_its_data(command, model):
    output = command("inspect", model).stdout
    assert re.search(r"model +friends\n.*format 2.*interactions +4\n", output, re.DOTALL)


def test_a_model_from_outside_works_through_the_commands(command, files, tmp_path):
    own = "--model", "own_model:Alphabetical"
    command("fit", files["interactions"], *own, "--out", tmp_path / "model")
    assert "band001" in command("recommend", tmp_path / "model", *own, "--history", "band000", "-n", 1).stdout


def test_last_fm_as_published_gives_artists_by_name(command, shared_data, tmp_path):
    folder = shared_data / "lastfm" / "original"
    tables = folder / "user_artists.dat", "--friends", folder / "user_friends.dat", "--items", folder / "artists.dat"
    command("fit", *tables, "--model", "friends", "--out", tmp_path / "m")
    assert "Depeche Mode" in command("recommend", tmp_path / "m", "--friend", 2, "--friend", 275).stdout
