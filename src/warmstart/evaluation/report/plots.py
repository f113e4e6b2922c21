"""Drawing a report's charts. Matplotlib's global state is left alone."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from warmstart.evaluation.report.document import Chart, ChartSeries
from warmstart.text import printable

COLUMNS, LONGEST_LABEL = 4, 70
# A dollar sign in a model's name is not mathematics, and the same results give the same file. Text stays text, so the
# reader's fonts draw the glyphs that Matplotlib's lack.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "svg.hashsalt": "warmstart",
    "svg.fonttype": "none",
}
_MARKERS = {"anchor": ("o", 90), "friend": ("^", 55), "item": ("*", 190)}


def to_svg(chart: Chart) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(layout="constrained")
        {"bars": _bars, "lines": _lines, "boxes": _boxes, "points": _points}[chart.kind](figure, chart)
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def _bars(figure: Figure, chart: Chart) -> None:
    count = max(map(len, chart.panels.values()))
    for axes, bars in _panels(figure, chart, width=2.6, height=0.7 + 0.23 * count, share=(chart.same_scale, True)):
        for place, bar in enumerate(bars):
            axes.barh(place, bar.values, xerr=bar.margins, color=_colour(bar), alpha=0.4 if bar.faint else 1)
            if bar.note:
                axes.annotate(bar.note, (0, place), (2, 0), textcoords="offset points", va="center", size=7)
        axes.set_yticks(range(count), [*map(_label, bars)])
        axes.set_ylim(count - 0.4, -0.6)


def _lines(figure: Figure, chart: Chart) -> None:
    places, width = np.arange(len(chart.ticks)), 4.6 if len(chart.panels) == 1 else 2.6
    for axes, lines in _panels(figure, chart, width, height=2.6, share=(True, True)):
        for number, line in enumerate(lines):
            # The lines are shifted a little, so that their intervals can be told apart.
            shifted, style = places + 0.03 * (number - len(lines) / 2), "o--" if line.faint else "o-"
            axes.errorbar(shifted, line.values, line.margins, fmt=style, color=_colour(line), ms=4, label=_label(line))
        axes.set_xticks(places, chart.ticks)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.set_figheight(max(figure.get_figheight(), 0.3 + 0.2 * len(lines)))


def _boxes(figure: Figure, chart: Chart) -> None:
    for axes, (boxes,) in _panels(figure, chart, width=2.6, height=2.9, share=(False, True)):
        axes.boxplot(boxes.values, whis=(0, 100), tick_labels=chart.ticks)


def _points(figure: Figure, chart: Chart) -> None:
    handles = {}
    for axes, sets in _panels(figure, chart, width=3.4, height=4.3, share=(False, False)):
        for each in sets:
            x, y = np.transpose(each.values)
            if each.faint:
                axes.scatter(x, y, s=4, color="0.75", linewidths=0, rasterized=True)
            else:
                marker, size = _MARKERS[each.label]
                handles[each.label] = axes.scatter(x, y, size, color=_colour(each), marker=marker, edgecolors="black")
        axes.set(xticks=[], yticks=[])
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=len(_MARKERS), frameon=False)


def _panels(
    figure: Figure, chart: Chart, width: float, height: float, share: tuple[bool, bool]
) -> Iterator[tuple[Axes, Sequence[ChartSeries]]]:
    count = len(chart.panels)
    rows = math.ceil(count / COLUMNS)
    columns = math.ceil(count / rows)
    figure.set_size_inches(3.4 + width * columns, 0.3 + height * rows)
    grid = figure.subplots(rows, columns, sharex=share[0], sharey=share[1], squeeze=False).ravel()
    for axes in grid[count:]:
        axes.remove()
    for axes, (title, series) in zip(grid, chart.panels.items(), strict=False):
        axes.set_title(printable(title), size=9, loc="left")
        axes.tick_params(labelbottom=True)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes, series


def _colour(series: ChartSeries) -> tuple[float, ...]:
    """The palette's ten strong colours come first, and then their pale twins."""
    return matplotlib.colormaps["tab20"](2 * series.colour % 20 + series.colour // 10 % 2)


def _label(series: ChartSeries) -> str:
    """A long label loses its middle, since its end has the options that tell it apart."""
    text = printable(series.label)
    return text if len(text) <= LONGEST_LABEL else f"{text[:20]}…{text[20 - LONGEST_LABEL :]}"
