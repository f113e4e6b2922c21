"""Adding items to a fitted model, and asking what is like an item. `test_contract.py` does both for every model."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import dataset, ids, plays

import warmstart as ws
from warmstart.models.classic.popularity import Popularity
from warmstart.models.similarity import SHRINKAGE

TASTES = {"a": "xyq", "b": "xy", "c": "zw", "d": "zw", "e": "x"}


@pytest.fixture
def model():
    titles = pd.DataFrame({"item": ["listed", "x"], "title": ["Listed", "X"]})
    return ws.fit(dataset(TASTES, {"a": "b", "idle": "c"}, items=titles), "itemknn")


def scores(answer):
    return {entry.item: entry.score for entry in answer.items}


def test_a_new_item_goes_to_people_like_its_first_users_and_not_back_to_them(crowded, model):
    assert model.add_items({"new": ["c"], 7: ["a"]}, titles={"new": "New"}) is model
    assert [(entry.item, entry.title) for entry in model.recommend(user="d", n=1).items] == [("new", "New")]
    assert scores(model.recommend(user="b"))["7"] > scores(model.recommend(user="b"))["new"]
    assert "new" not in ids(model.recommend(user="c"))
    assert ids(model.recommend(user="d", candidates=["7", "new"], exclude=["new"])) == ["7"]


def test_a_new_item_in_a_history_is_evidence_and_does_not_come_back(model):
    answer = model.add_items({"new": ["c", "d"]}).recommend(history=["new"])
    assert (sorted(ids(answer)[:2]), answer.basis, answer.unknown["history"]) == (["w", "z"], ["history"], [])
    assert "new" not in ids(answer)


def test_a_listed_item_that_nobody_had_can_be_added_and_keeps_its_title(crowded, model):
    answer = model.add_items({"listed": ["c"]}).recommend(user="d")
    assert (answer.items[0].item, answer.items[0].title) == ("listed", "Listed")
    assert ids(answer).count("listed") == 1


def test_adding_in_steps_across_a_save_equals_adding_at_once(model, tmp_path):
    model.save(tmp_path / "model")
    ws.load(tmp_path / "model").add_items({"n2": ["a"]}, titles={"n2": "Two"}).save(tmp_path / "model")
    in_steps = ws.load(tmp_path / "model").add_items(dataset({"c": ["n1", "n2"], "a": ["n2"]}))
    model.add_items({"n1": np.array(["c"]), " n2": {"a", "c"}}, titles={"n2": "Two"})
    assert in_steps.recommend(user="e") == model.recommend(user="e")
    assert in_steps.describe()["added_items"] == 2


def test_counting_models_count_a_new_items_users():
    data = dataset(TASTES)
    assert scores(ws.fit(data, "popularity").add_items({"new": list("abcd")}).recommend(n=2)) == {"new": 4, "x": 3}
    assert (
        int(scores(ws.fit(data, "friends").add_items({"new": list("acd")}).recommend(friends=list("bcd")))["new"]) == 2
    )


def test_what_cannot_be_used_is_named_and_the_rest_is_added(model):
    with pytest.warns(ws.WarmstartWarning) as seen:
        model.add_items({"x": ["c"], "lost": ["idle"], "new": ["ghost", "c"]})
    trained, strangers = (str(each.message) for each in seen)
    assert "fitted on stay as they are: 'x'" in trained
    assert "count as new users: 'ghost'" in strangers
    assert set(ids(model.recommend(user="d"))) == {"new", "lost", "x", "y", "q", "listed"}


@pytest.mark.filterwarnings("ignore:users whom the model does not know")
@pytest.mark.parametrize("name", ["friends", "itemknn"])
def test_adding_items_gives_what_the_same_events_give(name):
    audiences = {"new": ["a", "b", "joined"], "lost": ["ghost"], "bare": []}
    added, updated = (
        ws.fit(dataset(TASTES, {"a": "b"}), name).update(interactions=plays("joined", "zw")) for _ in "12"
    )
    added.add_items(audiences, titles={"bare": "Bare"})
    rows = [event for item, users in audiences.items() for user in users for event in plays(user, [item])]
    updated.update(interactions=rows, items=[{"item": "bare", "title": "Bare"}])
    queries = [
        {key: value} for user in [*TASTES, "joined", "ghost"] for key, value in (("user", user), ("friends", [user]))
    ]
    assert list(added.recommend_many(queries)) == list(updated.recommend_many(queries))
    assert added.describe() == updated.describe() and added.describe()["added_items"] == 3


@pytest.mark.parametrize(
    ("items", "titles", "message"),
    [
        ({}, None, "no items"),
        ({"x": ["c"]}, None, "nothing was added.*'x'"),
        ({"new": "ab"}, None, r"must be a list of IDs, such as \['ab'\]"),
        ({"new": ["a"], "": ["a"]}, None, "empty ID"),
        ({"new": [1.5]}, None, "not a whole number"),
        ({"\udcff": ["a"]}, None, "not valid text"),
        ({"new": ["a"]}, {"new": "\udcff"}, "not valid text"),
        ("new.csv", None, "Dataset.load"),
        ({"new": ["a"]}, ["New"], "titles must map"),
    ],
)
def test_bad_additions_are_refused_and_change_nothing(model, items, titles, message):
    before = model.recommend(user="e")
    with pytest.raises(ws.WarmstartError, match=message):
        model.add_items(items, titles=titles)
    assert model.recommend(user="e") == before


def test_similar_items_share_users_and_few_users_count_for_less(model):
    answer = model.similar_items("y")
    assert scores(answer) == pytest.approx({"x": 2 / np.sqrt(6) * 3 / 8})
    assert answer.basis == ["item"]
    assert ids(model.add_items({"new": ["c", "d"]}).similar_items("new")) == ["w", "z"]


@pytest.mark.parametrize(("item", "message"), [("nope", "no user of"), ("listed", "add-items"), (1.5, "whole number")])
def test_an_item_without_users_has_nothing_like_it(model, item, message):
    with pytest.raises(ws.WarmstartError, match=message):
        model.similar_items(item)


def test_the_commands_add_in_place_and_list_what_is_similar(model, command, tmp_path):
    path, rows, titles = tmp_path / "model", tmp_path / "new.csv", tmp_path / "titles.csv"
    model.save(path)
    rows.write_text("user,item\nc,new\nd,new\nghost,new\n")
    titles.write_text("item,title\nnew,=New\nx,Old\n")
    result = command("add-items", path, rows, "--items", titles, "--out", path)
    assert "'ghost'" in result.stderr
    assert "Items added: 1 now, 1 since the fit" in result.stderr
    listed = json.loads(command("similar", path, "z", "--format", "jsonl").stdout)["items"]
    assert [(entry["item"], entry["title"]) for entry in listed] == [("w", None), ("new", "=New")]
    assert "'=New" in command("similar", path, "z", "--format", "csv").stdout
    assert "would be lost" in command("add-items", path, rows, "--out", rows, succeeds=False).stderr


def test_a_new_item_is_never_offered_to_somebody_who_rated_it_low(model, tmp_path):
    rows = pd.DataFrame({"user": ["c", "d", "ghost"], "item": "new", "rating": [5, 1, 1]})
    model.add_items(ws.Dataset.load(rows, min_rating=4)).add_items({"newer": ["c"]}).save(tmp_path / "model")
    assert ids(ws.load(tmp_path / "model").recommend(user="d", candidates=["new", "newer"])) == ["newer"]


@pytest.fixture(
    scope="module",
    params=[
        "itemknn",
        "ease",
        "mf:epochs=12,patience=0",
        "ptgnn:epochs=8,patience=0",
        "ranker:quality=fast,episodes=1000,trees=8",
    ],
)
def saved(request, community, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    ws.fit(community, request.param).save(path)
    return path


def test_items_with_one_user_do_not_crowd_the_lists(saved, community):
    model = ws.load(saved).add_items({f"new{user}": [community.users[user]] for user in range(0, 500, 25)})
    answers = model.recommend_many({"user": community.users[user]} for user in range(1, 500, 5))
    assert np.mean([item.startswith("new") for answer in answers for item in ids(answer)]) < 0.02


def test_an_added_twin_finds_its_original(saved, community):
    audiences = community.audiences
    originals = {community.items[item]: audiences[[item]].indices for item in np.argsort(-community.popularity)[:20]}
    twins = {f"twin of {item}": [community.users[user] for user in users] for item, users in originals.items()}
    model = ws.load(saved).add_items(twins)
    for item in originals:
        # Without the discount for few users, which lets a far more popular lookalike come first.
        users = {other: community.popularity[community.items.find(other)] for other in community.items}
        similar = scores(model.similar_items(f"twin of {item}", n=50))
        cosines = {other: score * (1 + SHRINKAGE / users[other]) for other, score in similar.items() if other in users}
        assert item in sorted(cosines, key=cosines.get)[-3:]


def test_a_models_mask_fits_its_scores_after_items_are_added():
    class Masking(Popularity):
        falls_back, uses = False, ("history",)

        def score(self, queries):
            return super().score(queries) * [request.eligible for request in queries.requests]

    model = ws.fit(dataset({"a": "xy", "b": "y"}), Masking).update(items=[{"item": "new"}])
    assert ids(model.recommend(history=["y"]))[0] == "x"


def test_the_models_threshold_applies_to_added_ratings():
    def rated(item, **options):
        return ws.Dataset.load(pa.table({"user": ["a", "b"], "item": [item] * 2, "rating": [5, 1]}), **options)

    model = ws.fit(rated("x", min_rating=4), "popularity").add_items(rated("new"))
    assert scores(model.recommend()) == {"x": 1, "new": 1} and not model.recommend(user="b").items
