"""What the mixtures add: the readings of Eqs. 3 and 9, and Figure 2."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import fdtri

from warmstart.evaluation.significance import CONFIDENCE, Estimate, MetricSample, pooled
from warmstart.evaluation.specs import ModelSpec
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.studies.context import StudyContext, by_name
from warmstart.studies.findings import Claim, Findings, StudyTable
from warmstart.studies.sgp.model_sets import INHERITED, NDCG, PAPER, PRESETS

RECONSTRUCTIONS, READOUTS = ("literal", "aligned", "population", "reload"), ("last", "mean")
COMPONENTS = (2, 4, 6, 8, 10)
AS_DEEP = "lightgcn, 3 layers"


def variants(study: StudyContext) -> Findings:
    task = study.task()
    models = {
        (preset, readout, distill): ModelSpec(preset).with_options(readout=readout, distill=distill)
        for preset, readout, distill in product(PRESETS, READOUTS, RECONSTRUCTIONS)
    }
    ndcg = {key: runs.sample(NDCG) for key, runs in study.measure(task, models).items()}
    columns = {f"{preset}, readout={readout}": (preset, readout) for preset, readout in product(PRESETS, READOUTS)}
    rows = {
        f"distill={distill}": {column: ndcg[*key, distill] for column, key in columns.items()}
        for distill in RECONSTRUCTIONS
    }
    rows[DEFAULT_MODEL] = dict.fromkeys(
        columns, study.measure(task, by_name(DEFAULT_MODEL))[DEFAULT_MODEL].sample(NDCG)
    )
    text = "Redrawing from mixtures beats reloading the pre-trained vectors"
    claim = Claim.above(text, "argued, not measured", ndcg[PAPER, "last", "literal"], ndcg[PAPER, "last", "reload"])
    return Findings(
        [StudyTable("NDCG@10 by reconstruction and readout", rows, "distill=reload", note=INHERITED)], [claim]
    )


def components(study: StudyContext) -> Findings:
    task = study.task()
    models = {(preset, k): ModelSpec(preset).with_options(components=k) for preset, k in product(PRESETS, COMPONENTS)}
    ndcg = {
        key: runs.sample(NDCG) for key, runs in study.measure(task, models, seeds=study.budget.spread_seeds).items()
    }
    rows = {preset: {f"k = {k}": ndcg[preset, k] for k in COMPONENTS} for preset in PRESETS}
    # Tuning may give LightGCN another depth, but the paper gives it SGP's.
    others = by_name(DEFAULT_MODEL, "lightgcn") | {AS_DEEP: ModelSpec("lightgcn").with_options(layers=3)}
    rivals = {name: runs.sample(NDCG) for name, runs in study.measure(task, others).items()}
    rows |= {name: dict.fromkeys(rows[PAPER], sample) for name, sample in rivals.items()}
    few, enough, many = ([ndcg[PAPER, k] for k in some] for some in ((2, 4), (6, 8), (8, 10)))
    claims = [
        Claim.above("6 or 8 Gaussians beat 2 or 4", "shown in a plot", pooled(enough), pooled(few)),
        Claim.above("6 or 8 beat 10", "shown in a plot", pooled(enough), ndcg[PAPER, 10]),
        Claim.above("With 2 or 4, SGP is below LightGCN", "below several baselines", rivals["lightgcn"], pooled(few)),
        Claim.above("With 6 or 8, it beats LightGCN of 3 layers", "+5.5% to +8.7%", pooled(enough), rivals[AS_DEEP]),
        Claim("The seeds differ more with 2 or 4 than with 8 or 10", "shown in a plot", _more_spread(few, many)),
    ]
    note = f"A box spans the middle half of the seeds, and its whiskers all of them. {INHERITED}"
    return Findings([StudyTable("NDCG@10 by the number of Gaussians", rows, None, "boxes", note)], claims)


def _more_spread(some: Sequence[MetricSample], others: Sequence[MetricSample]) -> Estimate:
    """Return how much larger the seeds' standard deviation is, with the F distribution's interval."""
    users, freedom = len(some[0].users), len(some) * (len(some[0].seed_means) - 1)
    if freedom < 1:
        return Estimate(users)
    variances = [np.mean([np.var(sample.seed_means) for sample in side]) for side in (some, others)]
    if not all(variances):
        return Estimate(users)
    ratio, factor = np.sqrt([variances[0] / variances[1], fdtri(freedom, freedom, (1 + CONFIDENCE) / 2)]).tolist()
    return Estimate(users, ratio - 1, (ratio / factor - 1, ratio * factor - 1))
