"""The data decides how the ranker is trained, and which parts of it have anything to learn from."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import from_pairs, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.data.ids import Strings
from warmstart.errors import warn
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.content.corpus import Corpus
from warmstart.models.ranker.index.feature_index import IndexSettings
from warmstart.models.ranker.index.feedback import TypeChannels, rating_offsets
from warmstart.models.ranker.profiles import ProfileModel
from warmstart.models.ranker.training.episodes import MIN_USERS, EpisodeSource, Fold
from warmstart.models.ranker.training.hidden_users import HiddenUsers, user_folds
from warmstart.models.ranker.training.moments import Moments
from warmstart.models.ranker.training.periods import period_folds
from warmstart.online.live.clock import Clock
from warmstart.online.live.replay import Replay, sample_of_users
from warmstart.online.live.state import LiveState
from warmstart.training.run import Run


def plan_training(data: Dataset, config: RankerConfig, run: Run) -> tuple[IndexSettings, EpisodeSource | None]:
    """There is no source of episodes if the data is too small to learn from."""
    pairs = data.pair_states()
    likes = pairs.where(pairs.weights > 0)
    clock = Clock.of(likes.first)
    is_dated = clock.is_dated(likes.first) & config.has("times")
    periods = (
        period_folds(likes.first[is_dated], likes.users[is_dated], int((~is_dated).sum())) if data.has_present else []
    )
    folds = periods or user_folds(data, config.preset, run.rng("cast"))
    channels = TypeChannels.of(data, config.has("types"))
    corpus = Corpus.of(data, config.has("attributes"), config.text_model, run.progress)
    profiles = ProfileModel.fit(data, config.has("profiles"), Run(run.seed).rng("profiles"))
    has = {
        "latent": True,
        "attributes": corpus.is_informative,
        "weights": len(channels) > 0 or rating_offsets(data) is not None,
        "types": len(channels) > 0,
        "dislikes": np.count_nonzero(row_sizes(data.dislikes)) >= MIN_USERS,
        "trends": bool(periods),
        "sequence": 2 * is_dated.sum() > len(is_dated) or bool(periods),
        "repeats": bool(periods) and len(np.unique(likes.users[likes.visits > 1])) >= MIN_USERS,
    }
    parts = Strings.of([part for part, is_there in has.items() if is_there and config.has(part)])
    half_life = _half_life(data, clock, periods)
    settings = IndexSettings(
        parts, half_life, clock.imported_until, channels, corpus, profiles, int(config.has("attributes"))
    )
    if periods:
        return settings, Moments(data, settings, config.preset, periods)
    if not folds and not data.started_empty:
        warn(
            f"under {MIN_USERS} users have two items or more, which is too few to learn a ranking from, so the "
            "ranker blends its signals by a fixed rule. Fit again when there are more."
        )
    return settings, HiddenUsers(data, settings, config.preset, folds) if folds else None


def _half_life(data: Dataset, clock: Clock, periods: list[Fold]) -> int:
    """The held-out period has no say in it."""
    sample, step = sample_of_users(replace(data, friends=from_pairs([], [], data.friends.shape)))
    known = Replay(sample, clock).before(int(periods[-1].part[1])) if periods else sample
    return step * LiveState(known, clock=clock).trend.half_life
