"""How far the search for each rule's real cases has got."""

from safeeval.records import Record
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.store import BlobRef, Recorded, Table, Tables, View
from safeeval_events.types import QueryWritten, SearchMade, StepFailed, StepId, Work

QUERYING, SEARCHING = "query", "search"


class Research(Record):
    """How far the search for a rule's real cases has got."""

    query: BlobRef | None = None
    findings: BlobRef | None = None
    failed: bool = False
    problem: str = ""
    position: int = 0


RESEARCH = Table("research", Research)
"""By regulation, then step."""
projection = Projection()


def research_on(view: View, regulation: str, rule: str) -> Research:
    query, search = (view.get(RESEARCH, StepId(each, rule), regulation) for each in (QUERYING, SEARCHING))
    return search.model_copy(update={"query": query.query}) if query and search else query or Research()


def _update(tables: Tables, event: Work, **changes: object) -> None:
    row = tables.get(RESEARCH, event.step, event.regulation) or Research()
    tables.put(RESEARCH, event.step, row.model_copy(update=changes), event.regulation)


@projection.on(QueryWritten)
def _query_written(tables: Tables, recorded: Recorded[QueryWritten]) -> None:
    _update(tables, recorded.event, query=recorded.event.query, position=recorded.position)


@projection.on(SearchMade)
def _search_made(tables: Tables, recorded: Recorded[SearchMade]) -> None:
    event = recorded.event
    _update(tables, event, findings=event.findings, problem=event.problem, position=recorded.position)


@projection.on(StepFailed)
def _step_failed(tables: Tables, recorded: Recorded[StepFailed]) -> None:
    """A search that is given up leaves no gap: the rule is written without it.

    A Specialist that is down could not write the rule either, so its query waits like any other step.
    """
    event = recorded.event
    is_hopeless = event.activity == SEARCHING or (event.activity == QUERYING and event.kind == "bad_output")
    if is_hopeless and event.retry_in is None:
        _update(tables, event, failed=True, problem=event.problem, position=recorded.position)
        tables.delete(GAPS, event.step, pair("", event.regulation))
