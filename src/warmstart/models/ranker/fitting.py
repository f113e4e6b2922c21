"""The course of a fit: learn likeness, replay the folds, learn to rank, and sit a test."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from warmstart import metrics
from warmstart.arrays import Array
from warmstart.errors import warn
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.likeness import Likeness
from warmstart.models.ranker.lists import CUTOFF, Lister, Lists
from warmstart.models.ranker.replay import FEWEST_USERS, KINDS, Episode, Stage, cast
from warmstart.models.ranker.scorer import Scorer
from warmstart.models.ranker.signals import Signals, varies
from warmstart.training.progress import progress_bar
from warmstart.training.run import HeldOut, Run

# A small group signs up several times over, naming other friends and items.
FEWEST_SIGN_UPS, MOST_REPEATS = 500, 3


def learn(stage: Stage, config: RankerConfig, run: Run) -> tuple[Likeness, Scorer]:
    data, likeness = stage.data, Likeness.untrained()
    roles = cast(data, config.effort.episodes, config.effort.rounds, run.rng("cast"))
    if roles is None:
        warn(
            f"under {FEWEST_USERS} users have two items or more, which is too few to learn a ranking from, so the "
            "ranker blends its signals by a fixed rule. Fit again when there are more."
        )
        return likeness, Scorer.untrained()

    groups = [("likeness", roles.likeness, True)] * config.has("likeness")
    groups += [(f"fold {number}", users, False) for number, users in enumerate(roles.folds)]
    replays = _replays(stage, [*groups, ("held out", roles.held_out, True)], run)
    absent = {part for part, numbers in (("weights", data.weights), ("times", data.times)) if not varies(numbers)}
    with progress_bar("ranker", len(roles.folds) + 2, "step", run.progress) as advance, closing(replays):
        if config.has("likeness"):
            likeness = Likeness.learn(*next(replays), config, run.rng("likeness network"))
        lister, parts = Lister(likeness, config, absent), []
        for number in range(len(roles.folds)):
            advance("replaying newcomers")
            if lists := lister.lists(*next(replays), run.rng(f"rows {number}")):
                parts.append(lists)
        advance("replaying held-out users")
        signals, held_out = next(replays)
        episodes = list(held_out)
        validation, scorer = lister.lists(signals, episodes, None), Scorer.untrained()
        assert validation is not None and lister.scaling is not None
        advance("learning to rank")
        if parts:
            scorer = Scorer.learn(lister.scaling, parts, validation, config, run.rng("scorer"))
    run.held_out.extend(_accuracy(scorer, validation, episodes, signals))
    return likeness, scorer


def _replays(
    stage: Stage, groups: list[tuple[str, Array, bool]], run: Run
) -> Generator[tuple[Signals, Iterator[Episode]], None, None]:
    """A group is a name, users, and whether they may sign up several times. The next is prepared in the meantime."""

    def prepare(name: str, users: Array, repeats: bool) -> tuple[Signals, Iterator[Episode]]:
        rng = run.rng(name)
        signals = stage.signals_without(users, rng)
        times = min(MOST_REPEATS, -(-FEWEST_SIGN_UPS // len(users))) if repeats else 1
        return signals, stage.episodes(np.tile(users, times), signals, rng)

    with ThreadPoolExecutor(1) as helper:
        ready = prepare(*groups[0])
        for group in groups[1:]:
            coming = helper.submit(prepare, *group)
            yield ready
            ready = coming.result()
    yield ready


def _accuracy(scorer: Scorer, lists: Lists, episodes: list[Episode], signals: Signals) -> Iterator[HeldOut]:
    hits = np.zeros((len(episodes), CUTOFF), bool)
    for found, (_, asker, answers) in zip(hits, episodes, strict=True):
        popular = signals.popular[: CUTOFF + len(asker.history)]
        listed = popular[~np.isin(popular, asker.history)][:CUTOFF]
        found[: len(listed)] = np.isin(listed, answers)
    values = np.array([lists.ndcg(scorer.score_rows(lists)), metrics.accuracy(hits, lists.answers, CUTOFF)["ndcg"]])
    for kind in KINDS:
        if asked := [number for number, episode in enumerate(episodes) if episode.kind == kind]:
            yield HeldOut(kind, len(asked), *values[:, asked].mean(axis=1).tolist())
