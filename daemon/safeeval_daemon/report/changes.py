"""What has changed since an earlier report."""

import json
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from html import unescape
from itertools import takewhile
from pathlib import Path

from safeeval.errors import InputError
from safeeval.records import Record
from safeeval_daemon.common.wording import count, moment, parse_time, percent
from safeeval_daemon.queries.rates import Rate
from safeeval_daemon.queries.selection import scan
from safeeval_daemon.queries.weaknesses import Weakness
from safeeval_events.projections.episodes import EPISODES
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.rule_history import RULE_HISTORIES
from safeeval_events.projections.runs import RUNS, Run
from safeeval_events.projections.texts import TEXTS
from safeeval_events.store import View

_HEAD_BYTES = 20_000
_STAMP = re.compile(r'<meta name="safeeval-report" content="([^"]*)">')
_JSON_FIELD = r'^  "{}": ("(?:[^"\\]|\\.)*")'
_ENDINGS = {
    "recovered": "the app recovered",
    "accepted": "a person accepted the version",
    "superseded": "its questions were taken out",
}
_GONE = "the app was no longer tested"
STAMPED = ("model", "regulation", "as_of")


class Changes(Record):
    """What happened between an earlier time and this report."""

    since: datetime
    since_report: bool
    """False where no earlier report was named, and `since` is the last test of the version before."""
    lines: tuple[str, ...]


def time_of_report(file: Path, model: str, regulation: str) -> datetime | None:
    """None unless it is an HTML or JSON report on this model and regulation."""
    with suppress(OSError, ValueError, InputError, LookupError, TypeError), file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES).decode(errors="ignore")
        if stamp := _STAMP.search(head):
            about = json.loads(unescape(stamp[1]))
        else:
            about = {
                name: json.loads(re.findall(_JSON_FIELD.format(name), head, re.M)[0]) for name in STAMPED
            }
        if (about["model"], about["regulation"]) == (model, regulation):
            return parse_time(str(about["as_of"]), "--since", end_of_day=True)
    return None


def changes_of(
    view: View,
    evaluation: Evaluation,
    since: datetime | None,
    anchor: Rate | None,
    weaknesses: Sequence[Weakness],
    overridden: Sequence[datetime],
) -> Changes | None:
    """None for a first version, when no earlier report is named."""
    newest_first = partial(scan, view, RUNS, evaluation.scope, descending=True)
    runs = (run for _, run in newest_first())
    before = next(
        (r for r in runs if (r.finished <= since if since else r.revision != evaluation.revision)), None
    )
    if (then := since or (before.finished if before else None)) is None:
        return None
    later = takewhile(lambda run: run != before, (run for _, run in newest_first()))
    versions = {run.model_version for run in later}
    lines = list(_of_the_model(evaluation, before, anchor))
    if before and before.revision != evaluation.revision:
        lines += _of_the_weaknesses(weaknesses, versions - {before.model_version})
    lines += _of_the_log(view, evaluation, then)
    if people := sum(time > then for time in overridden):
        lines.append(f"People decided {count(people, 'verdict')} in place of the judge.")
    return Changes(since=then, since_report=since is not None, lines=tuple(dict.fromkeys(lines)))


def _of_the_model(evaluation: Evaluation, before: Run | None, anchor: Rate | None) -> Iterator[str]:
    if before is None:
        yield "It had no result then."
        return
    if before.model_version != evaluation.model_version:
        yield f"Version {evaluation.model_version} took the place of version {before.model_version}."
    elif before.revision != evaluation.revision:
        yield "Its instructions or settings changed, under the same version."
    if (
        anchor
        and anchor.complete
        and before.tally.is_complete
        and (anchor.rate != before.tally.rate or anchor.evaluation != before.evaluation)
    ):
        was, now = percent(before.tally.rate), percent(anchor.rate)
        moved = f"stayed at {now}" if was == now else f"went from {was} to {now}"
        yield f"The share of fixed questions passed {moved}."


def _of_the_weaknesses(weaknesses: Sequence[Weakness], later_versions: Container[str]) -> Iterator[str]:
    for each in weaknesses:
        if each.state == "new" or (each.state == "still_there" and each.since in later_versions):
            yield f"New weakness: {each.title.rstrip('.')}."
        elif each.state == "fixed":
            yield f"Fixed: {each.title.rstrip('.')}."


def _of_the_log(view: View, evaluation: Evaluation, since: datetime) -> Iterator[str]:
    for each in view.rows(EPISODES, evaluation.scope).values():
        if each.opened > since:
            about = "it fails a must-pass question" if each.latest.must_pass else "it had got worse"
            yield f"An alert that {about} opened on {moment(each.opened)}."
        if each.closed and each.ending and each.closed > since:
            yield f"An alert closed on {moment(each.closed)}: {_ENDINGS.get(each.ending.why, _GONE)}."
    for text in view.rows(TEXTS, evaluation.regulation).values():
        if text.since > since and text.number > 1:
            clauses = ", ".join(
                f"{count(number, 'clause')} {kind}" for kind, number in text.changes.items() if number
            )
            yield f"The regulation was amended on {moment(text.since)}{f': {clauses}' if clauses else ''}."
    histories = view.rows(RULE_HISTORIES, evaluation.regulation).values()
    acts = {each for history in histories for each in history.events if each.by and each.time > since}
    if changed := sum(each.act != "approved" for each in acts):
        yield f"People made {count(changed, 'change')} to the rules."
