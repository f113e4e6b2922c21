"""An erasure and a privacy mark last: through retries, clocks, files, forks and new fits."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from events import ahead, everything, world
from helpers import brief, contents, dataset, ids, open_store, plays, ties, write_dataset

import warmstart as ws
from warmstart import events as ledger
from warmstart.persistence import modelfile
from warmstart.persistence.store import store as tables

pytestmark = pytest.mark.filterwarnings("ignore:under 100 users", "ignore:too few users")


@pytest.fixture
def path(tmp_path):
    ws.fit(world(), "friends").save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture(params=["memory", "store"])
def model(request, path):
    return ws.load(path, store=f"{path}.db" if request.param == "store" else None)


def is_unknown(model, user):
    return model.recommend(user=user).unknown.get("user") == [user]


def is_friend(model, user):
    return model.recommend(friends=[user]).basis == ["friends"]


def test_an_undated_retry_does_not_bring_an_erased_user_back(model, monkeypatch):
    events = {"interactions": plays("N", "w"), "friendships": ties("a", "N"), "users": [{"user": "N", "private": True}]}
    model.update(**events).update(erase=["N"])
    with pytest.warns(ws.WarmstartWarning, match="erased users were ignored: 3"):
        model.update(**events | {"interactions": plays("N", "w") + plays("M", "w")})
    assert is_unknown(model, "N") and not is_unknown(model, "M")
    later = ledger.now() + (ledger.RETRY_DAYS * 86400 + 60) * 10**6
    monkeypatch.setattr(ledger, "now", lambda: later)
    assert not is_unknown(model.update(**events), "N")


def test_a_dated_event_starts_a_new_user_whose_undated_ones_then_count(model):
    model.update(erase=["a"]).update(interactions=plays("a", "y", time=ahead())).update(interactions=plays("a", "z"))
    assert sorted(ids(model.recommend(user="a"))) == ["w", "x"]


@pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
def test_cleaning_up_after_an_erasure_stores_no_id_and_a_privacy_mark_still_holds(model, tmp_path):
    user, later = "erased-person", {"removed": True, "time": ahead()}
    model.update(interactions=plays(user, "w"), erase=[user]).set_privacy(private=[user])
    model.update(interactions=plays(user, "w", **later), friendships=ties("a", [user], **later))
    model.update(interactions=plays(user, "w")).save(tmp_path / "saved")
    assert is_unknown(model, user) and user.encode() not in (tmp_path / "saved").read_bytes()
    model.set_privacy(name_friends=True).update(interactions=plays(user, "x", time=ahead()))
    assert not is_unknown(model, user) and not is_friend(model, user)
    assert is_friend(model.set_privacy(public=[user]), user)


def test_erasures_at_the_same_time_all_succeed(path):
    users, model = [f"user {number}" for number in range(24)], ws.load(path, store=f"{path}.db")
    model.update(interactions=[event for user in users for event in plays(user, "w")])
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda user: is_unknown(model.update(erase=[user]), user), users))


def test_erasing_somebody_who_was_never_met_warns(model):
    with pytest.warns(ws.WarmstartWarning, match="never met 'A'"):
        model.update(erase=["A", "b"])


@pytest.mark.parametrize("ahead", [600, 10**9])
def test_an_event_from_the_future_is_refused(model, ahead):
    with pytest.raises(ws.WarmstartError, match=r"users\[0\].time is over 5 minutes in the future"):
        model.update(users=[{"user": "a", "private": False, "time": time.time() + ahead}])


def test_only_retired_false_brings_an_item_back(model):
    model.update(items=[{"item": "z", "retired": True, "time": 5}])
    model.update(items=[{"item": "z", "title": "New"}, {"item": "z", "attributes": {"price": 4}, "time": 9}])
    assert "z" not in ids(model.recommend())
    model.update(items=[{"item": "z", "retired": False, "time": 6}])
    assert model.recommend(where={"price": 4}).items[0].title == "New"


def test_there_is_one_privacy_mark_and_private_wins_a_tie(model):
    model.update(interactions=plays("N", "w"))
    for user in "aN":
        assert not is_friend(model.set_privacy(private=[user]), user)
        assert is_friend(model.update(users=[{"user": user, "private": False}]), user)
        assert not is_friend(model.update(users=[{"user": user, "private": True}]), user)
        assert is_friend(model.set_privacy(public=[user]), user)
    for user, marks in (("b", (True, False)), ("c", (False, True))):
        assert not is_friend(model.update(users=[{"user": user, "private": each, "time": 7} for each in marks]), user)


def test_privacy_and_added_items_outlast_a_new_fit(path, store):
    model = ws.load(path, store=store).set_privacy(min_friends=2, private=["a"])
    model.add_items({"P": ["b", "c"]}, titles={"P": "Debut"})
    ws.fit(world().with_events(store), "friends").set_privacy(name_friends=True, private=["b"])
    again = ws.fit(world().with_events(store), "friends")
    assert again.describe()["privacy"] == {"min_friends": 2, "name_friends": True, "private_users": 2}
    (entry,) = again.recommend(friends=list("abcd"), candidates=["P"], explain=True).items
    assert (entry.title, entry.reason.friends) == ("Debut", ["c"])


def test_the_commands_keep_privacy_in_the_store_that_belongs_to_the_model(path, tmp_path, command):
    files = write_dataset(world(), tmp_path)
    fit = "fit", files["interactions"], "--model", "friends", "--out", path
    command(*fit, "--private", "a", "--min-friends", 2)
    ws.load(path, store=tmp_path / "events.db").update(erase=["d"])
    command("privacy", path, "--private", "b", "--out", tmp_path / "copy")
    assert "Unknown user" in command("recommend", path, "--user", "d").stderr
    command(*fit, "--private", "c")
    command(*fit)
    manifest = modelfile.read_model(path)[0]
    assert (manifest["privacy"]["private_users"], manifest["privacy"]["min_friends"], manifest["data"]["users"]) == (
        3,
        2,
        3,
    )


def test_an_erasure_is_not_called_done_while_a_reader_keeps_its_rows_on_the_disk(path, tmp_path, monkeypatch):
    def traces():
        # In a process of its own, since closing a file would drop this one's locks on it.
        return subprocess.run(["grep", "-rq", "secret-item", tmp_path]).returncode == 0

    monkeypatch.setattr(tables, "LOCK_SECONDS", 0.1)
    model = ws.load(path, store=tmp_path / "db").update(interactions=plays("N", ["secret-item"]))
    with closing(sqlite3.connect(tmp_path / "db")) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM warmstart_events").fetchall()
        with pytest.raises(ws.StoreError, match="erasure is in force, but a program that is reading"):
            model.update(erase=["N"])
        assert is_unknown(model, "N") and traces()
        reader.rollback()
        assert is_unknown(model, "N") and not traces()


SPECS = ["ranker", "friends", "itemknn", "ease", "ials", "ncf", "vaecf", "sgp:preset=paper", "ptgnn"]


@pytest.mark.parametrize("spec", SPECS)
def test_a_file_saved_after_an_erasure_holds_nothing_of_the_user(spec, tmp_path):
    community = ws.Dataset.synthetic(95, 110, items_per_user=25, seed=1)
    pairs, friendships, _ = contents(community)
    own = [("erased-person", item) for item in ("band007", "band100", "only-theirs", "also-only-theirs")]
    data = ws.Dataset.load(
        pd.DataFrame([*sorted(pairs), *own], columns=["user", "item"]),
        pd.DataFrame([*sorted(friendships), ("erased-person", "ada1")], columns=["user", "friend"]),
    )
    model = ws.fit(data, spec, **brief(spec.partition(":")[0], 2)).set_privacy(private=["erased-person"])
    model.add_items({"debut": ["erased-person", "ada1"]}).update(erase=["erased-person"]).save(tmp_path / "model")
    assert b"erased-person" not in (tmp_path / "model").read_bytes()

    user, arrays = data.users.find("erased-person"), modelfile.read(tmp_path / "model")[1]
    for name, array in arrays.items():
        if name.endswith("indptr") and len(array) == len(data.users) + 1:
            assert array[user] == array[user + 1], name
        elif name.endswith(("friends.indices", "audiences.indices", "ties.indices")):
            assert user not in array, name
        elif len(array) in (len(data.users), len(data.users) + len(data.items)) and array.dtype.kind == "f":
            assert not np.any(array[user]), name

    loaded = ws.load(tmp_path / "model")
    assert contents(loaded.fitted.data)[:2] == (pairs, friendships) and is_unknown(loaded, "erased-person")
    assert loaded.recommend(history=["only-theirs"]).basis == ["popularity"]
    for query in ({"user": "ben1"}, {"friends": ["ben1"]}, {"history": ["band007", "band100"]}):
        listed = ids(loaded.recommend(**query))
        assert "only-theirs" not in listed and len(set(listed) & set(ids(model.recommend(**query)))) >= 7
    loaded.recommend_all(tmp_path / "lists.csv", n=1, candidates=["band001", "band002", "band003"])
    assert set(pd.read_csv(tmp_path / "lists.csv").user) <= set(community.users)


def test_a_saved_file_remembers_the_erasure_without_the_id(path, store):
    ws.load(path).update(erase=["b", "c"]).save(saved := path.with_name("saved"))
    ws.load(path, store=store).update(interactions=plays("b", "w", time=5), friendships=ties("N", "c", time=5))
    with pytest.warns(ws.WarmstartWarning, match="ignored"):
        assert is_unknown(ws.load(saved).update(interactions=plays("b", "w")), "b")
    ws.load(saved, store=store)
    assert {fact.kind for fact in open_store(store).since(0)[1]} == {"erasure"}
    assert list(world().with_events(store).users) == ["a", "d"]


@pytest.mark.parametrize("name", ["ranker", "friends", "ials"])
def test_a_model_whose_users_are_all_erased_can_be_saved(name, tmp_path):
    ws.fit(dataset({"a": "xy"}), name).update(erase=["a"]).save(tmp_path / "model")
    model = ws.load(tmp_path / "model").update(interactions=plays("N", "x"))
    assert [sorted(ids(model.recommend(**query))) for query in ({"user": "N"}, {"friends": ["N"]})] == [
        ["y"],
        ["x", "y"],
    ]


def test_a_long_write_gives_what_short_ones_give(path, store):
    events = [
        event for number in range(80) for event in plays(f"user {number}", ["wxyz"[number % 4], f"new {number % 9}"])
    ]
    alone, stored = ws.load(path), ws.load(path, store=store)
    for model in (alone, stored):
        model.update(interactions=events, items=[{"item": "new 1", "retired": True}], erase=["user 3", "b"])
    assert everything(stored) == everything(alone) == everything(ws.load(path, store=store))
    assert everything(deepcopy(stored)) == everything(alone)


def test_a_version_1_model_and_its_store_open_whole(tmp_path):
    """They hold times in the future, added items, and a user whom only the file's own mark keeps private."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "served" / "v1", tmp_path, dirs_exist_ok=True)
    model = ws.load(tmp_path / "model")
    assert model.describe()["privacy"] == {"min_friends": 2, "name_friends": False, "private_users": 1}
    assert [(each.item, each.title) for each in model.recommend(where={"genre": "jazz"}).items] == [("P", "Début")]
    assert [sorted(ids(model.recommend(user=user))) for user in "abM"] == [list("Lyz"), list("wz"), list("LPwyz")]
    assert is_unknown(model, "c") and not is_friend(model.set_privacy(min_friends=1), "d")

    model.update(interactions=plays("M", "x", removed=True, time=ahead()) + plays("c", "y", time=ahead()))
    model.update(users=[{"user": "d", "private": False}])
    again = ws.load(tmp_path / "model")
    assert "x" in ids(again.recommend(user="M")) and not is_unknown(again, "c") and is_friend(again, "d")


FORKING = """
import os, sys, warnings, warmstart as ws
warnings.simplefilter("ignore")
data = ws.Dataset.synthetic(60, 40)
fit = lambda: [ws.fit(data, spec, threads=2).recommend(user="ada1") for spec in ("ials:epochs=2", "lightgcn:epochs=2")]
lists = [[each.item for each in answer.items] for answer in fit()]
model = ws.load(sys.argv[1], store=sys.argv[2]).update(interactions=[{"user": "N", "item": "w"}])
wait, go = os.pipe()
if (child := os.fork()) == 0:
    os.read(wait, 1)
    answer = model.recommend(user="a")
    assert (answer.unknown.get("user"), answer.degraded) == (["a"], False)
    model.update(erase=["N"])
    assert [[each.item for each in answer.items] for answer in fit()] == lists
    os._exit(0)
model.update(erase=["a"])
os.write(go, b".")
assert os.waitpid(child, 0)[1] == 0
assert model.recommend(user="N").unknown["user"] == ["N"]
"""


@pytest.mark.slow
def test_a_forked_child_hears_of_erasures_writes_and_fits(path, store):
    script = FORKING if store.startswith("sqlite") else FORKING.replace('("ials:epochs=2", "lightgcn:epochs=2")', "()")
    environment = os.environ | {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script, path, store], check=True, env=environment, timeout=240)
