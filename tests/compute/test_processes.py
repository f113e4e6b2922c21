import os
import time
from pathlib import Path

import psutil
import pytest

import warmstart as ws
from warmstart.compute import processes
from warmstart.compute.processes import Processes
from warmstart.compute.threads import limited


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(processes, "START_SECONDS", 0)


def after_a_helpers_turn(shared, job):
    """The caller's first task waits until a helper has begun one, which then succeeds, dies or raises."""
    caller, folder, fate = shared
    if os.getpid() != caller:
        (Path(folder) / "begun").touch()
        if fate == "dies":
            os._exit(1)
    deadline = time.monotonic() + 60
    while not (Path(folder) / "begun").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    if fate == "raises" and job == 1:
        raise KeyError(job)
    return job, os.getpid()


def run(folder, fate):
    before = set(psutil.Process().children())
    with limited(2):
        try:
            return list(Processes(0).map(after_a_helpers_turn, (os.getpid(), folder, fate), range(20)))
        finally:
            assert not psutil.wait_procs(set(psutil.Process().children()) - before, 10)[1]


@pytest.mark.parametrize("fate", ["succeeds", "dies"])
def test_the_results_are_in_order_whatever_becomes_of_a_helper(tmp_path, fate):
    jobs, workers = zip(*run(tmp_path, fate), strict=True)
    assert jobs == tuple(range(20))
    assert (set(workers) == {os.getpid()}) == (fate == "dies")


def test_a_helpers_error_is_raised_in_the_caller(tmp_path):
    with pytest.raises(KeyError):
        run(tmp_path, "raises")


def test_large_data_starts_no_helper(monkeypatch):
    monkeypatch.setattr(processes, "_feed", lambda *_: pytest.fail("it would need a copy of the data"))
    with limited(2):
        assert list(Processes(10**8).map(pow, 2, range(4))) == [1, 2, 4, 8]


def test_threads_and_helpers_change_no_bit_of_a_ranker_or_of_its_lists(community, tmp_path):
    for threads in (1, 2):
        model = ws.fit(community, quality="fast", episodes=2000, threads=threads)
        model.save(tmp_path / f"{threads}.model")
        model.recommend_all(tmp_path / f"{threads}.csv", threads=threads)
    for kind in ("model", "csv"):
        assert (tmp_path / f"1.{kind}").read_bytes() == (tmp_path / f"2.{kind}").read_bytes()
