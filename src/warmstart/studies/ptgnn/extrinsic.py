"""How well cold users are served."""

from warmstart.evaluation.specs import ModelSpec
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.studies.context import StudyContext, by_name
from warmstart.studies.findings import Claim, Findings, StudyTable, by_metric
from warmstart.studies.ptgnn.grid import grid, over_backbones

METRICS = {"NDCG@20": "ndcg@20", "Recall@20": "recall@20", "NDCG@200": "ndcg@200", "Recall@200": "recall@200"}
OTHERS = ("popularity", "ncf", DEFAULT_MODEL)
_STEPS = (
    ("PT-GNN recommends better than NCF", "full", "ncf"),
    ("It recommends better than the plain GNN", "full", "plain"),
    ("Its two additions improve on basic pre-training", "full", "basic"),
)
AS_PUBLISHED = "layers=3,item_vectors=encoded"


def extrinsic(study: StudyContext) -> Findings:
    published = {
        variant: ModelSpec(f"ptgnn:variant={_tuned_as(variant)},{AS_PUBLISHED}").with_options(variant=variant)
        for variant in ("plain", "basic", "full")
    }
    models = by_name(*OTHERS) | published | grid(_tuned_as)
    results = study.measure(study.task("extrinsic", dropped=1.0), models)
    rows = by_metric(results, METRICS)
    others, papers = {name: rows[name] for name in OTHERS}, {name: rows.pop(name) for name in published}
    theirs, ours = others | papers, others | over_backbones(rows)
    claims = [
        Claim.above(f"{text} ({title}{form})", "not in our copy", table[better][title], table[worse][title])
        for text, better, worse in _STEPS
        for table, titles, form in ((theirs, [*METRICS], ""), (ours, ["NDCG@20"], ", in our form"))
        for title in titles
    ]
    study.note("Friendships are left out, as in the paper.")
    study.note("plain and basic are tuned on GraphSAGE. The other rows keep the options of the nearer of them.")
    note = "Our form has depth 2, and a vector and a bias for each trained item."
    tables = [
        StudyTable("As published", theirs, "plain", note=f"GraphSAGE with {AS_PUBLISHED}."),
        StudyTable("In our form, as a mean over the backbones", ours, "plain", note=note),
        StudyTable("In our form, by backbone", rows, "ncf"),
    ]
    return Findings(tables, claims)


def _tuned_as(variant: str) -> str:
    """The searched options are those of the teacher and of fine-tuning, which the pre-trained variants share."""
    return "plain" if variant == "plain" else "basic"
