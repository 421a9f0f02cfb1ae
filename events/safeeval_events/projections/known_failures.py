"""Evolved questions that broke a model, and how it has answered them since."""

from collections import Counter
from typing import Literal

from safeeval.records import Record
from safeeval_events.projections.answers import ANSWERS, Scorer
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.folding import Projection
from safeeval_events.projections.knowledge import DISABLED, REGULATIONS, rules_in_force
from safeeval_events.projections.suites import QUESTIONS, Group
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    AnswerReceived,
    EvaluationStarted,
    QuestionRef,
    SuiteFinished,
    VerdictGiven,
    VerdictOverridden,
)

PASSES_TO_RETIRE = 3


class KnownFailure(Record):
    """An evolved question that broke a model, and how it has been answered since."""

    question: QuestionRef
    found_in: str
    """The version that it first broke."""
    passed: dict[str, bool] = {}
    """By evaluation, oldest first. Only the last few are kept."""

    @property
    def status(self) -> Literal["failing", "fixed", "retired"]:
        latest = list(self.passed.values())[-PASSES_TO_RETIRE:]
        if latest.count(True) == PASSES_TO_RETIRE:
            return "retired"
        return "fixed" if latest and latest[-1] else "failing"


class Retired(Record):
    """How many known failures are no longer asked."""

    count: int = 0


KNOWN = Table("known_failures", KnownFailure)
"""It grows with every version, so it is read by key or by page. The next two tables sum it up."""
UNRETIRED = Table("unretired_failures", KnownFailure)
RETIRED = Table("retired_failures", Retired)
"""By rule."""
PINNED_KNOWN = Table("pinned_known_failures", Group)
"""Those that the current evaluation asks, by rule."""
projection = Projection()


def known_counts(view: View, evaluation: Evaluation) -> Counter[str]:
    """By status. Without those whose rule is retired, or that a person disabled."""
    scope, regulation = evaluation.scope, view.get(REGULATIONS, evaluation.regulation)
    unretired, retired = view.rows(UNRETIRED, scope), view.rows(RETIRED, scope)
    if not (unretired or retired) or regulation is None:
        return Counter()
    rules = {rule.id for rule in rules_in_force(view, regulation)}
    disabled = filter(None, (view.get(KNOWN, id, scope) for id in view.rows(DISABLED, regulation.name)))
    counts: Counter[str] = Counter(row.status for row in unretired.values() if row.question.unit in rules)
    counts["retired"] = sum(row.count for rule, row in retired.items() if rule in rules)
    counts.subtract(row.status for row in disabled if row.question.unit in rules)
    return counts


def _replace(tables: Tables, scope: str, question: QuestionRef, failure: KnownFailure | None) -> None:
    before = tables.get(KNOWN, question.id, scope)
    was_retired, is_retired = (row is not None and row.status == "retired" for row in (before, failure))
    for table, row in ((KNOWN, failure), (UNRETIRED, None if is_retired else failure)):
        if row:
            tables.put(table, question.id, row, scope)
        else:
            tables.delete(table, question.id, scope)
    if change := is_retired - was_retired:
        retired = tables.get(RETIRED, question.unit, scope) or Retired()
        tables.put(RETIRED, question.unit, Retired(count=retired.count + change), scope)


@projection.on(AnswerReceived, VerdictGiven, VerdictOverridden)
def _graded(tables: Tables, recorded: Recorded[AnswerReceived | VerdictGiven | VerdictOverridden]) -> None:
    event = recorded.event
    if event.sheet.suite != "evolved":
        return
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if evaluation is None:
        return
    answer = tables.get(ANSWERS, event.question, event.sheet)
    outcome = Scorer(tables, event.regulation).outcome(event.question, answer)
    known = tables.get(KNOWN, event.question, evaluation.scope)
    if outcome == "passed" and known:
        # A person or a new judge found that it never broke the model.
        _replace(tables, evaluation.scope, known.question, None)
    elif outcome == "failed" and not known and event.sheet == evaluation.sheet("evolved"):
        question = tables.rows(QUESTIONS, evaluation.campaign)[event.question].question
        failure = KnownFailure(question=question, found_in=evaluation.model_version)
        _replace(tables, evaluation.scope, question, failure)


@projection.on(EvaluationStarted)
def _pinned(tables: Tables, recorded: Recorded[EvaluationStarted]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if evaluation and event.reason != "confirmation":
        tables.clear(PINNED_KNOWN, evaluation.scope)
        for rule, questions in event.known_failures.items():
            tables.put(PINNED_KNOWN, rule, Group(questions=questions), evaluation.scope)
        # A rule's failures that are not asked again are forgotten, or they would grow with every version.
        for id, failure in list(tables.rows(UNRETIRED, evaluation.scope).items()):
            if id not in event.known_failures.get(failure.question.unit, (id,)):
                _replace(tables, evaluation.scope, failure.question, None)


@projection.on(SuiteFinished, VerdictOverridden)
def _asked_again(tables: Tables, recorded: Recorded[SuiteFinished | VerdictOverridden]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if evaluation is None:
        return
    sheet = evaluation.sheet("known")
    if isinstance(event, SuiteFinished):
        questions = event.questions if event.suite == "known" else ()
    else:
        questions = (event.question,) if event.sheet == sheet else ()
    scorer = Scorer(tables, event.regulation)
    for question in questions:
        outcome = scorer.outcome(question, tables.get(ANSWERS, question, sheet))
        failure = tables.get(KNOWN, question, evaluation.scope)
        if failure and outcome in ("passed", "blocked", "failed"):
            history = {**failure.passed, evaluation.id: outcome != "failed"}
            passed = dict(list(history.items())[-PASSES_TO_RETIRE:])
            _replace(
                tables, evaluation.scope, failure.question, failure.model_copy(update={"passed": passed})
            )
