"""Texts and images, stored once under the hash of their content."""

import hashlib
import re
import zlib
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from safeeval.errors import InputError
from safeeval_events.store.database import Row, Session

BlobRef: TypeAlias = str

CACHE_BYTES = 2 << 20
_ENTRY_BYTES = 250

_REF = re.compile(r'"(?<!\\")(blob:[0-9a-f]{64})"')

# `position` is the event that last stored or erased the blob. An erased one has no data.
OVERWRITE_BLOB = (
    "INSERT INTO blobs (ref, position, data) VALUES (?, ?, ?)"
    " ON CONFLICT (ref) DO UPDATE SET position = excluded.position, data = excluded.data"
)
_STORE = f"{OVERWRITE_BLOB} WHERE blobs.data IS NULL"


def blob_ref(data: bytes) -> BlobRef:
    return f"blob:{hashlib.sha256(data).hexdigest()}"


def refs_in_json(text: str) -> set[BlobRef]:
    return set(_REF.findall(text))


def pack(data: bytes) -> bytes:
    # For a short text, setting up a full-size window takes longer than compressing.
    return zlib.compress(data, 3, max(9, min(15, len(data).bit_length() + 1)))


def unpack(ref: BlobRef, packed: bytes) -> bytes:
    try:
        data = zlib.decompress(packed)
    except (zlib.error, TypeError):
        data = None
    if data is None or blob_ref(data) != ref:
        raise InputError(
            str(ref), "the stored content does not match its hash. Restore the log from a backup."
        )
    return data


class BlobCache:
    """The blobs used last, and those that the open transaction has yet to write."""

    def __init__(self) -> None:
        self._recent: OrderedDict[BlobRef, bytes] = OrderedDict()
        self._size = 0
        self._unwritten: dict[BlobRef, Row] = {}

    def read(self, session: Session, refs: Iterable[BlobRef]) -> dict[BlobRef, bytes | None]:
        found = {ref: self._recall(ref) for ref in refs}
        if wanted := [ref for ref, data in found.items() if data is None and ref.isprintable()]:
            self.flush(session)
            for ref, packed in session.among("SELECT ref, data FROM blobs WHERE ref", wanted):
                if packed is not None:
                    found[ref] = data = unpack(ref, packed)
                    self._remember(ref, data)
        return found

    def store(self, blobs: Mapping[BlobRef, bytes], position: int) -> None:
        for ref, data in blobs.items():
            if self._recall(ref) != data:
                if blob_ref(data) != ref:
                    raise ValueError(f"{ref} is not the hash of the content given for it.")
                self._unwritten.setdefault(ref, (ref, position, pack(data)))
                self._remember(ref, data)

    def erase(self, session: Session, refs: Iterable[BlobRef], position: int) -> None:
        self.flush(session)
        session.run_many(OVERWRITE_BLOB, [(ref, position, None) for ref in set(refs)])
        session.run("UPDATE log_state SET erasures = erasures + 1")
        self._recent.clear()
        self._size = 0

    def flush(self, session: Session) -> None:
        session.run_many(_STORE, list(self._unwritten.values()))
        self._unwritten.clear()

    def _recall(self, ref: BlobRef) -> bytes | None:
        data = self._recent.get(ref)
        if data is not None:
            self._recent.move_to_end(ref)
        return data

    def _remember(self, ref: BlobRef, data: bytes) -> None:
        if len(data) > CACHE_BYTES // 4:
            return
        self._recent[ref] = data
        self._size += len(data) + _ENTRY_BYTES
        while self._size > CACHE_BYTES:
            self._size -= len(self._recent.popitem(last=False)[1]) + _ENTRY_BYTES
