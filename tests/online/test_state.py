"""`update`, without a store. `test_contract.py` tries it on every model."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import pytest
from events import ANY, TIMED, ahead, everything, world
from helpers import dataset, ids, plays, ties
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws
from warmstart.arrays import row
from warmstart.data.feedback import FeedbackRules
from warmstart.data.merging import merged

pytestmark = pytest.mark.filterwarnings("ignore:under 100 users", "ignore:.*erased users", "ignore:.*never met")


def updated(updates, data=None, name="friends"):
    model = ws.fit(data or world(), name).set_privacy(name_friends=True)
    for events in updates:
        model.update(**events)
    return model


def holders(model, **query):
    entries = model.recommend(**query, explain=True).items
    return {entry.item: "".join(entry.reason.friends) for entry in entries if entry.reason.friends}


@pytest.fixture
def model():
    return updated([])


@pytest.fixture(scope="module")
def ranker(community):
    return ws.fit(community, quality="fast", episodes=400, without="trees").set_privacy(name_friends=True)


@given(TIMED, st.randoms())
def test_neither_the_order_of_timed_events_nor_their_repeats_matter(updates, random):
    shuffled = random.sample(updates * 2, 2 * len(updates))
    assert everything(updated(shuffled)) == everything(updated(updates))


@given(ANY)
@pytest.mark.slow
def test_sending_an_event_twice_changes_nothing(updates):
    model = updated([])
    for kind, events in (pair for update in updates for pair in update.items() if pair[0] != "erase"):
        for event in events:
            before = everything(model.update(**{kind: [event]}))
            assert everything(model.update(**{kind: [event]})) == before


@given(ANY, st.sampled_from(["friends", "itemknn"]))
def test_answers_between_events_leave_nothing_stale(updates, name):
    model = updated([], name=name)
    for events in updates:
        everything(model.update(**events))
    assert everything(model) == everything(pickle.loads(pickle.dumps(model)))


@given(ANY, st.booleans(), st.sampled_from([None, 3]))
def test_friends_have_live_what_they_have_after_a_new_fit(updates, directed, min_rating):
    # Items that are new, and the friends who have only those, wait for a fit.
    updates = [
        {**each, "interactions": [e for e in each.get("interactions", ()) if e["item"].islower()]} for each in updates
    ]
    # Without an item that no friend has, equal votes for all would fall back on popularity.
    items = {"a": "wx", "b": "xy", "c": "yz", "d": "wz", "loner": "v"}
    data = dataset(items, {"a": "bc", "c": "d"}, directed=directed)
    data = replace(data, feedback=FeedbackRules(values="ratings" if min_rating else "counts", min_rating=min_rating))
    live = updated([*updates, {"interactions": plays("keeper", "wxyz")}], data)
    refitted = ws.fit(merged(data, live.state.all_events(), "events"), "friends")
    for user in "abcdNM":
        assert holders(live, user=user) == holders(refitted, user=user)
        assert set(ids(live.recommend(user=user))) == set(ids(refitted.recommend(user=user)))
        counts = {entry.item: int(entry.score) for entry in live.recommend(user=user).items if entry.score >= 1}
        assert not holders(live, user=user) or counts == {
            item: len(who) for item, who in holders(live, user=user).items()
        }


def test_a_newcomer_whose_friends_are_new_too(model):
    model.update(interactions=plays("M", "wz") + plays("L", "z"), friendships=ties("N", "ML"))
    answer = model.recommend(user="N")
    assert (ids(answer)[:2], answer.basis, answer.unknown) == (["z", "w"], ["friends"], {"friends": [], "history": []})
    assert holders(model, user="N") == {"z": "LM", "w": "M"}


@pytest.mark.parametrize("friend", ["ben1", "new"])
def test_the_ranker_gives_a_friends_vote_to_their_latest_items(ranker, community, friend):
    items = [community.items[item] for item in row(community.interactions, community.users.find("ben1"))]
    live = deepcopy(ranker).update(interactions=plays("new", items))
    last = live.recommend(friends=[friend], n=100).items[-1]
    live.update(interactions=plays(friend, [last.item]))
    (now,) = live.recommend(friends=[friend], candidates=[last.item], explain=True).items
    assert now.score > last.score and now.reason.friends == [friend]


def test_what_the_files_held_can_be_removed(model):
    assert holders(model, user="a") == {"y": "bc", "z": "c"}
    model.update(friendships=ties("c", "a", removed=True), interactions=plays("a", "x", removed=True))
    assert holders(model, user="a") == {"x": "b", "y": "b"}
    model.update(interactions=plays("b", "y", removed=True))
    assert holders(model, user="a") == {"x": "b"}


def test_a_directed_tie_goes_one_way():
    model = updated([{"friendships": ties("b", "d") + ties("c", "a", removed=True)}], world(directed=True))
    assert (holders(model, user="b"), holders(model, user="d")) == ({"w": "d", "z": "d"}, {})
    assert holders(model, user="a") == {"y": "bc", "z": "c"}


@pytest.mark.parametrize(
    "older", [99, 100, 99.5, "1970-01-01T01:01:39+01:00", datetime(1970, 1, 1, tzinfo=UTC), "1970-01-01"]
)
def test_an_older_event_never_undoes_a_later_removal(model, older):
    removals = {
        "interactions": plays("b", "y", removed=True, time=100),
        "friendships": ties("a", "c", removed=True, time=100),
    }
    model.update(**removals, items=[{"item": "z", "retired": True, "time": 100}])
    model.update(interactions=plays("b", "y", time=older), friendships=ties("c", "a", time=older))
    model.update(items=[{"item": "z", "time": older}])
    assert (holders(model, user="a"), ids(model.recommend(user="a"))) == ({}, ["y"])
    model.update(interactions=plays("b", "y", time=101))
    assert holders(model, user="a") == {"y": "b"}


def test_an_event_without_a_time_comes_after_one_from_a_clock_that_is_ahead(model):
    model.update(friendships=ties("a", "b", time=ahead())).update(friendships=ties("b", "a", removed=True))
    assert holders(model, user="a") == {"y": "c", "z": "c"}


def test_a_weight_under_the_threshold_is_seen_but_not_liked(tmp_path):
    ratings = pd.DataFrame({"user": list("abb"), "item": list("xxy"), "rating": [5, 5, 4]})
    ws.fit(ws.Dataset.load(ratings, min_rating=4), "friends").set_privacy(name_friends=True).save(tmp_path / "model")
    model = ws.load(tmp_path / "model").update(interactions=plays("N", "x", weight=4) + plays("N", "y", weight=3.5))
    assert (holders(model, friends=["N"]), ids(model.recommend(user="N"))) == ({"x": "N"}, [])


def test_items_are_added_described_and_retired(model):
    model.update(items=[{"item": "P", "title": "Debut", "attributes": {"Genre": ["Jazz", "soul"]}}])
    model.update(items=[{"item": "x", "title": "Renamed", "attributes": {"genre": "jazz"}}])
    assert [(each.item, each.title) for each in model.recommend(where={"genre": "jazz"}).items] == [
        ("x", "Renamed"),
        ("P", "Debut"),
    ]
    model.update(interactions=plays("b", "P") + plays("M", "wP"), items=[{"item": "x", "attributes": {"genre": None}}])
    assert holders(model, friends=["b", "M"], where={"genre": "jazz"}) == {"P": "Mb"}
    assert "P" not in ids(model.recommend(user="M")) + ids(model.recommend(user="b"))
    model.update(interactions=plays("L", "yP"))
    assert "P" in ids(model.recommend(user="a")) and "P" in ids(model.similar_items("y"))
    model.update(interactions=plays("L", "z"))

    model.update(items=[{"item": item, "retired": True} for item in "Px"])
    answers = (
        model.recommend(),
        model.recommend(candidates=list("Pxy")),
        model.similar_items("y"),
        model.starter_items(),
    )
    assert all(ids(answer) and not {"P", "x"} & set(ids(answer)) for answer in answers)
    assert model.update(items=[{"item": "P", "retired": False}]).recommend(candidates=["P"]).items[0].title == "Debut"


def test_the_ranker_places_an_item_that_nobody_has_by_its_words(ranker, community):
    genres = {item: title.partition("(")[2][:-1] for item, title in zip(community.items, community.titles, strict=True)}
    live = deepcopy(ranker).update(items=[{"item": genre, "title": f"({genre})"} for genre in set(genres.values())])
    for genre in sorted(set(genres.values()))[:3]:
        history = [item for item in genres if genres[item] == genre][:5]
        assert ids(live.recommend(history=history, candidates=set(genres.values())))[0] == genre
        asked = {"history": history, "candidates": set(genres.values())}
        hidden = deepcopy(live).set_privacy(name_friends=False)
        assert ids(hidden.recommend(**asked, friends=["ben1"]))[0] == genre


def test_events_and_added_items_combine(model):
    model.add_items({"P": ["a", "b"]}).update(interactions=plays("a", "P", removed=True) + plays("c", "P"))
    model.add_items({"Q": ["d"]})
    assert holders(model, friends=list("acd"), candidates=list("PQ")) == {"P": "c", "Q": "d"}


def test_an_erased_user_is_nobody_and_can_start_afresh(model):
    model.update(interactions=plays("c", "P", time=5), friendships=ties("N", "c", time=5), erase=["c"])
    model.update(interactions=plays("c", "w", time=6), friendships=ties("a", "c", time=6))
    assert holders(model, user="a") == {"y": "b"}
    assert model.recommend(user="c", friends=["c"], history=["P"]).unknown == {
        "user": ["c"],
        "friends": ["c"],
        "history": ["P"],
    }
    assert [fact.kind for fact in model.state.events] == ["erasure", "setting"]
    model.update(interactions=plays("c", "y", time=ahead()))
    assert (holders(model, friends=["c"]), holders(model, user="a"), holders(model, user="c")) == (
        {"y": "c"},
        {"y": "b"},
        {},
    )


@pytest.mark.parametrize("mark", [{"erase": ["a"]}, {"users": [{"user": "a", "private": True}]}])
def test_nobody_gets_an_erased_or_private_users_tastes_through_a_stand_in(mark):
    model = ws.fit(dataset({"a": "pqr", "b": "wxyz", "c": "wxy", "d": "wx"}), "ials", dim=2, l2=1)
    model.set_privacy(name_friends=True)
    own = ids(model.update(interactions=plays("N", "p")).recommend(friends=["N"], n=3))
    assert set(own) == set("pqr") and not set(ids(model.update(**mark).recommend(friends=["N"], n=3))) & set(own)


def test_a_stand_in_neither_lends_nor_borrows_votes_for_new_items(model):
    model.update(interactions=plays("N", "wxP") + plays("a", "Q"))
    for friend, votes in (("a", {"P": 0, "Q": 1}), ("N", {"P": 1, "Q": 0})):
        assert {
            each.item: int(each.score) for each in model.recommend(friends=[friend], candidates=list("PQ")).items
        } == votes


def test_a_removal_that_is_repeated_without_a_time_counts_from_now(model):
    model.update(friendships=ties("N", "a", removed=True, time=1)).update(friendships=ties("N", "a", removed=True))
    assert holders(model.update(friendships=ties("N", "a", time=2)), user="N") == {}


def test_an_erased_user_is_no_evidence_that_two_items_go_together():
    model = ws.fit(dataset({"a": "xy", "b": "xy", "c": "z", "d": "z"}), "itemknn")
    assert model.recommend(history=["x"], explain=True).items[0].reason.history == ["x"]
    assert model.update(erase=["a"]).recommend(history=["x"], explain=True).items[0].reason.history == []


def test_privacy_holds_for_new_friends(model):
    model.update(interactions=plays("M", "w") + plays("c", "x"), users=[{"user": "M", "private": True}])
    model.set_privacy(private=["c"])
    assert holders(model, friends=list("Mbc")) == {"x": "b", "y": "b"}
    model.update(users=[{"user": "M", "private": False}]).set_privacy(min_friends=2)
    assert (holders(model, friends=["M"]), holders(model, friends=list("Mb"))["w"]) == ({}, "M")


def test_naming_a_private_former_friend_changes_nothing():
    model = ws.fit(world(), "sbpr", dim=2, epochs=1, patience=0).set_privacy(private=["c"])
    model.update(friendships=ties("a", "c", removed=True))
    assert model.recommend(user="a", friends=["c"]) == model.recommend(user="a")


def test_an_erased_user_does_not_place_an_added_item(model):
    with pytest.warns(ws.WarmstartWarning, match="erased users are ignored: 'c'"):
        model.update(erase=["c"]).add_items({"P": ["c"]})
    assert model.recommend(user="c").unknown["user"] == ["c"] and not model.state.snapshot().support.now[-1]


def test_saving_keeps_the_events(model, tmp_path):
    model.update(
        interactions=plays("N", "wP") + plays("M", "x"), items=[{"item": "z", "retired": True}], erase=["M"]
    ).save(tmp_path / "model")
    assert everything(ws.load(tmp_path / "model")) == everything(model) != everything(updated([]))


def test_threads_each_see_their_own_events(model):
    def sign_up(user):
        model.update(interactions=plays(user, ["w", f"by {user}"]))
        return holders(model, friends=[user], n=1000)

    users = [f"user {number}" for number in range(60)]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(sign_up, users)) == [{"w": user, f"by {user}": user} for user in users]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"friendships": [{"user": "a"}]}, r"friendships\[0\].friend is missing"),
        ({"friendships": {"user": "a"}}, "friendships should be a valid list"),
        ({"friendships": [("a", "b")]}, "must be an object with keys"),
        ({"friendships": ties("a", "b", remove=True)}, "Did you mean 'removed'"),
        ({"friendships": ties("a", "b", removed="no")}, "removed should be a valid boolean"),
        ({"friendships": ties("a", "b", time="soon")}, "time is not a time: give seconds"),
        ({"friendships": ties("a", "b", weight=float("nan"))}, "weight should be a finite number"),
        ({"friendships": ties(" ", "b")}, "user must have from 1 to 256"),
        ({"friendships": ties(1.5, "b")}, "user is not a whole number"),
        ({"items": [{"item": "a\0"}]}, "item holds a NUL"),
        ({"items": [{"item": "a", "title": "\ud800"}]}, "title holds .* surrogate"),
        ({"items": [{"item": "a", "attributes": {"genre": {}}}]}, "attributes.genre should be text"),
        ({"items": [{"item": "a", "attributes": {"tags": ["b"] * 1001}}]}, "attributes.tags has over 1,000 values"),
        ({"erase": ["a" + "\u0315\u0300" * 3000]}, "has over 4,096 characters"),
        ({"friendships": ties("a", ["b" * 1001])}, "has over 1,000 characters"),
        ({"erase": "ada"}, "erase should be a valid list"),
    ],
)
def test_a_bad_event_is_named_and_none_is_taken(model, events, message):
    with pytest.raises(ws.WarmstartError, match=message):
        model.update(interactions=plays("N", "w"), **events)
    assert model.recommend(user="N").unknown["user"] == ["N"]


def test_users_whom_events_make_private_are_counted():
    model = ws.fit(dataset({"a": "xy", "b": "y"}), "popularity").update(users=[{"user": "a", "private": True}])
    assert model.describe()["privacy"]["private_users"] == 1


def test_a_second_store_keeps_the_marks_of_the_first(tmp_path):
    data = dataset({"a": "xy", "b": "y"})
    ws.fit(data, "popularity").save(tmp_path / "model")
    for store, item in (("first.db", "x"), ("second.db", "y")):
        ws.load(tmp_path / "model", store=tmp_path / store, new_store=True).update(
            items=[{"item": item, "retired": True}]
        )
        data = data.with_events(tmp_path / store)
    assert not ws.fit(data, "popularity").recommend().items
