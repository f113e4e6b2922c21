"""Who might be like the person asking: their friends, their friends' friends, and those who share their items."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from warmstart.arrays import NO_INDICES, Array, from_sorted_rows
from warmstart.kernels.scoring import project
from warmstart.models.ranker.rows import TINY, Rows, Tally, channels, distinct, mean, relative, top, unit
from warmstart.models.ranker.signals import Signals
from warmstart.models.ranker.spectrum import column_weights
from warmstart.models.ranker.stock import MIDDLE, Stock

Features: TypeAlias = dict[str, Array | float]
"""By `part.name`. A single number describes the query."""

# These bound a query's work, whoever it names.
MOST_FRIENDS, MOST_HISTORY, MOST_HOLDINGS = 300, 500, 300
TASTE_STEPS, SOCIAL_STEPS = 30_000, 20_000
FAVOURITES, FAVOURITE_AUDIENCE = 60, 150


@dataclass(frozen=True, eq=False)
class Asker:
    """As in a `QueryBatch`, every friend has items, and somebody has every item."""

    friends: Array
    history: Array
    user: int = -1
    """A known user, who must not be their own neighbour."""
    private: Array = field(default_factory=NO_INDICES.copy)
    """Users who count as nobody's friend, nor as a friend's friend."""
    erased: Array = field(default_factory=NO_INDICES.copy)
    """Users who are nobody's neighbour at all."""
    guests: Sequence[tuple[int, Array]] = ()
    """Friends who vote for these items, and not for their stored ones."""


class Neighbourhood(NamedTuple):
    asker: Asker
    friends: Array
    """Those who are consulted; likewise `history`."""
    history: Array
    by_items: Tally
    """Over users: the items that they share with the asker, counted plainly, damped, and damped twice."""
    by_friends: Tally
    """Likewise for shared friends."""
    tastes: Array
    """Unit vectors of the history and of the friends, in the taste spectrum."""
    joints: Array
    """In the joint spectrum: the history, the friends as ties, the friends as users, and the first two together."""
    users: Array
    units: Array
    """Their joint vectors, of length one."""
    features: Features
    """Of those users."""


def find_neighbours(signals: Signals, asker: Asker, count: int) -> Neighbourhood:
    people, stock = signals.people, signals.stock
    friends = asker.friends[top(-people.degree[asker.friends], MOST_FRIENDS)]
    history = asker.history[top(-stock.popularity[asker.history], MOST_HISTORY)]
    absent = np.append(asker.erased, asker.user) if asker.user >= 0 else asker.erased

    rarity, closeness = stock.by_popularity[history], people.by_degree[friends]
    by_items = stock.audiences.spread(history, _damped(rarity), max(100, TASTE_STEPS // (len(history) + 1)))
    by_friends = people.ties.spread(friends, _damped(closeness), SOCIAL_STEPS // (len(friends) + 1))
    by_items.forget(absent)
    by_friends.forget(np.concatenate([absent, asker.private]))
    # A friend who knows the asker's other friends is a closer one.
    strength = np.sqrt(closeness * (1 + by_friends.at(friends)[0]))
    by_favourites = _share_favourites(stock, asker, friends, strength * people.by_activity[friends])
    by_favourites.forget(absent)

    def nearest(tally: Tally, channel: int, damping: Array, wanted: int) -> Array:
        values = tally.channel(channel) * damping[tally.reached]
        best = top(values, wanted)
        return tally.reached[best[values[best] > 0]]

    users = distinct(
        friends,
        nearest(by_items, 1, people.by_activity, count + count // 3),
        nearest(by_friends, 1, people.by_degree, count),
        nearest(by_favourites, 0, people.by_activity, count // 2),
    )
    users = users[people.activity[users] > 0]

    item_weights = column_weights(stock.popularity[history])
    tastes = item_weights @ stock.taste.table[history], strength @ people.taste.users.table[friends]
    of_items = item_weights @ stock.joint.table[history]
    of_ties = column_weights(people.degree[friends]) @ people.as_friends.table[friends]
    joints = of_items, of_ties, strength @ people.joint.users.units(friends), of_items + of_ties
    in_taste, in_joint = (np.array([unit(vector) for vector in vectors]) for vectors in (tastes, joints))
    units = people.joint.users.units(users)
    found = Neighbourhood(asker, friends, history, by_items, by_friends, in_taste, in_joint, users, units, {})
    return found._replace(features=_describe(signals, found, by_favourites))


def untrained_likeness(features: Features) -> Array:
    """The log of a neighbour's likeness, which the learned one corrects."""
    social = 0.7 * features["base.friend"] + 0.5 * features["ties.relative"] + 0.2 * features["base.kin_relative"]
    logs: Array = np.log(np.float32(0.05) + features["base.taste_relative"] + social)
    return logs


def count_votes(
    stock: Stock, guests: Sequence[tuple[int, Array]], users: Array, weights: Array, valued: int = 0
) -> Tally:
    """Spread the weights of `users` over their items, which for `guests` are not those in stock."""
    if not (guests := [guest for guest in guests if guest[0] in users]):
        return stock.holdings.spread(users, weights, MOST_HOLDINGS, valued)
    order = np.argsort(users)
    seats = order[np.searchsorted(users[order], [user for user, _ in guests])]
    held = from_sorted_rows([items for _, items in guests], stock.holdings.width)
    holdings = Rows.of(held, -stock.popularity, np.full(held.nnz, MIDDLE))
    of_guests = holdings.spread(np.arange(len(seats), dtype=np.int32), weights[seats], MOST_HOLDINGS, valued)
    stored = np.delete(np.arange(len(users)), seats)
    return stock.holdings.spread(users[stored], weights[stored], MOST_HOLDINGS, valued).plus(of_guests)


def _damped(weights: Array) -> Array:
    return channels(len(weights), 1, weights, weights**2)


def _share_favourites(stock: Stock, asker: Asker, friends: Array, weights: Array) -> Tally:
    """The users who have the items that are most typical of these friends."""
    held = count_votes(stock, asker.guests, friends, weights[:, None])
    typical = held.channel(0) * stock.by_popularity[held.reached]
    best = top(typical, FAVOURITES)
    shares = typical[best] / (typical[best].sum() + TINY)
    return stock.audiences.spread(held.reached[best], shares[:, None], FAVOURITE_AUDIENCE)


def _describe(signals: Signals, found: Neighbourhood, by_favourites: Tally) -> Features:
    people, stock, users, friends, history = signals.people, signals.stock, found.users, found.friends, found.history
    items, ties = found.by_items.at(users), found.by_friends.at(users)
    activity, degree, damping = people.activity[users], people.degree[users], people.by_activity[users]
    is_friend = np.zeros(len(users), np.float32)
    is_friend[np.searchsorted(users, friends)] = 1
    taste = items[1] * damping / (np.linalg.norm(stock.by_popularity[history]) + TINY)
    social = ties[1] * people.by_degree[users] / (np.linalg.norm(people.by_degree[friends]) + TINY)
    kin = by_favourites.at(users)[0] * damping
    taste_relative, social_relative = relative(taste), relative(social)

    units, places = found.units, np.arange(len(users), dtype=np.int32)
    consensus = unit((taste_relative**2 + social_relative**2 + is_friend) @ units)
    joints = project(units, places, np.vstack([found.joints[:3], consensus]))
    tastes = project(people.taste.users.table, users, found.tastes) * people.taste.users.inverse_lengths[users]
    return {
        "base.friend": is_friend,
        "base.shared_items": items[0],
        "base.taste": taste,
        "base.taste_relative": taste_relative,
        "base.rare_items": items[2],
        "base.precision": items[0] / activity,
        "base.kin": kin,
        "base.kin_relative": relative(kin),
        "base.activity": activity,
        "base.degree": degree,
        "base.friends_named": len(found.asker.friends),
        "base.items_named": len(found.asker.history),
        "base.history_popularity": mean(np.log1p(stock.popularity[history])),
        "base.friend_degree": mean(np.log1p(people.degree[friends])),
        "base.friend_activity": mean(np.log1p(people.activity[friends])),
        "ties.shared": ties[0],
        "ties.cosine": social,
        "ties.relative": social_relative,
        "ties.rare": ties[2],
        "ties.precision": ties[0] / (degree + 1),
        "ties.embedded": is_friend * (ties[0] + 1) / (len(friends) + 1),
        "latent.history": tastes[0],
        "latent.friends": tastes[1],
        "latent.joint_history": joints[0],
        "latent.joint_ties": joints[1],
        "latent.joint_friends": joints[2],
        "latent.consensus": joints[3],
        "traits.echo": people.echo[users],
        "traits.mainstream": people.mainstream[users],
    }
