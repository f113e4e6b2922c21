import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import write_dataset
from hypothesis import Phase, settings
from postgres import Postgres, find_programs

import warmstart as ws
from warmstart.models.base import Model
from warmstart.online.support import SUPPORT_CAP, Support, SupportCounter

# Shrinking a failure of a test that fits models takes many minutes.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")
# With torch and Numba loaded, each full collection is slow.
gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the slow tests too")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("slow: run `make test-all`")


@pytest.fixture(scope="session")
def community():
    return ws.Dataset.synthetic(500, 300, items_per_user=14, likeness=0.9, seed=1)


@pytest.fixture(scope="session")
def files(community, tmp_path_factory):
    return write_dataset(community, tmp_path_factory.mktemp("community"))


@pytest.fixture(scope="session")
def command():
    """Run `warmstart` in a process of its own."""

    def run(*arguments, succeeds=True, **options):
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        line = [sys.executable, "-m", "warmstart", *map(str, arguments)]
        result = subprocess.run(line, capture_output=True, encoding="utf-8", env=environment, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == succeeds, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def postgres():
    """A real PostgreSQL of this process's own."""
    if find_programs() is None:
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """The URL of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'events.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public datasets are not in ../shared/data")
    return folder


@pytest.fixture
def crowded(monkeypatch):
    """Every item counts as well known, so that a tiny world shows a model's own scores."""

    def counts(_, catalogue):
        return Support(*np.full((2, len(catalogue)), SUPPORT_CAP))

    monkeypatch.setattr(SupportCounter, "in_order_of", counts)


@pytest.fixture
def all_time_fallback(monkeypatch):
    """The fallback is by popularity, as it was when the stored answers of version 1 were recorded."""
    monkeypatch.setattr(Model, "follows_trends", False)
