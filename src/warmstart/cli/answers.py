"""Printing lists."""

import csv
import json
import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from warmstart.cli.terminal import print_table, tell
from warmstart.errors import some_ids
from warmstart.query import Answer, Recommendation
from warmstart.text import inert


class ListFormat(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


def print_answers(
    answers: Iterable[Answer], output: ListFormat, *, numbered: bool, explained: bool = False, explored: bool = False
) -> None:
    if output == ListFormat.jsonl:
        for answer in answers:
            print(json.dumps(answer.to_dict()))
    elif output == ListFormat.csv:
        _print_csv(answers, numbered, explained, explored)
    else:
        _print_tables(answers, numbered)


def _print_tables(answers: Iterable[Answer], numbered: bool) -> None:
    for number, answer in enumerate(answers, start=1):
        _warn_about(answer, number if numbered else None)
        if numbered:
            print(f"\nQuery {number}" if number > 1 else "Query 1")
        _print_items(answer.items)
        print(f"Based on: {', '.join(answer.basis) or 'chance'}")
        if any(entry.reason and not str(entry.reason) for entry in answer.items):
            print("-: there is no reason to show. It is liked by similar people, or by too few friends.")


def _print_items(entries: list[Recommendation]) -> None:
    columns: dict[str, list[Any]] = {
        "#": list(range(1, len(entries) + 1)),
        "item": [entry.item for entry in entries],
        "score": [f"{entry.score:.3f}" for entry in entries],
    }
    if any(entry.title for entry in entries):
        columns["title"] = [entry.title or "" for entry in entries]
    if any(entry.explored for entry in entries):
        columns["explored"] = ["yes" * entry.explored for entry in entries]
    if any(entry.reason for entry in entries):
        columns["why"] = [str(entry.reason) or "-" for entry in entries]
    print_table(list(columns), zip(*columns.values(), strict=True))


def _print_csv(answers: Iterable[Answer], numbered: bool, explained: bool, explored: bool) -> None:
    # The module writes its own line ends, and quotes a value that holds either half of one.
    sys.stdout.reconfigure(newline="")  # type: ignore[union-attr]
    writer = csv.writer(sys.stdout)
    writer.writerow(
        ["query", "rank", "item", "score", "title", "basis", *["reason"] * explained, *["explored"] * explored]
    )
    for number, answer in enumerate(answers, start=1):
        _warn_about(answer, number if numbered else None)
        for rank, entry in enumerate(answer.items, start=1):
            cells = [number, rank, inert(entry.item), entry.score, inert(entry.title or ""), "+".join(answer.basis)]
            writer.writerow(
                [*cells, *[inert(str(entry.reason or ""))] * explained, *[str(entry.explored).lower()] * explored]
            )


def _warn_about(answer: Answer, number: int | None) -> None:
    if answer.degraded:
        tell("The store did not answer, so the latest events may be missing.", "yellow")
    for key, ids in answer.unknown.items():
        if ids:
            where = "" if number is None else f" in query {number}"
            shown = some_ids(ids)
            if key in ("where", "boost"):
                tell(f"No item has {shown}{where}. Check the spelling; repeat --where for several values.", "yellow")
            else:
                tell(f"Unknown {key}{where}, ignored: {shown}", "yellow")
