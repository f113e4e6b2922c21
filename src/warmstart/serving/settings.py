import re
from pathlib import Path

from pydantic import BaseModel, Field

from warmstart.errors import WarmstartError
from warmstart.persistence.location import Location

KEY_VARIABLE = "WARMSTART_API_KEY"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class RefitPolicy(BaseModel, frozen=True):
    is_on: bool = True
    seconds: float | None = None
    """Without it, the data's growth and age decide."""

    @classmethod
    def parse(cls, text: str) -> "RefitPolicy":
        if (word := text.strip().lower()) in ("auto", "off"):
            return cls(is_on=word == "auto")
        if not (interval := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", word)) or not float(interval[1]):
            raise WarmstartError(f"--refit takes auto, off or an interval such as 30m, 6h or 1d, not {text!r}.")
        return cls(seconds=float(interval[1]) * _UNITS[interval[2]])


class ServiceSettings(BaseModel, frozen=True):
    path: Path
    own_model: str | None
    store: Location = Location()
    """Known once the first process has opened it, as is its identity."""
    store_id: str = ""
    key: str | None = Field(repr=False)
    hosts: list[str]
    """Names by which a keyless service may be reached, besides `localhost` and addresses."""
    page: bool
    user_search: bool
    refit: RefitPolicy | None = None
    """It is None where the model's origin decides."""
    holdout: float = 0.0
    root_path: str = ""
    """A proxy serves the routes under this prefix."""
    folder: Path = Path()
    """Private to this service: the copies of the model, and the metrics."""
