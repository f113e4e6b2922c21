"""Where users lie beside their friends and their hidden items: Figure 5."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from warmstart.arrays import Array, Sparse, inverse, row, row_sizes
from warmstart.errors import require_extra
from warmstart.evaluation.protocols.cold_start import usable_friends
from warmstart.evaluation.report.document import ChartSeries
from warmstart.evaluation.runs import ModelRuns, PerUserMetrics
from warmstart.evaluation.split import TrainTestSplit, split_rng
from warmstart.models.fitting import FittedModel
from warmstart.studies.context import StudyContext, by_name
from warmstart.studies.findings import Claim, Findings, StudyTable, by_metric
from warmstart.studies.sgp.model_sets import PAPER, PRESETS
from warmstart.studies.tasks import SPLIT_SEED, StudyRankingTask

ANCHORS, FRIENDS_SHOWN, BACKGROUND = 3, 8, 2000
PERPLEXITY = 30
NEARNESS = {"friends": "Nearness of the friends", "item": "Nearness of the hidden item"}


class EmbeddingPlotTask(StudyRankingTask):
    """It fits as the leave-one-out task does, and measures the vectors in place of the lists."""

    @property
    def cache_key(self) -> dict[str, Any]:
        return super().cache_key | {"task": "picture"}

    def measure(self, fitted: FittedModel, split: TrainTestSplit) -> dict[str, PerUserMetrics]:
        train, (scenario,) = split.train, split.scenarios.values()
        factors = fitted.model.user_item_vectors()
        assert factors is not None
        user_vectors, item_vectors = _directions(*factors, train.activity > 0, train.popularity > 0)
        friends, items = usable_friends(train, train), scenario.queries.relevant.indices
        shown = (row_sizes(friends)[scenario.users] > 0) & (train.popularity[items] > 0)
        users, items, rng = scenario.users[shown], items[shown], split_rng(SPLIT_SEED, "picture")
        other_users = rng.permutation(np.flatnonzero(train.activity))[:BACKGROUND]
        other_items = rng.permutation(np.flatnonzero(train.popularity))[:BACKGROUND]
        nearness = {key: np.empty(len(users)) for key in NEARNESS}
        for index, (own, user, item) in enumerate(zip(user_vectors[users], users, items, strict=True)):
            nearness["friends"][index] = _nearness(own, user_vectors[row(friends, user)], user_vectors[other_users])
            nearness["item"][index] = _nearness(own, item_vectors[[item]], item_vectors[other_items])
        nodes = _nodes_to_draw(other_users, users, items + len(user_vectors), friends, rng)
        points = _tsne(np.vstack([user_vectors, item_vectors]), nodes, fitted.run.seed)
        return {"nearness": PerUserMetrics(users, nearness), **points}


def embedding_plot(study: StudyContext) -> Findings:
    require_extra("studies", "the t-SNE picture", "sklearn")
    task = EmbeddingPlotTask.of(study.data, study.device, "paper")
    results = study.measure(task, by_name("mf", *PRESETS), tuned_on=study.task())
    rows = by_metric(results, {title: key for key, title in NEARNESS.items()})
    claims = [
        Claim.above(text, "three examples", rows[PAPER][title], rows["mf"][title])
        for text, title in zip(
            ("SGP puts users nearer to their friends than MF does", "And nearer to their hidden item"),
            NEARNESS.values(),
            strict=True,
        )
    ]
    note = (
        "The share of other users, or of other items, that are further away by cosine in the model's own space. "
        "A picture distorts distances, so the verdicts rest on this. Its anchors are random, and the same in all."
    )
    points = {name: list(_points(runs)) for name, runs in results.items()}
    return Findings([StudyTable("How near they are", rows, "mf", note=note)], claims, points)


def _directions(users: Array, items: Array, active: Array, warm: Array) -> Iterator[Array]:
    """Yield unit vectors from each side's mean, which says only what is popular. A constant coordinate is a bias."""
    personal = np.ptp(users[active], axis=0) > 0
    for vectors, trained in ((users[:, personal], active), (items[:, personal], warm)):
        centred = vectors - vectors[trained].mean(axis=0)
        yield centred * inverse(np.linalg.norm(centred, axis=1))[:, None]


def _nearness(own: Array, wanted: Array, others: Array) -> float:
    return float(((wanted @ own)[:, None] > others @ own).mean())


def _nodes_to_draw(
    background: Array, users: Array, items: Array, friends: Sparse, rng: np.random.Generator
) -> dict[str, Array]:
    """The keys are a kind and an anchor's number. The anchors have about as many friends as a plot can show."""
    nodes, counts = {"user 0": background}, row_sizes(friends)[users]
    unsuited = (counts < ANCHORS) | (counts > FRIENDS_SHOWN)
    for number, index in enumerate(np.lexsort((rng.random(len(users)), unsuited))[:ANCHORS], start=1):
        nodes[f"anchor {number}"], nodes[f"item {number}"] = users[[index]], items[[index]]
        nodes[f"friend {number}"] = row(friends, users[index])[:FRIENDS_SHOWN]
    return nodes


def _tsne(vectors: Array, nodes: dict[str, Array], seed: int) -> dict[str, PerUserMetrics]:
    from sklearn.manifold import TSNE

    every = np.unique(np.concatenate(list(nodes.values())))
    perplexity = min(PERPLEXITY, (len(every) - 1) / 3)
    places = TSNE(perplexity=perplexity, random_state=seed % 2**32).fit_transform(vectors[every])
    points = {}
    for name, each in nodes.items():
        x, y = places[np.searchsorted(every, np.sort(each))].T
        points[name] = PerUserMetrics(np.sort(each), {"x": x, "y": y})
    return points


def _points(runs: ModelRuns) -> Iterator[ChartSeries]:
    """The plot shows the first seed."""
    for name, each in runs.first.scenarios.items():
        if "x" in each.values:
            (kind, anchor), places = name.split(), np.column_stack([each.values["x"], each.values["y"]])
            yield ChartSeries(kind, places.tolist(), colour=int(anchor), faint=kind == "user")
