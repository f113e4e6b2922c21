"""From a table's other columns to the attributes of its items or users."""

from collections.abc import Callable, Mapping, Sequence

from warmstart.data.attributes import Attributes, labels_in
from warmstart.data.io.columns import is_attribute, untyped
from warmstart.data.io.rows import KeptRows
from warmstart.data.io.table import Column


def read_attributes(
    rows: KeptRows, index: Mapping[str, int], is_wanted: Callable[[Column], bool] = bool
) -> Attributes | None:
    """An ID on several rows has the values of them all."""
    labels: list[list[str]] = [[] for _ in index]
    owners = rows.indices(0, index).tolist()
    for role, column in rows.table.columns.items():
        if is_attribute(role) and is_wanted(column):
            rows.used.append((role, column))
            by_code = [*_labels(column), []]
            for owner, code in zip(owners, column.codes[rows.kept].tolist(), strict=True):
                labels[owner] += by_code[code]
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
