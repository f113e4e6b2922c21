"""No episode's features know its answers, and a feature is the same in training and in serving."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import features_of, news_site, with_rows

import warmstart as ws
from warmstart.arrays import from_pairs, row, row_numbers
from warmstart.models.fitting import FittedModel
from warmstart.models.ranker.cold_scorer import ColdScorer
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.content.audience_map import AudienceMap
from warmstart.models.ranker.index.feature_index import Decompositions
from warmstart.models.ranker.model import Ranker, RankerState
from warmstart.models.ranker.scorer import CandidateScorer
from warmstart.models.ranker.training import episodes as kinds
from warmstart.models.ranker.training.episodes import Fold
from warmstart.models.ranker.training.hidden_users import HiddenUsers, user_folds
from warmstart.models.ranker.training.moments import Moments
from warmstart.models.ranker.training.plan import plan_training
from warmstart.models.registry import choose_model
from warmstart.online.live.clock import Clock
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.replay import Replay
from warmstart.recommender import Recommender
from warmstart.training.run import Run

ITEMS, CONFIG = 600, RankerConfig(quality="fast")


def rng():
    return np.random.default_rng(0)


def source_of(data):
    return plan_training(data, CONFIG, Run())[1]


def table(index, queries):
    items = np.flatnonzero(index.popularity)
    return np.concatenate([values for query in queries for values in features_of(index, query, items).values()])


@pytest.fixture(scope="module")
def shop():
    return ws.Dataset.synthetic(400, ITEMS, items_per_user=25, seed=2)


def test_a_hidden_users_items_reach_none_of_their_features(shop):
    def features(data, hidden):
        numbers = (row_numbers(data.interactions) * data.interactions.indices) % 7.0 + 1
        index = source_of(with_rows(data, weights=numbers)).simulate(Fold("fold", hidden), rng())[0]
        named = ((row(shop.friends, user), row(shop.interactions, user)[:2]) for user in range(10))
        return table(index, [LiveQuery.of(index, -1, *each) for each in named])

    owners, items, hidden = row_numbers(shop.interactions), shop.interactions.indices, np.arange(40)
    is_relevant = (owners < 40) & (np.arange(len(items)) - shop.interactions.indptr[owners] >= 2)
    other = with_rows(
        shop, from_pairs(owners, np.where(is_relevant, (items + 1) % ITEMS, items), shop.interactions.shape)
    )
    assert np.array_equal(features(shop, hidden), features(other, hidden))
    assert not np.array_equal(features(shop, hidden[1:]), features(other, hidden[1:]))


def test_held_out_users_are_in_no_other_fold(shop):
    *folds, held_out = user_folds(shop, RankerConfig().preset, rng())
    trained = np.concatenate([fold.part for fold in folds])
    assert len({*trained, *held_out.part}) == len(trained) / 2 + len(held_out.part) == (shop.activity >= 2).sum()


def test_a_hidden_user_names_only_present_friends_and_their_earliest_items(shop):
    data = replace(with_rows(shop, times=1000 - shop.interactions.indices), has_present=False)
    hidden = np.flatnonzero(shop.activity > 1)[:100]
    episodes = list(source_of(data).simulate(Fold("fold", hidden), rng())[1])
    assert len({episode.scenario for episode in episodes}) == 6
    for episode in episodes:
        named = episode.query.history.items
        assert episode.relevant.max() < named.min(initial=ITEMS) and (np.diff(named) < 0).all()
        assert not np.isin(episode.query.friends, hidden).any()


@pytest.fixture(scope="module")
def site():
    """It has types, dislikes, removals, repeats, words and dated friendships."""
    rows, friends = news_site()
    events = rng().choice(["view", "like", "dislike", "remove"], len(rows), p=[0.6, 0.28, 0.1, 0.02])
    items = pd.DataFrame({"item": sorted(set(rows.item))}).assign(topic=lambda each: each.item.str[1:].astype(int) % 4)
    return rows.assign(event=events), friends.assign(time=rng().choice(rows.time, len(friends))), items


@pytest.mark.parametrize("times", ["equal", "import", "mostly import"])
def test_useless_times_leave_training_to_hidden_users(site, times):
    rows = site[0]
    stamps = {"equal": rows.time[0], "import": rows.time[0] + rng().integers(600, size=len(rows))}
    stamps["mostly import"] = rows.time.clip(rows.time.quantile(0.95))
    assert isinstance(source_of(ws.Dataset.load(rows.assign(time=stamps[times]))), HiddenUsers)
    assert isinstance(source_of(ws.Dataset.load(rows.assign(time=rows.time.clip(rows.time.median())))), Moments)


def test_changing_the_log_after_a_moment_changes_no_feature_at_it(site):
    rows, friends, items = site
    source = source_of(ws.Dataset.load(*site))
    assert set(source.settings.parts) == {
        *["latent", "attributes", "weights", "types", "dislikes", "trends", "sequence", "repeats"]
    }
    fitted, moment = (int(rows.time.quantile(share)) for share in (0.5, 0.7))

    def features(since):
        """The rows and ties from this time on go to other people and items."""
        later, named = rows.time >= since, friends.time >= since
        changed = rows.copy()
        for key, shift in (("user", 3), ("item", 5), ("event", 1)):
            changed.loc[later, key] = np.roll(rows[key][later], shift)
        ties = friends.copy()
        ties.loc[named, "friend"] = np.roll(friends.friend[named], 9)
        replay = Replay(ws.Dataset.load(changed, ties, items), Clock(source.settings.imported_until))
        index = source.index_of(replay.before(fitted * 10**6), rng())
        replay.advance(index, fitted * 10**6, moment * 10**6)
        users = np.flatnonzero(index.activity)[::40].tolist()
        return table(index, [LiveQuery.of(index, user, index.ties.row(user), repeats=True) for user in users])

    assert np.array_equal(features(2**40), features(moment))
    assert not np.array_equal(features(2**40), features(moment - 86400))


def test_answers_come_after_the_moment_and_those_that_are_learned_before_the_held_out_period(site):
    data = ws.Dataset.load(site[0].drop(columns="event"), site[1])
    source, seen = source_of(data), set()
    first = {(user, item): time for user, item, time in zip(*data.pair_states()[:3], strict=True)}
    index, episodes = source.simulate(source.folds[-2], rng())
    for episode in episodes:
        seen.add(episode.scenario)
        if episode.scenario != kinds.REPEATS:
            times = np.array([first[episode.query.user, item] for item in episode.relevant])
            assert (index.trend.keys[-1] >> 20) * 1000 < times.min() <= times.max() < source.folds[-1].part[1]
    assert len(seen) == len(kinds.SCENARIOS) - 1


def test_a_feature_has_the_same_value_in_training_and_in_serving(site):
    rows, data = site[0], ws.Dataset.load(*site)
    source, (fitted, moment) = source_of(data), (int(rows.time.quantile(share)) * 10**6 for share in (0.5, 0.8))
    replay = Replay(data, Clock(source.settings.imported_until))
    trained = source.index_of(past := replay.before(fitted), rng())
    replay.advance(trained, fitted, moment)

    ranker = Ranker(
        past,
        RankerState(
            source.settings,
            Decompositions.of(past, source.preset.dim, rng()),
            CandidateScorer(),
            AudienceMap.empty(),
            ColdScorer(),
        ),
        CONFIG,
    )
    model, events = (
        Recommender(FittedModel(choose_model("ranker", {}), ranker, past, Run())),
        replay.events(fitted, moment),
    )
    for batch in np.array_split(rng().permutation(len(events)), 7):
        model.state.record([events[number] for number in batch])
        served = model.pipeline.view().feed.state

    def features(index):
        users, named = np.flatnonzero(index.activity)[::25].tolist(), index.trend.items[-3:].copy()
        known = [LiveQuery.of(index, user, index.ties.row(user), repeats=True) for user in users]
        return table(index, [*known, LiveQuery.of(index), LiveQuery.of(index, named=np.unique(named))])

    np.testing.assert_allclose(features(served), features(trained), rtol=1e-5, atol=1e-6)
