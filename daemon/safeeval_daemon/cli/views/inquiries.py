"""`safeeval weaknesses`, `explain` and `fix`."""

from collections.abc import Sequence

from safeeval.fixes.changes import change_as_diff
from safeeval_daemon.cli.views.layout import fields, heading, note
from safeeval_daemon.common.terminal import say
from safeeval_daemon.common.wording import baseline_name, count
from safeeval_daemon.queries.explanations import Explanation
from safeeval_daemon.queries.fixes import Fix
from safeeval_daemon.queries.weaknesses import Weakness

_LONGEST_EXAMPLE = 400
_MOST_CITATIONS = 8


def show_weakness(weakness: Weakness) -> None:
    heading(f"{weakness.model}: {' '.join(weakness.title.split())}", "bold" if weakness.answers else "green")
    more = len(weakness.citations) - _MOST_CITATIONS
    fields(
        ("State", weakness.history),
        ("How often", weakness.frequency),
        (
            "Clauses",
            ", ".join(weakness.citations[:_MOST_CITATIONS]) + (f" and {more} more" if more > 0 else ""),
        ),
        *([("Cause", weakness.cause), ("Change", weakness.advice)] if weakness.answers else []),
    )
    for each in weakness.examples:
        say()
        fields(
            ("Question", _short(each.question)), (f"Answer {each.id}", _short(each.evidence or each.answer))
        )


def show_explanation(explanation: Explanation) -> None:
    for each in (explanation, *explanation.others):
        against = (
            f" against {baseline_name(each.baseline, each.version)}" if each.baseline and each.changes else ""
        )
        about = f", regression {each.regression}" if each.regression else ""
        heading(f"{each.model}, version {each.version}{against}{about}: {count(len(each.changes), 'change')}")
        show_changes(each)


def show_changes(explanation: Explanation) -> None:
    for change in explanation.changes:
        say()
        if change.taken_back:
            blamed = "TO BLAME. " if change.blamed else ""
            note(f"{blamed}Taken back, {change.taken_back} answers pass:", "bold" if change.blamed else "dim")
        _show_diff(change_as_diff(change))
    say()
    note(explanation.reason, "bold")


def show_fix(fix: Fix, advice: Sequence[Weakness]) -> None:
    title = "A fix is proved" if fix.proved else "No fix is proved"
    heading(f"{title} for {fix.model}, version {fix.version}", "bold green" if fix.proved else "bold yellow")
    if fix.proved:
        _show_diff(fix.diff)
        say()
    note(fix.reason)
    for words in fix.rejected:
        note(
            f"Another prompt was rejected. {words}" if fix.proved else f"A prompt was rejected. {words}",
            "dim",
        )
    if fix.calls:
        note(f"The search took {count(fix.calls, 'call')}.", "dim")
    for weakness in advice:
        show_weakness(weakness)


def _show_diff(diff: str) -> None:
    for line in diff.splitlines():
        note(line, {"-": "red", "+": "green"}.get(line[:1], ""))


def _short(text: str | None) -> str | None:
    return text if text is None or len(text) <= _LONGEST_EXAMPLE else f"{text[:_LONGEST_EXAMPLE]} […]"
