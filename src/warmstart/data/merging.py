"""Entering events into a site's log and tables, for the next fit."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

import numpy as np

from warmstart.arrays import Array, Sparse, binary, from_pairs, row_numbers
from warmstart.data.attributes import Attributes, by_name, overridden
from warmstart.data.feedback import RATING, FeedbackRules
from warmstart.data.ids import IdMap, Strings
from warmstart.data.log import InteractionLog
from warmstart.data.ratings import RatingScale
from warmstart.data.tables import Tables
from warmstart.data.times import read_times
from warmstart.errors import WarmstartError
from warmstart.events import (
    ATTRIBUTE,
    ERASURE,
    FRIENDSHIP,
    INTERACTION,
    ITEM,
    MERGE,
    PAIRS,
    PROFILE,
    RETURN,
    TITLE,
    Event,
    EventIndex,
)

_Data = TypeVar("_Data", bound=Tables)


def merged(data: _Data, events: Sequence[Event], source: str, until: datetime | str | float | None = None) -> _Data:
    """An erased user keeps only the events that came after the erasure. `source` names the events in messages."""
    if until is not None:
        (last,) = read_times([until])
        if isinstance(last, str):
            raise WarmstartError(f"--until {until!r} {last}.")
        earlier = [event for event in events if event.time <= last or event.removed or event.kind not in PAIRS]
        events, source = earlier, f"{source}, less {len(events) - len(earlier):,} later events"
    index = EventIndex((*data.events, *events))
    added = [event for event in index if event.kind == INTERACTION or (event.kind == FRIENDSHIP and not event.removed)]
    erased = {user for user in data.users if not user or index.is_erased(user)}
    accounts = {merge.subject: merge.object for merge in index.of_kind(MERGE) if merge.subject not in erased}
    joining = (*(user for event in added for user in event.users), *index.subjects(PROFILE))
    users = _Renumbering(data.users, joining, erased, accounts)
    has_profiles = data.user_attributes is not None or index.subjects(PROFILE)
    profiles = [user_labels(user, data, index) for user in users.ids] if has_profiles else []
    named = (event.object for event in added if event.kind == INTERACTION)
    items = _Renumbering(data.items, (*named, *index.subjects(ITEM)), set(), {})
    listed = zip(items.ids, items.ids.positions_in(data.items).tolist(), strict=True)
    described = [description(item, place, data, index) for item, place in listed]
    titles, labels = [title for title, _ in described], [own for _, own in described]
    interactions = [event for event in index if event.kind == INTERACTION]
    data.feedback.check_known(Counter(filter(None, (event.interaction()[0] for event in interactions))), source)
    log = _log(data.log, interactions, data.feedback, users, items)
    for erasure in filter(None, map(index.erasure, users.ids)):
        index.apply(erasure._replace(kind=RETURN, value=""))
    result = replace(
        data,
        users=users.ids,
        items=items.ids,
        log=log,
        feedback=_with_scale(data.feedback, log),
        retired=items.moves[data.retired],
        friends=_friends(data, index, users),
        tie_times=data.tie_times.renumbered(users.moves, data.directed, *_tie_events(added, users)),
        titles=Strings.of(titles),
        notes=(*data.notes, _note(events, source)),
        attributes=Attributes.of(labels) if any(labels) else None,
        user_attributes=Attributes.of(profiles) if any(profiles) else None,
        events=tuple(index),
    )
    if not result.interactions.nnz and not data.started_empty:
        raise WarmstartError(f"the events in {source} remove every interaction. Check that it is the right store.")
    return result


def listed_description(place: int, data: Tables) -> tuple[str, list[str]]:
    """The title and the labels that the items table gives the item at this place, which is -1 if it is not there."""
    return ("", []) if place < 0 else (data.titles[place], data.attributes.labels_of(place) if data.attributes else [])


def description(item: str, place: int, data: Tables, events: EventIndex) -> tuple[str, list[str]]:
    """An event's title replaces the listed one, and its attributes replace those of the same name."""
    title, labels = listed_description(place, data)
    if given := events.of_subject(ATTRIBUTE, item):
        labels = overridden(labels, {name: event.parsed() for name, event in given.items()})
    return ((event := events.find(TITLE, item)) and event.parsed()) or title, labels


def user_labels(user: str, data: Tables, events: EventIndex) -> list[str]:
    """Of attributes with one name, an event's hold over the users table's, and an account's over its guests'."""
    labels: list[str] = []
    if data.user_attributes is not None:
        for id_ in (*sorted(events.guests_of(user)), user):
            if (index := data.users.find(id_)) >= 0 and not events.is_erased(id_):
                labels = overridden(labels, by_name(data.user_attributes.labels_of(index)))
    return overridden(labels, {name: event.parsed() for name, event in events.of_subject(PROFILE, user).items()})


class _Renumbering:
    def __init__(self, old: IdMap, joining: Iterable[str], leaving: set[str], accounts: Mapping[str, str]) -> None:
        staying = {accounts.get(id_, id_) for id_ in old if id_ not in leaving}
        self._index = {id_: index for index, id_ in enumerate(sorted(staying.union(joining)))}
        self.ids = IdMap.of(self._index)
        self.moves = np.array([-1 if id_ in leaving else self._index[accounts.get(id_, id_)] for id_ in old], np.int32)
        """It holds the new index, or -1, for each old one."""

    def find(self, ids: Iterable[str]) -> Array:
        return np.array([self._index.get(id_, -1) for id_ in ids], np.int32)


def _log(
    log: InteractionLog, events: Sequence[Event], rules: FeedbackRules, users: _Renumbering, items: _Renumbering
) -> InteractionLog:
    old = users.moves[log.users], items.moves[log.items], log.times, log.types, log.values
    rows = [(event, row) for event in events for row in rules.rows_of(event)]
    new: tuple[Array, ...] = (
        users.find(event.subject for event, _ in rows),
        items.find(event.object for event, _ in rows),
        np.array([row.time for _, row in rows], np.int64),
        np.array([-row.type if row.is_undoing else row.type for _, row in rows], np.int8),
        np.array([row.value if row.value > -np.inf else np.nan for _, row in rows], np.float64),
    )
    columns = [np.concatenate(parts) for parts in zip(old, new, strict=True)]
    is_known = (columns[0] >= 0) & (columns[1] >= 0)
    return InteractionLog.of(*(column[is_known] for column in columns))


def _with_scale(rules: FeedbackRules, log: InteractionLog) -> FeedbackRules:
    ratings = log.values[log.types == RATING]
    return replace(rules, scale=RatingScale.of(ratings)) if len(ratings) else rules


def _tie_events(events: Sequence[Event], users: _Renumbering) -> tuple[Array, ...]:
    ties = [event for event in events if event.kind == FRIENDSHIP and event.is_standing_tie]
    ends = users.find(tie.subject for tie in ties), users.find(tie.object for tie in ties)
    return *ends, *[np.array([tie.time for tie in ties], np.int64)] * 2


def _friends(data: Tables, events: EventIndex, users: _Renumbering) -> Sparse:
    """An event overrules the table of friendships, unless the table has a later row."""

    def matrix(rows: Array, columns: Array) -> Sparse:
        is_known = (rows >= 0) & (columns >= 0) & (rows != columns)
        return from_pairs(rows[is_known], columns[is_known], (len(users.ids), len(users.ids)))

    ties = [
        (user, friend, holds)
        for user in events.users_with_friendships()
        for friend, holds in events.friendships_of(user, data.directed, data.latest_tie_row).items()
    ]
    rows, columns = users.find(tie[0] for tie in ties), users.find(tie[1] for tie in ties)
    holds = np.array([tie[2] for tie in ties], bool)
    old = matrix(users.moves[row_numbers(data.friends)], users.moves[data.friends.indices])
    return binary(binary(old - matrix(rows, columns)) + matrix(rows[holds], columns[holds]))


def _note(events: Iterable[Event], source: str) -> str:
    counts = Counter((event.kind, event.removed) for event in events)
    parts = {
        "interactions": (INTERACTION, False),
        "interactions removed": (INTERACTION, True),
        "friendships": (FRIENDSHIP, False),
        "friendships removed": (FRIENDSHIP, True),
        "items": (ITEM, False),
        "items retired": (ITEM, True),
        "users merged": (MERGE, False),
        "users erased": (ERASURE, True),
    }
    found = [f"{what}: {counts[key]:,}" for what, key in parts.items() if counts[key]]
    return f"{source}: {'; '.join(found) or 'no events'}"
