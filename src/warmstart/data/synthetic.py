"""A synthetic community with planted tastes: everyone belongs to a circle, and each circle favours some items."""

import numpy as np

from warmstart.arrays import Array, binary, from_pairs
from warmstart.data.ids import IdMap, Strings
from warmstart.data.log import InteractionLog
from warmstart.data.tables import Tables
from warmstart.errors import WarmstartError

_FIRST_NAMES = (
    "ada ben cleo dev eva finn gita hugo iris jon kira leo mina noor omar pia quin rosa sam tess uma vik wen zoe"
)
_ADJECTIVES = (
    "Amber Brass Cobalt Distant Electric Frozen Gentle Hollow Indigo Jagged Lunar Midnight Neon Opal Paper Quiet "
    "Restless Silver Tidal Upper Velvet Wild Yellow Zinc Burning Crooked Dusty Early Faded Glass Hidden Iron"
)
_NOUNS = (
    "Anchors Badgers Comets Drifters Engines Foxes Gardens Herons Islands Jackals Kites Lanterns Meadows Needles "
    "Orchards Pilots Quarries Rivers Sparrows Towers Umbrellas Valleys Wolves Yards Arrows Bridges Canyons Dunes"
)
_GENRES = "jazz folk metal techno soul punk ambient reggae blues opera disco country"

# How a user's items divide between their own circle, a second circle that they dip into, and the charts.
_OWN_CIRCLE, _SECOND_CIRCLE = 0.65, 0.15


def generate(
    users: int, items: int, items_per_user: float, friends_per_user: float, likeness: float, seed: int
) -> Tables:
    """See `Dataset.synthetic`."""
    if users < 2 or items < 2 or not items_per_user >= 1 or not friends_per_user >= 0 or seed < 0:
        raise WarmstartError(
            "a synthetic community needs at least 2 users, 2 items and 1 item per user; "
            "friends_per_user and seed cannot be negative."
        )
    if not 0 <= likeness <= 1:
        raise WarmstartError(f"likeness is a share, from 0 to 1, not {likeness}.")
    rng = np.random.default_rng(seed)
    circles = max(2, round(min(users, items) ** 0.5 / 3))
    user_circle, item_circle = rng.permutation(users) % circles, rng.permutation(items) % circles
    second_circle = rng.integers(circles, size=users)

    listeners = np.repeat(np.arange(users), 1 + rng.poisson((items_per_user - 1) * _long_tail(users, 0.9, rng)))
    mood = rng.random(len(listeners))
    wanted = np.where(mood < _OWN_CIRCLE, user_circle[listeners], second_circle[listeners])
    wanted[mood >= _OWN_CIRCLE + _SECOND_CIRCLE] = -1
    heard = _draw(item_circle, _long_tail(items, 1.3, rng), wanted, rng)

    sociability = _long_tail(users, 1.0, rng)
    askers = np.repeat(np.arange(users), rng.poisson(friends_per_user / 2 * sociability))
    asked = _draw(user_circle, sociability, np.where(rng.random(len(askers)) < likeness, user_circle[askers], -1), rng)
    ties = from_pairs(askers[askers != asked], asked[askers != asked], (users, users))

    return Tables(
        IdMap.of(sorted(_user_names(users))),
        IdMap.of(f"band{number:0{len(str(items - 1))}}" for number in range(items)),
        log=InteractionLog.of_matrix(from_pairs(listeners, heard, (users, items))),
        friends=binary(ties + ties.T),
        titles=Strings.of(_band_names(item_circle, rng)),
        notes=(f"synthetic community, seed {seed}, likeness {likeness:g}",),
    )


def _long_tail(count: int, spread: float, rng: np.random.Generator) -> Array:
    """Log-normal weights that average 1."""
    weights = rng.lognormal(0, spread, count)
    return weights / float(weights.mean())


def _draw(circle_of: Array, weights: Array, wanted: Array, rng: np.random.Generator) -> Array:
    """Draw one member of each wanted circle, by weight; circle -1 is everyone."""
    order = np.argsort(circle_of, kind="stable")
    ends = np.cumsum(weights[order])
    bounds = np.concatenate([[0], np.cumsum(np.bincount(circle_of, weights))])
    low, high = np.where(wanted < 0, 0, bounds[wanted]), np.where(wanted < 0, ends[-1], bounds[wanted + 1])
    drawn: Array = order[np.searchsorted(ends, rng.uniform(low, high)).clip(max=len(order) - 1)]
    return drawn


def _user_names(count: int) -> list[str]:
    names = _FIRST_NAMES.split()
    return [f"{names[number % len(names)]}{number // len(names) + 1}" for number in range(count)]


def _band_names(item_circle: Array, rng: np.random.Generator) -> list[str]:
    names = [f"{adjective} {noun}" for adjective in _ADJECTIVES.split() for noun in _NOUNS.split()]
    genres = _GENRES.split()
    titles = []
    for number, circle in zip(rng.permutation(len(item_circle)), item_circle, strict=True):
        namesakes, name = divmod(number, len(names))
        suffix = f" {namesakes + 1}" if namesakes else ""
        titles.append(f"{names[name]}{suffix} ({genres[circle % len(genres)]})")
    return titles
