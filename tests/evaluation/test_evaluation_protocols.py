"""What each protocol hides, whom it asks, and that nothing hidden gets out."""

import numpy as np
import pandas as pd
import pytest
from helpers import dataset, with_rows
from own_model import Alphabetical

import warmstart as ws
from warmstart.arrays import binary, from_pairs, row, row_numbers, row_sizes
from warmstart.evaluation.protocols import PROTOCOLS
from warmstart.evaluation.sitting import prepare
from warmstart.models.registry import choose_model

# `test_evaluation_cold.py` has the protocols that are about items.
SPLITS = ["newcomers", "holdout", "time", "paper", "extreme", "extrinsic"]


@pytest.fixture(scope="module")
def timed():
    data = ws.Dataset.synthetic(300, 400, items_per_user=9, seed=2)
    moments = np.random.default_rng(0).integers(10_000, size=data.interactions.nnz).astype(float)
    return with_rows(data, times=moments)


def exam_of(data, protocol, seed=0, **options):
    return PROTOCOLS[protocol].exam(data, seed, **options)


def pairs_of(people, matrix):
    return set(zip(people[row_numbers(matrix)].tolist(), matrix.indices.tolist(), strict=True))


def stored(matrix):
    return pairs_of(np.arange(matrix.shape[0]), matrix)


def answers(exam):
    return set().union(*(pairs_of(each.people, each.cases.relevant) for each in exam.scenarios.values()))


def with_other_answers(data, exam):
    """Each answer becomes the next item where it can. It keeps its place in its row, so the split draws it again."""
    hidden, taken = answers(exam), stored(data.interactions)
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
def test_changing_the_held_out_answers_changes_nothing_that_a_fit_is_given(timed, protocol):
    changed, seen = with_other_answers(timed, exam_of(timed, protocol)), []
    first, second = (ws.evaluate(data, spy_on(seen), protocol=protocol).to_dict() for data in (timed, changed))
    assert len(seen) == 2
    assert seen[0] == seen[1]
    assert first["results"][0]["metrics"] != second["results"][0]["metrics"]


def test_changing_the_held_out_answers_changes_no_trained_model(timed, tmp_path):
    for name, data in {"first": timed, "second": with_other_answers(timed, exam_of(timed, "holdout"))}.items():
        ws.fit(exam_of(data, "holdout").train, "mf", epochs=2, dim=8).save(tmp_path / name)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("protocol", SPLITS)
def test_changing_the_test_answers_changes_no_trial(timed, protocol):
    changed = with_other_answers(timed, exam_of(timed, protocol))
    first, second = (
        ws.tune(data, "own_model:Blend", protocol=protocol, trials=2).to_dict()["models"]["own_model:Blend"]["trials"]
        for data in (timed, changed)
    )
    assert [trial["score"] for trial in first] == [trial["score"] for trial in second]
    assert first[0]["score"] > 0


@pytest.mark.parametrize("protocol", SPLITS)
def test_answers_are_real_and_are_neither_trained_on_nor_barred_nor_validated_on(timed, protocol):
    test, validation = exam_of(timed, protocol), exam_of(timed, protocol, validation=True)
    for exam in (test, validation):
        assert answers(exam) <= stored(timed.interactions) - stored(exam.train.interactions)
        assert exam.train.times.pairs.nnz == exam.train.interactions.nnz
        for scenario in exam.scenarios.values():
            barred = pairs_of(scenario.people, scenario.barred)
            assert not barred & pairs_of(scenario.people, scenario.cases.relevant)
            assert barred >= pairs_of(
                scenario.people, scenario.cases.history + exam.train.interactions[scenario.people]
            )
    assert not answers(test) & (answers(validation) | stored(validation.train.interactions))


def test_under_the_papers_protocol_training_stops_on_the_validation_items(timed):
    test, validation = exam_of(timed, "paper"), exam_of(timed, "paper", validation=True)
    users, items = test.stopping.users.tolist(), test.stopping.items.tolist()
    assert {(user, row[-1]) for user, row in zip(users, items, strict=True)} == answers(validation)
    negatives = {(user, item) for user, row in zip(users, items, strict=True) for item in row[:-1]}
    assert not negatives & (answers(validation) | stored(test.train.interactions))
    # Leaving the test answers out of the negatives would tell training what they are.
    assert negatives & answers(test)


@pytest.mark.parametrize("model", ["mf", "ncf", "vaecf"])
def test_the_score_that_training_stops_on_is_that_of_the_fitted_model(timed, model, crowded):
    exam = exam_of(timed, "paper")
    fitted = prepare(exam, choose_model(model, {"epochs": 5, "dim": 8}), 0, "cpu", False, None)
    gains = []
    for user, items in zip(exam.stopping.users.tolist(), exam.stopping.items.tolist(), strict=True):
        answer = fitted.recommend(user=timed.users[user], candidates=[timed.items[item] for item in items], n=101)
        scores = {timed.items.find(entry.item): entry.score for entry in answer.items}
        place = sum(scores[item] >= scores[items[-1]] for item in items)
        gains.append((place <= 10) / np.log2(place + 1))
    assert fitted.describe()["training"][-1]["validation_ndcg"] == pytest.approx(np.mean(gains), abs=0.003)


@pytest.mark.parametrize(("protocol", "drawn"), [("holdout", 300), ("paper", 300), ("newcomers", 60)])
def test_everyone_drawn_is_tested_or_counted(timed, protocol, drawn):
    cells = ws.evaluate(timed, "popularity", protocol=protocol).to_dict()["results"]
    assert {cell["users"] + sum(cell["left_out"].values()) for cell in cells} == {drawn}
    assert any(cell["left_out"] for cell in cells)


def test_holdout_splits_eight_to_one_to_one_and_masks_the_validation_items():
    sizes = {"a": 1, "b": 2, "c": 3, "d": 10, "e": 29, "f": 50}
    data = dataset({user: range(size) for user, size in sizes.items()})
    test, validation = exam_of(data, "holdout"), exam_of(data, "holdout", validation=True)
    (tested,), (validated,) = test.scenarios.values(), validation.scenarios.values()
    assert test.train.activity.tolist() == validation.train.activity.tolist() == [1, 1, 1, 8, 25, 40]
    assert row_sizes(tested.cases.relevant).tolist() == [1, 1, 1, 2, 5]
    assert row_sizes(validated.cases.relevant).tolist() == [1, 1, 2, 5]
    assert answers(validation) <= pairs_of(tested.people, tested.barred)
    assert answers(test) != answers(exam_of(data, "holdout", seed=1))


def test_newcomers_are_absent_from_training_and_name_what_their_scenario_says(timed):
    exam = exam_of(timed, "newcomers")
    assert len(exam.scenarios) == 16
    usable = binary(timed.friends * (exam.train.activity > 0))
    for name, scenario in exam.scenarios.items():
        friends, _, items, _ = name.split()
        people, cases = scenario.people, scenario.cases
        assert set(cases.users) == {-1}
        assert not exam.train.activity[people].any()
        assert exam.train.friends[people].nnz == exam.train.friends[:, people].nnz == 0
        assert set(row_sizes(cases.history)) == {int(items)}
        assert (row_sizes(cases.friends) == (row_sizes(usable)[people] if friends == "all" else int(friends))).all()
        assert pairs_of(people, cases.friends) <= stored(usable)
        named, rest = (
            timed.times.of(from_users(people, cases.history)),
            timed.times.of(from_users(people, cases.relevant)),
        )
        assert all(times_of(named, user).max(initial=0) <= times_of(rest, user).min() for user in people)


def from_users(people, matrix):
    return from_pairs(people[row_numbers(matrix)], matrix.indices, (300, matrix.shape[1]))


def times_of(times, user):
    return times.values[row_numbers(times.pairs) == user]


def test_leave_one_out_hides_the_latest_item(timed):
    (scenario,) = exam_of(timed, "paper").scenarios.values()
    hidden = timed.times.of(from_users(scenario.people, scenario.cases.relevant))
    assert hidden.values.tolist() == [times_of(timed.times, user).max() for user in scenario.people]


def test_the_extreme_cold_start_takes_everyone_with_friends_and_under_five_items(timed):
    extreme, paper = exam_of(timed, "extreme"), exam_of(timed, "paper")
    (scenario,) = extreme.scenarios.values()
    cold = np.flatnonzero((timed.activity < 5) & (row_sizes(timed.friends) > 0))
    assert scenario.people.tolist() == cold.tolist() == np.flatnonzero(extreme.train.activity == 0).tolist()
    assert {pair for pair in answers(extreme) if timed.activity[pair[0]] > 1} <= answers(paper)
    assert (extreme.negatives.draw(cold[0]) == paper.negatives.draw(cold[0])).all()
    assert not set(extreme.negatives.draw(cold[0]).ravel()) & set(row(timed.interactions, cold[0]))


def test_the_time_split_keeps_equal_times_together_and_asks_new_users_too():
    rows = [("a", f"i{day}", day, 5) for day in range(18)] + [("a", "late", 30, 5), ("b", "i0", 30, 5)]
    rows += [("a", "undated", None, 5), ("a", "disliked", 31, 1)]
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "rating"])
    data = ws.Dataset.load(frame, pd.DataFrame({"user": ["b"], "friend": ["a"]}), min_rating=3)
    exam = exam_of(data, "time")
    assert {(data.users[user], data.items[item]) for user, item in answers(exam)} == {("a", "late"), ("b", "i0")}
    assert (exam.train.interactions.nnz, exam.train.low_rated.nnz) == (18, 0)
    assert exam.scenarios["new user"].cases.friends.indices.tolist() == [data.users.find("a")]
    assert "on neither side: 1." in exam.notes[0]


def test_groups_are_by_the_number_of_items(timed):
    cells = ws.evaluate(timed, "friends", protocol="activity").to_dict()["results"]
    sizes = timed.activity[timed.activity >= 2]
    expected = [len(sizes), *((sizes < bound).sum() for bound in (5, 10, 15, 20)), (sizes >= 20).sum()]
    assert [cell["users"] for cell in cells] == expected
    whole, under, rest = (cells[place]["users"] * cells[place]["metrics"]["ndcg@10"] for place in (0, -2, -1))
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
