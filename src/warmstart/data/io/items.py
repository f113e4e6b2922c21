"""From the items table to titles and retirements."""

from collections.abc import Mapping

import numpy as np

from warmstart.arrays import Array
from warmstart.data.io.columns import LISTED_FLAGS, plain
from warmstart.data.io.rows import KeptRows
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
