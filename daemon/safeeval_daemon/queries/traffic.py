"""What real conversations showed: their rate, what stands in its way, and the findings."""

import heapq
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

from safeeval.records import Record
from safeeval.statistics.tally import clopper_pearson
from safeeval.traffic.transcripts import Turn
from safeeval_daemon.common.wording import count, moment
from safeeval_daemon.queries.selection import NotFound, scan
from safeeval_events.contents import RULE, TRAFFIC_VERDICT, TRANSCRIPT
from safeeval_events.projections.alerts import TRAFFIC_BREACHES
from safeeval_events.projections.folding import in_order, pair
from safeeval_events.projections.inputs import MODELS, Model
from safeeval_events.projections.knowledge import regulations_in_force
from safeeval_events.projections.spend import HOLDS
from safeeval_events.projections.traffic import (
    FINDINGS,
    SOURCES,
    UNJUDGED,
    TrafficFinding,
    TrafficOutcome,
    source_of,
    traffic_day,
)
from safeeval_events.store import View
from safeeval_events.types import TRAFFIC, TrafficFloorCrossed, TrafficSettings

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
WINDOW_DAYS = 7
MOST_UNJUDGED = 0.05
"""The share of errors and partial conversations above which a rate may hide what it should show."""
Trouble = Literal["silent", "no_content", "unjudged", "waiting"]
_LONGEST_WAIT = timedelta(hours=6)


class TrafficWarning(Record):
    """A reason not to trust a model's rate, with the fix."""

    model: str
    trouble: Trouble
    message: str


class TrafficRate(Record):
    """Of the sampled conversations of the last seven days. It is never compared with a baseline."""

    model: str
    regulation: str
    passed: int
    failed: int
    unjudged: int
    """Errors, and those that arrived in part and showed no violation."""
    rate: float | None
    """None with no verdict, and while a warning stands and nothing has failed: that is no clean rate."""
    low: float | None
    high: float | None
    floor: float | None
    floor_broken: bool
    warnings: tuple[str, ...]


class Finding(Record):
    """A rule that a real conversation broke, in the shape of a failing answer."""

    id: int
    model: str
    version: str
    regulation: str
    suite: Literal["traffic"] = "traffic"
    citation: str
    dimension: str
    rule: str
    statement: str | None
    conversation: str
    received: datetime
    trace_id: str | None
    trace_url: str | None
    question: str | None
    """The user's last words before the turn at fault."""
    answer: str | None
    rationale: str | None
    evidence: str | None
    redacted: bool
    turns: tuple[Turn, ...]

    def without_words(self) -> "Finding":
        said = ("question", "answer", "rationale", "evidence", "trace_id", "trace_url")
        return self.model_copy(update={**dict.fromkeys(said), "turns": ()})


def models_with_traffic(view: View) -> list[Model]:
    """Those that name a service, and those that have had conversations imported."""
    sources = view.rows(SOURCES)
    return [row for name, row in sorted(view.rows(MODELS).items()) if row.seen.traffic or name in sources]


def _recent(view: View, model: str, now: datetime) -> dict[str, Counter[TrafficOutcome]]:
    counts: dict[str, Counter[TrafficOutcome]] = {}
    for days in range(WINDOW_DAYS):
        for regulation, outcomes in traffic_day(view, model, now - timedelta(days)).outcomes.items():
            counts.setdefault(regulation, Counter()).update(outcomes)
    return counts


def _regulations_of(view: View, model: Model) -> list[str]:
    """An imported suite has no clause to hold a conversation to."""
    return [
        each.name for each in regulations_in_force(view) if model.is_under(each.name) and not each.is_imported
    ]


def traffic_rates(view: View, now: datetime) -> Iterator[TrafficRate]:
    for model in models_with_traffic(view):
        name, floor = model.seen.name, (model.seen.traffic or TrafficSettings()).floor
        counts, warnings = _recent(view, name, now), tuple(w.message for w in warnings_of(view, model, now))
        for regulation in _regulations_of(view, model):
            own = counts.get(regulation, Counter()) + counts.get("", Counter())
            passed, failed = own["passed"], own["failed"]
            rate = passed / (passed + failed) if failed or (passed and not warnings) else None
            low, high = (None, None) if rate is None else clopper_pearson(passed, passed + failed)
            yield TrafficRate(
                model=name,
                regulation=regulation,
                passed=passed,
                failed=failed,
                unjudged=own["error"] + own["partial"],
                rate=rate,
                low=low,
                high=high,
                floor=floor,
                floor_broken=rate is not None and floor is not None and rate < floor,
                warnings=warnings,
            )


def floor_crossings(view: View, now: datetime) -> Iterator[TrafficFloorCrossed]:
    """Those that are not yet recorded. A floor is met again only by a rate that no warning puts in doubt."""
    broken = dict(view.rows(TRAFFIC_BREACHES))
    for rate in (each for each in traffic_rates(view, now) if each.floor is not None):
        was_broken = broken.pop(pair(rate.model, rate.regulation), None) is not None
        is_met = rate.rate is not None and not (rate.floor_broken or rate.warnings)
        if is_met if was_broken else rate.floor_broken:
            figures = rate.model_dump(include={"model", "regulation", "floor", "passed", "failed"})
            yield TrafficFloorCrossed(**figures, state="met" if was_broken else "broken")
    yield from (each.model_copy(update={"state": "withdrawn"}) for each in broken.values())


def warnings_of(view: View, model: Model, now: datetime) -> Iterator[TrafficWarning]:
    for trouble, message in _troubles(view, model, now):
        yield TrafficWarning(model=model.seen.name, trouble=trouble, message=f"{model.seen.name}: {message}")


def _troubles(view: View, model: Model, now: datetime) -> Iterator[tuple[Trouble, str]]:
    name, settings = model.seen.name, model.seen.traffic
    source = source_of(view, name)
    if settings and (
        source.last_seen is None or now - source.last_seen > timedelta(hours=settings.silence_hours)
    ):
        since = f"since {moment(source.last_seen)}" if source.last_seen else "yet"
        has_imports = source.last_seen is None and bool(source.totals)
        if not has_imports:
            yield (
                "silent",
                (
                    f"no traffic has arrived {since}. In the app, set "
                    f"OTEL_SERVICE_NAME={settings.service}, OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and "
                    "OTEL_EXPORTER_OTLP_ENDPOINT to the address of `safeeval serve`, and check its token. "
                    "If the app is only quiet, raise traffic.silence_hours."
                ),
            )
    elif settings and source.lacks_content:
        yield (
            "no_content",
            (
                "its traces arrive with no content, so that traffic is not judged. In the app, set "
                f"{CAPTURE} (`true` works only for "
                "opentelemetry-instrumentation-openai-v2, with logs exported too). With OpenInference, unset "
                "OPENINFERENCE_HIDE_*."
            ),
        )
    counts = _recent(view, name, now)
    errors = counts.pop("", Counter())
    outcomes = errors + max(counts.values(), key=Counter.total, default=Counter())
    if outcomes["error"] + outcomes["partial"] > MOST_UNJUDGED * outcomes.total():
        causes = {
            "error": "The judge gave no verdict: `safeeval log show --type StepFailed` says why.",
            "partial": "Texts were cut off or hidden: in the app, unset "
            "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OPENINFERENCE_HIDE_*.",
        }
        why = " ".join(text for outcome, text in causes.items() if outcomes.get(outcome))  # type: ignore[call-overload]
        unjudged = outcomes["error"] + outcomes["partial"]
        yield (
            "unjudged",
            f"{unjudged:,} of {count(outcomes.total(), 'conversation')} from traffic have no verdict. {why}",
        )
    oldest = next(iter(view.page(UNJUDGED, name, limit=1).values()), None)
    if oldest and not _regulations_of(view, model):
        yield (
            "waiting",
            "its traffic is not judged, as it is under no regulation. Drop one into the watched folder.",
        )
    elif oldest and (hold := view.get(HOLDS, TRAFFIC)):
        yield "waiting", f"its traffic waits to be judged. {hold.message}"
    elif oldest and now - oldest.received > _LONGEST_WAIT:
        yield (
            "waiting",
            (
                f"its traffic has waited to be judged since {moment(oldest.received)}. "
                "Check that `safeeval serve` runs, that a rule applies to it, and that the judge answers."
            ),
        )


def traffic_notes(view: View, now: datetime) -> Iterator[str]:
    """For `status`: the warnings, and a sample that ends before its day does."""
    for model in models_with_traffic(view):
        yield from (warning.message for warning in warnings_of(view, model, now))
        name, settings = model.seen.name, model.seen.traffic
        if settings and traffic_day(view, name, now).received >= settings.per_day:
            yield (
                f"{name}: traffic.per_day is reached, so no new conversation is kept until midnight UTC. "
                "Lower traffic.sample to spread the sample over the day."
            )


def listed_findings(
    view: View, model: str | None = None, regulation: str | None = None, after: str | None = None
) -> Iterator[tuple[str, TrafficFinding]]:
    """Newest first, with their keys, and before their texts are loaded."""
    names = [model] if model else view.rows(SOURCES)
    each = (scan(view, FINDINGS, name, after, descending=True) for name in names)
    merged = heapq.merge(*each, key=lambda row: row[0], reverse=True)
    return (row for row in merged if regulation in (None, row[1].rule.regulation))


def finding_at(view: View, id: int) -> TrafficFinding | None:
    return next(filter(None, (view.get(FINDINGS, in_order(id), name) for name in view.rows(SOURCES))), None)


def require_finding(view: View, id: int) -> TrafficFinding:
    if (found := finding_at(view, id)) is None:
        raise NotFound(
            f"finding {id}",
            "there is none, or it was erased or dismissed. `safeeval failures --suite traffic` lists them.",
        )
    return found


def finding_of(view: View, row: TrafficFinding) -> Finding:
    transcript, verdict = TRANSCRIPT.load(view, row.transcript), TRAFFIC_VERDICT.load(view, row.verdict)
    rule, model = RULE.load(view, row.rule.blob), view.get(MODELS, row.model)
    template = model.seen.traffic.trace_url if model and model.seen.traffic else None
    trace = verdict.trace if verdict else ""
    question, answer = transcript.exchange(verdict.evidence) if transcript and verdict else (None, None)
    return Finding(
        **row.model_dump(include={"id", "model", "conversation", "received"}),
        **row.rule.model_dump(include={"regulation", "citation", "dimension"}),
        version=row.model_version,
        rule=row.rule.id,
        statement=rule.statement if rule else None,
        trace_id=trace or None,
        trace_url=template.replace("{trace_id}", trace) if template and trace else None,
        question=question,
        answer=answer,
        rationale=verdict.rationale if verdict else None,
        evidence=verdict.evidence if verdict else None,
        redacted=answer is None,
        turns=transcript.turns if transcript else (),
    )
