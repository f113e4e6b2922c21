"""One side's work. It uses only the interface that both sides have, and takes a line of JSON for each call."""

import json
import shutil
import sys
import tempfile
import time
from functools import cache

import warmstart as ws

MODEL, SCRATCH = sys.argv[1], tempfile.TemporaryDirectory()


def timed(work, *arguments, **options) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


@cache
def loaded() -> ws.Recommender:
    return ws.load(MODEL)


@cache
def with_store() -> ws.Recommender:
    return ws.load(shutil.copy(MODEL, SCRATCH.name), store=f"{SCRATCH.name}/events.db")


@cache
def peer():
    import scipy.sparse as sp
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    # `implicit` asks for this.
    threadpool_limits(1, "blas")
    matrix, model = sp.csr_matrix(loaded().fitted.data.interactions), AlternatingLeastSquares(random_state=0)
    model.fit(matrix, show_progress=False)
    return model, matrix


def fit(files: list[str]) -> float:
    data = ws.Dataset.load(*files)
    ws.fit(ws.Dataset.synthetic(150, 100), quality="fast").recommend(user="ada1")
    return timed(lambda: ws.fit(data).save(MODEL))


def ask(queries: list[dict]) -> list[float]:
    return [timed(loaded().recommend, **query) for query in queries]


def ask_implicit(queries: list[dict]) -> list[float]:
    model, matrix = peer()
    users = [loaded().fitted.data.users.find(query["friends"][0]) for query in queries]
    return [timed(model.recommend, user, matrix[user]) for user in users]


def update(events: dict) -> None:
    loaded().update(**events)


def commit(likes: list[dict]) -> float:
    """A query follows, so that work which is put off until then counts too."""
    model = with_store()
    return timed(lambda: model.update(interactions=likes).recommend(user=likes[0]["user"]))


def restart(likes: list[dict]) -> list[float]:
    """The seconds that `trending` takes to load with its store, before a refit on these events and after it."""
    path, store = f"{SCRATCH.name}/trending.model", f"{SCRATCH.name}/trending.db"
    ws.fit(loaded().fitted.data, "trending").save(path)
    model = ws.load(path, store=store).update(interactions=likes)
    before = timed(lambda: ws.load(path).recommend())
    model.refit().save(path)
    return [before, timed(lambda: ws.load(path).recommend())]


def lists() -> float:
    return timed(loaded().recommend_all, f"{SCRATCH.name}/lists.parquet")


for line in sys.stdin:
    name, *given = json.loads(line)
    print(json.dumps(globals()[name](*given)), flush=True)
