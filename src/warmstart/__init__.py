"""Recommendations for people who have almost no history."""

from importlib import import_module
from typing import TYPE_CHECKING

from warmstart.version import __version__ as __version__

__all__ = [
    "Answer",
    "Dataset",
    "Evaluation",
    "Reason",
    "Recommendation",
    "Recommender",
    "StoreError",
    "Tuning",
    "WarmstartError",
    "WarmstartWarning",
    "datasets",
    "evaluate",
    "fit",
    "load",
    "tune",
]

if TYPE_CHECKING:
    from warmstart import datasets
    from warmstart.data.dataset import Dataset
    from warmstart.errors import StoreError, WarmstartError, WarmstartWarning
    from warmstart.evaluation.comparing import evaluate
    from warmstart.evaluation.results import Evaluation
    from warmstart.evaluation.tuned import Tuning
    from warmstart.evaluation.tuning import tune
    from warmstart.factory import fit, load
    from warmstart.query import Answer, Reason, Recommendation
    from warmstart.recommender import Recommender
else:
    # Loaded on first use, so that the command can handle Ctrl-C before the slow imports begin.
    _HOMES = {
        "Answer": "query",
        "Dataset": "data.dataset",
        "Evaluation": "evaluation.results",
        "Reason": "query",
        "Recommendation": "query",
        "Recommender": "recommender",
        "StoreError": "errors",
        "Tuning": "evaluation.tuned",
        "WarmstartError": "errors",
        "WarmstartWarning": "errors",
        "evaluate": "evaluation.comparing",
        "fit": "factory",
        "load": "factory",
        "tune": "evaluation.tuning",
    }

    def __getattr__(name: str) -> object:
        if name == "datasets":
            return import_module("warmstart.datasets")
        if name not in _HOMES:
            raise AttributeError(f"module 'warmstart' has no attribute {name!r}")
        return getattr(import_module(f"warmstart.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
