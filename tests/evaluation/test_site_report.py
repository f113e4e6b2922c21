"""The report on synthetic visitors, who differ in how often they come and how readily they click."""

import numpy as np
import pytest
from helpers import dataset, open_store, plays

import warmstart as ws
from warmstart.evaluation.site_report import lift, site_report
from warmstart.events import now
from warmstart.persistence.store.tables import ANSWERS, EVENTS, OUTCOMES
from warmstart.persistence.store.tracking import AnswerRecord, delete_expired, record_answers

DAY = 86400 * 10**6


def visitors(count, factor, rng):
    answers = rng.geometric(0.2, count)
    return answers, rng.binomial(answers, factor * rng.beta(1, 9, count).clip(max=0.6))


def arm(answers, clicks):
    sums = {"answers": answers, "answers_squared": answers**2, "clicked": clicks, "clicked_squared": clicks**2}
    return {name: int(each.sum()) for name, each in (sums | {"clicked_crossed": answers * clicks}).items()} | {
        "users": len(answers)
    }


@pytest.mark.parametrize("planted", [0, 0.3])
def test_the_interval_covers_the_true_lift_about_95_times_in_100(planted):
    rng = np.random.default_rng(0)
    found = [lift(arm(*visitors(2700, 1 + planted, rng)), arm(*visitors(300, 1, rng)), "clicked") for _ in range(1000)]
    assert 0.93 < np.mean([each["low"] <= planted <= each["high"] for each in found]) < 0.97


def test_a_few_clicks_get_no_interval():
    few = arm(np.full(50, 20), np.array([20, *[0] * 49]))
    assert lift(few, few, "clicked") | {"lift": 0, "low": None, "high": None} == lift(few, few, "clicked")


@pytest.fixture
def model(store, tmp_path):
    ws.fit(dataset({"a": "xy"}), "popularity").save(tmp_path / "model")
    return ws.load(tmp_path / "model", store=store)


def count(store, table):
    with open_store(store).database.connection() as connection:
        return len(connection.execute(table.select()).all())


def test_the_report_finds_a_planted_lift_and_agrees_with_the_counts(model, store):
    rng, records, events, arms = np.random.default_rng(1), [], [], {}
    for holdout, factor in ((False, 1.6), (True, 1)):
        arms[holdout] = answers, clicks = visitors(500, factor, rng)
        for number, (asked, clicked) in enumerate(zip(answers, clicks, strict=True)):
            for visit in range(asked):
                user, basis = f"{holdout}{number}", "trending" if holdout else "history"
                records.append(AnswerRecord(f"{user} {visit}", now(), user, "m", basis, visit == 0, holdout))
                kinds = ["click", "view", *["purchase"] * (number % 2)] * int(visit < clicked)
                events += [each for kind in kinds for each in plays(user, "x", type=kind, request_id=f"{user} {visit}")]
    record_answers(model.state.store, [*records, AnswerRecord("anybody", now(), None, "m", "popularity", True, None)])
    model.update(interactions=events)
    report = site_report(open_store(store), 30)
    found = {(each.pop("people"), each.pop("metric")): each for each in report["lift"]}
    assert found["all", "click_through"] == pytest.approx(lift(arm(*arms[False]), arm(*arms[True]), "clicked"))
    assert 0 < found["all", "click_through"]["low"] < 0.6 < found["all", "click_through"]["high"] and len(found) == 6
    assert sum(each["converted"] for each in report["groups"]) == sum(clicks[1::2].sum() for _, clicks in arms.values())
    assert sum(each["answers"] for each in report["groups"] if each["newcomer"]) == 1001
    totals = [sum(each[key] for each in report["timeline"]) for key in ("answers", "fallback", "holdout")]
    assert totals == [len(records) + 1, 1, arms[True][0].sum()]


def test_erasure_covers_the_records_even_those_that_come_late(model, store):
    def answer(request, user):
        return AnswerRecord(request, now(), user, "m", "history", False, None)

    record_answers(model.state.store, [answer("1", "ann"), answer("2", None), answer("3", "ben"), answer("4", "guest")])
    model.update(
        interactions=plays("ann", "x", request_id="2", type="impression"), merge=[{"user": "guest", "into": "ann"}]
    )
    model.update(erase=["ann"])
    record_answers(model.state.store, [answer("5", "ann")])
    with pytest.warns(ws.WarmstartWarning, match="ignored"):
        model.update(interactions=plays("ann", "x", request_id="5"))
    assert (count(store, ANSWERS), count(store, OUTCOMES), count(store, EVENTS)) == (1, 0, 2)


def test_records_and_impressions_are_deleted_after_30_days(model, store):
    times = [now() - 31 * DAY, now() - 29 * DAY]
    record_answers(model.state.store, [AnswerRecord(str(time), time, None, "m", "", True, None) for time in times])
    model.update(
        interactions=[
            each for t in times for kind in ("impression", "like") for each in plays("b", "x", type=kind, time=t)
        ]
    )
    delete_expired(model.state.store)
    assert (count(store, ANSWERS), count(store, EVENTS)) == (1, 3)
    with pytest.raises(ws.WarmstartError, match="at most 30"):
        site_report(model.state.store, 31)
