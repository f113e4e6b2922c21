import numpy as np
import pandas as pd
import pytest
from helpers import dataset, ids
from own_model import Alphabetical, Broken

import warmstart as ws


@pytest.fixture(scope="module")
def data():
    return dataset({1: "abc", 2: "bcd", 3: "ce", 4: "cef", 5: "e"}, {1: [2, 3]})


def test_popularity_counts_users_and_breaks_ties_by_id(data):
    answer = ws.fit(data, "popularity").recommend()
    assert [(entry.item, entry.score) for entry in answer.items] == list(zip("cebadf", [4, 3, 2, 1, 1, 1], strict=True))


def test_friends_counts_friends_and_breaks_ties_by_popularity(crowded, data):
    model = ws.fit(data, "friends")
    answer = model.recommend(friends=[1, 2])
    assert [(entry.item, int(entry.score)) for entry in answer.items] == list(
        zip("cbadef", [2, 2, 1, 1, 0, 0], strict=True)
    )
    assert ids(model.recommend(user=1)) == ["e", "d", "f"]


def test_ids_in_a_query_are_read_as_in_a_table(data):
    model = ws.fit(data, "friends")
    for friends in ([1, 2], [" 1 ", 2.0], np.array([1, 2]), pd.Series(["1", "2"]), {1, 2}, range(1, 3)):
        assert model.recommend(friends=friends, n=np.int64(3)) == model.recommend(friends=["1", "2"], n=3.0)
    assert model.recommend(friends=["01", "\ud800"]).unknown["friends"] == ["01", "\ud800"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"n": 0}, "n must be a whole number of at least 1"),
        ({"n": True}, "n must be"),
        ({"n": 2.5}, "n must be"),
        ({"friends": "275"}, r"must be a list of IDs, such as \['275'\]"),
        ({"history": [1.5]}, "1.5 in history is not a whole number"),
        ({"user": ["1"]}, "is not an ID"),
        ({"freinds": []}, "Did you mean 'friends'"),
        (["1"], "a query is an object"),
    ],
)
def test_a_bad_query_is_explained(data, query, message):
    with pytest.raises(ws.WarmstartError, match=message):
        list(ws.fit(data, "popularity").recommend_many([query]))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("spg", {}, "Did you mean 'sgp'"),
        ("sgp", {"dimm": 3}, "Did you mean 'dim'"),
        ("sgp:distill=fast", {}, "distill cannot be 'fast'.*'aligned'"),
        ("sgp:literal", {}, "KEY=VALUE"),
        ("sgp:seed=1", {}, "--seed"),
        ("sgp", {"dim": 1}, "at least 2"),
        ("mf", {"learning_rate": "nan"}, "finite"),
        ("mf", {"seed": -1}, "seed must be"),
        ("popularity", {"epochs": 3}, "there are none to set"),
        ("no.such:Model", {}, "cannot import"),
        ("json:loads", {}, "is not a model"),
    ],
)
def test_a_bad_model_or_option_is_explained(data, model, options, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.fit(data, model, **options)


def test_a_low_rated_item_teaches_nothing_and_never_returns_to_that_user(tmp_path):
    ratings = pd.DataFrame({"user": list("aabc"), "item": list("xyyz"), "rating": [5, 1, 4, 4]})
    ws.fit(ws.Dataset.load(ratings, min_rating=4), "popularity").save(tmp_path / "model")
    model = ws.load(tmp_path / "model")
    assert [entry.score for entry in model.recommend().items] == [1, 1, 1]
    assert ids(model.recommend(user="a")) == ["z"]


def test_an_answer_converts_to_a_frame(data):
    model = ws.fit(data, "popularity")
    assert model.recommend(n=1).to_frame().to_dict("records") == [{"item": "c", "score": 4, "title": None}]
    assert list(model.recommend(candidates=[]).to_frame()) == ["item", "score", "title"]


def test_a_model_from_outside_is_fitted_saved_and_loaded_only_by_name(crowded, data, tmp_path):
    ws.fit(data, "own_model:Alphabetical:backwards=true").save(tmp_path / "model")
    with pytest.raises(ws.WarmstartError, match="name it with --model"):
        ws.load(tmp_path / "model")
    assert ids(ws.load(tmp_path / "model", model=Alphabetical).recommend(history=["e"], n=3)) == ["f", "d", "c"]


def test_scores_that_are_not_finite_are_refused(data):
    with pytest.raises(ws.WarmstartError, match="one finite score"):
        ws.fit(data, Broken).recommend(history=["a"])
