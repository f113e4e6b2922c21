"""What each protocol hides, whom it asks, and that nothing hidden gets out."""

import numpy as np
import pandas as pd
import pytest
from helpers import dataset, with_rows
from own_model import Alphabetical
from planted import clusters

import warmstart as ws
from warmstart.arrays import binary, from_pairs, row, row_numbers, row_sizes
from warmstart.evaluation.protocols import PROTOCOLS
from warmstart.models.fitting import fit_model
from warmstart.models.registry import choose_model

# The protocols that are about items have tests of their own, below.
SPLITS = ["newcomers", "holdout", "time", "paper", "extreme", "extrinsic"]


@pytest.fixture(scope="module")
def timed():
    data = ws.Dataset.synthetic(300, 400, items_per_user=9, seed=2)
    moments = np.random.default_rng(0).integers(10_000, size=data.interactions.nnz).astype(float)
    return with_rows(data, times=moments)


def split_of(data, protocol, seed=0, **options):
    return PROTOCOLS[protocol].split(data, seed, **options)


def pairs_of(users, matrix):
    return set(zip(users[row_numbers(matrix)].tolist(), matrix.indices.tolist(), strict=True))


def stored(matrix):
    return pairs_of(np.arange(matrix.shape[0]), matrix)


def relevant_pairs(split):
    return set().union(*(pairs_of(each.users, each.queries.relevant) for each in split.scenarios.values()))


def with_other_test_items(data, split):
    """Each test item becomes the next item where it can. It keeps its place in its row, so the split draws it again."""
    hidden, taken = relevant_pairs(split), stored(data.interactions)
    rows, columns = row_numbers(data.interactions), data.interactions.indices
    moves = [
        (user, item) in hidden and (user, item + 1) not in taken and item + 1 < len(data.items)
        for user, item in zip(rows.tolist(), columns.tolist(), strict=True)
    ]
    interactions = from_pairs(rows, columns + moves, data.interactions.shape)
    return with_rows(data, interactions, data.times.values)


def spy_on(seen):
    class Spy(Alphabetical):
        @classmethod
        def fit(cls, data, config, run):
            arrays = data.to_arrays() | {"times": data.times.values, "timed": data.times.pairs.indices}
            seen.append(({name: array.tobytes() for name, array in arrays.items()}, run.seed))
            return super().fit(data, config, run)

    return Spy


@pytest.mark.parametrize("protocol", SPLITS)
def test_changing_the_held_out_items_changes_nothing_that_a_fit_is_given(timed, protocol):
    changed, seen = with_other_test_items(timed, split_of(timed, protocol)), []
    first, second = (ws.evaluate(data, spy_on(seen), protocol=protocol).to_dict() for data in (timed, changed))
    assert len(seen) == 2
    assert seen[0] == seen[1]
    assert first["results"][0]["metrics"] != second["results"][0]["metrics"]


def test_changing_the_held_out_items_changes_no_trained_model(timed, tmp_path):
    for name, data in {"first": timed, "second": with_other_test_items(timed, split_of(timed, "holdout"))}.items():
        ws.fit(split_of(data, "holdout").train, "mf", epochs=2, dim=8).save(tmp_path / name)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("protocol", SPLITS)
def test_changing_the_test_items_changes_no_trial(timed, protocol):
    changed = with_other_test_items(timed, split_of(timed, protocol))
    first, second = (
        ws.tune(data, "own_model:Blend", protocol=protocol, trials=2).to_dict()["models"]["own_model:Blend"]["trials"]
        for data in (timed, changed)
    )
    assert [trial["score"] for trial in first] == [trial["score"] for trial in second]
    assert first[0]["score"] > 0


@pytest.mark.parametrize("protocol", SPLITS)
def test_held_out_items_are_real_and_are_neither_trained_on_nor_excluded_nor_validated_on(timed, protocol):
    test, validation = split_of(timed, protocol), split_of(timed, protocol, validation=True)
    for split in (test, validation):
        assert relevant_pairs(split) <= stored(timed.interactions) - stored(split.train.interactions)
        assert split.train.times.pairs.nnz == split.train.interactions.nnz
        for scenario in split.scenarios.values():
            excluded = pairs_of(scenario.users, scenario.excluded)
            assert not excluded & pairs_of(scenario.users, scenario.queries.relevant)
            assert excluded >= pairs_of(
                scenario.users, scenario.queries.history + split.train.interactions[scenario.users]
            )
    assert not relevant_pairs(test) & (relevant_pairs(validation) | stored(validation.train.interactions))


def test_under_the_papers_protocol_training_stops_on_the_validation_items(timed):
    test, validation = split_of(timed, "paper"), split_of(timed, "paper", validation=True)
    users, items = test.stopping.users.tolist(), test.stopping.items.tolist()
    assert {(user, row[-1]) for user, row in zip(users, items, strict=True)} == relevant_pairs(validation)
    negatives = {(user, item) for user, row in zip(users, items, strict=True) for item in row[:-1]}
    assert not negatives & (relevant_pairs(validation) | stored(test.train.interactions))
    # Leaving the test items out of the negatives would tell training what they are.
    assert negatives & relevant_pairs(test)


@pytest.mark.parametrize("model", ["mf", "ncf", "vaecf"])
def test_the_score_that_training_stops_on_is_that_of_the_fitted_model(timed, model, crowded):
    split = split_of(timed, "paper")
    choice = choose_model(model, {"epochs": 5, "dim": 8})
    fitted = ws.Recommender(fit_model(split.train, choice, 0, "cpu", False, stopping=split.stopping))
    gains = []
    for user, items in zip(split.stopping.users.tolist(), split.stopping.items.tolist(), strict=True):
        answer = fitted.recommend(user=timed.users[user], candidates=[timed.items[item] for item in items], n=101)
        scores = {timed.items.find(entry.item): entry.score for entry in answer.items}
        place = sum(scores[item] >= scores[items[-1]] for item in items)
        gains.append((place <= 10) / np.log2(place + 1))
    assert fitted.describe()["training"][-1]["validation_ndcg"] == pytest.approx(np.mean(gains), abs=0.003)


@pytest.mark.parametrize(("protocol", "drawn"), [("holdout", 300), ("paper", 300), ("newcomers", 60)])
def test_everyone_drawn_is_tested_or_counted(timed, protocol, drawn):
    results = ws.evaluate(timed, "popularity", protocol=protocol).to_dict()["results"]
    assert {result["users"] + sum(result["left_out"].values()) for result in results} == {drawn}
    assert any(result["left_out"] for result in results)


def test_holdout_splits_eight_to_one_to_one_and_masks_the_validation_items():
    sizes = {"a": 1, "b": 2, "c": 3, "d": 10, "e": 29, "f": 50}
    data = dataset({user: range(size) for user, size in sizes.items()})
    test, validation = split_of(data, "holdout"), split_of(data, "holdout", validation=True)
    (tested,), (validated,) = test.scenarios.values(), validation.scenarios.values()
    assert test.train.activity.tolist() == validation.train.activity.tolist() == [1, 1, 1, 8, 25, 40]
    assert row_sizes(tested.queries.relevant).tolist() == [1, 1, 1, 2, 5]
    assert row_sizes(validated.queries.relevant).tolist() == [1, 1, 2, 5]
    assert relevant_pairs(validation) <= pairs_of(tested.users, tested.excluded)
    assert relevant_pairs(test) != relevant_pairs(split_of(data, "holdout", seed=1))


def test_newcomers_are_absent_from_training_and_name_what_their_scenario_says(timed):
    split = split_of(timed, "newcomers")
    assert len(split.scenarios) == 16
    usable = binary(timed.friends * (split.train.activity > 0))
    for name, scenario in split.scenarios.items():
        friends, _, items, _ = name.split()
        users, queries = scenario.users, scenario.queries
        assert set(queries.users) == {-1}
        assert not split.train.activity[users].any()
        assert split.train.friends[users].nnz == split.train.friends[:, users].nnz == 0
        assert set(row_sizes(queries.history)) == {int(items)}
        assert (row_sizes(queries.friends) == (row_sizes(usable)[users] if friends == "all" else int(friends))).all()
        assert pairs_of(users, queries.friends) <= stored(usable)
        named, rest = (
            timed.restricted_to(from_users(users, queries.history)).times,
            timed.restricted_to(from_users(users, queries.relevant)).times,
        )
        assert named is None or all(times_of(named, user).max() <= times_of(rest, user).min() for user in users)


def from_users(users, matrix):
    return from_pairs(users[row_numbers(matrix)], matrix.indices, (300, matrix.shape[1]))


def times_of(times, user):
    return times.values[row_numbers(times.pairs) == user]


def test_leave_one_out_hides_the_latest_item(timed):
    (scenario,) = split_of(timed, "paper").scenarios.values()
    hidden = timed.restricted_to(from_users(scenario.users, scenario.queries.relevant)).times
    assert hidden.values.tolist() == [times_of(timed.times, user).max() for user in scenario.users]


def test_the_extreme_cold_start_takes_everyone_with_friends_and_under_five_items(timed):
    extreme, paper = split_of(timed, "extreme"), split_of(timed, "paper")
    (scenario,) = extreme.scenarios.values()
    cold = np.flatnonzero((timed.activity < 5) & (row_sizes(timed.friends) > 0))
    assert scenario.users.tolist() == cold.tolist() == np.flatnonzero(extreme.train.activity == 0).tolist()
    assert {pair for pair in relevant_pairs(extreme) if timed.activity[pair[0]] > 1} <= relevant_pairs(paper)
    assert (extreme.negatives.draw(cold[0]) == paper.negatives.draw(cold[0])).all()
    assert not set(extreme.negatives.draw(cold[0]).ravel()) & set(row(timed.interactions, cold[0]))


def test_the_time_split_keeps_equal_times_together_and_asks_new_users_too():
    rows = [("a", f"i{day}", day, 5) for day in range(18)] + [("a", "late", 30, 5), ("b", "i0", 30, 5)]
    rows += [("a", "undated", None, 5), ("a", "disliked", 31, 1)]
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "rating"])
    data = ws.Dataset.load(frame, pd.DataFrame({"user": ["b"], "friend": ["a"]}), min_rating=3)
    split = split_of(data, "time")
    assert {(data.users[user], data.items[item]) for user, item in relevant_pairs(split)} == {
        ("a", "late"),
        ("b", "i0"),
    }
    assert (split.train.interactions.nnz, split.train.low_rated.nnz) == (18, 0)
    assert split.scenarios["new user"].queries.friends.indices.tolist() == [data.users.find("a")]
    assert "on neither side: 1." in split.notes[0]


def test_groups_are_by_the_number_of_items(timed):
    results = ws.evaluate(timed, "friends", protocol="activity").to_dict()["results"]
    sizes = timed.activity[timed.activity >= 2]
    expected = [len(sizes), *((sizes < bound).sum() for bound in (5, 10, 15, 20)), (sizes >= 20).sum()]
    assert [result["users"] for result in results] == expected
    whole, under, rest = (results[place]["users"] * results[place]["metrics"]["ndcg@10"] for place in (0, -2, -1))
    assert whole == pytest.approx(under + rest)


@pytest.mark.parametrize(
    ("interactions", "friends", "protocol", "message"),
    [
        ({"a": "x", "b": "y"}, None, "holdout", "2 with too few items"),
        ({"a": "xy"}, None, "newcomers", "no user can be tested"),
        ({"a": "xy"}, None, "time", "--column time=NAME"),
        ({"a": "xy"}, None, "extreme", "needs friendships"),
        ({"a": "vwxyz", "b": "vwxyz"}, {"a": "b"}, "extreme", "--protocol newcomers"),
        ({"a": "xy", "b": "x"}, {"a": "b"}, "extreme", "nothing to train on"),
    ],
)
def test_data_that_cannot_fill_a_protocol_is_told_why(interactions, friends, protocol, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.evaluate(dataset(interactions, friends), "popularity", protocol=protocol)


@pytest.fixture(scope="module")
def timed_community(community):
    moments = np.random.default_rng(0).permutation(community.interactions.nnz).astype(float)
    return with_rows(community, times=moments)


def moments_of(data):
    matrix = data.interactions.copy()
    matrix.data = data.times.values + 1
    return np.where(matrix.toarray() > 0, matrix.toarray(), np.inf)


@pytest.mark.parametrize(("protocol", "turn"), [("extrinsic", np.asarray), ("extrinsic-items", np.transpose)])
def test_extrinsic_reveals_the_earliest_tenth(timed_community, protocol, turn):
    split, moments = PROTOCOLS[protocol].split(timed_community, 0), turn(moments_of(timed_community))
    (scenario,) = split.scenarios.values()
    for index, node in enumerate(scenario.users):
        own = np.argsort(moments[node])[: np.isfinite(moments[node]).sum()]
        shown, hidden = np.split(own, [max(1, len(own) // 10)])
        assert row(split.train.interactions, node).tolist() == row(scenario.excluded, index).tolist() == sorted(shown)
        assert row(scenario.queries.relevant, index).tolist() == sorted(hidden)


def test_where_few_are_cold_three_tenths_are_made_so_and_the_report_says_it(community):
    natural = ws.evaluate(community, "popularity", protocol="extrinsic").to_dict()
    assert natural["results"][0]["users"] == np.count_nonzero((community.activity >= 2) & (community.activity < 20))
    made = ws.evaluate(clusters()[0], "popularity", protocol="extrinsic-items")
    assert "cold item: 96 items" in str(made)
    assert "a seeded 30%" in str(made)
    assert "recall@20" in str(made)


def test_cold_items_arrive_with_their_earliest_users_and_are_unseen_in_training(timed_community):
    split, moments = PROTOCOLS["cold-items"].split(timed_community, 0), moments_of(timed_community)
    without_users, *with_users = split.scenarios.values()
    for scenario, count in zip(with_users, (1, 3), strict=True):
        hidden = np.flatnonzero(row_sizes(scenario.new_items))
        assert (without_users.new_items, np.flatnonzero(without_users.candidates).tolist()) == (None, hidden.tolist())
        assert len(hidden) == round(0.2 * np.count_nonzero(timed_community.popularity > 3))
        assert not split.train.popularity[hidden].any()
        assert set(scenario.queries.relevant.indices) <= set(hidden)
        assert not scenario.new_items.T.tocsr()[scenario.users].multiply(scenario.queries.relevant).nnz
        for item in hidden:
            earliest = [user for user in np.argsort(moments[:, item]) if split.train.activity[user]][:count]
            assert row(scenario.new_items, item).tolist() == sorted(earliest)


def test_three_users_place_an_item_better_than_one_and_than_chance():
    models = ["random", "itemknn", "mf:epochs=15,patience=0", "ptgnn:epochs=20,patience=0,dim=16"]
    frame = ws.evaluate(clusters()[0], models, protocol="cold-items").to_frame()
    (chance, *one), (_, *three) = frame["ndcg@10"].to_numpy().reshape(2, -1)
    assert all(chance * 1.3 < first < second for first, second in zip(one, three, strict=True))


def test_validation_under_extrinsic_has_histories_as_short_as_the_tests(community):
    split = PROTOCOLS["extrinsic"].split(community, 0, validation=True)
    (scenario,) = split.scenarios.values()
    assert community.activity[scenario.users].min() >= 20
    assert set(split.train.activity[scenario.users]) == {1}
