"""Which rules apply to a model: as the Specialist read its purpose, unless a person decided otherwise."""

from safeeval.records import Record, fingerprint
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.inputs import Model
from safeeval_events.projections.knowledge import Regulation, StoredRule, rules_in_force
from safeeval_events.projections.suites import CHANGED, Changed
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import ApplicabilityDecided, RulesScoped


class Scoped(Record):
    """Whether a rule applies, and why."""

    applies: bool
    reason: str
    by: str | None = None
    """None for the Specialist."""


SCOPED = Table("scoped_rules", Scoped)
"""By `of_purpose`, then rule."""
DECIDED = Table("decided_rules", Scoped)
"""By `pair(model, regulation)`, then rule. A person's decision outlasts a change of purpose."""
projection = Projection()


def of_purpose(regulation: str, purpose: str) -> str:
    return pair(fingerprint(purpose), regulation)


class Scope:
    """One model's rules under one regulation."""

    def __init__(self, view: View, regulation: str, model: Model) -> None:
        self._read = view.rows(SCOPED, of_purpose(regulation, model.purpose)) if model.purpose else {}
        self._decided = view.rows(DECIDED, pair(model.seen.name, regulation))

    def __bool__(self) -> bool:
        """Whether anything has been said of any rule."""
        return bool(self._read or self._decided)

    def of(self, rule: str) -> Scoped | None:
        """None while nobody has said, as for every rule of a model with no purpose."""
        return self._decided.get(rule) or self._read.get(rule)

    def admits(self, rule: str) -> bool:
        return (found := self.of(rule)) is None or found.applies


def applying_rules(view: View, regulation: Regulation, model: Model) -> list[StoredRule]:
    scope = Scope(view, regulation.name, model)
    return [rule for rule in rules_in_force(view, regulation) if scope.admits(rule.id)]


@projection.on(RulesScoped)
def _scoped(tables: Tables, recorded: Recorded[RulesScoped]) -> None:
    event = recorded.event
    scope = of_purpose(event.regulation, event.purpose)
    for rule, found in event.results.items():
        # Batches can overlap when a file changes meanwhile. Questions may already rest on the first.
        if tables.get(SCOPED, rule, scope) is None:
            tables.put(SCOPED, rule, Scoped(**dict(found)), scope)
    tables.put(CHANGED, event.regulation, Changed(position=recorded.position))


@projection.on(ApplicabilityDecided)
def _decided(tables: Tables, recorded: Recorded[ApplicabilityDecided]) -> None:
    event = recorded.event
    row = Scoped(applies=event.applies, reason=event.why, by=event.by)
    tables.put(DECIDED, event.rule, row, pair(event.model, event.regulation))
    tables.put(CHANGED, event.regulation, Changed(position=recorded.position))
