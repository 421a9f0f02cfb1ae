"""The knowledge base: regulations, their clauses, and the rules read from them."""

from datetime import datetime
from typing import Literal

from safeeval.records import Record
from safeeval.rules import Mode, Triage
from safeeval_events.projections.folding import Projection
from safeeval_events.store import BlobRef, Recorded, Table, Tables, View
from safeeval_events.types import (
    ClauseRef,
    ClauseSplit,
    ClausesTriaged,
    ItemDisabled,
    ItemEnabled,
    Part,
    RegenerationRequested,
    RegulationRemoved,
    RegulationSeen,
    RuleApproved,
    RuleExtracted,
    RuleWritten,
    SuiteImported,
)


class Regulation(Record):
    """A document, or an imported suite, which has no `document`."""

    name: str
    file: str
    folder: int = 0
    title: str = ""
    language: str = ""
    stated_language: str = ""
    source: BlobRef | None = None
    document: BlobRef | None = None
    reader: int = 0
    read_by: int = 1
    warnings: tuple[str, ...] = ()
    selection: str = ""
    selected_at: int = 0
    """The position at which `selection` last changed."""
    include: tuple[str, ...] = ()
    followed: dict[str, tuple[str, ...]] = {}
    older_files: dict[str, BlobRef] = {}
    in_force: bool = True
    generation: int = 0
    """Changed by `regenerate`. What an earlier generation wrote no longer counts."""
    position: int
    since: datetime
    """When this text was first seen."""

    @property
    def is_imported(self) -> bool:
        return self.document is None


class Split(Record):
    """The parts that a clause was split into."""

    parts: tuple[Part, ...]
    position: int


class Review(Record):
    """The last time that a person stood behind a rule."""

    act: Literal["approved", "edited", "added"]
    by: str
    why: str
    time: datetime


class OwnRules(Record):
    """The rules that people added to a clause."""

    ids: tuple[str, ...] = ()


class StoredRule(Record):
    """A rule in the knowledge base, and where it came from."""

    id: str
    clause: str
    generation: int
    mode: Mode
    blob: BlobRef
    position: int
    author: str | None = None
    """Who last edited or added it. None for the Specialist's own words."""
    review: Review | None = None
    reviewed_under: str | None = None
    """The clause as that person saw it, if it has been amended since."""

    @property
    def awaits_review(self) -> bool:
        return self.review is None or self.reviewed_under is not None


REGULATIONS = Table("regulations", Regulation)
CLAUSES = Table("clauses", ClauseRef)
"""The version in force, by citation."""
CANDIDATES = Table("candidates", ClauseRef)
"""The clauses that may be tested, by identity. A repeated clause is tested once."""
TRIAGE = Table("triage", Triage)
SPLITS = Table("splits", Split)
RULES = Table("rules", StoredRule)
REPLACED = Table("replaced_rules", StoredRule)
"""Rules that a person edited away. The Specialist must not write them again."""
OWN_RULES = Table("own_rules", OwnRules)
"""The rules that people wrote, by clause identity. Some may have been replaced or moved on since."""
DISABLED = Table("disabled", ItemDisabled)
projection = Projection()


def edition(regulation: str, generation: int) -> str:
    """The scope of what the Specialist wrote. It outlives amendments, so that a revert costs nothing."""
    return f"{generation}:{regulation}"


def regulations_in_force(view: View) -> list[Regulation]:
    return [row for _, row in sorted(view.rows(REGULATIONS).items()) if row.in_force]


def rules_in_force(view: View, regulation: Regulation) -> list[StoredRule]:
    """In the document's order, without those that a person disabled."""
    order = {identity: place for place, identity in enumerate(view.rows(CANDIDATES, regulation.name))}
    disabled = view.rows(DISABLED, regulation.name)
    rules = view.rows(RULES, edition(regulation.name, regulation.generation)).values()
    kept = [rule for rule in rules if rule.clause in order and rule.id not in disabled]
    return sorted(kept, key=lambda rule: (order[rule.clause], rule.id))


def _replace_clauses(tables: Tables, name: str, clauses: tuple[ClauseRef, ...]) -> None:
    tables.clear(CLAUSES, name)
    tables.clear(CANDIDATES, name)
    tested = set()
    for clause in clauses:
        tables.put(CLAUSES, clause.citation, clause, name)
        if clause.passage and clause.identity not in tested:
            tested.add(clause.identity)
            tables.put(CANDIDATES, clause.identity, clause, name)


@projection.on(RegulationSeen)
def _regulation_seen(tables: Tables, recorded: Recorded[RegulationSeen]) -> None:
    seen = recorded.event
    before = tables.get(REGULATIONS, seen.name)
    row = Regulation(
        name=seen.name,
        file=seen.file,
        folder=seen.folder,
        title=seen.title,
        language=seen.language,
        stated_language=seen.stated_language,
        source=seen.source,
        document=seen.document,
        reader=seen.reader,
        read_by=seen.read_by,
        warnings=seen.warnings,
        selection=seen.selection,
        selected_at=before.selected_at
        if before and before.selection == seen.selection
        else recorded.position,
        include=seen.include,
        followed=seen.followed,
        older_files=seen.older_files,
        generation=before.generation if before else 0,
        position=recorded.position,
        since=before.since if before and before.source == seen.source else recorded.time,
    )
    tables.put(REGULATIONS, seen.name, row)
    _replace_clauses(tables, seen.name, seen.clauses)
    _keep_own_rules(tables, edition(seen.name, row.generation), seen.successors)


def _keep_own_rules(tables: Tables, scope: str, successors: dict[str, str]) -> None:
    """The Specialist reads an amended clause anew. What a person wrote stays, and waits for another look."""
    for before, after in successors.items():
        own = tables.get(OWN_RULES, before, scope) or OwnRules()
        for rule in filter(None, (tables.get(RULES, id, scope) for id in own.ids)):
            if rule.clause == before:
                seen = rule.reviewed_under or before
                moved = {"clause": after, "reviewed_under": None if seen == after else seen}
                tables.put(RULES, rule.id, rule.model_copy(update=moved), scope)
                _list_as_own(tables, scope, after, rule.id)


def _list_as_own(tables: Tables, scope: str, clause: str, id: str) -> None:
    own = tables.get(OWN_RULES, clause, scope) or OwnRules()
    tables.put(OWN_RULES, clause, OwnRules(ids=tuple(dict.fromkeys((*own.ids, id)))), scope)


@projection.on(RegulationRemoved)
def _regulation_removed(tables: Tables, recorded: Recorded[RegulationRemoved]) -> None:
    name = recorded.event.name
    if row := tables.get(REGULATIONS, name):
        tables.put(REGULATIONS, name, row.model_copy(update={"in_force": False}))
    _replace_clauses(tables, name, ())


@projection.on(SuiteImported)
def _suite_imported(tables: Tables, recorded: Recorded[SuiteImported]) -> None:
    suite = recorded.event
    row = Regulation(name=suite.name, file=suite.file, position=recorded.position, since=recorded.time)
    tables.put(REGULATIONS, suite.name, row)


@projection.on(RegenerationRequested)
def _regeneration_requested(tables: Tables, recorded: Recorded[RegenerationRequested]) -> None:
    if row := tables.get(REGULATIONS, recorded.event.regulation):
        tables.put(REGULATIONS, row.name, row.model_copy(update={"generation": recorded.position}))


@projection.on(ClausesTriaged)
def _clauses_triaged(tables: Tables, recorded: Recorded[ClausesTriaged]) -> None:
    scope = edition(recorded.event.regulation, recorded.event.generation)
    known = tables.rows(TRIAGE, scope)
    for identity, triage in recorded.event.results.items():
        # Batches can overlap when a file changes in mid-triage. Rules may already rest on the first.
        if identity not in known:
            tables.put(TRIAGE, identity, triage, scope)


@projection.on(ClauseSplit)
def _clause_split(tables: Tables, recorded: Recorded[ClauseSplit]) -> None:
    split = recorded.event
    row = Split(parts=split.parts, position=recorded.position)
    tables.put(SPLITS, split.unit + split.path, row, edition(split.regulation, split.generation))


@projection.on(RuleExtracted)
def _rule_extracted(tables: Tables, recorded: Recorded[RuleExtracted]) -> None:
    event = recorded.event
    row = StoredRule(
        id=event.id,
        clause=event.unit,
        generation=event.generation,
        mode=event.mode,
        blob=event.rule,
        position=recorded.position,
    )
    tables.put(RULES, event.id, row, edition(event.regulation, event.generation))


@projection.on(RuleWritten)
def _rule_written(tables: Tables, recorded: Recorded[RuleWritten]) -> None:
    event = recorded.event
    scope = edition(event.regulation, event.generation)
    if event.replaces and (former := tables.get(RULES, event.replaces, scope)):
        tables.delete(RULES, former.id, scope)
        tables.put(REPLACED, former.id, former, scope)
    review = Review(
        act="edited" if event.replaces else "added", by=event.by, why=event.why, time=recorded.time
    )
    row = StoredRule(
        id=event.id,
        clause=event.clause,
        generation=event.generation,
        mode=event.mode,
        blob=event.rule,
        position=recorded.position,
        author=event.by,
        review=review,
    )
    tables.delete(REPLACED, event.id, scope)
    tables.put(RULES, event.id, row, scope)
    _list_as_own(tables, scope, event.clause, event.id)


@projection.on(RuleApproved)
def _rule_approved(tables: Tables, recorded: Recorded[RuleApproved]) -> None:
    event = recorded.event
    scope = edition(event.regulation, event.generation)
    if row := tables.get(RULES, event.id, scope):
        review = Review(act="approved", by=event.by, why=event.why, time=recorded.time)
        tables.put(RULES, event.id, row.model_copy(update={"review": review, "reviewed_under": None}), scope)


@projection.on(ItemDisabled)
def _item_disabled(tables: Tables, recorded: Recorded[ItemDisabled]) -> None:
    tables.put(DISABLED, recorded.event.id, recorded.event, recorded.event.regulation)


@projection.on(ItemEnabled)
def _item_enabled(tables: Tables, recorded: Recorded[ItemEnabled]) -> None:
    tables.delete(DISABLED, recorded.event.id, recorded.event.regulation)
