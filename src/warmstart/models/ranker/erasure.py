"""The ranker's signals without the users who have been erased."""

from dataclasses import fields, replace
from typing import TypeVar

import numpy as np

from warmstart.arrays import NO_INDICES, Array, zeroed
from warmstart.models.ranker.people import People
from warmstart.models.ranker.rows import Rows
from warmstart.models.ranker.signals import Signals
from warmstart.models.ranker.spectrum import Spectrum, Vectors
from warmstart.models.ranker.stock import Stock

Part = TypeVar("Part", People, Stock)


def without(signals: Signals, users: Array, items: Array) -> Signals:
    """`items` are those that only these users had."""
    people, stock, places = signals.people, signals.stock, signals.ease_places[items]
    return replace(
        signals,
        people=replace(_zeroed(people, users), lots=people.lots, ties=_dropped(people.ties, users, users)),
        stock=replace(
            _zeroed(stock, items),
            holdings=_dropped(stock.holdings, users, NO_INDICES),
            audiences=_dropped(stock.audiences, NO_INDICES, users),
        ),
        ease=zeroed(zeroed(signals.ease, places).T, places).T,
    )


def _zeroed(part: Part, rows: Array) -> Part:
    """Every array and table of a part has a row for each of its users, or for each of its items."""

    def cleared(value: object) -> object:
        if isinstance(value, Spectrum):
            return replace(value, users=Vectors(zeroed(value.users.table, rows)))
        if isinstance(value, Vectors):
            return Vectors(zeroed(value.table, rows))
        return zeroed(value, rows) if isinstance(value, np.ndarray) else value

    return type(part)(*(cleared(getattr(part, field.name)) for field in fields(part)))  # type: ignore[arg-type]


def _dropped(table: Rows, rows: Array, columns: Array) -> Rows:
    owners = np.repeat(np.arange(len(table.indptr) - 1), np.diff(table.indptr))
    kept = ~(np.isin(owners, rows) | np.isin(table.indices, columns))
    indptr = np.append(0, np.cumsum(kept))[table.indptr].astype(np.int32)
    return Rows(indptr, table.indices[kept], table.values[kept] if len(table.values) else table.values, table.width)
