"""Users with few items or none: Tables 4 and 5."""

import numpy as np

from warmstart.evaluation.runs import FELL_BACK
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.studies.context import StudyContext, by_name
from warmstart.studies.findings import Claim, Findings, StudyTable, by_metric
from warmstart.studies.sgp.model_sets import MAIN_MODELS, METRICS, NDCG, OURS, PAPER, PAPER_FIRST_STAGE
from warmstart.studies.tasks import SPLIT_SEED

_GAINS = {5: "+7.8% to +18.9%", 10: "+8.1% to +18.9%", 15: "+5.8% to +12.1%", 20: "+5.6% to +10.0%"}


def user_groups(study: StudyContext) -> Findings:
    results, activity = study.measure(study.task(), by_name(*MAIN_MODELS, "lightgcn")), study.data.activity
    groups = {f"under {bound} items": activity < bound for bound in _GAINS}
    groups |= {"20 or more": activity >= 20, "all users": activity > 0}
    rows = {
        name: {group: runs.sample(NDCG).among(np.flatnonzero(mask)) for group, mask in groups.items()}
        for name, runs in results.items()
    }
    claims = [
        Claim.above(f"SGP beats LightGCN for users with {group}", paper, rows[PAPER][group], rows["lightgcn"][group])
        for group, paper in zip(groups, _GAINS.values(), strict=False)
    ]
    cold, warm = (rows[PAPER][group].gain_over(rows["lightgcn"][group]) for group in ("under 10 items", "20 or more"))
    text = "That gain is larger with under 10 items than with 20 or more"
    claims.append(
        Claim(
            text, "+2.6 to +11.1 points over all users'", cold.estimate().minus_independent(warm.estimate()), cold.flags
        )
    )
    note = "A user's items are counted in the whole data. Someone with one item has none to hide, and is left out."
    return Findings([StudyTable("NDCG@10 by the user's number of items", rows, "lightgcn", "lines", note)], claims)


def extreme_cold_start(study: StudyContext) -> Findings:
    task, warm_task = study.task("extreme"), study.task()
    # Data without such users is refused before anything is tuned.
    task.split(SPLIT_SEED)
    models = by_name("random", "popularity", PAPER_FIRST_STAGE, OURS, DEFAULT_MODEL)
    rows = by_metric(results := study.measure(task, models, tuned_on=warm_task), METRICS)
    popular = results[PAPER_FIRST_STAGE].sample(FELL_BACK).values.mean()
    study.note(
        f"The paper answers these users from its first stage. {popular:.1%} of them got the popular list instead."
    )
    bounds = by_metric(study.measure(warm_task, by_name(*MAIN_MODELS)), METRICS)
    users = np.intersect1d(rows[PAPER_FIRST_STAGE]["NDCG@10"].users, bounds[PAPER]["NDCG@10"].users)
    paired = {
        row: {title: sample.among(users) for title, sample in samples.items()}
        for row, samples in (rows | {f"{name}, with their items": each for name, each in bounds.items()}).items()
    }
    first, upper = rows[PAPER_FIRST_STAGE]["NDCG@10"], bounds[PAPER]["NDCG@10"]
    claims = [
        Claim.above("From friends alone, pre-training beats chance", "+8% to +157%", first, rows["random"]["NDCG@10"]),
        Claim.above(
            "From friends alone, SGP's first stage beats popularity",
            "+2% to +20%",
            first,
            rows["popularity"]["NDCG@10"],
        ),
        Claim.above("Full SGP, with those users' items, is better still", "+20% to +64%", upper, first),
    ]
    note = "The same answers and negatives, for those of the users who have another item to learn from."
    tables = [
        StudyTable("Friends only", rows, "popularity"),
        StudyTable("With the upper bound", paired, "popularity", note=note),
    ]
    return Findings(tables, claims)
