"""Reasons, privacy, filters, diversity and starter items. They are the same for every model."""

import csv
import io
import json

import pandas as pd
import pytest
from helpers import contents, dataset, ids
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws

TASTES = {"a": "xyq", "b": "xy", "c": "zw", "d": "zwy", "e": "x", "f": "zw", "g": "xy"}
ITEMS = pd.DataFrame(
    {
        "item": list("qwxyz"),
        "Genre": ["Jazz", "folk", "jazz|soul", "soul", None],
        "year": [1959, 1959, 1971, None, 1971],
    }
)
pytestmark = pytest.mark.filterwarnings("ignore:under 100 users")


@pytest.fixture(params=["ranker", "itemknn"])
def model(request, crowded):
    return ws.fit(dataset(TASTES, {"e": "abc", "a": "d"}, items=ITEMS), request.param).set_privacy(name_friends=True)


@pytest.fixture(scope="module")
def knn(community):
    return ws.fit(community, "itemknn").set_privacy(name_friends=True)


def reasons(answer):
    return {entry.item: entry.reason for entry in answer.items}


def test_reasons_name_the_friends_and_the_history_behind_an_item(model):
    query = {"friends": ["a", "b", "c", "ghost"], "history": ["x"]}
    found = reasons(explained := model.recommend(**query, explain=True))
    like = ["x"] * model.fitted.model.reads_content
    assert found["y"] == ws.Reason(2, ["a", "b"], ["x"], ["genre=soul"], like, popular=True)
    assert found["w"] == ws.Reason(1, ["c"], [], [])
    assert str(found["y"]) == "2 of your friends (a, b); goes with x; shares genre=soul" + "; like x" * len(like)
    assert ids(explained) == ids(plain := model.recommend(**query))
    assert "reason" not in plain.to_dict()["items"][0]
    assert explained.to_frame().reason.tolist() == list(map(str, found.values()))


def test_reasons_hold_only_what_the_model_used(crowded):
    data = dataset(TASTES, {"e": "abc"})
    expected = {"ranker": (2, ["x"]), "itemknn": (0, ["x"]), "friends": (2, []), "popularity": (0, [])}
    for name, evidence in expected.items():
        reason = reasons(ws.fit(data, name).set_privacy(name_friends=True).recommend(user="e", explain=True))["y"]
        assert (reason.friend_count, reason.history) == evidence


@given(st.sets(st.integers(0, 499), max_size=8), st.sets(st.integers(0, 299), max_size=5))
def test_every_reason_is_true(knn, community, friends, history):
    friends, history = [community.users[user] for user in friends], [community.items[item] for item in history]
    pairs = contents(community)[0]
    for item, reason in reasons(knn.recommend(friends=friends, history=history, explain=True)).items():
        assert reason.friends == sorted(friend for friend in friends if (friend, item) in pairs)
        for cause in reason.history:
            assert cause in history
            assert sum((user, item) in pairs and (user, cause) in pairs for user in community.users) >= 2


def test_friends_ids_can_be_withheld(model):
    answer = model.set_privacy(name_friends=False).recommend(friends=["a", "b", "g"], explain=True)
    assert (reasons(answer)["y"].friends, str(reasons(answer)["y"])) == (None, "3 of your friends")


def test_too_few_usable_friends_are_ignored_and_the_basis_says_so(model):
    model.set_privacy(min_friends=3, private=["d"])
    assert model.recommend(friends=["a", "b", "c"]).basis == ["friends"]
    for friends in (["a", "b"], ["a", "b", "b"], ["a", "b", "d"]):
        assert model.recommend(friends=friends, explain=True) == model.recommend(explain=True)
        assert model.recommend(friends=friends, history=["x"]).basis == ["history"]


def test_a_private_user_gets_lists_but_is_nobodys_friend(model, tmp_path):
    own, before = model.recommend(user="a"), model.recommend(friends=["a"])
    model.set_privacy(private=["a"]).set_privacy(min_friends=1).save(tmp_path / "model")
    model = ws.load(tmp_path / "model")
    assert model.recommend(user="a") == own
    assert model.recommend(friends=["a"]) == model.recommend()
    assert model.recommend(friends=["a", "b"], explain=True) == model.recommend(friends=["b"], explain=True)
    assert all("a" not in reason.friends for reason in reasons(model.recommend(user="e", explain=True)).values())
    assert model.set_privacy(public=["a"]).recommend(friends=["a"]) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_friends": 0}, "min_friends must be a whole number"),
        ({"name_friends": "no"}, "name_friends must be true or false"),
        ({"min_friends": 2, "private": "ab"}, r"private must be a list of IDs, such as \['ab'\]"),
        ({"private": ["a"], "public": ["a"]}, "both private and public"),
    ],
)
def test_bad_privacy_settings_change_nothing(model, settings, message):
    before = model.describe()
    with pytest.raises(ws.WarmstartError, match=message):
        model.set_privacy(**settings)
    assert model.describe() == before


def test_marking_a_stranger_private_warns(model):
    with pytest.warns(ws.WarmstartWarning, match="does not know 'ghost'"):
        assert model.set_privacy(private=["ghost", "a"]).describe()["privacy"]["private_users"] == 2


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"genre": "JAZZ"}, "qx"),
        ({"Genre": ["folk", "soul"]}, "wxy"),
        ({"genre": "jazz", "year": 1959}, "q"),
        ({"year": "1971"}, "xz"),
        ({"genre": []}, ""),
        ({}, "qwxyz"),
    ],
)
def test_a_filter_takes_any_value_of_every_attribute(model, where, expected):
    assert sorted(ids(model.recommend(friends=["a"], where=where))) == list(expected)


def test_an_unknown_value_is_reported(model):
    answer = model.recommend(where={"genre": ["polka", "folk"]})
    assert (ids(answer), answer.unknown["where"]) == (["w"], ["genre=polka"])


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ({"where": {"gnere": "jazz"}}, "Did you mean 'genre'"),
        ({"where": "genre=jazz"}, "where gives each attribute"),
        ({"where": {"year": {"over": 1960}}}, "unknown key 'over'"),
        ({"diversity": 1.5}, "from 0 to 1"),
        ({"diversity": float("nan")}, "from 0 to 1"),
        ({"explain": "yes"}, "true or false"),
    ],
)
def test_bad_controls_are_refused(model, controls, message):
    with pytest.raises(ws.WarmstartError, match=message):
        model.recommend(**controls)


def test_a_filter_without_attributes_names_the_items_file(knn):
    with pytest.raises(ws.WarmstartError, match="items file"):
        knn.recommend(where={"genre": "jazz"})


def test_added_items_keep_their_attributes(model, tmp_path):
    listed = pd.DataFrame({"item": ["n"], "genre": ["folk"], "mood": ["calm"]})
    model.add_items(dataset({"c": "n", "d": "n"}, items=listed)).add_items({"m": ["a"]}).save(tmp_path / "model")
    model = ws.load(tmp_path / "model")
    assert sorted(ids(model.recommend(where={"genre": "folk"}))) == ["n", "w"]
    answer = model.recommend(friends=["c"], history=["w"], where={"mood": "calm"}, explain=True)
    assert reasons(answer) == {"n": ws.Reason(1, ["c"], ["w"], ["genre=folk"], new=True)}


def genres(answer):
    return len({entry.title.partition("(")[2] for entry in answer.items})


def test_diversity_widens_lists_and_keeps_the_best_item_first(knn, community):
    def lists(diversity, n=10):
        return [knn.recommend(user=community.users[user], diversity=diversity, n=n) for user in range(40)]

    plain, some, much = map(lists, (0, 0.5, 1))
    assert sum(map(genres, plain)) < sum(map(genres, some)) < sum(map(genres, much))
    assert [answer.items[0] for answer in much] == [answer.items[0] for answer in plain]
    assert sorted(ids(lists(0.5, 999)[0])) == sorted(ids(lists(0, 999)[0]))
    assert knn.recommend(candidates=[], diversity=0.5, explain=True).items == []


def test_starter_items_reach_the_people_whom_the_most_popular_miss(model):
    assert ids(model.recommend(n=2)) == ["x", "y"]
    assert ids(model.starter_items(2)) == ["x", "w"]
    assert ids(model.starter_items(99, where={"genre": "jazz"})) == ["x", "q"]


def test_the_commands(command, tmp_path):
    path, items = tmp_path / "model", ITEMS.assign(item=["q", "w", "=x", "y", "z"])
    tastes = {user: [item.replace("x", "=x") for item in liked] for user, liked in TASTES.items()}
    ws.fit(dataset(tastes, items=items), "itemknn").set_privacy(name_friends=True).save(path)
    ask = "recommend", path, "--friend=a", "--friend=b", "--friend=g", "--explain", "--where", "genre=soul"
    assert "3 of your friends (a, b, g)" in command(*ask).stdout
    command("privacy", path, "--out", path, "--private", "g", "--no-name-friends", "--min-friends", "2")
    rows = list(csv.DictReader(io.StringIO(command(*ask, "--format", "csv", "--diversity", "0.5").stdout)))
    assert {row["item"]: row["reason"] for row in rows} == {"'=x": "popular", "y": "popular"}
    queries = '{"friends": ["a"]}\n{"explain": false}'
    printed = command("recommend", path, "--queries", "-", "--explain", "--format", "jsonl", input=queries).stdout
    answers = list(map(json.loads, printed.splitlines()))
    assert [(answer["basis"], "reason" in answer["items"][0]) for answer in answers] == [
        (["popularity"], True),
        (["popularity"], False),
    ]
    late = command("recommend", path, "--queries", "-", input="{}\n" * 600 + '{"where": {"size": 1}}', succeeds=False)
    assert (late.stdout, "unknown attribute 'size'" in late.stderr) == ("", True)
    starters = command("starters", path, "-n", "1", "--where", "genre=folk", "--format", "jsonl").stdout
    assert json.loads(starters)["items"][0]["item"] == "w"


def test_diversity_gives_no_credit_to_an_item_that_nobody_has():
    model = ws.fit(dataset(TASTES, items=pd.DataFrame({"item": [*"qwxyz", "blank"]})), "itemknn")
    assert ids(model.recommend(history=["q"], diversity=1))[-1] == "blank"


def test_a_new_item_in_the_items_table_is_added_without_users(model):
    model.add_items(dataset({"c": "n"}, items=pd.DataFrame({"item": ["n", "cold", "x"], "genre": "ska"})))
    assert set(ids(model.recommend(where={"genre": "ska"}))) == {"n", "cold"}
