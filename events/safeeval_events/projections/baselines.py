"""The runs that each model is compared with, and the questions on which it is.

A baseline has its own list of questions. Whatever replaces the suite, that list stays until a version that is
`fine` on it has answered the new one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from safeeval.records import Record
from safeeval.statistics import BASELINE_RUNS
from safeeval_events.projections.alerts import REGRESSIONS
from safeeval_events.projections.answers import ANSWERS, Answer
from safeeval_events.projections.evaluations import Evaluation, evaluation_of, repeat_of
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.rates import LAST_COMPLETE, questions_in, result_of
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    BaselineAccepted,
    BaselineExtended,
    RegressionConfirmed,
    RunConcluded,
    RunReopened,
    Sheet,
    Suite,
    SuiteFinished,
)

_SUITES: tuple[Suite, ...] = ("anchor", "control")


class Pool(Record):
    """The first evaluations of one revision."""

    revision: str
    model_version: str
    runs: dict[str, int]
    """By evaluation, how many of its answers to each question count."""

    def sheets(self, suite: Suite) -> Iterator[Sheet]:
        return (Sheet(repeat_of(run, n + 1), suite) for run, times in self.runs.items() for n in range(times))


class Baseline(Record):
    """The runs that a model is compared with."""

    pools: tuple[Pool, ...]
    """Each after the first stands in for questions that came after those before it."""
    main: int = 0
    """The pool that answers for most of today's questions. After `regenerate` it is not the first."""

    @property
    def model_version(self) -> str:
        return self.pools[self.main].model_version

    @property
    def runs(self) -> int:
        return len(self.pools[self.main].runs)


class Adopted(Record):
    """The pool that answers for a question that came later."""

    pool: int


class BaselineQuestions(Record):
    """What a version must be compared on, whether or not it is still in the suite."""

    by_unit: dict[str, tuple[str, ...]] = {}

    @property
    def ids(self) -> list[str]:
        return [id for ids in self.by_unit.values() for id in ids]


BASELINES = Table("baselines", Baseline)
ADOPTED = Table("adopted", Adopted)
BASELINE_QUESTIONS = Table("baseline_questions", BaselineQuestions)
projection = Projection()


class BaselineAnswers:
    """Looks up a baseline's answers to a question."""

    def __init__(self, view: View, scope: str, without: Evaluation | None = None) -> None:
        """`without` leaves that evaluation's own answers out."""
        baseline = view.get(BASELINES, scope)
        self._view = view
        self._pools = tuple(_without(without, pool) for pool in baseline.pools) if baseline else ()
        self._adopted = view.rows(ADOPTED, scope)
        self._first_pool = cache(self._load_first_pool)

    def pool_of(self, question: str) -> Pool:
        adopted = self._adopted.get(question)
        return self._pools[adopted.pool if adopted else 0]

    def to(self, question: str) -> dict[Sheet, Answer]:
        for suite in _SUITES if self._pools else ():
            if question in self._adopted:
                # Such a pool's sheets hold mostly answers that do not count, so they are not loaded whole.
                sheets = self.pool_of(question).sheets(suite)
                found = ((sheet, self._view.get(ANSWERS, question, sheet)) for sheet in sheets)
            else:
                found = ((sheet, rows.get(question)) for sheet, rows in self._first_pool(suite))
            if answers := {sheet: answer for sheet, answer in found if answer}:
                return answers
        return {}

    def _load_first_pool(self, suite: Suite) -> list[tuple[Sheet, Mapping[str, Answer]]]:
        return [(sheet, self._view.rows(ANSWERS, sheet)) for sheet in self._pools[0].sheets(suite)]


def baseline_questions(view: View, scope: str) -> BaselineQuestions:
    return view.get(BASELINE_QUESTIONS, scope) or BaselineQuestions()


def has_nothing_to_ask(view: View, model: str, regulation: str) -> bool:
    """Its anchor suite came out empty, so no baseline is to be waited for."""
    last = view.get(LAST_COMPLETE, pair(model, regulation))
    return last is not None and not last.scores.facets


def suite_of(view: View, evaluation: Evaluation) -> list[str]:
    """The anchor questions and the controls that it has finished."""
    results = (result_of(view, evaluation, suite) for suite in _SUITES)
    return [id for result in results if result for id in questions_in(view, result)]


def _without(evaluation: Evaluation | None, pool: Pool) -> Pool:
    if evaluation is None or evaluation.id not in pool.runs:
        return pool
    own = (evaluation.id, evaluation.confirmation)
    return pool.model_copy(update={"runs": {run: n for run, n in pool.runs.items() if run not in own}})


def _pool(evaluation: Evaluation, *runs: str) -> Pool:
    return Pool(
        revision=evaluation.revision, model_version=evaluation.model_version, runs=dict.fromkeys(runs, 1)
    )


def _runs(view: View, evaluation: Evaluation) -> tuple[str, ...]:
    again = result_of(view, evaluation, "confirmation")
    twice = evaluation.confirmation if again and again.scores.is_complete else None
    return (evaluation.id, twice) if twice else (evaluation.id,)


def _list(tables: Tables, evaluation: Evaluation, ids: Iterable[str], *, besides: bool = False) -> None:
    before = baseline_questions(tables, evaluation.scope)
    shelf, by_unit = tables.rows(QUESTIONS, anchor_shelf(evaluation.regulation)), defaultdict(list)
    for id in dict.fromkeys((*(before.ids if besides else ()), *ids)):
        if row := shelf.get(id):
            by_unit[row.question.unit].append(id)
    after = BaselineQuestions(by_unit={unit: tuple(each) for unit, each in by_unit.items()})
    if after != before:
        tables.put(BASELINE_QUESTIONS, evaluation.scope, after)


def _list_as_format_1(tables: Tables, evaluation: Evaluation) -> None:
    """It kept no list: the suite of the day was what counted."""
    is_frozen = bool(tables.rows(REGRESSIONS, evaluation.scope))
    _list(tables, evaluation, suite_of(tables, evaluation), besides=is_frozen)


def _start(tables: Tables, evaluation: Evaluation, *runs: str) -> None:
    tables.put(BASELINES, evaluation.scope, Baseline(pools=(_pool(evaluation, *runs),)))
    tables.clear(ADOPTED, evaluation.scope)


def _keep(tables: Tables, evaluation: Evaluation, pools: Iterable[Pool]) -> None:
    kept, adopted = tuple(pools), tables.rows(ADOPTED, evaluation.scope)
    questions = baseline_questions(tables, evaluation.scope).ids
    shares = Counter(adopted[id].pool if id in adopted else 0 for id in questions)
    main = max(range(len(kept)), key=lambda pool: shares[pool])
    tables.put(BASELINES, evaluation.scope, Baseline(pools=kept, main=main))


def _joined(pool: Pool, evaluation: Evaluation, runs: Iterable[str]) -> Pool:
    if pool.revision != evaluation.revision:
        return pool
    first = list(dict.fromkeys((*pool.runs, *runs)))[:BASELINE_RUNS]
    return pool.model_copy(update={"runs": {run: pool.runs.get(run, 1) for run in first}})


@projection.on(RunConcluded)
def _concluded(tables: Tables, recorded: Recorded[RunConcluded]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if evaluation is None:
        return
    baseline = tables.get(BASELINES, evaluation.scope)
    if baseline is None or event.result == "improved":
        # In format 1 an improvement's first run was left out, having been picked for looking good.
        again = evaluation.confirmation if baseline and event.verdict is None else None
        _start(tables, evaluation, again or evaluation.id)
        _list(tables, evaluation, suite_of(tables, evaluation))
        return
    if event.verdict is None:
        _list_as_format_1(tables, evaluation)
    runs = _runs(tables, evaluation) if event.joins_baseline else ()
    _keep(tables, evaluation, (_joined(pool, evaluation, runs) for pool in baseline.pools))


@projection.on(SuiteFinished)
def _controls_finished(tables: Tables, recorded: Recorded[SuiteFinished]) -> None:
    """Format 1 concluded a run before its controls were asked."""
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation) if event.suite == "control" else None
    if evaluation and evaluation.concluded and evaluation.concluded.verdict is None:
        _list(tables, evaluation, event.questions, besides=True)


@projection.on(RegressionConfirmed)
def _regressed(tables: Tables, recorded: Recorded[RegressionConfirmed]) -> None:
    event = recorded.event
    if event.openings and (evaluation := evaluation_of(tables, event.model, event.regulation)):
        _list(tables, evaluation, (id for each in event.openings for id in each.questions), besides=True)


@projection.on(RunReopened)
def _reopened(tables: Tables, recorded: Recorded[RunReopened]) -> None:
    """A pool that the evaluation began keeps it: those questions have no other baseline."""
    evaluation = evaluation_of(tables, recorded.event.model, recorded.event.regulation)
    if evaluation and (baseline := tables.get(BASELINES, evaluation.scope)):
        pools = (rest if (rest := _without(evaluation, pool)).runs else pool for pool in baseline.pools)
        _keep(tables, evaluation, pools)


@projection.on(BaselineExtended)
def _extended(tables: Tables, recorded: Recorded[BaselineExtended]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if not (evaluation and (baseline := tables.get(BASELINES, evaluation.scope))):
        return
    pools = list(baseline.pools)
    if event.repeats:
        for place, pool in enumerate(pools):
            if evaluation.id in pool.runs:
                times = max(event.repeats, pool.runs[evaluation.id])
                pools[place] = pool.model_copy(update={"runs": {**pool.runs, evaluation.id: times}})
    elif event.suite is None:
        _list_as_format_1(tables, evaluation)
    else:
        _list(tables, evaluation, event.suite)
    for question in event.questions:
        tables.put(ADOPTED, question, Adopted(pool=len(pools)), evaluation.scope)
    _keep(tables, evaluation, (*pools, _pool(evaluation, evaluation.id)) if event.questions else pools)


@projection.on(BaselineAccepted)
def _accepted(tables: Tables, recorded: Recorded[BaselineAccepted]) -> None:
    event = recorded.event
    current = evaluation_of(tables, event.model, event.regulation)
    last = current and tables.get(LAST_COMPLETE, current.scope)
    if not (current and last):
        return
    if not last.scores.facets:
        # A suite that is empty, or holds nothing but must-pass questions, has no baseline.
        tables.delete(BASELINES, current.scope)
        tables.delete(BASELINE_QUESTIONS, current.scope)
        tables.clear(ADOPTED, current.scope)
        return
    accepted = current if current.id == event.evaluation else last.evaluation
    baseline = tables.get(BASELINES, current.scope)
    # A run that is in the baseline already leaves it the runs that it has pooled.
    if baseline is None or accepted.id not in baseline.pools[0].runs:
        _start(tables, accepted, *_runs(tables, accepted))
    controls = tables.rows(ANSWERS, accepted.sheet("control"))
    _list(tables, accepted, (*questions_in(tables, last), *controls))
