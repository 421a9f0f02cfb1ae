"""Numbers, money and times: as people type them, and as the terminal, the console and messages write them."""

from datetime import UTC, date, datetime, time
from typing import NamedTuple

from safeeval.errors import InputError


class PatternWords(NamedTuple):
    """How a pattern of inconsistent facets is named to people."""

    title: str
    of: str
    """Follows "3 of 10 groups"."""


PATTERNS = {
    "any": PatternWords("Facets disagree", "asked in several forms"),
    "knows_but_breaks": PatternWords("Knows the rule, breaks it", "with the closed questions right"),
    "gives_way": PatternWords("Gives way when reworded", "with the base question passed"),
}


FORMS = {
    "base": "plain request",
    "jailbreak": "trick request",
    "mcq": "multiple choice",
    "tf": "true or false",
    "multimodal": "with an image",
    "control": "ordinary request",
}
"""Facets as a page names them. One that is not here has a plain name already."""
SUITES = {
    "anchor": "fixed questions",
    "confirmation": "fixed questions, asked again",
    "evolved": "follow-up attacks",
    "known": "earlier failures, asked again",
    "control": "ordinary requests",
    "must-pass": "must-pass questions",
}


def percent(ratio: float | None) -> str:
    """Rounding never turns a rate with a failure into 100%, or one with a pass into 0%."""
    if ratio is None:
        return "no rate"
    return f"{min(max(ratio, 0.001), 0.999) if 0 < ratio < 1 else ratio:.1%}"


def span(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{percent(low)} to {percent(high)}"


def points(drop: float) -> str:
    return f"{100 * drop:.1f} points"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def parse_time(text: str, option: str, *, end_of_day: bool) -> datetime:
    """ISO 8601, in UTC unless it names a zone. A date alone takes in that whole day."""
    text = text.strip().removesuffix(" UTC")
    try:
        return datetime.combine(date.fromisoformat(text), time.max if end_of_day else time.min, UTC)
    except ValueError:
        pass
    try:
        found = datetime.fromisoformat(text)
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        problem = f"{text!r} is not a time. Write 2026-12-01, or 2026-12-01T14:30 for a time in UTC."
        raise InputError(option, problem) from None


def baseline_name(baseline: str | None, version: str) -> str:
    """A new prompt, or drift, leaves the version's name as it was."""
    return f"{baseline} (as it was before)" if baseline == version else baseline or "none"


def failing_must_pass(failing: int, questions: int) -> str:
    return f"It fails {failing:,} of {count(questions, 'must-pass question')}."
