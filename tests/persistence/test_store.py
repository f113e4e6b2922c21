"""The store, on SQLite and on a real PostgreSQL, and fitting on its events."""

import json
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from events import ANY, ahead, everything, world
from helpers import as_recorded, contents, ids, open_store, plays, ties, write_dataset
from hypothesis import HealthCheck, given, settings

import warmstart as ws
from warmstart.arrays import row
from warmstart.events import digest
from warmstart.factory import load_alone
from warmstart.persistence.link import link_file
from warmstart.persistence.store import store as tables
from warmstart.persistence.store.database import VERSION_TABLE

pytestmark = pytest.mark.filterwarnings("ignore:.*erased users", "ignore:.*never met")
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def path(tmp_path_factory):
    ws.fit(world(), "friends").set_privacy(name_friends=True).save(path := tmp_path_factory.mktemp("store") / "model")
    return path


def run_sql(store, *statements):
    with open_store(store, create=True).database.connection() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ANY)
def test_writers_followers_and_latecomers_agree_with_a_model_that_has_no_store(path, store, updates):
    run_sql(store, "DELETE FROM warmstart_events")
    link_file(path).unlink(missing_ok=True)
    alone, writers = ws.load(path), [ws.load(path, store=store) for _ in range(2)]
    for turn, events in enumerate(updates):
        alone.update(**events)
        writers[turn % 2].update(**events)
        assert everything(writers[1 - turn % 2]) == everything(alone)
    latecomer = ws.load(path, store=store)
    assert everything(latecomer) == everything(alone)
    assert set(open_store(store).since(0)[1]) == set(latecomer.state.events)


def test_a_write_that_commits_late_is_not_skipped(path, store, monkeypatch):
    slow, quick, follower = (ws.load(path, store=store) for _ in range(3))
    begun, finish, read = threading.Event(), threading.Event(), tables._bearing_on

    def dawdle(connection, facts, *more):
        if facts[0].subject == "slow":
            begun.set()
            finish.wait()
        return read(connection, facts, *more)

    monkeypatch.setattr(tables, "_bearing_on", dawdle)
    with ThreadPoolExecutor(2) as threads:
        writes = [threads.submit(slow.update, interactions=plays("slow", "w"))]
        assert begun.wait(60)
        writes.append(threads.submit(quick.update, interactions=plays("quick", "w")))
        # Time for the second write to overtake, and for the follower to pass the first, if that could happen.
        threading.Event().wait(0.3)
        seen_early = follower.recommend(friends=["slow", "quick"])
        finish.set()
        assert all(write.result() for write in writes)
    assert (seen_early.unknown["friends"], seen_early.degraded) == (["slow", "quick"], False)
    assert follower.recommend(friends=["slow", "quick"]).unknown["friends"] == []


def test_several_can_make_one_store_at_once(store):
    code = (
        "from warmstart.persistence.store.store import Location, Store; print(flush=True); input(); "
        f"Store(Location.parse({store!r}), create=True)"
    )
    starting = [subprocess.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE, bufsize=0) for _ in range(3)]
    for process in starting:
        process.stdout.readline()
    for process in starting:
        process.stdin.write(b"\n")
    assert [(process.communicate()[0], process.returncode) for process in starting] == [(b"", 0)] * 3
    assert open_store(store).since(0) == (0, [])


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    with open_store(store, create=True).database.connection() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.TABLES) == []


def copy_tables(stored, store, folder):
    """They are copied as they are, so the PostgreSQL store is migrated too."""
    source, old = sql.create_engine(f"sqlite:///{shutil.copy(stored, folder)}"), sql.MetaData()
    target = sql.create_engine(store.replace("postgresql:", "postgresql+psycopg:"))
    sql.event.listen(old, "column_reflect", lambda _, __, column: column.update(type=column["type"].as_generic()))
    old.reflect(source)
    old.create_all(target)
    with source.connect() as reading, target.begin() as writing:
        for table in old.sorted_tables:
            if rows := [each._asdict() for each in reading.execute(table.select())]:
                writing.execute(table.insert(), rows)
    for engine in (source, target):
        engine.dispose()


def assert_gives_its_answers(stored, path, store):
    answers, recorded = everything(ws.load(path, store=store)), json.loads(stored.with_suffix(".json").read_bytes())
    assert [as_recorded(*pair) for pair in zip(answers, recorded, strict=True)] == recorded


@pytest.mark.parametrize("stored", sorted(FIXTURES.glob("stores/*.db")), ids=lambda path: path.stem)
@pytest.mark.usefixtures("all_time_fallback")
def test_a_store_of_every_version_gives_the_answers_that_it_gave(stored, path, store, tmp_path):
    copy_tables(stored, store, tmp_path)
    assert_gives_its_answers(stored, path, store)


KILLED = """
import os, signal, sys
import sqlalchemy as sql
from warmstart.persistence.store.store import Location, Store

def kill_after(connection, cursor, statement, *_):
    if statement.strip().startswith(last):
        os.kill(os.getpid(), signal.SIGKILL)

sql.event.listen(sql.Engine, "after_cursor_execute", kill_after)
for last in ("UPDATE warmstart_facts", "INSERT INTO warmstart_events", "DROP TABLE", "UPDATE warmstart_version"):
    if (child := os.fork()) == 0:
        Store(Location.parse(sys.argv[1]), create=False)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL, last
"""


@pytest.mark.usefixtures("all_time_fallback")
def test_a_migration_that_is_killed_half_way_loses_nothing(path, store, tmp_path):
    copy_tables(FIXTURES / "stores" / "v1.db", store, tmp_path)
    subprocess.run([sys.executable, "-c", KILLED, store], check=True)
    assert_gives_its_answers(FIXTURES / "stores" / "v1.db", path, store)


def test_the_store_keeps_each_event_once_until_its_user_is_erased(path, store):
    def stored(kind):
        return sorted(
            (each.subject, each.time, each.removed) for each in open_store(store).since(0)[1] if each.kind == kind
        )

    events = [*plays("N", "w", time=2), *plays("N", "w", time=3, removed=True), *plays("N", "w", time=1)]
    for event in events * 2:
        ws.load(path, store=store).update(
            interactions=[event], items=[{"item": "w", "title": "W", "time": event["time"]}]
        )
    assert stored("interaction") == [("N", 10**6, False), ("N", 2 * 10**6, False), ("N", 3 * 10**6, True)]
    assert stored("title") == [("w", 3 * 10**6, False)]
    ws.load(path, store=store).update(erase=["N"])
    assert stored("interaction") == []


def test_the_latest_version_has_a_stored_file(tmp_path):
    open_store(tmp_path / "new.db", create=True)
    with closing(sqlite3.connect(tmp_path / "new.db")) as database:
        (version,) = database.execute(f"SELECT * FROM {VERSION_TABLE}").fetchone()
    assert (FIXTURES / "stores" / f"v{version}.db").exists(), "run `python tests/fixtures/record_store.py`"


def test_a_newer_store_is_refused(path, store):
    run_sql(store, f"UPDATE {VERSION_TABLE} SET version_num = '99'")
    with pytest.raises(ws.WarmstartError, match=r"format version 99, from a newer warmstart.*Upgrade"):
        ws.load(path, store=store)


def test_odd_and_long_ids_and_many_events_are_stored_whole(path, store):
    odd = [
        "a/b",
        "é 1",
        "NA",
        "0042",
        "'; DROP TABLE warmstart_events; --",
        "%_\\",
        "".join(map(chr, range(0x1F300, 0x1F400))),
    ]
    many = plays("N", [f"item {number}" for number in range(4500)])
    ws.load(path, store=store).update(interactions=[*many, *(event for id_ in odd for event in plays(id_, ["w", id_]))])
    model = ws.load(path, store=store)
    for id_ in odd:
        (entry,) = model.recommend(friends=[id_], candidates=[id_], explain=True).items
        assert (entry.item, entry.reason.friends) == (id_, [id_])
    assert model.describe()["added_items"] == len(odd) + len(many)


def test_erasure_leaves_one_row_and_no_trace_in_the_sqlite_file(path, tmp_path):
    model = ws.load(path, store=tmp_path / "events.db")
    model.update(interactions=plays("N", ["secret-item"]) + plays("M", "N"), friendships=ties("secret-friend", "N"))
    assert any(b"secret-item" in file.read_bytes() for file in tmp_path.iterdir())
    model.update(erase=["N"])
    assert sorted(fact[:3] for fact in model.state.store.since(0)[1]) == [
        ("erasure", digest("N"), ""),
        ("interaction", "M", "N"),
        ("setting", "name_friends", ""),
    ]
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("mysql://localhost/events", "cannot be kept in mysql"),
        ("sqlite://", "would lose its events"),
        ("sqlite:///{folder}/db?timeout=x", "with nothing else"),
        ("", "would lose its events"),
        ("postgresql://user:secret@localhost:port/events", "cannot be read"),
        ("{folder}/missing/events.db", "unable to open.*writable folder"),
        ("{folder}/text", "not a database"),
    ],
)
def test_a_store_that_cannot_be_used_is_named(path, tmp_path, location, message):
    (tmp_path / "text").write_text("user,item\n" * 100)
    with pytest.raises(ws.WarmstartError, match=message) as raised:
        ws.load(path, store=location.format(folder=tmp_path))
    assert "secret" not in str(raised.value)
    assert (tmp_path / "text").read_text() == "user,item\n" * 100


def test_an_error_shows_no_password(path, postgres):
    with pytest.raises(ws.StoreError, match="does not exist") as raised:
        ws.load(path, store=postgres.new_database() + "x")
    assert postgres.password not in str(raised.value)


def test_reading_never_takes_a_missing_store_for_an_empty_one(store):
    with pytest.raises(ws.WarmstartError, match="there is no store at"):
        world().with_events(store)


def test_a_fit_gets_the_files_as_events_have_changed_them(path, store, tmp_path):
    ws.load(path, store=store).update(
        interactions=plays("N", "wP") + plays("a", "w", removed=True) + plays("c", "x"),
        friendships=ties("N", "bc") + ties("b", "a", removed=True),
        items=[{"item": "P", "title": "Debut", "attributes": {"genre": "jazz"}}, {"item": "z", "retired": True}],
        users=[{"user": "b", "private": True}],
        erase=["c"],
    )
    data = world().with_events(store)
    assert contents(data) == (
        {tuple(pair) for pair in ("ax", "bx", "by", "dw", "dz", "Nw", "NP")},
        {("N", "b"), ("b", "N")},
        {"P": "Debut", "w": "", "x": "", "y": "", "z": ""},
    )
    assert list(data.users) == list("Nabd") and "users erased: 1" in data.notes[-1]
    ws.fit(data, "friends").save(tmp_path / "model")
    alone = load_alone(tmp_path / "model")
    assert (alone.recommend(user="N").basis, ids(alone.recommend(user="N"))) == (["popularity"], ["x", "y"])
    assert ids(alone.recommend(where={"genre": "jazz"})) == ["P"]
    assert everything(ws.load(tmp_path / "model", store=store)) == everything(alone)


def test_a_user_who_came_back_is_an_ordinary_one_after_the_next_fit(path, tmp_path):
    ws.load(path, store=tmp_path / "db").update(erase=["b"]).update(interactions=plays("b", "z", time=ahead()))
    ws.fit(world().with_events(tmp_path / "db"), "friends").set_privacy(private=["b"]).save(tmp_path / "model")
    model = ws.load(tmp_path / "model", store=tmp_path / "db")
    assert model.recommend(friends=["b"]).basis == ["popularity"] and "z" not in ids(model.recommend(user="b"))
    assert model.update(erase=["b"]).recommend(user="b").unknown["user"] == ["b"]


def test_a_store_takes_over_the_events_that_were_saved_in_a_model(path, store, tmp_path):
    ws.load(path).update(interactions=plays("N", "z"), erase=["b", "c"]).save(tmp_path / "model")
    ws.load(path, store=store).update(interactions=plays("c", "w"))
    ws.load(tmp_path / "model", store=store)
    assert contents(world().with_events(store))[0] == {tuple(pair) for pair in ("aw", "ax", "cw", "dw", "dz", "Nz")}


def test_nothing_is_acknowledged_once_the_sqlite_file_is_deleted(path, tmp_path):
    model = ws.load(path, store=tmp_path / "db")
    (tmp_path / "db").unlink()
    with pytest.raises(ws.StoreError, match="was deleted"):
        model.update(erase=["a"])
    assert model.recommend().degraded


def test_a_fit_gets_the_weights_and_the_order_of_events(path, tmp_path):
    files = pd.DataFrame({"user": "a", "item": list("wxy"), "rating": [5, 4, 1], "time": [6, 5, 2]})
    events = plays("a", "w", weight=4.5, time=9) + plays("a", "y", rating=4, time=8) + plays("a", "z", weight=5, time=7)
    ws.load(path, store=tmp_path / "db").update(interactions=[*events, *plays("a", "P", weight=2, time=1)])
    data = ws.Dataset.load(files, min_rating=4).with_events(tmp_path / "db")
    liked = np.array([data.items[item] for item in row(data.interactions, 0)])
    assert dict(zip(liked, data.times.values, strict=True)) == {"w": 6, "x": 5, "y": 8, "z": 7}
    np.testing.assert_array_equal(data.weights.values, [4.5, 4, 4, 5])
    assert [data.items[item] for item in row(data.low_rated, 0)] == ["P"]


def test_until_holds_back_additions_but_no_removal(path, tmp_path):
    model = ws.load(path, store=tmp_path / "db")
    model.update(
        interactions=plays("N", "w", time=10) + plays("N", "x", time=11) + plays("a", "w", removed=True), erase=["b"]
    )
    interactions, _, _ = contents(world().with_events(tmp_path / "db", until=10))
    assert interactions == {tuple(pair) for pair in ("Nw", "ax", "cy", "cz", "dw", "dz")}
    assert "less 0 later events" in world().with_events(tmp_path / "db", until="20990101").notes[-1]


def test_the_commands_read_a_store(path, tmp_path, command, monkeypatch):
    files, store = write_dataset(world(), tmp_path), tmp_path / "events.db"
    assert "there is no store" in command("recommend", path, "--store", store, succeeds=False).stderr
    assert not store.exists()
    model = ws.load(path, store=store).update(interactions=plays("N", "z"), friendships=ties("M", "N"))
    printed = command("recommend", path, "--store", store, "--user", "M", "--format", "jsonl").stdout
    assert json.loads(printed) == model.recommend(user="M").to_dict() and ids(model.recommend(user="M"))[0] == "z"
    monkeypatch.setenv("WARMSTART_STORE", str(store))
    fit = "fit", files["interactions"], "--model", "friends", "--out"
    assert "would be lost" in command(*fit, store, succeeds=False).stderr
    assert "events.db: interactions: 1; friendships: 1" in command(*fit, tmp_path / "new").stderr
    assert ws.load(tmp_path / "new").recommend(user="M").items[0].item == "z"
