import numpy as np
import pytest
from helpers import with_rows
from warmstart.models.ranker.candidates.similarity import NeighbourSimilarityModel

import warmstart as ws
from warmstart.arrays import from_pairs, row, row_numbers
from warmstart.models.ranker.candidates.neighbours import RankerQuery
from warmstart.models.ranker.features import compute_features
from warmstart.models.ranker.index.words import bag_of_words
from warmstart.models.ranker.scaling import feature_matrix
from warmstart.models.ranker.training.episodes import SCENARIOS, EpisodeSource, split_users

ITEMS = 600


@pytest.fixture(scope="module")
def shop():
    return ws.Dataset.synthetic(400, ITEMS, items_per_user=25, seed=2)


def test_an_episodes_relevant_items_reach_none_of_its_features(shop):
    hidden, everything = np.arange(40), np.arange(ITEMS, dtype=np.int32)

    def features(data, without):
        numbers = (row_numbers(data.interactions) * data.interactions.indices) % 7.0
        data = with_rows(data, weights=numbers, times=numbers)
        index = EpisodeSource(data, bag_of_words(data)[1], 16).index_without(without, np.random.default_rng(0))
        tables = []
        for user in hidden[:10]:
            friends, named = row(shop.friends, user), row(shop.interactions, user)[:2]
            knn = NeighbourSimilarityModel().neighbour_scores(index, RankerQuery(friends[friends >= 40], named), 150)
            for described, count in (
                (compute_features(knn, everything), ITEMS),
                (knn.neighbourhood.features, len(knn.neighbourhood.users)),
            ):
                tables.append(feature_matrix(described, described, count).ravel())
        return np.concatenate(tables)

    owners, items = row_numbers(shop.interactions), shop.interactions.indices
    is_relevant = (owners < 40) & (np.arange(len(items)) - shop.interactions.indptr[owners] >= 2)
    moved = from_pairs(owners, np.where(is_relevant, (items + 1) % ITEMS, items), shop.interactions.shape)
    other = with_rows(shop, moved)
    assert np.array_equal(features(shop, hidden), features(other, hidden))
    assert not np.array_equal(features(shop, hidden[1:]), features(other, hidden[1:]))


def test_the_users_of_validation_of_the_similarity_model_and_of_the_folds_are_disjoint(shop):
    split = split_users(shop, 10**6, 2, np.random.default_rng(0))
    in_folds = np.concatenate(split.folds)
    groups = [set(users) for users in (split.validation, split.similarity, in_folds)]
    assert len(set.union(*groups)) == sum(map(len, groups)) == np.count_nonzero(shop.activity >= 2)
    assert len(in_folds) == 2 * len(groups[2])


def test_an_episode_names_only_present_friends_and_the_earliest_items(shop):
    data = with_rows(shop, times=-shop.interactions.indices)
    source, rng = EpisodeSource(data, bag_of_words(data)[1], 4), np.random.default_rng(0)
    hidden = np.flatnonzero(shop.activity > 1)[:100]
    episodes = list(source.episodes(hidden, source.index_without(hidden, rng), rng))
    assert {episode.scenario for episode in episodes} == set(range(len(SCENARIOS)))
    for _, query, relevant in episodes:
        assert relevant.max() < query.history.min(initial=ITEMS)
        assert not np.isin(query.friends, hidden).any()
