"""From scores to a list that keeps to `at_most`, and has its share of explored items."""

import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.data.attributes import name_and_value
from warmstart.online.support import MIN_SUPPORT_FRIENDS
from warmstart.pipeline import ranking
from warmstart.pipeline.filters import having_value, value_key
from warmstart.pipeline.resolve import ResolvedQuery
from warmstart.pipeline.scoring import ScoredQuery
from warmstart.pipeline.view import View

MOST_SHOWN, MOST_USERS = 200, 20
"""An item is explored until so many people have been shown it, or have it."""
EXPLORED_POOL, RANK_OFFSET, OLD_ITEM_WEIGHT = 50, 10, 0.1


class Pick(NamedTuple):
    item: int
    score: np.floating
    explored: bool = False


class Selection:
    def __init__(self, scored: ScoredQuery, view: View, rescore: Callable[[ResolvedQuery], ScoredQuery]) -> None:
        self._scored, self._view, self._rescore, self._query = scored, view, rescore, scored.query
        self._open = scored.query.eligible

    def picks(self) -> list[Pick]:
        query, n = self._query.query, self._query.n
        places = max(1, round(query.explore * n)) if query.explore and not query.is_held_out else 0
        if not places and not query.at_most:
            return self._ranked(self._scored)
        self._open, self._counts = self._open.copy(), Counter[tuple[str, object]]()
        usual = self._best(n - places, self._scored)
        explored = self._take(self._explored(), places) if places else []
        usual += self._best(n - len(usual) - len(explored), None)
        for number, pick in enumerate(explored, start=1):
            usual.insert(number * n // len(explored) - 1, pick)
        return usual

    def _best(self, count: int, scored: ScoredQuery | None) -> list[Pick]:
        """Where caps strike items out, the rest are ranked again, so a model that scores a shortlist fills the list."""
        taken: list[Pick] = []
        while len(taken) < count and self._open.any():
            scored = scored or self._among(self._open)
            taken += self._take(self._ranked(scored), count - len(taken))
            scored = None
        return taken

    def _take(self, offered: list[Pick], count: int) -> list[Pick]:
        catalogue, caps, taken = self._view.now.catalogue, self._query.query.at_most, list[Pick]()
        for pick in offered:
            if len(taken) < count and self._open[pick.item]:
                taken.append(pick)
                self._open[pick.item] = False
                for key, text in {value_key(text): text for text in catalogue.labels(pick.item) if caps}.items():
                    self._counts[key] += 1
                    if self._counts[key] == caps.get(key[0]):
                        self._open[having_value(*name_and_value(text), catalogue)] = False
        return taken

    def _among(self, eligible: Array) -> ScoredQuery:
        query, scored = self._query.with_eligible(eligible.copy()), self._scored
        is_whole = not self._view.is_live and scored.limits.may_gain is None
        return replace(scored, query=query) if is_whole else self._rescore(query)

    def _ranked(self, scored: ScoredQuery) -> list[Pick]:
        query, view = scored.query, self._view
        # The items that the privacy limits put last go on as the fallback does.
        ties = view.trending if view.is_live or scored.limits.is_sparse else view.popularity
        if query.log_factors is not None:
            ties = (ties + 1) * np.exp(query.log_factors)
        items, scores, floor = scored.best(ties, query.pool_length)
        picks = _picks(items, scores.astype(scored.precision))
        if not (diversity := query.query.diversity):
            return picks
        varied = ranking.diversified(items[scores > floor], view.similarity, query.n, diversity)
        by_item = {pick.item: pick for pick in picks}
        return [by_item[item] for item in np.append(varied, items[scores <= floor])[: query.n].tolist()]

    def _explored(self) -> list[Pick]:
        """This is Thompson sampling. An item's prior is its rank for this person, and a new item's is the higher."""
        view, query, catalogue = self._view, self._query.query, self._view.now.catalogue
        exposure = view.state.exposure(catalogue)
        # The draw depends only on the asker and on the events, so that every process gives the same answer.
        asker = repr((query.user, query.friends, query.history)).encode(errors="replace")
        rng = np.random.default_rng([zlib.crc32(asker), int(exposure.shown.sum()), int(view.now.support.now.sum())])
        is_young = self._open & (exposure.shown < MOST_SHOWN) & (view.now.support.now < MOST_USERS)
        is_new = np.pad(catalogue.data.popularity == 0, (0, len(catalogue.unlisted)), constant_values=True)
        picks, priors = [], []
        for group, weight in ((is_young & is_new, 1), (is_young & ~is_new, OLD_ITEM_WEIGHT)):
            if group.any():
                scored = self._among(group)
                items = ranking.top_n(scored.scores, group, rng.random(len(group)), max(EXPLORED_POOL, self._query.n))
                has_worked = group & (exposure.effects >= MIN_SUPPORT_FRIENDS)
                proven = ranking.top_n(exposure.effects, has_worked, exposure.effects, EXPLORED_POOL)
                items = np.append(items, proven[~np.isin(proven, items)])
                picks += _picks(items, scored.scores[items].astype(scored.precision), explored=True)
                priors += [weight / (RANK_OFFSET + rank) for rank in range(len(items))]
        items = np.array([pick.item for pick in picks], np.int64)
        draws = priors * rng.gamma(1 + exposure.effects[items]) / (1 + exposure.rate * exposure.shown[items])
        return [picks[place] for place in np.argsort(-draws).tolist()]


def _picks(items: Array, scores: Array, explored: bool = False) -> list[Pick]:
    return [Pick(item, value, explored) for item, value in zip(items.tolist(), scores, strict=True)]
