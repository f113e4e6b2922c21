"""The step from a resolved query to a model of the live state, and back to the catalogue's places."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from warmstart.arrays import NO_INDICES, Array
from warmstart.data.batch import Request
from warmstart.pipeline.resolve import ResolvedQuery
from warmstart.pipeline.view import View

if TYPE_CHECKING:
    from warmstart.models.live import ContentReason, ContentUse, LiveModel
    from warmstart.online.live.query import LiveQuery


def live_scores(query: ResolvedQuery, friends: Array, view: View, evidence: bool = True) -> tuple[Array, "ContentUse"]:
    """Without `evidence`, neither the friends nor the other users of the person's items count."""
    state, numbers, held_back = view.feed.state, view.numbers, query.held_back

    def renumbered(values: Array) -> Array:
        result = np.zeros(state.shape[1], values.dtype)
        result[numbers if view.now.catalogue.unlisted else slice(len(numbers))] = values
        return result

    listable = query.eligible[query.required] | (held_back is not None and held_back[query.required])
    with _asked(query, friends, view) as (model, asked):
        asked = asked if evidence else asked.without_evidence()
        others = (None if each is None else renumbered(each) for each in (held_back, query.log_factors))
        request = Request(renumbered(query.eligible), query.pool_length, numbers[query.required[listable]], *others)
        scores, use = model.score_live(state, asked, request), model.content_use(state, asked)
    return _by_place(scores, view), use


def content_reasons(items: Array, query: ResolvedQuery, view: View) -> "list[ContentReason]":
    """The items in the reasons have the live state's numbers."""
    with _asked(query, NO_INDICES, view) as (model, asked):
        return model.content_reasons(view.feed.state, asked, view.numbers[items])


def similar_by_content(query: ResolvedQuery, view: View) -> Array | None:
    """The query's history is the one item."""
    with _asked(query, NO_INDICES, view) as (model, _):
        scores = model.similar_by_content(view.feed.state, int(view.numbers[query.history[0]]))
    return None if scores is None else _by_place(scores, view)


@contextmanager
def _asked(query: ResolvedQuery, friends: Array, view: View) -> "Iterator[tuple[LiveModel, LiveQuery]]":
    from warmstart.models.live import LiveModel
    from warmstart.online.live.query import LiveQuery

    model, state, numbers = view.model, view.feed.state, view.numbers
    assert isinstance(model, LiveModel)
    user = -1 if query.profile is None else view.feed.user_number(query.profile.id)
    named, dislikes, withheld = (numbers[each] for each in (query.named, query.dislikes, query.withheld))
    with state.lock.shared():
        asked = LiveQuery.of(state, user, friends, named, dislikes, withheld, query.query.repeats)
        yield model, asked._replace(profile=query.labels, interests=query.query.interests)


def _by_place(scores: Array, view: View) -> Array:
    return scores[view.numbers] if view.now.catalogue.unlisted else scores[: len(view.numbers)]
