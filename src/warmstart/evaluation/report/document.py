"""What a report holds, whatever its format, and its text and CSV forms."""

import csv
import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from warmstart.text import format_table, inert, printable

ARROWS = {1: "▲", 0: "", -1: "▼"}
_FLAG_NOTES = {
    "reconstruction": "Reconstruction: rebuilt from an outline, without its paper.",
    "epoch cap": "Epoch cap: with some seed, training ended before early stopping did. Raise epochs.",
    "shuffled graph": "Shuffled graph: everyone has as many friends, but others. It is marked against the same model "
    "on the real graph, so ▼ means that the graph helps.",
}


class ChartSeries(NamedTuple):
    """A series is one bar, one line, or one set of points."""

    label: str
    values: Sequence[Any]
    """They are a bar's one mean, a line's means, the values of each box, or the (x, y) of each point."""
    margins: Sequence[float] | None = None
    colour: int = 0
    faint: bool = False
    note: str = ""
    """It is written on a bar."""


class Chart(NamedTuple):
    kind: Literal["bars", "lines", "boxes", "points"]
    panels: Mapping[str, Sequence[ChartSeries]]
    ticks: Sequence[str] = ()
    """They name the positions of lines and boxes."""
    same_scale: bool = True


class ReportSection(NamedTuple):
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    """A row of one cell is the heading of the rows below it."""
    title: str = ""
    caption: str = ""
    chart: Chart | None = None
    """Only the HTML shows the chart and the title."""


@dataclass(frozen=True)
class Report:
    title: str
    lead: Sequence[str]
    sections: Sequence[ReportSection]
    notes: Sequence[str] = ()
    flags: Collection[str] = ()
    """The notes explain each of these, such as `epoch cap`."""
    failures: Mapping[str, str] = field(default_factory=dict)

    @property
    def footnotes(self) -> list[str]:
        explained = [note for flag, note in _FLAG_NOTES.items() if flag in self.flags]
        return [*self.notes, *explained, *(f"FAILED {label}: {reason}" for label, reason in self.failures.items())]

    def to_text(self) -> str:
        lead, footnotes = ("\n".join(map(printable, lines)) for lines in (self.lead, self.footnotes))
        return "\n\n".join(filter(None, [lead, *map(_table_text, self.sections), footnotes]))


def flagged(text: str, flags: Iterable[str]) -> str:
    return f"{text} ({shown})" if (shown := ", ".join(flags)) else text


def options_text(options: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in options.items())


def to_csv(header: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, header, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({key: inert(printable(each)) if isinstance(each, str) else each for key, each in row.items()})
    return buffer.getvalue()


def _table_text(section: ReportSection) -> str:
    header, rows = section.header, section.rows
    if any(len(row) == 1 for row in rows):
        header, rows = ["", *header[1:]], [[f"  {first}", *rest] if rest else [first] for first, *rest in rows]
    return f"{printable(section.caption)}\n" * bool(section.caption) + format_table(header, rows)
