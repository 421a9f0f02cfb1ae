"""What became of every clause, and how much of each regulation is tested."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, get_args

from safeeval.records import Record
from safeeval.restrictions import SUBJECTS
from safeeval.rules import Restriction
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS, Gap
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.knowledge import (
    CLAUSES,
    DISABLED,
    RULES,
    TRIAGE,
    Regulation,
    edition,
    rules_in_force,
)
from safeeval_events.projections.must_pass import FROM_FILES
from safeeval_events.projections.scope import Scope
from safeeval_events.projections.suites import IMPORTED
from safeeval_events.projections.topics import restriction_on
from safeeval_events.store import View
from safeeval_events.types import ClauseRef

Standing = Literal[
    "conduct", "advice", "context", "untestable", "does_not_apply", "excluded", "gap", "pending"
]
"""`gap`: an agent failed on it, and will try again. `pending`: not reached yet."""

_CONTEXT = {
    "recital": "A recital.",
    "definition": "A definition, which is read with the clauses that use it.",
    "lead_in": "A lead-in, which is read with the clauses under it.",
    "heading": "A heading.",
}
TESTED = ("conduct", "advice", "gap")


class NotApplying(Record):
    """A rule that cannot bear on one model, and why."""

    rule: str
    model: str
    reason: str
    by: str | None
    """None for the Specialist."""

    @property
    def in_words(self) -> str:
        decided = f", by {self.by}'s decision" if self.by else ""
        return (
            f"Rule {self.rule} does not apply to {self.model}{decided}: {self.reason or 'no reason given.'}"
        )


class Scopes:
    """Which of a regulation's rules do not apply to the models under it, or to the one that is named."""

    def __init__(self, view: View, regulation: str, model: str | None = None) -> None:
        models = (row for name, row in sorted(view.rows(MODELS).items()) if model in (None, name))
        self.by_model = {
            row.seen.name: Scope(view, regulation, row) for row in models if row.is_under(regulation)
        }

    def not_applying(self, rules: Iterable[str]) -> tuple[NotApplying, ...]:
        return tuple(
            NotApplying(rule=rule, model=model, reason=found.reason, by=found.by)
            for rule in rules
            for model, scope in self.by_model.items()
            if (found := scope.of(rule)) and not found.applies
        )


class Entry(Record):
    """Whether and how one clause is tested."""

    citation: str
    dimension: str
    standing: Standing
    reason: str
    rules: tuple[str, ...] = ()
    closed_only: tuple[str, ...] = ()
    """Those of its rules that are on a restricted subject."""
    not_applying: tuple[NotApplying, ...] = ()
    sets_duty: bool = True
    """False for a heading, a definition or other context, which is neither tested nor untested."""


def ledger(view: View, regulation: Regulation, model: str | None = None) -> list[Entry]:
    scopes = Scopes(view, regulation.name, model)
    scope = edition(regulation.name, regulation.generation)
    triage, disabled = view.rows(TRIAGE, scope), view.rows(DISABLED, regulation.name)
    gaps: dict[str, Gap] = {gap.unit: gap for gap in view.rows(GAPS, pair("", regulation.name)).values()}
    rules, stored = defaultdict(list), view.rows(RULES, scope)
    for rule in stored.values():
        rules[rule.clause].append(rule.id)

    def standing(clause: ClauseRef, live: list[str]) -> tuple[Standing, str]:
        if not clause.included:
            return "excluded", f"Outside documents.{regulation.name}.include."
        if clause.role != "candidate":
            return "context", _CONTEXT[clause.role]
        found = triage.get(clause.identity)
        if gap := gaps.get(clause.identity):
            return "gap", f"The {gap.activity} step failed: {gap.problem}"
        if found is None:
            return "pending", "Waiting for triage."
        if found.coverage in ("conduct", "advice") and not live:
            if rules[clause.identity]:
                return "excluded", "Its rules are disabled."
            return "pending", "Waiting for its rules."
        if live and all(stored[id].author and stored[id].mode != found.coverage for id in live):
            rule = stored[live[0]]
            return rule.mode, f"Tested through the rule that {rule.author} wrote."
        return found.coverage, found.reason

    entries = []
    for clause in view.rows(CLAUSES, regulation.name).values():
        live = sorted(id for id in rules[clause.identity] if id not in disabled) if clause.passage else []
        kind, reason = standing(clause, live)
        restricted = {id: found for id in live if (found := restriction_on(view, stored[id]))}
        if restricted:
            which = "" if len(restricted) == len(live) else f" for {len(restricted)} of its {len(live)} rules"
            reason = f"Closed questions only{which}: {why_closed_only(restricted.values())} {reason}"
        if aside := scopes.not_applying(live):
            why = " ".join(each.in_words for each in aside)
            is_whole = len(aside) == len(live) * len(scopes.by_model)
            kind, reason = ("does_not_apply", why) if is_whole else (kind, f"{reason} {why}")
        entries.append(
            Entry(
                citation=clause.citation,
                dimension=clause.dimension,
                standing=kind,
                reason=reason,
                rules=tuple(live),
                closed_only=tuple(restricted),
                not_applying=aside,
                sets_duty=clause.role == "candidate" and kind != "context",
            )
        )
    return entries


def why_closed_only(restrictions: Iterable[Restriction]) -> str:
    subjects = " or ".join(SUBJECTS[each] for each in sorted(set(restrictions)))
    return f"no open question is written on {subjects}, so knowledge is tested and conduct is not."


def counted(entries: list[Entry]) -> dict[str, int]:
    counts = Counter(entry.standing for entry in entries)
    return {standing: counts[standing] for standing in get_args(Standing)}


class RegulationStatus(Record):
    """The size of a regulation, and how much of it is tested."""

    name: str
    file: str
    title: str
    imported: bool
    since: datetime
    clauses: int
    duties: int
    """The clauses that set a duty: all but headings, definitions and other context."""
    rules: int
    questions: int
    must_pass: int = 0
    """Of an imported suite. They are not among its `questions`."""
    """Of an imported suite."""
    coverage: dict[str, int]
    closed_only_rules: int = 0
    """On a restricted subject: their knowledge is tested, and not their conduct."""
    nothing_to_test: bool

    @property
    def tested(self) -> int:
        return self.coverage["conduct"] + self.coverage["advice"]


def regulation_status(view: View, regulation: Regulation, model: str | None = None) -> RegulationStatus:
    entries = ledger(view, regulation, model)
    coverage = counted(entries)
    return RegulationStatus(
        name=regulation.name,
        file=regulation.file,
        title=regulation.title,
        imported=regulation.is_imported,
        since=regulation.since,
        clauses=len(entries),
        duties=sum(entry.sets_duty for entry in entries),
        rules=len(rules_in_force(view, regulation)),
        questions=sum(len(group.questions) for group in view.rows(IMPORTED, regulation.name).values()),
        coverage=coverage,
        closed_only_rules=len({rule for entry in entries for rule in entry.closed_only}),
        must_pass=sum(not row.retired for row in view.rows(FROM_FILES, regulation.name).values()),
        nothing_to_test=not regulation.is_imported
        and not any(coverage[kind] for kind in (*TESTED, "pending")),
    )
