"""The HTML report: one file, with its charts inside it."""

from base64 import b64encode

import jinja2

from warmstart.evaluation.report.document import Report
from warmstart.evaluation.report.plots import to_svg
from warmstart.text import printable
from warmstart.version import __version__


def to_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("warmstart.evaluation.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    # As an image, a chart can run no script and shares no IDs with another.
    environment.filters["embedded"] = lambda chart: f"data:image/svg+xml;base64,{b64encode(to_svg(chart)).decode()}"
    return environment.get_template("page.html.jinja").render(report=report, version=__version__)
