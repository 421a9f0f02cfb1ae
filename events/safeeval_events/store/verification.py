"""Checking that the log is as it was written. No stored value is trusted to be of its type."""

import json
from dataclasses import dataclass

from safeeval.errors import InputError
from safeeval_events.store.blobs import BlobRef, refs_in_json, unpack
from safeeval_events.store.database import Session
from safeeval_events.store.events import EMPTY, Head, StoredEvent, chain_hash
from safeeval_events.store.history import PAGE, SELECT_EVENTS, read_state
from safeeval_events.store.replay import Progress
from safeeval_events.store.schema import Schema, decode

MAX_PROBLEMS = 100
BLOBS_AT_ONCE = 16
LEFT_OUT = 0
"""The position of a private blob that an export left out."""


@dataclass(frozen=True)
class Verification:
    """Whether the log is as it was written, and what is wrong if not."""

    ok: bool
    events: int
    head: Head
    problems: tuple[str, ...]


def chain_problem(previous: Head, row: StoredEvent) -> str | None:
    if row.position != previous.position + 1:
        return (
            f"event {row.position}: follows event {previous.position}, so events are missing or were inserted"
        )
    try:
        if chain_hash(previous.hash, *row[:-1]) == row.hash:
            return None
    except TypeError:
        pass
    return f"event {row.position}: its hash does not match its content and the event before it"


def private_blobs(session: Session, schema: Schema) -> set[BlobRef]:
    found = set()
    for kind, name in schema.private.items():
        for (payload,) in session.stream(f"SELECT payload FROM events WHERE type = '{kind.__name__}'"):
            found.add(json.loads(payload)[name])
    return found


def verify(session: Session, schema: Schema, head: str | None, progress: Progress | None) -> Verification:
    check = _Check(session, schema)
    with session.any_bytes_as_text():
        check.events(head and head.strip().lower(), progress)
        check.blobs()
    problems = check.problems
    if check.unlisted:
        problems.append(f"and {check.unlisted} more")
    return Verification(not problems, check.count, check.head, tuple(problems))


class _Check:
    def __init__(self, session: Session, schema: Schema) -> None:
        self._session = session
        self._schema = schema
        self._erased_by: dict[BlobRef, int] = {}
        self._private: set[BlobRef] = set()
        self.problems: list[str] = []
        self.unlisted = 0
        self.count = 0
        self.head = EMPTY

    def _report(self, problem: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            # A problem may quote a tampered value, and is shown in a terminal.
            self.problems.append(problem[:300].encode("unicode_escape").decode())
        else:
            self.unlisted += 1

    def events(self, wanted: str | None, progress: Progress | None) -> None:
        total = read_state(self._session).head.position
        found = wanted in (None, EMPTY.hash)
        named: dict[BlobRef, int] = {}
        for row in map(StoredEvent._make, self._session.stream(f"{SELECT_EVENTS} ORDER BY position")):
            if problem := chain_problem(self.head, row):
                self._report(problem)
            self._read(row, report=problem is None)
            for ref in refs_in_json(str(row.payload)):
                named.setdefault(ref, row.position)
            self.head = Head(row.position, str(row.hash))
            self.count += 1
            found = found or row.hash == wanted
            if self.count % PAGE == 0 or row.position == total:
                self._find_blobs(named)
                named.clear()
                if progress:
                    progress(self.count, total)
        if not found:
            self._report(
                f"head {wanted}: is not in this log, so the log was cut short, rewritten or is another"
            )

    def _read(self, row: StoredEvent, report: bool) -> None:
        try:
            event = decode(self._schema, row).event
        except InputError as error:
            if report:
                self._report(f"{error.source}: {error.problem.partition('. Check')[0]}")
        else:
            self._erased_by.update(dict.fromkeys(self._schema.erases(event), row.position))
            if name := self._schema.private.get(type(event)):
                self._private.add(getattr(event, name))

    def _find_blobs(self, named: dict[BlobRef, int]) -> None:
        stored = {ref for (ref,) in self._session.among("SELECT ref FROM blobs WHERE ref", named)}
        for ref, position in named.items():
            if ref not in stored:
                self._report(f"{ref}: is missing, though event {position} names it")

    def blobs(self) -> None:
        for ref, position, packed in self._session.stream(
            "SELECT ref, position, data FROM blobs", BLOBS_AT_ONCE
        ):
            erased_by = self._erased_by.get(ref)
            if packed is None:
                if erased_by != position and not (position == LEFT_OUT and ref in self._private):
                    self._report(f"{ref}: was erased, but no event records that")
                continue
            if erased_by is not None and not (isinstance(position, int) and position > erased_by):
                self._report(f"{ref}: is still stored, though event {erased_by} erased it")
            try:
                unpack(ref, packed)
            except InputError:
                self._report(f"{ref}: its content does not match its hash")
