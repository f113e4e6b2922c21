"""The manual's examples run as they are written, and its reference is that of the code."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer
from helpers import dataset, ids

import warmstart as ws
from warmstart.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PLAYS = "user,artist\n2,51\n2,72\n275,72\n"
FILES = dict.fromkeys(("plays.csv", "march.csv", "april.csv"), PLAYS) | {
    "people.csv": "user,country,age\n2,PT,34\n",
    "friends.csv": "user,friend\n2,275\n",
    "artists.csv": "id,name,genre,year\n51,First,jazz,1959\n72,Second,soul,1960\n",
    "new-plays.csv": "user,artist\n2,99\n",
    "new-artists.csv": "id,name\n99,Third\n",
    "events.csv": "user,item,event\n2,51,view\n275,72,gift\n",
    "queries.jsonl": '{"user": "2"}\n',
    "ml-1m/ratings.dat": "1::5::4::978300000\n",
    "ml-1m/movies.dat": "5::A Film (1990)::Drama\n",
}
# These take minutes, run until stopped, or need other files. Their flags are checked, and they have tests of their own.
NOT_RUN = {
    "evaluate",
    "tune",
    "study",
    "serve",
    "compare",
    "report",
    "rollback",
    "text_model=Xenova/all-MiniLM-L6-v2",
    "--dataset",
    "--store",
    "--config",
}

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")


@pytest.fixture
def model(tmp_path, monkeypatch):
    """In a folder with the files that the manual names."""
    monkeypatch.chdir(tmp_path)
    Path("ml-1m").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    fitted = ws.fit(ws.Dataset.load("plays.csv", "friends.csv", "artists.csv"), "itemknn")
    fitted.save("music.model")
    return fitted


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def run_example(page):
    names = {"__name__": "example"}
    exec(blocks(page, "python")[0], names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_and_links(page, model):
    commands = typer.main.get_command(app).commands
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("warmstart "):
            _, name, *words = shlex.split(line.removesuffix("&&"), comments=True)
            with commands[name].make_context(name, words.copy()) as context:
                if not NOT_RUN & {name, *words}:
                    commands[name].invoke(context)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize(
    "page", ["datasets", "feedback", "input", "models", "people", "privacy", "queries", "rules", "scaling", "time"]
)
def test_a_pages_fragments(page, model):
    fragments = blocks(f"docs/{page}.md", "python")
    assert fragments
    exec("".join(fragments), {"ws": ws, "model": model, "data": model.fitted.data})


def test_the_reference_is_up_to_date_and_explains_every_name():
    for path, text in runpy.run_path(ROOT / "docs/reference/generate.py")["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `python docs/reference/generate.py`"
        assert "|  |\n" not in text


def test_the_readme_example(model, crowded):
    answer = run_example("README.md")["answer"]
    assert (answer.items[0].title, answer.basis) == ("Second", ["friends", "history"])


def test_the_example_of_a_new_model(tmp_path, crowded):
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
    events = blocks("docs/live-data.md", "json")[0]
    assert ids(names["model"].update(**json.loads(events)).recommend(where={"genre": "soul"})) == ["debut"]


def test_the_results_are_those_of_the_stored_reports():
    summary = runpy.run_path(ROOT / "results/summarise.py")
    assert summary["PAGE"].read_text(encoding="utf-8") == summary["page"](), "run `python results/summarise.py`"
