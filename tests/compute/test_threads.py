import os
import subprocess
import sys

import joblib
import pytest
import threadpoolctl
import torch

import warmstart as ws
from warmstart.compute import threads
from warmstart.compute.duck import connect
from warmstart.models.classic.popularity import Popularity

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")


def test_every_library_keeps_to_the_limit_and_gets_its_own_back():
    def counts():
        pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}
        return pools, torch.get_num_threads(), connect().sql("SELECT current_setting('threads')").fetchall()[0][0]

    class Spy(Popularity):
        @classmethod
        def fit(cls, *arguments):
            seen.append(counts())
            return super().fit(*arguments)

    data, seen, before = ws.Dataset.synthetic(200, 80, items_per_user=12), [], counts()
    for count in (1, 2):
        ws.fit(data, Spy, threads=count)
        ws.evaluate(data, [Spy], threads=count)
    assert seen == [({1}, 1, 1)] * 2 + [({2}, 2, 2)] * 2 and counts() == before


def test_limits_that_end_out_of_order_leave_nothing_behind():
    before, first, second = torch.get_num_threads(), threads.limited(3), threads.limited(4)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert threads.thread_count() == torch.get_num_threads() == 4
    second.__exit__(None, None, None)
    assert torch.get_num_threads() == before


def test_kernels_keep_to_the_limit_and_so_does_a_torch_that_is_loaded_late():
    code = (
        "import numba, numpy as np; from warmstart.compute.threads import limited\n"
        "from warmstart.kernels.ranking import top_columns\n"
        "asked, setter = [], numba.set_num_threads; numba.set_num_threads = lambda n: (asked.append(n), setter(n))\n"
        "with limited(2): top_columns(np.ones((1, 1), np.float32), 1)\n"
        "assert asked == [2, 3], asked\n"
        "with limited(5):\n"
        " import torch; own = torch.get_num_threads()\n"
        " from warmstart.training.trainer import limit_torch; limit_torch(); assert torch.get_num_threads() == 5\n"
        "assert torch.get_num_threads() == own"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_NUM_THREADS": "3"}, check=True)


def test_the_default_is_the_environments_or_else_the_containers(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 7)
    monkeypatch.setattr(threads, "usable_cores", threads.usable_cores.__wrapped__)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads.thread_count() == 3
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert threads.thread_count() == 7
