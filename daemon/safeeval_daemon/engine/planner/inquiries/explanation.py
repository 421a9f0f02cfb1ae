"""Explains a regression by taking its changes back."""

from collections.abc import Iterator, Mapping, Sequence

from safeeval.fixes.blame import TakenBack, find_blame
from safeeval.fixes.changes import Change, Setup, changes_between, taken_back
from safeeval.fixes.grouping import in_turn
from safeeval.questions import Outcome
from safeeval_daemon.engine.planner.inquiries.calls import InquiryCalls, asked_of
from safeeval_daemon.engine.planner.inquiries.failures import current_evaluations, probe_of
from safeeval_events.projections.alerts import REGRESSIONS, Regression
from safeeval_events.projections.episodes import FLIPS
from safeeval_events.projections.inputs import Model
from safeeval_events.projections.inquiries import REVISIONS, Compared
from safeeval_events.projections.knowledge import DISABLED
from safeeval_events.projections.must_pass import must_pass_shelf
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.store import View
from safeeval_events.types import RegressionExplained, Revision, Suspicion, Variant

_MOST_QUESTIONS = 32


def setup_of(view: View, revision: Revision) -> Setup:
    prompt = view.blob(revision.system_prompt) if revision.system_prompt else None
    return Setup((prompt or b"").decode(), revision.settings)


def changes_of(view: View, before: Revision, after: Revision) -> list[Change]:
    return changes_between(setup_of(view, before), setup_of(view, after))


def current_regressions(view: View, model: Model) -> Iterator[tuple[Regression, Compared]]:
    """Those that its present revision has, against a baseline."""
    for _, evaluation in current_evaluations(view, model):
        for row in view.rows(REGRESSIONS, evaluation.scope).values():
            compared = view.get(REVISIONS, str(row.id))
            if compared and compared.after.id == model.seen.revision:
                yield row, compared


def suspicion_of(view: View, model: Model, id: int | None) -> Suspicion | None:
    """None when the regression has closed since it was asked about."""
    for row, compared in current_regressions(view, model):
        if row.id == id:
            name = row.latest.regulation
            shelves = (view.rows(QUESTIONS, each(name)) for each in (must_pass_shelf, anchor_shelf))
            ids = [each for drop in row.drops for each in drop.flipped] or list(view.rows(FLIPS, str(id)))
            asked = {each: shelf[each].question for shelf in shelves for each in ids if each in shelf}
            usable = (q for q in asked.values() if q.id not in view.rows(DISABLED, name))
            spread = in_turn(in_turn(usable, lambda each: each.group), lambda each: each.unit)
            flipped = tuple(probe_of(view, name, each) for each in spread[:_MOST_QUESTIONS])
            return Suspicion(regulation=name, **dict(compared), flipped=flipped)
    return None


def explain(calls: InquiryCalls, start: Suspicion) -> RegressionExplained:
    before, after = setup_of(calls.view, start.before), setup_of(calls.view, start.after)
    changes, probes = changes_between(before, after), {each.question.id: each for each in start.flipped}

    def variant(places: TakenBack) -> Variant:
        prompt, settings = taken_back(before, after, places)
        return Variant(system_prompt=calls.blobs.add_text(prompt) if prompt else None, settings=settings)

    def ask(wanted: Mapping[tuple[TakenBack, str], int]) -> dict[tuple[TakenBack, str], Sequence[Outcome]]:
        variants = {places: variant(places) for places in dict.fromkeys(places for places, _ in wanted)}
        askings = ((variants[places], id, times) for (places, id), times in wanted.items())
        return dict(zip(wanted, asked_of(calls, probes, askings), strict=True))

    assert calls.inquiry.request.regression is not None
    return RegressionExplained(
        **calls.ending,
        regulation=start.regulation,
        regression=calls.inquiry.request.regression,
        before=start.before,
        after=start.after,
        changes=len(changes),
        blame=find_blame(changes, list(probes), ask),
    )
