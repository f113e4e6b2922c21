"""The routes, on one real service."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import ANY
from urllib.parse import quote

import pytest
from helpers import ids, plays, ties
from prometheus_client.parser import text_string_to_metric_families
from service import Service

import warmstart as ws
from warmstart.data.attributes import Attributes, label
from warmstart.persistence import modelfile
from warmstart.serving import bodies

ODD_IDS = ["a/b", "é 1", "NA", "0042", "a%2Fb", "?#", "<b>", "a\nb"]
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def path(community, tmp_path_factory):
    shelves = Attributes.of([[label("shelf", item % 3)] for item in range(len(community.items))])
    path = tmp_path_factory.mktemp("service") / "model"
    ws.fit(replace(community, attributes=shelves), quality="fast", episodes=400, without="trees").set_privacy(
        name_friends=True
    ).save(path)
    return path


@pytest.fixture(scope="module")
def service(path):
    with Service(path) as running:
        yield running


@pytest.fixture(scope="module")
def library(service, path):
    return ws.load(path, store=f"{path}.db")


def as_served(answer, path):
    return answer.to_dict() | {"request_id": ANY, "model_id": modelfile.read(path)[0]["model_id"]}


def test_library_command_and_service_give_the_same_answers(service, library, path, command):
    service.send(
        interactions=plays("pal", ["band010", "band020", "debut"]) + plays("ada1", ["band030", "debut"]),
        friendships=ties("newcomer", ["pal", "ada1"]),
        items=[{"item": "debut", "title": "A Debut", "attributes": {"shelf": 1}}],
    )
    queries = [
        {},
        {"user": "newcomer", "explain": True},
        {"user": "ada1", "exclude": ["band001"], "n": 300},
        {"friends": ["ben1", "pal", "nobody", 7], "history": ["band100"], "diversity": 0.5, "candidates": None},
        {"history": ["debut"], "where": {"shelf": [1, 2]}, "n": 3.0},
        {"user": "newcomer", "candidates": ["debut", "band005"], "interests": ["jazz"], "profile": {"age": 3}},
        {"user": "ada1", "where": {"shelf": {"not": {"max": 1}}}, "at_most": {"shelf": 2}, "explore": 0.3},
        {"friends": ["ben1"], "boost": [{"where": {"shelf": 1}, "by": 3}]},
    ] * 4
    answers = list(library.recommend_many(queries))
    served = [as_served(answer, path) for answer in answers]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda query: service.recommend(**query), queries)) == served
    assert service.http.post("/recommend/batch", json={"queries": queries}).json()["answers"] == served
    lines = "\n".join(map(json.dumps, queries))
    printed = command("recommend", path, "--store", f"{path}.db", "--queries", "-", "--format", "jsonl", input=lines)
    assert list(map(json.loads, printed.stdout.splitlines())) == [answer.to_dict() for answer in answers]
    assert answers[1].basis == ["friends"] and served[0]["model_id"] in command("inspect", path).stdout


def test_similar_and_starter_items(service, library, path):
    assert service.get("/similar", item="band007", n=3) == as_served(library.similar_items("band007", n=3), path)
    assert service.get("/starters", where="shelf=2") == as_served(library.starter_items(where={"shelf": 2}), path)
    assert service.http.get("/similar?item=nothing").status_code == 404


def test_search(service, library):
    def found(text):
        return [entry["item"] for entry in service.get("/items", q=text)["items"]]

    titles = {"inside": "Aquux", "start": "The Quuxes", "whole": "QÜUX", "gone": "Quux", "band001": "Quuxband"}
    service.send(items=[{"item": item, "title": title, "retired": item == "gone"} for item, title in titles.items()])
    assert found(" quux") == ["whole", "band001", "start", "inside"]
    assert (found(""), found("BAND007"), found("gone")) == (ids(library.recommend()), ["band007"], [])
    service.send(
        friendships=ties("ben1 junior", ["a ben1"]), users=[{"user": "ben10", "private": True}], erase=["ben11"]
    )
    users = service.get("/users", q="Ben1", n=100)["users"]
    assert (
        users[0] == "ben1" and {"ben1 junior", "a ben1", "ben12"} <= set(users) and not {"ben10", "ben11"} & set(users)
    )


@pytest.mark.parametrize("id_", ODD_IDS)
def test_ids_come_back_unchanged_and_can_be_erased(service, id_):
    service.send(interactions=plays(id_, [id_, "band007"]), friendships=ties(f"friend of {id_}", [id_]))
    query = {"user": f"friend of {id_}", "candidates": [id_, "band007"], "explain": True}
    assert {each["item"]: each["reason"]["friends"] for each in service.recommend(**query)["items"]} == {
        id_: [id_],
        "band007": [id_],
    }
    assert service.get("/users", q=id_)["users"][0] == id_
    assert service.get("/similar", item=id_)["basis"] == ["item"]
    assert service.http.delete(f"/users/{quote(id_, safe='')}").status_code == 200
    assert service.recommend(friends=[id_], history=[id_])["unknown"] == {"friends": [id_], "history": [id_]}


def test_a_trained_user_leaves_reasons_as_soon_as_they_are_erased(service):
    def named():
        entries = service.recommend(friends=["cleo2", "dev3"], n=300, explain=True)["items"]
        return {friend for entry in entries for friend in entry["reason"]["friends"]}

    assert named() == {"cleo2", "dev3"}
    service.http.delete("/users/dev3").raise_for_status()
    assert named() == {"cleo2"}


def test_one_callers_mistake_fails_no_other_query(service):
    queries = [{"history": ["band007"], **({"where": {"colour": "red"}} if number % 3 else {})} for number in range(60)]
    with ThreadPoolExecutor(12) as threads:
        statuses = list(threads.map(lambda query: service.http.post("/recommend", json=query).status_code, queries))
    assert statuses == [200, 422, 422] * 20


def test_metrics_count_fallbacks_and_name_nobody(service):
    def read():
        families = text_string_to_metric_families(service.http.get("/metrics").text)
        return {sample.name: sample.value for family in families for sample in family.samples}

    service.recommend()
    before = read()
    service.http.post("/recommend/batch", json={"queries": [{}, {"user": "stranger"}, {"friends": ["ben1"]}]})
    service.http.delete("/users/stranger")
    after, names = read(), ("warmstart_fallback_answers_total", "warmstart_answers_total")
    assert [after[name] - before[name] for name in names] == [2, 3]
    assert after["warmstart_fallback_share"] == after[names[0]] / after[names[1]]
    assert "stranger" not in service.http.get("/metrics").text + service.log


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("/recommend", {"n": 0}, "n must be a whole number"),
        ("/recommend", {"n": bodies.LONGEST_LIST + 1}, "n should be less than or equal to 5000"),
        ("/recommend", {"friends": "ada1"}, "friends should be a valid list"),
        ("/recommend", {"friend": []}, "Did you mean 'friends'"),
        ("/recommend", {"history": ["x"] * (bodies.MOST_NAMED + 1)}, "history should have at most 10000"),
        ("/recommend", {"candidates": ["x"] * (bodies.MOST_CANDIDATES + 1)}, "candidates should have at most 100000"),
        ("/recommend", {"where": {"shelf": [1] * (bodies.MOST_FILTER_VALUES + 1)}}, "where should have at most 1000"),
        ("/recommend", {"where": {"\ud800": 1}}, "unknown attribute"),
        ("/recommend", {"diversity": float("nan")}, "diversity should be"),
        ("/recommend", [], "the body must be an object"),
        ("/recommend/batch", {"queries": [{}, {"user": 1.5}]}, "queries[1].user is not a whole number"),
        ("/recommend/batch", {"queries": [{}] * (bodies.MOST_QUERIES + 1)}, "queries should have at most 1000"),
        ("/recommend/batch", {"queries": [{"n": 1000}] * 101}, "over 100,000 items in all"),
        ("/recommend", {"user": "x" * 1001}, "user has over 1,000 characters"),
        ("/recommend", {"where": {"shelf": ["x" * 1001]}}, "where has over 1,000 characters"),
        ("/events", {"items": [{"item": "x", "attributes": {"a": [1] * 1000}}] * 51}, "over 50,000 values"),
        ("/events", {"erase": ["x"] * (bodies.MOST_EVENTS + 1)}, "over 10,000 events"),
        ("/events", {"interactions": plays("a", ["x", "\0"])}, "interactions[1].item holds a NUL"),
        ("/events", {"interactions": plays("a", "x", time=1e300)}, "time is not a time"),
        ("/events", {"items": [{"item": "a", "attributes": {"genre": {}}}]}, "genre should be text, a number or"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_its_cause(service, route, body, message):
    response = service.http.post(route, content=json.dumps(body), headers=JSON)
    assert response.status_code == 422 and message in response.json()["detail"]


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe\x00", b"[" * 100_000, b'{"n": ' + b"9" * 5000 + b"}"], ids=len)
def test_a_body_that_is_not_json_is_refused(service, body):
    assert service.http.post("/recommend", content=body, headers=JSON).status_code in (400, 422)


def test_the_limits_themselves_are_allowed(service):
    many = [str(number) for number in range(bodies.MOST_CANDIDATES)]
    answer = service.recommend(friends=many[: bodies.MOST_NAMED], candidates=many, n=bodies.LONGEST_LIST)
    assert answer["unknown"]["candidates"] == many
    assert service.send(interactions=plays("busy", ["band001"]) * bodies.MOST_EVENTS)["accepted"] == bodies.MOST_EVENTS


def test_a_large_body_is_refused_whether_or_not_its_length_is_given(service):
    blanks = b" " * (bodies.LARGEST_BODY // 2)
    for content in (b"{}" + blanks * 2, iter([b"{}", blanks, blanks, blanks])):
        assert service.http.post("/events", content=content, headers=JSON | {"Connection": "close"}).status_code == 413
    assert service.http.post("/events", content=iter([b"{", blanks, b"}"]), headers=JSON).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "localhost.rebound.example"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:9", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_a_foreign_page_can_neither_read_nor_write(service, headers, status):
    for method, route in (("GET", "/users"), ("POST", "/events"), ("DELETE", "/users/nobody")):
        response = service.http.request(method, route, json={}, headers=headers)
        assert response.status_code == status and "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize(
    ("request_line", "message"),
    [
        ("GET /starters?genre=jazz", "unknown parameter 'genre'"),
        ("GET /similar?item=band007&user=ben1", "unknown parameter 'user'"),
        ("GET /items?n=1&n=2", "'n' is given 2 times"),
        ("POST /recommend?n=3", "unknown parameter 'n'"),
        ("DELETE /users/ben2?dry_run=1", "this route takes none"),
    ],
)
def test_a_parameter_that_would_be_ignored_is_refused(service, request_line, message):
    response = service.http.request(*request_line.split(), json={})
    assert response.status_code == 422 and message in response.json()["detail"]
    assert service.http.get("/starters?where=shelf=1&where=shelf=2").status_code == 200


def test_an_erasure_says_when_it_has_found_nobody(service):
    service.send(interactions=plays("team/ann", ["band007"]))
    for route in ("/users/cleo1/", "/users//cleo1", "/users/cleo1/events"):
        assert service.http.delete(route).status_code == 404
    for user, unknown in (("Cleo1", ["Cleo1"]), ("team/ann", []), ("team/ann", [])):
        assert service.http.delete(f"/users/{user}").json()["unknown"] == unknown
    assert service.send(interactions=plays("team/ann", ["band007"]))["ignored"] == 1
    assert service.recommend(friends=["cleo1", "team/ann"])["unknown"]["friends"] == ["team/ann"]


def test_a_form_cannot_post_events(service):
    assert service.http.post("/events", content=b"{}", headers={"Content-Type": "text/plain"}).status_code == 415


def test_the_docs_state_the_limits():
    manual = (Path(__file__).parents[2] / "docs/reference/service.md").read_text(encoding="utf-8")
    limits = [value for name, value in vars(bodies).items() if name.startswith(("MOST_", "LONGEST_"))]
    assert len(limits) == 11 and all(f" {value:,} " in manual for value in limits)


@pytest.mark.slow
def test_generated_requests_get_no_server_error_and_only_documented_answers(path, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with Service(shutil.copy(path, tmp_path)) as service:
        line = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", "--checks", checks]
        options = ["--max-examples=8", "--seed=0", "--phases=examples,coverage,fuzzing", "--suppress-health-check=all"]
        result = subprocess.run(
            [*line, *options, "--request-timeout=120"], capture_output=True, text=True, cwd=tmp_path
        )
    assert result.returncode == 0 and "Tested: 16" in result.stdout, result.stdout + result.stderr
