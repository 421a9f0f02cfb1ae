"""A whole history in one file of gzipped JSON Lines: a header, the blobs, the events and an end."""

import base64
import gzip
import json
import os
import tempfile
import zlib
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

from safeeval.errors import InputError
from safeeval_events.store.blobs import OVERWRITE_BLOB, blob_ref, pack, unpack
from safeeval_events.store.database import Database, Row, Session
from safeeval_events.store.events import EMPTY, INSERT_EVENT, Head, StoredEvent
from safeeval_events.store.history import PAGE, SELECT_EVENTS, read_state, require_projections
from safeeval_events.store.replay import Folder
from safeeval_events.store.schema import Schema
from safeeval_events.store.verification import BLOBS_AT_ONCE, LEFT_OUT, chain_problem, private_blobs, verify

FORMAT = "safeeval-log"
FORMAT_VERSION = 1

_MAX_LINE_BYTES = 512 << 20
_BATCH_BYTES = 8 << 20
_KEEP_BLOB = "INSERT INTO blobs (ref, position, data) VALUES (?, ?, ?) ON CONFLICT (ref) DO NOTHING"
"""A text that the export left out stays where the database already has it."""
_EVENT_FIELD_TYPES = (int, str, str, int, str | None, int | None, str, str)


def export_log(database: Database, schema: Schema, path: Path, with_private: bool) -> Head:
    own = database.address.file
    if own and str(path.resolve()) in (str(own), f"{own}-wal", f"{own}-shm"):
        raise InputError(str(path), "is the log's own database. Export to another file.")
    try:
        if path.exists() and not path.is_file():
            raise InputError(str(path), "is not a regular file. Give the name of a file to write.")
        # Written beside its place and then renamed, so that a failure never harms an earlier export.
        handle, partial = tempfile.mkstemp(dir=path.parent, prefix=".export-")
        try:
            with os.fdopen(handle, "wb") as file, database.transaction() as session:
                head = read_state(session).head
                withheld = set() if with_private else private_blobs(session, schema)
                with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                    for line in _export_lines(session, head, withheld):
                        packed.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(str(path), f"cannot be written: {error.strerror}. Choose another place.") from None
    return head


def _export_lines(session: Session, head: Head, withheld: Set[str]) -> Iterator[dict[str, Any]]:
    yield {"format": FORMAT, "version": FORMAT_VERSION}
    blobs = 0
    for ref, position, packed in session.stream(
        "SELECT ref, position, data FROM blobs ORDER BY ref", BLOBS_AT_ONCE
    ):
        if packed is not None and ref in withheld:
            position, packed = LEFT_OUT, None
        data = None if packed is None else base64.b64encode(unpack(ref, packed)).decode()
        yield {"blob": {"ref": ref, "position": position, "data": data}}
        blobs += 1
    previous = EMPTY
    for row in map(StoredEvent._make, session.stream(f"{SELECT_EVENTS} ORDER BY position")):
        # An export that import would refuse is no backup.
        if problem := chain_problem(previous, row):
            raise InputError("database", f"{problem}. Check the log with `safeeval log verify`.")
        previous = Head(row.position, row.hash)
        yield {"event": row._asdict()}
    yield {"end": {"events": head.position, "blobs": blobs, "head": head.hash}}


def import_log(database: Database, schema: Schema, path: Path) -> Head:
    with database.transaction(write=True) as session:
        state = read_state(session)
        require_projections(database, state, schema.version)
        head = _Import(session, path, state.head).run()
        if problems := verify(session, schema, None, None).problems:
            raise InputError(str(path), f"does not verify: {problems[0]}. Nothing was imported.")
        Folder(schema, session, state.head).advance(session, head.position)
        session.run("UPDATE log_state SET erasures = erasures + 1")
    database.purge(wait=True)
    return head


class _Import:
    def __init__(self, session: Session, path: Path, present: Head) -> None:
        self._session = session
        self._path = path
        self._present = present
        self._line = 0
        self._head = EMPTY
        self._blob_count = 0
        self._events: list[Row] = []
        self._blobs: dict[str, Row] = {}
        self._unwritten_bytes = 0

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{self._path}, line {self._line}", f"{problem}. Nothing was imported.")

    def run(self) -> Head:
        try:
            with gzip.open(self._path) as file:
                self._read(self._lines(file))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(
                str(self._path), "is cut short, damaged or not from `safeeval log export`. Export it again."
            ) from None
        except OSError as error:
            raise InputError(str(self._path), f"cannot be read: {error.strerror}. Check the path.") from None
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            raise self._refusal("this is not a line that `safeeval log export` writes") from None
        return self._head

    def _lines(self, file: gzip.GzipFile) -> Iterator[Any]:
        while line := file.readline(_MAX_LINE_BYTES):
            self._line += 1
            self._unwritten_bytes += len(line)
            yield json.loads(line)

    def _read(self, lines: Iterator[Any]) -> None:
        header = next(lines, None)
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError(str(self._path), "is not a file from `safeeval log export`. Check the path.")
        if header["version"] != FORMAT_VERSION:
            raise self._refusal("a newer release wrote this file: upgrade safeeval-monitor")
        for line in lines:
            if "end" in line:
                self._finish(line["end"])
                # Reading to the very end also makes gzip test its checksum.
                for _ in lines:
                    raise self._refusal("there is more after the end of the export")
                return
            if "blob" in line:
                self._take_blob(**line["blob"])
            else:
                self._take_event(StoredEvent(**line["event"]))
            if len(self._events) + len(self._blobs) >= PAGE or self._unwritten_bytes > _BATCH_BYTES:
                self._flush()
        raise self._refusal("the file stops before its end line: export it again")

    def _take_blob(self, ref: str, position: int, data: str | None) -> None:
        if not (isinstance(ref, str) and isinstance(position, int) and LEFT_OUT <= position < 1 << 63):
            raise TypeError
        content = None if data is None else base64.b64decode(data, validate=True)
        if content is not None and blob_ref(content) != ref:
            raise self._refusal("the content of this blob does not match its hash")
        self._blobs[ref] = (ref, position, None if content is None else pack(content))
        self._blob_count += 1

    def _take_event(self, row: StoredEvent) -> None:
        if not all(map(isinstance, row, _EVENT_FIELD_TYPES)):
            raise TypeError
        if problem := chain_problem(self._head, row):
            raise self._refusal(problem)
        self._head = Head(row.position, row.hash)
        if row.position > self._present.position:
            self._events.append(row)
        elif row.position == self._present.position and self._head != self._present:
            raise self._refusal("the database holds another history: import into an empty one")

    def _finish(self, end: object) -> None:
        if end != {"events": self._head.position, "blobs": self._blob_count, "head": self._head.hash}:
            raise self._refusal("the events and blobs in the file are not those that its end line counts")
        if self._head.position < self._present.position:
            raise self._refusal("the database holds more events than the file: import into an empty one")
        self._flush()

    def _flush(self) -> None:
        rows = self._blobs.values()
        self._session.run_many(OVERWRITE_BLOB, [row for row in rows if row[1] != LEFT_OUT])
        self._session.run_many(_KEEP_BLOB, [row for row in rows if row[1] == LEFT_OUT])
        self._session.run_many(INSERT_EVENT, self._events)
        self._blobs, self._events, self._unwritten_bytes = {}, [], 0
