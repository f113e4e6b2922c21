"""From validated queries to answers. The library, the command, the service and `evaluate` all come this way."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice, repeat
from typing import Any

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, from_sorted_rows
from warmstart.data.batch import batch_rows
from warmstart.errors import UnknownItemError
from warmstart.models.catalogue_scorer import CatalogueScorer
from warmstart.models.fitting import FittedModel
from warmstart.models.similarity import ItemSimilarity
from warmstart.online.state import OnlineState
from warmstart.online.support import MIN_COOCCURRENCE, SUPPORT_CAP
from warmstart.pipeline import ranking
from warmstart.pipeline.explain import reasons
from warmstart.pipeline.interests import interests_to_offer
from warmstart.pipeline.live import similar_by_content
from warmstart.pipeline.resolve import ResolvedQuery, resolve
from warmstart.pipeline.scoring import ScoredQuery, fallback_basis, score
from warmstart.pipeline.selection import Selection
from warmstart.pipeline.view import View
from warmstart.query import Answer, Query, Reason, Recommendation

STARTER_USERS = 2000
"""A trending item's audience is so many of its latest users."""


class Pipeline:
    def __init__(self, fitted: FittedModel, state: OnlineState | None = None, limits: bool = True) -> None:
        """Without `limits`, the privacy limits are off, as they are in the papers' experiments."""
        self.fitted, self.limits = fitted, limits
        self.state = state or OnlineState(fitted.data, fitted.data.events, fitted.store_mark)
        # During a long write there are two catalogues: that which queries use, and the next.
        self._scorer_of = scorer_of = lru_cache(2)(partial(CatalogueScorer, fitted.model))
        if not fitted.model.is_live:
            self.state.prepare_catalogue = lambda catalogue: scorer_of(catalogue).prepare()
        self._similarity: ItemSimilarity | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.fitted, self.state, self.limits)

    def detached(self) -> "Pipeline":
        return Pipeline(self.fitted, self.state.detached(), self.limits)

    def view(self) -> View:
        now, model, similarity = self.state.snapshot(), self.fitted.model, self._similarity
        if (
            similarity is None
            or similarity.catalogue is not now.catalogue
            or similarity.erased is not now.privacy.erased
        ):
            self._similarity = similarity = ItemSimilarity(model, now.catalogue, now.privacy.erased)
        return View(model, self.state, now, self._scorer_of, similarity, self.limits)

    def prepare(self) -> None:
        """Build the live state now, even if no list needs it yet, so that no query waits for that."""
        self.view().feed  # noqa: B018

    def resolve(self, query: Query, view: View) -> ResolvedQuery:
        return resolve(query, view)

    def score(self, queries: Sequence[ResolvedQuery], view: View) -> Iterator[ScoredQuery]:
        """The queries make one batch, so there should be no more of them than `batch_rows`."""
        return score(queries, view, self.fitted.choice.name)

    def answer(self, queries: Iterable[Query]) -> Iterator[Answer]:
        for block in blocks(queries, batch_rows(self.fitted.data)):
            view = self.view()
            for scored in self.score([resolve(query, view) for query in block], view):
                yield self._answer(scored, view)

    def _answer(self, scored: ScoredQuery, view: View) -> Answer:
        query = scored.query
        picks = Selection(scored, view, lambda again: next(self.score([again], view))).picks()
        is_explained = query.query.explain and picks
        found = reasons(np.array([pick.item for pick in picks]), scored, view) if is_explained else repeat(None)
        entries = [
            _entry(pick.item, pick.score, view, reason, pick.explored)
            for pick, reason in zip(picks, found, strict=False)
        ]
        is_new = query.profile is None or not (len(query.profile.items) or any(query.profile.new_items.values()))
        return Answer(entries, scored.basis, query.unknown, view.now.degraded, is_new)

    def answer_all(self, queries: Iterable[Query]) -> list[Answer]:
        return list(self.answer(queries))

    def similar(self, asked: Query, n: int) -> Answer:
        """The query's history is the one item."""
        view, (item,) = self.view(), asked.history
        query = resolve(asked, view)
        users = int(view.now.support.now[query.history].sum())
        is_young = len(query.history) and view.model.reads_content and users < SUPPORT_CAP
        by_content = similar_by_content(query, view) if is_young else None
        if not users and by_content is None:
            raise UnknownItemError(
                f"the model knows no user of the item {item!r}, so it cannot say what is like it. Check the ID, or "
                "add the item with its first users (`warmstart add-items`, or `add_items` in Python). The ranker "
                "can also go by a title or attributes."
            )
        scores = np.zeros(len(view.now.catalogue), np.float32)
        if users:
            shared = self.state.cooccurrences(query.history[0], view.now)
            scores = view.similarity.to(query.history[0]).clip(0) * (shared >= MIN_COOCCURRENCE)
        if by_content is not None:
            weight = np.float32((1 - users / SUPPORT_CAP) ** 2)
            scores = (1 - weight) * scores + weight * by_content
        items = ranking.top_n(scores, query.eligible & (scores > 0), view.similarity.popularity, n)
        return Answer(_entries(items, scores[items], view), ["item"], query.unknown, view.now.degraded)

    def starters(self, query: Query, n: int) -> Answer:
        view = self.view()
        resolved = resolve(query, view)
        pool = ranking.starter_pool(view.trending, resolved.eligible, n)
        items, reach = ranking.starters(pool, _audiences(pool, view), view.trending[pool], n)
        entries = _entries(items, reach, view)
        return Answer(entries, fallback_basis(view), resolved.unknown, view.now.degraded, is_for_newcomer=True)

    def starter_interests(self, n: int, attribute: str | None) -> dict[str, list[str]]:
        return interests_to_offer(self.view(), n, attribute)


def blocks(queries: Iterable[Query], size: int) -> Iterator[list[Query]]:
    rest = iter(queries)
    return iter(lambda: list(islice(rest, size)), [])


def _audiences(items: Array, view: View) -> Sparse:
    if not view.follows_events:
        return sp.csr_array(view.similarity.audiences[items])
    numbers = view.numbers[items].tolist()
    with (state := view.feed.state).lock.shared():
        return from_sorted_rows(
            [np.sort(state.likes.by_item.row(each)[-STARTER_USERS:]) for each in numbers], state.shape[0]
        )


def _entries(items: Array, scores: Array, view: View) -> list[Recommendation]:
    return [_entry(item, value, view) for item, value in zip(items.tolist(), scores, strict=True)]


def _entry(
    item: int, value: np.floating, view: View, reason: Reason | None = None, explored: bool = False
) -> Recommendation:
    catalogue = view.now.catalogue
    # By way of its text, a float32 0.83 is reported as 0.83, and not as 0.8299999833106995.
    return Recommendation(catalogue[item], float(str(value)), catalogue.title(item), reason, explored)
