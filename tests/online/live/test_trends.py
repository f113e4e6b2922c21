"""What trends, for every model, and what cannot make an item trend."""

import numpy as np
import pandas as pd
import pytest
from helpers import dataset, ids, news_site, plays
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws
from warmstart.online.live.state import LiveState
from warmstart.online.live.trends import EventStream

pytestmark = pytest.mark.filterwarnings("ignore:under 100 users")
ROWS = news_site()[0]
END = int(ROWS.time.max())
EVENTS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 4)), max_size=25)


@given(st.lists(st.tuples(EVENTS, st.integers(0, 6)), max_size=6))
def test_window_counts_are_exact_after_late_events_and_removals(changes):
    stream, held, rng = EventStream(5, 2), [], np.random.default_rng(0)

    def columns(events):
        return np.array([key for key, _ in events], np.int64), np.array([item for _, item in events], np.int32)

    for added, count in changes:
        removed = [held.pop(rng.integers(len(held))) for _ in range(min(count, len(held)))]
        stream.replace(columns(removed), columns(added))
        items = columns(held := sorted(held + added))[1]
        assert stream.counts.T.tolist() == [np.bincount(items[-size:], minlength=5).tolist() for size in stream.windows]


def test_the_half_life_is_short_where_items_pass_and_long_where_they_last():
    lasting = ROWS.assign(item=np.random.default_rng(0).permutation(ROWS.item))
    short, long = (LiveState(ws.Dataset.load(rows)).trend.half_life for rows in (ROWS, lasting))
    assert short <= 128 and long >= 1024


@pytest.mark.parametrize("name", ["ranker", "trending", "itemknn", "friends"])
def test_an_old_hit_gives_way_to_what_people_take_now(name):
    rows = [(f"o{user}", "old", "2015-01-01") for user in range(300)] + [("o1", "other", "2015-02-01")]
    model = ws.fit(ws.Dataset.load(pd.DataFrame(rows, columns=["user", "item", "date"])), name)
    assert ids(model.recommend())[0] == "old"
    model.update(interactions=[{"user": f"n{user}", "item": "new"} for user in range(100)])
    for answer in (model.recommend(), model.starter_items()):
        assert (ids(answer)[:2], answer.basis) == (["new", "old"], ["trending"])


def test_the_stale_hit_of_the_shared_inputs(shared_data):
    model = ws.fit(ws.Dataset.load(shared_data.parent / "inputs" / "stale-hit.csv"))
    assert (
        ids(model.update(interactions=[{"user": user, "item": "new"} for user in range(100)]).recommend())[0] == "new"
    )


def test_popularity_stays_all_time_and_data_without_times_has_no_trend():
    answer = ws.fit(ws.Dataset.load(ROWS), "popularity").recommend()
    assert (ids(answer)[0], answer.basis) == (ROWS.groupby("item").user.nunique().idxmax(), ["popularity"])
    answer = ws.fit(dataset({"a": "xy", "b": "y"}), "trending").recommend()
    assert ([(entry.item, entry.score) for entry in answer.items], answer.basis) == (
        [("y", 2), ("x", 1)],
        ["popularity"],
    )


@pytest.mark.parametrize(
    "events",
    [
        plays("clock", ["i3"]),
        plays("clock", ["i3"], time="1975-01-01"),
        [{"user": "fan", "item": "i3", "time": END + 5000 * step} for step in range(1000)],
        [{"user": "bot", "item": f"spam{step}", "time": END + step} for step in range(1000)],
        [{"user": "bot", "item": f"spam{step}", "time": END + 400 * step} for step in range(1000)],
        [{"user": "bot", "item": f"i{step}", "time": END + 400 * step} for step in range(150)],
    ],
    ids=["years later", "years earlier", "one item 1,000 times", "1,000 items", "at a steady pace", "old items"],
)
def test_neither_a_wrong_time_nor_one_person_changes_what_trends(events):
    model = ws.fit(ws.Dataset.load(ROWS), "trending")
    before = ids(model.recommend())
    after = ids(model.update(interactions=events).recommend(n=500))
    assert len(set(before) & set(after[:10])) >= 8 and events[-1]["item"] not in after[:15]


def test_a_busy_hour_is_a_trend_and_only_a_start_in_bulk_is_an_import():
    burst = pd.DataFrame({"user": [f"fan{step}" for step in range(1500)], "item": "hit", "time": np.arange(1500)})
    late, early = (
        pd.concat([ROWS, burst.assign(time=burst.time + start)]) for start in (END - 86400, ROWS.time.min() - 86400)
    )
    assert ids(ws.fit(ws.Dataset.load(late), "trending").recommend())[0] == "hit"
    assert [LiveState(ws.Dataset.load(rows)).undated_count for rows in (late, early)] == [0, 1500]
