"""A guest logs in, and is one person with their account from then on."""

import pytest
from helpers import contents, dataset, ids, open_store, plays, ties
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws

LOGIN = [{"user": "guest", "into": "ann"}]
TASTES = {"ann": "w", "bob": "wxyz", "cat": "wxyzv", "dan": "uv"}


def fitted(with_guest):
    friends = {"cat": ["dan"]} | ({"guest": ["bob"]} if with_guest else {})
    return ws.fit(dataset(TASTES | ({"guest": "x"} if with_guest else {}), friends), "friends").set_privacy(
        name_friends=True
    )


@pytest.fixture(params=["in the files", "in events"])
def opened(request, store, tmp_path):
    fitted(request.param == "in the files").save(tmp_path / "model")
    model = ws.load(tmp_path / "model", store=store)
    if request.param == "in events":
        model.update(interactions=plays("guest", "x", time=1), friendships=ties("guest", ["bob"], time=1))
    return model, lambda: ws.load(tmp_path / "model", store=store)


def named_friends(model, user):
    return {friend for each in model.recommend(user=user, explain=True).items for friend in each.reason.friends}


@pytest.mark.filterwarnings("error")
def test_history_friends_and_late_events_follow_the_guest(opened):
    model, reopen = opened
    follower = reopen()
    model.update(merge=LOGIN).update(merge=LOGIN, interactions=plays("guest", "y", type="dislike", time=2))
    model.update(interactions=plays("ann", "u"))
    for each in (model, follower, reopen(), reopen().refit()):
        assert set(ids(each.recommend(user="ann"))) == {"z", "v"}
        assert each.recommend(user="guest") == each.recommend(user="ann")
        assert (named_friends(each, "ann"), named_friends(each, "bob")) == ({"bob"}, {"ann"})
        assert each.state.snapshot().support.now[each.fitted.data.items.find("x")] == 3
    assert "guest" not in list(model.refit().fitted.data.users)


@pytest.mark.parametrize("erased", ["ann", "guest"])
def test_an_erasure_takes_both(opened, erased, store, tmp_path):
    model, reopen = opened
    follower = reopen()
    model.update(merge=LOGIN).update(erase=[erased])
    with pytest.warns(ws.WarmstartWarning, match="ignored: 2"):
        model.update(merge=LOGIN, interactions=plays("guest", "x"))
    for each in (model, follower, reopen(), reopen().refit()):
        assert each.recommend(friends=["ann", "guest"]).unknown["friends"] == ["ann", "guest"]
        assert named_friends(each, "bob") == set()
    model.save(tmp_path / "saved")
    assert b"guest" not in (tmp_path / "saved").read_bytes()
    assert not any({"ann", "guest"} & {event.subject, event.object} for event in open_store(store).since(0)[1])


@pytest.mark.parametrize(
    ("guest", "ann", "is_private"), [(True, False, True), (False, True, True), (False, False, False)]
)
def test_private_wins(guest, ann, is_private):
    model = fitted(True).update(users=[{"user": "ann", "private": ann}])
    model.update(users=[{"user": "guest", "private": guest}]).update(merge=LOGIN)
    assert model.state.profile("ann").private == model.refit().state.profile("ann").private == is_private


def test_a_guest_cannot_join_a_second_account_but_an_account_can_be_merged(opened):
    model, reopen = opened
    model.update(merge=LOGIN)
    with pytest.raises(ws.WarmstartError, match="merged into another user already"):
        reopen().update(merge=[{"user": "guest", "into": "dan"}], interactions=plays("dan", "z"))
    model.update(merge=[{"user": "ann", "into": "eve"}, {"user": "eve", "into": "guest"}, *LOGIN])
    for each in (model, reopen(), reopen().refit()):
        assert set(ids(each.recommend(user="eve"))) == set(ids(each.recommend(user="guest"))) == {*"yzuv"}
        assert set(ids(each.recommend(user="dan"))) == {*"wxyz"}


PEOPLE, TIMES = st.sampled_from(["guest", "ann", "bob", "new"]), st.integers(1, 4)
INTERACTIONS = st.fixed_dictionaries(
    {
        "user": PEOPLE,
        "item": st.sampled_from("uxyz"),
        "time": TIMES,
        "type": st.sampled_from(["like", "unlike", "dislike"]),
    }
)
FRIENDSHIPS = st.fixed_dictionaries({"user": PEOPLE, "friend": PEOPLE, "time": TIMES, "removed": st.booleans()})


@given(st.lists(INTERACTIONS, max_size=8), st.lists(FRIENDSHIPS, max_size=5), st.randoms(use_true_random=True))
def test_a_merge_at_any_moment_is_as_if_the_account_had_done_it_all(interactions, friendships, random):
    def renamed(events):
        return [{key: "ann" if value == "guest" else value for key, value in event.items()} for event in events]

    one = ws.fit(dataset(TASTES | {"ann": "wx"}, {"cat": ["dan"], "ann": ["bob"]}), "friends").set_privacy(
        name_friends=True
    )
    one.update(interactions=renamed(interactions), friendships=renamed(friendships))
    merged = fitted(True)
    updates = [
        {"merge": LOGIN},
        *({"interactions": [each]} for each in interactions),
        *({"friendships": [each]} for each in friendships),
    ]
    for update in random.sample(updates * 2, 2 * len(updates)):
        merged.update(**update).recommend(user="ann")
    for user in ("ann", "bob", "new"):
        assert set(ids(merged.recommend(user=user))) == set(ids(one.recommend(user=user)))
        assert named_friends(merged, user) == named_friends(one, user)
    assert contents(merged.refit().fitted.data) == contents(one.refit().fitted.data)
