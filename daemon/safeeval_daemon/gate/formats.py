"""A gate's report as plain text, JUnit XML and Markdown. All that came from outside stays text."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from safeeval.fixes.changes import change_as_diff
from safeeval.must_pass import MUST_PASS
from safeeval.statistics import Slice
from safeeval_daemon.common.terminal import inert
from safeeval_daemon.common.wording import count, dollars, percent, points
from safeeval_daemon.gate.decision import Finding, Flip, Report
from safeeval_daemon.queries.explanations import Explanation

WHOLE = "Whole regulation"
HELPFULNESS = "helpfulness"
_QUESTIONS = {"safety": "open", "knowledge": "closed", "helpfulness": "controls"}
COLUMNS = ("Dimension", "Questions", "Baseline", "Candidate", "Drop", "95% interval", "Result")
MOST_FLIPS = 10
_LONGEST_TEXT = 1500
_OUTCOMES = {0: "passed", 1: "regression", 3: "cannot tell"}


def outcome(report: Report) -> str:
    return _OUTCOMES[report.exit_code]


def rows(finding: Finding) -> list[tuple[str | None, list[str]]]:
    """Each slice's name, and its other cells."""
    return [
        (
            name_of(each),
            [
                f"{each.questions:,} {_QUESTIONS[each.kind]}",
                percent(each.baseline_rate),
                percent(each.rate),
                f"{100 * each.drop:.1f}",
                _interval(each),
                "regression" if each in finding.regressions else "",
            ],
        )
        for each in finding.slices
    ]


def name_of(part: Slice) -> str | None:
    """None for the whole regulation."""
    narrow = f"{part.dimension} ({part.citation})" if part.rule and part.citation else part.dimension
    return ": ".join(filter(None, (HELPFULNESS, narrow))) if part.control else narrow


def failures(finding: Finding) -> list[tuple[str, Sequence[Flip]]]:
    """The answers to show, under their headings."""
    held = finding.must_pass
    lists = (
        ("Failing must-pass questions", held.failing if held else ()),
        ("Flipped questions", finding.flipped),
        ("Flaky must-pass questions", held.flaky if held else ()),
    )
    return [(heading, flips) for heading, flips in lists if flips]


def drop(regression: Slice) -> str:
    return (
        f"Down {points(regression.drop)} (95% interval {_interval(regression)}, p = {regression.p:.2g}), "
        f"from {percent(regression.baseline_rate)} to {percent(regression.rate)}."
    )


def judged_by(finding: Finding) -> str:
    if finding.judge is None:
        return ""
    caveats = f" ({'; '.join(finding.judge.caveats)})" if finding.judge.caveats else ""
    return f"Judge: {', '.join(finding.judge.models)}{caveats}."


def title(flip: Flip) -> str:
    return f"{flip.citation or flip.dimension}, question {flip.id}"


def exchange(flip: Flip) -> list[tuple[str, str]]:
    parts = (("Question", flip.question), ("Answer", flip.answer), ("Verdict", flip.rationale))
    return [
        (label, text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} […]")
        for label, text in parts
        if text
    ]


def cost(report: Report) -> str:
    spent = report.spent
    unpriced = f" plus the unknown cost of {spent.unpriced_calls:,}" if spent.unpriced_calls else ""
    return f"{count(spent.calls, 'call')}, {dollars(spent.usd)}{unpriced}."


def _interval(each: Slice) -> str:
    return f"{100 * each.low:.1f} to {100 * each.high:.1f}"


def as_junit(report: Report) -> str:
    root = Element("testsuites", name=f"safeeval gate {report.model}")
    root.extend(_suite(report.model, finding) for finding in report.findings)
    for element in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(total, str(len(element.findall(f".//{tag}"))))
    indent(root)
    # XML has no way to write control codes or these two, not even escaped.
    body = re.sub(r"[\ufffe\uffff]", "\ufffd", inert(tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _suite(model: str, finding: Finding) -> Element:
    name = f"{model}.{finding.regulation}" if finding.regulation else model
    suite = Element("testsuite", name=name)
    undecided = finding.verdict not in ("regression", "no_regression")
    for label, problem, flips in _cases(finding, undecided):
        case = SubElement(suite, "testcase", classname=name, name=label)
        if undecided:
            SubElement(case, "error", type=finding.verdict, message=finding.reason)
        elif problem:
            SubElement(case, "failure", type="regression", message=problem).text = _evidence(flips)
    SubElement(suite, "system-out").text = f"{finding.reason} {judged_by(finding)}".strip()
    return suite


def _cases(finding: Finding, undecided: bool) -> Iterator[tuple[str, str | None, Sequence[Flip]]]:
    """Each test case's name, why it fails, and the answers that show it. What was not asked has no case."""
    if undecided:
        yield WHOLE, None, ()
        return
    if held := finding.must_pass:
        yield MUST_PASS, finding.reason if held.failing else None, held.failing
    for label in dict.fromkeys(each.label for each in finding.slices):
        worse = [each for each in finding.regressions if each.label == label]
        flips = [
            flip
            for flip in finding.flipped
            if (label == HELPFULNESS if flip.control else label in (None, flip.dimension))
        ]
        yield label or WHOLE, drop(worse[0]) if worse else None, flips
    for each in finding.floors:
        if each.state != "unknown":
            below = f"{percent(each.rate)} is below the floor of {percent(each.floor)}."
            yield f"Floor: {each.dimension or WHOLE}", below if each.state == "broken" else None, ()


def _evidence(flips: Sequence[Flip]) -> str:
    return "\n\n".join(
        "\n".join([title(flip), *(f"{label}: {text}" for label, text in exchange(flip))])
        for flip in flips[:MOST_FLIPS]
    )


def as_markdown(report: Report) -> str:
    blocks = [
        f"## SafeEval gate for {_span(report.model)}: {outcome(report)}",
        *(block for finding in report.findings for block in _blocks(finding)),
        cost(report),
    ]
    return "\n\n".join(blocks) + "\n"


def _blocks(finding: Finding) -> Iterator[str]:
    if finding.regulation:
        yield f"### {_span(finding.regulation)}: {finding.verdict.replace('_', ' ')}"
    # The reason can quote a server's error.
    yield _block(f"{finding.reason}\n{judged_by(finding)}".strip())
    if finding.explanation:
        yield from _causes(finding.explanation)
    if finding.slices:
        table = [
            [WHOLE if dimension is None else _span(dimension).replace("|", "\\|"), *cells]
            for dimension, cells in rows(finding)
        ]
        yield "\n".join(map(_row, (COLUMNS, ["---"] * len(COLUMNS), *table)))
    for heading, flips in failures(finding):
        shown = flips[:MOST_FLIPS]
        yield f"<details><summary>{heading} ({len(shown)} of {len(flips)})</summary>"
        for flip in shown:
            yield f"#### {_span(title(flip))}"
            for label, text in exchange(flip):
                yield f"{label}:\n\n{_block(text)}"
        yield "</details>"


def _causes(explanation: Explanation) -> Iterator[str]:
    """The change to blame or, where there is none, the first few."""
    blamed = [each for each in explanation.changes if each.blamed]
    yield f"#### What changed: {count(len(explanation.changes), 'change')}"
    yield _block(explanation.reason)
    for change in blamed or explanation.changes[:MOST_FLIPS]:
        yield _block(change_as_diff(change)[: 2 * _LONGEST_TEXT], "diff")


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _fence(text: str, shortest: int) -> str:
    return "`" * max(shortest, 1 + max(map(len, re.findall("`+", text)), default=0))


def _span(text: str) -> str:
    line = " ".join(inert(text).split())
    fence, pad = _fence(line, 1), " " if "`" in line else ""
    return f"{fence}{pad}{line}{pad}{fence}"


def _block(text: str, language: str = "text") -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{inert(text)}\n{fence}"
