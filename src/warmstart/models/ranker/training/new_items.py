"""The cold scorer learns from episodes in which people choose among items that have few users or none.

In some, random items lose all or most of their users, as in PT-GNN. With times, others replay the items' real debuts.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from warmstart.arrays import Array, keep_entries, without
from warmstart.data.dataset import Dataset
from warmstart.models.ranker.content.audience_map import AudienceMap
from warmstart.models.ranker.index.feature_index import ENOUGH_USERS, Decompositions, FeatureIndex
from warmstart.models.ranker.training.episodes import NAMED_ITEMS, EpisodeSource, one_of
from warmstart.models.ranker.training.periods import MOST_REPLAYED
from warmstart.online.live.clock import Clock
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.replay import Replay
from warmstart.online.support import MIN_SUPPORT_HISTORY

HIDDEN_SHARE, MOST_HIDDEN, FEWEST_NEW = 0.15, 3000, 20
KEPT_USERS = 0, 1, 2, 2, 3, 3, 5, 10, 20
DEBUTS_FROM, DEBUT_STEPS = 0.6, 15
"""Debuts are replayed from this share of the dated likes on, in so many steps."""
ANSWERS = 10
# A query is by ID, or names a few items, a few items that nobody else has, friends, or nothing, in these shares.
QUERY_SHARES = 0.55, 0.2, 0.1, 0.1, 0.05
BY_ID, FEW_ITEMS, UNHELD_ITEMS, FRIENDS, NOTHING = range(len(QUERY_SHARES))


class NewItemEpisode(NamedTuple):
    state: FeatureIndex
    query: LiveQuery
    pool: Array
    """These are the new items that the person does not have."""
    relevant: Array
    new_share: float
    """This share of all picks went to the pool."""


def hidden_item_episodes(source: EpisodeSource, count: int, rng: Generator) -> Iterator[NewItemEpisode]:
    """The items have no users in the first half of the episodes, and their first few in the second."""
    data = source.data
    described = np.flatnonzero((np.diff(source.settings.corpus.indptr) > 0) & (data.popularity > 0))
    pool = np.sort(rng.permutation(described)[: min(MOST_HIDDEN, int(HIDDEN_SHARE * len(described)))]).astype(np.int32)
    if len(pool) < FEWEST_NEW:
        return
    liked, pairs = data.interactions, data.pair_states()
    index = _index_of(source, data.restricted_to(keep_entries(liked, ~np.isin(liked.indices, pool))), rng)
    hidden = pairs.take((pairs.weights > 0) & np.isin(pairs.items, pool))
    hidden = hidden.take(np.lexsort((rng.random(len(hidden.items)), hidden.first, hidden.items)))
    share = len(hidden.items) / liked.nnz
    yield from _episodes(index, hidden.users, hidden.items, pool, share, count // 2, True, rng)
    ranks = np.arange(len(hidden.items)) - hidden.items.searchsorted(hidden.items)
    is_kept = ranks < rng.choice(KEPT_USERS, len(data.items))[hidden.items]
    index.set_pairs(hidden.take(is_kept))
    yield from _episodes(index, hidden.users[~is_kept], hidden.items[~is_kept], pool, share, count // 2, True, rng)


def debut_episodes(source: EpisodeSource, count: int, rng: Generator) -> Iterator[NewItemEpisode]:
    """An item is new in the step in which somebody first has it, and in the next."""
    replay = Replay(source.data, clock := Clock(source.settings.imported_until))
    likes, _ = replay.opinions(rng)
    times, debuts = np.sort(likes.times[clock.is_dated(likes.times)]), np.full(len(source.data.items), 2**62)
    pairs = source.data.pair_states()
    np.minimum.at(debuts, (liked := pairs.where(pairs.weights > 0)).items, clock.useful(liked.first))
    starts = times[
        (np.linspace(max(DEBUTS_FROM, 1 - MOST_REPLAYED / replay.size), 1, DEBUT_STEPS + 1)[:-1] * len(times)).astype(
            np.int64
        )
    ]
    bounds = np.unique(np.append(starts, times[-1] + 1)).tolist()
    index, now = _index_of(source, replay.before(bounds[0]), rng), bounds[0]
    for start, end in pairwise(bounds):
        replay.advance(index, since := now, now := start)
        is_new = (debuts >= since) & (debuts < end) & (index.popularity < ENOUGH_USERS) & index.content.is_described
        picks = np.flatnonzero((likes.times >= start) & (likes.times < end))
        new, pool = picks[is_new[likes.items[picks]]], np.flatnonzero(is_new).astype(np.int32)
        if len(pool) >= FEWEST_NEW:
            users, items, share = likes.users[new], likes.items[new], len(new) / len(picks)
            yield from _episodes(index, users, items, pool, share, count // DEBUT_STEPS, False, rng)


def _index_of(source: EpisodeSource, data: Dataset, rng: Generator) -> FeatureIndex:
    svds = Decompositions.of(data, source.preset.dim, rng)
    return FeatureIndex(
        data, source.settings, svds, AudienceMap.fit(source.settings.corpus, svds.plain.items, data.popularity)
    )


def _episodes(
    index: FeatureIndex,
    users: Array,
    items: Array,
    pool: Array,
    share: float,
    count: int,
    is_simulated: bool,
    rng: Generator,
) -> Iterator[NewItemEpisode]:
    """`users` and `items` are the picks from the pool that the index does not know of."""
    order = np.argsort(users, kind="stable")
    people, starts = np.unique(users[order], return_index=True)
    picks = np.split(items[order], starts[1:])
    for number in np.concatenate([rng.permutation(len(people)) for _ in range(2)])[:count].tolist():
        user = int(people[number])
        query = _query(index, user, rng)._replace(user=user, is_simulated=is_simulated)
        offered = without(pool, index.likes.by_user.row(user))
        yield NewItemEpisode(index, query, offered, rng.permutation(picks[number])[:ANSWERS], share)


def _query(index: FeatureIndex, user: int, rng: Generator) -> LiveQuery:
    own, friends, kind = index.likes.by_user.row(user), index.ties.row(user), rng.choice(NOTHING + 1, p=QUERY_SHARES)
    if kind == FRIENDS and len(friends):
        return LiveQuery.of(index, friends=rng.permutation(friends)[: one_of((1, 3, len(friends)), rng)])
    if kind in (FEW_ITEMS, UNHELD_ITEMS):
        named = (own if "sequence" in index.parts else rng.permutation(own))[-one_of(NAMED_ITEMS, rng) :]
        rare = named if kind == UNHELD_ITEMS else named[index.popularity[named] <= MIN_SUPPORT_HISTORY]
        return LiveQuery.of(index, named=named, withheld=rare)
    if kind == NOTHING:
        return LiveQuery.of(index)
    rare = own[index.popularity[own] <= MIN_SUPPORT_HISTORY]
    return LiveQuery.of(index, user, friends, withheld=rare[index.popularity[rare] > 1])
