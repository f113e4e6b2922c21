"""Printing for people."""

import sys
from collections.abc import Iterable, Sequence

from warmstart.text import format_table, printable


def tell(message: str, style: str = "") -> None:
    """Write a line to standard error."""
    from rich.console import Console

    Console(stderr=True).out(printable(message), style=style, highlight=False)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(format_table(header, rows, for_terminal=sys.stdout.isatty()))
