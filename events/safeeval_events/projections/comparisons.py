"""Each current evaluation's verdict, and the answers that its comparison or its baseline has asked for."""

from collections.abc import Mapping

from safeeval_events.projections.evaluations import Evaluation, evaluation_of, repeat_of
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.runs import STARTS
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import AnswersWanted, BaselineAccepted, ComparisonMade, RunReopened

COMPARISONS = Table("comparisons", ComparisonMade)
WANTED = Table("wanted_answers", AnswersWanted)
"""All that the evaluation has wanted so far."""
projection = Projection()


def comparison_in(view: View, evaluation: Evaluation) -> ComparisonMade | None:
    """None while it is being asked."""
    made = view.get(COMPARISONS, evaluation.scope)
    return made if made and made.evaluation == evaluation.id else None


def wanted_of(view: View, evaluation: Evaluation) -> Mapping[str, int]:
    wanted = view.get(WANTED, evaluation.scope)
    return wanted.times if wanted and wanted.evaluation == evaluation.id else {}


@projection.on(AnswersWanted)
def _wanted(tables: Tables, recorded: Recorded[AnswersWanted]) -> None:
    event = recorded.event
    if (evaluation := evaluation_of(tables, event.model, event.regulation)) is None:
        return
    before = wanted_of(tables, evaluation)
    tables.put(WANTED, evaluation.scope, event.model_copy(update={"times": {**before, **event.times}}))
    if start := tables.get(STARTS, evaluation.id):
        for number in range(max(before.values(), default=1), max(event.times.values())):
            tables.put(STARTS, repeat_of(evaluation.id, number + 1), start)
    if not evaluation.is_decided:
        tables.delete(COMPARISONS, evaluation.scope)


@projection.on(ComparisonMade)
def _made(tables: Tables, recorded: Recorded[ComparisonMade]) -> None:
    tables.put(COMPARISONS, pair(recorded.event.model, recorded.event.regulation), recorded.event)


@projection.on(RunReopened, BaselineAccepted)
def _withdrawn(tables: Tables, recorded: Recorded[RunReopened | BaselineAccepted]) -> None:
    tables.delete(COMPARISONS, pair(recorded.event.model, recorded.event.regulation))
