"""The models and options that the intrinsic protocol accepts. Checking them imports no torch."""

from collections.abc import Sequence

from warmstart.errors import WarmstartError
from warmstart.evaluation.specs import ModelSpec
from warmstart.models.neural.ptgnn.config import PTGNNConfig

SHOTS = (3, 8)
DEFAULT_MODELS = ("ptgnn:variant=plain", *(f"ptgnn:layers={depth}" for depth in range(1, 5)))
GROUND_TRUTH_OPTIONS = ("teacher", "teacher_l2", "dim", "epochs", "patience", "user_threshold", "item_threshold")


def baseline_labels(teacher: PTGNNConfig) -> tuple[str, ...]:
    """Return the names of the untrained baselines, which are always shown."""
    return f"{teacher.teacher.upper()} on the cut graph", "mean of neighbours", "mean of all targets"


def teacher_config(models: Sequence[ModelSpec]) -> PTGNNConfig:
    """Check the models, and return the options of the ground truth that they share."""
    configs = []
    for model in models:
        if not isinstance(config := model.choice.config, PTGNNConfig):
            raise WarmstartError(
                f"{model.label} does not rebuild vectors, so it cannot run the intrinsic protocol. Name ptgnn with "
                "its options, such as ptgnn:variant=plain (the teacher is always shown), or use --protocol extrinsic."
            )
        if settled := sorted({"shots", "stages"} & config.model_fields_set):
            raise WarmstartError(f"the intrinsic protocol sets {settled[0]} itself. Leave that option out.")
        if min(config.user_threshold, config.item_threshold) <= max(SHOTS):
            raise WarmstartError(
                f"the intrinsic protocol cuts nodes to {max(SHOTS)} neighbours, which hides nothing of smaller ones. "
                f"Keep user_threshold and item_threshold above {max(SHOTS)}, or use more data."
            )
        configs.append(config)
    for name in GROUND_TRUTH_OPTIONS:
        if len({getattr(config, name) for config in configs}) > 1:
            raise WarmstartError(
                f"{name} shapes the ground truth, which all the models must share. Give it once, with --set."
            )
    return configs[0]
