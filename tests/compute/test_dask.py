"""These tests use a real Dask scheduler with two worker processes on loopback."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import distributed
import psutil
import pytest
from helpers import news_site
from own_model import Fatal

import warmstart as ws
from warmstart.compute.cluster import workers_at
from warmstart.persistence import modelfile

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")


@pytest.fixture(scope="module")
def data():
    return ws.Dataset.synthetic(200, 80, items_per_user=12)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """The workers have nannies, which replace one that is killed."""
    folder = tmp_path_factory.mktemp("dask")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
        "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",
    }
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "address",
    ]
    with ExitStack() as stack:
        for role in (["scheduler", "--port", "0"], ["worker", "--nworkers", "2", "--nthreads", "1"]):
            line = [sys.executable, "-m", "dask", *role, *common]
            process = stack.enter_context(subprocess.Popen(line, cwd=folder, env=environment, start_new_session=True))
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        connection = stack.enter_context(distributed.Client(scheduler_file=folder / "address", set_as_default=False))
        connection.wait_for_workers(2, timeout=120)
        yield connection


@pytest.fixture
def address(client):
    client.wait_for_workers(2, timeout=120)
    return client.scheduler.address


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(each) for key, each in value.items() if not key.endswith("seconds")}
    return [timeless(each) for each in value] if isinstance(value, list) else value


@pytest.mark.slow
def test_an_evaluation_is_the_same_on_a_cluster(data, address):
    plan = {
        "models": ["mf:epochs=2", "friends", "own_model:Broken"],
        "seeds": [0, 1],
        "shuffle_control": True,
        "threads": 1,
    }
    here, there = (timeless(ws.evaluate(data, cluster=cluster, **plan).to_dict()) for cluster in (None, address))
    assert there == here and list(here["failures"]) == ["own_model:Broken"] and here["results"]


@pytest.mark.slow
def test_a_search_is_the_same_on_a_cluster(data, address):
    plan = {"models": ["itemknn", "popularity", "own_model:Broken"], "protocol": "holdout", "trials": 10, "threads": 1}
    here, there = (timeless(ws.tune(data, cluster=cluster, **plan).to_dict()) for cluster in (None, address))
    assert there == here and [len(each["trials"]) for each in here["models"].values()] == [10, 1, 1]


@pytest.mark.slow
def test_the_ranker_and_its_lists_are_the_same_on_a_cluster(data, client, address, tmp_path):
    with distributed.get_task_stream(client) as stream:
        there = ws.fit(data, quality="fast", episodes=400, trees=8, threads=1, cluster=address)
    here = ws.fit(data, quality="fast", episodes=400, trees=8, threads=1).update(erase=["ada1"])
    assert len(stream.data) > 3 and len({task["worker"] for task in stream.data}) == 2
    assert modelfile.digest(there.fitted.model.to_arrays()) == modelfile.digest(here.fitted.model.to_arrays())
    for name, cluster in (("here.csv", None), ("there.csv", client)):
        here.recommend_all(tmp_path / name, n=50, cluster=cluster)
    assert (tmp_path / "here.csv").read_bytes() == (tmp_path / "there.csv").read_bytes()
    queries = [{"friends": [user]} for user in data.users] * 2
    assert list(here.recommend_many(queries, cluster=address)) == list(here.recommend_many(queries))


@pytest.mark.slow
def test_episodes_in_time_and_a_replay_are_the_same_on_a_cluster_that_loses_a_worker(client, address):
    data, options = ws.Dataset.load(*news_site()), {"quality": "fast", "episodes": 2000, "threads": 1}
    victim = next(iter(client.run(os.getpid).values()))
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(ws.fit, data, cluster=address, **options)
        while not all(client.processing().values()):
            assert not fit.done()
        os.kill(victim, signal.SIGKILL)
        there, here = (each.fitted.model for each in (fit.result(), ws.fit(data, **options)))
    assert "trends" in set(here.state.settings.parts)
    assert modelfile.digest(there.to_arrays()) == modelfile.digest(here.to_arrays())
    plan = {"models": ["trending", "markov"], "protocol": "replay", "threads": 1}
    here, there = (timeless(ws.evaluate(data, cluster=cluster, **plan).to_dict()) for cluster in (None, address))
    assert there == here and here["results"]


def test_data_reaches_each_worker_once_and_a_killed_worker_loses_nothing(client, address, tmp_path):
    class Counted:
        def __reduce__(self):
            return lambda: (tmp_path / f"unpacked {os.getpid()} {os.urandom(4).hex()}").touch(), ()

    def task(_, number):
        if number == 20 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number, os.getpid()

    with workers_at(address, 1) as workers:
        numbers, pids = zip(*workers.map(task, Counted(), range(40)), strict=True)
    unpackers = [file.name.split()[1] for file in tmp_path.glob("unpacked *")]
    assert numbers == tuple(range(40)) and (tmp_path / "killed").exists()
    assert len(unpackers) == len(set(unpackers)) and {*map(str, pids)} <= {*unpackers}
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if name.startswith("warmstart")]


def test_losing_every_worker_ends_the_wait(monkeypatch):
    monkeypatch.setattr("warmstart.compute.dask.WORKER_SECONDS", 0.2)
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.Client(n_workers=1, dashboard_address=None, set_as_default=False, **options) as client,
        workers_at(client, 1) as workers,
    ):
        client.retire_workers(list(client.nthreads()), close_workers=True)
        with pytest.raises(ws.WarmstartError, match="has no workers"):
            list(workers.map(max, 1, [2]))


def test_a_model_that_kills_its_workers_fails_alone(data, address):
    evaluation = ws.evaluate(data, [Fatal, "popularity"], protocol="holdout", cluster=address)
    assert "killed every worker" in evaluation.failures["own_model:Fatal"]
    assert [result["model"] for result in evaluation.to_dict()["results"]] == ["popularity"]


@pytest.mark.slow
def test_a_local_cluster_listens_only_on_loopback_and_passes_warnings_on(files):
    line = [sys.executable, "-m", "warmstart", "evaluate", files["interactions"], "--model", "sbpr:epochs=1"]
    with psutil.Popen([*line, "--protocol=holdout", "--cluster=local"], stdout=-1, stderr=-1, text=True) as process:
        while "interactions.csv" not in process.stderr.readline():
            assert process.poll() is None
        connections = [each for member in (process, *process.children()) for each in member.net_connections()]
        printed, told = process.communicate()
    assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == {"127.0.0.1"}
    assert process.returncode == 0 and "sbpr" in printed and "there are no friendships" in told, told
    assert "Traceback" not in told


@pytest.mark.parametrize(
    ("options", "message"), [({"threads": 0}, "threads must be"), ({"cluster": 5}, "cannot reach a Dask")]
)
def test_a_wrong_setting_is_named(data, options, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.fit(data, **options)
