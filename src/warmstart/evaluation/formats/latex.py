"""Tables for a paper. They are long tables, since sixteen scenarios of several models pass a page."""

from warmstart.evaluation.formats import wording
from warmstart.evaluation.summary import Summary
from warmstart.text import printable

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    # After a line break, a bracket or a star would be read as its argument.
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$", "▲": r"$^\uparrow$", "▼": r"$^\downarrow$"}
)


def render(summary: Summary) -> str:
    lines = [r"% Needs \usepackage{booktabs,longtable}.", r"\begingroup\scriptsize\setlength{\tabcolsep}{3pt}"]
    for metrics in summary.tables.values():
        lines += _table(summary, metrics)
    times = "; ".join(f"{name} {seconds}" for name, seconds in wording.fit_times(summary).items())
    notes = [f"{summary.data}.", *([f"Fit time: {times}."] if times else []), *wording.footnotes(summary)]
    lines += [rf"\noindent {_escape(note)}\par" for note in notes]
    return "\n".join([*lines, r"\endgroup", ""])


def _table(summary: Summary, metrics: list[str]) -> list[str]:
    header = ["model", *wording.header(summary, metrics)]
    lines = [
        rf"\begin{{longtable}}{{{'l' * len(header)}}}",
        rf"\caption{{{_escape(wording.title(summary))}}} \\",
        r"\toprule",
        _line(header),
        r"\endfirsthead",
        r"\toprule",
        _line(header),
        r"\endhead",
    ]
    for cells in summary.scenarios.values():
        lines += [
            r"\midrule",
            rf"\multicolumn{{{len(header)}}}{{l}}{{\emph{{{_escape(wording.heading(cells[0]))}}}}} \\",
        ]
        lines += [_line([wording.name(cell), *wording.figures(summary, cell, metrics)]) for cell in cells]
    return [*lines, r"\bottomrule", r"\end{longtable}"]


def _line(cells: list[str]) -> str:
    return " & ".join(map(_escape, cells)) + r" \\"


def _escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)
