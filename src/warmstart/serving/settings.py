from pathlib import Path

from pydantic import BaseModel

KEY_VARIABLE = "WARMSTART_API_KEY"
# Workers are spawned, and get their settings through this.
SETTINGS_VARIABLE = "WARMSTART_WORKER_SETTINGS"


class Settings(BaseModel, frozen=True):
    path: Path
    own_model: str | None
    store: str
    key: str | None
    hosts: list[str]
    """Names by which a keyless service may be reached, besides `localhost` and addresses."""
    page: bool
    user_search: bool
    folder: Path = Path()
    """Private to this service: the copies of the model, and the metrics."""
