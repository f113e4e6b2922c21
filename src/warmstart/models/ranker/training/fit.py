"""A fit trains the similarity model, builds ranking data fold by fold, trains the scorer, and validates it."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from warmstart.arrays import Array
from warmstart.compute.threads import limited, thread_count
from warmstart.compute.workers import prefetched
from warmstart.data.views import PairValues
from warmstart.errors import warn
from warmstart.models.ranker.candidates.similarity import NeighbourSimilarityModel
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.feedback import FeedbackIndex
from warmstart.models.ranker.scorer import CandidateScorer
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.training.episodes import MIN_USERS, SCENARIOS, Episode, EpisodeSource, split_users
from warmstart.models.ranker.training.ranking_data import RankingDataBuilder, UnscaledRankingData
from warmstart.models.ranker.training.scorer import train_scorer
from warmstart.models.ranker.training.similarity import train_similarity
from warmstart.training.progress import progress_bar
from warmstart.training.run import HeldOut, Run

# A small group that is not a fold is sampled several times, with other friends and items.
MIN_SAMPLED_USERS, MAX_REPEATS = 500, 3

Result = TypeVar("Result", bound=Stored)
Simulation: TypeAlias = tuple[FeatureIndex, FeedbackIndex, Iterator[Episode]]


class UserGroup(NamedTuple):
    name: str
    """This names the group's checkpoint and seeds its random stream, so changing it changes the model."""
    users: Array
    fold: int | None = None


def train(source: EpisodeSource, config: RankerConfig, run: Run) -> tuple[NeighbourSimilarityModel, CandidateScorer]:
    data, similarity, scorer = source.data, NeighbourSimilarityModel(), CandidateScorer()
    split = split_users(data, config.preset.episodes, config.preset.rounds, run.rng("cast"))
    if split is None:
        warn(
            f"under {MIN_USERS} users have two items or more, which is too few to learn a ranking from, so the "
            "ranker blends its signals by a fixed rule. Fit again when there are more."
        )
        return similarity, scorer

    def pending(*groups: UserGroup) -> list[UserGroup]:
        return [group for group in groups if not (run.checkpoints and run.checkpoints.has(group.name))]

    first, held_out = UserGroup("likeness", split.similarity), UserGroup("held out", split.validation)
    folds = [UserGroup(f"fold {number}", users, number) for number, users in enumerate(split.folds)]
    to_build = pending(*folds, held_out)
    local = (pending(first) if config.has("likeness") else []) + ([] if run.workers.remote else to_build)
    simulations = _simulations(source, run.seed, local, thread_count() > 1)
    constant = {part for part, numbers in (("weights", data.weights), ("times", data.times)) if not _varies(numbers)}
    constant -= set() if data.types is None else {"weights"}
    with progress_bar("ranker", len(folds) + 2, "step", run.progress) as advance:
        with closing(simulations), limited(_simulation_threads()):
            if config.has("likeness"):
                rng = run.rng("likeness network")
                similarity = _checkpointed(
                    run,
                    first.name,
                    NeighbourSimilarityModel,
                    lambda: train_similarity(*next(simulations)[::2], config, rng),
                )
            builder = RankingDataBuilder(similarity, config, constant | set(config.without.split("+")))
            built: Iterator[UnscaledRankingData] = (
                _build(builder, run.seed, each, next(simulations)) for each in to_build
            )
            if run.workers.remote:
                built = run.workers.map(_simulate_and_build, (source, builder, run.seed), to_build)
            scaler, parts = None, []
            for group in folds:
                advance("replaying newcomers")
                if len((fold := _checkpointed(run, group.name, UnscaledRankingData, built.__next__)).scenarios):
                    scaler = scaler or fold.fit_scaler()
                    parts.append(fold.scaled(scaler))
                del fold
            advance("replaying held-out users")
            unscaled = _checkpointed(run, held_out.name, UnscaledRankingData, built.__next__)
        test = unscaled.scaled(scaler := scaler or unscaled.fit_scaler())
        scenarios, popularity_ndcg = unscaled.scenarios, unscaled.popularity_ndcg
        del unscaled
        advance("learning to rank")
        if parts:
            rng = run.rng("scorer")
            scorer = _checkpointed(
                run, "scorer", CandidateScorer, lambda: train_scorer(scaler, parts, test, config, rng)
            )
    ndcg = np.array([test.ndcg(test.scores(scorer)), popularity_ndcg])
    for scenario in np.unique(scenarios).tolist():
        values = ndcg[:, scenarios == scenario]
        run.held_out.append(HeldOut(SCENARIOS[scenario], values.shape[1], *values.mean(axis=1).tolist()))
    return similarity, scorer


def _varies(numbers: PairValues | None) -> bool:
    return numbers is not None and len(np.unique(numbers.values[~np.isnan(numbers.values)])) > 1


def _checkpointed(run: Run, name: str, kind: type[Result], compute: Callable[[], Result]) -> Result:
    if run.checkpoints is None:
        return compute()
    if (saved := run.checkpoints.load(name)) is not None:
        return kind.from_arrays(saved[1])
    result = compute()
    run.checkpoints.save(name, {}, result.to_arrays())
    return result


def _simulate(source: EpisodeSource, seed: int, group: UserGroup) -> Simulation:
    rng = Run(seed).rng(group.name)
    index, feedback = source.indexes_without(group.users, rng)
    repeats = min(MAX_REPEATS, -(-MIN_SAMPLED_USERS // len(group.users))) if group.fold is None else 1
    return index, feedback, source.episodes(np.tile(group.users, repeats), index, rng)


def _simulations(
    source: EpisodeSource, seed: int, groups: list[UserGroup], prefetch: bool
) -> Generator[Simulation, None, None]:
    """With `prefetch`, another thread builds the next group's index while this one's episodes are read."""
    if not prefetch:
        yield from (_simulate(source, seed, group) for group in groups)
        return
    with ThreadPoolExecutor(1) as executor:
        for future in prefetched((executor.submit(_simulate, source, seed, group) for group in groups), 2):
            ready = [future.result()]
            # Indexes are most of a large fit's memory, so none is held here once it is handed over.
            del future
            yield ready.pop()


def _simulation_threads() -> int:
    """One thread is left for reading episodes. A cluster's tasks use the same number, so that their sums are equal."""
    return max(1, thread_count() - 1)


def _build(builder: RankingDataBuilder, seed: int, group: UserGroup, simulation: Simulation) -> UnscaledRankingData:
    return builder.build(*simulation, None if group.fold is None else Run(seed).rng(f"rows {group.fold}"))


def _simulate_and_build(shared: tuple[EpisodeSource, RankingDataBuilder, int], group: UserGroup) -> UnscaledRankingData:
    source, builder, seed = shared
    with limited(_simulation_threads()):
        return _build(builder, seed, group, _simulate(source, seed, group))
