"""The examples on evaluation and tuning run as they are written."""

import json

from test_docs import run_example


def test_the_example_of_an_evaluation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evaluation = run_example("docs/evaluation.md")["evaluation"]
    assert json.loads((tmp_path / "results.json").read_text()) == evaluation.to_dict()


def test_the_example_of_tuning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/tuning.md")
    evaluated = {cell["model"]: cell["options"] for cell in names["evaluation"].to_dict()["results"]}
    assert evaluated["itemknn"] == names["model"].describe()["options"]
