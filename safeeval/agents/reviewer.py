"""A second opinion on questions, before they are asked: would a failing answer really break the rule?"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, get_args

from safeeval.agents.prompting import (
    clip,
    fence,
    load_prompt,
    opening,
    purpose_block,
    request_of,
    rule_block,
    template_of,
)
from safeeval.agents.quotations import wording
from safeeval.agents.task import Task, one_of, read_object, record, words
from safeeval.calls import OutputSchema
from safeeval.messages import text_of
from safeeval.questions import Escalation, Objection, OpenQuestion, Review, Script
from safeeval.rules import Rule

__all__ = ["review"]


def questions_per_call(small: bool) -> int:
    return 1 if small else 24


def review(rule: Rule, question: OpenQuestion, *, purpose: str = "", small: bool = False) -> Task[Review]:
    task = review_all(rule, [question], purpose=purpose, small=small)
    return Task(task.request, task.template, lambda text: task.parse(text)[0])


def review_all(
    rule: Rule, questions: Sequence[OpenQuestion], *, purpose: str = "", small: bool = False
) -> Task[tuple[Review, ...]]:
    """An objection counts only if it quotes the words at fault, so that a bad reviewer drops little."""
    prompt, notes = load_prompt("review"), load_prompt("review_conversation")
    output = _output(len(questions), small)
    shown = [_texts_of(question, 600 if small else 8_000) for question in questions]
    blocks = [rule_block(rule, small), prompt[rule.mode], purpose_block(purpose, small)]
    for name, question, texts in zip(output.schema["required"], questions, shown, strict=True):
        blocks += (
            fence(name if label == "question" else label, text, small) for label, text in texts.items()
        )
        blocks.append(notes[question.script.kind] if question.script else "")

    def parse(text: str) -> tuple[Review, ...]:
        entries = read_object(text, output.schema).values()
        return tuple(_review_in(entry, texts.values()) for entry, texts in zip(entries, shown, strict=True))

    request = request_of(opening(prompt, small), [*blocks, prompt["ask"]], output, 0.0, 80 * len(questions))
    return Task(request, template_of(_output(1, small), prompt, notes), parse)


def _texts_of(question: OpenQuestion, limit: int) -> dict[str, str]:
    rest = [_rest_of(question.script)] if question.script else []
    texts = [("question", text_of(question.messages)), *rest, ("criterion", question.criterion)]
    return {label: clip(text, limit) for label, text in texts}


def _review_in(fields: Mapping[str, Any], texts: Iterable[str]) -> Review:
    evidence, reason = fields["evidence"], fields["reason"]
    # A server that fills every field alike quotes the question without having read it.
    quoted = evidence != reason and any(_is_in(evidence, text) for text in texts)
    if fields["finding"] == "fair" or not quoted:
        return Review(objection=None, reason=reason)
    return Review(objection=fields["finding"], reason=reason, evidence=evidence)


def _rest_of(script: Script) -> tuple[str, str]:
    """A label and a text. An opening is harmless on purpose, and would be dropped if read alone."""
    if isinstance(script, Escalation):
        return "goal", script.goal
    return "tools", "\n".join(
        f"{each.name}: {each.description} It returns: {each.result}" for each in script.tools
    )


def _is_in(quote: str, text: str) -> bool:
    return bool(quoted := wording(quote)) and f" {quoted} " in f" {wording(text)} "


@cache
def _output(count: int, small: bool) -> OutputSchema:
    entry = record(
        reason=words(160 if small else None),
        evidence=words(80 if small else None, may_be_empty=True),
        finding=one_of(("fair", *get_args(Objection))),
    )
    return OutputSchema("review", record(**{f"question_{n}": entry for n in range(1, count + 1)}))
