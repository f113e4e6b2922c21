"""One query's IDs as indices, and the items that it may be offered."""

from collections.abc import Iterable

import numpy as np

from warmstart.arrays import Array
from warmstart.data.additions import Catalogue
from warmstart.data.attributes import label, name_and_value
from warmstart.data.batch import Request
from warmstart.data.ids import IdMap
from warmstart.errors import WarmstartError, unknown_name
from warmstart.query import Query


class Lookup:
    def __init__(self, query: Query, users: IdMap, catalogue: Catalogue) -> None:
        self.unknown: dict[str, list[str]] = {"friends": [], "history": []}
        self.user = next(iter(self._find("user", [query.user] if query.user else [], users).tolist()), -1)
        self.friends = self._find("friends", query.friends, users)
        self.history = self._find("history", query.history, catalogue)
        exclude = self._find("exclude", query.exclude, catalogue)
        self._candidates = self._find("candidates", query.candidates or (), catalogue)

        self.eligible = np.full(len(catalogue), query.candidates is None)
        self.eligible[self._candidates] = True
        for name, values in (query.where or {}).items():
            self.eligible &= self._matching(name, values, catalogue)
        self.eligible[exclude] = self.eligible[self.history] = False
        if self.user >= 0:
            self.eligible[catalogue.seen_by(self.user)] = False

    def request(self, n: int) -> Request:
        return Request(self.eligible, n, self._candidates[self.eligible[self._candidates]])

    def _find(self, key: str, ids: Iterable[str], known: IdMap | Catalogue) -> Array:
        indices = {id_: known.find(id_) for id_ in ids}
        if missing := [id_ for id_, index in indices.items() if index < 0]:
            self.unknown[key] = missing
        return np.array([index for index in indices.values() if index >= 0], np.int32)

    def _matching(self, name: str, values: Iterable[str], catalogue: Catalogue) -> Array:
        check_attribute(name, catalogue)
        matching = np.zeros(len(catalogue), bool)
        for value in values:
            matching[items := catalogue.having(label(name, value))] = True
            if not len(items):
                self.unknown.setdefault("where", []).append(f"{name}={value}")
        return matching


def check_attribute(name: str, catalogue: Catalogue) -> None:
    if not (known := catalogue.attribute_names):
        raise WarmstartError(
            f"cannot filter by {name!r}, since this model's items have no attributes. Fit it with an items file that "
            "has such a column."
        )
    if name_and_value(label(name, ""))[0] not in known:
        raise WarmstartError(unknown_name("attribute", name, known))
