"""Lists for all users. `test_contract.py` tries them on every model."""

import csv
import tracemalloc
from copy import deepcopy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from helpers import dataset, list_rows, plays, ties
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws
from warmstart.kernels import best_products as products
from warmstart.pipeline import export


@pytest.fixture(scope="module")
def model(community):
    return ws.fit(community, "ials", dim=8, epochs=2)


@given(st.integers(0, 2**32), st.integers(1, 40))
def test_the_search_that_ends_early_finds_what_sorting_does(seed, n):
    rng = np.random.default_rng(seed)
    # Whole numbers, so that the products are exact and many tie.
    users, items = (rng.integers(-2, 3, (count, 3)) * rng.integers(1, 9, (count, 1)) for count in (20, 150))
    eligible, popularity, barred = (
        rng.random(150) < rng.random(),
        rng.integers(3, size=150),
        rng.random((20, 150)) < 0.3,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "USERS", 7)
        patch.setattr(products, "ITEMS", int(rng.choice([5, 100])))
        search = products.InnerProductSearch(items.astype(np.float32), eligible, popularity)
        chosen, _ = search.best(users.astype(np.float32), sp.csr_array(barred), n)
    for found, scores, own in zip(chosen, users @ items.T, barred, strict=True):
        order = np.lexsort((-popularity, -scores))
        assert found[found >= 0].tolist() == order[(eligible & ~own)[order]][:n].tolist()


@pytest.mark.parametrize(
    ("query", "threads"),
    [({}, 1), ({"n": 290}, 2), ({"candidates": ["band001", "band002"], "n": 2}, 2), ({"diversity": 0.5, "n": 2}, 2)],
)
def test_events_and_controls_hold_in_every_block(model, community, tmp_path, monkeypatch, query, threads):
    monkeypatch.setattr(export, "QUICK_BLOCK", 700)
    monkeypatch.setattr(export, "WRITTEN_BLOCK", 1000)
    live = deepcopy(model).update(
        interactions=plays("ada1", ["band250"]) + plays("new", ["band007"]),
        friendships=ties("ben1", ["zoe3"]) + ties("newer", ["new"]),
        items=[{"item": model.recommend().items[0].item, "retired": True}, {"item": "band002", "title": "Renamed"}],
        erase=["cleo1"],
    )
    live.recommend_all(tmp_path / "lists.parquet", threads=threads, **query)
    written = pd.read_parquet(tmp_path / "lists.parquet")
    wanted = pd.DataFrame(
        list_rows(live, [*(user for user in community.users if user != "cleo1"), "new", "newer"], **query)
    )
    assert written[["user", "rank", "basis"]].values.tolist() == wanted[[0, 1, 5]].values.tolist()
    # Two scores that differ in the last digit may change places.
    assert (written["item"] != wanted[2]).mean() < 0.001 and (written["title"] != wanted[4]).mean() < 0.001


def test_memory_does_not_follow_the_size_of_the_file(tmp_path):
    fitted = ws.fit(ws.Dataset.synthetic(20_000, 200, friends_per_user=0), "ials", dim=4, epochs=1)
    fitted.recommend_all(tmp_path / "first.parquet", n=1)
    peaks = []
    for n in (10, 100):
        tracemalloc.start()
        held = []
        with pytest.MonkeyPatch.context() as patch:
            table = export._Lists.table
            patch.setattr(
                export._Lists,
                "table",
                lambda *arguments, table=table, held=held: (held.append(pa.total_allocated_bytes()), table(*arguments))[
                    1
                ],
            )
            fitted.recommend_all(tmp_path / "lists.parquet", n=n, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1] + max(held))
        tracemalloc.stop()
    assert peaks[1] < 3 * peaks[0]


def test_the_command_writes_csv_in_which_text_stays_text(tmp_path, command):
    ws.fit(dataset({"=1+1": ["0042"], 'a,"b"': ["@x", "0042"], "é": ["@x"]}), "ials", dim=1).save(
        model := tmp_path / "model"
    )
    command("recommend", model, "--all-users", "--out", tmp_path / "lists.csv")
    with (tmp_path / "lists.csv").open(encoding="utf-8", newline="") as file:
        rows = [(each["user"], each["rank"], each["item"], each["title"]) for each in csv.DictReader(file)]
    assert rows == [("'=1+1", "1", "'@x", ""), ("é", "1", "0042", "")]
    assert "go together" in command("recommend", model, "--all-users", succeeds=False).stderr


@pytest.mark.parametrize(
    ("name", "query", "message"),
    [("lists.txt", {}, "End its name in"), ("lists.csv", {"where": {"a": 1}}, "cannot filter")],
)
def test_a_mistake_leaves_the_old_file(model, tmp_path, name, query, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ws.WarmstartError, match=message):
        model.recommend_all(tmp_path / name, **query)
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [(name, "old")]


def test_an_unknown_id_is_reported(model, tmp_path):
    with pytest.warns(ws.WarmstartWarning, match="no item matches 'typo', in exclude"):
        model.recommend_all(tmp_path / "lists.csv", exclude=["typo"])
