"""`warmstart serve` in a process of its own, on a free port of loopback."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx


def eventually(check, seconds=90):
    """The first true value of `check()`. The wait is long only so that a busy machine fails nothing."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


class Service:
    def __init__(self, model, *flags, key=None):
        self._line = [sys.executable, "-m", "warmstart", "serve", str(model), "--port", "0", *map(str, flags)]
        self._key = key

    def __enter__(self):
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WARMSTART_")}
        environment |= {"TMPDIR": str(self.folder), "PYTHONPATH": os.pathsep.join(sys.path)}
        environment |= {"WARMSTART_API_KEY": self._key} if self._key else {}
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(self._line, stderr=log, env=environment, start_new_session=True)
        try:
            eventually(lambda: "Serving model" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
            self.url = re.search(r"http://\S+", self.log)[0]
            self.http = self.client()
            assert self.http.get("/health").status_code == 200
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, fault, *_):
        self.http.close()
        self.kill()
        log = self.log
        self._scratch.cleanup()
        assert fault or "Traceback" not in log, log

    @property
    def log(self):
        return (self.folder / "log").read_text(encoding="utf-8")

    def client(self):
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def get(self, path, **parameters):
        return self.http.get(path, params=parameters).raise_for_status().json()

    def recommend(self, **query):
        return self.http.post("/recommend", json=query).raise_for_status().json()

    def send(self, **events):
        return self.http.post("/events", json=events).raise_for_status().json()
