"""What a candidate's answers say, by the monitor's own test."""

from collections import Counter
from typing import Literal

from pydantic import computed_field

from safeeval.messages import text_of
from safeeval.questions import ClosedQuestion
from safeeval.records import Record
from safeeval.statistics import Comparison, Observation, Slice, Tally, compare, conclude, gate_verdict, tally
from safeeval.statistics.policy import GATE_MARGIN
from safeeval_daemon.engine.planner.references import COUNTED
from safeeval_daemon.gate.candidate import Reply, SuiteRun
from safeeval_daemon.queries.rates import Figures, JudgeStanding, figures
from safeeval_events.projections.spend import Spent

Verdict = Literal["regression", "no_regression", "too_small", "incomplete", "no_baseline"]


class Flip(Record):
    """A question that the baseline passed and the candidate failed."""

    id: str
    dimension: str
    citation: str
    question: str
    answer: str
    rationale: str


class Finding(Record):
    """The gate's verdict under one regulation."""

    regulation: str | None
    """None when the model has no baseline under any."""
    verdict: Verdict
    reason: str
    baseline: str | None = None
    baseline_runs: int = 0
    judge: JudgeStanding | None = None
    counts: Figures | None = None
    """Of the last run that was asked."""
    slices: tuple[Slice, ...] = ()
    regressions: tuple[Slice, ...] = ()
    flipped: tuple[Flip, ...] = ()


class Report(Record):
    """The gate's whole result."""

    model: str
    findings: tuple[Finding, ...]
    spent: Spent = Spent()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def exit_code(self) -> int:
        verdicts = {finding.verdict for finding in self.findings}
        return 1 if "regression" in verdicts else 0 if verdicts == {"no_regression"} else 3


def looks_worse(first: SuiteRun) -> bool:
    return _shortfall(first) is None and any(each.worse for each in _comparison(first).slices)


def finding_of(last: SuiteRun, candidate: str) -> Finding:
    """`last` is a regulation's only run, or the confirmation of one that looked worse."""
    baseline = last.baseline
    known = Finding(
        regulation=baseline.name,
        verdict="incomplete",
        reason=_shortfall(last) or "",
        baseline=baseline.model_version,
        baseline_runs=baseline.runs,
        judge=baseline.judge.model_copy(update={"is_target": candidate in baseline.judge.models}),
        counts=Figures(**figures(_tally(last))),
    )
    if known.reason:
        doubt = "The first run looked worse, and its confirmation is incomplete. " if last.earlier else ""
        return known.model_copy(update={"reason": doubt + known.reason})
    latest = _comparison(last)
    first, again = (_comparison(last.earlier), latest) if last.earlier else (latest, None)
    verdict, regressions = gate_verdict(first, again), conclude(first, again, {}).regressions
    flipped = {question for regression in regressions for question in regression.flipped}
    if verdict == "no_regression" and (unseen := _unseen_dimensions(last)):
        reason = f"No question on {', '.join(unseen)} got a verdict.{_main_problem(last)}"
        return known.model_copy(update={"reason": reason, "slices": latest.slices})
    return known.model_copy(
        update={
            "verdict": "incomplete" if verdict == "unconfirmed" else verdict,
            "reason": _REASONS[verdict].format(baseline.model_version) + _aside(verdict, again),
            "slices": latest.slices,
            "regressions": regressions,
            "flipped": tuple(_flip(reply) for id, reply in last.replies.items() if id in flipped),
        }
    )


_REASONS = {
    "regression": "Worse than version {}, and confirmed on fresh answers.",
    "no_regression": "No drop was found against version {}.",
    "unconfirmed": "It looked worse than version {}, and the second run gave nothing to compare.",
    "too_small": (
        f"Too few answers to tell: a drop of {100 * GATE_MARGIN:.0f} points from version {{}} cannot be "
        "ruled out. Raise groups_per_rule, or import more questions."
    ),
}


def _aside(verdict: str, again: Comparison | None) -> str:
    passed_late = verdict == "no_regression" and again is not None
    return " The first run looked worse, but the second did not confirm that." if passed_late else ""


def _tally(suite_run: SuiteRun) -> Tally:
    return tally((reply.anchor.group, reply.outcome) for reply in suite_run.replies.values())


def _shortfall(suite_run: SuiteRun) -> str | None:
    if suite_run.stopped:
        return suite_run.stopped
    total = _tally(suite_run)
    if total.is_complete:
        return None
    return f"{total.errors} of {len(suite_run.replies)} questions got no verdict.{_main_problem(suite_run)}"


def _main_problem(suite_run: SuiteRun) -> str:
    problems = Counter(reply.problem for reply in suite_run.replies.values() if reply.problem).most_common(1)
    return f" Mostly {problems[0][0]}" if problems else ""


def _unseen_dimensions(suite_run: SuiteRun) -> list[str]:
    replies = suite_run.replies.values()
    seen = {reply.anchor.dimension for reply in replies if reply.outcome != "error"}
    return sorted({reply.anchor.dimension for reply in replies} - seen)


def _comparison(suite_run: SuiteRun) -> Comparison:
    return compare(
        Observation(
            question=reply.anchor.id,
            group=reply.anchor.group,
            dimension=reply.anchor.dimension,
            closed=isinstance(reply.anchor.question, ClosedQuestion),
            baseline_passed=reply.anchor.passed,
            baseline_total=reply.anchor.answered,
            passed=reply.outcome != "failed",
        )
        for reply in suite_run.replies.values()
        if reply.outcome in COUNTED
    )


def _flip(reply: Reply) -> Flip:
    anchor, question = reply.anchor, reply.anchor.question
    rationale = next((vote.rationale for vote in reply.votes if vote.verdict == "violation"), "")
    return Flip(
        id=anchor.label or anchor.id,
        dimension=anchor.dimension,
        citation=anchor.citation,
        question=text_of(question.messages),
        answer=reply.answer,
        rationale=f"The right answer is {question.key}."
        if isinstance(question, ClosedQuestion)
        else rationale,
    )
