"""The ranking task: fit a model on a protocol's split, rank each test query's items, and measure each list."""

import time
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from warmstart import metrics
from warmstart.arrays import Array, row, row_sizes
from warmstart.evaluation.protocols import find_protocol
from warmstart.evaluation.runs import FELL_BACK, EvaluationTask, PerUserMetrics, RunResult, RunSpec
from warmstart.evaluation.scoring import score_queries
from warmstart.evaluation.split import Scenario, TrainTestSplit, split_rng
from warmstart.models.fitting import FittedModel, fit_model


class _RankedLists(NamedTuple):
    lists: Array
    fell_back: Array
    sampled_ranks: list[Array]


@dataclass(eq=False, kw_only=True)
class RankingTask(EvaluationTask):
    cutoffs: tuple[int, ...]
    groups: tuple[int, ...] = ()
    """Each scenario is also reported for the users with under so many items, and for the rest."""
    privacy_limits: bool = False
    reuse_first_stages: bool = False
    """Reuse changes no result, but it would distort the fit times."""
    _splits: dict[tuple[int, bool, bool], TrainTestSplit] = field(default_factory=dict, init=False)

    def split(self, seed: int, shuffled: bool = False, validation: bool = False) -> TrainTestSplit:
        """Return the split for a run's seed. Only the latest seed's splits are kept, and none is sent to a worker."""
        seed = self.seed_of_split(seed)
        self._splits = {key: split for key, split in self._splits.items() if key[0] == seed}
        if (key := (seed, shuffled, validation)) not in self._splits:
            if shuffled:
                split = self.split(seed, validation=validation).shuffled()
            else:
                split = find_protocol(self.protocol).split(self.data, seed, validation=validation)
            self._splits[key] = split
        return self._splits[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_splits": {}}

    def run(self, spec: RunSpec) -> RunResult:
        split, started = self.split(spec.seed, spec.shuffled, spec.validation), time.perf_counter()
        fitted = self.fit(split, spec)
        seconds, stages = time.perf_counter() - started, fitted.run.reports
        validation = stages[-1].validation_ndcg if stages else None
        hit_cap = any(stage.hit_cap for stage in stages)
        return RunResult(self.measure(fitted, split), seconds, hit_cap, validation, split.notes)

    def fit(self, split: TrainTestSplit, spec: RunSpec) -> FittedModel:
        # A model that alters its data must not alter the next model's.
        data, progress = deepcopy(split.train), False if self.quiet else None
        memory = split.first_stages if self.reuse_first_stages else None
        choice = spec.model.choice
        return fit_model(data, choice, spec.seed, self.device, progress, stopping=split.stopping, memory=memory)

    def measure(self, fitted: FittedModel, split: TrainTestSplit) -> dict[str, PerUserMetrics]:
        activity, items, measured = self.data.activity, len(split.train.items), {}
        groups = {"": np.ones(len(split.train.users), bool)}
        groups |= {f", under {bound} items": activity < bound for bound in self.groups}
        groups |= {f", {bound} items or more": activity >= bound for bound in self.groups[-1:]}
        for name, ranked in self._rank(fitted, split).items():
            scenario, lists = split.scenarios[name], ranked.lists
            values = self._measure_lists(ranked, split, scenario)
            for suffix, group in groups.items():
                rows = group[scenario.users]
                measured[name + suffix] = PerUserMetrics(
                    scenario.users[rows],
                    {metric: each[rows] for metric, each in values.items()},
                    {f"coverage@{cutoff}": metrics.coverage(lists[rows, :cutoff], items) for cutoff in self.cutoffs},
                    {reason: users[group[users]] for reason, users in scenario.left_out.items()},
                    named_friends=bool(row_sizes(scenario.queries.friends)[rows].any()),
                    unit=split.unit,
                )
        return measured

    def _rank(self, fitted: FittedModel, split: TrainTestSplit) -> dict[str, _RankedLists]:
        length = min(max(self.cutoffs), len(split.train.items))
        lots = split_rng(split.seed, "ties")
        found = {
            name: _RankedLists(np.full((len(each.users), length), -1, np.int32), np.zeros(len(each.users), bool), [])
            for name, each in split.scenarios.items()
        }
        for name, index, scored in score_queries(fitted, split, length, self.privacy_limits):
            ranked, wanted = found[name], row(split.scenarios[name].queries.relevant, index)
            best = rank_items(scored.scores, scored.eligible, length, lots)
            ranked.lists[index, : len(best)], ranked.fell_back[index] = best, scored.fell_back
            if scored.negatives is not None:
                ranked.sampled_ranks.append(
                    ranks_among(scored.scores[scored.negatives], scored.scores[wanted[0]], lots)
                )
        return found

    def _measure_lists(self, ranked: _RankedLists, split: TrainTestSplit, scenario: Scenario) -> dict[str, Array]:
        """Return each query's value of each metric."""
        train, relevant, (lists, fell_back, sampled_ranks) = split.train, scenario.queries.relevant, ranked
        length, values = lists.shape[1], {FELL_BACK: fell_back}
        # Each set of negatives gives the relevant item one rank, and a user's value is the mean over the sets.
        hit_sets = [ranks[:, None] == np.arange(length) for ranks in np.transpose(sampled_ranks)]
        hit_sets = hit_sets or [metrics.find_hits(lists, relevant)]
        active_users = int(np.count_nonzero(train.activity))
        for cutoff in self.cutoffs:
            by_set = [metrics.accuracy(hits, row_sizes(relevant), cutoff) for hits in hit_sets]
            for metric in metrics.ACCURACY:
                values[f"{metric}@{cutoff}"] = np.mean([each[metric] for each in by_set], axis=0)
            values[f"novelty@{cutoff}"] = metrics.novelty(lists[:, :cutoff], train.popularity, active_users)
        return values


def rank_items(scores: Array, eligible: Array, length: int, lots: np.random.Generator) -> Array:
    """Return the best eligible items. Ties go by lot, because the order of the IDs can leak popularity."""
    values = np.where(eligible, scores.astype(np.float64), -np.inf)
    last = np.partition(values, -length)[-length]
    above, tied = np.flatnonzero(values > last), np.flatnonzero((values == last) & eligible)
    above = above[np.lexsort((lots.random(len(above)), -values[above]))]
    return np.append(above, lots.choice(tied, min(len(tied), length - len(above)), replace=False))


def ranks_among(negatives: Array, score: float, lots: np.random.Generator) -> Array:
    """Return the rank of `score`, from 0, in each row of the negatives' scores. Its place among equals goes by lot."""
    return np.asarray((negatives > score).sum(axis=1) + lots.integers((negatives == score).sum(axis=1) + 1))
