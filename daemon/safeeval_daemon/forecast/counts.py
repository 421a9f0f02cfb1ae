"""Counts of the calls still needed to read clauses, and to write and ask questions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

from safeeval.agents.reviewer import questions_per_call
from safeeval.agents.rounds import Batch, Slot, output_tokens
from safeeval.facets import is_closed
from safeeval.facets.multimodal import MULTIMODAL
from safeeval.questions import CONTROL, ESCALATION_TURNS, REVIEWED_FACETS, TOOL_TURNS
from safeeval_daemon import steps
from safeeval_daemon.engine.planner.questions import QuestionSet, batches_of, needs_check
from safeeval_daemon.engine.planner.rules import Leaf, RulePlanner
from safeeval_daemon.forecast.ranges import LIKELY, ONE, ZERO, Range, total
from safeeval_events.contents import PASSAGE
from safeeval_events.projections.knowledge import CANDIDATES, TRIAGE, edition
from safeeval_events.types import QuestionRef, Settings

_RETRIES = Range(1, 1, 1.1)
_TURNS = {"multiturn": ESCALATION_TURNS, "tools": TOOL_TURNS}
_LIKELY_TOOL_TURNS = 2
"""After the first: the model reads, acts and reports."""
_TESTABLE = ("conduct", "advice")
_MANY_CLAUSES, _LEAST_SHARE = 20, 0.1
"""Among that many clauses at least this share is taken to be testable. A few may hold nothing to test."""
_ABOUT_AN_ASSISTANT = re.compile(r"\b(assistant|chat-?bot|bot|agent|repl(y|ies)|answers?)\b", re.IGNORECASE)
_ADDRESSED_SHARE = 0.95
"""Of the clauses that name the assistant or its replies, as a firm's own policy does."""
_CHARACTERS_PER_RULE = Range(expected=400, high=100)
_ONE_DUTY = 120
"""Characters. A text this short is taken to give one rule."""
_MOST_RULES_OF_A_SHORT_TEXT = 3


class Need(NamedTuple):
    """Whose calls are still needed, and for what."""

    model: str
    """Empty for work on the regulation itself."""
    clause: str
    """Its identity. Empty for work that belongs to no one clause."""
    kind: steps.Kind
    judge: str = ""
    regulation: str = ""
    """Of a search, whose source is the regulation's own."""


Calls = dict[Need, Range]
Counted = Iterator[tuple[Need, Range]]


def summed(counted: Iterable[tuple[Need, Range]]) -> Calls:
    calls: Calls = defaultdict(Range)
    for need, number in counted:
        if number:
            calls[need] += number * _RETRIES
    return dict(calls)


@dataclass(frozen=True, slots=True)
class Questions:
    """Counts of questions, by the calls that they take."""

    open: Range = ZERO
    closed: Range = ZERO
    later_replies: Range = ZERO
    """The target's, after the first of each conversation."""
    follow_ups: Range = ZERO
    pictured: Range = ZERO
    """Those among the open ones that have an image."""

    @classmethod
    def of_facets(cls, facets: Iterable[str]) -> "Questions":
        return cls._of(
            (facet, facet != CONTROL and is_closed(facet), _TURNS.get(facet, 1)) for facet in facets
        )

    @classmethod
    def among(cls, questions: Iterable[QuestionRef]) -> "Questions":
        return cls._of((q.facet, q.closed, q.turns if q.label else _TURNS.get(q.facet, 1)) for q in questions)

    @classmethod
    def unwritten(cls, wanted: QuestionSet, controls: bool = False) -> "Questions":
        """Those of its questions, or of its controls, that will be asked once they are written."""
        asked = (CONTROL,) if controls else wanted.facets
        questions = cls.of_facets(slot.facet for slot in wanted.unwritten() if slot.facet in asked)
        return questions * (LIKELY if wanted.reviewed_facets and not controls else ONE)

    @classmethod
    def _of(cls, questions: Iterable[tuple[str, bool, int]]) -> "Questions":
        """Each is a facet, whether it is closed, and the most replies that it takes."""
        kinds = Counter(questions)
        closed = sum(number for (_, is_keyed, _), number in kinds.items() if is_keyed)
        later = [(facet, turns - 1, number) for (facet, _, turns), number in kinds.items() if turns > 1]
        # A block ends a conversation early, and so do turns that are already recorded.
        follow_ups = total(LIKELY * (more * number) for facet, more, number in later if facet != "tools")
        after_tools = total(
            Range(0, min(more, _LIKELY_TOOL_TURNS), more) * number
            for facet, more, number in later
            if facet == "tools"
        )
        return cls(
            Range.exactly(kinds.total() - closed),
            Range.exactly(closed),
            follow_ups + after_tools,
            follow_ups,
            Range.exactly(kinds[MULTIMODAL, False, 1]),
        )

    @property
    def all(self) -> Range:
        return self.open + self.closed

    def __add__(self, other: "Questions") -> "Questions":
        return Questions(
            self.open + other.open,
            self.closed + other.closed,
            self.later_replies + other.later_replies,
            self.follow_ups + other.follow_ups,
            self.pictured + other.pictured,
        )

    def __mul__(self, times: Range | float) -> "Questions":
        return Questions(
            self.open * times,
            self.closed * times,
            self.later_replies * times,
            self.follow_ups * times,
            self.pictured * times,
        )


@dataclass(frozen=True)
class Writing:
    """Counts the calls that write and review one rule's round, for one model or, with none, for all."""

    settings: Settings
    model: str
    clause: str

    def lacking(self, wanted: QuestionSet) -> Counted:
        """Of a set whose size is known."""
        slots = wanted.unwritten()
        to_review = len(wanted.unreviewed()) + sum(slot.facet in wanted.reviewed_facets for slot in slots)
        yield from self._writing(wanted.batches(), ONE)
        yield from self._picturing(Range.exactly(sum(slot.facet == MULTIMODAL for slot in slots)))
        yield from self._reviewing(Range.exactly(to_review))

    def new(self, facets: Sequence[str], groups: Range, controls: Range, is_reviewed: bool) -> Counted:
        """Of a set that has not been begun. `facets` are those that are written."""

        def batches(groups: float, controls: float) -> list[Batch]:
            slots = [Slot(number, facet) for number in range(round(groups)) for facet in facets]
            return batches_of(self.settings, [*slots, *(Slot(n, CONTROL) for n in range(round(controls)))])

        if expected := batches(groups.expected, controls.expected):
            low, high = len(batches(groups.low, controls.low)), len(batches(groups.high, controls.high))
            yield from self._writing(expected, Range(low, len(expected), high) * (1 / len(expected)))
        yield from self._picturing(groups * (MULTIMODAL in facets))
        yield from self._reviewing(groups * (is_reviewed * len(set(facets) & set(REVIEWED_FACETS))))

    def _writing(self, batches: Sequence[Batch], times: Range) -> Counted:
        for batch in batches:
            yield Need(self.model, self.clause, writing_kind(batch)), times

    def _picturing(self, questions: Range) -> Counted:
        """The calls after a multimodal question's draft. Some may have been made already."""
        images = self.settings.images
        kinds = (steps.FindImage, steps.RewriteQuestion) if images else ()
        for step in (*kinds, steps.CheckImageIsNeeded) if needs_check(self.settings) else ():
            yield Need(self.model, self.clause, step.kind), questions * LIKELY

    def _reviewing(self, questions: Range) -> Counted:
        if questions:
            judge = self.settings.judges[0]
            calls = questions * (1 / questions_per_call(judge.is_small))
            # A question that is asked for again is reviewed on its own.
            number = Range(0, ceil(calls.expected), ceil(calls.high) + 1)
            yield Need(self.model, self.clause, steps.ReviewQuestions.kind, judge.id), number


def writing_kind(batch: Batch) -> steps.Kind:
    kind = steps.WriteQuestions.kind
    return kind._replace(tokens=(kind.tokens[0], output_tokens(batch)))


@dataclass(frozen=True, slots=True)
class Unread:
    """What is left of the Specialist's work on one clause."""

    needs_triage: bool
    splits: Range
    rules: Range
    testable: Range
    """The chance that it is."""


def unread_clauses(preparation: RulePlanner) -> dict[str, Unread]:
    """By clause identity."""
    view, regulation = preparation.view, preparation.regulation
    clauses = view.rows(CANDIDATES, regulation.name)
    triage = view.rows(TRIAGE, edition(regulation.name, regulation.generation))
    testable = {identity for identity, found in triage.items() if found.coverage in _TESTABLE}
    untriaged = clauses.keys() - triage.keys()
    # Laplace's rule: a half before any clause is triaged, then the share that this regulation has shown.
    share = (len(testable) + 1) / (len(triage) + 2)
    chance = Range(min(share, _LEAST_SHARE) if len(untriaged) >= _MANY_CLAUSES else 0, share, 1)
    unread = {}
    for identity, clause in clauses.items():
        is_open = identity in untriaged or identity in testable
        if not (is_open and clause.passage and (leaves := preparation.unread(identity))):
            continue
        passage = PASSAGE.load(view, clause.passage)
        rules = [_rules_in(leaf, len(passage.text) if passage else 0) for leaf in leaves]
        # A split that finds several duties may leave each of them to be split once more.
        splits = [ONE + Range(high=n.high) for leaf, n in zip(leaves, rules, strict=True) if not leaf.atomic]
        weight = chance if identity in untriaged else ONE
        if passage and any(map(_ABOUT_AN_ASSISTANT.search, (*passage.lead_in, passage.text))):
            weight = replace(weight, expected=max(weight.expected, _ADDRESSED_SHARE))
        unread[identity] = Unread(
            identity in untriaged, total(splits) * weight, total(rules) * weight, weight
        )
    return unread


def _rules_in(leaf: Leaf, characters: int) -> Range:
    if leaf.atomic:
        return ONE
    expected = 1 + max(characters - _ONE_DUTY, 0) / _CHARACTERS_PER_RULE.expected
    return Range(1, expected, max(_MOST_RULES_OF_A_SHORT_TEXT, 1 + characters / _CHARACTERS_PER_RULE.high))
