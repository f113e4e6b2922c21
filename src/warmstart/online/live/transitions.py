"""What follows what: the items that people took just before and after those of a history."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels import walks
from warmstart.online.live.adjacency import SparseAccumulator, padded
from warmstart.online.live.clock import SESSION
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.state import LiveState

LATEST_ITEMS, MOST_USERS, MOST_VISITS, REACH = 30, 400, 2400, 10
_STEPS = np.arange(-REACH, REACH + 1)
_NEAR = (_STEPS != 0) / np.sqrt(np.maximum(1, np.abs(_STEPS)))
_AFTER, _BEFORE, _NEXT = _NEAR * (_STEPS > 0), _NEAR * (_STEPS < 0), (_STEPS > 0) * _NEAR**4
# Each channel has a factor for each step, a factor for a step to another session, and a half-life.
_CHANNELS = {
    "after": (_AFTER, 1, np.inf),
    "before": (_BEFORE, 1, np.inf),
    "same_session": (_NEAR**0.5, 0, np.inf),
    "after_session": (_AFTER, 1, np.inf),
    "next": (_NEXT, 1, np.inf),
    "after_lately": (_AFTER, 1, 8.0),
    "near_lately": (_NEAR, 1, 1.0),
    "count": (_NEAR > 0, 1, np.inf),
}
CHANNELS = list(_CHANNELS)
_BY_STEP = padded(np.array([each[0] for each in _CHANNELS.values()], np.float32).T)
_ACROSS = padded(np.array([[1] * len(_CHANNELS), [each[1] for each in _CHANNELS.values()]], np.float32))
_LIVES = [each[2] for each in _CHANNELS.values()]
# A share of an item's users is taken as if it had so many more.
SMOOTHING = 3


def transitions(state: LiveState, query: LiveQuery, slots: Array | None = None) -> SparseAccumulator:
    """The first five `CHANNELS` are shares of the users who have the history's items, the latest counting the most.

    `after_session` starts from the person's last session alone, and `next` from their last item. `slots` is a row of
    zeros for the result's use.
    """
    history = query.history.take(slice(-LATEST_ITEMS, None))
    recency, cap = history.recency(), min(MOST_USERS, MOST_VISITS // max(1, len(history.items)))
    popularity = state.popularity[history.items].astype(np.float32)
    per_user, in_session = 1 / (np.minimum(popularity, cap) + SMOOTHING), history.in_last_session()
    weights = np.zeros((len(recency), _BY_STEP.shape[1]), np.float32)
    for channels, own in ((slice(3), recency), (slice(3, 4), in_session), (slice(4, 5), recency == 1)):
        weights[:, channels] = (own / max(1, own.sum()) * per_user)[:, None]
    weights[:, 5:7] = (recency / max(1, recency.sum()) / np.sqrt(popularity + 1))[:, None]
    weights[:, 7] = 1
    limits = np.array([cap, query.user, SESSION]), _BY_STEP, _ACROSS
    lists = state.likes.by_item.arrays, state.likes.by_user.arrays
    decay = tuple(state.trend.decay(_LIVES))
    slots = np.zeros(state.shape[1], np.int32) if slots is None else slots
    items, sums = walks.transitions(*lists, slots, history.items, weights, limits, decay)
    return SparseAccumulator(items, slots, sums)
