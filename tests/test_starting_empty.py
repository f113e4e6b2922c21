import pandas as pd
import pytest
from helpers import ids, plays

import warmstart as ws

ITEMS = pd.DataFrame({"item": [f"i{n}" for n in range(30)], "genre": ["jazz", "folk", "soul"] * 10})


def test_without_a_catalogue_every_list_is_empty_and_events_then_fill_it(tmp_path):
    ws.fit(ws.Dataset.empty()).save(tmp_path / "model")
    model = ws.load(tmp_path / "model")
    rules = {"where": {"price": {"max": 3}}, "at_most": {"brand": 1}, "explore": 0.5, "diversity": 0.5, "explain": True}
    for query in ({}, {"user": "a", "friends": ["b"], "history": ["x"], "interests": ["jazz"]}, rules):
        assert model.recommend(**query).items == []
    assert model.starter_items().items == [] and model.starter_interests() == {}
    assert ids(model.refit().update(items=[{"item": "x", "title": "X"}]).recommend()) == ["x"]
    model.update(interactions=[*plays("a", "yz"), *plays("b", "y")], friendships=[{"user": "c", "friend": "a"}])
    for _ in range(2):
        assert ids(model.recommend(user="c", exclude=["x"], explain=True, diversity=0.5)) == ["y", "z"]
        assert sorted(ids(model.recommend(user="b", explain=True))) == ["x", "z"]
        model.refit()
    assert ids(model.update(erase=["a", "b"]).refit().recommend(user="a")) == ["x", "y", "z"]


def test_content_then_counts_then_histories_order_the_catalogue():
    model = ws.fit(ws.Dataset.empty(ITEMS))
    folk = set(ITEMS.item[ITEMS.genre == "folk"])
    assert len(model.recommend().items) == len(model.starter_items().items) == 10
    assert set(ids(model.recommend(interests={"genre": ["folk"]}))) == folk
    assert set(ids(model.recommend(history=["i1"], n=9))) == set(ids(model.similar_items("i1"))) == folk - {"i1"}
    assert set(ids(model.update(interactions=plays("first", ["i0"])).recommend(interests=["folk"]))) == folk
    assert ids(model.recommend())[0] == "i0"
    people = {f"u{n}": ["i5", *(["i7", "i9"] if n % 2 else ["i6", "i8"])] for n in range(60)}
    model.update(interactions=[each for user, items in people.items() for each in plays(user, items)])
    assert ids(model.recommend())[0] == "i5"
    assert ids(answer := model.recommend(history=["i7"], exclude=["i5"]))[0] == "i9" and answer.basis == ["history"]


def test_only_the_ranker_starts_empty_and_init_replaces_nothing(command, tmp_path):
    with pytest.raises(ws.WarmstartError, match="Only the ranker starts without any"):
        ws.fit(ws.Dataset.empty(ITEMS), "itemknn")
    (path := tmp_path / "model").touch()
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    assert "with 30 items" in command("init", path, "--items", tmp_path / "items.csv", "--event", "glance=0.1").stderr
    assert "would be lost" in command("init", path, succeeds=False).stderr
    assert ids(ws.load(path).update(interactions=plays("a", ["i9"], type="glance")).recommend())[0] == "i9"


def test_a_history_of_the_only_item_with_its_words():
    model = ws.fit(ws.Dataset.empty(pd.DataFrame({"item": ["x", "y"], "title": ["First", "First aid"]})))
    assert ids(model.recommend(history=["x"], explain=True)) == ["y"]
