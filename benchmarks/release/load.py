"""A load over 32 connections. It comes from the same cores, so its client does as little as it can."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

CONNECTIONS, WARM_UP = 32, 1000


async def _load(port: int, requests: list[bytes]) -> list[float]:
    seconds, waiting = [], iter(requests)

    async def send() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in waiting:
            began = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head + body)
            seconds.append(time.perf_counter() - began)
            if b"connection: close" in head:
                writer.close()
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.close()

    await asyncio.gather(*(send() for _ in range(CONNECTIONS)))
    return seconds


def serve_and_load(model: Path, environment: dict, requests: list[tuple[str, dict]]) -> float:
    """Return the requests a second, with a worker for each core and a SQLite store."""
    form = "POST {} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}"
    texts = [form.format(route, len(text := json.dumps(body)), text).encode() for route, body in requests]
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--port", "0", "--workers", str(os.cpu_count()), "--store", f"{folder}/events.db"]
        line = [sys.executable, "-m", "warmstart", "serve", shutil.copy(model, folder), *flags]
        with psutil.Popen(line, stderr=subprocess.PIPE, text=True, env=environment) as server:
            try:
                port = int(re.search(r"http://[\d.]+:(\d+)", server.stderr.readline())[1])
                asyncio.run(_load(port, texts[:WARM_UP]))
                began = time.perf_counter()
                seconds = asyncio.run(_load(port, texts[WARM_UP:]))
                rate = len(seconds) / (time.perf_counter() - began)
                memory = sum(each.memory_full_info().pss for each in (server, *server.children()))
            finally:
                server.terminate()
    p50, p99 = 1000 * np.percentile(seconds, [50, 99])
    print(f"  {model.stem}: {rate:.0f} requests/s, p50 {p50:.0f} ms, p99 {p99:.0f} ms, {memory / 1e6:.0f} MB")
    return rate
