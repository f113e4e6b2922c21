"""Files with one record on each line, in a form that no table reader takes."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from warmstart.data.io.delimited import LONGEST_RECORD
from warmstart.datasets.parts import UNPACK_AGAIN
from warmstart.errors import WarmstartError, warn

Record = TypeVar("Record")
Line = tuple[int, str]

# A crawl leaves a few stray lines, which the user cannot mend. More than that is another format, or damage.
_MOST_ODD = 0.001
_PARSE_ERRORS = (ValueError, TypeError, KeyError, SyntaxError, OverflowError, MemoryError, RecursionError)


def numbered_lines(path: Path, encoding: str = "utf-8", errors: str = "strict") -> Iterator[Line]:
    """The lines that are not blank, without their ends."""
    number = 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(LONGEST_RECORD + 1), b""), start=1):
                if len(line) > LONGEST_RECORD:
                    raise WarmstartError(
                        f"{path}, line {number}: this line has over {LONGEST_RECORD:,} bytes. {UNPACK_AGAIN}"
                    )
                text = line.decode(encoding, errors).removeprefix("\ufeff").rstrip("\r\n")
                if text.strip():
                    yield number, text
    except UnicodeError:
        raise WarmstartError(f"{path}, line {number}: this is not {encoding} text. {UNPACK_AGAIN}") from None
    except OSError as error:
        raise WarmstartError(f"cannot read {path}: {error.strerror or error}. Check the file.") from None


def parse_lines(
    path: Path, lines: Iterable[Line], parse: Callable[[str], Record], form: str
) -> tuple[list[Record], list[str]]:
    """The records, and a note on the odd lines: those at which `parse` raises. `form` says what a line should be."""
    records, odd = [], []
    number = 0
    for number, text in lines:
        try:
            records.append(parse(text))
        except _PARSE_ERRORS:
            odd.append(number)
    if not number:
        raise WarmstartError(f"{path} has no rows of data. {UNPACK_AGAIN}")
    if not odd:
        return records, []
    if len(odd) > _MOST_ODD * len(records):
        raise WarmstartError(f"{path}, line {odd[0]}: this is not {form} (such lines: {len(odd):,}). {UNPACK_AGAIN}")
    if odd[-1] == number:
        raise WarmstartError(f"{path}, line {number}: this is not {form}, so the file seems cut short. {UNPACK_AGAIN}")
    warn(f"{path}, line {odd[0]}: this is not {form}. Such lines were skipped: {len(odd):,}.")
    return records, [f"odd lines of {path.name} skipped: {len(odd):,}, from line {odd[0]}"]


def finite(value: str | float) -> float:
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(value)
    return number
