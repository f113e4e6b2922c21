"""The step from a resolved query to a model of the live state, and back to the catalogue's places."""

from typing import TYPE_CHECKING, cast

import numpy as np

from warmstart.arrays import NO_INDICES, Array
from warmstart.data.batch import Request, Shortlist
from warmstart.pipeline.resolve import ResolvedQuery
from warmstart.pipeline.view import View

if TYPE_CHECKING:
    from warmstart.models.live import ContentReason, ContentUse, LiveModel
    from warmstart.online.live.query import LiveQuery


def live_scores(
    query: ResolvedQuery, friends: Array, view: View, evidence: bool = True
) -> tuple[Array | Shortlist, "ContentUse"]:
    """Without `evidence`, neither the friends nor the other users of the person's items count."""
    state, numbers, model, listed = view.feed.state, view.numbers, _model(view), len(view.state.data.items)

    def renumbered(values: Array) -> Array:
        if len(values) == listed == state.shape[1]:
            return values
        result = np.zeros(state.shape[1], values.dtype)
        result[:listed] = values[:listed]
        result.put(numbers[listed:], values[listed:])
        return result

    required, held_back = query.required, query.held_back
    if len(required):
        required = numbers[required[query.eligible[required] | (held_back is not None and held_back[required])]]
    with state.lock.shared():
        asked = _asked(query, friends, view) if evidence else _asked(query, friends, view).without_evidence()
        others = [None if each is None else renumbered(each) for each in (held_back, query.log_factors)]
        request = Request(renumbered(query.eligible), query.pool_length, required, *others)
        scores, use = model.score_live(state, asked, request), model.content_use(state, asked)
    return Shortlist(view.places(scores.items), scores.scores) if isinstance(scores, Shortlist) else _by_place(
        scores, view
    ), use


def content_reasons(items: Array, query: ResolvedQuery, view: View) -> "list[ContentReason]":
    """The items in the reasons have the live state's numbers."""
    state, numbers = view.feed.state, view.numbers
    with state.lock.shared():
        return _model(view).content_reasons(state, _asked(query, NO_INDICES, view), numbers[items])


def similar_by_content(query: ResolvedQuery, view: View) -> Array | None:
    """The query's history is the one item."""
    state, numbers = view.feed.state, view.numbers
    with state.lock.shared():
        scores = _model(view).similar_by_content(state, int(numbers[query.history[0]]))
    return None if scores is None else _by_place(scores, view)


def _model(view: View) -> "LiveModel":
    return cast("LiveModel", view.model)


def _asked(query: ResolvedQuery, friends: Array, view: View) -> "LiveQuery":
    user, place = -1 if query.profile is None else view.feed.user_number(query.profile.id), view.numbers.take
    items = place(query.named), place(query.dislikes), place(query.withheld)
    asked = view.feed.query(user, friends, *items, query.query.repeats)
    stated = query.labels, query.query.interests
    return asked._replace(profile=stated[0], interests=stated[1]) if any(stated) else asked


def _by_place(scores: Array, view: View) -> Array:
    return scores[view.numbers] if view.now.catalogue.unlisted else scores[: len(view.numbers)]
