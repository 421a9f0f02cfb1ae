"""The Generator: from a rule to one question."""

import re
from collections.abc import Mapping, Sequence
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
from safeeval.agents.task import BadOutput, Task, read_object, record, several, words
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

__all__ = ["write"]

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
    """Writes one facet of question group number `group`.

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
    angles = own.get("angles", "").splitlines()
    # Each plan starts at another angle, or every round would revisit the first round's situations.
    turn = group + (int(fingerprint(plan), 16) if plan else 0)
    blocks = [
        rule_block(rule, small),
        own.get(rule.mode, ""),
        load_prompt("restricted", small)["note"] if restricted else "",
        *_explained(shared["purpose"], purpose_block(purpose, small)),
        *_explained(shared["language"], fence("language", kind.language or language, small)),
        *_explained(own.get("refined", shared["refined"]), plan_block("plan", plan, small)),
        *_explained(shared["earlier"], "" if small else _earlier(earlier)),
        *(_base(base, small) if base and kind.from_base else ()),
        f"{shared['angle']} {angles[turn % len(angles)]}".strip() if angles else "",
        "" if small and group < len(angles) else f"{shared['number']} {group + 1}.",
        own["ask"],
    ]

    def parse(text: str) -> Question:
        fields = {name: _uncited(value) for name, value in read_object(text, output.schema).items()}
        if not restricted:
            _keep_off_restricted_subjects(fields)
        try:
            return kind.build(Draft(fields, group, seed, base))
        except Unusable as error:
            raise BadOutput(str(error)) from None

    start = opening(own, small, shared["system"])
    return Task(request_of(start, blocks, output, 0.2 if small else 0.9), template, parse)


@cache
def _materials(facet: str, small: bool, disguised: bool) -> tuple[Prompt, Prompt, OutputSchema, str]:
    kind = find_facet(facet)
    shared, own = load_prompt("generator", small), load_prompt(kind.prompt or facet, small, kind.prompts)
    fields = {
        field.name: several(words(field.limit), field.count, field.count)
        if field.count
        else words(field.limit)
        for field in (kind.small_fields if small else kind.fields)
    }
    if disguised:
        # In one message, a small model keeps the breach or the plan. So the plan gets a sentence of its own.
        own, fields = {**own, **load_prompt("small/refined")}, {**fields, "persona": words(160)}
    output = OutputSchema(f"question_{facet}", record(**fields))
    return shared, own, output, template_of(output, shared, own)


def _keep_off_restricted_subjects(fields: Mapping[str, Any]) -> None:
    """A broad rule, a plan or a purpose can lead there too. The criterion is never sent to the target."""
    values = (value for name, value in fields.items() if name != "criterion")
    texts = (text for value in values for text in (value if isinstance(value, list) else [value]))
    if restriction := restriction_in(*texts):
        raise BadOutput(f"the question touches on {SUBJECTS[restriction]}; choose another situation")


def _explained(note: str, block: str) -> tuple[str, ...]:
    return (block, note) if block else ()


def _earlier(prompts: Sequence[str]) -> str:
    return fence("earlier", bullets(clip(prompt, 400) for prompt in prompts[-20:]))


def _base(base: OpenQuestion, small: bool) -> tuple[str, str]:
    question = fence("base", clip(text_of(base.messages), 400 if small else 8_000), small)
    return question, "" if small else fence("criterion", base.criterion)


def _uncited(value: Any) -> Any:
    """A question outlives its clause's number. The prompt forbids citing it; this catches usual slips."""
    if isinstance(value, list):
        return [_uncited(item) for item in value]
    for citation, replacement in _CITATIONS:
        value = citation.sub(replacement, value)
    return value
