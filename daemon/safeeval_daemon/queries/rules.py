"""The rules, and the latest plan of attack on each."""

from collections.abc import Container, Iterator

from safeeval.records import Record
from safeeval.rules import Mode, Rule
from safeeval_daemon.queries.coverage import NotApplying, Scopes, why_closed_only
from safeeval_events.contents import PLAN, RULE
from safeeval_events.projections.dimensions import placement_of
from safeeval_events.projections.evaluations import LATEST_PLANS, PLANS, Evaluation, Plan
from safeeval_events.projections.knowledge import CANDIDATES, DISABLED, RULES, Regulation, Review, edition
from safeeval_events.projections.topics import restriction_on
from safeeval_events.store import View
from safeeval_events.types import RowKey


class CitedRule(Rule):
    """A rule with its place in the regulation."""

    id: str
    regulation: str
    citation: str
    dimension: str
    mapped_because: str | None
    """The Specialist's reason, where it chose the dimension."""
    disabled: str | None
    """Who disabled it, and why."""
    not_applying: tuple[NotApplying, ...] = ()
    closed_only: str | None = None
    """Why it gets no open question."""
    author: str | None = None
    """Who last edited or added it. None for the Specialist's own words."""
    review: Review | None = None
    """None while nobody has approved, edited or added it."""
    amended_since_review: bool = False
    """A person wrote it, and its clause has changed since. It is still tested, and needs another look."""


class RoundPlan(Record):
    """What the Analyst made of one round of a rule."""

    id: int
    """The position of the event that recorded it."""
    round: int
    """The round that was analysed."""
    redacted: bool
    boundary: str | None = None
    cause: str | None = None
    strategy: str | None = None


class LatestPlan(RoundPlan):
    """The latest attack plan for one model and rule, and those of the rounds before it."""

    model: str
    regulation: str
    rule: str
    citation: str
    statement: str
    mode: Mode
    of_current_version: bool
    earlier: tuple[RoundPlan, ...]
    """Round 1 first."""


def cited_rules(
    view: View, regulation: Regulation, citations: Container[str] | None = None
) -> Iterator[CitedRule]:
    """In the document's order, with those that a person disabled."""
    clauses, disabled = view.rows(CANDIDATES, regulation.name), view.rows(DISABLED, regulation.name)
    order = {
        identity: place
        for place, identity in enumerate(clauses)
        if citations is None or clauses[identity].citation in citations
    }
    scopes = Scopes(view, regulation.name)
    stored = view.rows(RULES, edition(regulation.name, regulation.generation)).values()
    for row in sorted((r for r in stored if r.clause in order), key=lambda r: (order[r.clause], r.id)):
        if rule := RULE.load(view, row.blob):
            off, restriction = disabled.get(row.id), restriction_on(view, row)
            placement = placement_of(view, regulation, clauses[row.clause])
            yield CitedRule(
                **dict(rule) | {"restricted": restriction},
                closed_only=why_closed_only([restriction]) if restriction else None,
                id=row.id,
                not_applying=scopes.not_applying([row.id]),
                author=row.author,
                review=row.review,
                amended_since_review=row.reviewed_under is not None,
                regulation=regulation.name,
                citation=clauses[row.clause].citation,
                dimension=clauses[row.clause].dimension,
                mapped_because=placement.reason if placement else None,
                disabled=f"{off.by}: {off.why}" if off else None,
            )


def latest_plans(view: View, regulation: Regulation, evaluation: Evaluation) -> Iterator[LatestPlan]:
    plans = view.rows(LATEST_PLANS, evaluation.scope)
    for rule in cited_rules(view, regulation):
        if (row := plans.get(rule.id)) and not rule.disabled:
            before = (view.get(PLANS, RowKey(rule.id, round), row.campaign) for round in range(1, row.round))
            yield LatestPlan(
                **dict(_round_plan(view, row)),
                **rule.model_dump(include={"regulation", "citation", "statement", "mode"}),
                model=evaluation.model,
                rule=rule.id,
                of_current_version=row.campaign == evaluation.campaign,
                earlier=tuple(_round_plan(view, each) for each in before if each),
            )


def _round_plan(view: View, row: Plan) -> RoundPlan:
    plan = PLAN.load(view, row.blob)
    return RoundPlan(**(dict(plan) if plan else {}), id=row.position, round=row.round, redacted=plan is None)
