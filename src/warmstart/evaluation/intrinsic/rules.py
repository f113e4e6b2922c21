"""Who may sit the intrinsic task. Checking this imports no torch."""

from collections.abc import Sequence

from warmstart.errors import WarmstartError
from warmstart.evaluation.entrants import Entrant
from warmstart.models.neural.ptgnn.config import PTGNNConfig

SHOTS = (3, 8)
DEFAULT_MODELS = ("ptgnn:variant=plain", *(f"ptgnn:layers={depth}" for depth in range(1, 5)))
GROUND_TRUTH_OPTIONS = ("teacher", "teacher_l2", "dim", "epochs", "patience", "user_threshold", "item_threshold")


def reference_labels(entrants: Sequence[Entrant]) -> tuple[str, ...]:
    """Of the rows that are always shown."""
    teacher = entrants[0].choice.config.model_dump()["teacher"]
    return f"{teacher.upper()} on the cut graph", "mean of neighbours", "mean of all targets"


def check_entrants(entrants: Sequence[Entrant]) -> None:
    for entrant in entrants:
        if not isinstance(entrant.choice.config, PTGNNConfig):
            raise WarmstartError(
                f"{entrant.label} does not rebuild vectors, so it cannot sit the intrinsic protocol. Name ptgnn with "
                "its options, such as ptgnn:variant=plain (the teacher is always shown), or use --protocol extrinsic."
            )
        if settled := sorted({"shots", "stages"} & entrant.choice.config.model_fields_set):
            raise WarmstartError(f"the intrinsic protocol sets {settled[0]} itself. Leave that option out.")
        if min(entrant.choice.config.user_threshold, entrant.choice.config.item_threshold) <= max(SHOTS):
            raise WarmstartError(
                f"the intrinsic protocol cuts nodes to {max(SHOTS)} neighbours, which hides nothing of smaller ones. "
                f"Keep user_threshold and item_threshold above {max(SHOTS)}, or use more data."
            )
    for name in GROUND_TRUTH_OPTIONS:
        if len({getattr(entrant.choice.config, name) for entrant in entrants}) > 1:
            raise WarmstartError(
                f"{name} shapes the ground truth, which all the models must share. Give it once, with --set."
            )
