"""Puts a template's dimensions in place of the document's own, in the rows of its clauses."""

from safeeval.records import Record
from safeeval.templates.template import OTHER, Placement
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.knowledge import CANDIDATES, CLAUSES, REGULATIONS, Regulation, edition
from safeeval_events.projections.suites import CHANGED, Changed
from safeeval_events.store import BlobRef, Recorded, Table, Tables, View
from safeeval_events.types import (
    ClauseMapped,
    ClauseRef,
    RegenerationRequested,
    RegulationSeen,
    TemplateApplied,
    TemplateRemoved,
)

MAPPING = "map"


class OwnDimensions(Record):
    """The dimensions that a document's headings gave, kept while a template replaces them."""

    by_citation: dict[str, str]


TEMPLATES = Table("templates", TemplateApplied)
OWN_DIMENSIONS = Table("own_dimensions", OwnDimensions)
"""The document's, for when its template is taken away."""
PLACEMENTS = Table("placements", Placement)
"""By clause identity. They outlive a template, so that going back to one costs nothing."""
projection = Projection()


def template_of(view: View, regulation: Regulation) -> TemplateApplied | None:
    applied = view.get(TEMPLATES, regulation.name)
    return applied if applied and applied.document == regulation.document else None


def placement_of(view: View, regulation: Regulation, clause: ClauseRef) -> Placement | None:
    """None for a clause that the Specialist has not mapped, or need not."""
    applied = template_of(view, regulation)
    if not (applied and applied.described) or clause.citation in applied.cited:
        return None
    return view.get(
        PLACEMENTS, clause.identity, _scope(regulation.name, regulation.generation, applied.described)
    )


def awaits_mapping(view: View, regulation: Regulation, clause: ClauseRef) -> BlobRef | None:
    """The dimensions that the clause is still to be mapped onto."""
    applied = template_of(view, regulation)
    if applied is None or clause.citation in applied.cited or placement_of(view, regulation, clause):
        return None
    return applied.described


def _scope(regulation: str, generation: int, described: BlobRef) -> str:
    return f"{described}:{edition(regulation, generation)}"


def _relabel(tables: Tables, name: str, identity: str | None = None) -> None:
    regulation, own = tables.get(REGULATIONS, name), tables.get(OWN_DIMENSIONS, name)
    if not (regulation and own):
        return
    applied = template_of(tables, regulation)

    def dimension(clause: ClauseRef) -> str:
        if applied is None:
            return own.by_citation[clause.citation]
        placement = placement_of(tables, regulation, clause)
        return placement.dimension if placement else applied.cited.get(clause.citation, OTHER)

    for table in (CLAUSES, CANDIDATES):
        for key, clause in list(tables.rows(table, name).items()):
            if identity in (None, clause.identity) and (now := dimension(clause)) != clause.dimension:
                tables.put(table, key, clause.model_copy(update={"dimension": now}), name)


@projection.on(RegulationSeen)
def _regulation_seen(tables: Tables, recorded: Recorded[RegulationSeen]) -> None:
    seen = recorded.event
    own = OwnDimensions(by_citation={clause.citation: clause.dimension for clause in seen.clauses})
    tables.put(OWN_DIMENSIONS, seen.name, own)
    _relabel(tables, seen.name)


@projection.on(TemplateApplied, TemplateRemoved)
def _template_changed(tables: Tables, recorded: Recorded[TemplateApplied | TemplateRemoved]) -> None:
    event, name = recorded.event, recorded.event.regulation
    if isinstance(event, TemplateApplied):
        tables.put(TEMPLATES, name, event)
    else:
        tables.delete(TEMPLATES, name)
    for step, gap in list(tables.rows(GAPS, pair("", name)).items()):
        if gap.activity == MAPPING:
            tables.delete(GAPS, step, pair("", name))
    _relabel(tables, name)
    tables.put(CHANGED, name, Changed(position=recorded.position))


@projection.on(RegenerationRequested)
def _regeneration_requested(tables: Tables, recorded: Recorded[RegenerationRequested]) -> None:
    _relabel(tables, recorded.event.regulation)


@projection.on(ClauseMapped)
def _clause_mapped(tables: Tables, recorded: Recorded[ClauseMapped]) -> None:
    event = recorded.event
    scope = _scope(event.regulation, event.generation, event.described)
    tables.put(PLACEMENTS, event.unit, event.placement, scope)
    _relabel(tables, event.regulation, event.unit)
    tables.put(CHANGED, event.regulation, Changed(position=recorded.position))
