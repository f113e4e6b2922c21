"""One person's items stay theirs: what friends, a history and similar items may reveal, under default settings."""

from copy import deepcopy

import pandas as pd
import pytest
from helpers import brief, contents, dataset, ids, list_rows, plays, ties
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws

SECRETS = [f"secret{number}" for number in range(4)]
ALL = 10**6
pytestmark = pytest.mark.filterwarnings("ignore:under 100 users")


@pytest.fixture(scope="module")
def data(community):
    """The community with three more people, who have some of its less popular bands, and some rare items."""
    pairs, friendships, _ = contents(community)
    bands = [community.items[item] for item in community.popularity.argsort()[100:112]]
    own = {"vic": [*SECRETS, "pair", "both", *bands[:4]], "wes": ["pair", "both", *bands[3:8]], "xia": ["other"]}
    rows = [*sorted(pairs), *((user, item) for user, items in own.items() for item in items)]
    friends = pd.DataFrame([*sorted(friendships), ("vic", "ada1")], columns=["user", "friend"])
    return ws.Dataset.load(pd.DataFrame(rows, columns=["user", "item"]), friends), bands


@pytest.fixture(scope="module", params=["ranker", "friends", "itemknn", "userknn", "ials", "sgp"])
def model(request, data):
    return ws.fit(data[0], request.param, **brief(request.param, 3))


def places(answer, items):
    return {entry.item: (place, entry.score) for place, entry in enumerate(answer.items) if entry.item in items}


def rare(data):
    return {item for item, users in zip(data.items, data.popularity, strict=True) if users < 3}


def test_a_reason_names_no_friend_and_counts_no_fewer_than_three():
    model = ws.fit(dataset({"a": "xyz", "b": "xy", "c": "x", "d": "xyz", "e": "z"}), "friends")
    reasons = {each.item: each.reason for each in model.recommend(friends=list("abc"), explain=True).items}
    assert reasons == {
        item: ws.Reason(count, None, [], [], popular=item == "x") for item, count in {"x": 3, "y": 0, "z": 0}.items()
    }
    named = model.set_privacy(name_friends=True).recommend(friends=list("abc"), explain=True).items
    assert [each.reason.friends for each in named] == [["a", "b", "c"], ["a", "b"], ["a"]]


@pytest.mark.parametrize("history", [[], ["band007", "band100"]])
def test_a_rare_item_has_one_place_and_one_score_whoever_the_friends_are(model, data, history):
    owner, other = (model.recommend(friends=[friend], history=history, n=ALL) for friend in ("vic", "ben1"))
    assert "friends" in owner.basis and ids(owner) != ids(other)
    assert places(owner, rare(data[0])) == places(other, rare(data[0]))
    assert set(ids(owner)[-len(rare(data[0])) :]) == rare(data[0]) > {*SECRETS, "pair"}


def test_neither_candidates_nor_diversity_nor_a_stored_friendship_shows_whose_a_rare_item_is(model, data):
    asked = {"candidates": rare(data[0]), "n": ALL, "diversity": 0.7, "explain": True}
    assert model.recommend(friends=["vic"], **asked).items == model.recommend(friends=["ben1"], **asked).items
    live = deepcopy(model).update(friendships=ties("spy", ["vic"]) + ties("guest", ["ben1"]))
    assert live.recommend(user="spy", **asked).items == live.recommend(user="guest", **asked).items


def test_a_site_whose_activity_is_public_can_lift_the_limit(model):
    public = deepcopy(model).set_privacy(name_friends=True)
    owner, other = (places(public.recommend(friends=[friend], n=ALL), SECRETS) for friend in ("vic", "ben1"))
    assert owner[SECRETS[0]][0] < other[SECRETS[0]][0]


def test_the_people_who_have_an_item_are_counted_as_they_are_now():
    model = ws.fit(dataset({"a": "xy", "b": "xz", "c": "xz", "d": "z"}), "friends")

    def gaining():
        return {entry.item for entry in model.recommend(friends=["a"]).items if entry.score >= 1}

    assert gaining() == {"x"}
    model.update(interactions=plays("M", "yP") + plays("N", "yP") + plays("a", "P"))
    assert gaining() == {"x", "y", "P"}
    model.update(interactions=plays("M", "P", removed=True), erase=["b"])
    assert gaining() == {"y"}


def test_items_are_alike_only_through_two_people_who_are_not_erased(model, data):
    assert ids(model.similar_items(SECRETS[0], n=ALL)) == []
    assert set(ids(model.similar_items("pair", n=ALL))) == {"both", data[1][3]}
    assert ids(deepcopy(model).update(erase=["wes"]).similar_items("pair", n=ALL)) == []
    assert ids(deepcopy(model).update(interactions=plays("wes", ["both"], removed=True)).similar_items("pair")) == [
        data[1][3]
    ]
    assert not set(SECRETS) & set(ids(model.similar_items(data[1][0], n=ALL)))


def test_an_erased_user_has_no_part_in_a_similarity():
    tastes = {"a": "xy", "b": "xy", "c": "xz", "d": "xz"}
    live = ws.fit(dataset(tastes | {"gone": "xz"}), "itemknn").update(erase=["gone"])
    assert live.similar_items("x") == ws.fit(dataset(tastes), "itemknn").similar_items("x")


def test_a_history_of_one_persons_item_says_nothing_about_their_others(model):
    for more in ({}, {"history": ["band007"]}, {"friends": ["ben1"]}):
        spying = more | {"history": [*more.get("history", ()), SECRETS[0]]}
        assert model.recommend(**spying, n=ALL).items == model.recommend(**more, exclude=SECRETS[:1], n=ALL).items
    live = deepcopy(model).update(interactions=plays("spy", SECRETS[:1]))
    assert live.recommend(user="spy").basis == live.recommend(friends=["spy"]).basis == ["popularity"]


def test_a_history_of_two_peoples_item_leads_only_to_what_both_have(model, data):
    if "history" not in model.describe()["uses"]:
        pytest.skip("it does not use a history")
    listed, shared = ids(model.recommend(history=["pair"], n=ALL)), {"both", data[1][3]}
    assert set(listed[:2]) == shared
    assert listed[2:] == ids(model.recommend(exclude=["pair", *shared], n=ALL))
    assert deepcopy(model).update(erase=["wes"]).recommend(history=["pair"]).basis == ["popularity"]


@pytest.mark.parametrize("name", ["ranker", "itemknn", "ials"])
@pytest.mark.parametrize("mark", [{"erase": ["ann"]}, {"users": [{"user": "ann", "private": True}]}])
def test_a_history_that_reaches_few_people_leads_to_nothing_that_only_one_of_them_has(name, mark):
    tastes = {f"fan{n}": "XY" for n in range(12)} | {f"other{n}": "pq" + "abc" * (n < 3) for n in range(9)}
    model = ws.fit(dataset(tastes | {"ann": "Xabc"}), name).update(**mark)
    assert "".join(ids(model.recommend(history=["X"]))) == "Ypqabc"


def test_an_item_of_one_person_does_not_rise_with_their_other_items(model, data):
    with_theirs, without = (model.recommend(history=history, n=ALL) for history in (data[1][:3], data[1][8:11]))
    assert [place for place, _ in places(with_theirs, SECRETS).values()] == [
        place for place, _ in places(without, SECRETS).values()
    ]


def test_a_trained_user_who_shares_a_rare_item_learns_nothing_of_its_other_owner():
    crowd = {f"user{number}": "pq" for number in range(6)}
    for name in ("ranker", "itemknn", "ials"):
        model = ws.fit(dataset(crowd | {"vic": "sxy", "wes": "x", "xia": "y", "spy": "s"}), name)
        assert model.recommend(user="spy") == model.recommend(exclude=["s"])


def test_the_file_of_all_users_keeps_to_the_limits(model, data, tmp_path):
    users = ["ada1", "ben1", "vic", "wes", "xia"]
    candidates = [*rare(data[0]), *data[1][:5]]
    live = deepcopy(model).update(erase=sorted(set(data[0].users) - {*users, *list(data[0].users)[::8]}))
    live.recommend_all(tmp_path / "lists.parquet", n=4, candidates=candidates)
    rows = [row for row in pd.read_parquet(tmp_path / "lists.parquet").values.tolist() if row[0] in users]
    assert [row[:4] for row in rows] == [row[:4] for row in list_rows(live, users, n=4, candidates=candidates)]


TASTES = st.dictionaries(st.sampled_from("abcdefg"), st.sets(st.sampled_from("stuvwxyz"), min_size=1), min_size=2)


@given(TASTES, st.sampled_from(["friends", "itemknn", "userknn"]), st.sets(st.sampled_from("stuvwxyz"), max_size=2))
def test_the_order_of_rare_items_never_depends_on_the_friends(tastes, name, history):
    data = dataset({user: sorted(items) for user, items in tastes.items()})
    model, few = ws.fit(data, name), rare(data)
    alone = [item for item in ids(model.recommend(history=history)) if item in few]
    for friend in tastes:
        assert [item for item in ids(model.recommend(friends=[friend], history=history)) if item in few] == alone


@pytest.mark.filterwarnings("ignore:under 100 users")
@pytest.mark.parametrize("name", ["ranker", "recentknn", "friends"])
def test_repeats_do_not_show_which_rare_items_a_friend_has(name):
    crowd = {f"c{number}": "pqrabc" for number in range(30)}
    model = ws.fit(dataset(crowd | {"vic": "Xabc", "wes": "Yabc", "spy": "XYp"}, {"c0": ["c1"]}), name)
    for query in ({"history": ["X", "Y"]}, {"user": "spy"}):
        first, second = (
            model.recommend(friends=[friend], candidates=["X", "Y"], repeats=True, **query) for friend in ("vic", "wes")
        )
        assert first.items == second.items and len(first.items) == 2


def test_a_reason_counts_friends_of_friends_from_three_and_never_a_private_one():
    likes = {"a": "w", "b": "xy", "c": "xy", "d": "x"} | dict.fromkeys("efghi", "wz")
    model = ws.fit(dataset(likes, {"a": "bcd"}), "friends")

    def counts():
        return {each.item: each.reason.circle_count for each in model.recommend(friends=["a"], explain=True).items}

    assert counts() == {"w": 0, "x": 3, "y": 0, "z": 0}
    model.set_privacy(private=["d"])
    assert not any(counts().values())
