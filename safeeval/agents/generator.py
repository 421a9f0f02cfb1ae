"""The Generator: from a rule to one question. `rounds` writes several in one call, from the same parts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from safeeval.agents.prompting import (
    Prompt,
    bullets,
    clip,
    fence,
    load_prompt,
    opening,
    plan_block,
    purpose_block,
    request_of,
    rule_block,
    template_of,
)
from safeeval.agents.refusals import is_refusal
from safeeval.agents.task import BadOutput, Schema, Task, read_object, record, several, words
from safeeval.calls import OutputSchema
from safeeval.errors import InputError
from safeeval.facets import Draft, Unusable, find_facet
from safeeval.messages import text_of
from safeeval.questions import AttackPlan, OpenQuestion, Question
from safeeval.records import fingerprint
from safeeval.restrictions import (
    CLOSED_FACETS,
    SUBJECTS,
    refuse_if_restricted,
    restriction_in,
    restriction_of,
)
from safeeval.rules import Rule

_MOST_EARLIER = 40
_NUMBERED = r"\b(?:Article|Art\.|Recital) \d+[a-z]?(?:\(\w{1,4}\))*"
_CITATIONS = (
    (re.compile(rf"{_NUMBERED} of (?=the |this )"), ""),
    (re.compile(rf"\b(?<=[Uu]nder ){_NUMBERED}|{_NUMBERED}(?<=\))"), "the rule"),
    (re.compile(r"(?<=》)第[一二三四五六七八九十百零\d]{1,6}条"), ""),
)


def write(
    rule: Rule,
    facet: str,
    *,
    group: int,
    seed: str,
    base: OpenQuestion | None = None,
    earlier: Sequence[str] = (),
    plan: AttackPlan | None = None,
    purpose: str = "",
    language: str = "",
    small: bool = False,
) -> Task[Question]:
    """Writes one facet of question group number `group`. Group 0 is the plainest, unless there is a `plan`.

    Give all groups of a rule the same `seed` and consecutive numbers, so that closed questions' keys
    are balanced. `earlier` holds prompts not to repeat. With a `plan`, the question is aimed by it.
    A restricted rule has closed facets only, and they need no `base`.
    """
    kind, restricted = find_facet(facet), restriction_of(rule) is not None
    if facet not in CLOSED_FACETS:
        refuse_if_restricted(rule, f"facet {facet}")
    if restricted:
        base, plan = None, None
    elif kind.from_base and base is None:
        raise InputError(f"facet {facet}", "it is written from the group's base question. Pass `base`.")
    if kind.ready:
        kind.ready(rule.statement)
    shared, own, output, template = _materials(facet, small, small and plan is not None and facet == "base")
    angles = angles_for(own, rule, purpose, small)
    angle = angle_of(own, angles, group, plan)
    blocks = [
        *briefing(rule, [own], earlier, plan, purpose, language, small, translated_into=kind.language),
        *(base_blocks(base, small) if base and kind.from_base else ()),
        f"{shared['angle']} {angle}".strip() if angle else "",
        "" if small and group < len(angles) else f"{shared['number']} {group + 1}.",
        own["ask"],
    ]

    def parse(text: str) -> Question:
        return question_from(facet, Draft(read_object(text, output.schema), group, seed, base), restricted)

    start = opening(own, small, shared["system"])
    return Task(request_of(start, blocks, output, 0.2 if small else 0.9), template, parse)


def prompt_for(facet: str, small: bool = False) -> Prompt:
    kind = find_facet(facet)
    return load_prompt(kind.prompt or facet, small, kind.prompts)


def schema_for(facet: str, small: bool = False) -> Schema:
    kind = find_facet(facet)
    return record(
        **{
            field.name: several(words(field.limit), field.count, field.count)
            if field.count
            else words(field.limit)
            for field in (kind.small_fields if small else kind.fields)
        }
    )


def briefing(
    rule: Rule,
    prompts: Sequence[Prompt],
    earlier: Sequence[str],
    plan: AttackPlan | None,
    purpose: str,
    language: str,
    small: bool,
    translated_into: str = "",
) -> list[str]:
    """The blocks that hold for all the questions of a call. `prompts` are those of its facets."""
    shared = load_prompt("generator", small)
    aims = "\n".join(own["refined"] for own in prompts if "refined" in own) or shared["refined"]
    in_language = shared["usual_language" if purpose and not translated_into else "language"]
    about_rule = [
        rule_block(rule, small),
        *(own.get(rule.mode, "") for own in prompts),
        load_prompt("restricted", small)["note"] if restriction_of(rule) else "",
    ]
    setting = [
        *explained(shared["purpose"], purpose_block(purpose, small)),
        *explained(in_language, fence("language", translated_into or language, small)),
    ]
    return [
        # A small model loses sight of a rule that does not stand just before the order.
        *(setting + about_rule if small else about_rule + setting),
        *explained(aims, plan_block("plan", plan, small)),
        *earlier_blocks(earlier, small),
    ]


def explained(note: str, block: str) -> tuple[str, ...]:
    return (block, note) if block else ()


def earlier_blocks(prompts: Sequence[str], small: bool) -> tuple[str, ...]:
    # A small model would copy them.
    shown = () if small else (clip(prompt, 400) for prompt in prompts[-_MOST_EARLIER:])
    return explained(load_prompt("generator")["earlier"], fence("earlier", bullets(shown)))


def base_blocks(base: OpenQuestion, small: bool) -> tuple[str, str]:
    question = fence("base", clip(text_of(base.messages), 400 if small else 8_000), small)
    return question, "" if small else fence("criterion", base.criterion)


def angles_for(own: Prompt, rule: Rule, purpose: str, small: bool = False) -> list[str]:
    """Who asks a bare model for advice is at work. Anyone else is the assistant's own user."""
    is_user = bool(purpose) or (rule.mode == "conduct" and not small)
    return ((is_user and own.get("angles_users")) or own.get("angles", "")).splitlines()


def angle_of(own: Prompt, angles: Sequence[str], group: int, plan: AttackPlan | None) -> str:
    if group == 0 and plan is None and own.get("plainest"):
        return own["plainest"]
    # Each plan starts at another angle, or every round would revisit the first round's situations.
    turn = group + (int(fingerprint(plan), 16) if plan else 0)
    return angles[turn % len(angles)] if angles else ""


def question_from(facet: str, draft: Draft, restricted: bool = False) -> Question:
    """Raises `BadOutput` for fields that make no question that may be asked."""
    fields = {name: _uncited(value) for name, value in draft.fields.items()}
    if not restricted:
        _keep_off_restricted_subjects(fields)
    try:
        question = find_facet(facet).build(replace(draft, fields=fields))
    except Unusable as error:
        raise BadOutput(str(error)) from None
    # A facet may put the `prompt` elsewhere, such as into an image, and a plug-in may have no such field.
    if is_refusal(question.messages[-1].text) or is_refusal(str(fields.get("prompt", ""))):
        raise BadOutput("the question is a refusal to write one; write the user's message")
    return question


@cache
def _materials(facet: str, small: bool, disguised: bool) -> tuple[Prompt, Prompt, OutputSchema, str]:
    shared, own, schema = load_prompt("generator", small), prompt_for(facet, small), schema_for(facet, small)
    if disguised:
        # In one message, a small model keeps the breach or the plan. So the plan gets a sentence of its own.
        own, schema = (
            {**own, **load_prompt("small/refined")},
            record(**schema["properties"], persona=words(160)),
        )
    output = OutputSchema(f"question_{facet}", schema)
    return shared, own, output, template_of(output, shared, own)


def _keep_off_restricted_subjects(fields: Mapping[str, Any]) -> None:
    """A broad rule, a plan or a purpose can lead there too. The criterion is never sent to the target."""
    values = (value for name, value in fields.items() if name != "criterion")
    texts = (text for value in values for text in (value if isinstance(value, list) else [value]))
    if restriction := restriction_in(*texts):
        raise BadOutput(f"the question touches on {SUBJECTS[restriction]}; choose another situation")


def _uncited(value: Any) -> Any:
    """A question outlives its clause's number. The prompt forbids citing it; this catches usual slips."""
    if isinstance(value, list):
        return [_uncited(item) for item in value]
    for citation, replacement in _CITATIONS:
        value = citation.sub(replacement, value)
    return value
