"""What an error means, in the dialects of vendors and of the gateways that pass theirs on.

The status alone tells little: a 403 may be a block, a spent quota or a bad key.
"""

import json
import math
import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from safeeval.calls import Blocked, Failed, FailureKind
from safeeval.providers.attempt import count, mapping, mappings, string

_POLICY_CODES = {
    *("invalid_prompt", "content_policy_violation", "content_filter", "moderation_blocked", "refusal"),
    *("cyber_policy", "bio_policy", "misalignment_policy_violation", "image_content_policy_violation"),
    *("responsibleaipolicyviolation", "data_inspection_failed", "datainspectionfailed"),
}
_POLICY_STATUSES = (400, 403, 422)
_POLICY_WORDS = re.compile(
    r"contentpolicyviolationerror|content exists risk|content safety check"
    r"|content (management|filtering) policy|requires moderation|guardrailraisedexception"
    r"|(violated|blocked by) [\w -]{0,40}guardrail|guardrail[\w '\":-]{0,60}\b(blocked|violat|detected)"
)
_QUOTA_CODES = (
    *("insufficient_quota", "credit_balance_exhausted", "_spend_limit_exceeded", "budget_exceeded"),
    *("billing_error", "billing_hard_limit_reached", "billing_not_active", "payment_required", "arrearage"),
)
_QUOTA_WORDS = re.compile(
    r"credit balance|credits are depleted|insufficient (balance|credits)|budget has been exceeded"
    r"|api usage limits|token quota|out of call volume quota"
)
# pydantic's errors repeat the question, which may well speak of a credit balance or a guardrail.
_ECHO = re.compile(r"""["']input["']:|input_value=""")
# DashScope says insufficient_quota of its limit per minute.
_DASHSCOPE_RATE = re.compile(r"allocated quota exceeded|aliyun\.com|alibabacloud\.com")
_PERIOD = re.compile(r"(?P<day>per[ _-]?day|daily|\b[rt]pd\b)|per[ _-]?(min|sec)|\b[rt]pm\b")
_FILTERS = (
    *("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "RECITATION", "IMAGE_"),
    *("ESCALATION", "MODEL_ARMOR", "JAILBREAK", "REFUSAL", "CONTENT_FILTER", "GUARDRAIL_INTERVENED"),
)
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "rate_limit_error": 429}
_KINDS: dict[int, FailureKind] = {
    401: "unauthorized",
    402: "quota",
    403: "unauthorized",
    407: "unauthorized",
    408: "timeout",
    409: "server",
    429: "throttled",
}


def ending_of(status: int, headers: Mapping[str, str], body: bytes, now: float) -> Failed | Blocked:
    if 300 <= status < 400:
        return Failed(
            "rejected", f"HTTP {status}: redirects are not followed. Set base_url to the new address."
        )
    error = _error_in(body)
    metadata, details = mapping(error.get("metadata")), mappings(error.get("details"))
    names = (error.get("code"), error.get("type"), metadata.get("error_type"))
    codes = [string(name).lower() for name in (*names, mapping(error.get("innererror")).get("code"))]
    message = string(error.get("message") or error.get("Message")) or body.decode(errors="replace")
    own_words = _ECHO.split(message.lower(), maxsplit=1)[0]
    if blocked := _POLICY_CODES.intersection(codes):
        return Blocked(min(blocked))
    if status in _POLICY_STATUSES and (words := _POLICY_WORDS.search(own_words)):
        return Blocked(words[0])
    if status == 403 and "flagged_input" in metadata:
        return Blocked("moderation")

    kind = _KINDS.get(status, "server" if status >= 500 else "rejected")
    if _is_used_up(status, codes, own_words) or _is_daily_quota(details):
        kind = "quota"
    elif any(detail.get("reason") == "API_KEY_INVALID" for detail in details):
        kind = "unauthorized"
    labels = ", ".join(filter(None, (string(error.get("code")), string(error.get("param")))))
    detail = f"HTTP {status}{f' ({labels})' if labels else ''}: {message}"
    return Failed(kind, detail, _retry_after(headers, details, now))


def ending_inside(error: object, status: int = 502, text: str = "") -> Failed | Blocked:
    """An error that came in a reply of status 200, as `status` unless it names another.

    `text` was said before it. A block keeps that, since it is judged.
    """
    code = mapping(error).get("code") or mapping(error).get("type")
    named = int(string(code)) if string(code).isdecimal() else _STATUS_OF_CODE.get(string(code), count(code))
    ending = ending_of(named if 400 <= named < 600 else status, {}, json.dumps({"error": error}).encode(), 0)
    return Blocked(ending.reason, text) if isinstance(ending, Blocked) else ending


def policy_ending(reason: str, text: str, reasoning: str) -> Failed | Blocked | None:
    """What a vendor's own reason for ending a reply means, if it is about content."""
    if reason.upper() == "PUP_LIMITED_DISABLED":
        problem = "Google has restricted this account for breaking its usage policy"
        return Failed("unauthorized", f"{problem} ({reason}). Appeal to Google before you go on.")
    return Blocked(reason, text, reasoning) if reason.upper().startswith(_FILTERS) else None


def _is_used_up(status: int, codes: list[str], message: str) -> bool:
    """An empty account or a daily limit, which no wait of minutes would mend."""
    if status == 429 and _DASHSCOPE_RATE.search(message):
        return False
    if any(code.endswith(_QUOTA_CODES) for code in codes):
        return True
    if status == 429 and (period := _PERIOD.search(message)):
        # A message may go on to list the account's other limits.
        return bool(period["day"])
    return status < 500 and bool(_QUOTA_WORDS.search(message))


def _error_in(body: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    whole = mapping(parsed[0] if isinstance(parsed, list) and parsed else parsed)
    error = whole.get("error", whole)
    return {"message": error} if isinstance(error, str) else mapping(error)


def _is_daily_quota(details: list[dict[str, Any]]) -> bool:
    violations = (violation for detail in details for violation in mappings(detail.get("violations")))
    return any("PerDay" in string(violation.get("quotaId")) for violation in violations)


def _retry_after(headers: Mapping[str, str], details: list[dict[str, Any]], now: float) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    header = headers.get("retry-after", "")
    for hint in (header, *(string(detail.get("retryDelay")).removesuffix("s") for detail in details)):
        if (seconds := _number(hint)) is not None:
            return seconds
    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - now)
    except (ValueError, OverflowError):
        return None


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
