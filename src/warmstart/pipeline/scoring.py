"""A model's scores for resolved queries, after the fallback and the privacy limits, and what each list rests on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row_sizes
from warmstart.data.batch import QueryBatch, Request
from warmstart.errors import WarmstartError
from warmstart.pipeline.limits import PrivacyLimits
from warmstart.pipeline.live import live_scores
from warmstart.pipeline.resolve import ResolvedQuery
from warmstart.pipeline.view import View
from warmstart.query import interest_text

POPULARITY, TRENDING = "popularity", "trending"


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


def is_fallback(basis: Sequence[str]) -> bool:
    return basis in ([POPULARITY], [TRENDING])


def fallback_basis(view: View) -> list[str]:
    return [TRENDING if view.is_trending else POPULARITY]


def score(queries: Sequence[ResolvedQuery], view: View, model_name: str) -> Iterator[ScoredQuery]:
    all_limits = [PrivacyLimits.of(query, view) for query in queries]
    batch = _batch(
        shown := [limits.shown(query, view) for query, limits in zip(queries, all_limits, strict=True)], view
    )
    scored = _live(shown, batch, view) if view.is_live else _in_one_batch(batch, view, model_name)
    for row, (scores, basis) in enumerate(scored):
        query, limits, floor = queries[row], all_limits[row], -np.inf
        nothing_gains = (
            limits.is_sparse and limits.may_gain is not None and not limits.may_gain.any() and not len(limits.own_rare)
        )
        falls_back = scores is None or nothing_gains or query.query.is_held_out
        if scores is None or falls_back:
            scores, basis = _without_evidence(query, view)
        elif not view.model.applies_factors:
            scores = _boosted(scores, query, view.model.gives_log_odds)
        precision = np.promote_types(scores.dtype, np.float32)
        if not falls_back and limits.may_gain is not None:
            scores, floor = limits.limited(scores, view, _scores_of_the_rest(query, limits, view, model_name))
        yield ScoredQuery(query, scores, basis, floor, precision, limits, batch, row)


def _without_evidence(query: ResolvedQuery, view: View) -> tuple[Array, list[str]]:
    """What is left is what the query says in words: its profile, its interests and the content of its items."""
    if not view.is_live or query.query.is_held_out:
        return _boosted(view.trending, query, False), fallback_basis(view)
    scores, use = live_scores(query, NO_INDICES, view, evidence=False)
    _note_unknown(query, use.unknown_interests)
    scores = scores if view.model.applies_factors else _boosted(scores, query, False)
    return scores, list(use.basis) or fallback_basis(view)


def _boosted(scores: Array, query: ResolvedQuery, are_log_odds: bool) -> Array:
    """A negative score that is no logit is divided, so that a factor over 1 never lowers an item."""
    if (factors := query.log_factors) is None:
        return scores
    values = scores.astype(np.promote_types(scores.dtype, np.float32))
    return np.asarray(values + factors if are_log_odds else values * np.exp(factors * np.sign(values)))


def _note_unknown(query: ResolvedQuery, interests: Sequence[tuple[str, str]]) -> None:
    if interests:
        query.unknown["interests"] = [*map(interest_text, interests)]


def _in_one_batch(batch: QueryBatch, view: View, model_name: str) -> Iterator[tuple[Array | None, list[str]]]:
    """The scores are None where the query falls back."""
    all_scores = view.scorer.score(batch)
    if all_scores.shape != (len(batch), len(view.now.catalogue)) or not np.isfinite(all_scores).all():
        raise WarmstartError(f"{model_name} must give one finite score per query and item, and did not.")
    for scores, basis in zip(all_scores, _bases(batch, view.model.uses), strict=True):
        # Equal scores for every item, as from a zero vector, rest on nothing either.
        is_empty = view.model.falls_back and (not basis or not np.ptp(scores[view.scorer.warm_items]))
        yield None if is_empty else scores, basis


def _live(queries: Sequence[ResolvedQuery], batch: QueryBatch, view: View) -> Iterator[tuple[Array | None, list[str]]]:
    uses = view.model.uses
    for row, (query, basis) in enumerate(zip(queries, _bases(batch, uses), strict=True)):
        shown = np.setdiff1d(query.liked(view.now.catalogue), np.append(query.withheld, query.dislikes))
        has_items = "history" in uses and view.popularity[shown.astype(np.int64)].any()
        basis = [name for name in basis if name != "history"] + ["history"] * bool(has_items)
        if not basis or query.query.is_held_out:
            yield None, basis
            continue
        scores, use = live_scores(query, batch.friends_of(row), view)
        _note_unknown(query, use.unknown_interests)
        yield scores, list(dict.fromkeys([*basis, *use.basis]))


def _scores_of_the_rest(query: ResolvedQuery, limits: PrivacyLimits, view: View, model_name: str) -> Array | None:
    """They order the items that may not gain, where the list is long enough to reach those."""
    assert limits.may_gain is not None
    if not (limits.hides_friends or (limits.is_sparse and view.model.reads_content)):
        return None
    is_short = np.count_nonzero(query.eligible & limits.may_gain) < query.pool_length
    if not (is_short or len(limits.own_rare)) or not (rest := query.eligible & ~limits.may_gain).any():
        return None
    if not limits.hides_friends:
        return _without_evidence(query.with_eligible(rest), view)[0]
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
    histories, changes = (
        [each.history[each.history < len(data.items)] for each in queries],
        [each.changes for each in queries],
    )
    return QueryBatch.of_rows(data, users, friends, histories, view.now.privacy, requests, changes)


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
