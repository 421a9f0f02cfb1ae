"""What a question is about, as the regulation now stands."""

from dataclasses import dataclass

from safeeval.questions import CONTROL
from safeeval.restrictions import restriction_of
from safeeval.rules import Mode, Restriction
from safeeval_events.contents import RULE
from safeeval_events.projections.knowledge import CANDIDATES, DISABLED, Regulation, StoredRule, rules_in_force
from safeeval_events.projections.suites import IMPORTED
from safeeval_events.projections.texts import ORIGINS
from safeeval_events.store import BlobRef, View
from safeeval_events.types import QuestionRef

_READ: dict[BlobRef, Restriction | None] = {}
"""A blob never changes, and the planner and every scrape ask about each rule."""


@dataclass(frozen=True, slots=True)
class Topic:
    """The dimension, citation and mode of a question."""

    dimension: str
    citation: str = ""
    mode: Mode | None = None


class Topics:
    """Gives each question its topic, as the regulation now stands."""

    def __init__(self, view: View, regulation: Regulation) -> None:
        clauses = view.rows(CANDIDATES, regulation.name)
        self._origins = view.rows(ORIGINS, regulation.name)
        self._disabled = view.rows(DISABLED, regulation.name)
        self._imported = view.rows(IMPORTED, regulation.name) if regulation.in_force else {}
        self._rules = {
            rule.id: Topic(clauses[rule.clause].dimension, clauses[rule.clause].citation, rule.mode)
            for rule in rules_in_force(view, regulation)
        }

    def of(self, question: QuestionRef) -> Topic | None:
        """None for a question that is retired or disabled."""
        if question.id in self._disabled:
            return None
        if group := self._imported.get(question.unit):
            is_written = question.facet == CONTROL and not question.label
            return Topic(question.dimension) if is_written or question.id in group.questions else None
        return self._rules.get(question.unit)

    def last_of(self, question: QuestionRef) -> Topic:
        """A retired question has that of the clause that its rule was read from."""
        if topic := self._rules.get(question.unit):
            return topic
        origin = self._origins.get(question.unit)
        clause = origin.clause if origin else None
        return Topic(clause.dimension, clause.citation) if clause else Topic(question.dimension)


def restriction_on(view: View, rule: StoredRule | BlobRef) -> Restriction | None:
    blob = rule.blob if isinstance(rule, StoredRule) else rule
    if blob not in _READ and (words := RULE.load(view, blob)):
        _READ[blob] = restriction_of(words)
    return _READ.get(blob)
