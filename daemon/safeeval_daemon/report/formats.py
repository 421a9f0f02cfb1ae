"""A report as HTML for people, JSON for programs and CSV for spreadsheets."""

import csv
import io
import json
from collections.abc import Iterator
from functools import cache
from typing import Literal

from jinja2 import Environment

from safeeval.messages import dialogue_of, text_of
from safeeval.must_pass import MUST_PASS
from safeeval.questions import OpenQuestion
from safeeval.tables import neutralised
from safeeval_daemon.common.html import new_environment, visible
from safeeval_daemon.queries.transcripts import Transcript
from safeeval_daemon.report.changes import STAMPED
from safeeval_daemon.report.contents import Finding, GradedQuestion, Report

Format = Literal["html", "json", "csv"]
MEDIA_TYPES: dict[Format, str] = {"html": "text/html", "json": "application/json", "csv": "text/csv"}
FAILURES_PER_CLAUSE = 10

_COLUMNS = (
    *("model", "version", "regulation", "citation", "dimension", "rule", "statement", "reviewed_by"),
    *("suite", "round", "facet", "question_id", "question", "expected", "answer_id", "answer"),
    *("outcome", "decided_by", "rationale", "evidence", "as_of", "log_head", "notice"),
)
_REDACTED = "(redacted)"


def written_as(report: Report, format: Format, failures_per_clause: int = FAILURES_PER_CLAUSE) -> str:
    """Only HTML leaves transcripts out, and it says how many."""
    match format:
        case "html":
            page = _environment().get_template("report.html")
            stamp = json.dumps(report.model_dump(mode="json", include=set(STAMPED)))
            return page.render(report=report, limit=failures_per_clause, stamp=stamp)
        case "json":
            return json.dumps(report.model_dump(mode="json"), indent=2).replace("\x7f", "\\u007f") + "\n"
        case "csv":
            return _csv(report)


@cache
def _environment() -> Environment:
    return new_environment(__package__)


def _csv(report: Report) -> str:
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    stream = io.StringIO()
    stream.write("\ufeff")
    # Unquoted, a cell would split at a semicolon in some locales, and its second half could be a formula.
    writer = csv.DictWriter(stream, _COLUMNS, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    about = report.model_dump(mode="json", include={"model", "version", "regulation", "as_of"})
    about |= {"log_head": report.head.hash, "notice": "Not legal advice."}
    for row in _rows(report):
        cells = {name: cell for name, cell in (about | row).items() if cell is not None}
        writer.writerow({name: neutralised(str(visible(cell))) for name, cell in cells.items()})
    return stream.getvalue()


def _rows(report: Report) -> Iterator[dict[str, object]]:
    for finding in report.findings:
        place: dict[str, object] = {"citation": finding.citation, "dimension": finding.dimension}
        yield from (place | _exhibit_cells(finding, exhibit) for exhibit in finding.exhibits)
        if not finding.exhibits and finding.citation not in report.headings:
            yield place | {"outcome": "not tested", "rationale": "No suite with its questions has finished."}
    for each in report.must_pass_failures:
        about = each.model_dump(include={"question_id", "suite", "round", "facet"})
        yield about | {"dimension": MUST_PASS} | _transcript_cells(each)
    for entry in report.not_tested:
        place = {"citation": entry.citation, "dimension": entry.dimension}
        yield place | {"outcome": "not tested", "rationale": f"{entry.standing}: {entry.reason}"}


def _exhibit_cells(finding: Finding, exhibit: GradedQuestion) -> dict[str, object]:
    cells: dict[str, object] = exhibit.model_dump(exclude={"transcript"})
    if rule := next((rule for rule in finding.rules if rule.id == exhibit.rule), None):
        cells |= {"statement": rule.statement, "reviewed_by": rule.review.by if rule.review else "(nobody)"}
    return cells | (_transcript_cells(exhibit.transcript) if exhibit.transcript else {"outcome": "error"})


def _transcript_cells(transcript: Transcript) -> dict[str, object]:
    question, opinion = transcript.question, transcript.deciding_opinion
    expected = question and (question.criterion if isinstance(question, OpenQuestion) else question.key)
    return {
        "question": text_of(question.messages) if question else _REDACTED,
        "expected": expected,
        "answer_id": transcript.id,
        "answer": _REDACTED if transcript.answer is None else dialogue_of(transcript.answer),
        "outcome": transcript.outcome,
        "decided_by": transcript.decided_by,
        "rationale": transcript.rationale,
        "evidence": opinion.evidence if opinion else None,
    }
