"""What the friendships add: Figure 3, and the directions that the paper leaves to future work."""

from itertools import product

from warmstart.errors import WarmstartError
from warmstart.evaluation.specs import ModelSpec
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.studies.context import StudyContext, by_name
from warmstart.studies.findings import Claim, Findings, StudyTable
from warmstart.studies.sgp.model_sets import INHERITED, MAIN_MODELS, NDCG, PAPER, PRESETS

DROPPED = (0.0, 0.2, 0.4, 0.6, 0.8)
TRUSTS = ("mutual", "outgoing", "incoming", "both")


def dropped_friendships(study: StudyContext) -> Findings:
    models, whole = by_name(*MAIN_MODELS, "diffnetpp"), study.task()
    results = {
        f"{share:.0%} dropped": study.measure(study.task(dropped=share) if share else whole, models, tuned_on=whole)
        for share in DROPPED
    }
    rows = {name: {column: each[name].sample(NDCG) for column, each in results.items()} for name in models}
    ours, theirs = (list(rows[name].values()) for name in (PAPER, "diffnetpp"))
    claims = [
        Claim.above("SGP is better with all friendships than with a fifth", "shown in a plot", ours[0], ours[-1]),
        Claim.above("So is DiffNet++", "shown in a plot", theirs[0], theirs[-1]),
        *(
            Claim.above(f"SGP beats DiffNet++ with {share}", "shown in a plot", one, other)
            for share, one, other in zip(results, ours, theirs, strict=True)
        ),
    ]
    note = "The options are those tuned with all the friendships."
    return Findings([StudyTable("NDCG@10 as friendships are dropped", rows, "diffnetpp", "lines", note)], claims)


def directed_trust(study: StudyContext) -> Findings:
    if not study.data.directed:
        raise WarmstartError("this study compares the directions of trust. Give directed ties, with --directed.")
    task = study.task()
    models = {
        (preset, trust): ModelSpec(preset).with_options(trust=trust) for preset, trust in product(PRESETS, TRUSTS)
    }
    ndcg = {key: runs.sample(NDCG) for key, runs in study.measure(task, models).items()}
    rows = {f"trust={trust}": {preset: ndcg[preset, trust] for preset in PRESETS} for trust in TRUSTS}
    rows[DEFAULT_MODEL] = dict.fromkeys(
        PRESETS, study.measure(task, by_name(DEFAULT_MODEL))[DEFAULT_MODEL].sample(NDCG)
    )
    text = "Telling the directions of trust apart beats merging them"
    claim = Claim.above(text, "postulated, not measured", ndcg[PAPER, "both"], ndcg[PAPER, "mutual"])
    return Findings([StudyTable("NDCG@10 by how users are compared", rows, "trust=mutual", note=INHERITED)], [claim])
