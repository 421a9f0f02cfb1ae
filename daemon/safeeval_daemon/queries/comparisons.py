"""Whether each model's current version is `fine`, `worse` or `unsure` against its baseline."""

from safeeval.records import Record
from safeeval.statistics import Doubt, Slice, Verdict, in_words
from safeeval_daemon.common.wording import failing_must_pass
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_events.projections.alerts import REGRESSIONS, Regression
from safeeval_events.projections.baselines import BASELINES
from safeeval_events.projections.comparisons import comparison_in
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.inputs import Model
from safeeval_events.store import View

_ASKING = "It has not given enough answers yet."
_ASK_MORE = (
    "More answers would settle it: let `safeeval serve` go on, or use `safeeval run`, within the budget."
)
_NO_VERDICT_ON_MUST_PASS = {
    "doubt": "missing_verdicts",
    "reason": "Must-pass questions got no verdict. Verdicts on them would settle it.",
    "remedy": "Verdicts on them would settle it.",
}


class ComparisonStatus(Record):
    """A model's verdict under one regulation."""

    model: str
    version: str
    baseline: str | None
    """None when a must-pass question fails before there is one."""
    regulation: str
    verdict: Verdict
    reason: str
    """For `unsure`, it ends with the remedy."""
    doubt: Doubt | None = None
    remedy: str = ""
    wholes: tuple[Slice, ...] = ()
    """Safety, helpfulness and knowledge, as far as they were compared."""


def comparison_of(view: View, model: Model, evaluation: Evaluation) -> ComparisonStatus | None:
    """None for a run that is the baseline itself: the first, or one that a person accepted."""
    seen, baseline = model.seen, view.get(BASELINES, evaluation.scope)
    regressions = view.rows(REGRESSIONS, evaluation.scope).values()
    is_current = evaluation.revision == seen.revision
    made = comparison_in(view, evaluation) if is_current else None
    asking = ComparisonStatus(
        model=seen.name,
        version=seen.model_version,
        baseline=made.baseline_version if made else baseline.model_version if baseline else None,
        regulation=evaluation.regulation,
        verdict="unsure",
        reason=f"{_ASKING} {_ASK_MORE}",
        doubt="asking",
        remedy=_ASK_MORE,
        wholes=made.wholes if made else (),
    )
    if own := [each for each in regressions if each.revision == seen.revision]:
        reason = " ".join(map(_in_words, own))
        return asking.model_copy(update={"verdict": "worse", "reason": reason, "doubt": None, "remedy": ""})
    waiting = {"asking", "unknown"} & set(MustPassSuite(view, evaluation).standings.values())
    if waiting and (regressions or (made and made.verdict == "fine")):
        return asking if "asking" in waiting else asking.model_copy(update=_NO_VERDICT_ON_MUST_PASS)
    if made and (made.verdict == "unsure" or (made.verdict == "fine" and not regressions)):
        remedy = made.remedy.replace("`safeeval accept`", f"`safeeval accept {seen.name}`")
        told = {"verdict": made.verdict, "doubt": made.doubt, "remedy": remedy}
        return asking.model_copy(update={**told, "reason": f"{made.reason} {remedy}".strip()})
    return None if baseline is None or (is_current and evaluation.is_decided and not made) else asking


def _in_words(regression: Regression) -> str:
    latest = regression.latest
    if latest.must_pass:
        return failing_must_pass(len(latest.slice.flipped), latest.slice.questions)
    return f"{in_words(latest.slice)}, confirmed on fresh answers."
