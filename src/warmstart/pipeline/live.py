"""The step from a resolved query to a model of the live state, and back to the catalogue's places."""

import numpy as np

from warmstart.arrays import Array
from warmstart.data.batch import Request
from warmstart.pipeline.resolve import ResolvedQuery
from warmstart.pipeline.view import View


def live_scores(query: ResolvedQuery, friends: Array, view: View, evidence: bool = True) -> Array:
    from warmstart.models.live import LiveModel
    from warmstart.online.live.query import LiveQuery

    model, state, numbers = view.model, view.feed.state, view.numbers
    assert isinstance(model, LiveModel)
    user = -1 if query.profile is None else view.feed.user_number(query.profile.id)
    named, dislikes, withheld = (numbers[each] for each in (query.named, query.dislikes, query.withheld))
    required = numbers[query.required[query.eligible[query.required]]]
    with state.lock.shared():
        eligible = np.zeros(state.shape[1], bool)
        if view.now.catalogue.unlisted:
            eligible[numbers] = query.eligible
        else:
            eligible[: len(numbers)] = query.eligible
        asked = LiveQuery.of(state, user, friends, named, dislikes, withheld, query.query.repeats)
        asked = asked if evidence else asked.without_evidence()
        scores = model.score_live(state, asked, Request(eligible, query.pool_length, required))
    return scores[numbers] if view.now.catalogue.unlisted else scores[: len(numbers)]
