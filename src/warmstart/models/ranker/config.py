from typing import ClassVar, Literal, NamedTuple

from pydantic import Field, field_validator

from warmstart.errors import unknown_name
from warmstart.models.base import Config

PARTS = (
    *("latent", "weights", "attributes", "profiles", "types", "dislikes"),
    *("times", "trends", "sequence", "repeats", "network", "trees"),
)


class QualityPreset(NamedTuple):
    episodes: int
    rounds: int
    """A user is sampled up to this many times, where there are too few users to fill the episodes."""
    dim: int
    networks: int
    trees: int


MOST_TREES = 100
PRESETS = {"fast": (10_000, 1, 48, 1, 0), "good": (33_000, 2, 96, 1, 0), "best": (150_000, 5, 128, 3, MOST_TREES)}


class RankerConfig(Config):
    search_space: ClassVar = {"epochs": (4, 6, 10), "shortlist": (100, 170, 300), "neighbours": (75, 150, 300)}

    quality: Literal["fast", "good", "best"] = "good"
    """How many episodes are sampled, how wide the latent vectors are, and how many networks are averaged."""
    episodes: int = Field(0, ge=0)
    """The most episodes to learn from. At 0, `quality` decides."""
    neighbours: int = Field(150, ge=2, le=5000)
    """How many users each source of neighbours proposes."""
    shortlist: int = Field(170, ge=10, le=5000)
    """How many candidate items the neighbours propose. Latent factors and popularity add half as many again."""
    epochs: int = Field(6, ge=1)
    """Passes of each network over its episodes."""
    trees: int = Field(0, ge=0)
    """The cap on LambdaMART's trees. At 0 there are 100 under `quality=best` or without the network, or else none."""
    text_model: str = ""
    """A sentence encoder in ONNX form for the items' text: its name on the Hugging Face hub, or its folder."""
    without: str = Field("", description=f"Parts to leave out, with + between them: {', '.join(PARTS)}.")

    @property
    def preset(self) -> QualityPreset:
        preset = QualityPreset(*PRESETS[self.quality])
        trees = self.trees or (preset.trees if self.has("network") else MOST_TREES)
        return preset._replace(episodes=self.episodes or preset.episodes, trees=trees * self.has("trees"))

    def has(self, part: str) -> bool:
        return part not in self.without.split("+")

    @field_validator("without")
    @classmethod
    def _check_parts(cls, text: str) -> str:
        for part in filter(None, text.split("+")):
            if part not in PARTS:
                raise ValueError(unknown_name("part", part, PARTS))
        return text
