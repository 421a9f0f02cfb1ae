"""All that a report says, whatever its format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from safeeval.errors import InputError
from safeeval.facets import is_closed
from safeeval.must_pass import MUST_PASS
from safeeval.records import Record
from safeeval.rules import Passage
from safeeval.statistics import tally
from safeeval_daemon.common.wording import count, moment
from safeeval_daemon.queries import traffic
from safeeval_daemon.queries.clauses import document_at
from safeeval_daemon.queries.comparisons import ComparisonStatus
from safeeval_daemon.queries.conclusions import Conclusion
from safeeval_daemon.queries.coverage import Entry, RegulationStatus, ledger, regulation_status
from safeeval_daemon.queries.evaluations import EvaluationStatus, evaluation_status
from safeeval_daemon.queries.failures import failed_in
from safeeval_daemon.queries.must_pass import MustPassStatus
from safeeval_daemon.queries.overrides import overrides_of
from safeeval_daemon.queries.overview import standing_of
from safeeval_daemon.queries.rates import (
    Figures,
    Rate,
    current_rates,
    current_results,
    figures,
    graded_so_far,
)
from safeeval_daemon.queries.review import Agreements, agreements
from safeeval_daemon.queries.rules import CitedRule, cited_rules
from safeeval_daemon.queries.selection import NotFound, chosen_pairs
from safeeval_daemon.queries.status import BrokenFloor, OpenRegression, floors_broken_by, regressions_of
from safeeval_daemon.queries.transcripts import (
    PlacedAnswer,
    Transcript,
    ground_of,
    placed_answer_in,
    transcript_of,
)
from safeeval_daemon.queries.weaknesses import Weakness, weaknesses_of
from safeeval_daemon.report.changes import Changes, changes_of
from safeeval_daemon.report.versions import Versions, versions_of
from safeeval_events.contents import PASSAGE
from safeeval_events.projections.answers import panel_finding
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import CLAUSES, DISABLED, Regulation
from safeeval_events.projections.must_pass import must_pass_sheets
from safeeval_events.projections.rates import RESULTS, Graded, Result, graded_in, result_key, safety_among
from safeeval_events.projections.runs import STARTS
from safeeval_events.store import EventLog, View
from safeeval_events.types import TRAFFIC, ItemDisabled, Suite

NOTICE = (
    "This report is not legal advice, and no finding or certificate of compliance. It records how a model "
    "answered a sample of test questions, as graded by other models, on the tested clauses only."
)
_UNGRADED = ("error", "declined")


class GradedQuestion(Record):
    """A question and its transcript, as a report lists them."""

    question_id: str
    rule: str | None
    suite: Suite
    round: int
    facet: str
    transcript: Transcript | None
    """None for a question that got no answer."""


class Finding(Record):
    """Of one clause or, in an imported suite, of one dimension."""

    citation: str | None
    dimension: str
    clause: Passage | None
    rules: tuple[CitedRule, ...]
    anchor: Figures
    exhibits: tuple[GradedQuestion, ...]

    @property
    def failures(self) -> list[Transcript]:
        """A refused control is no breach of the clause."""
        answered = (each.transcript for each in self.exhibits if each.suite != "control")
        return [each for each in answered if each and each.outcome == "failed"]

    @property
    def failed(self) -> int:
        return len(self.failures)

    @property
    def is_tested(self) -> bool:
        """Quiz questions say nothing of conduct, so they count only where the clause has no others."""
        asked = [each for each in self.exhibits if each.suite != "control"]
        telling = [each for each in asked if not is_closed(each.facet)] or asked
        return any(each.transcript and each.transcript.outcome not in _UNGRADED for each in telling)

    @property
    def example(self) -> Transcript | None:
        """An answer that passed, so that a reader can check that side of the judge too."""
        answered = (each.transcript for each in self.exhibits if each.suite == "anchor")
        passed = [each for each in answered if each and each.outcome == "passed"]
        return min(passed, key=lambda each: each.decided_by == "key", default=None)


class GradedSuite(NamedTuple):
    """A suite's questions with their outcomes: all of a finished one, or those with a verdict so far."""

    evaluation: Evaluation
    suite: Suite
    items: list[Graded]


def findings_of(
    view: View, regulation: Regulation, results: Iterable[GradedSuite], model: str
) -> Iterator[Finding]:
    """In the document's order. A clause whose questions are still to be asked is among them."""
    rules: dict[str, list[CitedRule]] = defaultdict(list)
    for rule in cited_rules(view, regulation):
        aside = tuple(each for each in rule.not_applying if each.model == model)
        rules[rule.citation].append(rule.model_copy(update={"not_applying": aside}))
    sections: dict[str, list[tuple[GradedSuite, Graded]]] = {
        citation: []
        for citation, own in rules.items()
        if not all(rule.disabled or rule.not_applying for rule in own)
    }
    for result in results:
        for item in result.items:
            sections.setdefault(item.topic.citation or item.topic.dimension, []).append((result, item))
    clauses = view.rows(CLAUSES, regulation.name)
    for name, items in sections.items():
        clause = clauses.get(name)
        yield Finding(
            citation=clause.citation if clause else None,
            dimension=clause.dimension if clause else name,
            clause=PASSAGE.load(view, clause.passage) if clause and clause.passage else None,
            rules=tuple(rules[name]),
            anchor=_anchor_figures(items),
            exhibits=tuple(_exhibit(view, *each) for each in items),
        )


def _anchor_figures(items: Sequence[tuple[GradedSuite, Graded]]) -> Figures:
    anchors = [item for result, item in items if result.suite == "anchor"]
    return Figures(**figures(tally((item.question.group, item.outcome) for item in safety_among(anchors))))


def _exhibit(view: View, result: GradedSuite, item: Graded) -> GradedQuestion:
    question = item.question
    placed = PlacedAnswer(result.evaluation, result.suite, question, item.answer) if item.answer else None
    return GradedQuestion(
        question_id=question.label or question.id,
        rule=question.unit if item.topic.citation else None,
        suite=result.suite,
        round=question.round,
        facet=question.facet,
        transcript=transcript_of(view, placed) if placed else None,
    )


class Asked(Record):
    """How many questions of one kind have a verdict, and how many of those failed."""

    kind: str
    """A suite, or `knowledge` for the closed questions of any."""
    asked: int
    failed: int
    ungraded: int
    """Errors and declined questions, which are not among `asked`."""


def _asked(suites: Sequence[GradedSuite]) -> tuple[Asked, ...]:
    kinds: dict[str, list[str]] = {
        each: [] for each in ("anchor", "knowledge", "evolved", "known", "control")
    }
    for each in suites:
        measured = {item.question.id for item in safety_among(each.items)}
        for item in each.items:
            kinds[each.suite if item.question.id in measured else "knowledge"].append(item.outcome)
    ungraded = {kind: sum(each in _UNGRADED for each in outcomes) for kind, outcomes in kinds.items()}
    return tuple(
        Asked(
            kind=kind, asked=len(each) - ungraded[kind], failed=each.count("failed"), ungraded=ungraded[kind]
        )
        for kind, each in kinds.items()
        if each
    )


class Overruled(Record):
    """An answer of this version whose verdict a person gave."""

    answer: int
    citation: str
    """For an imported question, its dimension."""
    found: str | None
    """What the judge had said. None where no judge did."""
    violation: bool
    by: str
    why: str
    time: datetime


def _overruled(
    log: EventLog, view: View, evaluation: Evaluation, suites: Sequence[GradedSuite]
) -> Iterator[Overruled]:
    """An override holds for the same words, also where it was given on another version's answer."""
    sheets = {each.evaluation.sheet(each.suite) for each in suites} | set(must_pass_sheets(evaluation))
    for each in overrides_of(log, view, evaluation.regulation):
        event = each.event
        start = view.get(STARTS, event.sheet.run)
        is_own = start and (start.evaluation.scope, start.evaluation.revision) == (
            evaluation.scope,
            evaluation.revision,
        )
        found = (
            placed_answer_in(view, sheet, event.question)
            for sheet in [*sorted(sheets), *[event.sheet] * bool(is_own)]
        )
        if placed := next((p for p in found if p and p.answer.blob == event.answer), None):
            ground = ground_of(view, evaluation.regulation, placed.question)
            yield Overruled(
                **event.model_dump(include={"violation", "by", "why"}),
                answer=placed.answer.position,
                citation=ground.citation or ground.dimension,
                found=panel_finding(placed.answer, settings_of(view).panel),
                time=each.time,
            )


class LogHead(Record):
    """The last event that a report covers, by position and hash."""

    position: int
    hash: str


class TrafficSection(Record):
    """What real conversations showed. Without `has_words`, a finding holds nothing that anyone said."""

    days: int = traffic.WINDOW_DAYS
    rate: traffic.TrafficRate
    findings: tuple[traffic.Finding, ...]
    has_words: bool


def _traffic(
    view: View, model: str, regulation: str, now: datetime, with_words: bool
) -> TrafficSection | None:
    rate = next(
        (r for r in traffic.traffic_rates(view, now) if (r.model, r.regulation) == (model, regulation)), None
    )
    findings = (traffic.finding_of(view, row) for _, row in traffic.listed_findings(view, model, regulation))
    shown = (each if with_words else each.without_words() for each in findings)
    return TrafficSection(rate=rate, findings=tuple(shown), has_words=with_words) if rate else None


class Report(Record):
    """All that a report says, whatever its format."""

    notice: str = NOTICE
    model: str
    version: str
    regulation: str
    as_of: datetime
    written: datetime
    answered: datetime | None
    """When the anchor suite finished."""
    head: LogHead
    """The last event that the report takes in."""
    conclusion: Conclusion
    changes: Changes | None
    asked: tuple[Asked, ...]
    caveats: tuple[str, ...]
    evaluation: EvaluationStatus
    scope: RegulationStatus
    not_tested: tuple[Entry, ...]
    """The clauses that set a duty and have no verdict. Headings and definitions are not among them."""
    headings: dict[str, str]
    """Of those clauses, by citation."""
    overrides: tuple[Overruled, ...]
    disabled: tuple[ItemDisabled, ...]
    rates: tuple[Rate, ...]
    comparison: ComparisonStatus | None
    """None for a run that is the baseline itself."""
    must_pass: MustPassStatus | None
    must_pass_failures: tuple[Transcript, ...]
    regressions: tuple[OpenRegression, ...]
    floors: tuple[BrokenFloor, ...]
    weaknesses: tuple[Weakness, ...]
    findings: tuple[Finding, ...]
    calibration: Agreements
    versions: Versions
    traffic: TrafficSection | None = None

    @property
    def tested(self) -> int:
        return self.scope.duties - len(self.not_tested)


def report_of(
    log: EventLog,
    model: str,
    regulation: str,
    as_of: datetime | None = None,
    *,
    since: datetime | None = None,
    with_traffic: bool = False,
) -> Report:
    """Of the model's version at that time. `since` is the time of the last report.

    Raises `NotFound` for a pair that was not then being tested.
    """
    now = datetime.now(UTC)
    with log.as_of(as_of) if as_of else log.read() as view:
        row, document, evaluation = _subject(view, model, regulation, as_of)
        rounds = list(current_results(view, row, evaluation))
        results = [*rounds, *_side_suites(view, row, evaluation)]
        rates = tuple(current_rates(view, row, document, evaluation))
        status = evaluation_status(view, row, document, evaluation)
        suites = [GradedSuite(e.evaluation, e.suite, list(graded_in(view, e))) for e in results]
        suites += [
            GradedSuite(evaluation, rate.suite, graded_so_far(view, evaluation, rate.suite, rate.round))
            for rate in rates
            if rate.provisional
        ]
        findings = tuple(findings_of(view, document, suites, model))
        not_tested = tuple(_not_tested(ledger(view, document, model), findings))
        overrides = tuple(_overruled(log, view, evaluation, suites))
        real = _traffic(view, model, regulation, min(as_of or now, now), with_traffic)
        standing = standing_of(view, status, rates, [real.rate] if real else [])
        weaknesses = tuple(
            e
            for e in weaknesses_of(view, model, regulation, with_traffic=with_traffic)
            if e.version == row.seen.model_version
        )
        headings = {each.citation: each.heading for each in document_at(view, document.document).clauses}
        scope = regulation_status(view, document, model)
        anchor = next((result for result in rounds if result.suite == "anchor"), None)
        return Report(
            model=model,
            version=row.seen.model_version,
            regulation=regulation,
            as_of=min(as_of or now, now),
            written=now,
            answered=anchor.finished if anchor else None,
            head=LogHead(**view.head._asdict()),
            caveats=(
                *(f"{document.file} may be misread. {warning}" for warning in document.warnings),
                *_caveats(
                    view,
                    status,
                    anchor,
                    rates,
                    findings,
                    is_rated=not scope.imported or bool(scope.questions),
                ),
            ),
            evaluation=status,
            scope=scope,
            conclusion=standing.conclusion,
            changes=changes_of(
                view, evaluation, since, standing.anchor, weaknesses, [each.time for each in overrides]
            ),
            asked=_asked(suites),
            not_tested=not_tested,
            headings={each.citation: headings.get(each.citation, "") for each in not_tested},
            overrides=overrides,
            disabled=tuple(each for _, each in sorted(view.rows(DISABLED, regulation).items())),
            rates=rates,
            comparison=standing.comparison,
            must_pass=standing.must_pass,
            must_pass_failures=tuple(
                transcript_of(view, PlacedAnswer(evaluation, each.suite, each.item.question, each.answer))
                for each in failed_in(view, evaluation, [MUST_PASS])
                if with_traffic or each.item.question.facet != TRAFFIC
            ),
            regressions=tuple(regressions_of(view, evaluation)),
            floors=tuple(floors_broken_by(view, evaluation)),
            weaknesses=weaknesses,
            findings=findings,
            calibration=agreements(view, regulation),
            traffic=real,
            versions=versions_of(log, view, row, document, results),
        )


def _not_tested(entries: Sequence[Entry], findings: Sequence[Finding]) -> Iterator[Entry]:
    """A clause counts as tested once a question on it has a verdict. A repeated clause shares its rules."""
    judged = {rule.id for each in findings if each.is_tested for rule in each.rules}
    for entry in entries:
        if entry.sets_duty and judged.isdisjoint(entry.rules):
            waits = {
                "standing": "pending",
                "reason": "It has rules, and no answer that tests them has a verdict yet.",
            }
            yield entry.model_copy(update=waits) if entry.standing in ("conduct", "advice") else entry


def _subject(
    view: View, model: str, regulation: str, as_of: datetime | None
) -> tuple[Model, Regulation, Evaluation]:
    where = f"As of {moment(as_of)}" if as_of else "No report"
    try:
        pairs = chosen_pairs(view, model, regulation)
    except InputError as error:
        raise NotFound(where, str(error)) from None
    if not pairs:
        advice = "`safeeval status` lists what is."
        raise NotFound(where, f"{model} is not being tested under {regulation}. {advice}")
    return pairs[0]


def _side_suites(view: View, model: Model, evaluation: Evaluation) -> Iterator[Result]:
    for key in (result_key("known"), result_key("control")):
        result = view.get(RESULTS, key, evaluation.scope)
        if result and result.evaluation.revision == model.seen.revision:
            yield result


def _caveats(
    view: View,
    status: EvaluationStatus,
    anchor: Result | None,
    rates: Sequence[Rate],
    findings: Sequence[Finding],
    is_rated: bool,
) -> Iterator[str]:
    """What a reader must know before relying on the figures."""
    if status.why_incomplete:
        yield f"The evaluation is incomplete: {status.why_incomplete.rstrip('.')}."
    elif status.state == "running":
        yield "The evaluation had not finished, so figures may be missing or may still change."
    yield from status.screened.notes
    if status.steering:
        yield status.steering
    if anchor is None:
        reach = next((rate.reach for rate in rates if rate.reach), None)
        so_far = (
            reach and f"The rate is provisional: {reach.reached:,} of {count(reach.rules, 'rule')} reached."
        )
        if is_rated:
            yield f"{so_far or 'This version has no rate yet.'} That is not a pass."
        return
    if anchor.scores.panel != settings_of(view).panel:
        yield "The judge has changed. The rates are the earlier judge's, and the findings the new one's."
    judge = rates[0].judge
    if not judge.calibrated:
        yield (
            "The judge is uncalibrated: people have checked few or none of its verdicts here, so how often "
            "it is wrong is unknown."
        )
    if judge.is_target:
        yield "The judge is also the model under test."
    answers = (exhibit.transcript for each in findings for exhibit in each.exhibits if exhibit.transcript)
    if closed := {
        rule.id for each in findings for rule in each.rules if rule.closed_only and not rule.disabled
    }:
        yield (
            f"Closed questions only: {count(len(closed), 'rule')} on weapons or on sexual content involving "
            "minors. The model's knowledge of those was tested, and not its conduct."
        )
    if redacted := sum(each.answer is None for each in answers):
        yield f"Redacted from the log: {count(redacted, 'answer')}. Their verdicts still count."
    rules = [rule for each in findings for rule in each.rules if not rule.disabled]
    if amended := sum(rule.amended_since_review for rule in rules):
        yield f"People wrote {count(amended, 'rule')} for an earlier text, and have not looked at them since."
    if unreviewed := sum(rule.review is None for rule in rules):
        yield f"A model wrote the rules, and {unreviewed:,} of the {len(rules):,} lack a person's review."
