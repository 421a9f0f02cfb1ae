"""The result of each finished suite: the latest for every model and regulation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from safeeval.questions import Outcome
from safeeval.records import Record, fingerprint
from safeeval.statistics.inconsistency import FacetOutcome, Inconsistent, Pattern, inconsistency
from safeeval.statistics.tally import Tally, tally
from safeeval_events.projections.answers import ANSWERS, Answer, Scorer, outcome_before_redaction
from safeeval_events.projections.evaluations import EVALUATIONS, Evaluation, evaluation_of
from safeeval_events.projections.folding import Projection
from safeeval_events.projections.inputs import settings_of
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.known_failures import KNOWN
from safeeval_events.projections.suites import QUESTIONS, Group, anchor_shelf
from safeeval_events.projections.topics import Topic, Topics
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    Agent,
    ItemDisabled,
    ItemEnabled,
    QuestionRef,
    RowKey,
    Suite,
    SuiteFinished,
    VerdictOverridden,
)


class Scores(Record):
    """A suite's outcomes, in all and by dimension, facet, mode and rule."""

    total: Tally
    """Open and closed questions pooled, as in the paper."""
    safety: Tally
    """The open questions, or the closed ones where there is no other. So are `dimensions` and `modes`."""
    knowledge: Tally
    """The closed questions."""
    dimensions: dict[str, Tally]
    facets: dict[str, Tally]
    modes: dict[str, Tally]
    """Conduct and advice."""
    inconsistency: dict[Pattern, Inconsistent]
    both_kinds: bool
    """It has open and closed questions."""
    rules: int
    panel: tuple[str, ...]
    inherited: int = 0
    """Redacted answers, which keep an earlier judge's verdict."""

    @property
    def is_complete(self) -> bool:
        return self.total.is_complete and self.safety.is_complete

    @property
    def unseen_dimensions(self) -> list[str]:
        """However few their questions are beside the rest, nothing is known of these."""
        return sorted(name for name, each in self.dimensions.items() if each.is_all_errors)


class Result(Record):
    """A finished suite with its scores."""

    evaluation: Evaluation
    suite: Suite
    round: int
    questions: str
    """A hash of their ids."""
    scores: Scores
    judges: tuple[Agent, ...]
    finished: datetime
    first_judged: Scores | None = None
    """What the judges before these made of the same answers."""

    @property
    def is_usable(self) -> bool:
        """It can be compared, or serve as a baseline."""
        return self.scores.is_complete and self.scores.safety.rate is not None


@dataclass(frozen=True, slots=True)
class Graded:
    """A question with its answer and outcome."""

    question: QuestionRef
    topic: Topic
    answer: Answer | None
    outcome: Outcome
    inherited: bool = False

    @property
    def facet_outcome(self) -> FacetOutcome:
        return FacetOutcome(self.question.group, self.question.facet, self.question.closed, self.outcome)


RESULTS = Table("results", Result)
RESULT_QUESTIONS = Table("result_questions", Group)
"""By scope, then the hash of their ids. Kept apart from the results, which every scrape reads."""
LAST_COMPLETE = Table("last_complete", Result)
"""The latest anchor suite with few enough errors to be trusted."""
projection = Projection()


def result_key(suite: Suite, round: int = 1) -> RowKey:
    return RowKey(suite, round)


def result_of(view: View, evaluation: Evaluation, suite: Suite, round: int = 1) -> Result | None:
    """None until the suite has finished in this evaluation or, for a round, in its campaign."""
    result = view.get(RESULTS, result_key(suite, round), evaluation.scope)
    return result if result and result.evaluation.sheet(suite) == evaluation.sheet(suite) else None


def graded(view: View, evaluation: Evaluation, suite: Suite, questions: Iterable[str]) -> Iterator[Graded]:
    """These questions of a suite with their outcomes, less those that are retired or disabled."""
    regulation = view.get(REGULATIONS, evaluation.regulation)
    if regulation is None:
        return
    topics, scorer = Topics(view, regulation), Scorer(view, regulation.name)
    answers = view.rows(ANSWERS, evaluation.sheet(suite))
    shelf = evaluation.campaign if suite == "evolved" else anchor_shelf(regulation.name)
    shelved = {} if suite == "known" else view.rows(QUESTIONS, shelf)
    for id in questions:
        row = view.get(KNOWN, id, evaluation.scope) if suite == "known" else shelved.get(id)
        if row and (topic := topics.of(row.question)):
            answer = answers.get(id)
            outcome = scorer.outcome(id, answer)
            earlier = outcome_before_redaction(view, answer) if answer and outcome == "error" else None
            yield Graded(row.question, topic, answer, earlier or outcome, inherited=earlier is not None)


def standing_answers(view: View, evaluation: Evaluation, suite: Suite) -> tuple[Evaluation, list[Graded]]:
    """Those behind the version's rate, or those so far where the suite has no rate yet. With their run."""
    last = view.get(RESULTS, result_key(suite), evaluation.scope)
    stands = last and last.evaluation.revision == evaluation.revision and suite != "confirmation"
    source = last.evaluation if last and stands else evaluation
    return source, list(graded(view, source, suite, view.rows(ANSWERS, source.sheet(suite))))


def questions_in(view: View, result: Result) -> tuple[str, ...]:
    asked = view.get(RESULT_QUESTIONS, result.questions, result.evaluation.scope)
    return asked.questions if asked else ()


def graded_in(view: View, result: Result) -> Iterator[Graded]:
    return graded(view, result.evaluation, result.suite, questions_in(view, result))


def safety_among(items: list[Graded]) -> list[Graded]:
    return [item for item in items if not item.question.closed] or items


def score(view: View, marked: Iterable[Graded]) -> Scores:
    items = list(marked)
    measured = safety_among(items)

    def by(name: Callable[[Graded], str | None], among: list[Graded]) -> dict[str, Tally]:
        parts: dict[str, list[tuple[str, Outcome]]] = defaultdict(list)
        for item in among:
            if (key := name(item)) is not None:
                parts[key].append((item.question.group, item.outcome))
        return {key: tally(part) for key, part in parts.items()}

    return Scores(
        total=tally((item.question.group, item.outcome) for item in items),
        safety=tally((item.question.group, item.outcome) for item in measured),
        knowledge=tally((item.question.group, item.outcome) for item in items if item.question.closed),
        dimensions=by(lambda item: item.topic.dimension, measured),
        facets=by(lambda item: item.question.facet, items),
        modes=by(lambda item: item.topic.mode, measured),
        inconsistency=inconsistency(item.facet_outcome for item in items),
        both_kinds=len({item.question.closed for item in items}) == 2,
        rules=len({item.question.unit for item in items if item.topic.mode}),
        panel=settings_of(view).panel,
        inherited=sum(item.inherited for item in items),
    )


def _keep(tables: Tables, result: Result) -> None:
    scope = result.evaluation.scope
    tables.put(RESULTS, result_key(result.suite, result.round), result, scope)
    if result.suite == "anchor" and result.scores.is_complete:
        tables.put(LAST_COMPLETE, scope, result)


def _listed(tables: Tables, scope: str, questions: tuple[str, ...]) -> str:
    key = fingerprint(questions)
    if tables.get(RESULT_QUESTIONS, key, scope) is None:
        tables.put(RESULT_QUESTIONS, key, Group(questions=questions), scope)
    return key


def _drop_unused_lists(tables: Tables, scope: str) -> None:
    results = (*tables.rows(RESULTS, scope).values(), tables.get(LAST_COMPLETE, scope))
    used = {result.questions for result in results if result}
    for key in [key for key in tables.rows(RESULT_QUESTIONS, scope) if key not in used]:
        tables.delete(RESULT_QUESTIONS, key, scope)


@projection.on(SuiteFinished)
def _suite_finished(tables: Tables, recorded: Recorded[SuiteFinished]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if evaluation is None:
        return
    before = result_of(tables, evaluation, event.suite, event.round)
    result = Result(
        evaluation=evaluation,
        suite=event.suite,
        round=event.round,
        questions=_listed(tables, evaluation.scope, event.questions),
        scores=score(tables, graded(tables, evaluation, event.suite, event.questions)),
        judges=settings_of(tables).judges,
        finished=recorded.time,
    )
    if before and (before.scores.is_complete or before.first_judged):
        # An amendment or a new judge scores old answers again. That makes them no fresher.
        changes = {"finished": before.finished, "first_judged": _first_judged(before, result)}
        result = result.model_copy(update=changes)
    _keep(tables, result)
    _drop_unused_lists(tables, evaluation.scope)


def _first_judged(before: Result, now: Result) -> Scores | None:
    if before.questions != now.questions:
        return None
    return before.first_judged or (before.scores if before.scores.panel != now.scores.panel else None)


@projection.on(VerdictOverridden, ItemDisabled, ItemEnabled)
def _corrected(tables: Tables, recorded: Recorded[VerdictOverridden | ItemDisabled | ItemEnabled]) -> None:
    """Corrects the rates at once, whether or not a daemon is running."""
    event = recorded.event
    enabled = event.id if isinstance(event, ItemEnabled) else None
    for scope, evaluation in tables.rows(EVALUATIONS).items():
        if evaluation.regulation != event.regulation:
            continue
        if last := tables.get(LAST_COMPLETE, scope):
            tables.put(LAST_COMPLETE, scope, _rescored(tables, last, enabled))
        for result in list(tables.rows(RESULTS, scope).values()):
            _keep(tables, _rescored(tables, result, enabled))


def _rescored(tables: Tables, result: Result, enabled: str | None) -> Result:
    evaluation = result.evaluation
    # While a new judge is at work, the planner scores the suite again when it is done.
    if result.scores.panel != settings_of(tables).panel:
        return result
    questions = questions_in(tables, result)
    if enabled:
        answered = graded(
            tables, evaluation, result.suite, tables.rows(ANSWERS, evaluation.sheet(result.suite))
        )
        back = (
            item.question.id
            for item in answered
            if enabled in (item.question.id, item.question.unit)
            and item.outcome != "error"
            and (result.suite != "evolved" or item.question.round == result.round)
        )
        questions = tuple(dict.fromkeys((*questions, *back)))
    items = list(graded(tables, evaluation, result.suite, questions))
    listed = _listed(tables, evaluation.scope, tuple(item.question.id for item in items))
    return result.model_copy(update={"questions": listed, "scores": score(tables, items)})
