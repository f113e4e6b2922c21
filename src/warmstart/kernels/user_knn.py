"""These kernels go from a query to its neighbours, their items, the candidates among those, and their features.

`lists` has the `Adjacency.arrays` of the likes by user, of the likes by item, and of the ties.
"""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import index, int64, serial
from warmstart.kernels.strips import LANES, add_product, filled, lane_sum, larger, load, store
from warmstart.kernels.walks import Arrays, aligned_zeros, release, scatter_add, scatter_sum

EPSILON = np.float32(1e-9)
# These bound a query's work, whoever it names.
MAX_USER_ITEMS, MAX_ITEM_STEPS, MAX_SOCIAL_STEPS = 300, 30_000, 20_000
MAX_FRIEND_ITEMS, MAX_FRIEND_ITEM_USERS = 60, 150
IS_FRIEND, ITEM_COSINE, RECENT_COSINE, TIE_COSINE, FRIEND_ITEMS, SIMILARITY = range(6)
"""These traits say how like the query each neighbour is."""
_SHARES = 0.7, 1.0, 0.0, 0.5, 0.2, 0.0
FIRST_BUCKET = 8
"""The history's items take turns in the channels from this one on, so that one strong link stands out."""
SHARE, RELATIVE, LIFT, COUNT = range(4)
"""A score can be over the sum of the neighbours' weights, over the best score, or over that and the popularity."""


@serial
def top_k(values: Array, count: int) -> Array:
    """Return the positions of the highest positive values, in rising order of position. Of equals, the first are taken.

    A bisection over the bits of a float needs only passes that count, which vectorise.
    """
    keys = np.empty(len(values), np.int32)
    for place in range(len(values)):
        keys[place] = np.float32(values[place]).view(np.int32)
    low, high, above = 0, 0x7F800000, 0
    while low < high:
        middle, found = np.int32((low + high) // 2), np.int32(0)
        for place in range(len(keys)):
            found = np.int32(found + (keys[place] > middle))
        if found > count:
            low = int64(middle) + 1
        else:
            low, high, above = int64(middle) if found == count else low, int64(middle), int64(found)
    chosen, size, ties = np.empty(min(count, len(keys)) + 1, np.int32), 0, (count - above) * (high > 0)
    for place in range(len(keys)):
        is_tied = (keys[place] == high) & (ties > 0)
        chosen[index(size)] = place
        size += (keys[place] > high) | is_tied
        ties -= is_tied
    return chosen[:size]


@serial
def _inverse_root(count: int) -> np.float32:
    return np.float32(np.float32(1) / np.sqrt(np.float32(count + 1)))


@serial
def find_neighbours(
    lists: tuple[Arrays, ...], query: Arrays, is_private: Array, decay: Arrays, scratch: Arrays, limits: Array
) -> Arrays:
    """Return the neighbours, their traits, the friends' strengths, and the `scatter_add` of the history's users.

    `query` has the friends, the items and their recency. `limits` has the user, how many neighbours each source
    proposes, whether the history is in order, and the users that a friend's item needs. `scratch` has zeros: slots
    twice, marks and sums for the users, and sums for the items. The first keeps the slots of the history's users, and
    the others are left as they were.
    """
    (by_user, by_item, ties), (friends, items, recency) = lists, query
    slots, tie_slots, marks, overlaps, counts = scratch
    activity, popularity, degree = by_user[1], by_item[1], ties[1]
    user, wanted, is_ordered, fewest = limits[0], limits[1], limits[2], limits[3]
    one, none = int64(1), (int64(0), int64(0))

    weights, item_norm = aligned_zeros(len(items), one), 0.0
    for place in range(len(items)):
        weight = _inverse_root(popularity[items[place]])
        weights[place, 0], weights[place, 1], weights[place, 2] = 1, weight, weight * weight
        weights[place, 3] = weights[place, 4] = weight * recency[place]
        weights[place, FIRST_BUCKET + place % (LANES - FIRST_BUCKET)] = weight
        item_norm += weights[place, 2]
    cap = max(100, MAX_ITEM_STEPS // (len(items) + 1))
    sharers, shared = scatter_add(by_item, slots, items, weights, cap, none, decay)

    weights, tie_norm = aligned_zeros(len(friends), one), 0.0
    for place in range(len(friends)):
        weights[place, 0], weights[place, 1] = 1, _inverse_root(degree[friends[place]])
        tie_norm += weights[place, 1] * weights[place, 1]
    cap = MAX_SOCIAL_STEPS // (len(friends) + 1)
    circle, common = scatter_add(ties, tie_slots, friends, weights, cap, none, (decay[0][:0], decay[1]))
    for place in range(len(circle)):
        if is_private[circle[place]]:
            store(common, place + 1, 0, filled(0))

    strengths, shares = np.empty(len(friends), np.float32), np.empty(len(friends), np.float32)
    for place in range(len(friends)):
        # A tie is stronger the more of the query's other friends it shares (embeddedness).
        strengths[place] = np.sqrt(weights[place, 1] * (1 + common[tie_slots[friends[place]], 0]))
        shares[place] = strengths[place] * _inverse_root(activity[friends[place]])
    alike = _with_typical_items((by_user, by_item), friends, shares, fewest, counts, overlaps)
    if user >= 0:
        store(shared, slots[user], 0, filled(0))
        store(common, tie_slots[user], 0, filled(0))
        overlaps[user] = 0

    users, count = np.empty(len(friends) + 4 * wanted, np.int32), 0
    for friend in friends:
        if activity[friend] and not marks[friend]:
            users[count], marks[friend] = friend, 2
            count += 1
    quotas = wanted + wanted // 3, wanted // 2 * is_ordered, wanted, wanted // 2
    for source, reached in enumerate((sharers, sharers, circle, alike)):
        values, sizes = np.empty(len(reached) * (quotas[source] > 0), np.float32), degree if source == 2 else activity
        for place in range(len(values)):
            other, slot = index(reached[place]), index(place + 1)
            if source < 2:
                value = shared[slot, 3] / np.float32(4) + shared[slot, 4] if source else shared[slot, 1]
                # Someone who has only items of the history has nothing to propose.
                value *= np.float32(sizes[other] > shared[slot, 0])
            else:
                value = common[slot, 1] if source == 2 else overlaps[other]
            # This has the order of the cosine, and needs no root.
            values[place] = value * value / np.float32(sizes[other] + 1)
        for place in top_k(values, quotas[source]):
            found = reached[place]
            if activity[found] and not marks[found]:
                users[count], marks[found] = found, 1
                count += 1

    traits = np.empty((6, count), np.float32)
    for place in range(count):
        other = index(users[place])
        scale, slot, tied = _inverse_root(activity[other]), slots[other], common[tie_slots[other], 1]
        traits[IS_FRIEND, place], marks[other] = marks[other] == 2, 0
        traits[ITEM_COSINE, place] = shared[slot, 1] * scale / (np.sqrt(item_norm) + 1e-9)
        traits[RECENT_COSINE, place] = (shared[slot, 3] / 4 + shared[slot, 4]) * scale
        traits[TIE_COSINE, place] = tied * _inverse_root(degree[other]) / (np.sqrt(tie_norm) + 1e-9)
        traits[FRIEND_ITEMS, place] = overlaps[other] * scale
    _add_similarity(traits)
    for place in range(len(sharers)):
        slot, scale = index(place + 1), _inverse_root(activity[index(sharers[place])])
        cosine, root = shared[slot, 1] * scale, np.sqrt(scale)
        shared[slot, 5], shared[slot, 6], shared[slot, 7] = shared[slot, 2] * scale * scale, cosine, cosine * cosine
        for lane in range(FIRST_BUCKET, LANES):
            shared[slot, index(lane)] *= root
    release(tie_slots, circle)
    for found in alike:
        overlaps[index(found)] = 0
    return users[:count], traits, strengths, sharers, shared


@serial
def _with_typical_items(
    likes: tuple[Arrays, Arrays], friends: Array, weights: Array, fewest: int, counts: Array, overlaps: Array
) -> Array:
    """Score the users by how many they have of the items that are most typical of these friends, and return them."""
    theirs, popularity = scatter_sum(likes[0], counts, friends, weights, int64(MAX_USER_ITEMS)), likes[1][1]
    typical = np.empty(len(theirs), np.float32)
    for place in range(len(theirs)):
        item = index(theirs[place])
        # A rarer item would lead from a friend to one stranger.
        typical[place], counts[item] = counts[item] * _inverse_root(popularity[item]) * (popularity[item] >= fewest), 0
    best = top_k(typical, int64(MAX_FRIEND_ITEMS))
    for place in range(len(best)):
        typical[place], best[place] = typical[best[place]], theirs[best[place]]
    return scatter_sum(likes[1], overlaps, best, typical, int64(MAX_FRIEND_ITEM_USERS))


@serial
def _add_similarity(traits: Array) -> None:
    """It blends the other traits, each over its highest. All but two of the cosines end with a highest of one."""
    for place in range(traits.shape[1]):
        traits[SIMILARITY, place] = 0.05
    for trait, share in enumerate(_SHARES):
        peak = EPSILON
        for place in range(traits.shape[1]):
            peak = max(peak, traits[trait, place])
        divisor = np.float32(1) if trait in (ITEM_COSINE, TIE_COSINE) else peak
        for place in range(traits.shape[1]):
            traits[SIMILARITY, place] += np.float32(share) * traits[trait, place] / peak
            traits[trait, place] /= divisor


@serial
def scheme_weights(users: Array, traits: Array, activity: Array, degree: Array, schemes: Array) -> Arrays:
    """Return the neighbours' padded weights under each scheme, and their sums.

    A scheme has a trait and its power, whether a friend alone counts, whether the weight is over the root of the
    neighbour's activity, and whether it is over the fourth root of their degree.
    """
    weights, totals = aligned_zeros(len(users), len(schemes)), np.empty(len(schemes), np.float32)
    scales = np.empty((3, len(users)), np.float32)
    for place in range(len(users)):
        scales[0, place], scales[1, place] = traits[IS_FRIEND, place], _inverse_root(activity[users[place]])
        scales[2, place] = np.sqrt(_inverse_root(degree[users[place]]))
    own = np.empty(len(users), np.float32)
    for number in range(len(schemes)):
        for place in range(len(users)):
            own[place] = 1
        for step in range(schemes[number, 1] + 3):
            if step >= 3 or schemes[number, 2 + step]:
                factors = traits[schemes[number, 0]] if step >= 3 else scales[step]
                for place in range(len(users)):
                    own[place] *= factors[place]
        total = EPSILON
        for place in range(len(users)):
            weights[place, number] = own[place]
            total += own[place]
        totals[number] = total
    return weights, totals


@serial
def peak_scores(sums: Array, slots: Array, cleared: Array) -> Array:
    """Take the scores of the `cleared` items away, and return the highest that is left in each channel."""
    peaks = aligned_zeros(int64(1), sums.shape[1])
    for lane in range(0, sums.shape[1], LANES):
        for item in cleared:
            store(sums, slots[item], lane, filled(0))
        peak = filled(EPSILON)
        for slot in range(len(sums)):
            peak = larger(peak, load(sums, slot, lane, LANES))
        store(peaks, 0, lane, peak)
    highest: Array = peaks[0]
    return highest


@serial
def best_blended(columns: Array, sums: Array, blend: Array, eligible: Array, count: int) -> Array:
    """Return the eligible columns whose padded sums have the highest products with `blend`, which is one row."""
    values = np.empty(len(columns), np.float32)
    for place in range(len(columns)):
        total = filled(0)
        for lane in range(0, sums.shape[1], LANES):
            total = add_product(total, load(sums, place + 1, lane, LANES), load(blend, 0, lane, LANES))
        values[place] = (lane_sum(total) + EPSILON) * eligible[index(columns[place])]
    best = top_k(values, count)
    for place in range(len(best)):
        best[place] = columns[best[place]]
    return best


@serial
def score_features(slots: Array, sums: Array, scales: Arrays, plan: Array, items: Array, popularity: Array) -> Array:
    """Each row of `plan` has a channel and a way to scale it. `scales` has the channels' weight sums and peaks."""
    totals, peaks = scales
    scores = np.empty((len(totals), len(items)), np.float32)
    for place in range(len(items)):
        slot = index(slots[index(items[place])])
        for channel in range(len(totals)):
            scores[channel, place] = sums[slot, channel]
    features = np.empty((len(plan), len(items)), np.float32)
    for number in range(len(plan)):
        own, way = index(plan[number, 0]), plan[number, 1]
        scale = np.float32(1 if way == COUNT else 1 / (peaks[own] if way == RELATIVE else totals[own]))
        for place in range(len(items)):
            divisor = popularity[place] if way == LIFT else np.float32(1)
            features[number, place] = scores[own, place] * scale / divisor
    return features


@serial
def query_statistics(sizes: Arrays, query: Arrays, people: int) -> tuple[float, ...]:
    """Return mean logs of the items' popularity and the friends' degree and activity, and two sums of the first."""
    (activity, popularity, degree), (friends, items, recency) = sizes, query
    rarity = degrees = activities = total = recent = 0.0
    for place in range(len(items)):
        holders = popularity[items[place]]
        rarity += np.log((holders + 1) / (people + 1)) / len(items)
        total, recent = total + holders, recent + recency[place] * np.sqrt(holders)
    for friend in friends:
        degrees += np.log(degree[friend] + 1.0) / len(friends)
        activities += np.log(activity[friend] + 1.0) / len(friends)
    return rarity, degrees, activities, total, recent
