"""Printing for people."""

import sys
from collections.abc import Iterable, Mapping, Sequence

from warmstart.errors import WarmstartError
from warmstart.text import format_table, printable


def tell(message: str, style: str = "") -> None:
    """Write a line to standard error."""
    from rich.console import Console

    Console(stderr=True).out(printable(message), style=style, highlight=False)


def raise_failures(failures: Mapping[str, str]) -> None:
    """End with an error, once the other models' results are out."""
    if failures:
        raise WarmstartError(" ".join(f"{model} failed: {reason}" for model, reason in failures.items()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(format_table(header, rows, for_terminal=sys.stdout.isatty()))
