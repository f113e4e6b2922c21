"""What works, and what is refused, in an installation without torch, pyarrow or pandas."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import brief, unvalidated

import warmstart as ws
from warmstart.models.registry import MODELS, find_model
from warmstart.studies.registry import STUDIES

NEURAL = [name for name, path in MODELS.items() if ".neural." in path]
CLASSIC = [name for name, path in MODELS.items() if ".classic." in path]
# Every process that starts with this as its sitecustomize module, workers included, finds none of the three.
HIDE_PACKAGES = """
import sys
from importlib.machinery import PathFinder

class LightFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in ("torch", "pyarrow", "pandas") else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = LightFinder
"""
RUN_COMMANDS = """
import contextlib, functools, importlib, io, json, sys
import warmstart.serving.server
from warmstart import Dataset, WarmstartError
from warmstart.cli.app import app

# A smaller community makes the demo quicker.
Dataset.synthetic = functools.partial(Dataset.synthetic, 200, 100)
demo = importlib.import_module("warmstart.cli.demo")
demo.NEWCOMERS = demo.KNOWN_USERS = 30

def run(line):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            app(line, standalone_mode=False)
        except WarmstartError as error:
            return f"Error: {error}"
    return output.getvalue()

print(json.dumps({key: run(line) for key, line in json.load(sys.stdin).items()}))
"""


def run_light(script, folder, standard_input=""):
    (folder / "sitecustomize.py").write_text(HIDE_PACKAGES)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    options = {"input": standard_input, "env": os.environ | {"PYTHONPATH": path}, "cwd": folder, "text": True}
    return subprocess.check_output([sys.executable, "-c", script], **options)


@pytest.fixture(scope="module")
def saved(community):
    return {name: ws.fit(community, name, dim=8, **unvalidated(name, 1)) for name in NEURAL}


@pytest.fixture(scope="module")
def printed(saved, files, tmp_path_factory):
    """Run all the commands in one process that has no torch, and return what each one printed."""
    folder = tmp_path_factory.mktemp("without_torch")
    data, missing = [files["interactions"], "--friends", files["friends"]], folder / "missing.csv"
    quick = ["--seed=0", *(f"--set={key}={value}" for key, value in brief("ranker").items())]
    ask = ["--user", "ada1", "--format", "jsonl"]
    lines = {
        "demo": ["demo"],
        "models": ["models"],
        "evaluate": ["evaluate", *data, *quick],
        "tune": ["tune", *data, "--model", "itemknn", "--trials", "2", "--out", folder / "tuned.toml"],
        "refuse evaluate": ["evaluate", missing, "--model", "popularity", "sgp"],
        "refuse intrinsic": ["evaluate", missing, "--protocol", "intrinsic"],
        "refuse device": ["evaluate", missing, "--device", "cuda"],
        "refuse tune": ["tune", missing, "--model", "mf", "--out", folder / "refused.toml"],
        "refuse pretrained": ["fit", missing, "--pretrained", folder / "sgp", "--out", folder / "refused"],
    }
    for name in STUDIES:
        lines[f"refuse {name}"] = ["study", name, missing, "--out", folder / "study"]
    for name in CLASSIC:
        lines[f"fit {name}"] = ["fit", *data, "--model", name, "--out", folder / name]
    for name, model in saved.items():
        model.save(folder / name)
        lines[f"refuse {name}"] = ["fit", missing, "--model", name, "--out", folder / "refused"]
    for name in CLASSIC + NEURAL:
        lines[f"models {name}"], lines[f"inspect {name}"] = ["models", name], ["inspect", folder / name]
        lines[f"recommend {name}"] = ["recommend", folder / name, *ask]
    lines["export"] = ["recommend", folder / "ials", "--all-users", "--out", folder / "lists.csv"]
    return json.loads(run_light(RUN_COMMANDS, folder, json.dumps(lines, default=str)))


def test_torch_is_in_the_neural_extra_alone_and_all_has_every_extra_for_users():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    groups = {"core": project["dependencies"], **extras}
    assert [name for name, group in groups.items() if any(each.startswith("torch>") for each in group)] == ["neural"]
    assert extras["all"] == [f"warmstart[{','.join(sorted(extras.keys() - {'all', 'benchmarks', 'dev'}))}]"]


def test_the_neural_models_are_those_that_need_torch():
    assert [name for name in MODELS if find_model(name).needs_torch] == NEURAL


def test_the_demo_shows_the_ranker_and_says_how_to_add_sgp(printed):
    assert re.search(r"(?m)^query +people +ranker +popularity$", printed["demo"])
    assert "give --sgp" in printed["demo"] and max(map(len, printed["demo"].splitlines())) <= 80


def test_the_default_comparison_and_tuning_run(printed):
    assert re.search(r"(?m)^ +ranker .*0\.\d+", printed["evaluate"])
    assert re.search(r"(?m)^itemknn .*0\.\d+", printed["tune"])


@pytest.mark.parametrize("name", CLASSIC + NEURAL)
def test_every_model_is_listed_and_inspected(printed, name):
    assert re.search(rf"(?m)^{name} ", printed["models"])
    assert all(option in printed[f"models {name}"] for option in find_model(name).config_type.model_fields)
    assert re.search(rf"(?m)^model +{name}\b", printed[f"inspect {name}"])


@pytest.mark.parametrize("name", CLASSIC)
def test_a_classic_model_fits_and_answers(printed, name):
    assert len(json.loads(printed[f"recommend {name}"])["items"]) == 10


@pytest.mark.parametrize("name", NEURAL)
def test_a_saved_neural_model_answers_unless_it_is_ptgnn(printed, saved, name):
    if name == "ptgnn":
        assert "answering from ptgnn needs torch. Run `pip install 'warmstart[neural]'`" in printed["recommend ptgnn"]
    else:
        assert json.loads(printed[f"recommend {name}"]) == saved[name].recommend(user="ada1").to_dict()


@pytest.mark.parametrize("key", [*NEURAL, *STUDIES, "evaluate", "intrinsic", "device", "tune", "pretrained"])
def test_what_needs_torch_names_the_install_command_before_any_data_is_read(printed, key):
    assert re.fullmatch(
        r"Error: .* needs torch(, pyarrow)?\. Run `pip install 'warmstart\[neural\S*\]'`\.", printed[f"refuse {key}"]
    )


def test_the_lists_of_all_users_name_their_extra(printed):
    assert "needs pyarrow. Run `pip install 'warmstart[export]'`" in printed["export"]


def test_polars_frames_and_published_datasets_are_read(tmp_path):
    (tmp_path / "ratings.dat").write_text("1::5::4::978300000\n")
    (tmp_path / "movies.dat").write_text("5::A Film (1990)::Drama|War\n")
    script = (
        "import polars, warmstart as ws, warmstart.datasets\n"
        "frame = polars.DataFrame({'user': ['007', '7'], 'item': ['x', 'x']})\n"
        "print(*ws.Dataset.load(frame).users, *ws.Dataset.load(frame.lazy()).users)\n"
        "print(*ws.datasets.load('movielens', '.').titles)"
    )
    assert run_light(script, tmp_path).splitlines() == ["007 7 007 7", "A Film (1990)"]
