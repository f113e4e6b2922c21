"""One study from its request to its files."""

import json
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from warmstart.compute.workers import Workers
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, require_extra
from warmstart.evaluation.checks import check_device, distinct
from warmstart.evaluation.configfile import ConfigFile
from warmstart.evaluation.entrants import enter
from warmstart.models.fitting import checked_seed, digest_of
from warmstart.models.registry import MODELS
from warmstart.studies.budgets import BUDGETS, Budget
from warmstart.studies.catalogue import find_study
from warmstart.studies.folder import MANIFEST, Folder
from warmstart.studies.lab import Lab
from warmstart.studies.record import Record, describe

SUFFIXES = (".html", ".json", ".csv", "-claims.csv", "-points.csv")


@dataclass(frozen=True)
class StudyPlan:
    """What a study was asked for. It can be checked before any data is read."""

    name: str
    out: Path
    budget: Budget
    options: dict[str, Any]
    config: ConfigFile | None
    more_models: Sequence[str]
    device: str

    @classmethod
    def check(
        cls,
        name: str,
        out: Path,
        budget_name: str,
        trials: int | None,
        seeds: Sequence[int],
        options: Mapping[str, Any],
        config: Path | None,
        more_models: Sequence[str],
        device: str,
    ) -> Self:
        find_study(name)
        require_extra("neural,studies", "a study", "torch", "jinja2", "matplotlib", "optuna")
        budget = BUDGETS[budget_name]
        if trials is not None and config is not None:
            raise WarmstartError("with --config nothing is tuned. Leave it or --trials out.")
        if more_models and name != "sgp-main":
            raise WarmstartError("--model adds rows to sgp-main alone. Leave it out.")
        if trials is not None:
            budget = replace(budget, trials=trials)
        if seeds:
            chosen = distinct(seeds, "seeds", checked_seed)
            budget = replace(budget, seeds=chosen, spread_seeds=chosen)
        enter(dict.fromkeys([*MODELS, *more_models]), options)
        check_device(device)
        file = None if config is None else ConfigFile.read(config)
        return cls(name, out, budget, {**budget.options, **options}, file, more_models, device)

    @property
    def files(self) -> list[Path]:
        return [self.out / f"{self.name}{suffix}" for suffix in SUFFIXES]

    def run(self, data: Dataset, synthetic: bool, workers: Workers) -> Record:
        from warmstart.studies import report

        if self.name.startswith("sgp") and not data.friends.nnz:
            raise WarmstartError("the SGP studies need friendships. Give --friends.")
        if not (self.out / MANIFEST).exists() and (taken := [path for path in self.files if path.exists()]):
            raise WarmstartError(f"{taken[0]} is no study's, and would be lost. Choose another folder.")
        options = {name: str(value) for name, value in self.options.items()}
        folder = Folder(self.out, {"data": digest_of(data), "options": options, "grid": self.budget.grid})
        lab = Lab(data, folder, self.budget, self.options, self.config, self.more_models, self.device, workers)
        findings = pkgutil.resolve_name(f"warmstart.studies.{find_study(self.name).function}")(lab)
        record = describe(self.name, lab, findings, synthetic)
        texts = report.html(record, findings), f"{json.dumps(record, indent=1)}\n", *report.csvs(record, findings)
        for path, text in zip(self.files, texts, strict=False):
            folder.write(path.name, text)
        return record
