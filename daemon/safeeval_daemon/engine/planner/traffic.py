"""The steps that judge a model's sampled conversations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from safeeval.rules import Rule
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.rules import RulePlanner
from safeeval_daemon.steps import JudgeConversation, PickRules, Place, RealCase, Stage, Step
from safeeval_events.contents import RULE
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import CANDIDATES, regulations_in_force
from safeeval_events.projections.scope import applying_rules
from safeeval_events.projections.traffic import CONVERSATIONS, RULE_FINDINGS, UNJUDGED, Conversation, Reading
from safeeval_events.store import View
from safeeval_events.types import TRAFFIC, PickedRule

AT_ONCE = 16
"""Conversations at each end of the queue: the newest, so that a backlog hides nothing new, and the oldest."""
_SHOWN_TO_THE_ANALYST = 3
Offer = tuple[tuple[PickedRule, Rule], ...]


def real_cases(view: View, model: str, rule: str) -> tuple[RealCase, ...]:
    """The latest findings under a rule, for the Analyst."""
    findings = view.page(RULE_FINDINGS, pair(model, rule), limit=_SHOWN_TO_THE_ANALYST, descending=True)
    return tuple(RealCase(each.conversation, each.transcript, each.verdict) for each in findings.values())


@dataclass(frozen=True)
class TrafficPlanner:
    """The steps that one model's closed conversations still need."""

    view: View
    model: Model
    retries: Retries
    offers: dict[str, Offer]
    """By model. The caller empties it when a rule may have changed."""

    def steps(self) -> list[Step[Any]]:
        name = self.model.seen.name
        ends = (self.view.page(UNJUDGED, name, limit=AT_ONCE, descending=end) for end in (True, False))
        ids = dict.fromkeys(marked.conversation for end in ends for marked in end.values())
        rows = filter(None, (self.view.get(CONVERSATIONS, id) for id in ids))
        steps = (step for row in rows if row.reading for step in self._missing(row, row.reading))
        return self.retries.runnable(self.view, steps)

    def _missing(self, row: Conversation, reading: Reading) -> Iterator[Step[Any]]:
        common: dict[str, Any] = {
            "place": Place("", row.model, row.id, TRAFFIC),
            "stage": Stage.TRAFFIC,
            "cause": reading.position,
            # A panel would multiply the cost of every conversation.
            "agent": settings_of(self.view).panel[0],
            "reading": reading.model_copy(update={"rules": None, "has_error": False}),
            "purpose": self.model.purpose,
        }
        if reading.rules is not None:
            yield from (JudgeConversation(**common, rule=rule, facts=row.facts) for rule in reading.rules)
        elif self._offer:
            yield PickRules(**common, rules=self._offer)

    @cached_property
    def _offer(self) -> Offer:
        if (name := self.model.seen.name) not in self.offers:
            self.offers[name] = tuple(self._rules())
        return self.offers[name]

    def _rules(self) -> list[tuple[PickedRule, Rule]]:
        """None while a regulation is being read: a conversation would pass for lack of the rule it broke."""
        found = []
        for regulation in regulations_in_force(self.view):
            if regulation.is_imported or not self.model.is_under(regulation.name):
                continue
            if RulePlanner(self.view, regulation, self.retries).is_reading:
                return []
            clauses = self.view.rows(CANDIDATES, regulation.name)
            for stored in applying_rules(self.view, regulation, self.model):
                if rule := RULE.load(self.view, stored.blob):
                    about = clauses[stored.clause].model_dump(include={"citation", "dimension"})
                    found.append(
                        (
                            PickedRule(regulation=regulation.name, id=stored.id, blob=stored.blob, **about),
                            rule,
                        )
                    )
        return found
