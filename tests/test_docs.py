"""The manual's complete examples run as they are written."""

import json
import re
from pathlib import Path

from helpers import dataset, ids

import warmstart as ws

ROOT = Path(__file__).parents[1]


def run_example(page):
    names = {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)[1], names)
    return names


def test_the_readme_example(tmp_path, monkeypatch, recwarn):
    monkeypatch.chdir(tmp_path)
    Path("plays.csv").write_text("user,artist\n2,51\n2,72\n275,72\n")
    Path("friends.csv").write_text("user,friend\n2,275\n")
    Path("artists.csv").write_text("id,name\n51,First\n72,Second\n")
    answer = run_example("README.md")["answer"]
    assert (answer.items[0].title, answer.basis) == ("Second", ["friends", "history"])


def test_the_example_of_a_new_model(tmp_path):
    model = run_example("docs/architecture.md")["AlsoLiked"]
    ws.fit(dataset({"a": "xy", "b": "z", "c": "z"}), model).save(tmp_path / "model")
    assert ids(ws.load(tmp_path / "model", model=model).recommend(history=["x"])) == ["y", "z"]


def test_the_example_of_a_new_item():
    names = run_example("docs/new-items.md")
    assert [entry.title for entry in names["answer"].items] == ["A Debut"]
    assert len(names["similar"].items) == 5


def test_the_example_of_live_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/live-data.md")
    assert (ids(names["answer"])[0], names["answer"].items[0].reason.friends) == ("band007", ["zoe"])
    events = re.search(r"```json\n(.*?)```", (ROOT / "docs/live-data.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert ids(names["model"].update(**json.loads(events)).recommend(where={"genre": "soul"})) == ["debut"]
