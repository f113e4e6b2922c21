"""Running one study, from its arguments to its files."""

import json
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from warmstart.compute.workers import Workers
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, require_extra, warn
from warmstart.evaluation.checks import check_device, distinct
from warmstart.evaluation.configfile import ConfigFile
from warmstart.evaluation.runner import ExperimentRunner
from warmstart.evaluation.specs import parse_models
from warmstart.models.fitting import checked_seed
from warmstart.models.registry import MODELS
from warmstart.studies.budgets import BUDGETS
from warmstart.studies.context import StudyContext
from warmstart.studies.folder import MANIFEST, open_folder, write_text
from warmstart.studies.registry import find_study
from warmstart.studies.report import build_report, csv_files
from warmstart.studies.summary import Json, summarise

SUFFIXES = (".html", ".json", ".csv", "-claims.csv", "-points.csv")


class StudyRequest:
    """It checks the arguments of `warmstart study`, which needs no data, and then runs them."""

    def __init__(
        self,
        name: str,
        out: Path,
        budget_name: str,
        trials: int | None,
        seeds: Sequence[int],
        options: Mapping[str, Any],
        config: Path | None,
        to_tune: Sequence[str],
        more_models: Sequence[str],
        device: str,
    ) -> None:
        find_study(name)
        require_extra("neural,studies", "a study", "torch", "jinja2", "matplotlib", "optuna", "pyarrow")
        if trials is not None and config is not None and not to_tune:
            raise WarmstartError("with --config nothing is tuned. Leave it or --trials out, or give --tune.")
        if to_tune and config is None:
            raise WarmstartError("without --config every row is tuned. Give it, or leave --tune out.")
        if more_models and name != "sgp-main":
            raise WarmstartError("--model adds rows to sgp-main alone. Leave it out.")
        budget = BUDGETS[budget_name]
        budget = replace(
            budget, trials=budget.trials if trials is None else trials, options={**budget.options, **options}
        )
        if seeds:
            chosen = distinct(seeds, "seeds", checked_seed)
            budget = replace(budget, seeds=chosen, spread_seeds=chosen)
        parse_models(dict.fromkeys([*MODELS, *more_models, *to_tune]), options)
        check_device(device)
        self.name, self.out, self.budget, self.more_models, self.device = name, out, budget, more_models, device
        self.config, self.to_tune = None if config is None else ConfigFile.read(config), to_tune
        self.files = [out / f"{name}{suffix}" for suffix in SUFFIXES]

    def run(self, data: Dataset, synthetic: bool, workers: Workers) -> Json:
        # Jinja and Matplotlib are optional dependencies.
        from warmstart.evaluation.report.html import to_html

        if self.name.startswith("sgp") and not data.friends.nnz:
            raise WarmstartError("the SGP studies need friendships. Give --friends.")
        if not (self.out / MANIFEST).exists() and (taken := [path for path in self.files if path.exists()]):
            raise WarmstartError(f"{taken[0]} is no study's, and would be lost. Choose another folder.")
        options = {name: str(value) for name, value in self.budget.options.items()}
        cache = open_folder(self.out, data, {"options": options, "grid": self.budget.grid})
        runner = ExperimentRunner(workers, True, cache)
        study = StudyContext(
            data, self.out, self.budget, self.config, self.to_tune, self.more_models, self.device, runner
        )
        findings = pkgutil.resolve_name(f"warmstart.studies.{find_study(self.name).function}")(study)
        if unused := set(self.to_tune) - {each.runs.model.label for each in study.measured}:
            warn(f"--tune names no row of {self.name} in {'; '.join(sorted(unused))}. Spell it as the report does.")
        summary = summarise(self.name, study, findings, synthetic)
        page = to_html(build_report(summary, findings))
        texts = page, f"{json.dumps(summary, indent=1)}\n", *csv_files(summary, findings)
        for path, text in zip(self.files, texts, strict=False):
            write_text(path, text)
        return summary
