"""How well cold users are served."""

from warmstart.evaluation.specs import ModelSpec
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.studies.context import StudyContext, by_name
from warmstart.studies.findings import Claim, Findings, StudyTable, by_metric
from warmstart.studies.ptgnn.grid import grid, over_backbones

METRICS = {"NDCG@20": "ndcg@20", "Recall@20": "recall@20", "NDCG@200": "ndcg@200", "Recall@200": "recall@200"}
OTHERS = ("popularity", "ncf", DEFAULT_MODEL)
OUR_FORM = {f"{variant}, in our form": f"ptgnn:variant={variant}" for variant in ("plain", "basic")}
_STEPS = (
    ("PT-GNN recommends better than popularity", "full", "popularity"),
    ("PT-GNN recommends better than NCF", "full", "ncf"),
    ("PT-GNN recommends better than the plain GNN", "full", "plain"),
    ("The meta learner and the sampler improve on basic pre-training", "full", "basic"),
)
AS_PUBLISHED = "layers=3,item_vectors=encoded"


def extrinsic(study: StudyContext) -> Findings:
    models = by_name(*OTHERS) | {name: ModelSpec(model) for name, model in OUR_FORM.items()}
    results = study.measure(study.task("extrinsic", dropped=1.0), models | grid(_tuned_as))
    rows = by_metric(results, METRICS)
    others, ours = ({name: rows.pop(name) for name in names} for names in (OTHERS, OUR_FORM))
    published = others | over_backbones(rows)
    claims = [
        Claim.above(f"{text} ({title})", "not in our copy", published[better][title], published[worse][title])
        for text, better, worse in _STEPS
        for title in METRICS
    ]
    plain, basic = (ours[name]["NDCG@20"] for name in OUR_FORM)
    claims.append(Claim.above("In our form, pre-training beats the plain GNN (NDCG@20)", "our own", basic, plain))
    study.note("Friendships are left out, as in the paper.")
    study.note("GAT, FastGCN and FBNE have the options of GraphSAGE, and meta and nsampler have those of basic.")
    study.note("LightGCN has options of its own, and with it full too has those of basic.")
    note = "It is GraphSAGE at depth 2, with a vector and a bias for each trained item."
    tables = [
        StudyTable("As published, as a mean over the backbones", published, "plain", note=f"{AS_PUBLISHED}."),
        StudyTable("As published, by backbone", others | rows, "popularity"),
        StudyTable("In our form", others | ours, "ncf", note=note),
    ]
    return Findings(tables, claims)


def _tuned_as(backbone: str, variant: str) -> str:
    # LightGCN's layers have no weights, so a step size that suits the others says little about it.
    if backbone == "lightgcn":
        return f"ptgnn:variant={'plain' if variant == 'plain' else 'basic'},{AS_PUBLISHED},backbone=lightgcn"
    return f"ptgnn:variant={variant if variant in ('plain', 'full') else 'basic'},{AS_PUBLISHED}"
