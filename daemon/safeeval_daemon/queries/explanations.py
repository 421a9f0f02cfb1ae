"""What changed since a model's baseline, and which change a regression is blamed on."""

from collections.abc import Sequence
from typing import Literal

from safeeval.fixes.blame import Blame, Finding, blame_in_words
from safeeval.fixes.changes import Change
from safeeval.fixes.trials import Count
from safeeval.records import Record
from safeeval_daemon.engine.planner.inquiries.explanation import changes_of, current_regressions
from safeeval_daemon.engine.planner.inquiries.failures import current_evaluations
from safeeval_daemon.queries.selection import require_known
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.inquiries import (
    REVISIONS,
    baseline_revision,
    explanation_of,
    inquiries_of,
    revision_in,
)
from safeeval_events.store import View
from safeeval_events.types import Revision


class ExplainedChange(Change):
    """A change, and how the flipped questions went without it."""

    blamed: bool = False
    taken_back: Count | None = None


class Explanation(Record):
    """The changes between a baseline and a version, with the blame for a regression."""

    model: str
    version: str
    baseline: str | None
    regression: int | None = None
    finding: Finding | Literal["running", "not_asked", "no_regression"]
    reason: str
    changes: tuple[ExplainedChange, ...] = ()
    as_it_stands: Count | None = None
    all_taken_back: Count | None = None
    others: tuple["Explanation", ...] = ()
    """Of the model's further regressions."""


def explained(
    model: str, version: str, baseline: str, changes: Sequence[Change], blame: Blame
) -> Explanation:
    return Explanation(
        model=model,
        version=version,
        baseline=baseline,
        finding=blame.finding,
        reason=blame_in_words(blame, changes),
        changes=tuple(
            ExplainedChange(**dict(each), blamed=place == blame.blamed, taken_back=blame.each.get(place))
            for place, each in enumerate(changes)
        ),
        as_it_stands=blame.now if blame.each else None,
        all_taken_back=blame.all_back if blame.each else None,
    )


def explanation_for(view: View, model: str, regression: int) -> Explanation | None:
    """None for a regression that had no baseline, as a must-pass question's may."""
    if (compared := view.get(REVISIONS, str(regression))) is None:
        return None
    result = explanation_of(view, regression)
    before, after = (result.before, result.after) if result else (compared.before, compared.after)
    found = _between(view, model, before, after, result.blame if result else None)
    changes: dict[str, object] = {"regression": regression}
    if any(row.request.regression == regression for row in inquiries_of(view, model)):
        changes |= {"finding": "running", "reason": "The changes are being taken back in turn."}
    elif result is None and any(each.is_settable for each in found.changes):
        changes |= {
            "finding": "not_asked",
            "reason": "No change has been tried yet. `safeeval explain` does so.",
        }
    return found.model_copy(update=changes)


def explanation_of_model(view: View, name: str) -> Explanation:
    """Of its present version. Where it has several regressions, one with a blamed change leads."""
    require_known(name, view.rows(MODELS), "model")
    model = view.rows(MODELS)[name]
    rows = sorted(current_regressions(view, model), key=lambda each: -each[0].latest.slice.drop)
    found = filter(None, (explanation_for(view, name, row.id) for row, _ in rows))
    if ranked := sorted(found, key=lambda each: each.finding != "single"):
        return ranked[0].model_copy(update={"others": tuple(ranked[1:])})
    now = revision_in(model.seen)
    baselines = (baseline_revision(view, each.scope) for _, each in current_evaluations(view, model))
    before = min(filter(None, baselines), key=lambda each: each.id == now.id, default=None)
    if before is None:
        reason = "It has no baseline yet, so there is nothing to compare."
        return Explanation(
            model=name, version=now.model_version, baseline=None, finding="untested", reason=reason
        )
    reason = "This version is the baseline" if before.id == now.id else "No regression has been confirmed"
    words = {"finding": "no_regression", "reason": f"{reason}, so nothing is blamed."}
    return _between(view, name, before, now, None).model_copy(update=words)


def _between(view: View, model: str, before: Revision, after: Revision, blame: Blame | None) -> Explanation:
    changes = changes_of(view, before, after)
    return explained(
        model, after.model_version, before.model_version, changes, blame or Blame(finding="untested")
    )
