"""From the items table to titles, attributes and retirements."""

from collections.abc import Mapping, Sequence

import numpy as np

from warmstart.arrays import Array
from warmstart.data.attributes import Attributes, labels_in
from warmstart.data.io.columns import LISTED_FLAGS, is_attribute, plain, untyped
from warmstart.data.io.rows import KeptRows
from warmstart.data.io.table import Column
from warmstart.data.io.values import FALSE, flag_column, kept_texts

_RETIRED_STATUSES = {"retired", "hidden", "deleted", "discontinued", "archived", "inactive"}


def read_titles(catalogue: KeptRows, item_index: Mapping[str, int]) -> list[str]:
    titles = [""] * len(item_index)
    items = catalogue.indices(0, item_index)
    catalogue.counts["repeated items merged, keeping the first title"] = len(items) - len(np.unique(items))
    column = catalogue.table.columns.get("items.title")
    if column is None:
        catalogue.table.notes.append("no title column (name one with --column items.title=NAME)")
        return titles
    catalogue.used.append(("items.title", column))
    texts = [*map(_title_text, column.values), ""]
    for item, code in zip(items, column.codes[catalogue.kept], strict=True):
        titles[item] = titles[item] or texts[code]
    return titles


def _title_text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None or value == "\\N" else str(value).strip()


def read_attributes(catalogue: KeptRows, item_index: Mapping[str, int]) -> Attributes | None:
    """An item on several rows has the values of them all."""
    labels: list[list[str]] = [[] for _ in item_index]
    items = catalogue.indices(0, item_index).tolist()
    for role, column in catalogue.table.columns.items():
        if is_attribute(role):
            catalogue.used.append((role, column))
            by_code = [*_labels(column), []]
            for item, code in zip(items, column.codes[catalogue.kept].tolist(), strict=True):
                labels[item] += by_code[code]
    return Attributes.of(labels) if any(labels) else None


def _labels(column: Column) -> list[list[str]]:
    name, cells = untyped(column.name), column.values
    if column.name.endswith("_seq"):
        cells = [cell.split() if isinstance(cell, str) else cell for cell in cells]
    labels = [labels_in(name, cell) for cell in cells]
    if _has_comma_lists(cells):
        # The whole text stays a value too, since an event's is one value.
        parts = (cell.split(",") if isinstance(cell, str) and cell[:1] not in "[{" else () for cell in cells)
        labels = [
            own + [text for part in each for text in labels_in(name, part)]
            for own, each in zip(labels, parts, strict=True)
        ]
    return labels


def _has_comma_lists(cells: Sequence[object]) -> bool:
    """Commas separate values if most cells with one have a part that is also a whole cell."""
    texts = {cell.strip().casefold() for cell in cells if isinstance(cell, str)}
    lists = [[part.strip() for part in text.split(",")] for text in texts if "," in text]
    return 2 * sum(any(part in texts and not part.isdigit() for part in parts if part) for parts in lists) > len(lists)


def read_retired(catalogue: KeptRows, item_index: Mapping[str, int]) -> Array:
    """An item on several rows is retired if any of them says so."""
    is_retired = np.zeros(len(catalogue), bool)
    for _, column in catalogue.table.candidates("items.retired"):
        if (name := plain(column.name)) in LISTED_FLAGS or name == "status":
            column, texts = kept_texts(column, catalogue.kept)
            words = _RETIRED_STATUSES if name == "status" else FALSE
            flags = np.array([*(text.lower() in words for text in texts), False])[column.codes[catalogue.kept]]
        else:
            flags = flag_column(catalogue.table, column, catalogue.kept)
        if name != "status" or flags.any():
            catalogue.used.append(("items.retired", column))
        is_retired |= flags
    retired = np.unique(catalogue.indices(0, item_index)[is_retired])
    catalogue.counts["retired items, which are never listed"] = len(retired)
    return retired
