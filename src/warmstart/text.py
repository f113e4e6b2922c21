"""Users' text stays text: it is never read as markup, as a formula or as terminal commands."""

import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNLIMITED = 10_000
_NORMALISED_AT_ONCE = 1000


def normalised(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Sorting a run of accents takes the square of its length, so a long text is normalised in pieces."""
    if len(text) <= _NORMALISED_AT_ONCE:
        return unicodedata.normalize(form, text)
    # A piece ends before an ASCII character where it can, since none combines with what precedes it.
    pieces = re.findall(
        rf".{{1,{_NORMALISED_AT_ONCE // 2}}}[^\x00-\x7f]{{0,{_NORMALISED_AT_ONCE // 2}}}", text, re.DOTALL
    )
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe makes it text."""
    is_formula = text.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-\d+", text)
    return f"'{text}" if is_formula else text


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, for_terminal: bool = False) -> str:
    """Aligned columns. A row stays on one line, unless it is folded and styled `for_terminal`."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    for cells in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in cells))
    plain = Console(file=io.StringIO(), width=_UNLIMITED, color_system=None, force_jupyter=False)
    console = Console() if for_terminal else plain
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip(" ") for line in captured.get().rstrip("\n").split("\n"))
