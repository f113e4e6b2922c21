"""A study's figures as text."""

from collections.abc import Iterator

from warmstart.evaluation.formats.wording import ARROWS
from warmstart.studies.findings import FEWEST_USERS
from warmstart.studies.record import Record
from warmstart.text import format_table, printable

CLAIM_HEADER = ("claim", "the paper's", "ours, with its 95% interval", "verdict")


def grid(table: Record) -> tuple[list[str], list[list[str]]]:
    """The header, and the rows."""
    cells = {(cell["row"], cell["column"]): cell for cell in table["cells"]}
    users = {column: cell["users"] for (_, column), cell in cells.items()}
    lines = []
    for row in dict.fromkeys(row for row, _ in cells):
        own = [cells[row, column] for column in users]
        # A mark that only some cells have stays with them.
        marks = sorted(set.intersection(*(set(cell["marks"]) for cell in own)))
        lines.append([marked(row, marks), *(marked(_figure(cell), cell["marks"], marks) for cell in own)])
    return ["", *(f"{column} (n = {count:,})" for column, count in users.items())], lines


def marked(text: str, marks: list[str], said: list[str] | None = None) -> str:
    shown = [mark for mark in marks if mark not in (said or ())]
    return f"{text} ({', '.join(shown)})" if shown else text


def claim_row(claim: Record) -> tuple[str, str, str, str]:
    ours = "-" if claim["gain"] is None else f"{claim['gain']:+.1%}"
    if claim["gain_low"] is not None:
        ours += f" ({claim['gain_low']:+.1%} to {claim['gain_high']:+.1%})"
    return claim["claim"], claim["paper"], ours, marked(claim["verdict"], claim["marks"])


def footnotes(record: Record) -> Iterator[str]:
    yield from record["notes"]
    yield (
        f"±: 95% interval, from the spread between the n users or items and between seeds. Those vary the training and "
        f"keep to the split of seed {record['split_seed']}. sd: the standard deviation between them."
    )
    yield (
        "A percentage is the gain over the row that a table is tested against. ▲ ▼: significantly above or below it "
        f"(paired t-test over users and seeds, Holm-Bonferroni within a column, p < {record['alpha']:g})."
    )
    yield f"A claim is unclear where its interval includes zero. Under {FEWEST_USERS} users get no verdict and no mark."
    marks = {mark for table in record["tables"] for cell in table["cells"] for mark in cell["marks"]}
    if "epoch cap" in marks:
        yield "Epoch cap: with some seed, training ended before early stopping did."
    if "reconstruction" in marks:
        yield "Reconstruction: rebuilt from an outline, without its paper."
    for model, reason in record["failures"].items():
        yield f"FAILED {model}: {reason}"


def plain(record: Record) -> str:
    parts = [f"{record['title']}. {record['data']}."]
    for table in record["tables"]:
        parts.append(f"{printable(caption(table))}\n{format_table(*grid(table))}")
    parts.append(format_table(CLAIM_HEADER, map(claim_row, record["claims"])))
    return "\n\n".join([*parts, "\n".join(map(printable, footnotes(record)))])


def caption(table: Record) -> str:
    against = "" if table["against"] is None else f", against {table['against']}"
    return f"{table['title']}{against}. {table['note']}".strip()


def _figure(cell: Record) -> str:
    if cell["mean"] is None:
        return "-"
    parts = [
        f"{cell['mean']:.4f}",
        cell["mean_high"] is not None and f"±{cell['mean_high'] - cell['mean']:.4f}",
        cell["seed_sd"] is not None and f"sd {cell['seed_sd']:.4f}",
        cell["gain"] is not None and f"{cell['gain']:+.1%}{ARROWS[cell['sign']]}",
    ]
    return " ".join(part for part in parts if part)
