"""The Specialist's steps: triage, splitting, mapping onto a template, research and explaining."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from safeeval.agents import mapping, research, specialist
from safeeval.calls import Answered, Blocked
from safeeval.grounding import findings_in, search_request
from safeeval.providers import Endpoint
from safeeval.records import fingerprint
from safeeval.rules import Findings, Mode, Obligation, Restriction, Triage
from safeeval.templates import Placement
from safeeval_daemon.steps.step import Inputs, Kind, Prepared, Step, prepared, stored_as
from safeeval_events.contents import DIMENSIONS, FINDINGS, OBLIGATION, PASSAGE, QUERY, RULE, Blobs
from safeeval_events.projections.dimensions import MAPPING
from safeeval_events.projections.research import QUERYING, SEARCHING
from safeeval_events.store import BlobRef
from safeeval_events.types import (
    Call,
    ClauseMapped,
    ClauseSplit,
    ClausesTriaged,
    Part,
    QueryWritten,
    RuleExtracted,
    SearchMade,
    StepId,
)


@dataclass(frozen=True, kw_only=True)
class TriageClauses(Step[dict[str, Triage]]):
    """Sorts a batch of clauses by whether they can be tested."""

    kind = Kind("triage", "specialist", ClausesTriaged, tokens=(2_000, 450), erasable=(), urgency=0)

    generation: int
    passages: dict[str, BlobRef]
    """By clause identity."""

    @property
    def id(self) -> StepId:
        return StepId("triage", fingerprint(self.generation, list(self.passages)))

    def key(self) -> str:
        return fingerprint("triage", self.agent, self.generation, list(self.passages))

    def needs(self) -> Iterable[BlobRef]:
        return self.passages.values()

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[dict[str, Triage]]:
        task = specialist.triage([inputs.read(PASSAGE, ref) for ref in self.needs()], small=endpoint.is_small)
        return prepared(task, note, lambda results, _: dict(zip(self.passages, results, strict=True)))

    def event(self, result: dict[str, Triage], call: Call | None) -> ClausesTriaged:
        return ClausesTriaged(**self.work(call), generation=self.generation, results=result)

    def result_in(self, earlier: ClausesTriaged) -> dict[str, Triage]:
        return earlier.results

    def failure_fields(self) -> dict[str, Any]:
        return {"clauses": tuple(self.passages)}


@dataclass(frozen=True, kw_only=True)
class SplitClause(Step[tuple[Part, ...]]):
    """Splits a clause, or a part of one, into obligations."""

    kind = Kind("split", "specialist", ClauseSplit, tokens=(1_200, 250), erasable=(), urgency=6)

    generation: int
    passage: BlobRef
    path: str
    part: BlobRef | None

    @property
    def id(self) -> StepId:
        return StepId("split", self.generation, self.place.unit + self.path)

    def key(self) -> str:
        # The clause's identity stands for the passage, which also holds its number.
        return fingerprint("split", self.agent, self.generation, self.place.unit, self.part)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.passage, self.part)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[tuple[Part, ...]]:
        def store(parts: tuple[Obligation, ...], blobs: Blobs) -> tuple[Part, ...]:
            return tuple(Part(obligation=blobs.add(OBLIGATION.encode(p)), atomic=p.atomic) for p in parts)

        part = inputs.optional(OBLIGATION, self.part)
        return prepared(
            specialist.split(inputs.read(PASSAGE, self.passage), part, small=endpoint.is_small), note, store
        )

    def event(self, result: tuple[Part, ...], call: Call | None) -> ClauseSplit:
        return ClauseSplit(**self.work(call), generation=self.generation, path=self.path, parts=result)

    def result_in(self, earlier: ClauseSplit) -> tuple[Part, ...]:
        return earlier.parts


@dataclass(frozen=True, kw_only=True)
class ExplainRule(Step[BlobRef]):
    """Makes a rule of one obligation."""

    kind = Kind("explain", "specialist", RuleExtracted, tokens=(1_300, 300), erasable=(), urgency=5)

    generation: int
    rule: str
    passage: BlobRef
    obligation: BlobRef
    mode: Mode
    findings: BlobRef | None = None
    search_failed: bool = False
    withheld: Restriction | None = None
    """Why no search was made, where search is on."""

    @property
    def id(self) -> StepId:
        return StepId("explain", self.rule)

    def key(self) -> str:
        content = (self.obligation, self.mode, self.findings, self.search_failed)
        withheld = (self.withheld,) if self.withheld else ()
        return fingerprint("explain", self.agent, self.generation, self.place.unit, content, *withheld)

    def needs(self) -> Iterable[BlobRef | None]:
        return (self.passage, self.obligation, self.findings)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        passage, obligation = inputs.read(PASSAGE, self.passage), inputs.read(OBLIGATION, self.obligation)
        found = Findings(outcome="failed") if self.search_failed else inputs.optional(FINDINGS, self.findings)
        if self.withheld:
            found = Findings(outcome="withheld", restricted=self.withheld)
        task = research.explain(passage, obligation, self.mode, found, small=endpoint.is_small)
        return prepared(task, note, stored_as(RULE))

    def event(self, result: BlobRef, call: Call | None) -> RuleExtracted:
        return RuleExtracted(
            **self.work(call), generation=self.generation, id=self.rule, mode=self.mode, rule=result
        )

    def result_in(self, earlier: RuleExtracted) -> BlobRef:
        return earlier.rule


@dataclass(frozen=True, kw_only=True)
class MapClause(Step[Placement]):
    """Chooses a clause's dimension in a template."""

    kind = Kind(MAPPING, "specialist", ClauseMapped, tokens=(900, 50), erasable=(), urgency=4)

    generation: int
    passage: BlobRef
    described: BlobRef

    @property
    def id(self) -> StepId:
        return StepId("map", fingerprint(self.generation, self.place.unit, self.described))

    def key(self) -> str:
        return fingerprint("map", self.agent, self.generation, self.place.unit, self.described)

    def needs(self) -> Iterable[BlobRef]:
        return (self.passage, self.described)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[Placement]:
        passage, dimensions = inputs.read(PASSAGE, self.passage), inputs.read(DIMENSIONS, self.described)
        return prepared(
            mapping.place(passage, dimensions, small=endpoint.is_small), note, lambda placement, _: placement
        )

    def event(self, result: Placement, call: Call | None) -> ClauseMapped:
        return ClauseMapped(
            **self.work(call), generation=self.generation, described=self.described, placement=result
        )

    def result_in(self, earlier: ClauseMapped) -> Placement:
        return earlier.placement


@dataclass(frozen=True, kw_only=True)
class WriteQuery(Step[BlobRef]):
    """Writes the query for a rule's real cases."""

    kind = Kind(QUERYING, "specialist", QueryWritten, tokens=(450, 40), erasable=(), urgency=5)

    generation: int
    rule: str
    obligation: BlobRef
    title: str
    language: str
    jurisdiction: str

    @property
    def id(self) -> StepId:
        return StepId(self.kind.activity, self.rule)

    def key(self) -> str:
        about = (self.title, self.language, self.jurisdiction)
        return fingerprint("query", self.agent, self.generation, self.obligation, about)

    def needs(self) -> Iterable[BlobRef]:
        return (self.obligation,)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[BlobRef]:
        obligation = inputs.read(OBLIGATION, self.obligation)
        task = research.query(
            obligation, self.title, self.language, self.jurisdiction, small=endpoint.is_small
        )
        return prepared(task, note, stored_as(QUERY))

    def event(self, result: BlobRef, call: Call | None) -> QueryWritten:
        return QueryWritten(**self.work(call), query=result)

    def result_in(self, earlier: QueryWritten) -> BlobRef:
        return earlier.query


@dataclass(frozen=True, kw_only=True)
class SearchCases(Step[tuple[BlobRef, str]]):
    """Searches for a rule's real cases."""

    kind = Kind(SEARCHING, "search", SearchMade, tokens=(0, 0), erasable=(), urgency=5)

    generation: int
    rule: str
    query: BlobRef

    @property
    def id(self) -> StepId:
        return StepId(self.kind.activity, self.rule)

    def key(self) -> str:
        return fingerprint("search", self.agent, self.generation, self.query)

    def needs(self) -> Iterable[BlobRef]:
        return (self.query,)

    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[tuple[BlobRef, str]]:
        def store(reply: Answered | Blocked, blobs: Blobs) -> tuple[BlobRef, str]:
            findings = findings_in(reply)
            return blobs.add(FINDINGS.encode(findings)), findings.problem

        return Prepared(search_request(inputs.read(QUERY, self.query)), "", store)

    def event(self, result: tuple[BlobRef, str], call: Call | None) -> SearchMade:
        return SearchMade(**self.work(call), findings=result[0], problem=result[1])

    def result_in(self, earlier: SearchMade) -> tuple[BlobRef, str]:
        return earlier.findings, earlier.problem
