"""Fill the tables of docs/results.md from the reports in this folder: `python results/summarise.py`.

A table follows a comment, `<!-- KIND: WORDS -->`, where `KINDS` has the function that makes it from those words.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from warmstart.evaluation.report.document import ARROWS, flagged
from warmstart.studies.report import claim_row

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "results.md"
DATASETS = {"lastfm": "Last.fm", "epinions": "Epinions", "yelp": "Yelp", "ciao": "Ciao", "moocs": "MOOCs"}

Rows = Iterator[list[str]]


def records(study: str) -> dict[str, dict]:
    """By a link to the report."""
    return {
        f"[{title}](../results/{folder}/{study}.html)": json.loads(path.read_bytes())
        for folder, title in DATASETS.items()
        if (path := HERE / folder / f"{study}.json").exists()
    }


def claims(*studies: str) -> Rows:
    """Of studies that ran on one dataset each."""
    yield ["Claim", "The paper's", "Data", "Ours", "Verdict"]
    for study in studies:
        for link, record in records(study).items():
            for text, paper, ours, verdict in map(claim_row, record["claims"]):
                yield [text, paper, link, ours, verdict]


def verdicts(study: str) -> Rows:
    """One study's claims, with a column for each dataset."""
    found, rows = records(study), {}
    for link, record in found.items():
        for text, paper, ours, verdict in map(claim_row, record["claims"]):
            claim, _, picked = text.partition(", here ")
            rows.setdefault((claim, paper), {})[link] = f"{picked and f'`{picked}`: '}{ours}, **{verdict}**"
    yield ["Claim", "The paper's", *found]
    yield from ([*claim, *(cells.get(link, "") for link in found)] for claim, cells in rows.items())


def column(study: str, title: str) -> Rows:
    """One column of a study's first table, from each dataset."""
    columns = {
        link: {cell["row"]: cell for cell in record["tables"][0]["cells"] if cell["column"] == title}
        for link, record in records(study).items()
    }
    yield [title, *columns]
    first = next(iter(columns.values()))
    for row in sorted(first, key=lambda row: -first[row]["mean"]):
        yield [f"`{row}`", *(figure(each[row], 4) if row in each else "failed" for each in columns.values())]


def table(study: str, number: str) -> Rows:
    """One table of a study, turned on its side, from each dataset."""
    rows = {}
    for link, record in records(study).items():
        for cell in record["tables"][int(number)]["cells"]:
            rows.setdefault((link, cell["column"]), {})[cell["row"]] = figure(cell, 3)
    yield ["Data", "", *next(iter(rows.values()))]
    yield from ([*names, *cells.values()] for names, cells in rows.items())


def figure(cell: dict, digits: int) -> str:
    return flagged(f"{cell['mean']:.{digits}f}{ARROWS[cell['sign']]}", cell["marks"])


KINDS = {kind.__name__: kind for kind in (claims, verdicts, column, table)}


def page() -> str:
    def filled(match: re.Match) -> str:
        header, *rows = KINDS[match[2]](*match[3].split())
        return match[1] + "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))

    return re.sub(r"(<!-- (\w+): (.*) -->\n)(?:\|.*\n)*", filled, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
