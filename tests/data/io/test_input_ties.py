"""Only standing, positive ties count, in files as in events."""

import pandas as pd
import pytest
from helpers import contents, dataset, ties

import warmstart as ws

ROWS = pd.DataFrame({"user": [*"abcde"], "item": [*"vwxyz"]})


def friends_of_a(tmp_path, text, **options):
    (tmp_path / "ties.csv").write_text(text.replace(" ", "\n"))
    return "".join(
        sorted(b for a, b in contents(ws.Dataset.load(ROWS, tmp_path / "ties.csv", **options))[1] if a == "a")
    )


@pytest.mark.parametrize(
    ("text", "mutual", "directed"),
    [
        ("user,friend,status a,b,accepted a,c,pending a,d,Blocked a,e,declined", "b", "b"),
        ("source,target,weight a,b,1 a,c,-1 a,d,0 a,e,0.2", "be", "be"),
        (
            "follower,followee,action,created_at a,b,unfollow,2024-02-01 a,b,follow,2024-01-01 a,c,follow,2024-01-05",
            "c",
            "c",
        ),
        ("user,friend,action,time a,b,follow,3 a,b,unfollow,2 a,b,follow,1", "b", "b"),
        ("user,friend,action a,b,follow a,b,unfollow a,c,request a,c,accept", "c", "c"),
        ("user,friend,status a,b,follow b,a,blocked a,c,follow c,a,pending a,d,follow d,a,removed", "c", "cd"),
        ("user,friend,is_accepted,deleted_at a,b,t, a,c,f, a,d,t,2024-01-01", "b", "b"),
        ("user,friend,type a,b,cousin a,c,neighbour", "bc", "bc"),
        ("user,friend,type a,b,trust a,c,distrust", "b", "b"),
    ],
)
def test_which_ties_stand(tmp_path, text, mutual, directed):
    assert (friends_of_a(tmp_path, text), friends_of_a(tmp_path, text, directed=True)) == (mutual, directed)


def test_an_unknown_status_is_refused_until_it_has_a_weight(tmp_path):
    text = "user,friend,status a,b,1 a,c,2 a,d,2"
    with pytest.raises(ws.WarmstartError, match=r"unknown statuses.*'2' \(2\).*--event"):
        friends_of_a(tmp_path, text)
    assert friends_of_a(tmp_path, text, event_weights={"1": 0, "2": 1}) == "cd"
    assert friends_of_a(tmp_path, text, columns={"friends.status": ""}) == "bcd"


@pytest.mark.parametrize("directed", [False, True])
def test_events_keep_the_same_rules(directed):
    model = ws.fit(dataset(dict.fromkeys("abcde", "xy") | {"loner": "w"}, {"a": "bc"}, directed=directed), "friends")
    events = ties("b", "a", status="blocked") + ties("a", "c", weight=-1) + ties("a", "d", status="Pending")
    model.set_privacy(name_friends=True).update(friendships=events + ties("a", "e", status="accepted"))
    model.update(interactions=[{"user": user, "item": "z"} for user in "bcde"])
    for _ in range(2):
        assert model.recommend(user="a", explain=True).items[0].reason.friends == ["e"]
        model.refit()
    with pytest.raises(ws.WarmstartError, match="not a known status"):
        model.update(friendships=ties("a", "b", status="maybe"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("user,friend,status a,b,1.0 a,c,0.0", {}),
        ("user,friend,status a,b,accepted a,c,pending_approval a,d,awaiting_confirm", {}),
        ("user,friend,trusted a,b,1 a,c,-1", {}),
        ("user,friend,accepted a,b,accepted a,c,pending a,d,declined", {}),
        ("user,friend,status a,b,shared a,c,follow", {"event_weights": {"shared": 1, "follow": 0}}),
    ],
)
def test_only_the_first_of_these_ties_stands(text, options, tmp_path):
    assert friends_of_a(tmp_path, text, **options) == "b"


@pytest.mark.parametrize("directed", [False, True])
def test_time_alone_orders_a_row_and_an_event(directed, tmp_path):
    rows = pd.DataFrame(
        {"user": "a", "friend": [*"bcd"], "status": ["blocked", "accepted", "accepted"], "time": "2024-06-01"}
    )
    ws.fit(ws.Dataset.load(ROWS, rows, directed=directed), "friends").set_privacy(name_friends=True).save(
        tmp_path / "model"
    )
    events = ties("a", "b", time="2024-01-01") + ties("a", "c", removed=True, time="2024-01-01")
    model = ws.load(tmp_path / "model").update(friendships=events + ties("a", "d", removed=True, time="2024-07-01"))
    for _ in range(2):
        assert {
            friend for entry in model.recommend(user="a", explain=True).items for friend in entry.reason.friends
        } == {"c"}
        model.refit()
