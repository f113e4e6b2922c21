"""How a site's lists are doing, from the store's records of answers and of what they led to."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

from warmstart.errors import WarmstartError
from warmstart.events import RETENTION_DAYS, now
from warmstart.persistence.store.refits import RUNNING, RefitLog
from warmstart.persistence.store.store import Store
from warmstart.persistence.store.tracking import Tallies
from warmstart.pipeline.scoring import is_fallback

METRICS = {"click_through": "clicked", "conversion": "converted"}
PEOPLE = {"all": None, "newcomers": True, "others": False}
Z_95, FEWEST_SUCCESSES = 1.96, 10
"""With fewer successes in an arm, the normal approximation does not hold, and there is no interval."""
BUCKET_SECONDS, MOST_BUCKETS = (60, 600, 3600, 6 * 3600, 86400), 150


def site_report(store: Store, days: float) -> dict[str, Any]:
    if not 0 < days <= RETENTION_DAYS:
        raise WarmstartError(f"days must be above 0 and at most {RETENTION_DAYS}, since records are kept that long.")
    since = (until := now()) - int(days * 86400 * 10**6)
    with store.database.connection() as connection:
        tallies = Tallies(connection, since)
        groups = sorted(tallies.by_group(), key=lambda each: (-each["answers"], each["model_id"], each["basis"]))
        arms = {people: tallies.by_arm(newcomer) for people, newcomer in PEOPLE.items()}
        seconds, timeline = _timeline(tallies, until)
    return {
        "since": _text(since),
        "groups": [each | {name: each[count] / each["answers"] for name, count in METRICS.items()} for each in groups],
        "lift": [
            {"people": people, "metric": metric} | lift(both[False], both[True], count)
            for people, both in arms.items()
            for metric, count in METRICS.items()
            if len(both) == 2
        ],
        "bucket_seconds": seconds,
        "timeline": timeline,
        "refits": [
            {"number": each.number, "started": _text(each.started), "verdict": each.verdict}
            | {"ended": None if each.verdict == RUNNING else _text(each.heartbeat)}
            | {"old_model": each.old_model, "new_model": each.new_model, "cause": "", **each.details}
            for each in RefitLog(store).latest()
        ],
    }


def lift(model: dict[str, int], holdout: dict[str, int], count: str) -> dict[str, Any]:
    """The interval is by the delta method on the log of the ratio, with people as the units, as they were drawn."""
    rates = [arm[count] / arm["answers"] for arm in (model, holdout)]
    found: dict[str, Any] = {"users": model["users"], "holdout_users": holdout["users"]}
    found |= {"rate": rates[0], "holdout_rate": rates[1], "lift": rates[0] / rates[1] - 1 if rates[1] else None}
    # A few people with many successes count as few.
    if min(arm[count] ** 2 / max(1, arm[f"{count}_squared"]) for arm in (model, holdout)) < FEWEST_SUCCESSES:
        return found | {"low": None, "high": None}
    variance = sum(
        (arm[f"{count}_squared"] - 2 * rate * arm[f"{count}_crossed"] + rate**2 * arm["answers_squared"])
        * arm["users"]
        / ((arm["users"] - 1) * arm[count] ** 2)
        for arm, rate in zip((model, holdout), rates, strict=True)
    )
    margin = math.exp(Z_95 * math.sqrt(max(0, variance)))
    return found | {"low": rates[0] / rates[1] / margin - 1, "high": rates[0] / rates[1] * margin - 1}


def _timeline(tallies: Tallies, until: int) -> tuple[int, list[dict[str, Any]]]:
    if (first := tallies.earliest()) is None:
        return BUCKET_SECONDS[0], []
    seconds = next(each for each in BUCKET_SECONDS if until - first <= MOST_BUCKETS * each * 10**6)
    answers, events = tallies.over_time(width := seconds * 10**6)
    sums = defaultdict[int, Counter[str]](Counter)
    for row in events:
        sums[row["bucket"]]["events"] = row["events"]
    for row in answers:
        own = sums[row["bucket"]]
        own.update({name: row[name] for name in ("answers", "clicked", "converted")})
        own["holdout"] += row["answers"] * bool(row["holdout"])
        own["fallback"] += row["answers"] * (is_fallback(row["basis"].split("+")) and not row["holdout"])
    names = "events", "answers", "holdout", "fallback", "clicked", "converted"
    buckets = range(first // width, max(until // width, *sums) + 1)
    return seconds, [{"time": _text(each * width)} | {name: sums[each][name] for name in names} for each in buckets]


def _text(moment: int) -> str:
    return datetime.fromtimestamp(moment // 10**6, UTC).isoformat().replace("+00:00", "Z")
