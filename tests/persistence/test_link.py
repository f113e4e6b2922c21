"""Which store a model belongs to, how a store is named, backups, and the files that hold users' data."""

import os
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest
from events import everything, world
from helpers import open_store, plays, write_dataset
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import warmstart as ws
from warmstart.persistence.backup import back_up, restore
from warmstart.persistence.location import Location


@pytest.fixture
def path(tmp_path):
    (tmp_path / "site").mkdir()
    ws.fit(world(), "friends").save(tmp_path / "site" / "model")
    return tmp_path / "site" / "model"


def served(path, store=None):
    """The store's file, once it holds an erasure and is closed."""
    ws.load(path, store=(store := store or path.with_name("events.db"))).update(erase=["a"]).state.store.close()
    return store


def is_erased(model):
    return model.recommend(user="a").unknown.get("user") == ["a"]


def test_a_model_finds_its_store_wherever_their_folder_is(path, tmp_path):
    served(path)
    (tmp_path / "link").symlink_to(path)
    assert is_erased(ws.load(path)) and is_erased(ws.load(tmp_path / "link"))
    assert is_erased(ws.load(path.parent.rename(tmp_path / "moved") / "model"))


def test_a_store_that_was_moved_deleted_or_mistyped_is_not_replaced_unasked(path, tmp_path):
    store = served(path)
    moved, other = store.rename(tmp_path / "moved.db"), tmp_path / "other.db"
    open_store(other, create=True)
    for given in (None, store, tmp_path / "mistyped.db", other):
        with pytest.raises(ws.WarmstartError, match=r"belongs to the store .*events.db.*--new-store"):
            ws.load(path, store=given)
    assert not store.exists() and not (tmp_path / "mistyped.db").exists()
    assert is_erased(ws.load(path, store=moved)) and is_erased(ws.load(path))
    assert not is_erased(ws.load(path, store=other, new_store=True))
    assert ws.load(path).state.store.location.path == other


def test_a_model_that_was_fitted_with_a_store_takes_that_along(path, store, tmp_path):
    ws.fit(world().with_events(served(path, store)), "friends").save(tmp_path / "next")
    elsewhere = (tmp_path / "next").rename(path.with_name("elsewhere"))
    with pytest.raises(ws.WarmstartError, match="belongs to the store"):
        ws.load(elsewhere, store=tmp_path / "new.db")
    with pytest.raises(ws.WarmstartError, match="belongs to the store"):
        ws.load(elsewhere)
    assert is_erased(ws.load(elsewhere, new_store=True)) and is_erased(ws.load(elsewhere))


def test_no_command_starts_without_the_store(path, tmp_path, command):
    served(path).unlink()
    fit = "fit", write_dataset(world(), tmp_path)["interactions"], "--model", "friends", "--out", path
    for line in (("serve", path, "--port", 0), ("recommend", path), ("privacy", path, "--out", path), fit):
        assert "--new-store" in command(*line, succeeds=False, timeout=120).stderr
    assert sorted(file.name for file in path.parent.iterdir()) == ["model", "model.store"]
    command(*fit, "--new-store")
    assert ws.load(path).state.store.location.path == path.with_name("model.db")


def test_no_store_is_made_unasked_where_that_could_not_be_recorded(path, tmp_path, monkeypatch):
    access = os.access
    monkeypatch.setattr(os, "access", lambda file, mode: file != path.parent and access(file, mode))
    with pytest.raises(ws.WarmstartError, match=r"read-only.*--new-store"):
        ws.load(path, store=tmp_path / "db")
    ws.load(path, store=tmp_path / "db", new_store=True).update(erase=["a"])
    assert is_erased(ws.load(path, store=tmp_path / "db"))


def test_a_backup_under_writes_is_whole_and_restores_to_either_store(path, store, tmp_path, postgres):
    model, acknowledged, stop = ws.load(path, store=store).update(erase=["a"]), [], threading.Event()

    def write():
        for number in count():
            model.update(interactions=plays(f"user {number}", "wx"))
            acknowledged.append(f"user {number}")
            if stop.is_set() and number >= 50:
                return

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write)
        try:
            while len(acknowledged) < 50 and not writing.done():
                stop.wait(0.01)
            before = set(acknowledged)
            back_up(path, tmp_path / "backup", store)
        finally:
            stop.set()
    writing.result()
    assert {file.name: file.stat().st_mode & 0o777 for file in (tmp_path / "backup").iterdir()} == dict.fromkeys(
        ["model", "model.db", "model.store"], 0o600
    )
    for target in (None, postgres.new_database()):
        restore(tmp_path / "backup", restored := tmp_path / f"restored {bool(target)}", target)
        again = ws.load(restored, store=target)
        users = [fact.subject for fact in again.state.events if fact.kind == "interaction"]
        assert len(before) >= 50 and before <= set(users) and len(users) == 2 * len(set(users)) and is_erased(again)
        # The first model accepts the restored store as its own, and writes go on.
        ws.load(path, store=target or f"{restored}.db").update(erase=["b"])
        assert again.recommend(user="b").unknown["user"] == ["b"]


def test_the_commands_back_up_and_restore_and_replace_nothing(path, tmp_path, command):
    store, folder = served(path), tmp_path / "backup"
    before = everything(ws.load(path))
    command("backup", path, folder)
    with pytest.raises(ws.WarmstartError, match="not an empty folder"):
        back_up(path, path.parent, None)
    with pytest.raises(ws.WarmstartError, match="holds events, which would be lost"):
        restore(folder, path, str(store))
    shutil.rmtree(path.parent)
    command("restore", folder, tmp_path / "again")
    assert everything(ws.load(tmp_path / "again")) == everything(ws.load(folder / "model")) == before


def test_a_copy_of_a_store_runs_in_wal_mode_again(path, tmp_path):
    with closing(sqlite3.connect(served(path))) as database:
        database.execute("VACUUM INTO ?", [str(tmp_path / "copy.db")])
    assert is_erased(ws.load(path, store=tmp_path / "copy.db"))
    with closing(sqlite3.connect(tmp_path / "copy.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_new_files_are_the_owners_alone(path):
    model = ws.load(path, store=f"{path}.db").update(erase=["a"])
    model.recommend_all(path.with_name("lists.csv"))
    modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.iterdir()}
    assert modes == dict.fromkeys(
        ["model", "model.db", "model.db-wal", "model.db-shm", "model.store", "lists.csv"], 0o600
    )


@pytest.mark.slow
def test_nothing_replaces_a_file_of_another_kind(path, tmp_path, command):
    store, files, model = served(path), write_dataset(world(), tmp_path), ws.fit(world(), "friends")
    data = ws.Dataset.synthetic(200, 50)
    evaluation, tuning = ws.evaluate(data, ["popularity"]), ws.tune(data, ["itemknn"], trials=1)
    writers = {"model": model.save, "lists.csv": model.recommend_all, "lists.parquet": model.recommend_all}
    writers |= {f"results.{form}": evaluation.save for form in ("txt", "json", "csv", "tex", "html")}
    writers["tuned.json"] = tuning.save
    others = {"store": store.read_bytes(), "table": files["interactions"].read_bytes()}
    for name, write in writers.items():
        write(tmp_path / name)
        write(tmp_path / name)
        others[name.partition(".")[0]] = (tmp_path / name).read_bytes()
    for name, write in writers.items():
        for content in (content for kind, content in others.items() if not name.startswith(kind)):
            (tmp_path / name).write_bytes(content)
            with pytest.raises(ws.WarmstartError, match="another kind"):
                write(tmp_path / name)
            assert (tmp_path / name).read_bytes() == content
    for line in (("fit", files["interactions"]), ("privacy", path), ("add-items", path, files["interactions"])):
        assert "another kind" in command(*line, "--out", store, succeeds=False).stderr
    assert is_erased(ws.load(path))


def test_a_connection_string_is_read_as_libpq_reads_it(path, postgres, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = postgres.new_database()
    ws.load(path, store=make_conninfo(**conninfo_to_dict(url))).update(erase=["a"])
    assert is_erased(ws.load(path, store=url)) and [file.name for file in tmp_path.iterdir()] == ["site"]
    assert not any(postgres.password.encode() in file.read_bytes() for file in path.parent.iterdir())
    with pytest.raises(ws.StoreError, match="no password supplied"):
        ws.load(path)
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    assert is_erased(ws.load(path))


@pytest.mark.parametrize("password", ["a/b", "a b#c?d", "100%", "é:x"])
def test_a_password_needs_no_percent_encoding_but_for_an_at_sign(password):
    assert Location.parse(f"postgres://ann:{password}@localhost/events").parameters == {
        "user": "ann",
        "password": password,
        "host": "localhost",
        "dbname": "events",
    }


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://warmstart:sec@ret@{server}/db",
        "postgresql://warmstart:sec/ret@{server}/db",
        "postgresql://warmstart:sec ret@{server}/db",
        "postgresql://{server}/db?password=sec@ret",
        "postgresql://{server}/db?password=sec&ret",
        "postgresql://warmstart:secret@{server}/db?nonsense=1",
        "postgresql://localhost:secret/db",
        "postgresql:/warmstart:secret@{server}/db",
        "postgresql//warmstart:secret@{server}/db",
        "jdbc:postgresql://{server}/db?password=secret",
        "warmstart:secret@{server}/db",
        "sqlite://warmstart:secret@{server}/db",
        "mysql://warmstart:secret@{server}/db",
        "host=127.0.0.1 port={port} password=sec ret",
        "host=127.0.0.1 port={port} password='secret",
        "host=127.0.0.1;password=secret port={port}",
        "host=127.0.0.1 port={port} user=warmstart,password=secret",
        "'host=127.0.0.1 port={port} dbname=secret'",
        "Server=127.0.0.1;Port={port};Password=secret",
    ],
)
def test_a_malformed_url_makes_no_file_and_shows_no_part_of_its_password(path, postgres, template, monkeypatch):
    monkeypatch.chdir(path.parent)
    url = template.format(server=f"127.0.0.1:{postgres.port}", port=postgres.port)
    with pytest.raises(ws.WarmstartError) as raised:
        ws.load(path, store=url.replace("sec", "Qx7").replace("ret", "Zk9"))
    assert "Qx7" not in str(raised.value) and "Zk9" not in str(raised.value)
    assert os.listdir() == ["model"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("read postgresql:/ann:a b/c@d@host/db: no", "read postgresql:/ann:***@host/db: no"),
        ("read postgresql://ann:123/c@host", "read postgresql://ann:***@host"),
        ("read postgresql://ann:abc/db now", "read postgresql://ann:***@ now"),
        ("'https://shop.example:8080/a' of ann@example.com", "'https://shop.example:8080/a' of ann@example.com"),
    ],
)
def test_a_message_loses_its_passwords_and_nothing_else(message, shown):
    assert str(ws.WarmstartError(message)) == shown


def test_a_url_in_the_wrong_place_shows_no_password(path, command):
    url = "postgresql://ann:Qx7/Zk9@localhost/events"
    for line in (
        ("fit", url, "--out", path),
        ("recommend", url),
        ("recommend", path, url.replace("://", "//")),
        ("recommend", path, "--store", *url.replace("/Zk9", " Zk9").split()),
        ("backup", path, url),
        ("recommend", path, "--store", "dbname=events", "password=Qx7", "Zk9"),
        ("recommend", path, "--cluster", url.replace("postgresql", "tcp")),
    ):
        printed = command(*line, succeeds=False).stderr
        assert "Qx7" not in printed and "Zk9" not in printed


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_works_or_is_refused(path, postgres, encoding):
    url = postgres.new_database(f"--encoding={encoding}", "--locale=C", "--template=template0")
    if encoding == "LATIN1":
        with pytest.raises(ws.WarmstartError, match=r"is in LATIN1.*createdb --encoding UTF8"):
            ws.load(path, store=url)
    else:
        ws.load(path, store=url).update(interactions=plays("żółw", "w"))
        assert ws.load(path, store=url).recommend(friends=["żółw"]).unknown["friends"] == []


def test_no_statement_is_prepared_since_a_pooler_would_lose_it(postgres):
    store = open_store(postgres.new_database(), create=True)
    for _ in range(20):
        store.since(0)
    with store.database.connection() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar_one() == 0


def test_a_path_keeps_its_store_whatever_model_is_put_there(path, tmp_path):
    ws.fit(world().with_events(served(path)), "friends").save(fitted := tmp_path / "fitted")
    ws.fit(world(), "friends").save(fitted)
    assert is_erased(ws.load(fitted))
    ws.fit(world(), "friends").save(tmp_path / "other")
    with pytest.raises(ws.WarmstartError, match="belongs to the store"):
        ws.load(tmp_path / "other", store=tmp_path / "other.db").save(path)
    assert is_erased(ws.load(path))


def test_a_store_that_is_missing_is_not_made_up_for_by_an_older_copy(path, tmp_path):
    ws.load(path, store=f"{path}.db").save(path)
    back_up(path, tmp_path / "backup", None)
    restore(tmp_path / "backup", path, str(tmp_path / "moved.db"))
    served(path, tmp_path / "moved.db").unlink()
    with pytest.raises(ws.WarmstartError, match=r"moved.db, which is not there"):
        ws.load(path)


def test_a_model_that_was_opened_through_a_symbolic_link_belongs_by_its_own_path_too(path, tmp_path):
    (tmp_path / "current").symlink_to(path)
    served(tmp_path / "current")
    assert is_erased(ws.load(path))
