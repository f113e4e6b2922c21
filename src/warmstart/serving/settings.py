from pathlib import Path

from pydantic import BaseModel, Field

from warmstart.persistence.location import Location

KEY_VARIABLE = "WARMSTART_API_KEY"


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
    folder: Path = Path()
    """Private to this service: the copies of the model, and the metrics."""
