"""Evidence for a list. It is read from the data, so it is true whichever model chose the items."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from warmstart.arrays import NO_INDICES, Array, inverse, keep_entries, row, row_sizes
from warmstart.data.attributes import is_prose, name_and_value
from warmstart.data.batch import UpdatedFriend
from warmstart.data.quantities import split_place
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_FRIENDS
from warmstart.pipeline.live import content_reasons
from warmstart.pipeline.scoring import ScoredQuery, is_fallback
from warmstart.pipeline.view import View
from warmstart.query import Reason, interest_text

MOST_SHOWN = 3
LEADING_SHARE, FEWEST_LEADING, LEADING_SHARE_OF_FEW = 0.03, 100, 0.25
"""An item is popular or trending within the top 3% of those that people have, or the top 100 up to a quarter."""
MAX_CIRCLE_FRIENDS, SMALL_CIRCLE = 300, 50


def reasons(items: Array, scored: ScoredQuery, view: View) -> Iterator[Reason]:
    catalogue, privacy, data = view.now.catalogue, view.now.privacy, view.state.data
    (friends, updated), history = _used_friends(scored, view), _used_history(scored, view)
    absent = np.append(privacy.erased, scored.query.user)
    audiences, others = (
        keep_entries(rows, ~np.isin(rows.indices, absent))
        for rows in (catalogue.audiences[items], catalogue.audiences[history])
    )
    shared, sizes = (audiences @ others.T).tocsr(), row_sizes(others)
    people = np.count_nonzero(data.activity)
    own_labels = {text for item in history.tolist() for text in catalogue.labels(item)}
    own_labels = {text for text in split_place(own_labels)[1] if not is_prose(name_and_value(text)[1])}
    circle, (is_popular, is_trending) = _circle(friends, absent, view), _leading(items, view)
    by_content = _by_content(items, scored, view)
    updated_with: dict[int, list[str]] = {}
    for friend in updated:
        for item in (*friend.items.tolist(), *friend.added.tolist()):
            updated_with.setdefault(item, []).append(friend.id)
    for place, item in enumerate(items.tolist()):
        audience, linked = row(audiences, place), row(shared, place)
        counts = shared.data[shared.indptr[place] : shared.indptr[place + 1]]
        above_chance = (counts >= MIN_COOCCURRENCE) & (counts > sizes[linked] / people * len(audience))
        above_chance &= history[linked] != item
        strongest = np.lexsort((linked, -counts * inverse(sizes[linked], 0.5)))
        having = [data.users[user] for user in np.intersect1d(audience, friends).tolist()] + updated_with.get(item, [])
        in_circle = np.count_nonzero(np.isin(audience, circle))
        is_unusual = in_circle >= MIN_SUPPORT_FRIENDS and in_circle > len(circle) / people * len(audience)
        yield Reason(
            friend_count=len(having) if privacy.name_friends or len(having) >= MIN_SUPPORT_FRIENDS else 0,
            friends=sorted(having) if privacy.name_friends else None,
            history=[
                catalogue[each] for each in history[linked[strongest[above_chance[strongest]][:MOST_SHOWN]]].tolist()
            ],
            attributes=["=".join(name_and_value(text)) for text in catalogue.labels(item) if text in own_labels],
            **by_content[place],
            circle_count=int(in_circle) * bool(is_unusual),
            trending=bool(is_trending[place]),
            popular=bool(is_popular[place]),
            new=item >= len(data.items) or not data.popularity[item],
        )


def _by_content(items: Array, scored: ScoredQuery, view: View) -> list[dict[str, Any]]:
    if not view.model.reads_content or is_fallback(scored.basis):
        return [{}] * len(items)
    return [
        {
            "like": [*map(view.feed.item_id, like[:MOST_SHOWN].tolist())],
            "interests": [*map(interest_text, interests)],
            "profile": list(groups) if "profile" in scored.basis else [],
        }
        for like, interests, groups in content_reasons(items, scored.query, view)
    ]


def _circle(friends: Array, absent: Array, view: View) -> Array:
    """These are the friends' own friends in the fit, and where those are few, theirs too. None is private."""
    ties, barred = view.state.data.friends, np.concatenate([friends, absent, view.now.privacy.private])

    def friends_of(people: Array) -> Array:
        rows = (row(ties, person) for person in people[:MAX_CIRCLE_FRIENDS].tolist())
        return np.setdiff1d(np.concatenate([NO_INDICES, *rows]), barred)

    circle = friends_of(friends)
    return circle if len(circle) >= SMALL_CIRCLE else np.union1d(circle, friends_of(circle))


def _leading(items: Array, view: View) -> tuple[Array, Array]:
    """Return whether each item is popular, and whether it is trending."""
    held = np.count_nonzero(view.popularity)
    count = int(max(1, LEADING_SHARE * held, min(FEWEST_LEADING, LEADING_SHARE_OF_FEW * held)))
    is_common = view.now.support.now[items] >= MIN_SUPPORT_FRIENDS

    def is_leading(values: Array) -> Array:
        return np.asarray(is_common & (values[items] >= np.partition(values, -count)[-count]))

    return is_leading(view.popularity), is_leading(view.trending) if view.is_trending else np.zeros(len(items), bool)


def _used_friends(scored: ScoredQuery, view: View) -> tuple[Array, Sequence[UpdatedFriend]]:
    """The friends whose items are as they were fitted, and those whose items events have changed."""
    if "friends" not in scored.basis and not ("user" in scored.basis and view.model.social):
        return NO_INDICES, ()
    trained, _, updated = scored.query.usable
    return trained, scored.query.changes.updated_friends if updated else ()


def _used_history(scored: ScoredQuery, view: View) -> Array:
    query, history = scored.query, NO_INDICES
    if "history" in scored.basis:
        history = query.history[view.popularity[query.history] > 0]
    if query.profile and {"user", "history"} & set(scored.basis) and {"user", "history"} & set(view.model.uses):
        history = np.union1d(history, query.profile.items)
    return history[~np.isin(history, scored.limits.withheld)]
