"""Printing for people. Users' text stays text: it is never read as markup or as terminal commands."""

import re
import sys
from collections.abc import Iterable, Sequence

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def tell(message: str, style: str = "") -> None:
    """Write a line to standard error."""
    from rich.console import Console

    Console(stderr=True).out(printable(message), style=style, highlight=False)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    for cells in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in cells))
    # In a pipe, a row stays on one line.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip(" ") for line in captured.get().rstrip("\n").split("\n")))
