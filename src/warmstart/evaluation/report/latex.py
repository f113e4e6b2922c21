"""Tables for a paper. They are long tables, since sixteen scenarios of several models pass a page."""

from collections.abc import Sequence

from warmstart.evaluation.report.document import Report
from warmstart.text import printable

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    # After a line break, a bracket or a star would be read as its argument.
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$", "▲": r"$^\uparrow$", "▼": r"$^\downarrow$"}
)


def to_latex(report: Report) -> str:
    """The last line of the report's lead is each table's caption, and the others join the notes."""
    *about, caption = report.lead
    lines = [r"% Needs \usepackage{booktabs,longtable}.", r"\begingroup\scriptsize\setlength{\tabcolsep}{3pt}"]
    for header, rows, *_ in report.sections:
        lines += [rf"\begin{{longtable}}{{{'l' * len(header)}}}", rf"\caption{{{_escape(caption)}}} \\"]
        lines += [r"\toprule", _line(header), r"\endfirsthead", r"\toprule", _line(header), r"\endhead"]
        for row in rows:
            heading = rf"\multicolumn{{{len(header)}}}{{l}}{{\emph{{{_escape(row[0])}}}}} \\"
            lines += [r"\midrule", heading] if len(row) == 1 else [_line(row)]
        lines += [r"\bottomrule", r"\end{longtable}"]
    lines += [rf"\noindent {_escape(note)}\par" for note in (*about, *report.footnotes)]
    return "\n".join([*lines, r"\endgroup", ""])


def _line(cells: Sequence[str]) -> str:
    return " & ".join(map(_escape, cells)) + r" \\"


def _escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)
