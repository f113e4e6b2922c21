"""The ranker aims at valuable types, and lowers what is like a dislike."""

import numpy as np
import pandas as pd
import pytest
from helpers import brief, ids, plays

import warmstart as ws

GROUPS, SIZE = 4, 15


def group(number):
    return [f"{number}-{place}" for place in range(SIZE)]


def rows_of(users, event):
    """Each user has items of two groups. `event` gives the type for an item, or None to leave it out."""
    rng = np.random.default_rng(0)
    rows = [
        (user, item, event(item, rng))
        for user in range(users)
        for number in rng.choice(GROUPS, 2, replace=False)
        for item in rng.choice(group(number), 5, replace=False)
    ]
    return pd.DataFrame(rows, columns=["user", "item", "event"])


def share(answer, items):
    return np.isin(ids(answer), items).mean()


@pytest.fixture(scope="module", params=[60, 240], ids=["fixed blend", "trained"])
def without_dislikes(request):
    with pytest.warns(ws.WarmstartWarning) if request.param < 100 else np.errstate():
        return ws.fit(ws.Dataset.load(rows_of(request.param, lambda *_: "like")), **brief("ranker"))


@pytest.mark.parametrize("history", [[], group(0)[:2] + group(1)[:2]])
def test_a_dislike_counts_where_the_data_has_none(without_dislikes, history):
    disliked = group(1)[-2:]
    before, after = (
        without_dislikes.recommend(history=history, n=15, **{key: disliked}) for key in ("exclude", "dislikes")
    )
    assert share(after, group(1)) < 0.65 * share(before, group(1)) and not set(disliked) & set(ids(after))


def test_a_stored_dislike_counts_as_a_named_one_does(without_dislikes):
    liked, disliked = group(0)[:2] + group(1)[:2], group(1)[-2:]
    without_dislikes.update(interactions=plays("new", liked))
    named = without_dislikes.recommend(user="new", dislikes=disliked).items
    without_dislikes.update(interactions=plays("new", disliked, type="dislike"))
    assert ids(without_dislikes.recommend(user="new")) == [entry.item for entry in named]


def test_a_dislike_shows_no_single_persons_items_and_counts_by_attributes():
    rows = pd.DataFrame(
        [*((user, item) for user in "abc" for item in "wxy"), ("a", "rare"), ("d", "z")], columns=["user", "item"]
    )
    items = pd.DataFrame({"item": [*"wxyz", "cold"], "genre": ["pop", "jazz", "pop", "folk", "jazz"]})
    with pytest.warns(ws.WarmstartWarning):
        model = ws.fit(ws.Dataset.load(rows, items=items))
    assert model.recommend(dislikes=["rare"]).items == model.recommend(exclude=["rare"]).items
    assert ids(model.recommend(dislikes=["cold"], candidates=[*"wxy"])) == [*"wyx"]


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    """All items are met alike, but people buy the first five of a group, view the next five, and dislike the last."""

    def event(item, rng):
        return ["purchase", "view", "dislike"][int(item.split("-")[1]) // 5 if rng.random() < 0.7 else rng.integers(3)]

    path = tmp_path_factory.mktemp("typed") / "model"
    model = ws.fit(ws.Dataset.load(rows_of(300, event)), **brief("ranker"))
    model.save(path)
    return model, ws.load(path)


@pytest.mark.parametrize(
    "query", [{}, {"history": ["0-0", "0-6"]}, {"user": 1}, {"history": ["0-0"], "dislikes": ["1-14"]}]
)
def test_purchases_come_first_and_a_saved_model_agrees(typed, query):
    answer = typed[0].recommend(n=4, **query)
    assert all(int(item.split("-")[1]) < 5 for item in ids(answer))
    assert typed[1].recommend(n=4, **query) == answer


def test_new_items_are_scored_beside_types_and_dislikes(typed):
    model = typed[1].update(interactions=[{"user": user, "item": "debut", "type": "view"} for user in range(8)])
    assert ids(model.recommend(user=20, dislikes=["0-1"], candidates=["debut"])) == ["debut"]
    assert "debut" not in ids(model.recommend(user=20, dislikes=["debut"], n=100))
