from dataclasses import replace

import numpy as np
import pytest
from helpers import news_site

import warmstart as ws
from warmstart.arrays import row
from warmstart.evaluation.protocols import find_protocol

ROWS, FRIENDS = news_site(250)
DATA = ws.Dataset.load(ROWS, FRIENDS)


def test_a_replay_is_the_default_with_times_and_models_are_told_what_happens():
    evaluation = ws.evaluate(DATA, ["trending", "popularity", "markov", "recentknn"], shuffle_control=True).to_dict()
    ndcg = {
        (each["model"], each["shuffled"]): each["metrics"]["ndcg@10"]
        for each in evaluation["results"]
        if each["scenario"] == "returning user"
    }
    assert evaluation["protocol"] == "replay"
    assert min(ndcg["markov", False], ndcg["trending", False]) > 5 * ndcg["popularity", False]
    assert ndcg["recentknn", False] > max(ndcg["trending", False], ndcg["recentknn", True])


@pytest.mark.parametrize("times", [None, 1_600_000_000], ids=["none", "all equal"])
def test_without_useful_times_the_default_is_newcomers_and_a_replay_is_refused(times):
    data = ws.Dataset.load(ROWS.drop(columns="time") if times is None else ROWS.assign(time=times))
    assert ws.evaluate(data, "popularity").to_dict()["protocol"] == "newcomers"
    with pytest.raises(ws.WarmstartError, match="needs times"):
        ws.evaluate(data, "popularity", protocol="replay")


@pytest.mark.parametrize("validation", [False, True])
def test_answers_lie_in_their_step_and_training_before_the_first(validation):
    split = find_protocol("replay").split(DATA, 0, validation=validation)
    bounds, first = split.steps.bounds, {each[:2]: each[2] for each in zip(*DATA.pair_states()[:3], strict=True)}
    assert split.train.log.times.max() < bounds[0]
    assert (bounds[-1] <= np.quantile(list(first.values()), 0.71)) == validation
    for scenario in split.scenarios.values():
        assert len(scenario.users)
        for number, (user, step) in enumerate(zip(scenario.users, scenario.steps, strict=True)):
            named = [first[user, item] for item in scenario.histories[number]]
            times = named + sorted(first[user, item] for item in row(scenario.queries.relevant, number))
            assert times == sorted(times) and bounds[step] <= times[0] and times[-1] < bounds[step + 1]


def test_the_events_of_all_the_steps_rebuild_the_data():
    kinds = np.random.default_rng(0).choice(["view", "rate", "buy", "refund", "dislike", "impression"], len(ROWS))
    data = ws.Dataset.load(
        ROWS.assign(event=kinds, rating=np.where(kinds == "rate", ROWS.time % 5 + 1, np.nan)), FRIENDS
    )
    split = find_protocol("replay").split(data, 0)
    model = ws.fit(split.train, "popularity")
    model.state.record(replace(split.steps, bounds=np.array([split.steps.bounds[0], 2**62])).events(0))
    whole = model.refit().fitted.data
    assert all(
        (getattr(whole, name) != getattr(data, name)).nnz == 0 for name in ("interactions", "dislikes", "friends")
    )


def test_nothing_trends_under_a_protocol_that_draws_users_from_all_times():
    results = ws.evaluate(DATA, ["trending", "popularity"], protocol="newcomers").to_frame()
    assert results.groupby("scenario")["ndcg@10"].nunique().max() == 1
