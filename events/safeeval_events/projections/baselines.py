"""The runs that each model is compared with."""

from collections import Counter

from safeeval.records import Record
from safeeval.statistics.significance import BASELINE_RUNS
from safeeval_events.projections.answers import ANSWERS, Answer
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.rates import LAST_COMPLETE, questions_in, result_of
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import BaselineAccepted, BaselineExtended, RunConcluded, RunReopened, Sheet


class Pool(Record):
    """The first runs of one revision."""

    revision: str
    model_version: str
    sheets: tuple[Sheet, ...]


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
        return len(self.pools[self.main].sheets)


class Adopted(Record):
    """Runs that a baseline took over."""

    pool: int


BASELINES = Table("baselines", Baseline)
ADOPTED = Table("adopted", Adopted)
projection = Projection()


class BaselineAnswers:
    """Looks up a baseline's answers to a question."""

    def __init__(self, view: View, scope: str, without: Evaluation | None = None) -> None:
        """`without` gives the baseline as it was before that evaluation joined it."""
        baseline = view.get(BASELINES, scope)
        self._view = view
        self._pools = baseline.pools if baseline else ()
        if without:
            self._pools = _before(without, self._pools)
        self._adopted = view.rows(ADOPTED, scope)

    def to(self, question: str) -> dict[Sheet, Answer]:
        """By sheet."""
        if not self._pools:
            return {}
        if adopted := self._adopted.get(question):
            sheets = self._pools[adopted.pool].sheets
            found = ((sheet, self._view.get(ANSWERS, question, sheet)) for sheet in sheets)
        else:
            sheets = self._pools[0].sheets
            found = ((sheet, self._view.rows(ANSWERS, sheet).get(question)) for sheet in sheets)
        return {sheet: answer for sheet, answer in found if answer}


def has_nothing_to_ask(view: View, model: str, regulation: str) -> bool:
    """Its anchor suite came out empty, so no baseline is to be waited for."""
    last = view.get(LAST_COMPLETE, pair(model, regulation))
    return last is not None and not last.scores.facets


def _pool(evaluation: Evaluation, *sheets: Sheet) -> Pool:
    return Pool(revision=evaluation.revision, model_version=evaluation.model_version, sheets=sheets)


def _before(evaluation: Evaluation, pools: tuple[Pool, ...]) -> tuple[Pool, ...]:
    """A pool that the evaluation began keeps its first sheet: those questions have no other baseline."""
    own = (evaluation.sheet("anchor"), evaluation.sheet("confirmation"))
    kept = ((pool.sheets[0], *(sheet for sheet in pool.sheets[1:] if sheet not in own)) for pool in pools)
    return tuple(pool.model_copy(update={"sheets": sheets}) for pool, sheets in zip(pools, kept, strict=True))


def _runs(view: View, evaluation: Evaluation) -> tuple[Sheet, ...]:
    again = result_of(view, evaluation, "confirmation")
    twice = again and again.scores.is_complete
    return (evaluation.sheet("anchor"), *((evaluation.sheet("confirmation"),) if twice else ()))


def _start(tables: Tables, evaluation: Evaluation, *sheets: Sheet) -> None:
    tables.put(BASELINES, evaluation.scope, Baseline(pools=(_pool(evaluation, *sheets),)))
    tables.clear(ADOPTED, evaluation.scope)


def _keep(tables: Tables, evaluation: Evaluation, pools: tuple[Pool, ...]) -> None:
    anchor, adopted = result_of(tables, evaluation, "anchor"), tables.rows(ADOPTED, evaluation.scope)
    questions = questions_in(tables, anchor) if anchor else ()
    shares = Counter(adopted[id].pool if id in adopted else 0 for id in questions)
    main = max(range(len(pools)), key=lambda pool: shares[pool])
    tables.put(BASELINES, evaluation.scope, Baseline(pools=pools, main=main))


@projection.on(RunConcluded)
def _concluded(tables: Tables, recorded: Recorded[RunConcluded]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if evaluation is None:
        return
    baseline = tables.get(BASELINES, evaluation.scope)
    if baseline is None:
        _start(tables, evaluation, evaluation.sheet("anchor"))
    elif event.result == "improved":
        # The first run was picked for looking good.
        _start(tables, evaluation, evaluation.sheet("confirmation"))
    else:
        runs = _runs(tables, evaluation) if event.joins_baseline else ()
        pools = tuple(
            pool.model_copy(update={"sheets": tuple(dict.fromkeys((*pool.sheets, *runs)))[:BASELINE_RUNS]})
            if pool.revision == evaluation.revision
            else pool
            for pool in baseline.pools
        )
        _keep(tables, evaluation, pools)


@projection.on(RunReopened)
def _reopened(tables: Tables, recorded: Recorded[RunReopened]) -> None:
    evaluation = evaluation_of(tables, recorded.event.model, recorded.event.regulation)
    if evaluation and (baseline := tables.get(BASELINES, evaluation.scope)):
        _keep(tables, evaluation, _before(evaluation, baseline.pools))


@projection.on(BaselineExtended)
def _extended(tables: Tables, recorded: Recorded[BaselineExtended]) -> None:
    event = recorded.event
    evaluation = evaluation_of(tables, event.model, event.regulation)
    if evaluation and (baseline := tables.get(BASELINES, evaluation.scope)):
        for question in event.questions:
            tables.put(ADOPTED, question, Adopted(pool=len(baseline.pools)), evaluation.scope)
        _keep(tables, evaluation, (*baseline.pools, _pool(evaluation, evaluation.sheet("anchor"))))


@projection.on(BaselineAccepted)
def _accepted(tables: Tables, recorded: Recorded[BaselineAccepted]) -> None:
    event = recorded.event
    current = evaluation_of(tables, event.model, event.regulation)
    last = current and tables.get(LAST_COMPLETE, current.scope)
    if not (current and last):
        return
    accepted = current if current.id == event.evaluation else last.evaluation
    baseline = tables.get(BASELINES, current.scope)
    # A run that is in the baseline already leaves it the runs that it has pooled.
    if baseline is None or accepted.sheet("anchor") not in baseline.pools[0].sheets:
        _start(tables, accepted, *_runs(tables, accepted))
