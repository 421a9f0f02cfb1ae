"""A regulation's rules, and what stands in for each when structuring or enrichment is left out."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from safeeval.agents import MAX_SPLIT_DEPTH, TRIAGE_BATCH, BadOutput, mapping, research, specialist
from safeeval.experiments.calling import Caller, Line
from safeeval.experiments.setting import Clause, Regulation
from safeeval.grounding import findings_in, search_request
from safeeval.providers import Endpoint
from safeeval.providers.runner import Stopped
from safeeval.restrictions import restriction_before, restriction_in, restriction_of, restriction_of_query
from safeeval.rules import Findings, Mode, Obligation, Passage, Rule

T = TypeVar("T")
_CHUNK_CHARACTERS = {False: 6_000, True: 400}
"""A small model is shown no more of a rule than this."""


@dataclass(frozen=True, slots=True)
class Topic:
    """A rule, with its place in the regulation."""

    regulation: str
    citation: str
    dimension: str
    rule: Rule
    number: int
    """In the document's order, from 0."""
    chunk: str
    """The stretch of the document's text that its clause lies in."""

    @property
    def bare(self) -> Rule:
        """With no explanation, guides or cases."""
        changes = {"explanation": "", "should": (), "should_not": (), "sources": (), "grounding": "off"}
        return self.rule.model_copy(update={**changes, "restricted": restriction_of(self.rule)})


class Reader:
    """The Specialist at work on one regulation."""

    def __init__(self, caller: Caller, endpoint: Endpoint, regulation: Regulation) -> None:
        self._caller, self._endpoint, self._regulation = caller, endpoint, regulation
        self._small = endpoint.is_small
        self.problems: list[str] = []
        """Clauses that could not be read."""

    async def topics(self) -> list[Topic]:
        """Raises `Stopped` unless every clause has had its turn, since rules are chosen from them all."""
        clauses = self._regulation.clauses
        batches = [clauses[start : start + TRIAGE_BATCH] for start in range(0, len(clauses), TRIAGE_BATCH)]
        modes = [mode for batch in await _all([self._modes(each) for each in batches]) for mode in batch]
        read = await _all([self._rules(*each) for each in zip(clauses, modes, strict=True)])
        chunks = _chunks([clause.passage for clause in clauses], _CHUNK_CHARACTERS[self._small])
        topics: list[Topic] = []
        for clause, (dimension, rules), chunk in zip(clauses, read, chunks, strict=True):
            place = (self._regulation.name, clause.passage.citation, dimension)
            for rule in dict.fromkeys(rules):
                topics.append(Topic(*place, rule, len(topics), chunk))
        return topics

    async def unstructured(self, topic: Topic) -> Rule:
        """The topic's whole chunk as one rule, enriched like any other."""
        whole = Obligation(statement=topic.chunk, quote=topic.chunk, atomic=False)
        return await self._enrich(
            self._line(), Passage(citation="", text=topic.chunk), whole, topic.rule.mode
        )

    def _line(self) -> Line:
        return Line(self._caller, self._regulation.name)

    async def _modes(self, batch: Sequence[Clause]) -> list[Mode | None]:
        task = specialist.triage([clause.passage for clause in batch], small=self._small)
        try:
            found = [each.coverage for each in await self._line().ask("specialist", self._endpoint, task)]
        except BadOutput as problem:
            if len(batch) > 1:
                return [mode for clause in batch for mode in await self._modes([clause])]
            self._note(batch[0], problem)
            return [None]
        return [each if each == "conduct" or each == "advice" else None for each in found]

    async def _rules(self, clause: Clause, mode: Mode | None) -> tuple[str, list[Rule]]:
        line, dimension, rules = self._line(), clause.dimension, list[Rule]()
        if mode is None:
            return dimension, rules
        try:
            if clause.choices:
                task = mapping.place(clause.passage, clause.choices, small=self._small)
                dimension = (await line.ask("specialist", self._endpoint, task)).dimension or dimension
            for obligation in await self._split(line, clause.passage, None, 1):
                rules.append(await self._enrich(line, clause.passage, obligation, mode))
        except BadOutput as problem:
            self._note(clause, problem)
        return dimension, rules

    async def _split(
        self, line: Line, passage: Passage, part: Obligation | None, depth: int
    ) -> list[Obligation]:
        leaves: list[Obligation] = []
        task = specialist.split(passage, part, small=self._small)
        for each in await line.ask("specialist", self._endpoint, task):
            is_leaf = each.atomic or depth == MAX_SPLIT_DEPTH
            leaves += [each] if is_leaf else await self._split(line, passage, each, depth + 1)
        return leaves

    async def _enrich(self, line: Line, passage: Passage, obligation: Obligation, mode: Mode) -> Rule:
        findings = await self._search(line, passage, obligation)
        task = research.explain(passage, obligation, mode, findings, small=self._small)
        return await line.ask("specialist", self._endpoint, task)

    async def _search(self, line: Line, passage: Passage, obligation: Obligation) -> Findings | None:
        law = self._regulation
        if law.search is None:
            return None
        if restriction := restriction_before(passage, obligation):
            return Findings(outcome="withheld", restricted=restriction)
        task = research.query(obligation, law.title, law.language, law.jurisdiction, small=self._small)
        query = await line.ask("specialist", self._endpoint, task)
        if restriction := restriction_of_query(query):
            return Findings(outcome="withheld", restricted=restriction)
        return findings_in(await line.send("search", law.search, search_request(query)))

    def _note(self, clause: Clause, problem: BadOutput) -> None:
        self.problems.append(f"{self._regulation.name}, {clause.passage.citation}: {problem}")


def in_turn(topics: Sequence[Topic]) -> list[Topic]:
    """One rule of each dimension before a second of any, so that the first few are spread."""
    seen: Counter[str] = Counter()

    def turn(topic: Topic) -> int:
        seen[topic.dimension] += 1
        return seen[topic.dimension]

    return sorted(topics, key=turn)


def _chunks(passages: Sequence[Passage], limit: int) -> Iterator[str]:
    """Each passage's chunk. A restricted subject never spreads to the clauses beside it."""
    texts: list[str] = []
    for passage in passages:
        joined = " ".join([*texts, passage.text])
        if texts and (len(joined) > limit or restriction_in(joined)):
            yield from [" ".join(texts)] * len(texts)
            texts = []
        texts.append(passage.text if texts else " ".join([*passage.lead_in, passage.text]))
    yield from [" ".join(texts)] * len(texts)


async def _all(jobs: Sequence[Awaitable[T]]) -> list[T]:
    """Lets every job end before it raises, so that no paid call is thrown away."""
    results = await asyncio.gather(*jobs, return_exceptions=True)
    errors = [each for each in results if isinstance(each, BaseException)]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Stopped))
    return [each for each in results if not isinstance(each, BaseException)]
