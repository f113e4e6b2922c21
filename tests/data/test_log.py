"""The log gives the same, by whichever route its rows come."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import contents, ids, pairs, plays
from hypothesis import given, settings
from hypothesis import strategies as st

import warmstart as ws
from warmstart.data.feedback import PLAIN, REMOVAL, FeedbackRules
from warmstart.data.log import InteractionLog
from warmstart.data.views import LogViews
from warmstart.events import UNTIMED
from warmstart.persistence import modelfile

USERS, ITEMS, DAY = "abc", "xyz", 1714521600
FIRST = {"user": "first", "item": "one", "time": DAY, "weight": 5}
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "user": st.sampled_from(USERS),
            "item": st.sampled_from(ITEMS),
            "time": st.integers(DAY, DAY + 3),
            "weight": st.sampled_from([None, 1, 9, 10]),
            "removed": st.sampled_from([False, False, False, True]),
        }
    ),
    min_size=6,
    max_size=30,
)


def frame(rows):
    return pd.DataFrame(rows, columns=["user", "item", "time", "weight", "removed"])


def standing(rows, min_rating):
    """The pairs that are liked and those that are only seen, worked out row by row."""
    ordered = sorted(rows, key=lambda row: (row["time"], row["removed"], row["weight"] or 0))
    ratings = {}
    for row in ordered:
        pair = row["user"], row["item"]
        if row["removed"]:
            ratings.pop(pair, None)
        else:
            ratings[pair] = row["weight"] or ratings.get(pair)
    liked = {pair for pair, rating in ratings.items() if min_rating is None or (rating or min_rating) >= min_rating}
    return liked, ratings.keys() - liked


def state_of(model):
    """Who likes what, what each is never offered, and how many people have each item."""
    now = model.state.snapshot()
    liked = {(user, now.catalogue[at]) for user in USERS for at in model.state.profile(user).places_in(now.catalogue)}
    known = {item for item in ITEMS if now.catalogue.find(item) >= 0}
    barred = {(user, item) for user in USERS for item in known - set(ids(model.recommend(user=user)))}
    return liked, barred, {item: count for item in known if (count := now.support.now[now.catalogue.find(item)])}


@settings(max_examples=40)
@given(ROWS, st.sampled_from([None, 3]), st.randoms(use_true_random=True))
def test_files_events_and_any_mix_of_them_give_the_same_state_and_refit(tmp_path_factory, rows, min_rating, random):
    liked, low = standing(rows, min_rating)
    support = {item: len([*group]) for item, group in itertools.groupby(sorted(item for _, item in liked))}
    digests, folder = set(), tmp_path_factory.mktemp("routes")
    for share_in_file in (1, 0.5, 0):
        in_file = [row for row in rows if random.random() < share_in_file]
        sent = [row for row in rows if row not in in_file] + random.sample(rows, 3)
        random.shuffle(sent)
        frame([FIRST, *in_file]).to_csv(folder / "rows.csv", index=False)
        ws.fit(ws.Dataset.load(folder / "rows.csv", min_rating=min_rating), "itemknn").save(folder / "model")
        model = ws.load(folder / "model")
        while sent:
            model.update(interactions=[sent.pop() for _ in range(random.randint(1, min(6, len(sent))))])
            if random.random() < 0.1:
                model.refit()
        assert state_of(model) == (liked, liked | low, support)
        data = model.refit().fitted.data
        assert state_of(model) == (liked, liked | low, support)
        assert (contents(data)[0] - {("first", "one")}, pairs(data.low_rated, data.users, data.items)) == (liked, low)
        digests.add((modelfile.digest(data.to_arrays()), modelfile.digest(model.fitted.model.to_arrays())))
    assert len(digests) == 1


def test_repeats_stay_and_a_dated_row_counts_once():
    log = InteractionLog.of([0] * 5, [0] * 5, [2, UNTIMED, 1, UNTIMED, 2])
    assert log.times.tolist() == [UNTIMED, UNTIMED, 1, 2]


def test_a_pair_has_the_first_time_and_the_last_value_since_its_removal():
    types = [PLAIN, REMOVAL, PLAIN, PLAIN, PLAIN]
    log = InteractionLog.of([0] * 5, [0] * 5, np.arange(5) * 10**6, types, [9, np.nan, 5, 4, np.nan])
    views = LogViews(log, FeedbackRules(), (1, 1))
    assert (views.first_times().tolist(), views.last_values().tolist()) == ([2], [4])


@pytest.mark.parametrize(("time", "holds"), [(DAY - 1, False), (DAY, True), (DAY + 1, True), (None, True)])
def test_time_alone_decides_between_a_row_of_a_file_and_a_removal(time, holds):
    model = ws.fit(ws.Dataset.load(frame([FIRST, FIRST | {"user": "a"}])), "popularity")
    model.update(interactions=plays("a", ["one"], time=time, removed=True))
    assert ids(model.recommend(user="a")) == ids(model.refit().recommend(user="a")) == ["one"] * holds


@pytest.mark.parametrize(("times", "is_liked"), [((DAY, DAY + 1), False), ((DAY + 1, DAY), True), ((None, None), True)])
def test_the_latest_rating_holds_and_without_times_the_highest(times, is_liked):
    rows = [
        {"user": "a", "item": "x", "time": time, "weight": rating} for time, rating in zip(times, (5, 1), strict=True)
    ]
    assert (("a", "x") in contents(ws.Dataset.load(frame([FIRST, *rows]), min_rating=4))[0]) == is_liked
