"""The container's scripts and compose.yaml, without a container."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from ports import free_port
from service import eventually

ROOT = Path(__file__).parents[2]
SECRETS = {"WARMSTART_API_KEY": "key", "POSTGRES_PASSWORD": "p@ss/w:rd #%'\"\\"}
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("WARMSTART_", "POSTGRES_"))}
needs_compose = pytest.mark.skipif(shutil.which("docker-compose") is None, reason="docker-compose is not on PATH")


def is_healthy(port):
    return subprocess.run([sys.executable, ROOT / "deploy/healthcheck.py", str(port)]).returncode == 0


@contextmanager
def started(folder, port, variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = ENVIRONMENT | variables | {"PATH": path, "TMPDIR": str(folder), "WARMSTART_API_KEY": "key"}
    line = ["sh", ROOT / "deploy/start.sh", "--port", str(port)]
    process = subprocess.Popen(line, cwd=folder, env=environment, start_new_session=True)
    try:
        eventually(lambda: process.poll() is not None or is_healthy(port))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"X-API-Key": "key"}, trust_env=False) as http:
            yield http
        process.terminate()
        assert process.wait(60) == 0 and not is_healthy(port)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.parametrize(("items", "listed"), [("", "b"), ("my items.csv", "abcd")])
def test_only_the_first_start_makes_a_model_and_sigterm_reaches_the_service(tmp_path, postgres, items, listed):
    (tmp_path / "my items.csv").write_text("item,topic\na,jazz\nc,jazz\nd,soul\n")
    port = free_port()
    store = postgres.new_database().replace(f":{postgres.password}@", "@")
    variables = {"WARMSTART_STORE": store, "PGPASSWORD": postgres.password, "WARMSTART_ITEMS": items}
    with started(tmp_path, port, variables) as http:
        first = http.post("/events", json={"interactions": [{"user": "u", "item": "b"}]}).json()["model_id"]
    (tmp_path / "my items.csv").unlink()
    with started(tmp_path, port, variables) as http:
        answer = http.post("/recommend", json={}).json()
    assert (answer["model_id"], {each["item"] for each in answer["items"]}) == (first, set(listed))


def configured(variables):
    line = ["docker-compose", "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(line, cwd=ROOT, env=ENVIRONMENT | variables, capture_output=True, text=True)


@needs_compose
@pytest.mark.parametrize("name", SECRETS)
def test_compose_refuses_an_empty_secret(name):
    result = configured(SECRETS | {name: ""})
    assert result.returncode and name in result.stderr and "docs/reference/service.md" in result.stderr


@needs_compose
def test_compose_publishes_only_the_service_on_loopback_and_passes_the_password_unchanged():
    service, database = map(json.loads(configured(SECRETS).stdout)["services"].get, ("warmstart", "postgres"))
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"] and "ports" not in database
    passwords = {service["environment"]["PGPASSWORD"], database["environment"]["POSTGRES_PASSWORD"]}
    assert passwords == {SECRETS["POSTGRES_PASSWORD"]}
