"""Every user's list, written to a file block by block."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from warmstart.arrays import Array, binary
from warmstart.caching import cached_property
from warmstart.compute.processes import Processes
from warmstart.compute.threads import limited, thread_count
from warmstart.compute.workers import Workers, prefetched
from warmstart.errors import WarmstartError, some_ids, warn
from warmstart.events import IMPRESSION, MERGE
from warmstart.online.support import MIN_COOCCURRENCE, MIN_REACH, MIN_SUPPORT_FRIENDS, MIN_SUPPORT_HISTORY
from warmstart.persistence.files import FileKind, replacing, starts_like
from warmstart.pipeline.pipeline import Pipeline
from warmstart.pipeline.resolve import resolve
from warmstart.pipeline.view import View
from warmstart.query import DEFAULT_LENGTH, Query
from warmstart.text import inert
from warmstart.training.progress import progress_bar

if TYPE_CHECKING:
    from warmstart.kernels.best_products import InnerProductSearch

_TEXT = pa.large_string()
COLUMNS = {"user": _TEXT, "rank": pa.int32(), "item": _TEXT, "score": pa.float32(), "title": _TEXT, "basis": _TEXT}
SCHEMA = pa.schema(COLUMNS)
WRITERS = {".csv": csv.CSVWriter, ".parquet": parquet.ParquetWriter}
# In rows: a task where scores are products, a task where each user is a query, and a Parquet row group.
QUICK_BLOCK, SLOW_BLOCK, WRITTEN_BLOCK = 20_000, 5000, 200_000


def _holds_lists(path: Path) -> bool:
    try:
        return bool(parquet.read_schema(path).names == SCHEMA.names)
    except pa.ArrowInvalid:
        return starts_like(rb"\W*" + rb"\W+".join(name.encode() for name in COLUMNS))(path)


_LISTS = FileKind("the lists", _holds_lists)


def check_format(path: Path) -> None:
    if path.suffix.lower() not in WRITERS:
        raise WarmstartError(f"cannot tell what to write to {path}. End its name in .csv or .parquet.")


def export(pipeline: Pipeline, query: Query, path: Path, workers: Workers, progress: bool) -> None:
    """`query` is what each user asks, but for their ID."""
    check_format(path)
    suffix = path.suffix.lower()
    pipeline = pipeline.detached()
    for key, unknown in resolve(query, pipeline.view()).unknown.items():
        if unknown:
            warn(f"no item matches {some_ids(unknown)}, in {key}. Check the spelling.")
    tables = _tables(lists := _Lists(pipeline, query, for_spreadsheet=suffix == ".csv"), workers)
    with (
        replacing(path, _LISTS) as draft,
        draft.open("wb") as file,
        WRITERS[suffix](file, SCHEMA) as writer,
        closing(tables),
        progress_bar("lists", sum(1 for _ in lists.blocks()) if progress else 0, "block", progress) as advance,
    ):
        for table in _joined(tables, advance):
            writer.write_table(table)


def _tables(lists: "_Lists", workers: Workers) -> Generator[pa.Table, None, None]:
    if workers.remote:
        yield from workers.stream(_Lists.table, replace(lists), lists.blocks())
    elif lists.pipeline.fitted.model.is_live:
        # Single queries hold the interpreter, so threads would only slow them.
        data = lists.pipeline.state.data
        yield from Processes(len(data.log) + data.friends.nnz).stream(_Lists.table, replace(lists), lists.blocks())
    elif lists.products is None or (threads := thread_count()) == 1:
        yield from map(lists.table, lists.blocks())
    else:
        with ThreadPoolExecutor(threads) as pool, limited(1):
            coming = (pool.submit(lists.table, block) for block in lists.blocks())
            yield from (future.result() for future in prefetched(coming, 2 * threads))


@dataclass(frozen=True, eq=False)
class _Lists:
    pipeline: Pipeline
    query: Query
    for_spreadsheet: bool

    def blocks(self) -> Iterator[range | list[str]]:
        """The model's users by index, then those whom only events know, by ID."""
        state = self.pipeline.state
        step = max(1, (QUICK_BLOCK if self.products else SLOW_BLOCK) // (self.query.n or DEFAULT_LENGTH))
        people = map(state.profile, sorted(state.users_with_events()))
        joined = [person.id for person in people if person.index < 0 and state.knows(person)]
        for users in (range(len(state.data.users)), joined):
            yield from (users[start : start + step] for start in range(0, len(users), step))

    def table(self, block: range | list[str]) -> pa.Table:
        state = self.pipeline.state
        if isinstance(block, list):
            return self._asked(block)[0]
        users = np.setdiff1d(np.arange(block.start, block.stop), self._view.now.privacy.erased)
        users = users[~state.is_merged[users]]
        quick, owners = self._multiplied(users[self._as_fitted[users]])
        slow = np.setdiff1d(users, owners)
        if not len(slow):
            return quick
        asked, sizes = self._asked([state.data.users[user] for user in slow.tolist()])
        return pa.concat_tables([quick, asked]).take(
            np.argsort(np.append(owners, np.repeat(slow, sizes)), kind="stable")
        )

    @cached_property
    def products(self) -> "InnerProductSearch | None":
        """Where the scores of known users are nothing but products."""
        state, view = self.pipeline.state, self._view
        factors = view.model.user_item_vectors()
        has_rules = self.query.diversity or self.query.repeats or self.query.boost or self.query.at_most
        if factors is None or has_rules or view.now.catalogue.untrained.any() or state.events.subjects(IMPRESSION):
            return None
        from warmstart.kernels.best_products import InnerProductSearch

        eligible = resolve(self.query, view).eligible & (view.now.support.fitted >= MIN_COOCCURRENCE)
        return InnerProductSearch(factors[1], eligible, state.data.popularity)

    @cached_property
    def _view(self) -> View:
        return self.pipeline.view()

    @cached_property
    def _as_fitted(self) -> Array:
        """A mask of the users whose trained vector is all that there is to go by, and whose items reach many people."""
        state = self.pipeline.state
        others = self._view.now.support.fitted[: len(state.data.items)] - 1
        reached = state.data.interactions @ (others * (others >= MIN_SUPPORT_HISTORY))
        plain: Array = (reached >= MIN_REACH) & ~state.has_recent & (state.data.friends @ state.is_merged == 0)
        accounts = (merge.object for merge in state.events.of_kind(MERGE))
        changed = (state.data.users.find(user) for user in state.events.users_with_friendships().union(accounts))
        plain[[user for user in changed if user >= 0]] = False
        return plain

    def _multiplied(self, users: Array) -> tuple[pa.Table, Array]:
        """The rows of the users who get a full list this way, and each row's user."""
        if self.products is None:
            return SCHEMA.empty_table(), users[:0]
        state, n = self.pipeline.state, min(self.query.n or DEFAULT_LENGTH, len(self.pipeline.state.data.items))
        view = self._view
        factors, data = view.model.user_item_vectors(), state.data
        assert factors is not None
        vectors = factors[0][users]
        items, scores = self.products.best(vectors, binary(data.interactions[users] + data.low_rated[users]), n)
        full = (items[:, -1] >= 0) & vectors.any(axis=1)
        if view.model.social and not view.now.privacy.name_friends:
            full &= (view.now.support.now[items] >= MIN_SUPPORT_FRIENDS).all(axis=1)
        users, items, (ids, titles) = users[full], items[full].ravel(), self._item_texts
        names = self._texts(data.users[user] for user in users.tolist()).take(np.repeat(np.arange(len(users)), n))
        ranks = np.tile(np.arange(1, n + 1, dtype=np.int32), len(users))
        basis = pa.repeat(pa.scalar("user", _TEXT), len(items))
        columns = [names, ranks, ids.take(items), scores[full].ravel(), titles.take(items), basis]
        return pa.table(columns, schema=SCHEMA), np.repeat(users, n)

    def _asked(self, users: list[str]) -> tuple[pa.Table, Array]:
        """The rows, and how many each user has."""
        answers = self.pipeline.answer_all([self.query.model_copy(update={"user": user}) for user in users])
        rows = [
            (user, rank, entry, "+".join(answer.basis))
            for user, answer in zip(users, answers, strict=True)
            for rank, entry in enumerate(answer.items, start=1)
        ]
        columns = [
            self._texts(user for user, *_ in rows),
            [rank for _, rank, _, _ in rows],
            self._texts(entry.item for _, _, entry, _ in rows),
            [entry.score for _, _, entry, _ in rows],
            self._texts(entry.title for _, _, entry, _ in rows),
            [basis for *_, basis in rows],
        ]
        return pa.table(columns, schema=SCHEMA), np.array([len(answer.items) for answer in answers], np.int64)

    @cached_property
    def _item_texts(self) -> tuple[pa.Array, pa.Array]:
        state, catalogue = self.pipeline.state, self._view.now.catalogue
        titles = [title or None for title in state.data.titles]
        for place in catalogue.added_at:
            titles[place] = catalogue.title(place)
        return self._texts(state.data.items), self._texts(titles)

    def _texts(self, texts: Iterable[str | None]) -> pa.Array:
        return pa.array([text and inert(text) for text in texts] if self.for_spreadsheet else list(texts), _TEXT)


def _joined(tables: Iterable[pa.Table], advance: Callable[[str], None]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        advance("")
        if sum(map(len, held)) >= WRITTEN_BLOCK:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)
