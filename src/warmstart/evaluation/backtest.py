"""Two fitted models, tested on what users did after both fits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warmstart import metrics
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.evaluation.significance import margins, paired_p_values
from warmstart.events import INTERACTION, ITEM, Fact, Ledger
from warmstart.pipeline.basis import FALLBACK
from warmstart.recommender import Recommender

CUTOFF, FEWEST_USERS, MOST_USERS = 10, 20, 2000


class Backtest(NamedTuple):
    users: int
    ndcg: list[float]
    fallback: list[float]
    margin: float
    """Half the 95% interval of the difference."""
    p: float


def backtest(models: Sequence[Recommender], facts: Sequence[Fact]) -> Backtest:
    """The later half of a user's unseen interactions are the answers. The models are updated with all the rest."""
    ledger, hidden = Ledger(facts), dict[str, list[Fact]]()
    fitted = [model.fitted.data for model in models]
    added = {fact[:3] for model in models for fact in model._live.ledger if fact.is_added}
    users = sorted(ledger.subjects(INTERACTION))
    for place in np.random.default_rng(0).permutation(len(users)).tolist():
        own = (fact for fact in ledger.about(INTERACTION, users[place]).values() if fact[:3] not in added)
        unseen = sorted((fact for fact in own if _is_fair(fact, fitted, ledger)), key=lambda fact: (fact.time, fact))
        if unseen:
            hidden[users[place]] = unseen[len(unseen) // 2 :]
        if len(hidden) == MOST_USERS:
            break
    if len(hidden) < FEWEST_USERS:
        raise WarmstartError(
            f"{len(hidden)} users have interactions that neither model was fitted on, and a comparison needs "
            f"{FEWEST_USERS}. Wait for more events, or hold some back from the candidate with `fit --until`."
        )
    answers = {fact for each in hidden.values() for fact in each}
    values, fallback = [], []
    for model in models:
        # A model that was saved after some of the events holds them, and would not list what a user already has.
        model._live = model._live.without(answers)
        model._live.record([fact for fact in facts if fact not in answers])
        hits, fell_back = np.zeros((len(hidden), CUTOFF), bool), 0
        lists = model.recommend_many(({"user": user} for user in hidden), n=CUTOFF)
        for found, answer, wanted in zip(hits, lists, hidden.values(), strict=True):
            items = {fact.object for fact in wanted}
            found[: len(answer.items)] = [entry.item in items for entry in answer.items]
            fell_back += answer.basis == [FALLBACK]
        values.append(metrics.accuracy(hits, np.array([*map(len, hidden.values())]), CUTOFF)["ndcg"])
        fallback.append(fell_back / len(hidden))
    gains = (values[1] - values[0])[:, None]
    means = [float(each.mean()) for each in values]
    return Backtest(len(hidden), means, fallback, float(margins(gains)[0]), float(paired_p_values(gains)[0]))


def _is_fair(fact: Fact, fitted: Sequence[Dataset], ledger: Ledger) -> bool:
    """Whether both models could list the item, and ought to."""
    if fact.is_added or ((item := ledger.find(ITEM, fact.object)) is not None and item.removed):
        return False
    for data in fitted:
        user, place = data.users.find(fact.subject), data.items.find(fact.object)
        met = min(user, place) >= 0 and (data.interactions[user, place] or data.low_rated[user, place])
        if met or not fact.is_liking(data.min_rating):
            return False
    return True
