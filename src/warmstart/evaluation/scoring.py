"""Scoring a scenario's test queries through the pipeline that serves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, row
from warmstart.data.batch import batch_rows
from warmstart.evaluation.holdout import queries
from warmstart.evaluation.split import Scenario, TrainTestSplit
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
    fitted: FittedModel, split: TrainTestSplit, scenario: Scenario, length: int, privacy_limits: bool
) -> Iterator[ScoredTestQuery]:
    """Each scenario has a pipeline of its own, so the items that it adds reach no other."""
    pipeline, train, step = Pipeline(fitted, limits=privacy_limits), split.train, batch_rows(split.train)
    if scenario.new_items is not None:
        pairs = (
            (train.users[user], train.items[item]) for item, user in zip(*scenario.new_items.nonzero(), strict=True)
        )
        pipeline.state.record([Event(INTERACTION, user, item, UNTIMED, False) for user, item in pairs])
    view = pipeline.view()
    candidates = np.ones(len(train.items), bool) if scenario.candidates is None else scenario.candidates
    for start in range(0, len(scenario.users), step):
        resolved, negatives = [], []
        for index, query in enumerate(queries(scenario.queries[start : start + step], train), start):
            eligible = candidates.copy()
            eligible[row(scenario.excluded, index)] = False
            drawn = split.negatives.draw(int(scenario.users[index])) if split.negatives else None
            # A model that scores only a shortlist must still score the negatives and the relevant item.
            required = None if drawn is None else np.union1d(drawn, row(scenario.queries.relevant, index))
            resolved.append(pipeline.resolve(Query(**query, n=length), view).with_eligible(eligible, required))
            negatives.append(drawn)
        for scored, drawn in zip(pipeline.score(resolved, view), negatives, strict=True):
            yield ScoredTestQuery(scored.scores, scored.query.eligible, drawn, is_fallback(scored.basis))
