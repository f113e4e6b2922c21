"""The table that `tune` returns."""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any

from warmstart.evaluation.configfile import ConfigFile, ModelSearch
from warmstart.evaluation.report.document import Report, ReportSection, options_text


class Tuning:
    """The best options that were found for each model. Print it, or pass it to `evaluate`. Get one from `tune`."""

    file: ConfigFile
    """Internal. It is what the config file holds."""

    def __init__(self, file: ConfigFile) -> None:
        self.file = file

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        """By model, best model first: `ws.fit(data, "mf", **tuning.options["mf"])`."""
        return deepcopy(self.file.tuned())

    @property
    def failures(self) -> dict[str, str]:
        """Why each model that has no options failed."""
        return {label: search.error for label, search in self.file.models.items() if search.error is not None}

    def to_dict(self) -> dict[str, Any]:
        """Every trial, as the config file holds it."""
        return self.file.to_dict()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the config file, atomically."""
        self.file.write(Path(path))

    def __str__(self) -> str:
        file, header = self.file, ("model", "trials", "failed", "defaults", "best", "options")
        lead = (
            f"Validation {file.metric} under protocol {file.protocol}, seed {file.seed}"
            f"{', with the privacy limits' * file.privacy_limits}. "
            "The best of several trials flatters a model: report what evaluate gives."
        )
        table = ReportSection(header, [_row(label, search) for label, search in file.models.items()])
        return Report("tuning", [lead], [table], failures=self.failures).to_text()

    __repr__ = __str__


def _row(label: str, search: ModelSearch) -> tuple[str, ...]:
    def figure(score: float | None) -> str:
        return "-" if score is None else f"{score:.4f}"

    return (
        label + " (reconstruction)" * search.reconstruction,
        str(len(search.trials)),
        str(sum(trial.score is None for trial in search.trials)),
        figure(search.trials[0].score if search.trials else None),
        figure(search.score) + " (epoch cap)" * search.hit_cap,
        options_text(search.options) or "-",
    )
