"""What the ranker is told about a query and an item. No feature depends on which other items are candidates."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.scoring import mix_rows, project
from warmstart.models.ranker.added import Added
from warmstart.models.ranker.neighbours import Features
from warmstart.models.ranker.rows import TINY, Rows, mean
from warmstart.models.ranker.stock import Stock
from warmstart.models.ranker.votes import MOST_WORDS, WORD_DOUBT, Poll

MOST_AUDIENCE, MOST_COMPARED = 200, 32
# The leading axes alone say which broad crowd an item belongs to.
COARSE_AXES = (8, 32)
_PARTS = {"circle": "ties", "fond_friends": "weights", "fond_alike": "weights"}
_AGAINST_PEAK = ("friends_alike", "taste", "circle", "kin", "alike", "alike2", "alike4", "rare2")
_AGAINST_POPULARITY = ("friends_damped", "taste", "circle", "kin", "alike", "alike2", "rare", "anyone")
# What popularity counts for in the untrained score, beside the votes.
POPULARITY_SAY = 0.15
SHAPES = 4


def describe_items(poll: Poll, items: Array, added: Added | None = None) -> Features:
    """Of trained items, or of the `added` ones."""
    stock = poll.signals.stock if added is None else added.stock
    share = (stock.popularity[items] + 1) / poll.signals.people.count
    votes = (poll.votes if added is None else poll.count(stock, added.friends)).at(items)
    features = _query(poll) | _votes(poll, votes, share) | _audiences(poll, stock, items)
    features |= _latent(poll, stock, items, share) | _traits(poll, stock, items)
    places, shares = (added or poll.signals).ease_places[items], 1 if added is None else added.ease_shares[items]
    for name, (rows, weights) in poll.ease_inputs.items():
        features[f"ease.{name}"] = mix_rows(poll.signals.ease, rows, weights, places) * shares
    return features | (_words(poll, stock.words, items) if stock.words.width else {})


def untrained_score(features: Features) -> Array:
    """A log of the chance that the asker has the item, which the network and the trees correct."""
    votes = features["base.alike"] + features["base.kin"] + features["base.walk"]
    logs: Array = np.log(votes + POPULARITY_SAY * features["base.popularity"], dtype=np.float32)
    return logs


def query_shape(features: Features) -> int:
    """Below `SHAPES`: whether the query names friends, items, both or neither."""
    return bool(features["base.friends_named"]) + 2 * bool(features["base.items_named"])


def word_fit(poll: Poll, words: Rows, items: Array) -> Array:
    """For items that nobody has: the log of how much likelier their words make them than an average item."""
    of = _words(poll, words, items)
    fit = of["attributes.alike"]
    if len(poll.found.history):
        fit = (fit + of["attributes.history"]) / 2
    logs: Array = fit + of["attributes.appeal"] - np.log1p(np.float32(1 / WORD_DOUBT))
    return logs


def _query(poll: Poll) -> Features:
    found, sharp = poll.found, poll.ballots["alike2"]
    named = ("friends_named", "items_named", "history_popularity", "friend_degree", "friend_activity")
    return {f"base.{name}": found.features[f"base.{name}"] for name in named} | {
        "base.closest": poll.closest,
        "base.agreement": poll.peaks[sharp] / poll.turnout[sharp],
        "traits.friend_echo": mean(poll.signals.people.echo[found.friends]),
    }


def _votes(poll: Poll, votes: Array, share: Array) -> Features:
    shares = votes / poll.turnout[:, None]
    of_peak, lifts = votes / poll.peaks[:, None], shares / share
    features: Features = {"base.popularity": share}
    for name, ballot in poll.ballots.items():
        key = f"{_PARTS.get(name, 'base')}.{name}"
        features[key] = shares[ballot]
        if name in _AGAINST_PEAK:
            features[f"{key}_relative"] = of_peak[ballot]
        if name in _AGAINST_POPULARITY:
            features[f"{key}_lift"] = lifts[ballot]
    return features | {f"base.{name}_count": votes[poll.ballots[name]] for name in ("friends", "anyone")}


def _audiences(poll: Poll, stock: Stock, items: Array) -> Features:
    """Walks that end at the item, through all its users and not only the chosen neighbours."""
    found, people, popularity = poll.found, poll.signals.people, stock.popularity[items]
    features: Features = {}
    for key, tally, degrees in (
        ("base.walk", found.by_items, poll.signals.stock.popularity[found.history]),
        ("ties.walk", found.by_friends, people.degree[found.friends]),
    ):
        plain, _, damped = stock.audiences.gather(items, tally, MOST_AUDIENCE if len(degrees) else 0)
        damped /= max(1, len(degrees))
        features[key] = damped * popularity
        features[f"{key}_lift"] = damped * people.count
        features[f"{key}_plain_lift"] = plain * (people.count / (degrees.sum() + TINY))
    return features


def _latent(poll: Poll, stock: Stock, items: Array, share: Array) -> Features:
    features: Features = {}
    root = np.sqrt(share)
    for vectors, directions, names in (
        (stock.taste, poll.found.tastes, ("history", "friends")),
        (stock.joint, poll.joints, ("joint_history", "joint_ties", "joint_friends", "joint_both", "joint_alike")),
    ):
        products = project(vectors.table, items, directions)
        for name, score, cosine in zip(names, products * root, products * vectors.inverse_lengths[items], strict=True):
            features[f"latent.{name}"], features[f"latent.{name}_cosine"] = score, cosine
    for name, peak in zip(("joint_both", "joint_alike"), poll.latent_peaks, strict=True):
        features[f"latent.{name}_relative"] = features[f"latent.{name}"] / peak
    for axes in COARSE_AXES:
        both, alike = project(stock.joint.table, items, poll.joints[-2:, :axes].copy()) * root
        features[f"latent.joint_both_{axes}"], features[f"latent.joint_alike_{axes}"] = both, alike
    history = poll.signals.stock.taste.units(poll.found.history[:MOST_COMPARED])
    nearest = project(stock.taste.table, items, history).max(axis=0, initial=0)
    features["latent.nearest"] = nearest * stock.taste.inverse_lengths[items]
    features["latent.distinctness"] = stock.taste.inverse_lengths[items] * root
    return features


def _traits(poll: Poll, stock: Stock, items: Array) -> Features:
    trained, history = poll.signals.stock, poll.found.history
    features: Features = {
        "traits.echo": stock.echo[items],
        "traits.user_activity": stock.user_activity[items],
        "traits.user_degree": stock.user_degree[items],
        "traits.light_share": stock.light_share[items],
        "traits.social_share": stock.social_share[items],
        "weights.fondness": stock.fondness[items],
        "times.era": stock.era[items],
    }
    for key, own, named in (
        ("traits.popularity_gap", np.log1p(stock.popularity[items]), np.log1p(trained.popularity[history])),
        ("traits.activity_gap", stock.user_activity[items], trained.user_activity[history]),
        ("times.era_gap", stock.era[items], trained.era[history]),
    ):
        features[key] = own - mean(named) if len(history) else 0.0
    return features


def _words(poll: Poll, words: Rows, items: Array) -> Features:
    history, friends, alike = words.gather(items, poll.words, MOST_WORDS)
    (appeal,) = words.gather(items, poll.signals.appeal_tally, MOST_WORDS)
    return {
        "attributes.history": history,
        "attributes.friends": friends,
        "attributes.alike": alike,
        "attributes.appeal": appeal,
    }
