"""When an inquiry begins, which steps it lacks, and what follows once they have ended.

A model has one inquiry under way at a time, so a search starts from the results of those before it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from safeeval.fixes.blame import Blame, needs_search
from safeeval_daemon.engine.planner.inquiries.calls import CallsMissing, InquiryCalls
from safeeval_daemon.engine.planner.inquiries.explanation import (
    changes_of,
    current_regressions,
    explain,
    suspicion_of,
)
from safeeval_daemon.engine.planner.inquiries.fix import FixSearch, no_fix
from safeeval_daemon.engine.planner.inquiries.groundwork import groundwork_of
from safeeval_daemon.engine.planner.inquiries.weaknesses import are_worth_naming, find_weaknesses
from safeeval_daemon.steps import Step
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.inputs import MODELS, Model
from safeeval_events.projections.inquiries import (
    CALLS_WANTED,
    INQUIRIES,
    PREPARED,
    REVISIONS,
    explanation_of,
    inquiries_of,
)
from safeeval_events.projections.spend import spent_by
from safeeval_events.store import Draft, Event, View, refs_in
from safeeval_events.types import (
    EvaluationFinished,
    InquiryPrepared,
    InquiryRequested,
    RegressionExplained,
    Suspicion,
    Topic,
)

MONITOR = "monitor"
"""Stands for the person in a request that the monitor made."""


def request(view: View, model: Model, topic: Topic, by: str, **more: Any) -> list[InquiryRequested]:
    """None if the same is waiting. Weaknesses that are being named may already lack a later failure."""
    for row in inquiries_of(view, model.seen.name):
        is_same = (row.request.topic, row.request.regression) == (topic, more.get("regression"))
        if is_same and not (topic == "weaknesses" and by == MONITOR and view.get(CALLS_WANTED, row.id)):
            return []
    return [InquiryRequested(model=model.seen.name, revision=model.seen.revision, topic=topic, by=by, **more)]


def missing_requests(
    view: View, model: Model, evaluation: Evaluation, events: Sequence[Event]
) -> list[Event]:
    """Those that are due with these results of an evaluation. Results that took no new call lead to none."""
    finishes = any(isinstance(each, EvaluationFinished) for each in events)
    if not ((finishes or evaluation.concluded) and spent_by(view, evaluation.id).calls):
        return []
    wanted: list[Event] = []
    for row, compared in current_regressions(view, model):
        is_open = row.latest.regulation == evaluation.regulation and not explanation_of(view, row.id)
        if is_open and needs_search(changes_of(view, compared.before, compared.after)):
            account = "" if finishes else evaluation.id
            wanted += request(view, model, "explain", MONITOR, regression=row.id, account=account)
    if finishes and are_worth_naming(view, model):
        wanted += request(view, model, "weaknesses", MONITOR)
    return wanted


def inquiry_plan(view: View) -> tuple[list[Step[Any]], bool]:
    """The steps that are missing, and whether an inquiry can go on without a call."""
    under_way = list(_under_way(view))
    steps = [step for calls in under_way if not _is_spent(calls) for step in calls.steps]
    return steps, any(map(_can_go_on, under_way))


def inquiry_decisions(view: View) -> list[Draft]:
    return [_decision(calls) for calls in _under_way(view) if _can_go_on(calls)]


def _under_way(view: View) -> Iterator[InquiryCalls]:
    oldest = {row.request.model: row for row in reversed(list(view.rows(INQUIRIES).values()))}
    return (
        InquiryCalls(view, row, model) for name, row in oldest.items() if (model := view.get(MODELS, name))
    )


def _is_spent(calls: InquiryCalls) -> bool:
    most = calls.inquiry.request.most_calls
    return most is not None and spent_by(calls.view, calls.inquiry.account).calls >= most


def _can_go_on(calls: InquiryCalls) -> bool:
    return _is_spent(calls) or not calls.is_waiting


def _decision(calls: InquiryCalls) -> Draft:
    try:
        event = _next_event(calls)
    except CallsMissing as missing:
        event = missing.wanted
    blobs = {ref: calls.blobs[ref] for ref in refs_in(event) & calls.blobs.keys()}
    return Draft(event, cause=calls.inquiry.position, blobs=blobs)


def _next_event(calls: InquiryCalls) -> Event:
    view, model, asked = calls.view, calls.model, calls.inquiry.request
    if asked.topic == "weaknesses":
        return find_weaknesses(calls)
    if prepared := view.get(PREPARED, calls.inquiry.id):
        if isinstance(prepared.start, Suspicion):
            return explain(calls, prepared.start)
        return FixSearch(calls, prepared.start).run()
    if asked.topic == "explain":
        suspicion = suspicion_of(view, model, asked.regression)
        return InquiryPrepared(**calls.about, start=suspicion) if suspicion else _moot(calls)
    start = groundwork_of(view, model, calls.blobs)
    return no_fix(calls, start) if isinstance(start, str) else InquiryPrepared(**calls.about, start=start)


def _moot(calls: InquiryCalls) -> RegressionExplained:
    """The regression closed before its turn came."""
    id = calls.inquiry.request.regression
    compared = calls.view.rows(REVISIONS)[str(id)]
    untested = Blame(finding="untested")
    return RegressionExplained(
        **calls.ending, **dict(compared), regulation="", regression=id, changes=0, blame=untested
    )
