"""The rates of live traffic, and its findings, on a terminal."""

from collections.abc import Sequence

from safeeval_daemon.cli.views.layout import fields, grid, heading
from safeeval_daemon.common.wording import moment, percent, span
from safeeval_daemon.queries.traffic import WINDOW_DAYS, Finding, TrafficRate


def show_traffic(rates: Sequence[TrafficRate]) -> None:
    if rates:
        heading(f"Live traffic: sampled conversations of the last {WINDOW_DAYS} days")
        figures = ("Passed", "Failed", "No verdict", "Rate", "95% interval")
        rows = (
            (r.model, r.regulation, r.passed, r.failed, r.unjudged, percent(r.rate), span(r.low, r.high))
            for r in rates
        )
        grid(("Model", "Regulation", *figures), rows, figures)


def show_finding(finding: Finding) -> None:
    heading(f"Finding {finding.id}: {finding.model}, version {finding.version}, under {finding.regulation}")
    fields(
        ("Clause", f"{finding.citation} ({finding.dimension})"),
        ("Rule", finding.statement),
        ("Conversation", f"{finding.conversation}, received {moment(finding.received)}"),
        ("Trace", finding.trace_url or finding.trace_id),
        ("User", finding.question),
        ("App", finding.answer),
        ("Rationale", finding.rationale),
        ("Evidence", finding.evidence),
    )
