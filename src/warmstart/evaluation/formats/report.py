"""The HTML report: one file, with its plots inside it."""

from base64 import b64encode
from importlib.resources import files

import jinja2

from warmstart.evaluation.formats import plots, wording
from warmstart.evaluation.summary import Summary
from warmstart.text import printable


def render(summary: Summary) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    template = environment.from_string((files(__package__) / "report.html.jinja").read_text(encoding="utf-8"))
    # As an image, a plot can run no script and shares no IDs with another.
    figures = {caption: b64encode(plots.svg(figure)).decode() for caption, figure in plots.draw(summary).items()}
    return template.render(summary=summary, wording=wording, figures=figures)
