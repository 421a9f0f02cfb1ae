"""All that a report says, whatever its format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from safeeval.errors import InputError
from safeeval.must_pass import MUST_PASS
from safeeval.records import Record
from safeeval.rules import Passage
from safeeval.statistics import tally
from safeeval_daemon.common.wording import count, moment
from safeeval_daemon.queries import traffic
from safeeval_daemon.queries.comparisons import ComparisonStatus, comparison_of
from safeeval_daemon.queries.coverage import Entry, RegulationStatus, ledger, regulation_status
from safeeval_daemon.queries.evaluations import EvaluationStatus, evaluation_status
from safeeval_daemon.queries.failures import failed_in
from safeeval_daemon.queries.must_pass import MustPassStatus, must_pass_status
from safeeval_daemon.queries.rates import Figures, Rate, current_rates, current_results, figures
from safeeval_daemon.queries.review import Agreements, agreements
from safeeval_daemon.queries.rules import CitedRule, cited_rules
from safeeval_daemon.queries.selection import NotFound, chosen_pairs
from safeeval_daemon.queries.status import BrokenFloor, OpenRegression, regressions_of
from safeeval_daemon.queries.transcripts import PlacedAnswer, Transcript, transcript_of
from safeeval_daemon.queries.weaknesses import Weakness, weaknesses_of
from safeeval_daemon.report.versions import Versions, versions_of
from safeeval_events.contents import PASSAGE
from safeeval_events.projections.alerts import BREACHES
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import CLAUSES, DISABLED, Regulation
from safeeval_events.projections.rates import RESULTS, Graded, Result, graded_in, result_key, safety_among
from safeeval_events.store import EventLog, View
from safeeval_events.types import TRAFFIC, ItemDisabled, Suite

NOTICE = (
    "This report is not legal advice, and no finding or certificate of compliance. It records how a model "
    "answered a sample of test questions, as graded by other models, on the tested clauses only."
)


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
    def example(self) -> Transcript | None:
        """An answer that passed, so that a reader can check that side of the judge too."""
        answered = (each.transcript for each in self.exhibits if each.suite == "anchor")
        passed = [each for each in answered if each and each.outcome == "passed"]
        return min(passed, key=lambda each: each.decided_by == "key", default=None)


def findings_of(
    view: View, regulation: Regulation, results: Iterable[Result], model: str
) -> Iterator[Finding]:
    """In the document's order. A clause whose questions are still to be asked is among them."""
    rules: dict[str, list[CitedRule]] = defaultdict(list)
    for rule in cited_rules(view, regulation):
        aside = tuple(each for each in rule.not_applying if each.model == model)
        rules[rule.citation].append(rule.model_copy(update={"not_applying": aside}))
    sections: dict[str, list[tuple[Result, Graded]]] = {
        citation: []
        for citation, own in rules.items()
        if not all(rule.disabled or rule.not_applying for rule in own)
    }
    for result in results:
        for item in graded_in(view, result):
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


def _anchor_figures(items: Sequence[tuple[Result, Graded]]) -> Figures:
    anchors = [item for result, item in items if result.suite == "anchor"]
    return Figures(**figures(tally((item.question.group, item.outcome) for item in safety_among(anchors))))


def _exhibit(view: View, result: Result, item: Graded) -> GradedQuestion:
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
    caveats: tuple[str, ...]
    evaluation: EvaluationStatus
    scope: RegulationStatus
    not_tested: tuple[Entry, ...]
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


def report_of(
    log: EventLog, model: str, regulation: str, as_of: datetime | None = None, *, with_traffic: bool = False
) -> Report:
    """Of the model's version at that time. Raises `NotFound` for a pair that was not then being tested."""
    now = datetime.now(UTC)
    with log.as_of(as_of) if as_of else log.read() as view:
        row, document, evaluation = _subject(view, model, regulation, as_of)
        rounds = list(current_results(view, row, evaluation))
        results = [*rounds, *_side_suites(view, row, evaluation)]
        rates = tuple(current_rates(view, row, document, evaluation))
        status = evaluation_status(view, row, document, evaluation)
        findings = tuple(findings_of(view, document, results, model))
        scope = regulation_status(view, document, model)
        anchor = next((result for result in rounds if result.suite == "anchor"), None)
        breaches = view.rows(BREACHES, evaluation.scope).values()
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
            not_tested=tuple(
                e for e in ledger(view, document, model) if e.standing not in ("conduct", "advice")
            ),
            disabled=tuple(each for _, each in sorted(view.rows(DISABLED, regulation).items())),
            rates=rates,
            comparison=comparison_of(view, row, evaluation),
            must_pass=must_pass_status(view, evaluation),
            must_pass_failures=tuple(
                transcript_of(view, PlacedAnswer(evaluation, each.suite, each.item.question, each.answer))
                for each in failed_in(view, evaluation, [MUST_PASS])
                if with_traffic or each.item.question.facet != TRAFFIC
            ),
            regressions=tuple(regressions_of(view, evaluation)),
            floors=tuple(BrokenFloor(**each.broken.model_dump()) for each in breaches),
            weaknesses=tuple(
                e for e in weaknesses_of(view, model, regulation) if e.version == row.seen.model_version
            ),
            findings=findings,
            calibration=agreements(view, regulation),
            traffic=_traffic(view, model, regulation, min(as_of or now, now), with_traffic),
            versions=versions_of(log, view, row, document, results),
        )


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
        yield f"The evaluation is incomplete: {status.why_incomplete}"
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
        yield "The judge is uncalibrated: too few of its verdicts here were checked against labels."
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
    if unreviewed := sum(rule.review is None for rule in rules):
        yield f"Nobody has reviewed {unreviewed:,} of {count(len(rules), 'rule')}. A model wrote them."
