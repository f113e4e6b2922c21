"""The state that events leave is the state that a new fit would build."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warmstart as ws
from warmstart.data.merging import merged

START = 1_600_000_000
USERS, ITEMS = st.sampled_from("abcdMNO"), st.sampled_from("wxyzPQ")
TIMES = st.integers(0, 30).map(lambda step: START + 2000 * step)
TYPES = st.sampled_from(["view", "like", "like", "dislike", "remove"])
UPDATES = st.lists(
    st.one_of(
        *[
            st.fixed_dictionaries(
                {
                    "interactions": st.lists(
                        st.fixed_dictionaries({"user": USERS, "item": ITEMS, "time": TIMES, "type": TYPES}),
                        min_size=1,
                        max_size=6,
                    )
                }
            )
        ]
        * 3,
        st.fixed_dictionaries(
            {
                "friendships": st.lists(
                    st.fixed_dictionaries({"user": USERS, "friend": USERS, "time": TIMES, "removed": st.booleans()}),
                    min_size=1,
                    max_size=3,
                )
            }
        ),
        st.sampled_from([{"merge": [{"user": guest, "into": account}]} for guest, account in ("aN", "Mb", "cd", "Nb")]),
        st.fixed_dictionaries({"erase": st.lists(USERS, min_size=1, max_size=1)}),
    ),
    max_size=10,
)


def contents(model, users):
    """The live state, in the caller's IDs."""
    view = model.pipeline.view()
    state, numbers = view.feed.state, {user: view.feed.user_number(user) for user in users}
    user_ids = {number: user for user, number in numbers.items() if number >= 0}
    item_ids = {number: view.now.catalogue[place] for place, number in enumerate(view.numbers.tolist())}

    def entries(lists, rows, columns):
        return {
            (rows[row], columns[column], key >> 20, *values)
            for row in range(len(lists.sizes))
            for column, key, values in zip(*(each[lists.span(row)].tolist() for each in lists.arrays[2:]), strict=True)
        }

    pairs = [entries(each.by_user, user_ids, item_ids) for each in (state.likes, state.dislikes)]
    pairs += [entries(each.by_item, item_ids, user_ids) for each in (state.likes, state.dislikes)]
    counts = {item_ids[item]: count for item, count in enumerate(state.trend.counts[:, -1].tolist()) if count}
    ties = {each[:2] for each in entries(state.ties, user_ids, user_ids)}
    return pairs, counts, ties, state.like_count, state.active_count


@pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
@settings(max_examples=60)
@given(UPDATES, st.booleans())
def test_any_events_leave_the_state_of_a_new_fit(updates, directed):
    rows = pd.DataFrame({"user": list("aabbccddk"), "item": list("wxxyyzzww"), "time": START + 3001 * np.arange(9)})
    data = ws.Dataset.load(rows, pd.DataFrame({"user": list("aac"), "friend": list("bcd")}), directed=directed)
    model = ws.fit(data, "trending")
    for events in updates:
        model.recommend()
        model.update(**events)
    refitted = ws.fit(merged(data, model.state.all_events(), "events"), "trending")
    assert contents(model, "abcdMNOk") == contents(refitted, "abcdMNOk")
