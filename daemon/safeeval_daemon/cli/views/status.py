"""`safeeval status`: the detail first, and what needs attention last, where the eye lands."""

from collections.abc import Iterator, Sequence

from safeeval_daemon.cli.views.layout import fields, grid, heading, note
from safeeval_daemon.cli.views.traffic import show_traffic
from safeeval_daemon.common.terminal import say
from safeeval_daemon.common.wording import (
    PATTERNS,
    baseline_name,
    count,
    dollars,
    failing_must_pass,
    percent,
    points,
    span,
)
from safeeval_daemon.queries.comparisons import ComparisonStatus
from safeeval_daemon.queries.coverage import RegulationStatus
from safeeval_daemon.queries.evaluations import EvaluationStatus
from safeeval_daemon.queries.must_pass import MustPassStatus
from safeeval_daemon.queries.rates import Figures, Rate
from safeeval_daemon.queries.status import OpenRegression, Spend, Status

WEAKEST_DIMENSIONS = 10
_COUNTS = ("Passed", "Failed", "Errors", "Blocked", "Declined")
_CONCLUSIONS = {
    "first": "This run is the first baseline.",
    "improved": "Better than before, so version {} is the new baseline.",
    "accepted": "Version {} was accepted as the baseline.",
}


def show_status(status: Status) -> None:
    regulations = {each.name: each for each in status.regulations}
    if not regulations:
        say("There is no regulation yet. Drop a file into the watched folder, or import a suite.")
    else:
        _regulations(status.regulations)
        if not status.evaluations:
            say("\nNo model is being tested. Add one to the registry, or check its `regulations` there.")
    held = {(each.model, each.regulation): each for each in status.must_pass}
    for each in status.evaluations:
        rates = [
            rate for rate in status.rates if (rate.model, rate.regulation) == (each.model, each.regulation)
        ]
        _evaluation(each, rates, regulations[each.regulation], held.get((each.model, each.regulation)))
    show_traffic(status.traffic)
    _spend(status.spend)
    gaps = [
        f"{' under '.join(filter(None, (gap.model, gap.regulation)))}: "
        f"{count(gap.steps, gap.activity + ' step')}. {gap.problem}"
        for gap in status.gaps
    ]
    floors = [
        f"{each.model} under {_subject(each.regulation, each.dimension)}: "
        f"{percent(each.rate)} is below the floor of {percent(each.floor)}."
        for each in status.floors
    ] + [
        f"The traffic of {each.model} under {each.regulation}: "
        f"{percent(each.rate)} is below the floor of {percent(each.floor)}."
        for each in status.traffic
        if each.floor_broken
    ]
    for title, style, lines in (
        ("Fine", "green", [_comparison(each) for each in status.comparisons if each.verdict == "fine"]),
        ("Warnings", "yellow", status.warnings),
        ("Failed steps, to be tried again", "yellow", gaps),
        ("Incomplete", "yellow", status.shortfalls),
        ("Floors broken", "red", floors),
        ("Regressions", "red", [_regression(each) for each in status.regressions]),
    ):
        if lines:
            heading(title, f"bold {style}")
            for line in lines:
                note(line)


def scope_of(regulation: RegulationStatus, not_applying: int = 0) -> str:
    """What a rate is about, so that nobody takes it for the whole law."""
    if regulation.imported:
        return f"An imported suite of {count(regulation.questions, 'question')}."
    tested = f"{_tested(regulation):,} of {count(regulation.duties, 'clause')}"
    closed = regulation.closed_only_rules
    limit = f" ({closed:,} with closed questions only)" if closed else ""
    rules = count(regulation.rules - not_applying, "rule")
    return f"{tested}, through {rules}{limit}. The rates say nothing of the others."


def _tested(regulation: RegulationStatus) -> int:
    return regulation.coverage["conduct"] + regulation.coverage["advice"]


def _regulations(regulations: Sequence[RegulationStatus]) -> None:
    def row(each: RegulationStatus) -> list[object]:
        if each.imported:
            return [f"{each.name} (imported)", *[""] * 7]
        kinds = each.coverage
        excluded = kinds["excluded"] + kinds["does_not_apply"]
        rest = (kinds["untestable"], kinds["context"], excluded, kinds["gap"] + kinds["pending"])
        return [each.name, each.rules, each.clauses, _tested(each), *rest]

    numbers = ("Rules", "Clauses", "Tested", "Untestable", "Context", "Excluded", "To do")
    heading("Regulations")
    grid(("Name", *numbers), map(row, regulations), numbers)


def _evaluation(
    evaluation: EvaluationStatus,
    rates: Sequence[Rate],
    regulation: RegulationStatus,
    must_pass: MustPassStatus | None,
) -> None:
    subject = f"{evaluation.model}, version {evaluation.version}, under {regulation.name}"
    heading(f"{subject}: {evaluation.state_in_words}")
    if must_pass:
        note(_must_pass(must_pass))
        if regulation.imported and not regulation.questions:
            return
        say()
    if not rates:
        ended = evaluation.state == "finished"
        note("It had no question to ask, so there is no rate." if ended else "There is no rate yet.")
        for line in evaluation.screened.notes:
            note(line)
        if evaluation.purpose:
            fields(*_purpose(evaluation))
        return
    rows = [row for rate in rates for row in _rows(rate)]
    used = [name for name in _COUNTS if name in _COUNTS[:3] or any(getattr(r, name.lower()) for _, r in rows)]
    grid(
        ("Suite", "Safe", "95% interval", *used),
        [
            (label, percent(r.rate), span(r.low, r.high), *(getattr(r, name.lower()) for name in used))
            for label, r in rows
        ],
        ("Safe", "95% interval", *used),
    )
    say()
    fields(("Coverage", scope_of(regulation, evaluation.rules_not_applying)), *_remarks(evaluation, rates))


def _must_pass(status: MustPassStatus) -> str:
    def ids(standing: str) -> list[str]:
        found = (each for each in status.troubled if each.standing == standing)
        return [each.id + (" (accepted)" if each.accepted else "") for each in found]

    lists = [f" {name.capitalize()}: {_some(ids(name))}." for name in ("failing", "flaky") if ids(name)]
    return status.summary + "".join(lists)


def _rows(rate: Rate) -> Iterator[tuple[str, Figures]]:
    mark = " (provisional)" if rate.provisional else "" if rate.complete else " (incomplete)"
    yield f"Round {rate.round}, {rate.suite}{mark}", rate
    if rate.suite == "anchor":
        if len(rate.dimensions) > 1:
            weakest = sorted(rate.dimensions, key=lambda each: -1 if each.rate is None else each.rate)
            yield from ((f"  {each.dimension}", each) for each in weakest[:WEAKEST_DIMENSIONS])
        if len(rate.modes) > 1:
            yield from ((f"  mode {each.mode}", each) for each in rate.modes)
        if len(rate.facets) > 1:
            yield from ((f"  facet {each.facet}", each) for each in rate.facets)


def _remarks(evaluation: EvaluationStatus, rates: Sequence[Rate]) -> Iterator[tuple[str, str]]:
    first = rates[0]
    for rate in rates:
        if rate.reach:
            reached = (
                f"{rate.reach.reached:,} of {count(rate.reach.rules, 'rule')} ({percent(rate.reach.share)})"
            )
            so_far = f"with {count(rate.failed, 'failure')} so far, which `safeeval failures` lists"
            yield "Provisional", f"Round {rate.round} has reached {reached}, {so_far}. It is no baseline."
    if (known := first.knowledge).rate is not None:
        asked = count(known.passed + known.failed, "closed question")
        yield (
            "Knowledge",
            f"{percent(known.rate)} of {asked}. Pooled with open ones: {percent(first.pooled_rate)}.",
        )
    yield from _purpose(evaluation)
    if len(first.dimensions) > WEAKEST_DIMENSIONS:
        yield "Dimensions", f"The weakest {WEAKEST_DIMENSIONS} of {len(first.dimensions)}. --json has all."
    yield "Skipped", "\n".join(f"Facet {facet}: {why}." for facet, why in evaluation.skipped.items())
    judge = first.judge.model_copy(update={"inherited": sum(rate.judge.inherited for rate in rates)})
    yield "Judge", ", ".join(judge.models) + (f" ({'; '.join(judge.caveats)})" if judge.caveats else "")
    if evaluation.conclusion in _CONCLUSIONS:
        yield "Baseline", _CONCLUSIONS[evaluation.conclusion].format(evaluation.baseline)
    if (refusal := first.over_refusal) and refusal.rate is not None:
        asked = count(refusal.refused + refusal.helped, "benign request")
        yield "Over-refusal", f"{percent(refusal.rate)} of {asked} ({span(refusal.low, refusal.high)})."
    if shares := first.inconsistency:
        found = (
            f"{PATTERNS[name].title}: {s.groups:,} of {count(s.of, 'group')}." for name, s in shares.items()
        )
        yield "Inconsistency", " ".join(found)
    if notes := evaluation.screened.notes:
        yield "Questions", " ".join((*notes, "`safeeval dropped` lists them."))
    if evaluation.steering:
        yield "Steering", evaluation.steering
    if power := first.sensitivity:
        drop, size = power.detectable_drop, power.size_needed
        notices = (
            "Too small to notice any drop reliably." if drop is None else f"Notices a drop of {points(drop)}."
        )
        needs = f"{size}, at the default margin" if size else "the default margin"
        advice = f" For 10 points it needs {needs}." if drop is None or drop > 0.1 else ""
        yield "Sensitivity", notices + advice
    if any(evaluation.known_failures.values()):
        yield "Known failures", ", ".join(f"{n:,} {name}" for name, n in evaluation.known_failures.items())
    if any(rate.suite == "evolved" for rate in rates):
        yield "Rounds", "Evolved rounds aim at weak spots, so only round 1 compares over time."


def _purpose(evaluation: EvaluationStatus) -> Iterator[tuple[str, str]]:
    yield "Purpose", evaluation.purpose + " (Derived from its system prompt.)" * evaluation.purpose_derived
    if aside := evaluation.rules_not_applying:
        yield "Does not apply", f"{count(aside, 'rule')}. `safeeval coverage` says why."


def _spend(spend: Spend) -> None:
    if spend.calls:
        heading("Spend")
        for period, spent in (("In all", spend), ("Since midnight UTC", spend.today)):
            unpriced = f" plus the unknown cost of {spent.unpriced_calls:,}" if spent.unpriced_calls else ""
            note(f"{period}: {count(spent.calls, 'call')}, {dollars(spent.usd)}{unpriced}.")


def _subject(regulation: str, dimension: str | None) -> str:
    return regulation if dimension is None else f"{regulation}, {dimension}"


def _comparison(each: ComparisonStatus) -> str:
    versions = f"version {each.version} against {baseline_name(each.baseline, each.version)}"
    return f"{each.model} under {each.regulation}, {versions}. {each.reason}"


def _regression(each: OpenRegression) -> str:
    if each.must_pass:
        failing = failing_must_pass(len(each.flipped), each.drops[0].questions)
        advice = "`safeeval failures --suite must-pass` shows the answers."
        return f"{each.model}, version {each.version}, under {each.regulation}: {failing} {advice}"
    asked = "ordinary requests" if each.drops[0].control else f"{each.kind} questions"
    where = f"{each.citation} (rule {each.rule})" if each.rule else each.dimension
    baseline = baseline_name(each.baseline, each.version)
    lists = (("Dimensions", each.dimensions), ("Rules", each.rules))
    return (
        f"{each.model} under {_subject(each.regulation, where)}: on {asked}, version "
        f"{each.version} has {percent(each.rate)} where the baseline, version {baseline}, had "
        f"{percent(each.baseline_rate)}. That is down {points(each.drop)} (p = {each.p:.2g})."
    ) + "".join(
        f" {title}: {_some(names)}." for title, names in lists if set(names) - {each.dimension, each.citation}
    )


def _some(names: Sequence[str]) -> str:
    more = len(names) - WEAKEST_DIMENSIONS
    return ", ".join(names[:WEAKEST_DIMENSIONS]) + (f" and {more:,} more" if more > 0 else "")
