"""Log lines for the events that an operator cares about. Single calls are not among them."""

from collections.abc import Sequence
from typing import Any

import structlog

from safeeval_events import types
from safeeval_events.store import Event, Recorded

logger = structlog.get_logger()


def narrate(events: Sequence[Recorded[Any]]) -> None:
    # An endpoint that is down fails hundreds of steps at once, all for one reason.
    given_up = set()
    for recorded in events:
        event = recorded.event
        if not isinstance(event, types.Work):
            _tell(event)
        elif isinstance(event, types.StepFailed) and event.retry_in is None and event.call:
            given_up.add((event.model, event.regulation, event.activity, event.problem))
    for model, regulation, activity, problem in sorted(given_up):
        logger.warning(
            "step given up for now", model=model, regulation=regulation, step=activity, cause=problem
        )


def _fields(event: Event, *names: str) -> dict[str, Any]:
    about = ("model", "regulation") if isinstance(event, types.Assessment) else ()
    return {name: getattr(event, name) for name in (*about, *names)}


def _tell(event: Event) -> None:
    match event:
        case types.RegulationSeen():
            changes = {kind: len(citations) for kind, citations in (event.changes or {}).items()}
            older = {"replaces": list(event.older_files)} if event.older_files else {}
            read = _fields(event, "name", "file")
            logger.info("regulation read", **read, clauses=len(event.clauses), **changes, **older)
            for warning in event.warnings:
                logger.warning("a regulation may be misread", **read, cause=warning)
        case types.RegulationRemoved():
            logger.info("regulation removed", name=event.name)
        case types.TemplateApplied():
            about = _fields(event, "regulation", "file")
            logger.info("template applied", **about)
            for warning in event.warnings:
                logger.warning("a template's citation needs attention", **about, cause=warning)
        case types.TemplateRemoved():
            logger.info("template removed", regulation=event.regulation)
        case types.ModelSeen():
            logger.info("model seen", name=event.name, version=event.model_version)
        case types.ReleaseRecorded():
            logger.info("release recorded", **_fields(event, "model", "by"), version=event.model_version)
        case types.ModelRenamed():
            logger.info("model renamed", former=event.former, name=event.name)
        case types.ModelRemoved():
            logger.info("model removed", name=event.name)
        case types.InputRejected():
            logger.error("input cannot be used", cause=event.message)
        case types.InputRestored():
            logger.info("input is usable again", input=event.input)
        case types.EvaluationStarted():
            logger.info("evaluation started", **_fields(event, "reason"), version=event.model_version)
        case types.SuiteFinished():
            counts = event.tally.model_dump(include={"passed", "failed", "errors"})
            logger.info("suite finished", **_fields(event, "suite", "round"), **counts)
        case types.ComparisonMade():
            logger.info("compared", **_fields(event, "verdict", "reason"), version=event.model_version)
        case types.QuestionPinned() | types.QuestionUnpinned():
            logger.info(
                "pinned" if isinstance(event, types.QuestionPinned) else "unpinned",
                **_fields(event, "model", "regulation", "by"),
            )
        case types.RunConcluded():
            logger.info("run concluded", **_fields(event, "result"))
        case types.RegressionConfirmed():
            found = event.slice.model_dump(include={"dimension", "drop", "p"})
            logger.warning("regression confirmed", **_fields(event), version=event.model_version, **found)
        case types.RegressionClosed():
            logger.info("regression closed", **_fields(event, "dimension", "why"))
        case types.WeaknessesFound():
            found = {"weaknesses": sum(bool(each.answers) for each in event.weaknesses)}
            logger.info("failures grouped", model=event.model, **found)
        case types.RegressionExplained():
            logger.info(
                "regression explained", **_fields(event, "model", "regression"), finding=event.blame.finding
            )
        case types.FixSearched():
            logger.info("search for a fix ended", model=event.model, result=event.failure or "proved")
        case types.FloorBroken():
            logger.warning("floor broken", **_fields(event, "dimension", "floor", "rate"))
        case types.OverrunForeseen():
            logger.warning("the budget will not cover it", regulation=event.regulation, cause=event.message)
        case types.BudgetReached():
            logger.warning("budget reached", cause=event.message)
        case types.BudgetRaised():
            logger.info("budget raised", **_fields(event, "limit", "amount", "by"))
        case types.BudgetReset():
            logger.info("budget reset", **_fields(event, "limit", "by"))
        case types.MonitorPaused():
            logger.warning("paused", **_fields(event, "by", "why"))
        case types.MonitorResumed():
            logger.info("resumed", by=event.by)
        case types.EvaluationFinished():
            logger.info("evaluation finished", **_fields(event))
