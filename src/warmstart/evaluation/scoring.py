"""Scoring a split's test queries through the pipeline that serves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, row
from warmstart.data.batch import batch_rows
from warmstart.evaluation.holdout import queries
from warmstart.evaluation.split import TrainTestSplit
from warmstart.events import INTERACTION, UNTIMED, Event
from warmstart.models.fitting import FittedModel
from warmstart.pipeline.pipeline import Pipeline
from warmstart.pipeline.scoring import is_fallback
from warmstart.query import Query


class ScoredTestQuery(NamedTuple):
    scores: Array
    eligible: Array
    negatives: Array | None
    """There is a row of sampled items for each test set."""
    fell_back: bool


def score_queries(
    fitted: FittedModel, split: TrainTestSplit, length: int, privacy_limits: bool
) -> Iterator[tuple[str, int, ScoredTestQuery]]:
    """Yield each query's scenario, its number there, and its scores."""
    pipeline, train = Pipeline(fitted, limits=privacy_limits), split.train
    if split.steps is not None:
        # An item is known only once somebody has met it.
        exists = np.bincount(train.log.items, minlength=len(train.items)) > 0
        for step in range(len(split.steps)):
            for name, scenario in split.scenarios.items():
                yield from _score(pipeline, split, name, np.flatnonzero(scenario.steps == step), exists, length)
            pipeline.state.record(events := split.steps.events(step) if step + 1 < len(split.steps) else [])
            exists[[train.items.find(event.object) for event in events if event.kind == INTERACTION]] = True
        return
    for name, scenario in split.scenarios.items():
        own = pipeline
        if scenario.new_items is not None:
            own, pairs = Pipeline(fitted, limits=privacy_limits), zip(*scenario.new_items.nonzero(), strict=True)
            own.state.record(
                [Event(INTERACTION, train.users[user], train.items[item], UNTIMED, False) for item, user in pairs]
            )
        candidates = np.ones(len(train.items), bool) if scenario.candidates is None else scenario.candidates
        yield from _score(own, split, name, np.arange(len(scenario.users)), candidates, length)


def _score(
    pipeline: Pipeline, split: TrainTestSplit, name: str, numbers: Array, candidates: Array, length: int
) -> Iterator[tuple[str, int, ScoredTestQuery]]:
    view, train, scenario, size = pipeline.view(), split.train, split.scenarios[name], batch_rows(split.train)
    for start in range(0, len(numbers), size):
        resolved, negatives, block = [], [], numbers[start : start + size]
        for index, query in zip(block.tolist(), queries(scenario.queries[block], train), strict=True):
            if scenario.histories is not None:
                query["history"] = [train.items[item] for item in scenario.histories[index].tolist()]
            eligible = candidates.copy()
            eligible[row(scenario.excluded, index)] = False
            drawn = split.negatives.draw(int(scenario.users[index])) if split.negatives else None
            # A model that scores only a shortlist must still score the negatives and the relevant item.
            required = None if drawn is None else np.union1d(drawn, row(scenario.queries.relevant, index))
            resolved.append(pipeline.resolve(Query(**query, n=length), view).with_eligible(eligible, required))
            negatives.append(drawn)
        for index, scored, drawn in zip(block.tolist(), pipeline.score(resolved, view), negatives, strict=True):
            yield name, index, ScoredTestQuery(scored.scores, scored.query.eligible, drawn, is_fallback(scored.basis))
