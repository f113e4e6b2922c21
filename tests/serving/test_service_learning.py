"""A service that starts empty, refits itself, and measures its lists."""

import json
import os
import re
import shutil
import signal
import time

import httpx
import numpy as np
import psutil
import pytest
from helpers import open_store, plays
from service import Service, eventually

import warmstart as ws
from warmstart.events import INTERACTION, Event
from warmstart.models.fitting import Descent
from warmstart.persistence.store.refits import FAILED, RUNNING, SWAPPED, RefitLog
from warmstart.serving import refit_job, refitter
from warmstart.serving.reload import ModelWatcher
from warmstart.serving.settings import RefitPolicy, ServiceSettings


def visits(first, count):
    """Each synthetic person has six items of one of five groups."""
    rng = np.random.default_rng(first)
    return [
        {"user": f"u{user}", "item": f"i{5 * item + user % 5}", "time": 1_700_000_000 + 100 * user + at}
        for user in range(first, first + count)
        for at, item in enumerate(rng.choice(12, 6, replace=False).tolist())
    ]


@pytest.fixture
def path(tmp_path):
    ws.fit(ws.Dataset.empty(), episodes=200, without="trees").save(tmp_path / "site.model")
    return tmp_path / "site.model"


def model_id(service):
    return service.get("/health")["model_id"]


def verdicts(service):
    return [each["verdict"] for each in service.get("/report")["refits"]]


def test_two_services_on_one_postgresql_run_one_refit_both_switch_and_both_roll_back(path, postgres, command):
    url, other = postgres.new_database(), shutil.copy(path, path.with_name("other.model"))
    with Service(path, "--store", url) as one, Service(other, "--store", url) as two:
        first = model_id(one)
        assert one.recommend(user="u1")["items"] == []
        one.send(interactions=visits(0, 90))
        eventually(lambda: first not in {each.recommend(history=["i0"])["model_id"] for each in (one, two)})
        assert model_id(one) == model_id(two) and verdicts(two) == [SWAPPED]
        assert (one.log + two.log).count("has begun") == 1
        assert two.get("/model")["data"]["interactions"] > 400
        assert "No event is lost" in command("rollback", path, "--store", url).stderr
        eventually(lambda: model_id(one) == model_id(two) == first)
        assert verdicts(one) == ["rolled back"] and two.get("/user", id="u89")["item_count"] == 6
        assert "rolled back" in command("report", other, "--store", url).stdout
        assert "it was rolled back" in command("rollback", path, "--store", url, succeeds=False).stderr


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 0.7, 1.5, 2.2, 3])
def test_kill_9_of_the_whole_service_during_a_refit_loses_no_event(path, delay):
    with Service(path) as service:
        service.send(interactions=visits(0, 90))
        eventually(lambda: "has begun" in service.log)
        time.sleep(delay)
        service.send(interactions=visits(90, 1))
    with Service(path) as service:
        assert [service.get("/user", id=user)["item_count"] for user in ("u0", "u89", "u90")] == [6] * 3
        eventually(lambda: service.get("/model")["data"]["interactions"] > 400)


def test_a_killed_fit_leaves_the_old_model_serving_and_says_why(path):
    with Service(path, "--refit", "0.1s") as service:
        first = model_id(service)
        service.send(interactions=visits(0, 2))
        process = int(eventually(lambda: re.search(r"in process (\d+)", service.log))[1])
        eventually(lambda: psutil.Process(process).nice() > psutil.Process().nice())
        os.kill(process, signal.SIGKILL)
        eventually(lambda: "killed by signal 9" in service.log)
        assert "killed by signal 9" in service.get("/report")["refits"][-1]["cause"]
        assert model_id(service) == first and len(service.recommend()["items"]) == 10


@pytest.fixture
def local(path, tmp_path):
    """The parts of a service's first process, without its threads."""
    (folder := tmp_path / "private").mkdir()
    settings = ServiceSettings(
        path=path, own_model=None, key=None, hosts=[], page=False, user_search=False, folder=folder
    )
    watcher = ModelWatcher(settings, None, False)
    return (
        settings.model_copy(update={"store": watcher.store.location}),
        watcher,
        RefitLog(watcher.store),
        ws.load(path),
    )


def run_job(local):
    settings, watcher, log, _ = local
    latest = log.latest()
    log.claim(watcher.model_id, latest[0].number if latest else None, watcher.model_id, 0)
    refit_job._refit(settings, log.latest()[0], watcher.store)
    return log.latest()[0]


def test_a_worse_model_is_not_published_and_without_enough_later_events_more_data_wins(local, monkeypatch):
    model = local[3].update(interactions=visits(0, 10))
    assert (refit := run_job(local)).verdict == SWAPPED and "more data wins" in refit.details["cause"]
    model.update(interactions=visits(10, 400))
    fit = ws.Recommender.refit

    def spoilt(self, **options):
        self.pipeline.fitted.__dict__["choice"] = ws.fit(ws.Dataset.synthetic(9, 9), "random").fitted.choice
        return fit(self, **options)

    monkeypatch.setattr(ws.Recommender, "refit", spoilt)
    assert (refit := run_job(local)).verdict == "worse" and refit.new_model is None
    assert refit.details["new_ndcg"] < refit.details["old_ndcg"] and refit.details["interactions"] < 2460


def test_an_erasure_takes_a_published_model_out_of_the_store(local, tmp_path):
    _, watcher, log, model = local
    model.update(interactions=[*visits(0, 3), *plays("someone-to-forget", ["i1"])])
    assert log.fetch(number := run_job(local).number, tmp_path / "fetched")
    model.update(erase=["someone-to-forget"])
    assert not log.fetch(number, tmp_path / "fetched")
    assert not any(b"someone-to-forget" in file.read_bytes() for file in tmp_path.glob("*.db*"))
    watcher.store.close()


def test_a_refit_whose_service_has_gone_silent_fails_and_can_no_longer_publish(local, monkeypatch):
    settings, watcher, log, _ = local
    number, other = (
        log.claim(watcher.model_id, None, watcher.model_id, 0).number,
        refitter.Refitter(settings, RefitPolicy(), watcher),
    )
    assert log.claim(watcher.model_id, None, watcher.model_id, 0) is None
    monkeypatch.setattr(refitter, "SILENT_SECONDS", 0)
    other.step()
    assert log.beat(number) and other.step() is None and log.latest()[0].verdict == RUNNING
    other.step()
    log.publish(log.latest()[0], settings.path, "late", 0, {})
    assert log.latest()[0].verdict == FAILED and not log.fetch(number, settings.folder / "fetched")


def settle(local, policy=None):
    """Run a new first process's steps until it has nothing left to do, and return the model's refit number."""
    settings, watcher, _, _ = local
    for _ in range(2):
        watcher.watch()
    own = refitter.Refitter(settings, policy or RefitPolicy(), watcher)
    for _ in range(3):
        own.step()
        if own._job:
            own._job[1].join()
        for _ in range(2):
            watcher.watch()
    return watcher.manifest.get("refit", 0)


def test_a_restored_file_stays_and_a_rewritten_one_is_rolled_back_even_with_refits_off(local, path):
    _, watcher, log, model = local
    original = path.read_bytes()
    model.update(interactions=visits(0, 3))
    assert run_job(local).number == settle(local) == 1
    ws.load(path).update(erase=["u1"]).save(rewritten := path.with_name("rewritten"))
    path.write_bytes(original)
    assert settle(local) == 0 and len(log.latest()) == 1
    shutil.copy(rewritten, path)
    assert settle(local) == 1
    log.roll_back(*Descent.of(watcher.manifest))
    assert settle(local, RefitPolicy(is_on=False)) == 0 and path.read_bytes() == original


@pytest.mark.slow
def test_a_machine_that_has_missed_the_refit_catches_up_alone(local, tmp_path):
    settings, watcher, log, model = local
    model.update(interactions=visits(0, 3))
    refit_job.candidate_file(settings, run_job(local).number).unlink()
    model.update(erase=["u1"])
    assert settle(local) == 1 and watcher.manifest["data"]["interactions"] == 12
    assert [each.verdict for each in log.latest()] == ["caught up", SWAPPED] and not log.fetch(2, tmp_path / "fetched")


def test_a_new_stores_refits_are_numbered_after_the_models_own(local):
    assert local[2].claim("lineage", None, "model", 0, above=200).number == 201


def test_what_is_held_back_leaves_enough_to_learn_from():
    def acts(times):
        return [Event(INTERACTION, f"u{user}", "x", time, False) for user, time in enumerate(times)]

    assert refit_job._last_fitted_time(acts(range(200))) == 169
    assert refit_job._last_fitted_time(acts(range(100))) is refit_job._last_fitted_time(acts([5] * 200)) is None


def test_a_stable_holdout_gets_the_trending_list_and_the_report_counts_what_each_answer_led_to(path, command):
    with Service(path, "--holdout", "0.3", "--refit", "off", "--root-path", "/recs") as service:
        service.send(interactions=visits(0, 100))
        queries = [{"user": f"u{user}", "n": 3} for user in range(100)]
        answers, again = (
            service.http.post("/recs/recommend/batch", json={"queries": queries}).json()["answers"] for _ in range(2)
        )
        held = [bool(each.get("holdout")) for each in answers]
        assert held == [bool(each.get("holdout")) for each in again] and 15 < sum(held) < 45
        assert all((each["basis"] == ["trending"]) == is_held for each, is_held in zip(answers, held, strict=True))
        assert len({each["request_id"] for each in answers + again}) == 200
        assert "holdout" not in service.http.post("/recommend?preview=true", json=queries[held.index(True)]).json()
        clicks = [
            {"user": query["user"], "item": each["items"][0]["item"], "type": "click", "request_id": each["request_id"]}
            for query, each in zip(queries, answers, strict=True)
        ]
        service.send(interactions=clicks)
        report = service.get("/report")
        assert [(each["answers"], each["click_through"], each["conversion"]) for each in report["groups"]] == [
            (2 * (100 - sum(held)), 0.5, 0),
            (2 * sum(held), 0.5, 0),
        ]
        assert json.loads(command("report", path, "--format", "json").stdout)["lift"] == report["lift"]
        assert report["lift"][0] | {"lift": 0, "low": 0, "high": 0} == pytest.approx(report["lift"][0])
        assert not report["refits"] and len(open_store(f"{path}.db").since(0)[1]) == 700
        first = service.get("/starters")
        service.send(interactions=plays("u1", ["i1"], request_id=first["request_id"]))
        assert (
            service.get("/report")["groups"][-1] | {"basis": "starters", "conversion": 1}
            == service.get("/report")["groups"][-1]
        )
        page = httpx.get(f"{service.url}/recs/docs", trust_env=False).text
        assert all(
            service.http.get(link).is_success for link in re.findall(r"""["'](/[^"']+\.(?:js|json|css))["']""", page)
        )
        assert "/recs/openapi.json" in page and service.http.delete("/recs/users/u1").is_success


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--refit", "daily"], "such as 30m"),
        (["--holdout", "5"], "such as 0.05"),
        (["--root-path", "recs"], "such as /recs"),
        (["--root-path", "/recommend/"], "which is a route"),
    ],
)
def test_a_wrong_flag_is_refused(command, flags, cause):
    assert cause in command("serve", "site.model", *flags, succeeds=False).stderr
