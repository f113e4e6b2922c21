import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import warmstart as ws
from warmstart.arrays import row_numbers
from warmstart.data.log import InteractionLog
from warmstart.events import UNTIMED
from warmstart.models.registry import find_model
from warmstart.persistence.location import Location
from warmstart.persistence.store.store import Store


def pairs(matrix, rows, columns):
    return {(rows[row], columns[column]) for row, column in zip(*matrix.nonzero(), strict=True)}


def contents(data):
    """A dataset in the caller's IDs: interactions, friendships, titles."""
    return (
        pairs(data.interactions, data.users, data.items),
        pairs(data.friends, data.users, data.users),
        dict(zip(data.items, data.titles, strict=True)),
    )


def write_dataset(data, folder):
    interactions, friends, titles = contents(data)
    tables = {"interactions": ("user", "item", interactions), "friends": ("user", "friend", friends)}
    tables["items"] = ("item", "title", titles.items())
    for name, (*header, rows) in tables.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *sorted(rows)])
    return {name: folder / f"{name}.csv" for name in tables}


def dataset(interactions, friends=None, **options):
    """From mappings of a user to a sequence of items, and to a sequence of friends."""

    def frame(mapping, column):
        return pd.DataFrame([(key, value) for key in mapping for value in mapping[key]], columns=["user", column])

    return ws.Dataset.load(frame(interactions, "item"), frame(friends, "friend") if friends else None, **options)


def with_rows(data, interactions=None, times=None, weights=None):
    """The dataset with another log: a row for each pair of the matrix, with these times in seconds and these values."""
    matrix = data.interactions if interactions is None else interactions
    moments = UNTIMED if times is None else np.where(np.isnan(times), UNTIMED, np.round(np.asarray(times, float) * 1e6))
    values = np.nan if weights is None else weights
    return replace(data, log=InteractionLog.of(row_numbers(matrix), matrix.indices, moments, values=values))


def brief(name, epochs=15):
    """Options that keep an iterative model's fit short."""
    options = {"epochs": min(epochs, 4) if name == "ranker" else epochs, "quality": "fast", "trees": 8}
    options |= {"episodes": 100 * epochs} if name == "ranker" else {}
    return {key: value for key, value in options.items() if key in find_model(name).config_type.model_fields}


def unvalidated(name, epochs):
    """Options that train for exactly this long."""
    return brief(name, epochs) | ({"patience": 0} if "patience" in find_model(name).config_type.model_fields else {})


def ids(answer):
    return [entry.item for entry in answer.items]


def plays(user, items, **more):
    return [{"user": user, "item": item, **more} for item in items]


def ties(user, friends, **more):
    return [{"user": user, "friend": friend, **more} for friend in friends]


def list_rows(model, users, **query):
    """What `recommend_all` should write."""
    return [
        [user, rank, entry.item, pytest.approx(entry.score, rel=1e-4, abs=1e-5), entry.title, "+".join(answer.basis)]
        for user, answer in zip(users, model.recommend_many({"user": user, **query} for user in users), strict=True)
        for rank, entry in enumerate(answer.items, start=1)
    ]


def open_store(location, create=False):
    return Store(Location.parse(location), create=create)


def features_of(index, query, items):
    """The ranker's features, each as an array over the items."""
    from warmstart.models.ranker.candidates.user_knn import NeighbourScores
    from warmstart.models.ranker.features.all_parts import compute_features
    from warmstart.models.ranker.features.content import QueryContent
    from warmstart.models.ranker.features.feedback import DislikePenalty

    features = compute_features(
        QueryContent(NeighbourScores(index, query, 150)), DislikePenalty(index, query), items.astype(np.int32)
    )
    return {name: np.broadcast_to(values, len(items)) for name, values in features.items()}


def news_site(users=400, items=240, days=120, seed=0):
    """A synthetic site's rows and friendships. Items of four topics live for days, and people return to one."""
    rng = np.random.default_rng(seed)
    born, appeal = np.sort(rng.uniform(-5, days, items)), rng.lognormal(0, 0.7, items)
    rows, start = [], 1_600_000_000
    for user in range(users):
        joined, own = rng.uniform(0, days), []
        for day in np.sort(joined + np.append(0, rng.exponential(12, rng.integers(1, 7)))):
            odds = (
                appeal
                * (born < day)
                * 0.5 ** np.abs((day - born) / 4)
                * np.where(np.arange(items) % 4 == user % 4, 8, 1)
            )
            picks = [*rng.choice(items, 3, replace=False, p=odds / odds.sum()), *own[:1]] if day < days else []
            own += picks
            rows += [(f"u{user}", f"i{item}", start + int(day * 86400) + 60 * at) for at, item in enumerate(picks)]
    pairs = [(f"u{user}", f"u{(user + 4 * step) % users}") for user in range(users) for step in (1, 7, 18)]
    log = pd.DataFrame(rows, columns=["user", "item", "time"]).drop_duplicates("time")
    return log.sort_values("time", ignore_index=True), pd.DataFrame(pairs, columns=["user", "friend"])


def results_of(evaluation, scenario=None):
    """By model, without the one field that differs between runs."""
    results = evaluation.to_dict()["results"]
    return {
        result["model"]: result | {"fit_seconds": 0}
        for result in results
        if result["scenario"] == (scenario or "known user")
    }


def ndcg(result):
    return result["metrics"]["ndcg@10"]


def as_recorded(answer, recorded):
    """The answer as JSON, without the keys that a reason has gained since the other was recorded."""
    content = answer.to_dict()
    for entry, old in zip(content["items"], recorded["items"], strict=True):
        if "reason" in entry:
            entry["reason"] = {key: entry["reason"][key] for key in old["reason"]}
    return content
