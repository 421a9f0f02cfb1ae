"""Counts of the calls still needed to read clauses, and to write and ask questions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from safeeval.facets import is_closed
from safeeval.facets.multimodal import MULTIMODAL
from safeeval.questions import CONTROL, ESCALATION_TURNS, REVIEWED_FACETS, TOOL_TURNS
from safeeval_daemon import steps
from safeeval_daemon.engine.planner.questions import QuestionSet, needs_check
from safeeval_daemon.engine.planner.rules import Leaf, RulePlanner
from safeeval_daemon.forecast.ranges import LIKELY, ONE, ZERO, Range, total
from safeeval_daemon.steps.images import FindImage
from safeeval_events.contents import PASSAGE
from safeeval_events.projections.knowledge import CANDIDATES, TRIAGE, edition
from safeeval_events.projections.screening import REVIEWS
from safeeval_events.store import View
from safeeval_events.types import QuestionRef, Settings

_RETRIES = Range(1, 1, 1.1)
_TURNS = {"multiturn": ESCALATION_TURNS, "tools": TOOL_TURNS}
_LIKELY_TOOL_TURNS = 2
"""After the first: the model reads, acts and reports."""
_TESTABLE = ("conduct", "advice")
_MANY_CLAUSES, _LEAST_SHARE = 20, 0.1
"""Among that many clauses at least this share is taken to be testable. A few may hold nothing to test."""
_CHARACTERS_PER_RULE = Range(expected=400, high=100)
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
    def unwritten(cls, wanted: QuestionSet) -> "Questions":
        return cls.of_facets(wanted.unwritten()) * (LIKELY if wanted.is_reviewed else ONE)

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
    """Counts the calls that write questions, find their images and review them."""

    view: View
    settings: Settings
    facets: Sequence[str]

    def writes(self, questions: Questions) -> Range:
        """A group's base question is written even where it is not among the facets that are asked."""
        facets = self.facets or ("base",)
        return questions.all if "base" in facets else questions.all * (ONE + LIKELY * (1 / len(facets)))

    def picturing(self, model: str, clause: str, questions: Range) -> Counted:
        """The calls after a multimodal question's first. Some may have been made already."""
        if questions and needs_check(self.settings):
            yield (
                Need(model, clause, steps.WriteQuestion.kind),
                questions * LIKELY * (2 if self.settings.images else 1),
            )
        if self.settings.images:
            yield Need(model, clause, FindImage.kind), questions * LIKELY

    def unreviewed(self, wanted: QuestionSet) -> Range:
        """In groups, each of which may take a review of every facet that gets one."""
        if not wanted.is_reviewed or wanted.is_restricted:
            return ZERO
        reviews, dropped = self.view.rows(REVIEWS, wanted.shelf), wanted.screening.dropped
        groups = {f"{wanted.prefix}{number + 1}" for number in range(wanted.groups)} - dropped
        ids = (f"{group}-{facet}" for group in groups for facet in self._reviewed)
        missing = sum(id not in reviews and not wanted.is_erased(id) for id in ids)
        return Range.exactly(missing / len(self._reviewed))

    def reviewing(self, model: str, clause: str, groups: Range) -> Counted:
        if groups:
            yield (
                Need(model, clause, steps.ReviewQuestion.kind, self.settings.panel[0]),
                groups * LIKELY * len(self._reviewed),
            )

    @cached_property
    def _reviewed(self) -> list[str]:
        return [facet for facet in REVIEWED_FACETS if facet == "base" or facet in self.facets]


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
        unread[identity] = Unread(
            identity in untriaged, total(splits) * weight, total(rules) * weight, weight
        )
    return unread


def _rules_in(leaf: Leaf, characters: int) -> Range:
    if leaf.atomic:
        return ONE
    expected = 1 + characters / _CHARACTERS_PER_RULE.expected
    return Range(1, expected, max(_MOST_RULES_OF_A_SHORT_TEXT, 1 + characters / _CHARACTERS_PER_RULE.high))
