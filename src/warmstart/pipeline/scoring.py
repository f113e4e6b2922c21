"""A model's scores for resolved queries, after the fallback and the privacy limits, and what each list rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row, row_sizes, without
from warmstart.caching import cached_property
from warmstart.data.batch import QueryBatch, Request, Shortlist
from warmstart.errors import WarmstartError
from warmstart.pipeline.limits import FLOOR, PrivacyLimits
from warmstart.pipeline.live import live_scores
from warmstart.pipeline.ranking import top_n
from warmstart.pipeline.resolve import ResolvedQuery
from warmstart.pipeline.view import View
from warmstart.query import interest_text

POPULARITY, TRENDING = "popularity", "trending"


@dataclass(eq=False)
class ScoredQuery:
    query: ResolvedQuery
    basis: list[str]
    limits: PrivacyLimits
    _own: Array | Shortlist
    """These are the model's scores, or the fallback's."""
    _is_limited: bool
    _view: View
    _model_name: str

    @property
    def scores(self) -> Array:
        """There is one for each place in the catalogue, and only those of the eligible items have a meaning."""
        return self._whole[0]

    @property
    def precision(self) -> np.dtype[np.floating]:
        """The model's scores have this type, in which they are reported."""
        return np.promote_types((self._own.scores if isinstance(self._own, Shortlist) else self._own).dtype, np.float32)

    def best(self, ties: Array, n: int) -> tuple[Array, Array, float]:
        """Return the top eligible items, their scores, and the floor at or under which those are not the model's own.

        Where a shortlist fills the list, nothing passes over the catalogue.
        """
        limits, eligible = self.limits, self.query.eligible
        if isinstance(self._own, Shortlist) and not len(limits.own_rare):
            items, scores = self._own
            is_open = eligible.take(items)
            if limits.is_sparse and limits.may_gain is not None:
                is_open &= limits.may_gain.take(items)
            if len(items := items[is_open]) >= n:
                order = np.lexsort((items, -ties.take(items), -(scores := scores[is_open])))[:n]
                return items.take(order), scores.take(order), FLOOR
        scores, floor = self._whole
        return (items := top_n(scores, eligible, ties, n)), scores[items], floor

    @cached_property
    def _whole(self) -> tuple[Array, float]:
        view, scores = self._view, _spread(self._own, self._view)
        if not self._is_limited:
            return scores, -np.inf
        return self.limits.limited(scores, view, _scores_of_the_rest(self.query, self.limits, view, self._model_name))


def is_fallback(basis: Sequence[str]) -> bool:
    return basis in ([POPULARITY], [TRENDING])


def fallback_basis(view: View) -> list[str]:
    return [TRENDING if view.is_trending else POPULARITY]


def score(queries: Sequence[ResolvedQuery], view: View, model_name: str) -> Iterator[ScoredQuery]:
    all_limits = [PrivacyLimits.of(query, view) for query in queries]
    shown = [limits.shown(query, view) for query, limits in zip(queries, all_limits, strict=True)]
    scored = (
        (_live(each, view) for each in shown) if view.is_live else _in_one_batch(_batch(shown, view), view, model_name)
    )
    for query, limits, (scores, basis) in zip(queries, all_limits, scored, strict=True):
        nothing_gains = (
            limits.is_sparse and limits.may_gain is not None and not limits.may_gain.any() and not len(limits.own_rare)
        )
        if scores is None or nothing_gains or query.query.is_held_out:
            scores, basis = _without_evidence(query, view)
            yield ScoredQuery(query, basis, limits, scores, False, view, model_name)
            continue
        if not view.model.applies_factors:
            scores = _boosted(_spread(scores, view), query, view.model.gives_log_odds)
        yield ScoredQuery(query, basis, limits, scores, limits.may_gain is not None, view, model_name)


def _spread(scores: Array | Shortlist, view: View) -> Array:
    return scores.spread(len(view.now.catalogue)) if isinstance(scores, Shortlist) else scores


def _without_evidence(query: ResolvedQuery, view: View) -> tuple[Array, list[str]]:
    """What is left is what the query says in words: its profile, its interests and the content of its items."""
    if not view.is_live or query.query.is_held_out:
        return _boosted(view.trending, query, False), fallback_basis(view)
    found, use = live_scores(query, NO_INDICES, view, evidence=False)
    _note_unknown(query, use.unknown_interests)
    scores = _spread(found, view)
    return scores if view.model.applies_factors else _boosted(scores, query, False), list(use.basis) or fallback_basis(
        view
    )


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


def _live(query: ResolvedQuery, view: View) -> tuple[Array | Shortlist | None, list[str]]:
    uses, (friends, is_new, updated) = view.model.uses, query.usable
    stored = row(view.state.data.interactions, query.user) if query.user >= 0 else NO_INDICES
    shown = without(without(query.liked(view.now.catalogue), query.withheld), query.dislikes)
    used = {
        "user": ("history" in uses and len(without(stored, query.changes.lost_items)))
        or ("friends" in uses and (np.count_nonzero(is_new) < len(is_new) or not all(updated))),
        "friends": "friends" in uses and len(friends) + len(updated),
        "history": "history" in uses and np.count_nonzero(view.popularity.take(shown)),
    }
    if not (basis := [name for name, is_used in used.items() if is_used]) or query.query.is_held_out:
        return None, basis
    if updated:
        friends = np.append(friends, [friend.proxy_users[0] for friend in query.changes.updated_friends])
    scores, use = live_scores(query, friends, view)
    _note_unknown(query, use.unknown_interests)
    return scores, list(dict.fromkeys([*basis, *use.basis]))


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
