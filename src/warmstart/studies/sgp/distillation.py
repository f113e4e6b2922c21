"""What the mixtures add: the readings of Eqs. 3 and 9, and Figure 2."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import fdtri

from warmstart.evaluation.significance import CONFIDENCE
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.studies.findings import Claim, Findings, Table
from warmstart.studies.lab import Entry, Lab
from warmstart.studies.samples import Estimate, Sample, pooled
from warmstart.studies.sgp.cast import INHERITED, NDCG, PAPER, PRESETS, entries, leave_one_out

RECONSTRUCTIONS, READOUTS = ("literal", "aligned", "population", "reload"), ("last", "mean")
COMPONENTS = (2, 4, 6, 8, 10)
AS_DEEP = "lightgcn, 3 layers"


def variants(lab: Lab) -> Findings:
    room = leave_one_out(lab)
    models = {
        (preset, readout, distill): Entry(preset).but(readout=readout, distill=distill)
        for preset, readout, distill in product(PRESETS, READOUTS, RECONSTRUCTIONS)
    }
    ndcg = {key: result.of(NDCG) for key, result in lab.measure(room, models).items()}
    columns = {f"{preset}, readout={readout}": (preset, readout) for preset, readout in product(PRESETS, READOUTS)}
    rows = {
        f"distill={distill}": {column: ndcg[*key, distill] for column, key in columns.items()}
        for distill in RECONSTRUCTIONS
    }
    rows[DEFAULT_MODEL] = dict.fromkeys(columns, lab.measure(room, entries(DEFAULT_MODEL))[DEFAULT_MODEL].of(NDCG))
    text = "Redrawing from mixtures beats reloading the pre-trained vectors"
    claim = Claim.above(text, "argued, not measured", ndcg[PAPER, "last", "literal"], ndcg[PAPER, "last", "reload"])
    return Findings([Table("NDCG@10 by reconstruction and readout", rows, "distill=reload", note=INHERITED)], [claim])


def components(lab: Lab) -> Findings:
    room = leave_one_out(lab)
    models = {(preset, k): Entry(preset).but(components=k) for preset, k in product(PRESETS, COMPONENTS)}
    ndcg = {key: result.of(NDCG) for key, result in lab.measure(room, models, seeds=lab.budget.spread_seeds).items()}
    rows = {preset: {f"k = {k}": ndcg[preset, k] for k in COMPONENTS} for preset in PRESETS}
    # Tuning may give LightGCN another depth, but the paper gives it SGP's.
    others = entries(DEFAULT_MODEL, "lightgcn") | {AS_DEEP: Entry("lightgcn").but(layers=3)}
    rivals = {name: result.of(NDCG) for name, result in lab.measure(room, others).items()}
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
    return Findings([Table("NDCG@10 by the number of Gaussians", rows, None, "boxes", note)], claims)


def _more_spread(some: Sequence[Sample], others: Sequence[Sample]) -> Estimate:
    """How much larger the seeds' standard deviation is, with the F distribution's interval."""
    users, freedom = len(some[0].people), len(some) * (len(some[0].seed_means) - 1)
    if freedom < 1:
        return Estimate(users)
    variances = [np.mean([np.var(sample.seed_means) for sample in side]) for side in (some, others)]
    if not all(variances):
        return Estimate(users)
    ratio, doubt = np.sqrt([variances[0] / variances[1], fdtri(freedom, freedom, (1 + CONFIDENCE) / 2)]).tolist()
    return Estimate(users, ratio - 1, (ratio / doubt - 1, ratio * doubt - 1))
