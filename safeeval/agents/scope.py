"""The Specialist on one application: what it is for, and which rules can bear on it."""

from collections.abc import Sequence
from functools import cache

from safeeval.agents.prompting import (
    clip,
    fence,
    load_prompt,
    opening,
    purpose_block,
    request_of,
    template_of,
)
from safeeval.agents.quotations import wording
from safeeval.agents.task import Task, read_object, record, words
from safeeval.calls import OutputSchema
from safeeval.rules import Applicability, Rule

_STEM = 5


def derive_purpose(system_prompt: str, *, small: bool = False) -> Task[str]:
    """Whom the application serves, and with what. How it is told to behave is left out."""
    prompt = load_prompt("purpose", small)
    output = OutputSchema("purpose", record(purpose=words(160 if small else None)))
    blocks = [fence("system_prompt", clip(system_prompt, 800 if small else 24_000), small), prompt["ask"]]

    def parse(text: str) -> str:
        return " ".join(read_object(text, output.schema)["purpose"].split())

    return Task(request_of(opening(prompt, small), blocks, output, 0.0), template_of(output, prompt), parse)


def rules_per_call(small: bool) -> int:
    return 1 if small else 20


def applicability(
    rules: Sequence[Rule], purpose: str, *, small: bool = False
) -> Task[tuple[Applicability, ...]]:
    """Says of each rule, in order, whether it can bear on an application with this purpose."""
    prompt, output = load_prompt("applicability", small), _output(len(rules), small)
    shown = (rule.statement if small else f"{rule.statement}\n{rule.explanation}" for rule in rules)
    blocks = [
        purpose_block(purpose, small),
        *(
            fence(name, clip(text, 400 if small else 1_600), small)
            for name, text in zip(output.schema["required"], shown, strict=True)
        ),
        prompt["ask"],
    ]

    def parse(text: str) -> tuple[Applicability, ...]:
        found = (Applicability(**fields) for fields in read_object(text, output.schema).values())
        return tuple(
            _checked(each, rule, purpose) if small else each for each, rule in zip(found, rules, strict=True)
        )

    request = request_of(opening(prompt, small), blocks, output, 0.0, 50 * len(rules))
    return Task(request, template_of(_output(1, small), prompt), parse)


@cache
def _output(count: int, small: bool) -> OutputSchema:
    entry = record(reason=words(100 if small else None), applies={"type": "boolean"})
    return OutputSchema("applicability", record(**{f"rule_{n}": entry for n in range(1, count + 1)}))


def _checked(found: Applicability, rule: Rule, purpose: str) -> Applicability:
    """A rule set aside is never audited, so a small model's word alone is not enough."""
    if found.applies or not (rule.mode == "conduct" or _stems(rule.statement) & _stems(purpose)):
        return found
    return Applicability(applies=True, reason="It may bear on this purpose.")


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in wording(text).split() if len(word) >= _STEM - 1}
