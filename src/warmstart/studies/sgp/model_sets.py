"""The models and metrics that the SGP studies have in common."""

from warmstart.models.registry import DEFAULT_MODEL

PAPER, OURS = PRESETS = "sgp:preset=paper", "sgp"
PAPER_FIRST_STAGE, OUR_FIRST_STAGE = "sgp:preset=paper,stages=pretrain", "sgp:stages=pretrain"
MAIN_MODELS = (*PRESETS, DEFAULT_MODEL)
NDCG = "ndcg@10"
METRICS = {"NDCG@10": NDCG, "Recall@10": "recall@10", "MAP@10": "map@10"}
INHERITED = "A variant keeps the options that were tuned for its preset, which favours the preset's own choice."
