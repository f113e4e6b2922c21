"""Keys, workers, crashes, outages and swaps, each on a real service."""

import mmap
import re
import select
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from events import world
from helpers import contents, ids, open_store, plays, ties
from service import Service, eventually

import warmstart as ws
from warmstart.arrays import keep_entries, row_numbers
from warmstart.persistence import modelfile
from warmstart.serving.reload import ModelWatcher, open_copy
from warmstart.serving.settings import ServiceSettings


@pytest.fixture
def path(tmp_path):
    ws.fit(world(), "friends").set_privacy(name_friends=True).save(tmp_path / "model")
    return tmp_path / "model"


def id_of(path):
    return modelfile.read(path)[0]["model_id"]


def listed(answer):
    return "".join(entry["item"] for entry in answer["items"])


def workers_of(service):
    return [
        child for child in psutil.Process(service.process.pid).children() if "spawn_main" in " ".join(child.cmdline())
    ]


def client_of(service, worker):
    """A connection that this worker has accepted."""

    def connect():
        client = service.client()
        port = client.get("/health").extensions["network_stream"].get_extra_info("client_addr")[1]
        return (
            client
            if any(each.raddr and each.raddr.port == port for each in worker.net_connections())
            else client.close()
        )

    return eventually(connect)


@contextmanager
def traffic(service, request, threads=4):
    """Requests without pause, until the end of the block or the first broken connection. Yields their results."""
    results, stop, numbers = [], threading.Event(), count()

    def go():
        with service.client() as client:
            while not stop.is_set():
                try:
                    results.append(request(client, next(numbers)))
                except httpx.TransportError:
                    results.append(None)
                    return

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(go) for _ in range(threads)]
        try:
            yield results
        finally:
            stop.set()
    for each in running:
        each.result()


def test_every_acknowledged_event_survives_a_kill(path, store):
    def write(client, number):
        response = client.post("/events", json={"interactions": plays(f"user {number}", "wx")})
        return response.status_code == 200 and f"user {number}"

    with Service(path, "--store", store, "--workers", 2) as service, traffic(service, write, threads=8) as results:
        eventually(lambda: len(results) > 150)
        service.kill()
    acknowledged = [user for user in results if user]
    assert len(acknowledged) >= 150 and None in results
    for answer in ws.load(path, store=store).recommend_many({"user": user} for user in acknowledged):
        assert ids(answer) == ["y", "z"]
    assert sum(fact.kind == "interaction" for fact in open_store(store).since(0)[1]) % 2 == 0


def test_workers_see_each_others_writes_map_one_copy_and_end_with_their_parent(path, store):
    with Service(path, "--store", store, "--workers", 2) as service:
        workers = workers_of(service)
        clients = [client_of(service, worker) for worker in workers]
        for turn in range(20):
            writer, reader = clients[turn % 2], clients[1 - turn % 2]
            writer.post("/events", json={"interactions": plays(f"user {turn}", "wxy")})
            assert listed(reader.post("/recommend", json={"user": f"user {turn}"}).json()) == "z"
        assert f'warmstart_answers_total{{model_id="{id_of(path)}"}} 20.0' in clients[0].get("/metrics").text
        (copy,) = service.folder.glob(f"*/{id_of(path)}")
        for worker in workers:
            (mapping,) = (each for each in worker.memory_maps() if each.path == str(copy))
            assert mapping.rss and not mapping.anonymous
        service.process.kill()
        eventually(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))


@pytest.mark.slow
def test_connections_that_began_on_one_worker_spread_out(path):
    with Service(path, "--workers", 2) as service:
        first, second = workers_of(service)
        client_of(service, second).close()
        second.suspend()
        with traffic(
            service, lambda client, _: client.post("/recommend/batch", json={"queries": [{}] * 50}), 6
        ) as results:
            eventually(lambda: len(results) > 30)
            before = len(second.net_connections())
            second.resume()
            eventually(lambda: len(second.net_connections()) > before + 1)
        assert first.is_running() and {response.status_code for response in results} == {200}


def test_the_rankers_arrays_stay_mapped(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "v2" / "ranker.model", tmp_path / "model")
    settings = ServiceSettings(
        path=tmp_path / "model",
        own_model=None,
        key=None,
        hosts=[],
        page=True,
        user_search=True,
        folder=tmp_path,
    )
    model = open_copy(settings, ModelWatcher(settings, None, False).model_id)
    for array in (
        model.fitted.model.state.settings.corpus.indptr,
        model.fitted.data.friends.indices,
        model.fitted.data.interactions.indices,
    ):
        while isinstance(array, np.ndarray):
            array = array.base
        assert isinstance(array.obj, mmap.mmap)


def test_a_swap_drops_no_request_and_a_bad_file_is_refused(path, tmp_path):
    ws.fit(world(), "popularity").save(other := tmp_path / "other")
    old, new, content = id_of(path), id_of(other), other.read_bytes()
    basis = {old: ["friends"], new: ["popularity"]}

    def ask(client, _):
        answer = client.post("/recommend", json={"user": "N"}).raise_for_status().json()
        assert answer["basis"] == basis[answer["model_id"]] and "z" not in listed(answer)
        return answer["model_id"]

    with Service(path, "--workers", 2) as service:
        service.send(friendships=ties("N", "a"), items=[{"item": "z", "retired": True}])
        with traffic(service, ask) as results:
            for bad, reason in ((content[:-9], "damaged"), (b"user,item\n" * 9, "not a warmstart model")):
                path.write_bytes(bad)
                eventually(lambda reason=reason: reason in (service.get("/model")["refused"] or ""))
            ws.load(other, store=tmp_path / "foreign.db").save(tmp_path / "foreign")
            (tmp_path / "foreign").replace(path)
            eventually(lambda: "belongs to the store" in service.get("/model")["refused"])
            assert set(results) == {old} and str(path) in service.log
            path.write_bytes(content)
            eventually(lambda: set(results[-50:]) == {new})
        assert None not in results and service.get("/model")["refused"] is None
        assert not list(service.folder.glob(f"*/{old}"))


def test_while_the_store_is_down_queries_are_degraded_and_writes_refused(path, postgres):
    store = postgres.new_database()

    def check_degraded():
        answer = service.recommend(friends=["a", "b"])
        assert (answer["degraded"], answer["unknown"]["friends"], listed(answer)) == (True, ["b"], "wxy")
        assert service.get("/starters")["degraded"] and service.http.get("/ready").status_code == 503
        eventually(lambda: service.get("/health")["status"] == "degraded")

    with Service(path, "--store", store) as service:
        service.send(items=[{"item": "z", "retired": True}], erase=["b"])
        postgres.stop()
        try:
            check_degraded()
            for response in (service.http.post("/events", json={"erase": ["a"]}), service.http.delete("/users/a")):
                assert response.status_code == 503 and postgres.password not in response.text
        finally:
            postgres.start()
        service.send(interactions=plays("N", "w"))
        assert not service.recommend(friends=["N"])["degraded"] and service.get("/ready")["status"] == "ok"

        # A frozen server keeps its connections open, and never answers.
        frozen = [server := psutil.Process(postgres.pid()), *server.children()]
        try:
            for process in frozen:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            check_degraded()
        finally:
            for process in frozen:
                with suppress(psutil.NoSuchProcess):
                    process.resume()
        eventually(lambda: not service.recommend()["degraded"])
        assert postgres.password not in service.log


def test_writes_that_wait_hold_up_no_other_route(path):
    with Service(path) as service, closing(sqlite3.connect(f"{path}.db")) as rival, ExitStack() as callers:
        rival.execute("BEGIN IMMEDIATE")
        writes = [
            callers.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(service.url).port)))
            for _ in range(60)
        ]
        for caller in writes:
            caller.sendall(b"DELETE /users/a HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert all(service.get("/starters")["items"] for _ in range(5))
        answered, _, _ = select.select(writes, [], [], 0)
        rival.rollback()
        assert len(answered) < 10 and b"200 OK" in writes[-1].recv(100)


@pytest.mark.slow
def test_a_worker_that_dies_while_the_store_is_down_is_replaced(path, postgres):
    with Service(path, "--store", postgres.new_database(), "--workers", 2) as service:
        for turn in (1, 2):
            before = workers_of(service)
            postgres.stop()
            try:
                before[0].kill()
                eventually(lambda turn=turn: service.log.count("waits for the store") >= turn)
                if turn == 2:
                    service.process.terminate()
                    assert service.process.wait(25) == 0
            finally:
                postgres.start()
            if turn == 1:
                (new,) = set(workers_of(service)) - set(before)
                with closing(client_of(service, new)) as client:
                    assert client.get("/ready").status_code == 200


def test_short_requests_are_answered_while_a_long_one_is(tmp_path):
    ws.fit(world(), "own_model:Gated").save(path := tmp_path / "model")
    with Service(path, "--model", "own_model:Gated") as service, ThreadPoolExecutor(1) as thread:
        long = thread.submit(service.client().post, "/recommend", json={"history": ["w"], "n": 5000})
        eventually((service.folder / "entered").exists)
        assert service.recommend(history=["x"])["items"] and service.get("/health") and not long.done()
        (service.folder / "gate").touch()
        assert listed(long.result().json()) == "xyz"


@pytest.mark.parametrize(("workers", "ending"), [(1, "SIGTERM"), (2, "SIGTERM"), (1, "SIGHUP"), (2, "SIGHUP")])
@pytest.mark.slow
def test_a_shutdown_finishes_the_requests_in_hand_and_leaves_nothing(path, workers, ending, request):
    # Under nohup the service would inherit an ignored SIGHUP, and rightly go on.
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, before))
    body = b'{"erase": ["a"]}'
    with Service(path, "--workers", workers) as service:
        with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port)) as caller:
            head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            caller.sendall(f"POST /events HTTP/1.1\r\n{head}\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in caller.recv(1000)
            service.process.send_signal(getattr(signal, ending))
            with pytest.raises(subprocess.TimeoutExpired):
                service.process.wait(1)
            caller.sendall(body)
            assert b"200 OK" in caller.recv(1000)
        assert service.process.wait(60) == 0
        assert [entry.name for entry in service.folder.iterdir()] == ["log"]
    assert ws.load(path, store=f"{path}.db").recommend(user="a").unknown["user"] == ["a"]


def test_a_key_guards_every_data_route_and_the_page_and_user_search_can_be_off(path):
    with Service(path, "--no-page", "--no-user-search", key="s3cret") as service:
        routes = [
            (method, route) for route, methods in service.get("/openapi.json")["paths"].items() for method in methods
        ]

        def allowed(headers):
            with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as client:
                return {route for method, route in routes if client.request(method, route, json={}).status_code != 401}

        for wrong in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": "s3cret"}, {"X-API-Key": "é".encode()}):
            assert allowed(wrong) == {"/health", "/ready", "/metrics"}
        for right in ({"Authorization": "bearer s3cret"}, {"X-API-Key": "s3cret", "Host": "recommender.example"}):
            assert len(allowed(right)) == len(routes) == 14
        assert [service.http.get(route).status_code for route in ("/", "/page/page.css", "/users")] == [404] * 3


def test_a_keyless_service_answers_to_the_names_that_it_was_given(path):
    with Service(path, "--allow-host", "Recommender.example") as service:
        statuses = [
            service.http.get("/items", headers={"Host": f"{name}.example:80"}).status_code
            for name in ("recommender", "other")
        ]
    assert statuses == [200, 403]


def test_a_service_that_cannot_start_says_why(path, command, monkeypatch):
    def error(*arguments):
        return command("serve", *arguments, succeeds=False, timeout=120).stderr

    monkeypatch.delenv("WARMSTART_API_KEY", raising=False)
    # The model is missing, so that nothing would listen even if this check failed.
    assert "WARMSTART_API_KEY" in error("missing", "--host", "0.0.0.0", "--port", 0)
    assert f"cannot read the model {path.with_name('missing')}: No such" in error(
        path.with_name("missing"), "--port", 0
    )
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --host or --port" in error(path, "--port", taken.getsockname()[1])
    monkeypatch.setenv("WARMSTART_API_KEY", "")
    assert "is empty" in error(path, "--port", 0)
    assert [entry.name for entry in path.parent.iterdir()] == ["model"]


@pytest.mark.slow
def test_the_manuals_recipe_refits_compares_swaps_and_rolls_back(community, tmp_path, command):
    early = community.restricted_to(keep_entries(community.interactions, row_numbers(community.interactions) % 4 == 0))
    later = sorted(contents(community)[0] - contents(early)[0])
    ws.fit(early, "itemknn").save(path := tmp_path / "music.model")
    ws.fit(early, "random").save(tmp_path / "poor.model")
    manual = (Path(__file__).parents[2] / "docs/reference/service.md").read_text(encoding="utf-8")
    swap, roll_back = re.findall(r"```sh\n(.*?)```", manual.partition("## By hand")[2], re.DOTALL)[:2]

    def run(script):
        warmstart = f'warmstart() {{ {shlex.quote(sys.executable)} -m warmstart "$@"; }}'
        return subprocess.run(["bash", "-c", f"{warmstart}\n{script}"], cwd=tmp_path, capture_output=True, text=True)

    with Service(path) as service:
        old = service.get("/model")["model_id"]
        assert "Wait for more events" in run(swap).stderr and id_of(path) == old
        days = ["2025-02-01", "2025-03-02"]
        service.send(
            interactions=[{"user": user, "item": item, "time": days[n % 2]} for n, (user, item) in enumerate(later)]
        )
        service.http.delete("/users/ben1")
        worse = command("compare", path, tmp_path / "poor.model", "--store", f"{path}.db", succeeds=False)
        assert "significantly worse" in worse.stderr
        # A file that was saved with the events in it must not be blind to the hidden ones.
        ws.load(path, store=f"{path}.db").save(saved := tmp_path / "saved.model")
        same = command("compare", saved, tmp_path / "poor.model", "--store", f"{path}.db", succeeds=False)
        assert same.stdout.splitlines()[-2:] == worse.stdout.splitlines()[-2:]
        result = run(swap)
        assert result.returncode == 0 and "Difference over" in result.stdout, result.stderr
        eventually(lambda: service.get("/model")["model_id"] == id_of(path) != old)
        assert ws.load(path).recommend(user="ben1").unknown["user"] == ["ben1"]
        run(roll_back)
        eventually(lambda: service.get("/model")["model_id"] == old)
        assert service.recommend(friends=["ben1"])["unknown"]["friends"] == ["ben1"]
