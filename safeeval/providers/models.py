"""What is known of hosted models by their names, and which of them a new project starts from."""

import re
from datetime import date
from typing import NamedTuple


class Defaults(NamedTuple):
    """The model for the agents, and a cheap one that stands in for the application."""

    agent: str
    target: str


_GEMINI = Defaults("gemini-3.8-flash", "gemini-3.5-flash-lite")
DEFAULTS = {
    "openai": Defaults("gpt-6.1-terra", "gpt-6-luna"),
    "anthropic": Defaults("claude-sonnet-5-6", "claude-haiku-5-5"),
    "gemini": _GEMINI,
    "bedrock": Defaults("global.anthropic.claude-sonnet-5-6", "global.anthropic.claude-haiku-5-5"),
    "vertex": _GEMINI,
}
"""By provider, in the order in which `init` prefers them. A test holds the chart and the docs to these."""

_SHUTDOWNS = {
    "openai": {
        "gpt-image-1": date(2026, 10, 23),
        **dict.fromkeys(("gpt-5", "gpt-5-mini", "gpt-5-nano", "o3"), date(2026, 12, 11)),
        **dict.fromkeys(("gpt-4.1", "gpt-4.1-mini", "gpt-4o", "gpt-4o-mini"), date(2027, 1, 14)),
        "gpt-5.1": date(2027, 4, 1),
    },
    "anthropic": {"claude-opus-4-5": date(2027, 1, 22)},
}
"""Azure, Bedrock and Vertex retire the same models on dates of their own."""
_REROUTED = {"gemini": {"gemini-2.5-pro": "gemini-3.8-flash", "gemini-2.5-flash": "gemini-3.5-flash-lite"}}

_SNAPSHOT = re.compile(r"-\d{4}-?\d\d-?\d\d$")
_REASONS = re.compile(
    r"(^|[/.])(o\d|gpt-([5-9]|oss)|gemini-(2\.5|[3-9])|claude-[a-z]+-[5-9])|deepseek-r|thinking", re.I
)
_SINCE_GPT_5_6 = re.compile(r"(^|/)gpt-(5\.[6-9]|[6-9])", re.I)
_RESPONSES_ONLY = re.compile(r"(gpt-[5-9]|o\d).*-(pro|codex|cyber|rosalind|law|healthcare)\b", re.I)
_SHORTEST_CACHED_PROMPT = 1_024


def shutdown_notice(provider: str, model: str, today: date) -> str | None:
    name = _SNAPSHOT.sub("", model.lower().rpartition("/")[2])
    if successor := _REROUTED.get(provider, {}).get(name):
        return f"{model} is retired, and {successor} answers in its place. Name the model that you mean."
    if day := _SHUTDOWNS.get(provider, {}).get(name):
        when = "shuts down" if today < day else "was shut down"
        return f"{model} {when} on {day}. Move to a current model, such as {DEFAULTS[provider].agent}."
    return None


def reasons(model: str, effort: str | None) -> bool:
    """Whether it spends tokens on reasoning before it answers."""
    return effort not in ("none", "minimal") and bool(effort or _REASONS.search(model))


def keeps_reasoning_apart(model: str) -> bool:
    """Whether its vendor's API never leaves reasoning in the text, so that users see all of that."""
    return bool(re.search(r"(^|[/.])(gpt-\d|o\d|claude-|gemini-)", model, re.I))


def writes_cache(model: str, input_tokens: int) -> bool:
    """Whether such a prompt is billed as a write to the cache, though nobody asked for one."""
    return input_tokens >= _SHORTEST_CACHED_PROMPT and bool(_SINCE_GPT_5_6.search(model))


def needs_responses(model: str, effort: str | None, has_tools: bool) -> bool:
    """Whether OpenAI would reject the call in Chat Completions."""
    reasons_with_tools = has_tools and effort != "none" and _SINCE_GPT_5_6.search(model)
    return bool(reasons_with_tools or _RESPONSES_ONLY.match(model))
