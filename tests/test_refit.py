"""Fitting again from a model's own file and its store."""

import json
import shutil
import sqlite3
import warnings
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from events import ahead, everything, world
from helpers import contents, ids, plays, ties

import warmstart as ws
from warmstart import recommender
from warmstart.persistence import modelfile

FIXTURES = Path(__file__).parent / "fixtures"
EVENTS = {
    "interactions": plays("N", "wP") + plays("a", "w", removed=True),
    "friendships": ties("N", "b") + ties("b", "a", removed=True),
    "items": [{"item": "P", "title": "Debut", "attributes": {"genre": "jazz"}}, {"item": "z", "retired": True}],
    "users": [{"user": "d", "private": True}],
    "erase": ["c"],
}


@pytest.fixture
def path(tmp_path):
    ws.fit(world(), "ials", dim=2, seed=7).set_privacy(name_friends=True, min_friends=2).save(tmp_path / "model")
    return tmp_path / "model"


def learned(model):
    return modelfile.digest(model.fitted.model.to_arrays())


def test_a_refit_equals_a_fit_on_the_files_and_the_store_and_goes_on_following_it(path, store):
    model = ws.load(path, store=store)
    ws.load(path, store=store).update(**EVENTS)
    assert model.refit() is model
    fitted = ws.fit(world().with_events(store), "ials", dim=2, seed=7)
    assert (learned(model), model.describe(), everything(model)) == (
        learned(fitted),
        fitted.describe(),
        everything(fitted),
    )
    assert model.describe()["privacy"] == {"min_friends": 2, "name_friends": True, "private_users": 1}
    fitted.update(erase=["b"])
    assert model.recommend(user="b").unknown["user"] == ["b"]


def test_without_events_a_refit_gives_the_same_model(path, community):
    model = ws.fit(community, quality="fast", episodes=400, without="trees")
    model.save(path)
    assert learned(ws.load(path).refit()) == learned(model)


@pytest.mark.parametrize("saved_between", [False, True])
def test_without_a_store_the_models_own_events_count_and_erased_users_are_gone(path, saved_between):
    model = ws.load(path).update(**EVENTS)
    if saved_between:
        model.save(path)
        model = ws.load(path)
    model.refit().save(path)
    data = ws.load(path).fitted.data
    assert list(data.users) == list("Nabd")
    assert contents(data)[:2] == (
        {(*pair,) for pair in ("ax", "bx", "by", "dw", "dz", "Nw", "NP")},
        {(*"Nb",), (*"bN",)},
    )
    assert "z" not in ids(ws.load(path).recommend())


def test_a_user_who_came_back_keeps_only_their_later_items_through_every_refit(path):
    model = ws.load(path).update(erase=["c"]).update(interactions=plays("c", "w", time=ahead()))
    for _ in range(2):
        assert {item for user, item in contents(model.refit().fitted.data)[0] if user == "c"} == {"w"}
        assert model.state.profile("c").is_trained
    assert "c" not in list(model.update(erase=["c"]).refit().fitted.data.users)


def test_events_during_a_refit_are_kept_and_a_failed_one_changes_nothing(path, monkeypatch):
    model, fit_model = ws.load(path), recommender.fit_model

    def fit_beside_an_erasure(*arguments):
        model.update(erase=["a"])
        return fit_model(*arguments)

    monkeypatch.setattr(recommender, "fit_model", fit_beside_an_erasure)
    assert model.refit().recommend(user="a").unknown["user"] == ["a"]
    before = everything(model.update(erase=list("bcd")))
    with pytest.raises(ws.WarmstartError, match="remove every interaction"):
        model.refit()
    assert everything(model) == before


def test_a_refit_is_refused_while_the_store_does_not_answer(path, tmp_path):
    model = ws.load(path, store=tmp_path / "db")
    (tmp_path / "db").unlink()
    with pytest.raises(ws.StoreError, match="must know who is erased"):
        model.refit()


def test_a_fine_tuned_model_is_fine_tuned_again():
    model = ws.load(FIXTURES / "v1" / "sgp-fine-tuned.model")
    options, stage = model.describe()["options"], model.fitted.model.pretrained
    with pytest.warns(ws.WarmstartWarning, match="format 1"):
        model.refit()
    active = model.fitted.model.inherited_pairs.sum(axis=1) > 0
    assert model.describe()["options"] == options
    assert active.any() and (model.fitted.model.pretrained.users[active] == stage.users[active]).all()


def test_the_command_refits_a_version_1_model_in_place_and_says_what_it_lacks(tmp_path, command):
    shutil.copytree(FIXTURES / "served" / "v1", tmp_path, dirs_exist_ok=True)
    before = ws.load(path := tmp_path / "model").describe()
    for _ in range(2):
        assert "kept no times" in command("refit", path).stderr
    manifest = json.loads(command("inspect", path, "--format", "json").stdout)
    assert (manifest["format_version"], manifest["privacy"]) == (2, before["privacy"])
    assert manifest["store_revision"] == (model := ws.load(path)).state.store.since(0)[0] > 0
    assert "c" not in list(model.fitted.data.users) and model.fitted.data.popularity[model.fitted.data.items.find("P")]


def held_pairs(model):
    return {event[1:3] for event in model.state.all_events() if event.kind == "interaction"}


def test_after_a_refit_only_later_interactions_are_held_or_read_and_the_answers_are_the_same(path, store):
    model = ws.load(path, store=store).update(**EVENTS)
    model.update(interactions=plays("b", "P", type="impression"))
    model.refit().update(interactions=plays("N", "x")).save(path)
    model.update(interactions=plays("b", "P"))
    loaded = ws.load(path, store=store)
    assert held_pairs(model) == held_pairs(loaded) == {("N", "x"), ("b", "P")}
    assert sorted(loaded.state.all_events()) == sorted(model.state.all_events())
    whole = ws.Recommender(replace(loaded.fitted, store_mark=None))
    whole.state.follow(loaded.state.store, adopt=False)
    assert ("N", "w") in held_pairs(whole) and everything(whole) == everything(loaded)
    # An event that is sent again is neither taken twice nor reported as ignored.
    with warnings.catch_warnings(action="error"):
        loaded.update(interactions=plays("N", "w"))
    assert held_pairs(loaded) == held_pairs(model)
    assert loaded.update(erase=["N"]).recommend(user="N").unknown["user"] == ["N"]


@pytest.mark.parametrize("later_writes", [1, 3])
def test_a_store_that_was_restored_and_has_used_the_same_revisions_again_is_read_whole(path, tmp_path, later_writes):
    store, backup = tmp_path / "events.db", tmp_path / "backup.db"
    model = ws.load(path, store=store).update(interactions=plays("N", "w"))
    with closing(sqlite3.connect(store)) as source, closing(sqlite3.connect(backup)) as target:
        source.backup(target)
    for item in "xy":
        model.update(interactions=plays("N", item))
    model.refit().save(refitted := tmp_path / "refitted")
    other = ws.load(path, store=backup)
    for number in range(later_writes):
        other.update(interactions=plays(f"M{number}", "w"))
    other.update(interactions=[{"user": "N", "item": "y", "time": "2020-01-01"}])
    assert held_pairs(ws.load(refitted, store=backup)) >= {(f"M{number}", "w") for number in range(later_writes)}


def test_someone_who_came_back_after_an_erasure_is_still_back_after_a_refit_and_in_a_new_store(path, tmp_path):
    model = ws.load(path, store=tmp_path / "old.db").update(erase=["a"])
    model.update(interactions=plays("a", "w", time=ahead())).refit().save(path)
    with warnings.catch_warnings(action="error"):
        moved = ws.load(path, store=tmp_path / "new.db", new_store=True).update(interactions=plays("a", "x"))
    assert held_pairs(moved) == {("a", "w"), ("a", "x")}
