"""Random events about a tiny world, in which they often collide."""

import time

from helpers import dataset
from hypothesis import strategies as st

USERS, ITEMS = "abcdNM", "wxyzPQ"


def ahead():
    """The time on a clock that is ahead by less than is allowed."""
    return time.time() + 280


def world(directed=False):
    """It knows the small letters."""
    return dataset({"a": "wx", "b": "xy", "c": "yz", "d": "wz"}, {"a": "bc", "c": "d"}, directed=directed)


def _update(moment):
    user, item, flag = st.sampled_from(USERS), st.sampled_from(ITEMS), st.booleans()
    weight, text = st.sampled_from([None, 1, 5]), st.sampled_from([None, "one", "two"])
    kinds = {
        "interactions": {"user": user, "item": item, "removed": flag, "weight": weight},
        "friendships": {"user": user, "friend": user, "removed": flag},
        "items": {
            "item": item,
            "retired": st.none() | flag,
            "title": text,
            "attributes": st.fixed_dictionaries({"kind": text}),
        },
        "users": {"user": user, "private": flag},
    }
    updates = {
        kind: st.fixed_dictionaries({kind: st.lists(st.fixed_dictionaries(keys | {"time": moment}), max_size=3)})
        for kind, keys in kinds.items()
    }
    return st.sampled_from([*updates, "interactions", "interactions", "friendships"]).flatmap(updates.get)


TIMED = st.lists(_update(st.integers(1, 4)), min_size=4, max_size=20)
ANY = st.lists(
    st.one_of(
        *[_update(st.sampled_from([None, None, 1, 2, ahead()])) for _ in range(6)],
        st.builds(dict, erase=st.lists(st.sampled_from(USERS), max_size=1)),
    ),
    min_size=4,
    max_size=20,
)


def everything(model):
    """All that a caller can see."""
    queries = [{"user": user} for user in USERS] + [{"friends": [user]} for user in USERS]
    return list(model.recommend_many(query | {"explain": True} for query in queries))
