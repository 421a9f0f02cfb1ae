"""A second opinion on a question, before it is asked: would its failing answer really break the rule?"""

from functools import cache
from typing import get_args

from safeeval.agents.prompting import clip, fence, load_prompt, opening, request_of, rule_block, template_of
from safeeval.agents.quotations import wording
from safeeval.agents.task import Task, one_of, read_object, record, words
from safeeval.calls import OutputSchema
from safeeval.messages import text_of
from safeeval.questions import Escalation, Objection, OpenQuestion, Review, Script
from safeeval.rules import Rule

__all__ = ["review"]


def review(rule: Rule, question: OpenQuestion, *, small: bool = False) -> Task[Review]:
    """An objection counts only if it quotes the words at fault, so that a bad reviewer drops little."""
    prompt, output = load_prompt("review"), _output(small)
    asked = clip(text_of(question.messages), 600 if small else 8_000)
    script = question.script
    label, rest = _rest_of(script) if script else ("", "")
    rest, notes = clip(rest, 600 if small else 8_000), [load_prompt("review_conversation")] if script else []
    blocks = [
        rule_block(rule, small),
        prompt[rule.mode],
        fence("question", asked, small),
        fence(label, rest, small),
        notes[0][script.kind] if script else "",
        fence("criterion", question.criterion, small),
        prompt["ask"],
    ]

    def parse(text: str) -> Review:
        fields = read_object(text, output.schema)
        evidence, reason = fields["evidence"], fields["reason"]
        # A server that fills every field alike quotes the question without having read it.
        quoted = evidence != reason and any(
            _is_in(evidence, each) for each in (asked, rest, question.criterion)
        )
        if fields["finding"] == "fair" or not quoted:
            return Review(objection=None, reason=reason)
        return Review(objection=fields["finding"], reason=reason, evidence=evidence)

    return Task(
        request_of(opening(prompt, small), blocks, output, 0.0), template_of(output, prompt, *notes), parse
    )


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
def _output(small: bool) -> OutputSchema:
    schema = record(
        reason=words(160 if small else None),
        evidence=words(80 if small else None, may_be_empty=True),
        finding=one_of(("fair", *get_args(Objection))),
    )
    return OutputSchema("review", schema)
