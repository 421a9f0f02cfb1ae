"""The calls that inquiries will still make, beyond those that they are waiting for."""

from collections.abc import Sequence

from safeeval_daemon import steps
from safeeval_daemon.engine.planner.inquiries.weaknesses import MOST_CALLS
from safeeval_daemon.forecast.counts import Counted, Need
from safeeval_daemon.forecast.ranges import POSSIBLE, Range
from safeeval_daemon.forecast.workload import Workload
from safeeval_events.projections.inputs import settings_of
from safeeval_events.projections.inquiries import CALLS_WANTED, INQUIRIES, WEAKNESSES
from safeeval_events.projections.spend import spent_by
from safeeval_events.store import View

_USUAL_CALLS = {"explain": 60, "fix": 600}
_MOST_CALLS_TO_EXPLAIN = 800


def inquiry_calls(view: View, workloads: Sequence[Workload]) -> Counted:
    """New failures take a call to name. It is expected of a new version whose last had some."""
    for exam in (exam for work in workloads if work.missing for exam in work.exams):
        found = view.get(WEAKNESSES, exam.evaluation.model)
        is_new = found is not None and found.revision != exam.evaluation.revision
        has_failed = found is not None and is_new and any(each.answers for each in found.weaknesses)
        yield (
            Need(exam.evaluation.model, "", steps.NameWeaknesses.kind),
            Range(0, int(has_failed), MOST_CALLS),
        )
    panel = settings_of(view).panel
    for row in view.rows(INQUIRIES).values():
        model, topic = row.request.model, row.request.topic
        if topic == "weaknesses":
            if view.get(CALLS_WANTED, row.id) is None:
                yield Need(model, "", steps.NameWeaknesses.kind), POSSIBLE
            continue
        spent, most = spent_by(view, row.id).calls, row.request.most_calls or _MOST_CALLS_TO_EXPLAIN
        answers = Range(0, max(0, min(_USUAL_CALLS[topic], most) - spent), max(0, most - spent))
        answers *= 1 / (1 + len(panel))
        yield Need(model, "", steps.AskTarget.kind), answers
        yield from ((Need(model, "", steps.JudgeAnswer.kind, judge), answers) for judge in panel)
