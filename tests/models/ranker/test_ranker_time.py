"""The ranker, fitted on the past and serving the future."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from helpers import brief, ids, news_site, plays

import warmstart as ws
from warmstart.models.ranker.training import periods
from warmstart.online.live import replay

ROWS, FRIENDS = news_site()
CUT, END = int(ROWS.time.quantile(0.7)), int(ROWS.time.max())
LATER = ROWS[ROWS.time >= CUT]


@pytest.fixture(scope="module")
def fitted():
    return ws.fit(ws.Dataset.load(ROWS[ROWS.time < CUT], FRIENDS), **brief("ranker"))


@pytest.fixture(scope="module")
def model(fitted):
    return deepcopy(fitted).update(interactions=LATER.to_dict("records"))


def test_the_fit_reports_accuracy_forward_in_time_beside_trendings(fitted, command, tmp_path):
    results = {each["kind"]: each for each in fitted.describe()["held_out"]}
    assert all(
        each["trending_ndcg"] > 2 * each["popularity_ndcg"] for name, each in results.items() if name != "repeats"
    )
    assert results["a long history"]["ndcg"] > 1.15 * results["a long history"]["trending_ndcg"]
    fitted.save(tmp_path / "model")
    printed = command("inspect", tmp_path / "model").stdout
    assert "forward in time" in printed and f"{results['nothing']['trending_ndcg']:.4f}" in printed


def test_lists_are_of_the_items_that_came_after_the_fit(model):
    new, newcomer = (
        set(LATER.item) - set(ROWS.item[ROWS.time < CUT]),
        LATER.user[~LATER.user.isin(ROWS.user[ROWS.time < CUT])].iloc[-1],
    )
    latest = LATER.item[-150:].value_counts().index[0]
    for query, basis in (({}, "trending"), ({"history": [latest]}, "history"), ({"friends": [newcomer]}, "friends")):
        answer = model.recommend(**query)
        assert answer.basis == [basis] and set(ids(answer)) <= new


@pytest.mark.parametrize("users", [60, 400], ids=["fixed blend", "trained"])
@pytest.mark.filterwarnings("ignore:under 100 users")
def test_the_latest_item_of_a_history_leads_to_what_follows_it(users):
    """People go through a series in order, and then start another."""
    rng = np.random.default_rng(0)
    rows = [
        (user, f"{series}{part}", CUT + 5000 * user + 4000 * (5 * turn + part))
        for user in range(users)
        for turn, series in enumerate(rng.choice([*"abcdef"], 3, replace=False))
        for part in range(5)
    ]
    model = ws.fit(ws.Dataset.load(pd.DataFrame(rows, columns=["user", "item", "time"])), **brief("ranker"))
    for first, last in ("ab", "ba"):
        assert ids(model.recommend(history=[f"{first}0", f"{first}1", f"{last}0", f"{last}1"]))[0] == f"{last}2"


def test_own_items_are_listed_only_with_repeats_and_those_that_people_return_to_lead(model):
    visits = ROWS.groupby(["user", "item"]).size()
    pairs = visits[visits >= 4].index[::3]
    assert not any(set(ids(model.recommend(user=user))) & set(visits[user].index) for user, _ in pairs)
    assert np.mean([favourite in ids(model.recommend(user=user, repeats=True, n=2)) for user, favourite in pairs]) > 0.5
    user, favourite = visits.idxmax()
    changed = deepcopy(model).update(interactions=plays(user, [favourite], type="dislike"))
    assert favourite not in ids(changed.recommend(user=user, repeats=True, n=500))


def test_the_order_of_events_and_a_save_change_no_answer(fitted, model, tmp_path):
    shuffled, queries = deepcopy(fitted), [{}, *({"user": user} for user in LATER.user[::100])]
    for rows in np.array_split(np.random.default_rng(0).permutation(len(LATER)), 5):
        shuffled.update(interactions=LATER.iloc[rows].to_dict("records")).recommend()
    shuffled.save(tmp_path / "model")
    for other in (shuffled, ws.load(tmp_path / "model")):
        assert list(other.recommend_many(queries)) == list(model.recommend_many(queries))


def test_an_erased_newcomer_leaves_no_trace_in_any_list(model):
    queries = [{}, {"history": list(LATER.item[-2:])}, {"user": LATER.user.iloc[-1]}]
    changed = deepcopy(model).update(
        interactions=plays("spy", LATER.item[-30:], time=END + 9),
        friendships=[{"user": "spy", "friend": queries[2]["user"]}],
    )
    assert list(changed.recommend_many(queries)) != list(model.recommend_many(queries))
    assert list(changed.update(erase=["spy"]).recommend_many(queries)) == list(model.recommend_many(queries))


@pytest.mark.parametrize(
    "items", [[f"spam{step}" for step in range(1000)], [f"i{step}" for step in range(100)]], ids=["new", "old"]
)
def test_one_person_puts_nothing_on_the_trending_list(model, items):
    events = [{"user": "bot", "item": item, "time": END + 400 * step} for step, item in enumerate(items)]
    assert not set(items) & set(ids(deepcopy(model).update(interactions=events).recommend()))


def test_a_long_log_is_learned_from_its_end_and_from_a_sample_of_its_users(monkeypatch):
    monkeypatch.setattr(periods, "MOST_REPLAYED", len(ROWS) // 3)
    monkeypatch.setattr(replay, "MOST_SAMPLED", len(ROWS) * 2 // 3)
    learned, held_out = periods.period_folds(np.arange(len(ROWS)), np.arange(len(ROWS)), 0)
    assert len(ROWS) - learned.part[0] == len(ROWS) // 3 and learned.part[2] == held_out.part[1]
    results = ws.fit(ws.Dataset.load(ROWS, FRIENDS), **brief("ranker")).describe()["held_out"]
    ours, popular = np.mean([(each["ndcg"], each["popularity_ndcg"]) for each in results], axis=0)
    assert all(each["trending_ndcg"] is not None for each in results) and ours > 2 * popular
