"""Who is in the holdout, and the record of each answer, which a thread writes so that no query waits for the store."""

import hashlib
import uuid
from collections import deque
from contextlib import suppress
from itertools import islice

from warmstart.errors import StoreError
from warmstart.events import now
from warmstart.persistence.store.tracking import AnswerRecord, record_answers
from warmstart.query import Answer, HeldOutQuery, Query
from warmstart.serving.settings import ServiceSettings
from warmstart.serving.worker import ServedModel, Worker

FLUSH_SECONDS, EXPIRY_SECONDS = 0.5, 3600
MOST_WAITING = 200_000
"""While the store is down, the oldest records beyond these are dropped."""


class Recorder:
    def __init__(self, settings: ServiceSettings, worker: Worker) -> None:
        self._share, self._salt, self._worker = settings.holdout, settings.store_id, worker
        self._waiting = deque[AnswerRecord](maxlen=MOST_WAITING)

    def assigned(self, query: Query, served: ServedModel) -> Query:
        """A person's place follows from their ID and the store's, so all machines agree, and raising the share adds."""
        if not self._share or not query.user:
            return query
        account = served.model.state.events.account_of(query.user)
        lot = int.from_bytes(hashlib.sha256(f"{self._salt} {account}".encode(errors="surrogatepass")).digest()[:8])
        return HeldOutQuery.model_construct(**dict(query)) if lot < self._share * 2**64 else query

    def record(self, query: Query, answer: Answer, served: ServedModel, is_preview: bool) -> str:
        """Return the answer's ID."""
        request_id, person = uuid.uuid4().hex, query.user and served.model.state.events.account_of(query.user)
        arm = query.is_held_out if self._share and person else None
        if not is_preview:
            basis = "+".join(answer.basis)
            self._waiting.append(
                AnswerRecord(request_id, now(), person or None, served.model_id, basis, answer.is_for_newcomer, arm)
            )
        return request_id

    def flush(self) -> None:
        store, records = self._worker.served.model.state.store, list[AnswerRecord]()
        with suppress(IndexError):
            for _ in range(len(self._waiting)):
                records.append(self._waiting.popleft())
        try:
            if store is not None and records:
                record_answers(store, records)
        except StoreError:
            room = MOST_WAITING - len(self._waiting)
            self._waiting.extendleft(islice(reversed(records), room))
