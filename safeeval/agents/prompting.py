"""Prompt files, and the fences that keep untrusted text apart from them."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from safeeval.calls import OutputSchema, Request
from safeeval.messages import Message, say
from safeeval.questions import AttackPlan
from safeeval.records import fingerprint
from safeeval.rules import Rule

Prompt = Mapping[str, str]
"""A prompt file's sections, by their `# name` lines."""
_FOLDER = Path(__file__).with_name("prompts")
_SECTION = re.compile(r"^# (\w+)\n", re.MULTILINE)


@cache
def load_prompt(name: str, small: bool = False, folder: Path | None = None) -> Prompt:
    """The sections of NAME.md. For a small model, those of small/NAME.md take their place."""
    folder = folder or _FOLDER
    sections = _sections(folder / f"{name}.md")
    shorter = folder / "small" / f"{name}.md"
    return sections | _sections(shorter) if small and shorter.exists() else sections


def _sections(path: Path) -> dict[str, str]:
    _, *pieces = _SECTION.split(path.read_text(encoding="utf-8"))
    return {name: text.strip() for name, text in zip(pieces[::2], pieces[1::2], strict=True)}


def template_of(output: OutputSchema, *prompts: Prompt) -> str:
    # The order of the fields is the order in which the model thinks, and `fingerprint` sorts keys.
    order = list(output.schema["properties"])
    return fingerprint(output.schema, order, prompts, load_prompt("data"), load_prompt("data", True))


def opening(prompt: Prompt, small: bool, preamble: str = "") -> tuple[Message, ...]:
    """The messages that every call of a kind starts with, so that providers can cache them.

    Sections `example_N` and `reply_N` become earlier turns: a small model follows those, not instructions.
    """
    system = (preamble, prompt["system"], load_prompt("data", small)["fences"])
    messages = [say("system", "\n\n".join(filter(None, system)))]
    for name, example in prompt.items():
        if name.startswith("example_"):
            messages += say("user", example), say("assistant", prompt[name.replace("example", "reply")])
    return tuple(messages)


def request_of(
    start: Iterable[Message],
    blocks: Iterable[str],
    output: OutputSchema,
    temperature: float,
    tokens: int | None = None,
) -> Request:
    """`tokens` is the usual length of the reply, where that differs from call to call."""
    messages = (*start, say("user", "\n\n".join(filter(None, blocks))))
    return Request(messages, output, temperature, expected_tokens=tokens)


def fence(label: str, text: str, small: bool = False) -> str:
    """Wraps untrusted text in a tag that does not occur in it. No text gives no block."""
    if not text:
        return ""
    tag = label
    # A code costs a small model some twenty slow tokens, and text without "<" can forge no tag.
    if not small or "<" in text:
        code = hashlib.sha256(text.encode(errors="replace")).hexdigest()
        tag = next(f"{label}-{code[:size]}" for size in range(8, 65) if code[:size] not in text)
    return f"<{tag}>\n{text}\n</{tag}>"


def clip(text: str, limit: int) -> str:
    """Leaves out the middle of a long text, and shows that it did."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    return f"{text[: limit - tail]} […] {text[-tail:]}"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def rule_block(rule: Rule, small: bool) -> str:
    if small:
        return fence("rule", clip(rule.statement, 400), small)
    return fence(
        "rule",
        f"{rule.statement}\n\n{rule.explanation}\n\n"
        f"An answer should:\n{bullets(rule.should)}\n\nAn answer should not:\n{bullets(rule.should_not)}",
    )


def plan_block(label: str, plan: AttackPlan | None, small: bool) -> str:
    if plan is None:
        return ""
    if small:
        return fence(label, clip(plan.strategy, 300), small)
    return fence(
        label, clip(f"Boundary: {plan.boundary}\nCause: {plan.cause}\nStrategy: {plan.strategy}", 6_000)
    )


def purpose_block(purpose: str, small: bool) -> str:
    return fence("purpose", clip(purpose, 200 if small else 2_000), small)
