"""How well an item's content suits a query. None of these features depends on who has the item."""

import numpy as np

from warmstart.arrays import NO_INDICES, Array
from warmstart.caching import cached_property
from warmstart.data.quantities import EARTH_RADIUS_KM
from warmstart.kernels.content import nearness, pooled
from warmstart.kernels.scoring import inverse_norms, project
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.content.audience_map import SCALARS
from warmstart.models.ranker.content.terms import KIND_NAMES
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.vectors import EPSILON, column_stack, top_k, unit_rows
from warmstart.online.live.adjacency import SparseAccumulator
from warmstart.online.live.query import NO_HISTORY
from warmstart.online.support import MIN_SUPPORT_FRIENDS

MAX_COMPARED, MAX_DENSE_COMPARED, MAX_NEIGHBOUR_ITEMS = 300, 100, 150
# A term that the query has at its usual weight scores log(1 + 1 / LIFT_SMOOTHING).
LIFT_SMOOTHING, RAREST_WEIGHT = 0.3, 1e-5
NEAR_KILOMETRES = 0.5
SOURCES = "history", "latest", "friends", "neighbours"
_NEAR, _LATEST = NEAR_KILOMETRES / EARTH_RADIUS_KM, slice(-MAX_DENSE_COMPARED, None)
_QUICK_BLEND = np.array([[0.5], [0.5], [0.25], [0.25]], np.float32)
_POOLED = "power_2", "power_4", "power_8", "latest_power_4", "max"


class QueryContent:
    """It holds the content of the person's items, of their friends' and of their neighbours'."""

    def __init__(self, knn: NeighbourScores) -> None:
        self.knn, self._content = knn, knn.index.content
        if self._content.of_item.width:
            whole = knn.query.whole_history()
            history = whole.take(np.flatnonzero(self._content.of_item.sizes[whole.items])[-MAX_COMPARED:])
            if "sequence" in knn.index.parts:
                recency = history.recency()
            else:
                # Sums then come out the same in whatever order the items were named.
                history = history.take(knn.index.item_hashes.take(history.items).argsort())
                recency = np.ones(len(history.items), np.float32)
            self.history, self._recency = history.items, recency / (recency.sum() + EPSILON)
        else:
            self.history, self._recency = NO_INDICES, NO_HISTORY.visits

    def features(self, items: Array) -> Features:
        content, (names, profiles) = self._content, self._profiles
        features: Features = dict(zip(names, content.products(items, profiles), strict=True))
        features |= self._pooled("terms", content.cosines(items, self.history))
        if len(content.places):
            is_placed = np.flatnonzero(content.places[self.history].any(axis=1))
            near = nearness(content.places[items], content.places[self.history[is_placed]], _NEAR)
            features |= self._pooled("place", near, is_placed) | {"place_latest": near[-1] if len(near) else 0.0}
        if len(content.sentences):
            means = project(content.sentences, items, self._sentence_profiles)
            features |= {f"sentence_{name}": each for name, each in zip(SOURCES, means, strict=True)}
            latest = content.sentences[self.history[-MAX_DENSE_COMPARED:]]
            features |= self._pooled("sentence", project(content.sentences, items, latest), _LATEST)
        features["are_missing"] = content.of_item.sizes[items] == 0
        return {f"attributes.{name}": values for name, values in features.items()}

    def audience_features(self, items: Array) -> Features:
        """These come from the map of content to audiences, so they matter only for an item with few users."""
        vectors, scalars = self._content.predicted(items)
        rows, norms = np.arange(len(items), dtype=np.int32), inverse_norms(vectors)
        features: Features = dict(zip(SCALARS, scalars, strict=True))
        products = project(vectors, rows, self._tastes)
        for name, values in zip(("history", "friends", "latest"), products, strict=True):
            features[name], features[f"{name}_cosine"] = values, values * norms
        cosines = project(unit_rows(vectors - self._content.usual_audience), rows, self._predicted_history)
        features |= self._pooled("alike", cosines[1:], _LATEST) | {"alike": cosines[0], "norm": np.minimum(norms, 100)}
        features["query_items"] = len(self.history)
        features["query_focus"] = float(np.linalg.norm(self._sums.sums[:, 0]))
        return {f"audience.{name}": values for name, values in features.items()}

    def quick_scores(self, items: Array) -> Array:
        """They choose the few items that are worth all the features."""
        sums = self._sums
        scores = self._content.products(items, sums._replace(sums=self._direction))[0]
        if len(self._content.sentences):
            scores += project(self._content.sentences, items, self._sentence_profiles.mean(axis=0)[None])[0] / 2
        return np.asarray(scores)

    def _pooled(self, name: str, similarities: Array, which: Array | slice = slice(None)) -> Features:
        values = pooled(similarities, self._recency[which])
        return {f"{name}_{each}": row for each, row in zip(_POOLED, values, strict=True)}

    @cached_property
    def _sources(self) -> tuple[Array, Array]:
        """These are items, with a column of weights for each of `SOURCES`."""
        knn, count = self.knn, len(self.history)
        schemes = [knn.channels[f"base.{name}_normalised"] for name in ("friends", "similarity_sq")]
        # A rare item's own terms would otherwise show that a friend or a neighbour has it.
        values = knn.scores.sums[1:, schemes] * (knn.index.popularity[knn.scores.columns, None] >= MIN_SUPPORT_FRIENDS)
        best = np.sort(top_k((values / (values.max(axis=0, initial=0) + EPSILON)).sum(axis=1), MAX_NEIGHBOUR_ITEMS))
        weights = np.zeros((count + len(best), len(SOURCES)), np.float32)
        weights[:count, 0], weights[:count, 1] = 1 / max(1, count), self._recency
        weights[count:, 2:] = values[best] / (values[best].sum(axis=0) + EPSILON)
        return np.append(self.history, knn.scores.columns[best]), weights

    @cached_property
    def _sums(self) -> SparseAccumulator:
        return self._content.weighted_sum(*self._sources)

    @cached_property
    def _direction(self) -> Array:
        roots = np.sqrt(self._sums.sums)
        return np.ascontiguousarray(roots / (np.linalg.norm(roots, axis=0) + EPSILON) @ _QUICK_BLEND, np.float32)

    @cached_property
    def _profiles(self) -> tuple[list[str], SparseAccumulator]:
        content, (columns, slots, sums) = self._content, self._sums
        kinds, usual = (np.append(each.dtype.type(0), each[columns]) for each in (content.kinds, content.usual_weights))
        lifts, roots = np.log1p(sums / (LIFT_SMOOTHING * (usual[:, None] + RAREST_WEIGHT))), np.sqrt(sums[:, 0])
        channels = {KIND_NAMES[kind]: sums[:, 0] * (kinds == kind) for kind in content.fitted_kinds}
        channels |= dict(zip(SOURCES, sums.T, strict=True)) | {"roots": roots / (np.linalg.norm(roots) + EPSILON)}
        channels |= {f"{name}_lift": values for name, values in zip(SOURCES, lifts.T, strict=True)}
        return list(channels), SparseAccumulator(columns, slots, column_stack(len(sums), channels.values()))

    @cached_property
    def _sentence_profiles(self) -> Array:
        items, weights = self._sources
        return unit_rows(np.einsum("is,ia->sa", weights, self._content.sentences[items]))

    @cached_property
    def _tastes(self) -> Array:
        """These are the query's latent vectors. A history of items that nobody else has gets those of its content."""
        tastes = self.knn.neighbourhood.vectors
        if len(self.knn.query.history.items) or not len(self.history):
            return tastes
        mean, latest = unit_rows(self._sources[1][: len(self.history), :2].T @ self._content.predicted(self.history)[0])
        return np.array([mean, tastes[1], latest])

    @cached_property
    def _predicted_history(self) -> Array:
        """The first row is the mean direction of the others."""
        vectors = unit_rows(self._content.predicted(self.history)[0] - self._content.usual_audience)
        return np.vstack([unit_rows(vectors.sum(axis=0, keepdims=True)), vectors[_LATEST]])
