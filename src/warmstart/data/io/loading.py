"""From the caller's tables to the log and the tables beside it, with an account of everything merged or skipped."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warmstart.arrays import Array, Sparse, binary, from_pairs
from warmstart.data.attributes import Attributes, labels_in
from warmstart.data.ids import IdMap, Strings
from warmstart.data.io.columns import friends_layout, interactions_layout, is_attribute, items_layout
from warmstart.data.io.delimited import TextOptions
from warmstart.data.io.sources import open_table
from warmstart.data.io.table import Column, Table
from warmstart.data.io.time_column import time_column
from warmstart.data.io.values import id_column, number_column
from warmstart.data.log import InteractionLog
from warmstart.data.tables import Tables
from warmstart.errors import WarmstartError, warn
from warmstart.events import UNTIMED, now

LOW_OVERLAP = 0.2


@dataclass
class _Rows:
    """The rows of one table that have all their IDs."""

    table: Table
    ids: list[Column]
    kept: Array
    counts: dict[str, int]

    def distinct(self, position: int) -> set[str]:
        column = self.ids[position]
        if self.table.lists_every_id:
            return set(column.values)
        return {column.values[code] for code in np.unique(column.codes)}

    def indices(self, position: int, index_of: Mapping[str, int]) -> Array:
        column = self.ids[position]
        indices: Array = np.array([index_of.get(id_, -1) for id_ in column.values], np.int32)[column.codes]
        return indices

    def note(self) -> str:
        table = self.table
        taken = ", ".join(f"{role.split('.')[-1]} = {column.name!r}" for role, column in table.columns.items())
        counts = [f"{what}: {count:,}" for what, count in self.counts.items() if count]
        return "; ".join([f"{table.source}: {len(table):,} rows", f"columns {taken}", *table.notes, *counts])


def load_tables(
    interactions: Any,
    friends: Any,
    items: Any,
    directed: bool,
    min_rating: float | None,
    chosen: Mapping[str, str],
    text: TextOptions,
    time_format: str | None,
) -> Tables:
    if min_rating is not None and not math.isfinite(min_rating):
        raise WarmstartError(f"--min-rating must be a finite number, not {min_rating}.")
    layout = interactions_layout(chosen, min_rating is not None)
    with open_table(interactions, "interactions", layout, text) as table:
        pairs = _rows_with_ids(table, "user", "item")
        ratings = _read_ratings(pairs, min_rating is not None or "rating" in chosen, layout.doubts.get("rating"))
        if ratings is not None and min_rating is not None:
            _check_threshold(pairs, ratings, min_rating)
        moments, time_fault = _read_times(pairs, time_format, "time" in chosen, layout.doubts.get("time"))
    user_ids, item_ids = pairs.distinct(0), pairs.distinct(1)

    ties = catalogue = None
    if friends is not None:
        with open_table(friends, "friends", friends_layout(chosen, pairs.ids[0].name), text) as table:
            ties = _rows_with_ids(table, "friends.user", "friends.friend")
        _check_overlap(ties, user_ids, "user", "Friends will be of almost no use")
        user_ids |= ties.distinct(0) | ties.distinct(1)
    if items is not None:
        with open_table(items, "items", items_layout(chosen, pairs.ids[1].name), text) as table:
            catalogue = _rows_with_ids(table, "items.item")
        _check_overlap(catalogue, item_ids, "item", "Most items will have no title")
        item_ids |= catalogue.distinct(0)

    user_index, item_index = _number_ids(user_ids), _number_ids(item_ids)
    shape = len(user_index), len(item_index)
    rows, columns = pairs.indices(0, user_index), pairs.indices(1, item_index)
    log = InteractionLog.of(
        rows, columns, UNTIMED if moments is None else moments, values=np.nan if ratings is None else ratings
    )
    pairs.counts["repeated pairs merged"] = len(rows) - log.pair_count
    friendships = (
        from_pairs([], [], (shape[0], shape[0])) if ties is None else _friend_matrix(ties, user_index, directed)
    )
    titles = Strings.of([""] * shape[1] if catalogue is None else _titles(catalogue, item_index))
    if min_rating is not None and not log.liked(shape, min_rating).nnz:
        raise WarmstartError(
            f"{pairs.table.source}: no pair's latest rating reaches {min_rating:g}. Lower --min-rating."
        )
    return Tables(
        IdMap.of(user_index),
        IdMap.of(item_index),
        log,
        friendships,
        titles,
        directed,
        notes=tuple(part.note() for part in (pairs, ties, catalogue) if part is not None),
        attributes=None if catalogue is None else _attributes(catalogue, item_index),
        min_rating=min_rating,
        time_fault=time_fault,
    )


def _rows_with_ids(table: Table, *roles: str) -> _Rows:
    columns = [id_column(table, role) for role in roles]
    whole = np.all([column.codes >= 0 for column in columns], axis=0)
    # Files that were joined end to end repeat their header. A column named by its number has none.
    header = np.all([_spells(column, column.name) for column in columns], axis=0)
    if len(columns) == 2:
        first, second = columns
        if (swapped := _spells(first, second.name) & _spells(second, first.name)).any():
            raise WarmstartError(
                f"{table.source}, {table.place(int(swapped.argmax()))}: the header repeats with its columns in "
                "another order. Give all rows the same order."
            )
    kept = whole & ~header
    if not kept.any():
        names = " and ".join(repr(column.name) for column in columns)
        raise WarmstartError(f"{table.source}: no row has an ID in {names}. Check that these are the right columns.")
    counts = {"rows lacking an ID skipped": int((~whole).sum()), "repeated headers skipped": int(header.sum())}
    return _Rows(table, [replace(column, codes=column.codes[kept]) for column in columns], kept, counts)


def _spells(column: Column, name: str) -> Array:
    spellings = set() if name.isdigit() else {name, name.lower(), name.upper(), name.title()}
    return np.isin(column.codes, [code for code, id_ in enumerate(column.values) if id_ in spellings])


def _read_ratings(pairs: _Rows, asked_for: bool, fault: str | None) -> Array | None:
    """A rating or count for each kept row. Unless they were asked for, a fault only makes the fit go without."""
    if "rating" in pairs.table.columns:
        try:
            return number_column(pairs.table, "rating", pairs.kept)
        except WarmstartError as error:
            fault = str(error)
    if fault is not None:
        if asked_for:
            raise WarmstartError(fault)
        pairs.table.notes.append(f"ratings are not used ({fault})")
    return None


def _check_threshold(pairs: _Rows, ratings: Array, min_rating: float) -> None:
    if not (ratings >= min_rating).any():
        highest = "" if np.isnan(ratings).all() else f" The highest is {np.nanmax(ratings):g}."
        raise WarmstartError(f"{pairs.table.source}: no rating reaches {min_rating:g}.{highest} Lower --min-rating.")
    pairs.counts[f"rows rated under {min_rating:g} set aside"] = int((ratings < min_rating).sum())
    pairs.counts["unrated rows counted as likes"] = int(np.isnan(ratings).sum())


def _read_times(
    pairs: _Rows, time_format: str | None, named: bool, fault: str | None
) -> tuple[Array | None, str | None]:
    """A time for each kept row, or why there are none. Fitting needs no times, so a fault is kept for later."""
    if "time" in pairs.table.columns:
        try:
            moments = time_column(pairs.table, pairs.kept, time_format)
        except WarmstartError as error:
            fault = str(error)
        else:
            pairs.counts["rows without a time"] = int((moments == UNTIMED).sum())
            return _in_the_past(moments, pairs), None
    if fault is not None:
        pairs.table.notes.append(f"times are not used ({fault})")
        if named or time_format is not None:
            warn(f"times are not used: {fault}")
    elif time_format is not None:
        warn("--time-format is not used, since no time column was found. Name it with --column time=NAME.")
    return None, fault


def _in_the_past(moments: Array, pairs: _Rows) -> Array:
    """A row that is dated in the future would overrule every event until then, so it follows the latest past row."""
    if (is_future := moments > now()).any():
        pairs.counts["rows dated in the future put just after the others"] = int(is_future.sum())
        ranks = np.unique(moments[is_future], return_inverse=True)[1]
        moments[is_future] = moments[~is_future].max(initial=0) + 1 + ranks
    return moments


def _number_ids(ids: Iterable[str]) -> dict[str, int]:
    return {id_: index for index, id_ in enumerate(sorted(ids))}


def _friend_matrix(ties: _Rows, user_index: Mapping[str, int], directed: bool) -> Sparse:
    users, friends = ties.indices(0, user_index), ties.indices(1, user_index)
    others = users != friends
    matrix = from_pairs(users[others], friends[others], (len(user_index), len(user_index)))
    ties.counts["self-friendships dropped"] = int((~others).sum())
    ties.counts["repeated pairs merged"] = int(others.sum()) - matrix.nnz
    if directed:
        return matrix
    mutual = binary(matrix + matrix.T)
    # A table of friendships lists each of them once, or each twice. A mixture suggests follows or trust.
    if (one_way := mutual.nnz - matrix.nnz) < matrix.nnz:
        ties.counts["ties without a reverse made mutual (--directed keeps them one-way)"] = one_way
    return mutual


def _titles(catalogue: _Rows, item_index: Mapping[str, int]) -> list[str]:
    titles = [""] * len(item_index)
    items = catalogue.indices(0, item_index)
    catalogue.counts["repeated items merged, keeping the first title"] = len(items) - len(np.unique(items))
    column = catalogue.table.columns.get("items.title")
    if column is None:
        catalogue.table.notes.append("no title column (name one with --column items.title=NAME)")
        return titles
    texts = [*map(_title_text, column.values), ""]
    for item, code in zip(items, column.codes[catalogue.kept], strict=True):
        titles[item] = titles[item] or texts[code]
    return titles


def _attributes(catalogue: _Rows, item_index: Mapping[str, int]) -> Attributes | None:
    """An item on several rows has the values of them all."""
    labels: list[list[str]] = [[] for _ in item_index]
    items = catalogue.indices(0, item_index).tolist()
    for role, column in catalogue.table.columns.items():
        if is_attribute(role):
            by_code = [*(labels_in(column.name, cell) for cell in column.values), []]
            for item, code in zip(items, column.codes[catalogue.kept].tolist(), strict=True):
                labels[item] += by_code[code]
    return Attributes.of(labels) if any(labels) else None


def _title_text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else str(value).strip()


def _check_overlap(rows: _Rows, known: set[str], kind: str, consequence: str) -> None:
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
