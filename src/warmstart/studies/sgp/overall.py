"""SGP beside other models, over all users: Table 3 and Figure 4."""

from itertools import product

from warmstart.evaluation.specs import ModelSpec
from warmstart.models.registry import DEFAULT_MODEL, MODELS
from warmstart.studies.context import StudyContext, by_name
from warmstart.studies.findings import Claim, Findings, StudyTable, best, by_metric
from warmstart.studies.sgp.model_sets import (
    MAIN_MODELS,
    METRICS,
    NDCG,
    OUR_FIRST_STAGE,
    OURS,
    PAPER,
    PAPER_FIRST_STAGE,
    PRESETS,
)

# PT-GNN has studies of its own, and the protocol has no present for the time-aware baselines.
LEFT_OUT = "ptgnn", "trending", "markov", "recentknn"
BASELINES = (
    *("mf", "sbpr", "userknn", "itemknn", "slim", "ncf", "ngcf", "lightgcn", "ultragcn", "sgl", "vaecf"),
    *("graphrec", "diffnetpp", "mpsr", "mhcn", "scdsr"),
)
CUTOFFS, WIDTHS = (5, 10, 20, 50), (32, 64, 128)
_OVER_THE_BEST = {"NDCG@10": "+4.9% to +7.7%", "Recall@10": "+3.5% to +5.1%", "MAP@10": "+5.6% to +6.8%"}
_LESSER_CLAIMS = (
    ("SGP beats LightGCN", "+5.5% to +8.7%", PAPER, ("lightgcn",)),
    ("SGP beats plain MF", "+22% to +48%", PAPER, ("mf",)),
    ("SGP beats the self-supervised social models", "+4.9% to +8.9%", PAPER, ("mhcn", "scdsr")),
    ("LightGCN is mostly above SGL and UltraGCN", "-0.1% to +3.9%", "lightgcn", ("sgl", "ultragcn")),
)


def main_table(study: StudyContext) -> Findings:
    others = (name for name in MODELS if name not in LEFT_OUT)
    models = by_name(*MAIN_MODELS, PAPER_FIRST_STAGE, *BASELINES, *others, *study.more_models)
    patient = study.untuned(PAPER).choice.config.model_dump(include={"epochs", "patience"})
    models |= {f"{name}, as patient": ModelSpec(name).with_options(**patient) for name in ("mf", "lightgcn")}
    results = study.measure(study.task(), models, optional=models.keys() - {PAPER})
    rows, claims = by_metric(results, METRICS), []
    if baselines := [name for name in BASELINES if name in rows]:
        for title in METRICS:
            rival = max(baselines, key=lambda name: rows[name][title].values.mean())
            text = f"SGP beats the best baseline in {title}, here {rival}"
            claims.append(Claim.above(text, _OVER_THE_BEST[title], rows[PAPER][title], rows[rival][title]))
    ndcg = {name: runs.sample(NDCG) for name, runs in results.items()}
    for text, paper, winner, rivals in _LESSER_CLAIMS:
        if {winner, *rivals} <= ndcg.keys():
            claims.append(Claim.above(text, paper, ndcg[winner], best(ndcg[name] for name in rivals)))
    if baselines and PAPER_FIRST_STAGE in ndcg:
        text, strongest = "The best baseline beats pre-training alone", best(ndcg[name] for name in baselines)
        claims.append(Claim.above(text, "+12% to +27%", strongest, ndcg[PAPER_FIRST_STAGE]))
    note = (
        f"The paper's baselines are the {len(BASELINES)} from {BASELINES[0]} to {BASELINES[-1]}. "
        f"The last two rows may train as long as {PAPER}."
    )
    return Findings([StudyTable("All models", rows, PAPER, note=note)], claims)


def stages(study: StudyContext) -> Findings:
    models = by_name(PAPER, PAPER_FIRST_STAGE, OURS, OUR_FIRST_STAGE, DEFAULT_MODEL)
    rows = by_metric(study.measure(study.task(), models), METRICS)
    both, first = rows[PAPER]["NDCG@10"], rows[PAPER_FIRST_STAGE]["NDCG@10"]
    claim = Claim.above("Fine-tuning improves on pre-training", "+21% to +35%", both, first)
    note = "The first stage alone has the whole width, and is tuned by itself."
    return Findings([StudyTable("Pre-training alone, and both stages", rows, PAPER_FIRST_STAGE, note=note)], [claim])


def cutoffs_and_widths(study: StudyContext) -> Findings:
    task, widened = study.task(), (*PRESETS, "lightgcn")
    tuned = study.measure(task, by_name(*MAIN_MODELS, "lightgcn"))
    results = study.measure(
        task, {(name, dim): ModelSpec(name).with_options(dim=dim) for name, dim in product(widened, WIDTHS)}
    )
    by_cutoff = {
        name: {f"top {cutoff}": runs.sample(f"ndcg@{cutoff}") for cutoff in CUTOFFS} for name, runs in tuned.items()
    }
    by_width = {name: {f"width {dim}": results[name, dim].sample(NDCG) for dim in WIDTHS} for name in widened}
    claims = [
        Claim.above(f"SGP beats LightGCN at {column}", "shown in a plot", sample, rows["lightgcn"][column])
        for rows in (by_cutoff, by_width)
        for column, sample in rows[PAPER].items()
    ]
    short, long = (by_cutoff[PAPER][top].gain_over(by_cutoff["lightgcn"][top]) for top in ("top 5", "top 50"))
    claims.append(Claim.positive("Its lead is larger at top 50 than at top 5", "stated", long - short))
    by_width[DEFAULT_MODEL] = dict.fromkeys(by_width[PAPER], tuned[DEFAULT_MODEL].sample(NDCG))
    note = f"The other options stay as they were tuned. {DEFAULT_MODEL} has no width to set, so its figure is repeated."
    return Findings(
        [
            StudyTable("NDCG by length of list", by_cutoff, "lightgcn", "lines"),
            StudyTable("NDCG@10 by width", by_width, "lightgcn", "lines", note),
        ],
        claims,
    )
