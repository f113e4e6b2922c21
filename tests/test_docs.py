"""The manual's examples run as they are written, and its reference is that of the code."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
import typer
from helpers import contents, dataset, ids
from ports import free_port

import warmstart as ws
from warmstart.cli.app import app
from warmstart.models.ranker.content.encoder import _files_of
from warmstart.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The walk-through has a test of its own, and the generated pages have signatures and no examples.
WITH_EXAMPLES = [page for page in PAGES if page.stem not in ("walkthrough", "library", "commands", "models")]
SLOW = "measuring", "ptgnn", "evaluation", "scale", "service"
COMMANDS = typer.main.get_command(app).commands
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
PLAYS = "user,artist\n2,51\n2,72\n275,72\n"
FILES = dict.fromkeys(("plays.csv", "march.csv", "april.csv"), PLAYS) | {
    "people.csv": "user,country,age\n2,PT,34\n",
    "friends.csv": "user,friend\n2,275\n",
    "artists.csv": "id,name,genre,year\n51,First,jazz,1959\n72,Second,soul,1960\n",
    "new-plays.csv": "user,artist\n2,99\n",
    "new-artists.csv": "id,name\n99,Third\n",
    "events.csv": "user,item,event\n2,51,view\n275,72,gift\n",
    "queries.jsonl": '{"user": "2"}\n',
    "ml-1m/ratings.dat": "".join(
        f"{user}::{item}::4::978300000\n" for user in range(40) for item in range(user % 4, 9)
    ),
    "ml-1m/movies.dat": "5::A Film (1990)::Drama\n",
    "hetrec2011-lastfm-2k/user_artists.dat": "userID\tartistID\tweight\n2\t51\t9\n275\t51\t3\n",
    "hetrec2011-lastfm-2k/user_friends.dat": "userID\tfriendID\n2\t275\n",
    "hetrec2011-lastfm-2k/artists.dat": "id\tname\turl\tpictureURL\n51\tFirst\t\t\n",
}

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It has the files that the manual names. Fits are cut short, since their accuracy is tested elsewhere."""
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    start = Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda self, run, epochs, *a, **k: start(self, run, 1, *a, **k))
    monkeypatch.setattr("warmstart.models.ranker.training.hidden_users.MIN_USERS", 10**6)
    return tmp_path


@pytest.fixture
def model(folder):
    """The files gain a synthetic community, and the model a store with that community's later events."""
    interactions, friends, _ = contents(ws.Dataset.synthetic(150, 60, items_per_user=24))
    interactions = sorted(interactions)
    for name, rows in {
        "plays": interactions,
        "march": interactions[::2],
        "april": interactions,
        "friends": friends,
    }.items():
        with Path(f"{name}.csv").open("a") as file:
            file.writelines(f"{one},{other}\n" for one, other in rows)
    ws.fit(ws.Dataset.load("plays.csv", "friends.csv", "artists.csv")).save("music.model")
    later = [{"user": f"new-{user}", "item": item, "time": "2025-04-01"} for user, item in interactions[:800]]
    return ws.load("music.model", store="events.db").update(interactions=later)


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def run_example(page, containing=""):
    names = {"__name__": "example"}
    exec(next(block for block in blocks(page, "python") if containing in block), names)
    return names


def parse_benchmark(words):
    """Run it as far as the parsing of its arguments, since the measurement takes minutes."""
    script, parse = ROOT / words[0], ArgumentParser.parse_args
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.syspath_prepend(script.parent)
        patch.setattr(ArgumentParser, "parse_args", lambda parser: sys.exit(parse(parser, words[1:])))
        runpy.run_path(str(script), run_name="__main__")
    assert isinstance(ended.value.code, Namespace)


class Shell(ExitStack):
    """It runs a page's lines. A service goes on in the background, on a free port, until the next one starts."""

    port = None

    def run(self, line):
        program, name, *words = shlex.split(line.removesuffix("&&"), comments=True)
        if program == "pip":
            assert set(re.findall(r"\w+", words[0])) <= EXTRAS.keys()
        elif program == "make":
            assert re.search(f"^{name}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
        elif "python benchmarks/" in line:
            parse_benchmark(shlex.split(line.partition("python ")[2]))
        elif program.startswith("results/"):
            assert (ROOT / "results" / words[0] / f"{words[1]}.json").exists()
        elif program == "curl":
            url = name.replace("localhost:8000", f"127.0.0.1:{self.port}")
            subprocess.run(["curl", "--silent", "--fail-with-body", "--noproxy", "*", url, *words], check=True)
        elif program != "warmstart":
            subprocess.run([program, name, *words], check=True)
        elif name == "serve":
            self.serve(words)
        else:
            with COMMANDS[name].make_context(name, words) as context:
                if "DATA/" not in line:
                    COMMANDS[name].invoke(context)

    def serve(self, words):
        self.close()
        self.port = free_port()
        line = [sys.executable, "-m", "warmstart", "serve", *words, "--port", str(self.port)]
        self.start(line, f"http://127.0.0.1:{self.port}")

    def start(self, line, url):
        self.callback((process := self.enter_context(subprocess.Popen(line))).terminate)
        while process.poll() is None:
            with suppress(httpx.ConnectError):
                if httpx.get(f"{url}/health", trust_env=False, timeout=60).is_success:
                    return
            time.sleep(0.1)
        pytest.fail("the service ended")


def has_examples(page):
    return blocks(page, "sh") or blocks(page, "python")


@pytest.mark.skipif(shutil.which("curl") is None, reason="curl is not on PATH")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem in SLOW))
        for page in filter(has_examples, WITH_EXAMPLES)
    ],
)
def test_a_pages_examples(page, model, capsys):
    names = {"__name__": "example"}
    with Shell() as shell:
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
            if (encoder := re.search(r"text_model=(\S+)", block)) and None in _files_of(encoder[1])[:2]:
                pytest.skip(f"{encoder[1]} cannot be downloaded")
            if language == "python":
                exec(block, names)
            for line in block.splitlines() if language == "sh" else ():
                shell.run(line)
    # The tutorial makes its own data, so every ID that it names must be there.
    assert page.stem != "tutorial" or "Unknown" not in capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.skipif(
    f"typer=={typer.__version__}" not in (ROOT / "constraints.txt").read_text(encoding="utf-8").split(),
    reason="the reference has the wording of the Typer in constraints.txt",
)
def test_the_reference_is_up_to_date_and_explains_every_name():
    for path, text in runpy.run_path(ROOT / "docs/reference/generate.py")["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `python docs/reference/generate.py`"
        assert "|  |\n" not in text


def test_the_readme_example(folder, crowded):
    answer = run_example("README.md")["answer"]
    assert (answer.items[0].title, answer.basis) == ("Second", ["friends", "history"])


def test_the_example_of_a_new_model(tmp_path, crowded):
    model = run_example("docs/reference/architecture.md")["AlsoLiked"]
    ws.fit(dataset({"a": "xy", "b": "z", "c": "z"}), model).save(tmp_path / "model")
    assert ids(ws.load(tmp_path / "model", model=model).recommend(history=["x"])) == ["y", "z"]


def test_the_example_of_a_new_item():
    names = run_example("docs/reference/queries.md", "add_items")
    assert [entry.title for entry in names["answer"].items] == ["A Debut"]
    assert len(names["similar"].items) == 5


def test_the_example_of_live_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/reference/events.md")
    assert (ids(names["answer"])[0], names["answer"].items[0].reason.friends) == ("band007", ["zoe"])
    events = blocks("docs/reference/events.md", "json")[0]
    assert ids(names["model"].update(**json.loads(events)).recommend(where={"genre": "soul"})) == ["debut"]


def test_the_examples_of_measuring(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (evaluating, tuning), names = blocks("docs/measuring.md", "python"), {}
    exec(evaluating, names)
    assert json.loads((tmp_path / "results.json").read_text()) == names["evaluation"].to_dict()
    exec(tuning, names)
    evaluated = {cell["model"]: cell["options"] for cell in names["evaluation"].to_dict()["results"]}
    assert evaluated["itemknn"] == names["model"].describe()["options"]


def test_the_results_are_those_of_the_stored_reports():
    summary = runpy.run_path(ROOT / "results/summarise.py")
    assert summary["PAGE"].read_text(encoding="utf-8") == summary["page"](), "run `python results/summarise.py`"


@pytest.mark.slow
@pytest.mark.skipif(shutil.which("nginx") is None, reason="nginx is not on PATH")
def test_the_example_of_a_proxy(model, folder):
    with Shell() as shell:
        shell.run("warmstart serve music.model --root-path /recs")
        locations = blocks("docs/reference/service.md", "nginx")[0].replace(":8000", f":{shell.port}")
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        files = "access_log off;" + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        server = f"server {{ listen 127.0.0.1:{(port := free_port())}; {locations} }}"
        Path("nginx.conf").write_text(f"daemon off; pid nginx.pid; events {{}} http {{ {files} {server} }}")
        shell.start(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"], url := f"http://127.0.0.1:{port}/recs")
        answer = httpx.post(f"{url}/recommend", json={"user": "2", "n": 3}, trust_env=False, timeout=60).json()
        assert [entry["item"] for entry in answer["items"]] == ids(ws.load("music.model").recommend(user="2", n=3))
        assert httpx.get(f"http://127.0.0.1:{shell.port}/metrics", trust_env=False).is_success
        for path in ("metrics", "recs/metrics"):
            assert httpx.get(f"{url}/{path}", trust_env=False).status_code == 404
