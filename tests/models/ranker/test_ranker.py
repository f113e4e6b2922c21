"""These tests cover what the ranker promises beyond `test_contract.py`."""

import json
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from helpers import ids, with_rows

import warmstart as ws
from warmstart.arrays import binary, from_pairs, keep_entries, row
from warmstart.data.attributes import Attributes, label
from warmstart.data.ids import Strings
from warmstart.data.shuffle import shuffle_graph
from warmstart.data.splits import hold_out
from warmstart.evaluation.holdout import held_out_ndcg
from warmstart.kernels.user_knn import TIE_COSINE
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.trees import TreeEnsemble
from warmstart.online.live.query import LiveQuery
from warmstart.pipeline.ranking import top_n
from warmstart.query import Query

ITEMS, COLD = 3000, 150
FRIENDS = ["ben1", "cleo2", "dev3"]
pytestmark = pytest.mark.filterwarnings("ignore:under 100 users")


@pytest.fixture(scope="module")
def shop():
    """Far more items than the candidates of a query. Nobody has the first few, and one item in a hundred is on sale."""
    data = ws.Dataset.synthetic(900, ITEMS, items_per_user=25, seed=2)
    genres = [title.partition("(")[2][:-1] for title in data.titles]
    labels = [[label("genre", genre), label("sale", item % 100 == 7)] for item, genre in enumerate(genres)]
    return replace(data, titles=Strings.of([""] * ITEMS), attributes=Attributes.of(labels))


@pytest.fixture(scope="module")
def holdout(shop):
    warm = shop.restricted_to(keep_entries(shop.interactions, shop.interactions.indices >= COLD))
    return hold_out(warm, np.random.default_rng(0), 150, 150)


@pytest.fixture(scope="module")
def model(holdout):
    return ws.fit(replace(holdout.train, has_present=False), quality="fast")


def accuracy(model, holdout):
    return np.array([held_out_ndcg(model, cases, holdout.train).mean() for cases in holdout.queries.values()])


def best_simple(holdout):
    names = "itemknn", "userknn", "friends", "popularity"
    return np.max([accuracy(ws.fit(holdout.train, name), holdout) for name in names], axis=0)


def test_the_default_beats_the_best_simple_method_for_every_kind_of_query(model, holdout):
    assert model.describe()["model"] == "ranker"
    assert (accuracy(model, holdout) > best_simple(holdout)).all()


@pytest.mark.slow
def test_it_learns_to_ignore_a_useless_graph(community):
    useless = replace(community, friends=shuffle_graph(community.friends, False, np.random.default_rng(0)))
    holdout = hold_out(useless, np.random.default_rng(0), 150, 100)
    assert (accuracy(ws.fit(holdout.train, quality="fast"), holdout) > 0.9 * best_simple(holdout)).all()


def test_a_tiny_dataset_gets_a_fixed_blend_that_matches_the_simple_methods(community):
    holdout = hold_out(community, np.random.default_rng(0), 420, 0)
    with pytest.warns(ws.WarmstartWarning, match="too few to learn a ranking"):
        tiny = ws.fit(holdout.train)
    assert (accuracy(tiny, holdout) > 0.93 * best_simple(holdout)).all()


@pytest.mark.parametrize("query", [{"friends": FRIENDS}, {"history": ["band0500", "band0900"]}])
def test_filters_apply_before_the_cut_and_every_candidate_is_scored(model, shop, query, crowded):
    model = deepcopy(model)
    whole = model.recommend(**query, n=ITEMS).items
    on_sale = [entry for entry in whole if int(entry.item[4:]) % 100 == 7]
    assert len(on_sale) == ITEMS // 100
    assert model.recommend(**query, where={"sale": True}, n=20).items == on_sale[:20]
    obscure = whole[1200:]
    assert model.recommend(**query, candidates=[entry.item for entry in obscure], n=5).items == obscure[:5]
    long = model.recommend(**query, n=1000).items
    assert len({entry.score for entry in long}) > 900
    assert len(set(long) & set(whole[:1000])) > 950
    assert len(set(model.recommend(**query).items) & set(whole[:10])) >= 9


def test_items_that_nobody_has_are_ranked_by_their_attributes(model, holdout, shop):
    new, chance = [shop.items[item] for item in range(COLD)], ws.fit(holdout.train, "random")

    def hits(recommender):
        users = np.flatnonzero(holdout.train.activity)[:300]
        answers = recommender.recommend_many({"user": shop.users[user], "candidates": new} for user in users)
        return sum(
            len(set(map(shop.items.find, ids(answer))) & set(row(shop.interactions, user)))
            for user, answer in zip(users, answers, strict=True)
        )

    assert hits(model) > 2.5 * hits(chance)


def test_a_friend_with_100_000_followers_costs_a_bounded_walk(monkeypatch):
    users = 100_001
    data = ws.Dataset.synthetic(users, 300, items_per_user=3, friends_per_user=0)
    star = from_pairs(np.arange(1, users), np.zeros(users - 1), (users, users))
    monkeypatch.setattr("warmstart.models.ranker.training.hidden_users.MIN_USERS", users + 1)
    model = ws.fit(replace(data, friends=binary(star + star.T)), quality="fast")
    index, user = model.pipeline.view().feed.state, np.zeros(1, np.int32)
    for query in ({"friends": [data.users[0]]}, {"user": data.users[0]}):
        assert len(model.recommend(**query).items) == 10
    for friends in (user, index.ties.row(0)):
        knn = NeighbourScores(index, LiveQuery.of(index, friends=friends), 150)
        assert 0 < len(knn.neighbourhood.users) <= 300 + 4 * 150
    # The walk to friends of friends stops early, so it meets none of the followers who are first in the hub's row.
    met = NeighbourScores(index, LiveQuery.of(index, friends=user), 5000).neighbourhood
    assert set(met.users[met.traits[TIE_COSINE] > 0]) <= set(index.ties.row(0)[-20_000:])
    assert np.count_nonzero(met.traits[TIE_COSINE]) >= 5000


def test_a_query_leaves_its_scratch_arrays_as_it_found_them(model):
    model = deepcopy(model)
    first = model.recommend(user="ada1")
    model.recommend(friends=FRIENDS, history=["band003"], dislikes=["band004"])
    spare = model.pipeline.view().feed.state.spare_scratch
    assert spare and not any(array.any() for arrays in spare for array in arrays)
    assert model.recommend(user="ada1") == first


@pytest.mark.parametrize("query", [{"friends": FRIENDS}, {"history": ["band003"]}, {"user": "ada1", "repeats": True}])
def test_the_list_from_a_shortlist_is_that_from_all_the_scores(model, query):
    view = model.pipeline.view()
    (scored,) = model.pipeline.score([model.pipeline.resolve(Query.parse(query), view)], view)
    expected = top_n(scored.scores, scored.query.eligible, view.trending, 10)
    assert [entry.item for entry in model.recommend(**query).items] == [view.now.catalogue[at] for at in expected]


def test_held_out_accuracy_is_reported_saved_and_printed(model, command, tmp_path):
    results = model.describe()["held_out"]
    assert len(results) == 6 and not any(result["trending_ndcg"] for result in results)
    assert all(result["ndcg"] > result["popularity_ndcg"] > 0 for result in results)
    model.save(tmp_path / "model")
    assert json.loads(json.dumps(ws.load(tmp_path / "model").describe())) == model.describe()
    assert (
        f"{results[0]['ndcg']:.4f}   {results[0]['popularity_ndcg']:.4f}"
        in command("inspect", tmp_path / "model").stdout
    )


def test_only_the_parts_that_the_data_has_and_the_options_allow_are_learned_from(model):
    def parts(fitted):
        return {name.partition(".")[0] for name in fitted.fitted.model.state.scorer.scaler.names}

    data = ws.Dataset.synthetic(130, 60)
    rated = with_rows(data, weights=data.interactions.indices % 3.0)
    ablated = ws.fit(rated, quality="fast", trees=5, without="latent+attributes+trees")
    assert parts(model) == {"base", "latent", "attributes"}
    assert parts(ablated) == {"base", "weights"}
    assert len(model.fitted.model.state.scorer.trees) == len(ablated.fitted.model.state.scorer.trees) == 0


def test_trees_that_spoil_the_held_out_lists_are_not_used(community, monkeypatch):
    def noisy_trees(*_):
        trees, rng = TreeEnsemble.empty(20), np.random.default_rng(0)
        trees.features[:, 0], trees.thresholds[:, 0] = rng.integers(10, 50, 20), 0
        trees.bitmasks[:, 0] -= 1
        trees.leaves[:, 0] = rng.normal(0, 10, 20)
        return trees

    monkeypatch.setattr("warmstart.models.ranker.training.scorer.train_lambdamart", noisy_trees)
    spoilt = ws.fit(community, quality="fast", episodes=300, trees=20)
    plain, state = deepcopy(spoilt), spoilt.fitted.model.state
    plain.fitted.model.state = replace(state, scorer=replace(state.scorer, trees=TreeEnsemble.empty()))
    assert len(state.scorer.trees) == 20
    for query in ({"friends": FRIENDS}, {"history": ["band003"]}, {"user": "ada1"}):
        assert spoilt.recommend(**query) == plain.recommend(**query)
        assert plain.recommend(**query).basis != ["popularity"]


@pytest.mark.slow
def test_times_and_weights_that_are_known_for_few_pairs_still_give_good_lists(community):
    holdout, rng = hold_out(community, np.random.default_rng(0), 150, 100), np.random.default_rng(0)
    pairs = holdout.train.interactions
    numbers = np.where(rng.random(pairs.nnz) < 0.02, rng.uniform(1, 1e9, pairs.nnz), np.nan)
    dated = ws.fit(
        with_rows(holdout.train, times=numbers, weights=numbers), quality="fast", episodes=800, without="trees"
    )
    names = dated.fitted.model.state.scorer.scaler.names
    assert "weights.mean" in set(names) and "trends.age" not in set(names)
    assert all(np.isfinite(array).all() for array in dated.fitted.model.state.to_arrays().values())
    assert (accuracy(dated, holdout) > 0.97 * best_simple(holdout)).all()


def test_an_unknown_part_is_refused(community):
    with pytest.raises(ws.WarmstartError, match="Did you mean 'trees'"):
        ws.fit(community, without="latent+tree")


def test_an_added_twin_without_attributes_scores_about_as_its_original(model, holdout):
    data = holdout.train
    twins = {
        f"twin{data.items[item]}": [data.users[user] for user in row(data.audiences, item)]
        for item in np.argsort(-data.popularity)[:100]
    }
    grown, candidates = deepcopy(model).add_items(twins), [*twins, *(item[4:] for item in twins)]
    answers = grown.recommend_many({"friends": [data.users[user]], "candidates": candidates} for user in range(60))
    assert 0.35 < np.mean([item in twins for answer in answers for item in ids(answer)]) < 0.65
