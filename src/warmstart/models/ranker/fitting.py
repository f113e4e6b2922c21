"""The course of a fit: learn likeness, replay the folds, learn to rank, and sit a test."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from warmstart.arrays import Array
from warmstart.compute.threads import limited, thread_count
from warmstart.compute.workers import ahead
from warmstart.errors import warn
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.likeness import Likeness
from warmstart.models.ranker.lists import Draft, Lister
from warmstart.models.ranker.replay import FEWEST_USERS, KINDS, Episode, Stage, cast
from warmstart.models.ranker.scorer import Scorer
from warmstart.models.ranker.signals import Signals, varies
from warmstart.models.ranker.stored import Stored
from warmstart.training.progress import progress_bar
from warmstart.training.run import HeldOut, Run

# A small group signs up several times over, naming other friends and items.
FEWEST_SIGN_UPS, MOST_REPEATS = 500, 3

Part = TypeVar("Part", bound=Stored)
Replay: TypeAlias = tuple[Signals, Iterator[Episode]]


class Group(NamedTuple):
    name: str
    users: Array
    fold: int | None = None


def learn(stage: Stage, config: RankerConfig, run: Run) -> tuple[Likeness, Scorer]:
    data = stage.data
    roles = cast(data, config.effort.episodes, config.effort.rounds, run.rng("cast"))
    if roles is None:
        warn(
            f"under {FEWEST_USERS} users have two items or more, which is too few to learn a ranking from, so the "
            "ranker blends its signals by a fixed rule. Fit again when there are more."
        )
        return Likeness.untrained(), Scorer.untrained()

    teachers, held_out = [Group("likeness", roles.likeness)] * config.has("likeness"), Group("held out", roles.held_out)
    folds = [Group(f"fold {number}", users, number) for number, users in enumerate(roles.folds)]
    teaching, to_do = (
        [group for group in groups if not (run.checkpoints and run.checkpoints.has(group.name))]
        for groups in (teachers, [*folds, held_out])
    )
    replays = _replays(stage, run.seed, teaching + ([] if run.workers.remote else to_do), thread_count() > 1)
    absent = {part for part, numbers in (("weights", data.weights), ("times", data.times)) if not varies(numbers)}
    with progress_bar("ranker", len(folds) + 2, "step", run.progress) as advance:
        with closing(replays), limited(_threads_for_replays()):
            likeness = Likeness.untrained()
            if teachers:
                rng = run.rng("likeness network")
                likeness = _kept(run, "likeness", Likeness, lambda: Likeness.learn(*next(replays), config, rng))
            lister = Lister(likeness, config, absent)
            drafts: Iterator[Draft] = (_draft(lister, run.seed, group, next(replays)) for group in to_do)
            if run.workers.remote:
                drafts = run.workers.map(_replay_and_draft, (stage, lister, run.seed), to_do)
            scaling, parts = None, []
            for group in folds:
                advance("replaying newcomers")
                if len((draft := _kept(run, group.name, Draft, drafts.__next__)).kinds):
                    scaling = scaling or draft.scaling()
                    parts.append(draft.scaled(scaling))
                del draft
            advance("replaying held-out users")
            test = _kept(run, held_out.name, Draft, drafts.__next__)
        validation, scorer = test.scaled(scaling := scaling or test.scaling()), Scorer.untrained()
        kinds, popular_ndcg = test.kinds, test.popular_ndcg
        del test
        advance("learning to rank")
        if parts:
            rng = run.rng("scorer")
            scorer = _kept(run, "scorer", Scorer, lambda: Scorer.learn(scaling, parts, validation, config, rng))
    values = np.array([validation.ndcg(scorer.score_rows(validation)), popular_ndcg])
    for number in np.unique(kinds).tolist():
        asked = values[:, kinds == number]
        run.held_out.append(HeldOut(KINDS[number], asked.shape[1], *asked.mean(axis=1).tolist()))
    return likeness, scorer


def _kept(run: Run, name: str, kind: type[Part], make: Callable[[], Part]) -> Part:
    if run.checkpoints is None:
        return make()
    if (saved := run.checkpoints.load(name)) is not None:
        return kind.from_arrays(saved[1])
    part = make()
    run.checkpoints.save(name, {}, part.to_arrays())
    return part


def _replay(stage: Stage, seed: int, group: Group) -> Replay:
    rng = Run(seed).rng(group.name)
    signals = stage.signals_without(group.users, rng)
    times = min(MOST_REPEATS, -(-FEWEST_SIGN_UPS // len(group.users))) if group.fold is None else 1
    return signals, stage.episodes(np.tile(group.users, times), signals, rng)


def _replays(stage: Stage, seed: int, groups: list[Group], with_helper: bool) -> Generator[Replay, None, None]:
    """A helper prepares the next in the meantime."""
    if not with_helper:
        yield from (_replay(stage, seed, group) for group in groups)
        return
    with ThreadPoolExecutor(1) as helper:
        for coming in ahead((helper.submit(_replay, stage, seed, group) for group in groups), 2):
            ready = [coming.result()]
            # Signals are most of a large fit's memory, so none is held here once it is handed over.
            del coming
            yield ready.pop()


def _threads_for_replays() -> int:
    """Those of a helper, which also leaves the sums the same here and on a cluster."""
    return max(1, thread_count() - 1)


def _draft(lister: Lister, seed: int, group: Group, replay: Replay) -> Draft:
    return lister.draft(*replay, None if group.fold is None else Run(seed).rng(f"rows {group.fold}"))


def _replay_and_draft(shared: tuple[Stage, Lister, int], group: Group) -> Draft:
    stage, lister, seed = shared
    with limited(_threads_for_replays()):
        return _draft(lister, seed, group, _replay(stage, seed, group))
