"""A dataset with the events that came after its files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Sparse, binary, from_pairs, row_numbers
from warmstart.data.attributes import Attributes
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap, Strings
from warmstart.data.pair_values import PairValues
from warmstart.errors import WarmstartError
from warmstart.events import ERASURE, FRIENDSHIP, INTERACTION, ITEM, PRIVATE, RETURN, SETTING, Fact, Ledger


def merged(data: Dataset, ledger: Ledger, source: str) -> Dataset:
    """Events overrule the files. An erased user has only the events that came after the erasure."""
    erased, pairs = {user for user in data.users if ledger.erasure(user)}, list(ledger.of_kind(INTERACTION))
    ties = {
        pair: holds
        for user in ledger.subjects(FRIENDSHIP)
        for friend, holds in ledger.ties(user, data.directed).items()
        for pair in ([(user, friend)] if data.directed else [(user, friend), (friend, user)])
    }
    made, present = [pair for pair, holds in ties.items() if holds], [fact for fact in pairs if not fact.removed]
    users = _Numbering(data.users, {fact.subject for fact in present}.union(*made), erased)
    items = _Numbering(data.items, {fact.object for fact in present}.union(ledger.subjects(ITEM)), set())

    def matrix_of(facts: Sequence[Fact]) -> Sparse:
        return _matrix([fact[1:3] for fact in facts], users, items)

    liked, spoken_of = [fact for fact in present if fact.is_liking(data.min_rating)], matrix_of(pairs)
    interactions = binary(binary(_moved(data.interactions, users, items) - spoken_of) + matrix_of(liked))
    low_rated = binary(binary(_moved(data.low_rated, users, items) - spoken_of) + matrix_of(present) - matrix_of(liked))
    friends = binary(_moved(data.friends, users, users) - _matrix(list(ties), users, users))
    if not interactions.nnz:
        raise WarmstartError(f"the events in {source} remove every interaction. Check that it is the right store.")

    def values_of(facts: Sequence[Fact], values: Sequence[float] | Array) -> Array:
        places = users.find([fact.subject for fact in facts]), items.find([fact.object for fact in facts])
        return PairValues.merged(interactions, *places, np.array(values, float)).values

    def kept(old: PairValues) -> Array:
        rows, columns = users.moves[row_numbers(old.pairs)], items.moves[old.pairs.indices]
        return PairValues.merged(interactions, rows[rows >= 0], columns[rows >= 0], old.values[rows >= 0]).values

    weighted = [fact for fact in liked if fact.value and not fact.is_added]
    weights, times = values_of(weighted, [fact.parsed() for fact in weighted]), None
    if data.weights is not None:
        weights = np.where(np.isnan(weights), kept(data.weights), weights)
    if data.times is not None:
        # The files' times have no known unit, so the two cannot be interleaved.
        later = interactions.nnz + _ranks(values_of(liked, [fact.time for fact in liked]))
        times = PairValues(interactions, np.fmin(_ranks(kept(data.times)), later))

    listed = items.ids.positions_in(data.items).tolist()
    titles = [
        ledger.title(id_, data.titles[old] if old >= 0 else "") for id_, old in zip(items.ids, listed, strict=True)
    ]
    labels = [
        ledger.labels(id_, data.attributes.labels_of(old) if data.attributes and old >= 0 else ())
        for id_, old in zip(items.ids, listed, strict=True)
    ]
    lasting = [fact for kind in (ERASURE, PRIVATE, SETTING) for fact in ledger.of_kind(kind)]
    retired = [fact for fact in ledger.of_kind(ITEM) if fact.removed]
    back = [fact._replace(kind=RETURN) for fact in filter(None, map(ledger.erasure, users.ids))]
    return replace(
        data,
        users=users.ids,
        items=items.ids,
        interactions=interactions,
        friends=binary(friends + _matrix(made, users, users)),
        low_rated=low_rated,
        titles=Strings.of(titles),
        notes=(*data.notes, _note(ledger, source)),
        times=times,
        weights=None if np.isnan(weights).all() else PairValues(interactions, weights),
        attributes=Attributes.of(labels) if any(labels) else None,
        _standing=(*(fact for fact in data._standing if ledger.find(*fact[:3]) is None), *lasting, *retired, *back),
    )


class _Numbering:
    def __init__(self, old: IdMap, joining: set[str], leaving: set[str]) -> None:
        self._index = {id_: index for index, id_ in enumerate(sorted((set(old) - leaving) | joining))}
        self.ids = IdMap.of(self._index)
        self.moves = np.array([-1 if id_ in leaving else self._index[id_] for id_ in old], np.int64)
        """By old index, the new one or -1."""

    def find(self, ids: Sequence[str]) -> Array:
        return np.array([self._index.get(id_, -1) for id_ in ids], np.int64)


def _matrix(pairs: Sequence[tuple[str, str]], rows: _Numbering, columns: _Numbering) -> Sparse:
    firsts, seconds = rows.find([pair[0] for pair in pairs]), columns.find([pair[1] for pair in pairs])
    return _of_known(firsts, seconds, (len(rows.ids), len(columns.ids)))


def _moved(matrix: Sparse, rows: _Numbering, columns: _Numbering) -> Sparse:
    return _of_known(rows.moves[row_numbers(matrix)], columns.moves[matrix.indices], (len(rows.ids), len(columns.ids)))


def _of_known(rows: Array, columns: Array, shape: tuple[int, int]) -> Sparse:
    known = (rows >= 0) & (columns >= 0)
    return from_pairs(rows[known], columns[known], shape)


def _ranks(values: Array) -> Array:
    return np.where(np.isnan(values), np.nan, np.unique(values, return_inverse=True)[1])


def _note(ledger: Ledger, source: str) -> str:
    counts = Counter((fact.kind, fact.removed) for fact in ledger)
    parts = {
        "interactions": (INTERACTION, False),
        "interactions removed": (INTERACTION, True),
        "friendships": (FRIENDSHIP, False),
        "friendships removed": (FRIENDSHIP, True),
        "items": (ITEM, False),
        "items retired": (ITEM, True),
        "users erased": (ERASURE, True),
    }
    found = [f"{what}: {counts[key]:,}" for what, key in parts.items() if counts[key]]
    return f"{source}: {'; '.join(found) or 'no events'}"
