"""A fit builds ranking data fold by fold, trains the scorer, and validates it."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeAlias, TypeVar

import numpy as np

from warmstart.compute.threads import limited, thread_count
from warmstart.compute.workers import prefetched
from warmstart.models.ranker.cold_scorer import ColdScorer
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.scorer import CandidateScorer
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.training.cold_scorer import train_cold_scorer
from warmstart.models.ranker.training.episodes import SCENARIOS, Episode, EpisodeSource, Fold
from warmstart.models.ranker.training.moments import Moments
from warmstart.models.ranker.training.ranking_data import UnscaledRankingData, build_ranking_data
from warmstart.models.ranker.training.scorer import train_scorer
from warmstart.training.progress import progress_bar
from warmstart.training.run import HeldOut, Run

WORDLESS_SHARE = 0.1
"""This share of the items lose their words in a fold, so that an item that comes without any is scored soundly."""

Result = TypeVar("Result", bound=Stored)
Simulation: TypeAlias = tuple[FeatureIndex, Iterator[Episode]]


def train(source: EpisodeSource, config: RankerConfig, run: Run) -> CandidateScorer:
    *folds, held_out = source.folds
    pending = [fold for fold in source.folds if not (run.checkpoints and run.checkpoints.has(fold.name))]
    simulations = _simulations(source, run.seed, [] if run.workers.remote else pending, thread_count() > 1)
    scorer, scaler, parts = CandidateScorer(), None, []
    with progress_bar("ranker", len(folds) + 2, "step", run.progress) as advance:
        with closing(simulations), limited(_simulation_threads()):
            built: Iterator[UnscaledRankingData] = (
                _build(config, run.seed, each, next(simulations)) for each in pending
            )
            if run.workers.remote:
                built = run.workers.map(_simulate_and_build, (source, config, run.seed), pending)
            for fold in folds:
                advance("replaying episodes")
                if len((rows := _checkpointed(run, fold.name, UnscaledRankingData, built.__next__)).scenarios):
                    scaler = scaler or rows.fit_scaler()
                    parts.append(rows.scaled(scaler))
                del rows
            advance("replaying held-out episodes")
            unscaled = _checkpointed(run, held_out.name, UnscaledRankingData, built.__next__)
        if not len(scenarios := unscaled.scenarios):
            return scorer
        test, baselines = unscaled.scaled(scaler := scaler or unscaled.fit_scaler()), unscaled.baseline_ndcg
        del unscaled
        advance("learning to rank")
        if parts:
            rng = run.rng("scorer")
            scorer = _checkpointed(
                run, "scorer", CandidateScorer, lambda: train_scorer(scaler, parts, test, config, rng)
            )
    ndcg = np.vstack([test.ndcg(test.scores(scorer)), baselines[: 1 + isinstance(source, Moments)]])
    for scenario in np.unique(scenarios).tolist():
        values = ndcg[:, scenarios == scenario]
        run.held_out.append(HeldOut(SCENARIOS[scenario], values.shape[1], *values.mean(axis=1).tolist()))
    return scorer


def train_for_new_items(source: EpisodeSource, config: RankerConfig, run: Run) -> ColdScorer:
    with progress_bar("new items", 1, "step", run.progress) as advance:
        advance("learning to rank items with few users")
        rng = Run(run.seed).rng("cold scorer")
        return _checkpointed(run, "cold scorer", ColdScorer, lambda: train_cold_scorer(source, config, rng))


def _checkpointed(run: Run, name: str, kind: type[Result], compute: Callable[[], Result]) -> Result:
    if run.checkpoints is None:
        return compute()
    if (saved := run.checkpoints.load(name)) is not None:
        return kind.from_arrays(saved[1])
    result = compute()
    run.checkpoints.save(name, {}, result.to_arrays())
    return result


def _simulate(source: EpisodeSource, seed: int, fold: Fold) -> Simulation:
    index, episodes = source.simulate(fold, Run(seed).rng(fold.name))
    if not fold.is_held_out:
        index.content.forget(Run(seed).rng(f"words {fold.name}").random(index.shape[1]) < WORDLESS_SHARE)
    return index, episodes


def _simulations(
    source: EpisodeSource, seed: int, folds: list[Fold], prefetch: bool
) -> Generator[Simulation, None, None]:
    """With `prefetch`, another thread builds the next fold's index while this one's episodes are read."""
    if not prefetch:
        yield from (_simulate(source, seed, fold) for fold in folds)
        return
    with ThreadPoolExecutor(1) as executor:
        for future in prefetched((executor.submit(_simulate, source, seed, fold) for fold in folds), 2):
            ready = [future.result()]
            # Indexes are most of a large fit's memory, so none is held here once it is handed over.
            del future
            yield ready.pop()


def _simulation_threads() -> int:
    """One thread is left for reading episodes. A cluster's tasks use the same number, so that their sums are equal."""
    return max(1, thread_count() - 1)


def _build(config: RankerConfig, seed: int, fold: Fold, simulation: Simulation) -> UnscaledRankingData:
    return build_ranking_data(*simulation, config, None if fold.is_held_out else Run(seed).rng(f"rows {fold.name}"))


def _simulate_and_build(shared: tuple[EpisodeSource, RankerConfig, int], fold: Fold) -> UnscaledRankingData:
    source, config, seed = shared
    with limited(_simulation_threads()):
        return _build(config, seed, fold, _simulate(source, seed, fold))
