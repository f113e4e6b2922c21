"""A fit builds ranking data fold by fold, trains the scorer, and validates it."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from warmstart.compute.processes import Processes
from warmstart.compute.threads import serial_blas
from warmstart.models.ranker.cold_scorer import ColdScorer
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.scorer import CandidateScorer
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.training.cold_scorer import cold_rows, episode_sets, train_cold_scorer
from warmstart.models.ranker.training.episodes import SCENARIOS, EpisodeSource, Fold
from warmstart.models.ranker.training.moments import Moments
from warmstart.models.ranker.training.ranking_data import UnscaledRankingData, build_ranking_data
from warmstart.models.ranker.training.scorer import train_scorer
from warmstart.training.progress import progress_bar
from warmstart.training.run import HeldOut, Run

WORDLESS_SHARE = 0.1
"""This share of the items lose their words in a fold, so that an item that comes without any is scored soundly."""

Result = TypeVar("Result", bound=Stored)


def train(source: EpisodeSource, config: RankerConfig, run: Run) -> tuple[CandidateScorer, ColdScorer]:
    def is_pending(name: str) -> bool:
        return not (run.checkpoints and run.checkpoints.has(name))

    sets = episode_sets(source) if "attributes" in set(source.settings.parts) else []
    jobs: list[Fold | str] = [fold for fold in source.folds if is_pending(fold.name)]
    jobs += sets * is_pending("cold scorer")
    workers = run.workers if run.workers.remote else Processes(len(source.data.log) + source.data.friends.nnz)
    results = (each for each in workers.map(_episode_rows, (source, config, run.seed), jobs))
    steps = len(source.folds) + 1 + bool(sets)
    with progress_bar("ranker", steps, "step", run.progress) as advance, closing(results) as built:
        scorer, rng = _train_main(source, config, run, built, advance), Run(run.seed).rng("cold scorer")
        if not sets:
            return scorer, ColdScorer()
        advance("learning to rank items with few users")
        return scorer, _checkpointed(
            run, "cold scorer", ColdScorer, lambda: train_cold_scorer([row for rows in built for row in rows], rng)
        )


def _train_main(
    source: EpisodeSource, config: RankerConfig, run: Run, built: Iterator[Any], advance: Callable[[str], None]
) -> CandidateScorer:
    (*folds, held_out), scorer, scaler, parts = source.folds, CandidateScorer(), None, []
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
        scorer = _checkpointed(run, "scorer", CandidateScorer, lambda: train_scorer(scaler, parts, test, config, rng))
    ndcg = np.vstack([test.ndcg(test.scores(scorer)), baselines[: 1 + isinstance(source, Moments)]])
    for scenario in np.unique(scenarios).tolist():
        values = ndcg[:, scenarios == scenario]
        run.held_out.append(HeldOut(SCENARIOS[scenario], values.shape[1], *values.mean(axis=1).tolist()))
    return scorer


def _checkpointed(run: Run, name: str, kind: type[Result], compute: Callable[[], Result]) -> Result:
    if run.checkpoints is None:
        return compute()
    if (saved := run.checkpoints.load(name)) is not None:
        return kind.from_arrays(saved[1])
    result = compute()
    run.checkpoints.save(name, {}, result.to_arrays())
    return result


def _episode_rows(shared: tuple[EpisodeSource, RankerConfig, int], job: Fold | str) -> Any:
    """A job is a fold, or the name of one of the cold scorer's sets. It gives the same bits in any process."""
    source, config, seed = shared
    with serial_blas():
        if isinstance(job, str):
            return cold_rows(source, config, job, Run(seed).rng(job))
        index, episodes = source.simulate(job, Run(seed).rng(job.name))
        if job.is_held_out:
            return build_ranking_data(index, episodes, config, None)
        index.content.forget(Run(seed).rng(f"words {job.name}").random(index.shape[1]) < WORDLESS_SHARE)
        return build_ranking_data(index, episodes, config, Run(seed).rng(f"rows {job.name}"))
