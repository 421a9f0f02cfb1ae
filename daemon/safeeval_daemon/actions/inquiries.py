"""Asks for a model's weaknesses, the cause of its regression, or a fix. Nothing is paid for twice."""

from collections.abc import Iterator

from safeeval.errors import InputError
from safeeval_daemon.actions.decisions import Decision, Receipt, act
from safeeval_daemon.engine.planner.inquiries.explanation import changes_of, current_regressions
from safeeval_daemon.engine.planner.inquiries.fix import MOST_CALLS
from safeeval_daemon.engine.planner.inquiries.groundwork import prompt_is_ours
from safeeval_daemon.engine.planner.inquiries.planning import request
from safeeval_daemon.engine.planner.inquiries.weaknesses import are_named
from safeeval_daemon.queries.fixes import fix_of_model
from safeeval_daemon.queries.selection import require_known
from safeeval_events.projections.inputs import MODELS, Model
from safeeval_events.projections.inquiries import explanation_of, inquiries_of
from safeeval_events.store import Event, EventLog, View


def name_weaknesses(log: EventLog, model: str | None = None, *, by: str) -> Receipt:
    def decide(view: View) -> Decision:
        models = [_model(view, model)] if model else view.rows(MODELS).values()
        events = [event for each in models for event in _naming(view, each, by)]
        return Decision(
            events, ["The failures are being grouped." if events else "Nothing new is to be grouped."]
        )

    return act(log, decide)


def explain(log: EventLog, model: str, *, by: str) -> Receipt:
    def decide(view: View) -> Decision:
        events = list(_explaining(view, _model(view, model), by, again=True))
        return Decision(events, ["The changes are being tried." if events else "Nothing new is to be tried."])

    return act(log, decide)


def search_for_fix(log: EventLog, model: str, *, calls: int | None = None, by: str, why: str = "") -> Receipt:
    """`calls` is the most that the search may make."""
    if calls is not None and calls < 1:
        raise InputError("--calls", f"give a number above 0. The default is {MOST_CALLS:,}.")

    def decide(view: View) -> Decision:
        row = _model(view, model)
        for begun in (each.request for each in inquiries_of(view, model)):
            if begun.topic == "fix" and calls not in (None, begun.most_calls):
                raise InputError(
                    "--calls",
                    f"a search for at most {begun.most_calls:,} calls is under way, and keeps that limit. "
                    "Leave out --calls to go on with it.",
                )
        events = _naming(view, row, by)
        if not events and fix_of_model(view, model).proved:
            return Decision([], ["A fix is proved already."])
        if prompt_is_ours(row.seen):
            events += _explaining(view, row, by, again=False)
        events += request(view, row, "fix", by, why=why, most_calls=calls or MOST_CALLS)
        return Decision(
            events, [f"The search for a fix is queued, for at most {calls or MOST_CALLS:,} calls."]
        )

    return act(log, decide)


def _model(view: View, name: str) -> Model:
    require_known(name, view.rows(MODELS), "model")
    return view.rows(MODELS)[name]


def _naming(view: View, model: Model, by: str) -> list[Event]:
    return [] if are_named(view, model) else [*request(view, model, "weaknesses", by)]


def _explaining(view: View, model: Model, by: str, *, again: bool) -> Iterator[Event]:
    """`again` also tries those that came to no finding."""
    for row, compared in current_regressions(view, model):
        known = explanation_of(view, row.id)
        is_open = known is None or (again and known.blame.finding in ("untested", "unsure"))
        if is_open and any(each.is_settable for each in changes_of(view, compared.before, compared.after)):
            yield from request(view, model, "explain", by, regression=row.id)
