"""What is happening now, what follows the person's latest items, and how they come back to their own."""

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.index.feature_index import RETURNS, FeatureIndex
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.vectors import column_stack, mean_or_zero
from warmstart.online.live.clock import DATED, NOW
from warmstart.online.live.transitions import CHANNELS

LIVES, PICK_LIVES = (1 / 16, 1 / 4, 1.0, 4.0, 16.0), (1 / 4, 1.0, 8.0)
# A ratio of two counts is taken as if each had this much more. It is more where a few events follow undated data.
SMOOTHING, UNDATED_SMOOTHING = 0.3, 5.0
LATEST_ITEMS = 10
REPEAT_NAMES = (
    *("is_own", "returns", "visit_share", "visits_relative", "rate_relative"),
    *("recency", "freshness", "item_rate", "query_rate"),
)


def trend_log_lift(index: FeatureIndex, items: Array) -> Array | float:
    """Return the log of an item's recent count over what its all-time popularity would give."""
    if not index.trend.size:
        return 0.0
    counts, total = index.expected_counts(items)
    expected = index.popularity.take(items).astype(np.float32) * (total / max(1, index.like_count))
    smoothing = SMOOTHING if "trends" in index.parts or index.trend.size > index.undated_count else UNDATED_SMOOTHING
    return np.asarray(np.log((counts + smoothing) / (expected + smoothing)), np.float32)


def trend_features(knn: NeighbourScores, items: Array) -> Features:
    index, history, features = knn.index, knn.query.whole_history(), Features()
    history = history.take(np.flatnonzero(index.popularity[history.items])[-LATEST_ITEMS:])
    both = np.append(items, history.items)
    for name, stream, lives in (("share", index.trend, LIVES), ("first_picks", index.first_picks, PICK_LIVES)):
        counts, totals = stream.decayed(items, lives), stream.totals(lives).astype(np.float32) + 1
        for number, life in enumerate(lives):
            features[f"trends.{name}_{life:g}"] = counts[number] / totals[number]
            if number:
                expected = counts[number] * (totals[number - 1] / totals[number])
                features[f"trends.{name}_rise_{life:g}"] = np.log(
                    (counts[number - 1] + SMOOTHING) / (expected + SMOOTHING)
                )
    lists, sizes = index.likes.by_item, index.popularity[both].clip(1)
    # As in the decayed counts, the latest user alone makes nothing recent.
    places = lists.starts[both] + np.array([sizes * 0, (sizes - 1) // 2, (sizes - 2).clip(0)])
    first, median, last = index.trend.ages(lists.keys.take(places, mode="clip")).clip(max=4 * LIVES[-1])
    lifts, count = trend_log_lift(index, both) + np.zeros(len(both), np.float32), len(items)
    features |= {"trends.age": first[:count], "trends.median_age": median[:count], "trends.idle": last[:count]}
    features["trends.count"], features["trends.log_lift"] = sizes[:count], lifts[:count]
    features["trends.rate"] = sizes[:count] / ((first[:count] + LIVES[0]) * index.trend.half_life)
    # These say how far the person goes for new and trending items.
    ages = index.trend.ages(history.keys).clip(max=4 * LIVES[-1])
    return features | {
        "trends.history_age": mean_or_zero(np.log1p((first[count:] - ages).clip(0))),
        "trends.history_log_lift": mean_or_zero(lifts[count:]),
        "trends.query_idle": float(ages[-1]) if len(ages) else 0.0,
        "trends.query_span": float(ages[0] - ages[-1]) if len(ages) else 0.0,
        "trends.query_is_simulated": float(knn.query.is_simulated),
        "trends.query_is_named": float(len(ages) > 0 and history.keys[-1] >= NOW),
    }


def sequence_features(knn: NeighbourScores, items: Array, popularity: Array) -> Features:
    found, history = knn.transitions, knn.neighbourhood.history
    values, peaks = found.at(items), knn.max_transitions
    features: Features = {f"sequence.{name}": each for name, each in zip(CHANNELS, values, strict=False)}
    for name in ("after", "same_session", "after_lately"):
        features[f"sequence.{name}_relative"] = features[f"sequence.{name}"] / peaks[CHANNELS.index(name)]
    features["sequence.near_lift"] = (features["sequence.after"] + features["sequence.before"]) / popularity
    return features | {"sequence.query_session": float(history.in_last_session().sum())}


def repeat_features(knn: NeighbourScores, items: Array, means: Array) -> Features:
    """They are zero for an item that is not the person's own."""
    index, own = knn.index, knn.query.own
    columns = np.zeros((len(REPEAT_NAMES), len(items)), np.float32)
    if len(own.items):
        # Training can sample an item twice.
        here, order = np.flatnonzero(np.isin(items, own.items)), np.argsort(own.items)
        there = order[own.items[order].searchsorted(items[here])]
        # These count the person's other items that came since each one's first visit.
        spans = len(own.items) - own.keys.searchsorted(own.firsts)
        visits, ages, rates = own.visits[there], index.trend.ages(own.keys[there]), (own.visits - 0.5) / (spans + 10)
        of_visits = 1.0, visits - 1, visits / own.visits.sum(), visits / own.visits.max(), rates[there] / rates.max()
        of_time = own.recency()[there], (own.keys[there] >= DATED) / (1 + ages)
        of_returns = means[RETURNS, here], float((own.visits > 1).mean())
        columns[:, here] = column_stack(len(here), (*of_visits, *of_time, *of_returns)).T
    return {f"repeats.{name}": column for name, column in zip(REPEAT_NAMES, columns, strict=True)}
