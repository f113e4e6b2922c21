from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from warmstart.models.base import Config
from warmstart.models.options import L2, Epochs, LearningRate, Negatives, Patience, Width

HEADS = 4
# Beyond this, a batch of trees no longer fits in a few gigabytes.
MAX_LEAVES = 5000
# Sigmoids are positive, so the sum of an item's coordinates acts as the bias that an encoded item lacks.
ENCODED_DEFAULTS = {"activation": "sigmoid", "learning_rate": 0.001}
PRETRAINING_OPTIONS = (
    *("backbone", "variant", "teacher", "teacher_l2", "dim", "layers", "shots", "fanout"),
    *("user_threshold", "item_threshold", "pretrain_learning_rate", "sampler_learning_rate", "soft_update"),
)


class PTGNNConfig(Config):
    search_space: ClassVar = {
        "learning_rate": (1e-5, 3e-5, 0.0001, 0.0002, 0.0004, 0.001, 0.003, 0.01, 0.03),
        "l2": (0.0, 0.001, 0.005, 0.02, 0.06),
        "teacher_l2": (0.015, 0.03, 0.06, 0.1, 0.2),
        "layers": (1, 2, 3),
        "variant": ("basic", "meta", "nsampler", "full"),
    }

    backbone: Literal["graphsage", "gat", "fastgcn", "fbne", "lightgcn"] = "graphsage"
    """How neighbours are drawn and aggregated."""
    variant: Literal["plain", "basic", "meta", "nsampler", "full"] = "basic"
    """`plain` fine-tunes; `basic` pre-trains; `meta` adds the meta learner, `nsampler` the sampler, `full` both."""
    stages: Literal["all", "pretrain", "teacher"] = "all"
    """Stop after pre-training, or after the teacher, which at `layers=1` leaves the mean of a node's neighbours."""
    teacher: Literal["ncf", "sgp"] = "ncf"
    """The model whose vectors are the ground truth."""
    teacher_l2: float = Field(0.06, ge=0)
    """The `l2` of the NCF teacher."""
    dim: Width = 64
    layers: int = Field(2, ge=1, le=4)
    """The depth of a tree."""
    shots: int = Field(3, ge=1, le=50)
    """K: the neighbours that a target keeps in pre-training."""
    fanout: int = Field(3, ge=1, le=50)
    """The neighbours drawn for each node below the target."""
    user_threshold: int = Field(20, ge=1)
    """Users with this many items are well observed, and so are targets of pre-training."""
    item_threshold: int = Field(15, ge=1)
    """Items with this many users are well observed."""
    item_vectors: Literal["learned", "encoded"] = "learned"
    """A vector and a bias for each trained item, or the paper's encoding, which ignores `l2` and `negatives`."""
    activation: Literal["tanh", "sigmoid"] = "tanh"
    """The sigma of the score. With `item_vectors=encoded` the defaults are `sigmoid` and a `learning_rate` of 0.001."""
    item_users: int = Field(16, ge=1, le=50)
    """An item is encoded from at most this many of its users, in fine-tuning and in answering."""
    epochs: Epochs = 200
    patience: Patience = 15
    pretrain_learning_rate: float = Field(0.001, gt=0)
    """Adam's step size in pre-training; `learning_rate` is for fine-tuning."""
    sampler_learning_rate: float = Field(0.02, gt=0)
    """Adam's step size in the sampler's own stage, which must change a decision before its patience ends."""
    learning_rate: LearningRate = 0.0004
    l2: L2 = 0.005
    negatives: Negatives = 64
    soft_update: float = Field(0.05, ge=0, le=1)
    """Lambda: the share of each epoch's change that the joint stage keeps."""

    def values_to_try(self, grid: bool) -> Mapping[str, Sequence[Any]]:
        unused = {
            "teacher_l2": self.teacher == "sgp",
            "learning_rate": self.stages != "all",
            "l2": self.stages != "all" or self.item_vectors == "encoded",
        }
        values = {name: each for name, each in self.search_space.items() if not unused.get(name)}
        # The meta learner and the sampler act below the first hop, so they need a depth of 2 or more.
        return values if self.variant in ("plain", "basic") else values | {"layers": (2, 3)}

    @property
    def pretrains(self) -> bool:
        return self.variant != "plain"

    @property
    def has_meta_learner(self) -> bool:
        return self.variant in ("meta", "full") and self.layers > 1

    @property
    def has_sampler(self) -> bool:
        return self.variant in ("nsampler", "full") and self.layers > 1

    @model_validator(mode="before")
    @classmethod
    def _match_defaults_to_item_vectors(cls, options: dict[str, Any]) -> dict[str, Any]:
        return ENCODED_DEFAULTS | options if options.get("item_vectors") == "encoded" else options

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.has_meta_learner and self.dim % HEADS:
            raise ValueError(f"the meta learner has {HEADS} heads, so set dim to a multiple of {HEADS}")
        if self.teacher == "sgp" and self.dim < 2:
            raise ValueError("SGP's vectors have two halves, so set dim to 2 or more")
        if (leaves := self.shots * self.fanout ** (self.layers - 1)) > MAX_LEAVES:
            raise ValueError(
                f"a tree would have {leaves:,} leaves, and the limit is {MAX_LEAVES:,}. Lower fanout, layers or shots"
            )
        return self
