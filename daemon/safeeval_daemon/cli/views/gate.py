"""`safeeval gate`."""

from safeeval_daemon.cli.views.inquiries import show_changes
from safeeval_daemon.cli.views.layout import fields, grid, heading, note
from safeeval_daemon.common.terminal import say
from safeeval_daemon.gate import formats
from safeeval_daemon.gate.decision import Report

_FLIPS_SHOWN = 3
_STYLES = {0: "bold green", 1: "bold red", 3: "bold yellow"}


def show_gate(report: Report) -> None:
    for finding in report.findings:
        heading(f"{report.model} under {finding.regulation}" if finding.regulation else report.model)
        if finding.slices:
            rows = [(dimension or formats.WHOLE, *cells) for dimension, cells in formats.rows(finding)]
            grid(formats.COLUMNS, rows, formats.COLUMNS[1:-1])
            say()
        for title, flips in formats.failures(finding):
            say(f"{title}:", "bold")
            for flip in flips[:_FLIPS_SHOWN]:
                fields(("Where", formats.title(flip)), *formats.exchange(flip))
                say()
            if len(flips) > _FLIPS_SHOWN:
                note(f"There are {len(flips) - _FLIPS_SHOWN:,} more. --json has all.")
        if finding.explanation:
            say("What changed:", "bold")
            show_changes(finding.explanation)
        note(f"{finding.reason} {formats.judged_by(finding)}")
    heading(f"Gate: {formats.outcome(report)}. {formats.cost(report)}", _STYLES[report.exit_code])
