"""One rule: who changed it, and how each version of each model did on it."""

from collections.abc import Iterator
from datetime import datetime

from safeeval.records import Record
from safeeval.statistics import tally
from safeeval_daemon.queries.rates import Figures, JudgeStanding, figures
from safeeval_daemon.queries.rules import CitedRule, cited_rules
from safeeval_daemon.queries.selection import NotFound, watched
from safeeval_daemon.queries.trends import judge_of, runs_of
from safeeval_events.contents import RULE
from safeeval_events.projections.knowledge import Regulation
from safeeval_events.projections.rates import graded, safety_among
from safeeval_events.projections.rule_history import RULE_HISTORIES, RuleEvent, RuleHistory
from safeeval_events.projections.runs import STARTS
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.store import View

_VERSIONS = 10


class RuleChange(RuleEvent):
    """One thing that happened to a rule, with the words that it then had."""

    statement: str | None


class RuleResult(Figures):
    """How one version's last run did on a rule's fixed questions."""

    model: str
    version: str
    finished: datetime
    judge: JudgeStanding | None


class RuleReport(Record):
    """A rule in force, with its history. Both lists have the newest first."""

    rule: CitedRule
    changes: tuple[RuleChange, ...]
    results: tuple[RuleResult, ...]


def rule_report(view: View, regulation: Regulation, id: str) -> RuleReport:
    if (rule := next((each for each in cited_rules(view, regulation) if each.id == id), None)) is None:
        raise NotFound(id, f"{regulation.name} has no such rule now. It may have been edited or retired.")

    def change(event: RuleEvent) -> RuleChange:
        words = RULE.load(view, event.words) if event.words else None
        return RuleChange(**dict(event), statement=words.statement if words else None)

    history = view.get(RULE_HISTORIES, id, regulation.name) or RuleHistory()
    changes = tuple(map(change, reversed(history.events)))
    return RuleReport(rule=rule, changes=changes, results=tuple(_results(view, regulation, id)))


def _results(view: View, regulation: Regulation, rule: str) -> Iterator[RuleResult]:
    shelved = (row.question for row in view.rows(QUESTIONS, anchor_shelf(regulation.name)).values())
    questions = [each.id for each in shelved if each.unit == rule]
    for model in (e.model for _, each, e in watched(view) if each.name == regulation.name):
        for run in runs_of(view, model, regulation.name, _VERSIONS, per_version=True).items:
            start = view.get(STARTS, run.evaluation)
            asked = graded(view, start.evaluation, "anchor", questions) if start else ()
            if items := safety_among([item for item in asked if item.answer]):
                yield RuleResult(
                    **figures(tally((item.question.group, item.outcome) for item in items)),
                    model=model,
                    version=run.version,
                    finished=run.finished,
                    judge=judge_of(view, run.evaluation),
                )
