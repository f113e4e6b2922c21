"""The table that `evaluate` returns."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warmstart.errors import WarmstartError, require_extra
from warmstart.evaluation import flat
from warmstart.evaluation.presentation import build_report
from warmstart.evaluation.report.document import to_csv
from warmstart.evaluation.report.latex import to_latex
from warmstart.evaluation.summary import EvaluationSummary
from warmstart.persistence.files import FileKind, check_writable, starts_like, write_atomically

if TYPE_CHECKING:
    import pandas as pd

_FORMATS = {".txt": "table", ".json": "json", ".csv": "csv", ".tex": "latex", ".html": "html", ".htm": "html"}
_STARTS = {
    "table": rb"[\d,]+ users, [\d,]+ items, ",
    "json": rb'\{\s*"written_by": "[^"]*",\s*"protocol"',
    "csv": rb"model,scenario,users,",
    "latex": rb"% Needs .usepackage\{booktabs,longtable\}",
    "html": rb".*<title>warmstart evaluation",
}
_RESULTS = FileKind("the results", starts_like(b"|".join(_STARTS.values())))


class Evaluation:
    """How each model did in each scenario. Print it, or convert it. Get one from `evaluate`."""

    def __init__(self, summary: EvaluationSummary) -> None:
        self._summary = summary

    @property
    def failures(self) -> dict[str, str]:
        """Why each model that has no results failed."""
        return dict(self._summary.failures)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as the command prints it in JSON."""
        return asdict(self._summary)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each model and scenario, and the columns of the CSV."""
        try:
            import pandas as pd
        except ImportError:
            raise WarmstartError("to_frame needs pandas. Run `pip install pandas`, or use to_dict.") from None
        return pd.DataFrame(flat.rows(self._summary), columns=flat.columns(self._summary))

    def to_csv(self) -> str:
        """A row for each model and scenario."""
        return to_csv(flat.columns(self._summary), flat.rows(self._summary))

    def to_latex(self) -> str:
        """Tables for a document that loads booktabs and longtable."""
        return to_latex(build_report(self._summary, "latex"))

    def to_html(self) -> str:
        """A report with plots that needs no other file. Needs the `studies` extra."""
        _require_report()
        from warmstart.evaluation.report.html import to_html

        return to_html(build_report(self._summary, "html"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file atomically, in the format that its name ends in: .txt, .json, .csv, .tex or .html."""
        write_results(self, Path(path), format_of(Path(path)))

    def __str__(self) -> str:
        return build_report(self._summary, "text").to_text()

    __repr__ = __str__


def render(evaluation: Evaluation, form: str) -> str:
    """Return the whole text of a file, with its last line end."""
    return {
        "table": lambda: f"{evaluation}\n",
        "json": lambda: f"{json.dumps(evaluation.to_dict(), indent=2, allow_nan=False)}\n",
        "csv": evaluation.to_csv,
        "latex": evaluation.to_latex,
        "html": evaluation.to_html,
    }[form]()


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise WarmstartError(f"cannot tell a format from the name {path}. End it in one of {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]


def check_output(path: Path, form: str) -> None:
    if form == "html":
        _require_report()
    check_writable(path, _RESULTS)


def write_results(evaluation: Evaluation, path: Path, form: str) -> None:
    write_atomically(path, render(evaluation, form).encode(errors="backslashreplace"), _RESULTS)


def _require_report() -> None:
    require_extra("studies", "the HTML report", "jinja2", "matplotlib")
