"""What a model written outside this package needs. `docs/reference/architecture.md` has an example."""

from warmstart.data.batch import QueryBatch, Request
from warmstart.models.base import Config, Model
from warmstart.training.run import Run

__all__ = ["Config", "Model", "QueryBatch", "Request", "Run"]
