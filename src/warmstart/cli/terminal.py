"""Printing for people."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from warmstart.errors import WarmstartError
from warmstart.text import format_table, printable


def tell(message: str, style: str = "") -> None:
    """Write a line to standard error."""
    from rich.console import Console

    Console(stderr=True).out(printable(message), style=style, highlight=False)


@contextmanager
def waiting(title: str) -> Iterator[None]:
    """On a terminal, show that a step of unknown length is under way, and for how long it has been."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    with Progress(SpinnerColumn(), title, TimeElapsedColumn(), console=Console(stderr=True), transient=True) as spinner:
        spinner.add_task(title, total=None)
        yield


def raise_failures(failures: Mapping[str, str]) -> None:
    """End with an error, once the other models' results are out."""
    if failures:
        raise WarmstartError(" ".join(f"{model} failed: {reason}" for model, reason in failures.items()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(format_table(header, rows, for_terminal=sys.stdout.isatty()))
