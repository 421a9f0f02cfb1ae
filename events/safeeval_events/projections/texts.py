"""The texts that a regulation has had, and the clause that each rule was read from."""

from datetime import datetime

from safeeval.records import Record
from safeeval_events.projections.folding import Projection, in_order
from safeeval_events.projections.knowledge import CANDIDATES, REGULATIONS
from safeeval_events.store import BlobRef, Recorded, Table, Tables
from safeeval_events.types import ClauseRef, RegulationSeen, RegulationUploaded, RuleExtracted, RuleWritten


class Text(Record):
    """One text that a regulation has had."""

    id: int
    """The position of the event that recorded it."""
    number: int
    file: str
    since: datetime
    document: BlobRef
    generation: int
    changes: dict[str, int]
    """The clauses added, removed, changed and moved since the text before."""
    uploaded_by: str | None


class Origin(Record):
    """The clause that a rule was read from."""

    rule: BlobRef
    clause: ClauseRef | None


TEXTS = Table("texts", Text)
"""By regulation, in order."""
LAST_TEXT = Table("last_text", Text)
UPLOADS = Table("uploads", RegulationUploaded)
"""By file, until the watcher has seen it."""
ORIGINS = Table("origins", Origin)
"""By regulation, then rule. It outlives the clause."""
projection = Projection()


@projection.on(RegulationUploaded)
def _uploaded(tables: Tables, recorded: Recorded[RegulationUploaded]) -> None:
    tables.put(UPLOADS, recorded.event.file, recorded.event)


@projection.on(RegulationSeen)
def _seen(tables: Tables, recorded: Recorded[RegulationSeen]) -> None:
    seen = recorded.event
    before = tables.get(LAST_TEXT, seen.name)
    upload = tables.get(UPLOADS, seen.file)
    if upload and seen.source.endswith(upload.sha256):
        tables.delete(UPLOADS, seen.file)
    else:
        upload = None
    is_same_file = tables.rows(REGULATIONS)[seen.name].since != recorded.time
    if before and is_same_file and not seen.changes:
        # A newer reader found the same words in it.
        row = before.model_copy(update={"document": seen.document})
    elif before is None or before.document != seen.document:
        row = Text(
            id=recorded.position,
            number=before.number + 1 if before else 1,
            file=seen.file,
            since=recorded.time,
            document=seen.document,
            generation=tables.rows(REGULATIONS)[seen.name].generation,
            changes={kind: len(clauses) for kind, clauses in (seen.changes or {}).items()},
            uploaded_by=upload.by if upload else None,
        )
    else:
        return
    tables.put(TEXTS, in_order(row.id), row, seen.name)
    tables.put(LAST_TEXT, seen.name, row)


@projection.on(RuleExtracted, RuleWritten)
def _extracted(tables: Tables, recorded: Recorded[RuleExtracted | RuleWritten]) -> None:
    event = recorded.event
    identity = event.clause if isinstance(event, RuleWritten) else event.unit
    origin = Origin(rule=event.rule, clause=tables.get(CANDIDATES, identity, event.regulation))
    tables.put(ORIGINS, event.id, origin, event.regulation)
