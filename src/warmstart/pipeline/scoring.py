"""A model's scores for resolved queries, after the fallback and the privacy limits, and what each list rests on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, row_sizes
from warmstart.data.batch import QueryBatch, Request
from warmstart.errors import WarmstartError
from warmstart.pipeline.limits import PrivacyLimits
from warmstart.pipeline.resolve import ResolvedQuery
from warmstart.pipeline.view import View

FALLBACK = "popularity"


class ScoredQuery(NamedTuple):
    query: ResolvedQuery
    scores: Array
    """There is one for each place in the catalogue, and only those of the eligible items have a meaning."""
    basis: list[str]
    floor: float
    """A score at or under this is not the model's own."""
    precision: np.dtype[np.floating]
    """The model's scores have this type, in which they are reported."""
    limits: PrivacyLimits
    batch: QueryBatch
    row: int
    """It is the query's row in the batch."""


def score(queries: Sequence[ResolvedQuery], view: View, model_name: str) -> Iterator[ScoredQuery]:
    catalogue, all_limits = view.now.catalogue, [PrivacyLimits.of(query, view) for query in queries]
    batch = _batch([limits.shown(query, view) for query, limits in zip(queries, all_limits, strict=True)], view)
    all_scores = view.scorer.score(batch)
    if all_scores.shape != (len(batch), len(catalogue)) or not np.isfinite(all_scores).all():
        raise WarmstartError(f"{model_name} must give one finite score per query and item, and did not.")
    for row, basis in enumerate(_bases(batch, view.model.uses)):
        query, limits, scores, floor = queries[row], all_limits[row], all_scores[row], -np.inf
        # Equal scores for every item, as from a zero vector, rest on nothing either.
        if view.model.falls_back and (not basis or not np.ptp(scores[view.scorer.warm_items])):
            scores, basis = view.model.fallback(catalogue.popularity, batch, row), [FALLBACK]
        precision = np.promote_types(scores.dtype, np.float32)
        if basis != [FALLBACK] and limits.may_gain is not None:
            if limits.is_sparse and not limits.may_gain.any():
                scores, basis = view.model.fallback(catalogue.popularity, batch, row), [FALLBACK]
            else:
                scores, floor = limits.limited(scores, view, _scores_without_friends(query, limits, view, model_name))
        yield ScoredQuery(query, scores, basis, floor, precision, limits, batch, row)


def _scores_without_friends(query: ResolvedQuery, limits: PrivacyLimits, view: View, model_name: str) -> Array | None:
    """They order the items that may not gain from the friends, where the list is long enough to reach those."""
    assert limits.may_gain is not None
    if not limits.hides_friends or np.count_nonzero(query.eligible & limits.may_gain) >= query.pool_length:
        return None
    if not (rest := query.eligible & ~limits.may_gain).any():
        return None
    return next(score([query.without_friends(view).with_eligible(rest)], view, model_name)).scores


def _batch(queries: Sequence[ResolvedQuery], view: View) -> QueryBatch:
    data, requests = view.state.data, []
    for query in queries:
        required = query.required[query.eligible[query.required]]
        # A model scores only the trained items.
        requests.append(
            Request(query.eligible[: len(data.items)], query.pool_length, required[required < len(data.items)])
        )
    users, friends = np.array([query.user for query in queries]), [query.friends for query in queries]
    histories, changes = [query.history for query in queries], [query.changes for query in queries]
    feedback = [query.feedback for query in queries]
    return QueryBatch.of_rows(data, users, friends, histories, view.now.privacy, requests, changes, feedback)


def _bases(batch: QueryBatch, uses: tuple[str, ...]) -> list[list[str]]:
    learned = (batch.users >= 0) & ("user" in uses)
    used = {"user": learned}
    for name, whole, new in (
        ("friends", batch.friends, batch.new_friends),
        ("history", batch.history, batch.new_history),
    ):
        # A learned user already reflects what is stored, so only additions count as a further basis.
        consulted = np.where(learned, row_sizes(new), row_sizes(whole)) * (name in uses)
        used[name] = consulted > 0
        used["user"] = used["user"] | (consulted > row_sizes(new))
    return [[name for name, flags in used.items() if flags[index]] for index in range(len(batch))]
