"""From parsed queries to answers: resolving, the fallback, filters and ranking, written once for every model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from warmstart.arrays import Array
from warmstart.data.additions import Catalogue
from warmstart.data.batch import QueryBatch, batch_rows
from warmstart.errors import WarmstartError
from warmstart.pipeline import ordering
from warmstart.pipeline.basis import FALLBACK, score_with_basis
from warmstart.pipeline.disclosure import Disclosure
from warmstart.pipeline.holders import FEWEST_FOR_HISTORY, FEWEST_SHARED
from warmstart.pipeline.live import Live, View
from warmstart.pipeline.lookup import Lookup
from warmstart.pipeline.reasons import Evidence, reasons
from warmstart.query import DEFAULT_LENGTH, Answer, Query, Recommendation


@dataclass(frozen=True, eq=False)
class Answerer:
    name: str
    live: Live

    def frozen(self) -> Self:
        """With the events up to now and no store, so that all the parts of a long job see the same."""
        return replace(self, live=self.live.snapshot())

    def answer_all(self, queries: Iterable[Query]) -> list[Answer]:
        return list(self.answer(queries))

    def answer(self, queries: Iterable[Query]) -> Iterator[Answer]:
        for block in blocks(queries, batch_rows(self.live.data)):
            yield from self._answer_at_once(block)

    def similar(self, item: str, n: int) -> Answer:
        view = self.live.view()
        lookup, catalogue = Lookup(Query(history=(item,)), self.live, view), view.shelf.catalogue
        if not view.holders.now[lookup.history].any():
            raise WarmstartError(
                f"the model knows no user of the item {item!r}, so it cannot say what is like it. Check the ID, or "
                "add the item with its first users (`warmstart add-items`, or `add_items` in Python)."
            )
        values, shared = view.similarity.to(lookup.history[0]), self.live.shared_holders(lookup.history[0], view)
        alike = lookup.eligible & (values > 0) & (shared >= FEWEST_SHARED)
        items = ordering.best(values, alike, view.similarity.popularity, n)
        return Answer(entries(items, values[items], catalogue), ["item"], lookup.unknown, view.degraded)

    def starters(self, query: Query, n: int) -> Answer:
        view = self.live.view()
        lookup, catalogue = Lookup(query, self.live, view), view.shelf.catalogue
        items, reach = ordering.starters(view.similarity.audiences, lookup.eligible, catalogue.popularity, n)
        return Answer(entries(items, reach, catalogue), [FALLBACK], lookup.unknown, view.degraded)

    def _answer_at_once(self, queries: Sequence[Query]) -> Iterator[Answer]:
        view = self.live.view()
        catalogue, lookups = view.shelf.catalogue, [Lookup(query, self.live, view) for query in queries]
        disclosures = [Disclosure.of(lookup, self.live, view) for lookup in lookups]
        lengths = [ordering.pool_length(query.n or DEFAULT_LENGTH, query.diversity) for query in queries]
        batch = self._batch(view, lookups, disclosures, lengths, [lookup.eligible for lookup in lookups])
        for number, (scores, basis) in enumerate(score_with_basis(view.shelf, batch, self.name)):
            query, lookup, disclosure = queries[number], lookups[number], disclosures[number]
            values, floor, basis = self._limited(
                view, lookup, disclosure, lengths[number], lookup.eligible, scores, basis
            )
            items = ordering.best(values, lookup.eligible, catalogue.popularity, lengths[number])
            if query.diversity:
                own, n = values[items] > floor, query.n or DEFAULT_LENGTH
                items = np.append(ordering.varied(items[own], view.similarity, n, query.diversity), items[~own])[:n]
            listed = entries(items, values[items].astype(np.promote_types(scores.dtype, np.float32)), catalogue)
            if query.explain:
                evidence = Evidence.of(lookup, disclosure.withheld, batch, number, basis, view.shelf.model, catalogue)
                found = reasons(items, evidence, self.live.data, catalogue, view.privacy)
                listed = [replace(entry, reason=reason) for entry, reason in zip(listed, found, strict=True)]
            yield Answer(listed, basis, lookup.unknown, view.degraded)

    def _batch(
        self,
        view: View,
        lookups: Sequence[Lookup],
        disclosures: Sequence[Disclosure],
        lengths: Sequence[int],
        eligible: Sequence[Array],
    ) -> QueryBatch:
        histories, requests = [], []
        for lookup, disclosure, n, mask in zip(lookups, disclosures, lengths, eligible, strict=True):
            fewest = FEWEST_SHARED if disclosure.is_sparse else FEWEST_FOR_HISTORY
            histories.append(view.shelf.as_trained(disclosure.history, view.holders.fitted, fewest))
            requests.append(lookup.request(n, mask if disclosure.may_gain is None else mask & disclosure.may_gain))
        users, friends = np.array([lookup.user for lookup in lookups]), [each.friends for each in disclosures]
        changes = [each.changes for each in disclosures]
        return QueryBatch.of_rows(self.live.data, users, friends, histories, view.privacy, requests, changes)

    def _limited(
        self,
        view: View,
        lookup: Lookup,
        disclosure: Disclosure,
        n: int,
        eligible: Array,
        scores: Array,
        basis: list[str],
    ) -> tuple[Array, float, list[str]]:
        """The scores to rank by, the floor under which they are not the model's own, and their basis."""
        if basis == [FALLBACK] or disclosure.may_gain is None:
            return scores, -np.inf, basis
        without_friends = None
        if disclosure.hides_friends and np.count_nonzero(eligible & disclosure.may_gain) < n:
            rest, alone = eligible & ~disclosure.may_gain, Disclosure.of(lookup, self.live, view, with_friends=False)
            if rest.any():
                (scored,) = score_with_basis(view.shelf, self._batch(view, [lookup], [alone], [n], [rest]), self.name)
                without_friends = self._limited(view, lookup, alone, n, rest, *scored)[0]
        elif disclosure.is_sparse and not disclosure.may_gain.any():
            return view.shelf.catalogue.popularity, -np.inf, [FALLBACK]
        return *disclosure.limited(scores, view, without_friends), basis


def blocks(queries: Iterable[Query], size: int) -> Iterator[list[Query]]:
    rest = iter(queries)
    return iter(lambda: list(islice(rest, size)), [])


def entries(items: Array, scores: Array, catalogue: Catalogue) -> list[Recommendation]:
    return [
        Recommendation(catalogue[item], _shortest(score), catalogue.title(item))
        for item, score in zip(items.tolist(), scores, strict=True)
    ]


def _shortest(score: np.number[Any]) -> float:
    """A float32 0.83 prints as 0.83, not as 0.8299999833106995."""
    return float(str(score))
