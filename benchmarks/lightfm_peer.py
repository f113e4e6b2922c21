"""LightFM with the ranker's own features, tuned on a split of the training data that is made as the test's is.

Its release of 2023 builds with `pip install 'setuptools<66' wheel; pip install --no-build-isolation lightfm`.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import scipy.sparse as sp
from lightfm import LightFM

import warmstart as ws
from warmstart.arrays import from_rows, keep_entries, row, without_rows
from warmstart.data.attributes import label
from warmstart.metrics import accuracy
from warmstart.models.ranker.content.corpus import Corpus

CUTOFF, VALIDATED, EPOCHS, STEP, PATIENCE = 10, 600, 40, 4, 2
GRID = {"no_components": (32, 128), "learning_rate": (0.02, 0.08), "alpha": (1e-6, 1e-4)}


def for_cold_items(data: ws.Dataset, queries: list[dict], rng: np.random.Generator) -> list[list[str]]:
    """An item has its terms and no vector of its own, which would take what the terms should learn."""
    terms = sp.csr_matrix(Corpus.of(data, True).matrix)
    liked, large = data.interactions, np.flatnonzero(data.popularity > 10)
    hidden = rng.permutation(large)[: len(large) // 5]
    inner = keep_entries(liked, ~np.isin(liked.indices, hidden))
    users = rng.permutation(np.flatnonzero((liked[:, hidden].sum(axis=1) > 0) & (inner.sum(axis=1) > 0)))[:VALIDATED]

    def scores(model: LightFM, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        biases, vectors = model.get_item_representations(terms[items])
        return model.user_embeddings[users] @ vectors.T + biases

    model = _tuned(liked, inner, lambda each: _ndcg(scores(each, users, hidden), liked[users][:, hidden]), None, terms)
    cold, asking = (
        [*map(data.items.find, queries[0]["candidates"])],
        [data.users.find(each["user"]) for each in queries],
    )
    return _lists(scores(model, np.array(asking), np.array(cold)), queries[0]["candidates"], queries)


def for_profiles(data: ws.Dataset, queries: list[dict], rng: np.random.Generator) -> list[list[str]]:
    """A user has their attributes and one feature that everybody has."""
    attributes, liked = data.user_attributes, data.interactions

    def with_constant(matrix: sp.csr_array) -> sp.csr_matrix:
        return sp.csr_matrix(sp.hstack([matrix, np.ones((matrix.shape[0], 1))]), dtype=np.float32)

    def scores(model: LightFM, features: sp.csr_matrix) -> np.ndarray:
        return model.get_user_representations(features)[1] @ model.item_embeddings.T + model.item_biases

    features, hidden = with_constant(attributes.matrix), rng.permutation(np.flatnonzero(data.activity > 5))
    hidden = hidden[: len(hidden) // 5]
    model = _tuned(
        liked,
        without_rows(liked, hidden),
        lambda each: _ndcg(scores(each, features[hidden]), liked[hidden]),
        features,
        None,
    )
    places = ([attributes.labels.find(label(*pair)) for pair in each["profile"].items()] for each in queries)
    given = from_rows([[place for place in each if place >= 0] for each in places], len(attributes.labels))
    return _lists(scores(model, with_constant(given)), list(data.items), queries)


def _tuned(
    whole: sp.csr_array, inner: sp.csr_array, validate: Callable[[LightFM], float], users: object, items: object
) -> LightFM:
    def new(components: int, rate: float, alpha: float) -> LightFM:
        return LightFM(components, loss="warp", learning_rate=rate, item_alpha=alpha, user_alpha=alpha, random_state=0)

    def train(model: LightFM, liked: sp.csr_array, epochs: int) -> LightFM:
        # An item without users is a negative for everybody, which is no fair use of one that is hidden.
        held = np.flatnonzero(liked.sum(axis=0)) if items is not None else slice(None)
        return model.fit_partial(
            sp.coo_matrix(liked[:, held]), users, items if items is None else items[held], epochs=epochs
        )

    results = {}
    for options in product(*GRID.values()):
        model, curve = new(*options), []
        while len(curve) < EPOCHS // STEP and (not curve or len(curve) - np.argmax(curve) <= PATIENCE):
            curve.append(validate(train(model, inner, STEP)))
        results[options, STEP * (1 + int(np.argmax(curve)))] = max(curve)
    options, epochs = max(results, key=results.__getitem__)
    print(f"  LightFM chose {dict(zip(GRID, options, strict=True))} and {epochs} epochs", flush=True)
    return train(new(*options), whole, epochs)


def _ndcg(scores: np.ndarray, truths: sp.csr_array) -> float:
    hits = np.array([np.isin(top, row(truths, at)) for at, top in enumerate(np.argsort(-scores)[:, :CUTOFF])])
    return float(accuracy(hits, np.diff(truths.indptr), CUTOFF)["ndcg"].mean())


def _lists(scores: np.ndarray, ids: list[str], queries: list[dict]) -> list[list[str]]:
    ranked = ((ids[at] for at in order) for order in np.argsort(-scores).tolist())
    barred = (set(each["exclude"]) for each in queries)
    return [[item for item in order if item not in own][:CUTOFF] for order, own in zip(ranked, barred, strict=True)]
