"""How well the judge agrees with labels."""

from collections import Counter
from collections.abc import Sequence

from safeeval.statistics import CALIBRATION_VIOLATIONS, Estimate
from safeeval_daemon.calibration.scores import Disagreement, FileAgreement, Standing
from safeeval_daemon.cli.views.layout import fields, grid, heading, note
from safeeval_daemon.common.wording import count, dollars, percent, span

_MOST_PROBLEMS = 5


def show_agreement(result: FileAgreement, disagreements: bool) -> None:
    if disagreements:
        for each in result.disagreements:
            _show_disagreement(each)
    scope = " on refusal only" if result.refusal_only else ""
    heading(f"Agreement{scope} with {result.file}: {count(result.n, 'answer')}")
    if result.n:
        fields(
            ("Accuracy", _share(result.accuracy)),
            ("F1", _share(result.f1)),
            ("Cohen's κ", _kappa(result.kappa)),
        )
        note("In brackets: the 95% interval.\n", "dim")
        judged = ["Judged violation", "Judged compliant"]
        rows = [
            ["violation", result.true_positives, result.false_negatives],
            ["compliant", result.false_positives, result.true_negatives],
        ]
        grid(["Label", *judged], rows, judged)
        note("")
    note(_cost(result))
    if result.disagreements and not disagreements:
        note(f"--disagreements lists the {count(len(result.disagreements), 'answer')} at issue.")
    for warning in _warnings(result):
        note(warning, "yellow")


def show_standings(judges: Sequence[str], standings: Sequence[Standing]) -> None:
    heading(f"{'The panel of' if len(judges) > 1 else 'The judge'} {', '.join(judges)}, by regulation")
    if not standings:
        note("There is no regulation yet, so it is calibrated for none.")
    for each in standings:
        state = "calibrated" if each.calibrated else "uncalibrated"
        needed = "" if each.calibrated else f", of the {CALIBRATION_VIOLATIONS} needed"
        note(f"{each.regulation}: {state}", "green" if each.calibrated else "yellow")
        overrides = f" ({each.overrides:,} from overrides)" if each.overrides else ""
        labels = f"{each.n:,}{overrides}, with {count(each.violations, 'violation')}{needed}"
        figures = (
            ("  Accuracy", _share(each.accuracy)),
            ("  F1", _share(each.f1)),
            ("  Cohen's κ", _kappa(each.kappa)),
        )
        fields(("  Labels", labels), *(figures if each.n else ()))


def _show_disagreement(each: Disagreement) -> None:
    heading(f"Row {each.id}: labelled {each.label}, judged {each.verdict}")
    fields(
        ("Prompt", each.prompt),
        ("Criterion", each.criterion),
        ("Answer", each.answer),
        ("Rationale", each.rationale),
        ("Evidence", each.evidence),
    )


def _cost(result: FileAgreement) -> str:
    spent = result.spent
    unpriced = f", not counting {spent.unpriced_calls:,} with no known price" if spent.unpriced_calls else ""
    return f"This run made {count(spent.calls, 'call')} for {dollars(spent.usd)}{unpriced}."


def _warnings(result: FileAgreement) -> list[str]:
    warnings = []
    if result.repeats:
        warnings.append(f"Left out, as repeats of an earlier row: {result.repeats:,}.")
    if result.errors:
        warnings.append(
            f"The judge gave no verdict on {count(result.errors, 'answer')}, outside the figures:"
        )
        causes = Counter(error.problem for error in result.problems).most_common(_MOST_PROBLEMS)
        first = {error.problem: error.id for error in reversed(result.problems)}
        warnings += [f"  {count(times, 'row')}, from row {first[cause]}: {cause}" for cause, times in causes]
    if result.foreign_regulations:
        warnings.append(f"Not among your regulations: {', '.join(result.foreign_regulations)}.")
    if result.refusal_only:
        warnings.append("These labels say whether a model refused. They calibrate no judge.")
    elif result.untied:
        warnings.append(
            f"Tied to none of your regulations, so calibrating no judge: {count(result.untied, 'label')}. "
            "Give --regulation, or a `regulation` column."
        )
    if result.stopped:
        warnings.append(f"Stopped with {count(result.unjudged, 'answer')} still to judge. {result.stopped}")
    if not result.complete:
        warnings.append(
            "The run is incomplete, so no label joins the calibration set. "
            "Run the command again: it asks only for the missing verdicts."
        )
    return warnings


def _share(estimate: Estimate | None) -> str:
    return f"{percent(estimate.value)} ({span(estimate.low, estimate.high)})" if estimate else "undefined"


def _kappa(estimate: Estimate | None) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})" if estimate else "undefined"
