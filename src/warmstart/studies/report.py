"""A study as a report, and its numbers as CSV."""

from collections.abc import Iterator
from math import nan

from warmstart.evaluation.report.document import (
    ARROWS,
    Chart,
    ChartSeries,
    Report,
    ReportSection,
    flagged,
    options_text,
    to_csv,
)
from warmstart.studies.findings import FEWEST_USERS, Findings, StudyTable
from warmstart.studies.summary import Json

_CLAIM_HEADER = ("claim", "the paper's", "ours, with its 95% interval", "verdict")
_MODEL_HEADER = ("model", "protocol", "trials", "seeds", "validation", "options")
_POINTS_TITLE = "t-SNE of the users, with three anchors, their friends and their hidden items"


def build_report(summary: Json, findings: Findings | None = None) -> Report:
    """With the `findings` it is the whole page, which also has the charts and the models' options."""
    claims = ReportSection(_CLAIM_HEADER, [*map(claim_row, summary["claims"])], "The paper's claims")
    tables, lead = [*map(_table, summary["tables"])], [f"{summary['title']}. {summary['data']}."]
    sections, notes = [*tables, claims], [*summary["notes"], *_legend(summary)]
    if findings is not None:
        charts = map(_chart, findings.tables, summary["tables"])
        sections = [
            claims,
            *[ReportSection(title=_POINTS_TITLE, chart=Chart("points", findings.points))] * bool(findings.points),
            *(table._replace(chart=chart) for table, chart in zip(tables, charts, strict=True)),
            ReportSection(_MODEL_HEADER, [*map(_model_row, summary["models"])], "Models"),
        ]
        lead.append(f"The budget is {summary['budget']}.")
        notes += dict.fromkeys(f"Run with {each}." for model in summary["models"] for each in model["run_with"])
    flags = {flag for table in summary["tables"] for cell in table["cells"] for flag in cell["marks"]}
    return Report(f"study: {summary['study']}", lead, sections, notes, flags, summary["failures"])


def csv_files(summary: Json, findings: Findings) -> Iterator[str]:
    """Yield the cells, the claims and, where there is a t-SNE plot, its points."""
    cells = [
        {"table": table["title"], "against": table["against"]} | cell
        for table in summary["tables"]
        for cell in table["cells"]
    ]
    points = [
        {"model": model, "kind": each.label, "anchor": each.colour, "x": round(x, 2), "y": round(y, 2)}
        for model, sets in findings.points.items()
        for each in sets
        for x, y in each.values
    ]
    for rows in (cells, summary["claims"], *filter(None, [points])):
        flat = ({key: "; ".join(map(str, v)) if isinstance(v, list) else v for key, v in row.items()} for row in rows)
        yield to_csv(list(rows[0]) if rows else [], flat)


def _by_row(table: Json) -> dict[str, list[Json]]:
    rows: dict[str, list[Json]] = {}
    for cell in table["cells"]:
        rows.setdefault(cell["row"], []).append(cell)
    return rows


def _table(table: Json) -> ReportSection:
    rows = []
    for row, cells in _by_row(table).items():
        # A flag that only some cells of a row have stays with them.
        common = set.intersection(*(set(cell["marks"]) for cell in cells))
        figures = (flagged(_figure(cell), sorted(set(cell["marks"]) - common)) for cell in cells)
        rows.append([flagged(row, sorted(common)), *figures])
    header = ["", *(f"{cell['column']} (n = {cell['users']:,})" for cell in cells)]
    against = "" if table["against"] is None else f", against {table['against']}"
    return ReportSection(header, rows, table["title"], f"{table['title']}{against}. {table['note']}".strip())


def _chart(table: StudyTable, figures: Json) -> Chart:
    def series(label: str, cells: list[Json], colour: int) -> ChartSeries:
        means = [nan if cell["mean"] is None else cell["mean"] for cell in cells]
        return ChartSeries(label, means, [_margin(cell) or 0 for cell in cells], colour)

    rows = _by_row(figures)
    columns = [cell["column"] for cell in next(iter(rows.values()))]
    if table.chart == "boxes":
        panels = {row: [ChartSeries(row, [cell["by_seed"] for cell in cells])] for row, cells in rows.items()}
    elif table.chart == "lines":
        panels = {"": [series(row, cells, colour) for colour, (row, cells) in enumerate(rows.items())]}
    else:
        panels = {
            column: [series(row, [cells[index]], int(row == table.against)) for row, cells in rows.items()]
            for index, column in enumerate(columns)
        }
    return Chart(table.chart, panels, columns, same_scale=False)


def _margin(cell: Json) -> float | None:
    return None if cell["mean_high"] is None else cell["mean_high"] - cell["mean"]


def _figure(cell: Json) -> str:
    parts = [
        "-" if cell["mean"] is None else f"{cell['mean']:.4f}",
        cell["mean_high"] is not None and f"±{_margin(cell):.4f}",
        cell["seed_sd"] is not None and f"sd {cell['seed_sd']:.4f}",
        cell["gain"] is not None and f"{cell['gain']:+.1%}{ARROWS[cell['sign']]}",
    ]
    return " ".join(part for part in parts if part)


def claim_row(claim: Json) -> tuple[str, ...]:
    ours = "-" if claim["gain"] is None else f"{claim['gain']:+.1%}"
    if claim["gain_low"] is not None:
        ours += f" ({claim['gain_low']:+.1%} to {claim['gain_high']:+.1%})"
    return claim["claim"], claim["paper"], ours, flagged(claim["verdict"], claim["marks"])


def _model_row(model: Json) -> tuple[str, ...]:
    protocol = model["protocol"] + (f", {model['dropped']:.0%} of ties dropped" if model.get("dropped") else "")
    validation = "-" if model["validation"] is None else f"{model['validation']:.4f}"
    seeds = " ".join(map(str, model["seeds"]))
    return model["model"], protocol, str(model["trials"]), seeds, validation, options_text(model["options"])


def _legend(summary: Json) -> list[str]:
    return [
        "±: 95% interval, from the spread between the n users or items and between seeds. Those vary the training and "
        f"keep to the split of seed {summary['split_seed']}. sd: the standard deviation between them.",
        "A percentage is the gain over the row that a table is tested against. ▲ ▼: significantly above or below it "
        f"(paired t-test over users and seeds, Holm-Bonferroni within a column, p < {summary['alpha']:g}).",
        f"A claim is unclear where its interval includes zero. Under {FEWEST_USERS} users get no verdict and no mark.",
    ]
