"""Evidence for a list. It is read from the data, so it is true whichever model chose the items."""

from collections.abc import Iterator, Sequence

import numpy as np

from warmstart.arrays import NO_INDICES, Array, inverse, keep_entries, row, row_sizes
from warmstart.data.attributes import name_and_value
from warmstart.data.batch import UpdatedFriend
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_FRIENDS
from warmstart.pipeline.scoring import ScoredQuery
from warmstart.pipeline.view import View
from warmstart.query import Reason

MOST_SHOWN = 3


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
    updated_with: dict[int, list[str]] = {}
    for friend in updated:
        for item in (*friend.items.tolist(), *friend.added.tolist()):
            updated_with.setdefault(item, []).append(friend.id)
    for place, item in enumerate(items.tolist()):
        audience, linked = row(audiences, place), row(shared, place)
        counts = shared.data[shared.indptr[place] : shared.indptr[place + 1]]
        above_chance = (counts >= MIN_COOCCURRENCE) & (counts > sizes[linked] / people * len(audience))
        strongest = np.lexsort((linked, -counts * inverse(sizes[linked], 0.5)))
        having = [data.users[user] for user in np.intersect1d(audience, friends).tolist()] + updated_with.get(item, [])
        yield Reason(
            friend_count=len(having) if privacy.name_friends or len(having) >= MIN_SUPPORT_FRIENDS else 0,
            friends=sorted(having) if privacy.name_friends else None,
            history=[
                catalogue[each] for each in history[linked[strongest[above_chance[strongest]][:MOST_SHOWN]]].tolist()
            ],
            attributes=["=".join(name_and_value(text)) for text in catalogue.labels(item) if text in own_labels],
        )


def _used_friends(scored: ScoredQuery, view: View) -> tuple[Array, Sequence[UpdatedFriend]]:
    """The friends whose items are as they were fitted, and those whose items events have changed."""
    if "friends" not in scored.basis and not ("user" in scored.basis and view.model.social):
        return NO_INDICES, ()
    updated = scored.query.changes.updated_friends if scored.batch.updated_friends_of(scored.row) else ()
    return scored.batch.friends_of(scored.row)[: -len(updated) or None], updated


def _used_history(scored: ScoredQuery, view: View) -> Array:
    query, history = scored.query, NO_INDICES
    if "history" in scored.basis:
        history = query.history[view.popularity[query.history] > 0]
    if query.profile and {"user", "history"} & set(scored.basis) and {"user", "history"} & set(view.model.uses):
        history = np.union1d(history, query.profile.items)
    return history[~np.isin(history, scored.limits.withheld)]
