"""What people decide. Each action is an event with who and why, and takes effect with or without a daemon."""

from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from safeeval.errors import InputError
from safeeval.must_pass import MUST_PASS
from safeeval.records import Record
from safeeval_daemon.engine.planner.floors import missing_alerts
from safeeval_daemon.engine.planner.refusals import untested_in
from safeeval_daemon.queries.coverage import Scopes
from safeeval_daemon.queries.selection import chosen_regulations, require_known
from safeeval_events.projections.alerts import REGRESSIONS, closing
from safeeval_events.projections.answers import ANSWERS, OVERRIDES, Scorer, panel_finding
from safeeval_events.projections.baselines import BASELINES, has_nothing_to_ask
from safeeval_events.projections.evaluations import EVALUATIONS, Evaluation
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS, Model
from safeeval_events.projections.knowledge import DISABLED, RULES, Regulation, edition, regulations_in_force
from safeeval_events.projections.known_failures import KNOWN
from safeeval_events.projections.must_pass import FROM_FILES, must_pass_shelf
from safeeval_events.projections.rates import LAST_COMPLETE
from safeeval_events.projections.scope import Scope
from safeeval_events.projections.suites import IMPORTED, QUESTIONS, anchor_shelf
from safeeval_events.store import BlobRef, Draft, Event, EventLog, View
from safeeval_events.types import (
    AnswerReceived,
    ApplicabilityDecided,
    BaselineAccepted,
    ItemDisabled,
    ItemEnabled,
    OverrideWithdrawn,
    RegenerationRequested,
    RowKey,
    VerdictOverridden,
)


class Closed(Record):
    """A regression that an action closed."""

    model: str
    regulation: str
    dimension: str | None


class Receipt(Record):
    """What an action did, for the person who asked."""

    events: tuple[int, ...]
    """The positions of the action's events. Empty when things already stood so."""
    done: tuple[str, ...]
    not_done: tuple[str, ...]
    closed: tuple[Closed, ...]


class Decision(NamedTuple):
    """The events that an action is about to record, and what to say of them."""

    events: list[Event]
    done: list[str]
    not_done: tuple[str, ...] = ()
    blobs: Mapping[BlobRef, bytes] = MappingProxyType({})


def accept(
    log: EventLog,
    model: str,
    *,
    regulation: str | None = None,
    version: str | None = None,
    revision: str | None = None,
    by: str,
    why: str = "",
) -> Receipt:
    """Makes the current version the baseline, wherever it has a complete run, and closes its regressions.

    `version` and `revision` are those that the person saw. If another is current, it refuses.
    """

    def decide(view: View) -> Decision:
        require_known(model, view.rows(MODELS), "model")
        row = view.rows(MODELS)[model]
        _require_current(row, version, revision)
        tested = [each.name for each in regulations_in_force(view) if row.is_under(each.name)]
        evaluations = (each for each in view.rows(EVALUATIONS).values() if each.model == model)
        left = {
            e.regulation: e
            for e in evaluations
            if e.regulation not in tested and view.rows(REGRESSIONS, e.scope)
        }
        if regulation not in left:
            chosen_regulations(view, regulation)
        names = [name for name in (*tested, *left) if regulation in (None, name)]
        if not names:
            raise InputError(model, f"it is not tested under {regulation or 'any regulation'}.")
        events: list[Event] = []
        done, not_done = [], []
        for name in names:
            subject = f"Version {row.seen.model_version} of {model}"
            if name in left:
                events += _acceptance(view, left[name], by, why)
                done.append(
                    f"The regression of {model} under {name}, which is no longer tested, is accepted."
                )
            elif (run := _run_to_accept(view, row, name)) and (untested := untested_in(view, run)):
                not_done.append(f"{subject} cannot be the baseline under {name}: {untested.why}")
            elif run:
                events += _acceptance(view, run, by, why)
                done.append(f"{subject} is the baseline under {name}.")
            elif run := _failing_must_pass_only(view, row, name):
                events += _acceptance(view, run, by, why)
                done.append(f"{subject} is accepted with its failures of {name}. The gate still asks those.")
            elif run := _with_only_old_questions(view, row, name):
                events += _acceptance(view, run, by, why)
                done.append(f"{subject} is accepted under {name}, which has no question left to compare.")
            elif regulation or not has_nothing_to_ask(view, model, name):
                not_done.append(f"{subject} has no complete run under {name} yet. Accept it when it has.")
        return Decision(events, done, tuple(not_done))

    return act(log, decide)


def _require_current(model: Model, version: str | None, revision: str | None) -> None:
    seen = model.seen
    if version not in (None, seen.model_version):
        change = f"version {seen.model_version} is current, not {version}"
    elif revision not in (None, seen.revision):
        change = f"the prompt or settings of version {seen.model_version} have changed since"
    else:
        return
    raise InputError(seen.name, f"{change}, so nothing was accepted. Look at its results first.")


def override(
    log: EventLog,
    answer: int,
    *,
    violation: bool | None = None,
    by: str,
    why: str = "",
    sampled: bool = False,
) -> Receipt:
    """`answer` is the position of an `AnswerReceived`. With no `violation`, the judge is overruled.

    `sampled` is for a label from the random sample. It counts there even if it repeats an override.
    """
    received = _received(log, answer)

    def decide(view: View) -> Decision:
        stored, scorer = (
            view.get(ANSWERS, received.question, received.sheet),
            Scorer(view, received.regulation),
        )
        found = stored and (stored.grade or panel_finding(stored, scorer.panel))
        if violation is None and not found:
            raise InputError(str(answer), "this answer has no verdict to overrule. Give one with --verdict.")
        wanted = found not in ("failed", "violation") if violation is None else violation
        verdict = "a violation" if wanted else "compliant"
        before = scorer.override(received.question, stored) if stored else None
        if before and before.violation == wanted and (before.sampled or not sampled):
            return Decision([], [f"Answer {answer} already counts as {verdict}, by {before.by}'s decision."])
        about = received.model_dump(include={"model", "regulation", "sheet", "question", "answer"})
        event = VerdictOverridden(**about, violation=wanted, by=by, why=why, sampled=sampled)
        return Decision([event], [f"Answer {answer} now counts as {verdict}."])

    return act(log, decide, cause=answer)


def undo_override(log: EventLog, answer: int, *, by: str, why: str = "") -> Receipt:
    """The judge's verdict counts again, and the label leaves the judge's calibration."""
    received = _received(log, answer)

    def decide(view: View) -> Decision:
        before = view.get(OVERRIDES, RowKey(received.question, received.answer), received.regulation)
        if before is None:
            return Decision([], [f"Answer {answer} has no verdict of a person to take back."])
        event = OverrideWithdrawn(**dict(before) | {"by": by, "why": why})
        return Decision([event], [f"The verdict of {before.by} on answer {answer} is taken back."])

    return act(log, decide, cause=answer)


def _received(log: EventLog, answer: int) -> AnswerReceived:
    recorded = log.event(answer)
    if recorded is None or not isinstance(recorded.event, AnswerReceived):
        raise InputError(str(answer), "there is no answer with this id. `safeeval failures` lists the ids.")
    return recorded.event


def disable(
    log: EventLog,
    item: str,
    *,
    regulation: str | None = None,
    model: str | None = None,
    by: str,
    why: str = "",
) -> Receipt:
    """A rule or a question is no longer asked, and leaves the rates of every model or of the one named."""

    def decide(view: View) -> Decision:
        name, id, kind = _find(view, item, regulation)
        if model is not None:
            about = {"regulation": name, "rule": id, "by": by, "why": why}
            if not _scope_of(view, name, kind, model)[model].admits(id):
                return Decision([], [f"Rule {item} of {name} already does not apply to {model}."])
            aside = ApplicabilityDecided(**about, model=model, applies=False)
            return Decision([aside], [f"Rule {item} of {name} no longer applies to {model}."])
        if id in view.rows(DISABLED, name):
            return Decision([], [f"{kind} {item} of {name} is already disabled."])
        event = ItemDisabled(regulation=name, id=id, by=by, why=why)
        return Decision([event], [f"{kind} {item} of {name} is disabled."])

    return act(log, decide)


def enable(
    log: EventLog,
    item: str,
    *,
    regulation: str | None = None,
    model: str | None = None,
    by: str,
    why: str = "",
) -> Receipt:
    """Takes back a `disable` or, where there is none to take back, overrules a "does not apply"."""

    def decide(view: View) -> Decision:
        name, id, kind = _find(view, item, regulation)
        scopes = _scope_of(view, name, kind, model)
        if id in view.rows(DISABLED, name):
            if model is not None:
                raise InputError(
                    "--model", f"rule {item} is disabled for every model. Enable it without --model."
                )
            event = ItemEnabled(regulation=name, id=id, by=by, why=why)
            return Decision([event], [f"{kind} {item} of {name} is enabled."])
        if not (models := [each for each, scope in scopes.items() if not scope.admits(id)]):
            return Decision([], [f"{kind} {item} of {name} is not disabled."])
        about = {"regulation": name, "rule": id, "by": by, "why": why}
        events: list[Event] = [ApplicabilityDecided(**about, model=each, applies=True) for each in models]
        return Decision(events, [f"Rule {item} of {name} now applies to {each}." for each in models])

    return act(log, decide)


def _scope_of(view: View, regulation: str, kind: str, model: str | None) -> dict[str, Scope]:
    """By model: of all under the regulation, or of the one that a person named."""
    scopes = Scopes(view, regulation, model).by_model
    if model is not None:
        require_known(model, view.rows(MODELS), "model")
        if not scopes:
            raise InputError(model, f"it is not tested under {regulation}.")
        if kind != "Rule":
            raise InputError("--model", "it goes with a rule's id. A question is the same for every model.")
    return scopes


def regenerate(log: EventLog, regulation: str, *, by: str, why: str = "") -> Receipt:
    """Retires every rule and question of a regulation, so that the loop writes them anew."""

    def decide(view: View) -> Decision:
        (row,) = chosen_regulations(view, regulation)
        if row.is_imported:
            raise InputError(regulation, "it is an imported suite. Change it with `safeeval suite import`.")
        done = (
            f"The rules and questions of {regulation} are retired. `safeeval serve` or the next "
            "`safeeval run` writes them anew. The old ones hand over, so baselines and regressions stay."
        )
        return Decision([RegenerationRequested(regulation=regulation, by=by, why=why)], [done])

    return act(log, decide)


def act(log: EventLog, decide: Callable[[View], Decision], cause: int | None = None) -> Receipt:
    decision = Decision([], [])
    before: dict[int, Closed] = {}

    def drafts(view: View) -> list[Draft]:
        nonlocal decision, before
        decision, before = decide(view), _open_regressions(view)
        return [Draft(event, cause=cause, blobs=decision.blobs) for event in decision.events]

    def consequences(view: View) -> list[Draft]:
        evaluations = view.rows(EVALUATIONS).values()
        return [Draft(e, cause=positions[0]) for each in evaluations for e in missing_alerts(view, each)]

    positions = tuple(recorded.position for recorded in log.transact(drafts))
    if positions:
        # A daemon would find the same. Whichever comes second finds nothing left to record.
        log.transact(consequences)
    with log.read() as view:
        after = _open_regressions(view)
    closed = tuple(regression for id, regression in before.items() if id not in after)
    return Receipt(events=positions, done=tuple(decision.done), not_done=decision.not_done, closed=closed)


def _open_regressions(view: View) -> dict[int, Closed]:
    return {
        row.id: Closed(model=each.model, regulation=each.regulation, dimension=row.latest.slice.label)
        for each in view.rows(EVALUATIONS).values()
        for row in view.rows(REGRESSIONS, each.scope).values()
    }


def _run_to_accept(view: View, model: Model, regulation: str) -> Evaluation | None:
    """While a recheck is under way, it is the run before."""
    last = view.get(LAST_COMPLETE, pair(model.seen.name, regulation))
    usable = last and last.is_usable and last.evaluation.revision == model.seen.revision
    return last.evaluation if last and usable else None


def _failing_must_pass_only(view: View, model: Model, regulation: str) -> Evaluation | None:
    """A suite of nothing but must-pass questions has no baseline, and can have a regression all the same."""
    scope = pair(model.seen.name, regulation)
    row = view.get(REGRESSIONS, MUST_PASS, scope)
    is_its_own = row and row.revision == model.seen.revision
    return (
        view.get(EVALUATIONS, scope)
        if is_its_own and has_nothing_to_ask(view, model.seen.name, regulation)
        else None
    )


def _with_only_old_questions(view: View, model: Model, regulation: str) -> Evaluation | None:
    """Its suite is now empty, and not because an agent failed, so nothing else can end its baseline."""
    run = view.get(EVALUATIONS, pair(model.seen.name, regulation))
    if not (run and run.revision == model.seen.revision and view.get(BASELINES, run.scope)):
        return None
    is_empty = has_nothing_to_ask(view, run.model, regulation) and not view.rows(GAPS, pair("", regulation))
    return run if is_empty else None


def _acceptance(view: View, run: Evaluation, by: str, why: str) -> Iterator[Event]:
    about = {"model": run.model, "regulation": run.regulation}
    yield BaselineAccepted(**about, evaluation=run.id, model_version=run.model_version, by=by, why=why)
    for regression in view.rows(REGRESSIONS, run.scope).values():
        yield closing(regression, "accepted")


def _find(view: View, item: str, regulation: str | None) -> tuple[str, str, str]:
    """The regulation, the id in the log, and whether it is a rule or a question."""
    found = [
        (each.name, *match)
        for each in chosen_regulations(view, regulation)
        if (match := _match(view, each, item))
    ]
    if not found:
        advice = "`safeeval rules` and `safeeval failures` list the ids."
        raise InputError(item, f"there is no rule or question with this id. {advice}")
    if len(found) > 1:
        names = " and ".join(name for name, _, _ in found)
        raise InputError(item, f"this id is in {names}. Choose one with --regulation.")
    return found[0]


def _match(view: View, regulation: Regulation, item: str) -> tuple[str, str] | None:
    name = regulation.name
    if item in view.rows(RULES, edition(name, regulation.generation)):
        return item, "Rule"
    shelf = view.rows(QUESTIONS, anchor_shelf(name))
    # An imported question is also known by the id in its file.
    for id in (id for group in view.rows(IMPORTED, name).values() for id in group.questions):
        if shelf[id].question.label == item:
            return id, "Question"
    for row in view.rows(FROM_FILES, name).values():
        if not row.retired and item == row.question.label:
            return row.question.id, "Question"
    if view.get(QUESTIONS, item, must_pass_shelf(name)):
        return item, "Question"
    evolved = (
        view.get(QUESTIONS, item, each.campaign) or view.get(KNOWN, item, each.scope)
        for each in view.rows(EVALUATIONS).values()
        if each.regulation == name
    )
    return (item, "Question") if item in shelf or item in view.rows(DISABLED, name) or any(evolved) else None
