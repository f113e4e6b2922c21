"""Model files of earlier versions, as plain transformations of their manifests and arrays."""

import hashlib
import json
import time
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from warmstart.arrays import Arrays
from warmstart.persistence.migrations import ranker_v1

_EARLIEST, _SKEW = 1 - 2**63, 5 * 60 * 10**6
_SEEN, _PLAIN = 0, 1
_REPLACED = "added.", "privacy.", "live.", "data.interactions.", "data.low_rated.", "data.min_rating"
# Version 1 had no such options, and behaved as these values do.
_IMPLIED_OPTIONS: dict[str, dict[str, Any]] = {
    "ptgnn": {"activation": "tanh", "item_users": 50},
    "sgp": {"ssl_weight": 0.0},
}


def from_version_1(manifest: dict[str, Any], arrays: Arrays, written: int) -> tuple[dict[str, Any], Arrays]:
    """Matrices become a log, privacy and added items become events, and erasures name users by digest.

    Times in the future come back to when the file was `written`, in microseconds, so that every load agrees.
    """
    stored = json.loads(arrays["live.facts"].tobytes()) if "live.facts" in arrays else []
    future = time.time_ns() // 1000 + _SKEW
    last = max([min(written, future - _SKEW), *(event[3] for event in stored if event[3] <= future)])
    moved = {old: last + place for place, old in enumerate(sorted({f[3] for f in stored if f[3] > future}), start=1)}
    events = {
        (kind, _digest(subject) if kind in ("erasure", "return") else subject, object_): (
            moved.get(moment, moment),
            *rest,
        )
        for kind, subject, object_, moment, *rest in stored
    }
    users = _texts(arrays, "data.users") if "privacy.private" in arrays or "added.items.utf8" in arrays else []
    # A user was private while either the file's mark or an event's stood.
    for user in arrays.get("privacy.private", ()):
        events["private", users[user], ""] = _EARLIEST, False, ""
    if (fewest := manifest["privacy"]["min_friends"]) != 1:
        events["setting", "min_friends", ""] = _EARLIEST, False, json.dumps(fewest)
    if "added.items.utf8" in arrays:
        for kind, subject, object_, value in _added(arrays, users):
            events.setdefault((kind, subject, object_), (_EARLIEST, False, value))

    kept = {name: array for name, array in arrays.items() if not name.startswith(_REPLACED)} | _log(arrays)
    # Version 1 took a number under its threshold for an item that was only seen, and not for a dislike.
    threshold = (
        {"min_rating": float(arrays["data.min_rating"][0]), "values": "ratings"} if "data.min_rating" in arrays else {}
    )
    feedback = json.dumps(threshold | {"all_likes": bool(threshold)})
    kept["data.feedback.json"] = np.frombuffer(feedback.encode(), np.uint8)
    if manifest["model"] == "ranker":
        kept = {name: array for name, array in kept.items() if not name.startswith("model.")}
        manifest = manifest | {"options": ranker_v1.without_gone_parts(manifest["options"]), "needs_fit": True}
    manifest = manifest | {"options": manifest["options"] | _IMPLIED_OPTIONS.get(manifest["model"], {})}
    if events:
        kept["events"] = np.frombuffer(json.dumps(sorted(key + events[key] for key in events)).encode(), np.uint8)
    return manifest | {
        "privacy": manifest["privacy"] | {"name_friends": False},
        "store": None,
        "store_revision": None,
    }, kept


def _log(arrays: Arrays) -> Arrays:
    """Each pair becomes one row, whose time and value stay unknown."""
    sizes = [np.diff(arrays[f"data.{name}.indptr"]) for name in ("interactions", "low_rated")]
    users = np.concatenate([np.repeat(np.arange(len(each), dtype=np.int32), each) for each in sizes])
    items = np.concatenate([arrays["data.interactions.indices"], arrays["data.low_rated.indices"]], dtype=np.int32)
    types = np.repeat(np.array([_PLAIN, _SEEN], np.int8), [each.sum() for each in sizes])
    order = np.argsort(users.astype(np.int64) << 32 | items, kind="stable")
    return {
        "data.log.users": users[order],
        "data.log.items": items[order],
        "data.log.times": np.array([_EARLIEST - 1], np.int64),
        "data.log.types": types[order],
        "data.log.values": np.array([np.nan]),
        "data.predates_log": np.array([True]),
    }


def _added(arrays: Arrays, users: list[str]) -> Iterator[tuple[str, str, str, str]]:
    listed = dict(zip(_texts(arrays, "data.items"), _labels(arrays, "data"), strict=False))
    items, titles = _texts(arrays, "added.items"), _texts(arrays, "added.titles")
    for part, value in (("audiences", '"added"'), ("low_rated", '"seen"')):
        for item, members in zip(items, _rows(arrays, f"added.{part}"), strict=True):
            yield from (("interaction", users[user], item, value) for user in members)
    for item, title in zip(items, titles, strict=True):
        yield "item", item, "", ""
        if title:
            yield "title", item, "", json.dumps(title)
    for item, labels in zip(items, _labels(arrays, "added"), strict=False):
        own = listed.get(item, {})
        yield from (
            ("attribute", item, name, json.dumps(each)) for name, each in labels.items() if each != own.get(name)
        )


def _labels(arrays: Arrays, part: str) -> Iterator[dict[str, list[str]]]:
    """Each item's labels, by the attribute's name."""
    if f"{part}.attributes.labels.utf8" in arrays:
        labels = _texts(arrays, f"{part}.attributes.labels")
        for places in _rows(arrays, f"{part}.attributes.matrix"):
            groups = groupby((labels[place] for place in places), lambda text: text.partition("\x1f")[0])
            yield {name: list(texts) for name, texts in groups}


def _texts(arrays: Arrays, name: str) -> list[str]:
    utf8 = arrays[f"{name}.utf8"].tobytes()
    return [utf8[start:end].decode() for start, end in pairwise(arrays[f"{name}.offsets"].tolist())]


def _rows(arrays: Arrays, name: str) -> list[list[int]]:
    return [arrays[f"{name}.indices"][start:end].tolist() for start, end in pairwise(arrays[f"{name}.indptr"].tolist())]


def _digest(user: str) -> str:
    return hashlib.sha256(user.encode()).hexdigest()[:32]
