"""The table for a terminal."""

from warmstart.evaluation.formats import wording
from warmstart.evaluation.summary import Summary
from warmstart.text import format_table, printable


def render(summary: Summary) -> str:
    parts = [f"{summary.data}.\n{wording.title(summary)}"]
    if summary.results:
        parts += [_table(summary, metrics) for metrics in summary.tables.values()]
        parts.append(format_table(("model", "fit time"), wording.fit_times(summary).items()))
    return "\n\n".join([*parts, "\n".join(map(printable, wording.footnotes(summary)))])


def _table(summary: Summary, metrics: list[str]) -> str:
    rows = []
    for cells in summary.scenarios.values():
        rows.append([wording.heading(cells[0])])
        rows += [[f"  {wording.name(cell)}", *wording.figures(summary, cell, metrics)] for cell in cells]
    return format_table(["", *wording.header(summary, metrics)], rows)
