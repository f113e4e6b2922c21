"""From the caller's tables to the log and the tables beside it, with an account of everything merged or skipped."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from warmstart.arrays import Array, from_pairs
from warmstart.data.feedback import FeedbackRules
from warmstart.data.ids import IdMap, Strings
from warmstart.data.io.attributes import read_attributes
from warmstart.data.io.columns import USER_ATTRIBUTES, friends_layout, interactions_layout, items_layout, users_layout
from warmstart.data.io.delimited import TextOptions
from warmstart.data.io.interactions import read_feedback
from warmstart.data.io.items import read_retired, read_titles
from warmstart.data.io.rows import KeptRows
from warmstart.data.io.sources import open_table
from warmstart.data.io.ties import friend_matrix
from warmstart.data.io.time_column import read_time
from warmstart.data.io.users import read_privacy_marks, read_user_attributes
from warmstart.data.log import InteractionLog
from warmstart.data.tables import Tables
from warmstart.data.tie_times import TieTimes
from warmstart.errors import WarmstartError, warn
from warmstart.events import UNTIMED, Event

LOW_OVERLAP = 0.2


def load_tables(
    interactions: Any,
    friends: Any,
    items: Any,
    users: Any,
    directed: bool,
    rules: FeedbackRules,
    chosen: Mapping[str, str],
    text: TextOptions,
    time_format: str | None,
) -> Tables:
    layout = interactions_layout(chosen, rules.min_rating is not None, rules.all_likes).with_time_format(time_format)
    with open_table(interactions, "interactions", layout, text) as table:
        pairs = KeptRows.of(table, "user", "item")
        rules, sources, types, values = read_feedback(pairs, rules)
        moments, time_fault = read_time(pairs, "time", time_format)
    _warn_of_times(moments, time_fault, time_format, "time" in chosen or np.ndim(types) > 0)
    user_ids, item_ids = pairs.distinct(0), pairs.distinct(1)

    ties = catalogue = people = None
    marks: tuple[Event, ...] = ()
    if users is not None:
        with open_table(users, "users", users_layout(chosen, pairs.ids[0].name), text) as table:
            marks = read_privacy_marks(people := KeptRows.of(table, "users.user").without_total(user_ids))
        _check_overlap(people, user_ids, "user", "Most users will have no attributes")
    user_index = _number_ids(user_ids if people is None else user_ids | people.distinct(0))
    friendships, tie_times = from_pairs([], [], (len(user_index), len(user_index))), TieTimes()
    if friends is not None:
        layout = friends_layout(chosen, pairs.ids[0].name).with_time_format(time_format)
        with open_table(friends, "friends", layout, text) as table:
            ties = KeptRows.of(table, "friends.user", "friends.friend")
            user_index = _number_ids(user_index.keys() | ties.distinct(0) | ties.distinct(1))
            friendships, tie_times = friend_matrix(ties, user_index, directed, rules, time_format)
        _check_overlap(ties, user_ids, "user", "Friends will be of almost no use")
    if items is not None:
        with open_table(items, "items", items_layout(chosen, pairs.ids[1].name), text) as table:
            catalogue = KeptRows.of(table, "items.item").without_total(item_ids)
            described = _item_tables(catalogue, item_index := _number_ids(item_ids | catalogue.distinct(0)))
        _check_overlap(catalogue, item_ids, "item", "Most items will have no title")
    else:
        described = _item_tables(None, item_index := _number_ids(item_ids))

    rows, columns = pairs.indices(0, user_index)[sources], pairs.indices(1, item_index)[sources]
    times = UNTIMED if moments is None else moments[sources]
    log = InteractionLog.of(rows, columns, times, types, values, adds_up=pairs.has_read("quantity"))
    pairs.counts["repeated pairs merged"] = len(pairs) - len(log.pair_starts())
    tables = Tables(
        IdMap.of(user_index),
        log=log,
        friends=friendships,
        directed=directed,
        **described,
        user_attributes=None if people is None else read_user_attributes(people, user_index, USER_ATTRIBUTES in chosen),
        events=marks,
        notes=tuple(part.note() for part in (pairs, ties, catalogue, people) if part is not None),
        feedback=rules,
        tie_times=tie_times,
        time_fault=time_fault,
    )
    if not tables.interactions.nnz:
        raise WarmstartError(
            f"no like stands, so there is nothing to learn from ({tables.notes[0]}). Lower --min-rating, raise a "
            "type's weight with --event, or count every row with --all-likes."
        )
    return tables


def load_catalogue(
    items: Any, directed: bool, rules: FeedbackRules, chosen: Mapping[str, str], text: TextOptions
) -> Tables:
    """These are the tables of a site that has no user yet, and perhaps no item."""
    described, notes = _item_tables(None, {}), list[str]()
    if items is not None:
        with open_table(items, "items", items_layout(chosen, "item"), text) as table:
            catalogue = KeptRows.of(table, "items.item").without_total(())
            described, notes = _item_tables(catalogue, _number_ids(catalogue.distinct(0))), [catalogue.note()]
    return Tables(
        IdMap.of([]),
        log=InteractionLog.of((), ()),
        friends=from_pairs([], [], (0, 0)),
        directed=directed,
        **described,
        notes=tuple(notes),
        feedback=rules,
        started_empty=True,
    )


def _item_tables(catalogue: KeptRows | None, index: Mapping[str, int]) -> dict[str, Any]:
    if catalogue is None:
        return {"items": IdMap.of(index), "titles": Strings.of([""] * len(index))}
    found = {"items": IdMap.of(index), "titles": Strings.of(read_titles(catalogue, index))}
    return found | {"retired": read_retired(catalogue, index), "attributes": read_attributes(catalogue, index)}


def _warn_of_times(moments: Array | None, fault: str | None, time_format: str | None, matter: bool) -> None:
    """Times matter where the user has named them, and where they say which of a pair's rows stands."""
    if fault is not None and (matter or time_format is not None):
        warn(f"times are not used: {fault}")
    elif fault is None and moments is None and time_format is not None:
        warn("--time-format is not used, since no time column was found. Name it with --column time=NAME.")


def _number_ids(ids: Iterable[str]) -> dict[str, int]:
    return {id_: index for index, id_ in enumerate(sorted(ids))}


def _check_overlap(rows: KeptRows, known: set[str], kind: str, consequence: str) -> None:
    """Either side may be a small part of the other, so the overlap is measured against the smaller."""
    for position, column in enumerate(rows.ids):
        ids = rows.distinct(position)
        shared = len(ids & known)
        if shared < LOW_OVERLAP * min(len(ids), len(known)):
            warn(
                f"the IDs in {rows.table.source} barely overlap the interactions': only {shared:,} of the "
                f"{len(ids):,} in column {column.name!r} are among their {len(known):,} {kind}s. {consequence}. "
                f"It has IDs like {min(ids - known)!r}, and the interactions have IDs like {min(known - ids)!r}. "
                "Check that both use the same IDs and columns."
            )
            return
