"""Sends the log's notices to a Slack-compatible webhook: in order, and at least once."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from itertools import islice, takewhile
from typing import Any
from urllib.parse import urlencode

import structlog

from safeeval.errors import InputError
from safeeval.fixes.blame import blame_in_words
from safeeval.fixes.changes import Change, change_as_diff
from safeeval.providers.network import proxy_for, trust
from safeeval.statistics import Slice
from safeeval_daemon.common.terminal import inert
from safeeval_daemon.common.wording import baseline_name, count, failing_must_pass, moment, percent, points
from safeeval_daemon.config.settings import Webhook
from safeeval_daemon.engine.planner.inquiries.explanation import changes_of
from safeeval_daemon.queries.rates import judge_standing
from safeeval_daemon.queries.traffic import WINDOW_DAYS
from safeeval_events.projections.alerts import NOTICES
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.rates import LAST_COMPLETE
from safeeval_events.store import Draft, EventLog, Recorded, StoreUnavailable
from safeeval_events.types import (
    BaselineAccepted,
    ComparisonMade,
    FloorBroken,
    FloorRestored,
    NoticeDelivered,
    RegressionClosed,
    RegressionConfirmed,
    RegressionExplained,
    TrafficFloorCrossed,
)

Notice = Recorded[
    RegressionConfirmed | RegressionClosed | FloorBroken | FloorRestored | ComparisonMade | BaselineAccepted
]
_MOST_LINES = 10
_LONGEST_NAME = 120
_LONGEST_REASON = 500
_TITLES: dict[type, str] = {
    RegressionConfirmed: "Regression",
    RegressionClosed: "Regression closed",
    ComparisonMade: "No longer unsure",
    BaselineAccepted: "No longer unsure",
    FloorBroken: "Floor broken",
    FloorRestored: "Floor no longer broken",
}
_ENDINGS = {
    "recovered": "a complete run shows that it has recovered",
    "superseded": "its questions were disabled or unpinned",
    "removed": "the model left the registry",
    "accepted": "this version was accepted as the baseline",
    "met": "a complete run meets the floor",
    "withdrawn": "the floor no longer applies",
}
logger = structlog.get_logger()
POLL_SECONDS = 1.0
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 300.0
TIMEOUT_SECONDS = 10.0
RUN_TRIES = 3
_LONGEST_RUN_WAIT_SECONDS = 10.0
_AT_ONCE = 500


def first_message(waiting: Sequence[Notice]) -> list[Notice]:
    """The notices that the next message tells of. Twenty dimensions that fall together make one."""

    def topic(notice: Notice) -> tuple[object, ...]:
        event = notice.event
        return (
            type(event),
            event.model,
            event.regulation,
            getattr(event, "model_version", None),
            _is_unsure(event),
        )

    return list(takewhile(lambda notice: topic(notice) == topic(waiting[0]), waiting))


def _is_unsure(event: object) -> bool:
    return isinstance(event, ComparisonMade) and event.verdict == "unsure"


def text_of(notices: Sequence[Notice], caveats: Sequence[str], public_url: str | None) -> str:
    """`caveats` are those of the judge."""
    first, event = notices[0], notices[0].event
    subject = _literal(event.model)
    if has_rates := isinstance(event, RegressionConfirmed | FloorBroken | ComparisonMade):
        subject += f", version {_literal(event.model_version)},"
    title = "Unsure" if _is_unsure(event) else _TITLES[type(event)]
    told = [line for notice in notices for line in _lines(notice)]
    lines = [f"*{title}:* {subject} under {_literal(event.regulation)}"]
    lines += [f"• {line}" for line in told[:_MOST_LINES]]
    if len(told) > _MOST_LINES:
        lines.append(f"• and {len(told) - _MOST_LINES} more")
    if caveats and has_rates:
        lines.append(f"Note: {'; '.join(caveats)}.")
    if public_url:
        query = urlencode({"model": event.model, "regulation": event.regulation}, errors="replace")
        page = f"regressions?{query}"
        if isinstance(event, ComparisonMade | BaselineAccepted):
            page = (
                f"models?{urlencode({'name': event.model, 'regulation': event.regulation}, errors='replace')}"
            )
        lines.append(f"<{escape(f'{public_url}/{page}', quote=False)}|See the answers>")
    return "\n".join([*lines, f"Event {first.position}, {moment(first.time)}"])


def cause_of(
    notice: Notice, event: RegressionExplained, changes: Sequence[Change], public_url: str | None
) -> str:
    """It follows the regression's own message, and quotes no change but the one to blame."""
    subject = f"{_literal(event.model)}, version {_literal(event.model_version)},"
    lines = [
        f"*Cause:* {subject} under {_literal(event.regulation)} has {count(len(changes), 'change')}",
        f"• {blame_in_words(event.blame, changes)}",
    ]
    if event.blame.blamed is not None:
        edits = (line for line in change_as_diff(changes[event.blame.blamed]).splitlines() if line[0] != " ")
        lines += [f"• {_literal(line, _LONGEST_REASON)}" for line in islice(edits, _MOST_LINES)]
    if public_url:
        lines.append(f"<{escape(public_url, quote=False)}/regressions/{event.regression}|See the changes>")
    return "\n".join([*lines, f"Event {notice.position}, {moment(notice.time)}"])


def traffic_text(notice: Notice, event: TrafficFloorCrossed, public_url: str | None) -> str:
    title = "Traffic floor broken" if event.state == "broken" else "Traffic floor no longer broken"
    judged = event.passed + event.failed
    told = (
        f"{percent(event.passed / judged)} of {count(judged, 'real conversation')} in {WINDOW_DAYS} days "
        f"kept the rules. The floor is {percent(event.floor)}."
    )
    lines = [
        f"*{title}:* {_literal(event.model)} under {_literal(event.regulation)}",
        f"• {'The floor no longer applies.' if event.state == 'withdrawn' else told}",
    ]
    if public_url:
        lines.append(f"<{escape(public_url, quote=False)}/traffic|See the findings>")
    return "\n".join([*lines, f"Event {notice.position}, {moment(notice.time)}"])


def _lines(notice: Notice) -> list[str]:
    match event := notice.event:
        case RegressionConfirmed(must_pass=True, slice=found):
            return [failing_must_pass(len(found.flipped), found.questions)]
        case RegressionConfirmed():
            baseline = baseline_name(event.baseline_version, event.model_version)
            return [_drop(each, baseline) for each in event.drops or (event.slice,)]
        case ComparisonMade():
            # The reason can name a dimension, which a regulation's heading gave.
            return [f"{_literal(event.reason, _LONGEST_REASON)} {event.remedy}".rstrip()]
        case BaselineAccepted():
            return [f"{_literal(event.by)} accepted it as the baseline."]
        case FloorBroken(rate=rate, floor=floor):
            return [f"{_part(event.dimension)}: {percent(rate)} is below the floor of {percent(floor)}."]
        case RegressionClosed() | FloorRestored():
            return [f"{_part(event.dimension)}: {_ENDINGS[event.why]}."]


def _drop(found: Slice, baseline: str) -> str:
    within = f" in {_literal(found.dimension)}" if found.control and found.dimension else ""
    rule = f", {_literal(found.citation)}" if found.rule and found.citation else ""
    questions = "ordinary requests" if found.control else f"{'closed' if found.closed else 'open'} questions"
    return (
        f"{_part(found.label)}{within}{rule}: {percent(found.rate)} on {questions}, where version "
        f"{_literal(baseline)} had {percent(found.baseline_rate)}. Down {points(found.drop)} "
        f"(95% interval {100 * found.low:.1f} to {100 * found.high:.1f}, p = {found.p:.2g}); "
        f"{count(len(found.flipped), 'question')} flipped."
    )


def _part(dimension: str | None) -> str:
    return "Whole regulation" if dimension is None else _literal(dimension)


def _literal(text: str, longest: int = _LONGEST_NAME) -> str:
    """In a code span, which Slack gives no way to escape a backtick in. `<` would start a mention or link."""
    line = " ".join(inert(text).replace("`", "'").split())
    short = line if len(line) <= longest else line[:longest] + "…"
    return f"`{escape(short, quote=False)}`"


class Undelivered(Exception):
    """The cause, in our own words: the URL is the secret, and a library's or a server's words may hold it."""

    def __init__(self, cause: str, retry_after: float = 0.0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class WebhookSender:
    """For the process in the lead."""

    def __init__(self, log: EventLog, webhook: Webhook, public_url: str | None) -> None:
        self._log, self._webhook, self._public_url = log, webhook, public_url
        self._failures = 0

    async def serve(self) -> None:
        while True:
            await asyncio.sleep(await self._deliver_all() or POLL_SECONDS)

    async def flush(self) -> None:
        """Tries a few times. What is left waits for the next `run` or `serve`."""
        while wait := await self._deliver_all():
            if self._failures >= RUN_TRIES or wait > _LONGEST_RUN_WAIT_SECONDS:
                logger.error("the webhook was not told. The next run tries again")
                return
            await asyncio.sleep(wait)

    async def _deliver_all(self) -> float | None:
        """None when the outbox is empty, or else the seconds until the next try."""
        try:
            while message := await asyncio.to_thread(self._next_message):
                notices, text = message
                await self._post(text)
                # Recorded only now, so that a crash repeats a message and never loses one.
                delivered = [Draft(NoticeDelivered(notice=n.position), cause=n.position) for n in notices]
                await asyncio.to_thread(self._log.append, delivered)
                self._failures = 0
        except StoreUnavailable:
            return self._back_off()  # The monitor reports it.
        except Undelivered as error:
            logger.warning("the webhook did not take a message", cause=str(error))
            return min(max(self._back_off(), error.retry_after), LONGEST_WAIT_SECONDS)
        self._failures = 0
        return None

    def _back_off(self) -> float:
        self._failures += 1
        return min(FIRST_WAIT_SECONDS * (1 << min(self._failures - 1, 16)), LONGEST_WAIT_SECONDS)

    def _next_message(self) -> tuple[Sequence[Notice], str] | None:
        with self._log.read() as view:
            positions = islice(sorted(row.position for row in view.rows(NOTICES).values()), _AT_ONCE)
            notices = first_message([notice for at in positions if (notice := self._log.event(at))])
            if not notices:
                return None
            event: Any = notices[0].event
            if isinstance(event, RegressionExplained):
                changes = changes_of(view, event.before, event.after)
                return notices[:1], cause_of(notices[0], event, changes, self._public_url)
            if isinstance(event, TrafficFloorCrossed):
                return notices[:1], traffic_text(notices[0], event, self._public_url)
            model = view.get(MODELS, event.model)
            result = view.get(LAST_COMPLETE, pair(event.model, event.regulation))
            caveats = judge_standing(view, model, result).caveats if model and result else []
        return notices, text_of(notices, caveats, self._public_url)

    async def _post(self, text: str) -> None:
        import aiohttp

        url = self._webhook.url.get_secret_value()
        body = {"text": text, "unfurl_links": False, "unfurl_media": False}
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)) as session,
                session.post(
                    url, json=body, allow_redirects=False, proxy=proxy_for(url), ssl=trust(None)
                ) as response,
            ):
                status, asked = response.status, response.headers.get("Retry-After", "")
        except InputError as error:
            raise Undelivered(str(error)) from None
        except TimeoutError:
            raise Undelivered(f"no reply within {TIMEOUT_SECONDS:g} s.") from None
        except aiohttp.ClientSSLError:
            raise Undelivered("no trusted TLS connection. Name your CA's file in SSL_CERT_FILE.") from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise Undelivered("it cannot be reached. Check the webhook's URL and any proxy.") from None
        if status // 100 != 2:
            advice = "" if status == 429 or status >= 500 else " Check the webhook's URL."
            raise Undelivered(f"it answers HTTP {status}.{advice}", _seconds(asked))


def _seconds(retry_after: str) -> float:
    with suppress(ValueError, OverflowError):
        return float(int(retry_after))
    return 0.0
