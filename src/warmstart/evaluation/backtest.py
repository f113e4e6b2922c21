"""Two fitted models, tested on what users did after both fits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warmstart import metrics
from warmstart.arrays import row
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.evaluation.significance import MetricSample
from warmstart.events import ADDED_VALUE, IMPRESSION, INTERACTION, ITEM, Event, EventIndex
from warmstart.models.fitting import FittedModel
from warmstart.online.state import OnlineState
from warmstart.pipeline.pipeline import Pipeline
from warmstart.pipeline.scoring import is_fallback
from warmstart.query import Query

CUTOFF, FEWEST_USERS, MOST_USERS = 10, 20, 2000
ALPHA = 0.05


class TooFewUsersError(WarmstartError):
    """Too few people have acted since both fits."""


class Backtest(NamedTuple):
    users: int
    ndcg: list[float]
    fallback: list[float]
    margin: float
    """Half the 95% interval of the difference."""
    p: float

    @property
    def is_worse(self) -> bool:
        """Whether the second model is significantly worse than the first."""
        return self.ndcg[1] < self.ndcg[0] and self.p < ALPHA


def backtest(models: Sequence[FittedModel], events: Sequence[Event]) -> Backtest:
    """The later half of a user's unseen items are the relevant ones. The models are updated with all the rest."""
    index, hidden = EventIndex(events), dict[str, list[Event]]()
    users, fitted = sorted(index.subjects(INTERACTION)), [model.data for model in models]
    for place in np.random.default_rng(0).permutation(len(users)).tolist():
        own = index.of_subject(INTERACTION, users[place]).values()
        if unseen := sorted(
            (each for each in own if _is_fair(each, fitted, index)), key=lambda each: (each.time, each)
        ):
            hidden[users[place]] = unseen[len(unseen) // 2 :]
        if len(hidden) == MOST_USERS:
            break
    if len(hidden) < FEWEST_USERS:
        raise TooFewUsersError(
            f"{len(hidden)} users have interactions that neither model was fitted on, and a comparison needs "
            f"{FEWEST_USERS}. Wait for more events, or hold some back from the candidate with `fit --until`."
        )
    pairs = {event.key for each in hidden.values() for event in each}
    values, fallback = [], []
    for model in models:
        # A model that was saved after some of the events holds them, and would not list what a user already has.
        known = (
            event for event in (*model.data.events, *events) if event.key not in pairs and event.kind != IMPRESSION
        )
        lists = Pipeline(model, OnlineState(model.data, known)).answer(Query(user=user, n=CUTOFF) for user in hidden)
        hits, fell_back = np.zeros((len(hidden), CUTOFF), bool), 0
        for found, answer, wanted in zip(hits, lists, hidden.values(), strict=True):
            items = {event.object for event in wanted}
            found[: len(answer.items)] = [entry.item in items for entry in answer.items]
            fell_back += is_fallback(answer.basis)
        values.append(metrics.accuracy(hits, np.array([*map(len, hidden.values())]), CUTOFF)["ndcg"])
        fallback.append(fell_back / len(hidden))
    gains = MetricSample("ndcg", np.arange(len(hidden)), (values[1] - values[0])[None])
    means = [float(each.mean()) for each in values]
    return Backtest(len(hidden), means, fallback, gains.estimate().margin, gains.p_value())


def _is_fair(event: Event, fitted: Sequence[Dataset], index: EventIndex) -> bool:
    """Whether both models could list the item, and ought to."""
    if event.value == ADDED_VALUE or ((item := index.find(ITEM, event.object)) is not None and item.removed):
        return False
    for data in fitted:
        user, place = data.users.find(event.subject), data.items.find(event.object)
        met = min(user, place) >= 0 and any(place in row(each, user) for each in (data.interactions, data.low_rated))
        if (
            met
            or not data.feedback.preference(
                sorted(each for one in index.history(event) for each in data.feedback.rows_of(one))
            ).is_like
        ):
            return False
    return True
