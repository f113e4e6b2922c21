from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from warmstart.models.neural.embedding.config import (
    DROPOUTS,
    NODE_DROPOUT_SPACE,
    PAPER_GRID,
    SEARCH_SPACE,
    EmbeddingConfig,
)
from warmstart.models.neural.sgp.similarity import Trust
from warmstart.models.options import DEPTHS

# `literal` starts from uninformative vectors and `last` learns slowly, so the preset trains for longer.
PAPER = {
    "readout": "last",
    "distill": "literal",
    "newcomer": "sample",
    "trust": "mutual",
    "dropout": 0.3,
    "ssl_weight": 0.0,
    "patience": 40,
    "epochs": 500,
}
PRETRAINING_OPTIONS = ("layers", "readout", "dropout", "trust", "pretrain_learning_rate", "pretrain_l2")


class SGPConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {
        "layers": DEPTHS,
        "pretrain_l2": (3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3),
        "pretrain_learning_rate": SEARCH_SPACE["learning_rate"],
        "dropout": NODE_DROPOUT_SPACE["node_dropout"],
        "components": (2, 4, 6, 8, 10),
        "ssl_weight": (0.0, 0.03, 0.1, 0.3, 1.0),
    }
    paper_grid: ClassVar = PAPER_GRID | {"dropout": DROPOUTS, "components": (2, 4, 6, 8, 10)}

    preset: Literal["default", "paper"] = "default"
    """`paper` follows the text as written; any option that you set overrules it."""
    stages: Literal["all", "pretrain"] = "all"
    """`pretrain` stops after the first stage, which then has the whole width."""
    layers: int = Field(3, ge=1, le=16)
    """Rounds of propagation over the similarity graph."""
    readout: Literal["mean", "last"] = "mean"
    """A user's pre-trained vector: the mean of all layers, or the last one (zero for the friendless)."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Share of users who send nothing in a step of propagation."""
    trust: Trust = "both"
    """On directed data, compare users by whom they trust, by who trusts them, by both, or with directions merged."""
    pretrain_learning_rate: float = Field(0.02, gt=0)
    """Adam's step size in pre-training; `learning_rate` is for fine-tuning."""
    pretrain_l2: float = Field(0.03, ge=0)
    """L2 in pre-training; `l2` is for fine-tuning."""
    distill: Literal["aligned", "literal", "population", "reload"] = "aligned"
    """How the pre-trained vectors are redrawn for fine-tuning."""
    components: int = Field(8, ge=1, le=256)
    """Gaussians in a mixture: the paper's k."""
    ssl_weight: float = Field(0.1, ge=0)
    """Weight of a contrastive loss in fine-tuning, which the paper leaves to future work."""
    newcomer: Literal["fold_in", "sample"] = "fold_in"
    """Place friends as `fold_in` says, or sample coordinates from their pre-trained vectors as the paper does."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, options: dict[str, Any]) -> dict[str, Any]:
        return PAPER | options if options.get("preset") == "paper" else options

    @model_validator(mode="after")
    def _leave_room_for_both_halves(self) -> Self:
        if self.stages == "all" and self.dim < 2:
            raise ValueError("dim must be at least 2, for a pre-trained half and a fresh half")
        return self

    def values_to_try(self, grid: bool) -> Mapping[str, Sequence[Any]]:
        """Where the first stage is the only one, the step size and the L2 to search for are its own."""
        values = dict(super().values_to_try(grid))
        if self.stages == "pretrain" or self.distill == "reload":
            del values["components"]
        if self.stages == "pretrain" or self.preset == "paper":
            values.pop("ssl_weight", None)
        if self.stages == "pretrain":
            values |= {f"pretrain_{name}": values.pop(name) for name in ("learning_rate", "l2")}
        return values

    @property
    def pretrained_width(self) -> int:
        return self.dim if self.stages == "pretrain" else self.dim // 2
