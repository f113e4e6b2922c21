"""The table that `tune` returns."""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any

from warmstart.evaluation.configfile import ConfigFile, Search
from warmstart.text import format_table, printable


class Tuning:
    """The best options that were found for each model. Print it, or pass it to `evaluate`. Get one from `tune`."""

    def __init__(self, config: ConfigFile) -> None:
        self._config = config

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        """By model, best model first: `ws.fit(data, "mf", **tuning.options["mf"])`."""
        return deepcopy(self._config.tuned())

    @property
    def failures(self) -> dict[str, str]:
        """Why each model that has no options failed."""
        return {label: search.error for label, search in self._config.models.items() if search.error is not None}

    def to_dict(self) -> dict[str, Any]:
        """Every trial, as the config file holds it."""
        return self._config.to_dict()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the config file, atomically."""
        self._config.write(Path(path))

    def __str__(self) -> str:
        config = self._config
        rows = [_row(label, search) for label, search in config.models.items()]
        lines = [
            f"Validation {config.metric} under protocol {config.protocol}, seed {config.seed}. "
            "The best of several trials flatters a model: report what evaluate gives.\n",
            format_table(("model", "trials", "failed", "defaults", "best", "options"), rows),
            *(printable(f"FAILED {label}: {reason}") for label, reason in self.failures.items()),
        ]
        return "\n".join(lines)

    __repr__ = __str__


def _row(label: str, search: Search) -> tuple[object, ...]:
    def figure(score: float | None) -> str:
        return "-" if score is None else f"{score:.4f}"

    return (
        label + " (reconstruction)" * search.reconstruction,
        len(search.trials),
        sum(trial.score is None for trial in search.trials),
        figure(search.trials[0].score if search.trials else None),
        figure(search.score) + " (epoch cap)" * search.hit_cap,
        " ".join(f"{name}={value}" for name, value in search.options.items()) or "-",
    )
