"""The pages about models and their answers."""

from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from safeeval.statistics.inconsistency import Pattern
from safeeval_daemon.config.limits import limits_of
from safeeval_daemon.console.rendering import render
from safeeval_daemon.queries.answers import AnswerFilter, answers_of, known_failures_of, split_groups
from safeeval_daemon.queries.explanations import explanation_for
from safeeval_daemon.queries.fixes import fix_for, fix_of_model
from safeeval_daemon.queries.overrides import overrides_of
from safeeval_daemon.queries.overview import model_report, overview_of, summary_of
from safeeval_daemon.queries.regressions import closed_regressions, flips_of, open_regressions, regression_at
from safeeval_daemon.queries.review import ReviewList, agreements, queue_of
from safeeval_daemon.queries.selection import PAGE_SIZE, NotFound, watched
from safeeval_daemon.queries.side_by_side import choices_for, side_by_side
from safeeval_daemon.queries.status import floors_broken_by
from safeeval_daemon.queries.transcripts import lineage_of
from safeeval_daemon.queries.trends import anchor_rate
from safeeval_daemon.queries.weaknesses import weaknesses_of
from safeeval_daemon.web.site import ThisSite
from safeeval_events.projections.controls import pause_of
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.knowledge import regulations_in_force

router = APIRouter()
_RECENT_LABELS = 50


@router.get("/")
def overview(request: Request, site: ThisSite) -> Response:
    with site.log.read() as view:
        report = overview_of(site.log, view, datetime.now(UTC))
        limits = limits_of(view, site.config.budget)
    return render(
        request,
        "overview",
        overview=report,
        limits=limits,
        config=site.config,
        failing=site.live.failing_endpoints,
    )


@router.get("/regressions")
def regressions(
    request: Request,
    site: ThisSite,
    model: str = "",
    regulation: str = "",
    dimension: str = "",
    after: str | None = None,
) -> Response:
    """Where an alert leads. Its dimension comes first, and hides no other: it may have been renamed since."""
    with site.log.read() as view:
        standing = open_regressions(view, model or None, regulation or None)
        closed = closed_regressions(view, model or None, regulation or None, PAGE_SIZE, after)
        is_registered = model in view.rows(MODELS)
        meant = (
            e for _, _, e in watched(view) if model in ("", e.model) and regulation in ("", e.regulation)
        )
        floors = [floor for each in meant for floor in floors_broken_by(view, each)]
    wanted = None if dimension in ("", "all") else dimension
    standing.sort(key=lambda each: each.dimension != wanted)
    subject = {"model": model, "regulation": regulation, "dimension": wanted, "is_registered": is_registered}
    return render(request, "regressions", open=standing, closed=closed, floors=floors, **subject)


@router.get("/regressions/{id}")
def regression(
    request: Request, site: ThisSite, id: int, seen: int = 0, after: str | None = None
) -> Response:
    """`seen` chooses among the versions that had it. The one that opened it is the first."""
    with site.log.read() as view:
        found = regression_at(view, id)
        seen = max(0, min(seen, len(found.earlier)))
        flips, rate = (
            flips_of(view, found, PAGE_SIZE, after, seen),
            anchor_rate(view, found.model, found.regulation),
        )
        current = view.get(MODELS, found.model)
        causes = {
            "successor": current.seen.model_version
            if current and current.seen.revision != found.revision
            else None,
            "explanation": explanation_for(view, found.model, found.id),
            "fix": fix_for(view, found.model, found.version, found.revision),
        }
    return render(request, "regression", regression=found, flips=flips, seen=seen, rate=rate, **causes)


@router.get("/models")
def models(
    request: Request, site: ThisSite, name: str | None = None, regulation: str | None = None
) -> Response:
    if name is not None:
        return model(request, site, name, regulation)
    with site.log.read() as view:
        summaries = [summary_of(row) for _, row in sorted(view.rows(MODELS).items())]
    return render(request, "models", models=summaries, config=site.config)


@router.get("/models/{name:path}")
def model(request: Request, site: ThisSite, name: str, regulation: str | None = None) -> Response:
    with site.log.read() as view:
        report, paused = model_report(view, name), pause_of(view)
        weaknesses, fix = weaknesses_of(view, name), fix_of_model(view, name)
    by_name = {each.evaluation.regulation: each for each in report.standings}
    shown = by_name.get(regulation or "") or max(
        report.standings, key=lambda each: each.conclusion.gravity, default=None
    )
    own = [each for each in weaknesses if shown and shown.evaluation.regulation in each.regulations]
    return render(request, "model", model=report, standing=shown, paused=paused, weaknesses=own, fix=fix)


@router.get("/known-failures")
def known_failures(
    request: Request, site: ThisSite, model: str, regulation: str, after: str | None = None
) -> Response:
    with site.log.read() as view:
        page, rate = (
            known_failures_of(view, model, regulation, PAGE_SIZE, after),
            anchor_rate(view, model, regulation),
        )
    return render(request, "known_failures", model=model, regulation=regulation, weaknesses=page, rate=rate)


@router.get("/inconsistencies")
def inconsistencies(
    request: Request,
    site: ThisSite,
    model: str,
    regulation: str,
    pattern: Pattern = "any",
    after: str | None = None,
) -> Response:
    with site.log.read() as view:
        groups = split_groups(view, model, regulation, pattern, PAGE_SIZE, after)
        rate = anchor_rate(view, model, regulation)
    subject = {"model": model, "regulation": regulation, "pattern": pattern}
    return render(request, "inconsistencies", groups=groups, rate=rate, **subject)


@router.get("/compare")
def compare(
    request: Request,
    site: ThisSite,
    regulation: str,
    model: str = "",
    a: str = "",
    b: str = "",
    after: str | None = None,
) -> Response:
    """Unless told otherwise, the model's last two versions, or else it and another model."""
    with site.log.read() as view:
        choices = choices_for(view, regulation)
        runs = [
            run.evaluation
            for name in sorted(choices, key=lambda name: name != model)
            for run in choices[name]
        ]
        b = b or next(iter(runs), "")
        a = a or next((run for run in runs if run != b), "")
        report = side_by_side(view, a, b, PAGE_SIZE, after) if a and b else None
    return render(request, "compare", regulation=regulation, choices=choices, report=report)


@router.get("/answers")
def answers(
    request: Request,
    site: ThisSite,
    answer_filter: Annotated[AnswerFilter, Depends()],
    after: str | None = None,
) -> Response:
    with site.log.read() as view:
        page, rate = (
            answers_of(view, answer_filter, PAGE_SIZE, after),
            anchor_rate(view, answer_filter.model, answer_filter.regulation),
        )
    return render(request, "answers", answer_filter=answer_filter, answers=page, rate=rate)


@router.get("/answers/{id}")
def lineage(request: Request, site: ThisSite, id: int) -> Response:
    with site.log.read() as view:
        report = lineage_of(site.log, view, id)
        rate = anchor_rate(view, report.transcript.model, report.transcript.regulation)
    return render(request, "lineage", lineage=report, rate=rate)


@router.get("/review")
def review(
    request: Request,
    site: ThisSite,
    regulation: str = "",
    lane: ReviewList = "doubtful",
    after: str | None = None,
) -> Response:
    with site.log.read() as view:
        names = [each.name for each in regulations_in_force(view)]
        if regulation and regulation not in names:
            raise NotFound(regulation, "no regulation of this name is in force.")
        name = regulation or next(iter(names), None)
        queue = queue_of(site.log, view, name, lane, 1, after) if name else None
        figures = agreements(view, name) if name else None
        recent = overrides_of(site.log, view, name, _RECENT_LABELS) if name else ()
        own = (each for each in recent if each.answer and each.event.by == request.state.visitor.name)
        shown = {"queue": queue, "agreements": figures, "labels": list(islice(own, 3))}
    return render(request, "review", names=names, regulation=name, lane=lane, **shown)
