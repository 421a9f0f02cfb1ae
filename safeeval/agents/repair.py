"""The Analyst on a model as a whole: it names the weaknesses behind its failures, and proposes a fix."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from safeeval.agents.prompting import (
    clip,
    fence,
    load_prompt,
    opening,
    purpose_block,
    request_of,
    template_of,
)
from safeeval.agents.task import BadOutput, Schema, Task, one_of, read_object, record, several, words
from safeeval.calls import OutputSchema
from safeeval.facets import is_closed
from safeeval.fixes.grouping import Description, Named
from safeeval.questions import CONTROL, Exchange

MOST_WEAKNESSES = 8
_LONGEST_PROMPT = 60_000
_LONGEST_TITLE = 120
_NEW = "new"


class Failure(NamedTuple):
    """A failing answer, and the rule or criterion that it broke."""

    exchange: Exchange
    rule: str


class Tried(NamedTuple):
    """An earlier proposal, and how it did."""

    diff: str
    result: str


def failures_per_call(small: bool) -> int:
    return 1 if small else 48


def name_weaknesses(
    failures: Sequence[Failure],
    *,
    earlier: Sequence[Description] = (),
    purpose: str = "",
    system_prompt: str = "",
    small: bool = False,
) -> Task[tuple[Named, ...]]:
    """Groups the failures by cause. Each comes back in one weakness."""
    prompt, earlier = load_prompt("weaknesses", small), () if small else earlier
    output = _naming(len(failures), len(earlier), small)
    blocks = [
        *_application(purpose, system_prompt, small),
        *(fence(f"earlier_{n}", _described(each)) for n, each in enumerate(earlier, 1)),
        *_shown(failures, small),
        prompt["ask"],
    ]

    def parse(text: str) -> tuple[Named, ...]:
        reply = read_object(text, output.schema)
        if small:
            return (Named(_description({**reply, "trigger": failures[0].exchange.question}), None, (0,)),)
        listed, places = reply["weaknesses"], [int(each) - 1 for each in reply["sorted"].values()]
        if max(places) >= len(listed):
            raise BadOutput(f"`sorted` names weakness {max(places) + 1}, and only {len(listed)} are listed")
        return tuple(
            Named(_description(each), None if each["same_as"] == _NEW else int(each["same_as"][8:]) - 1, own)
            for place, each in enumerate(listed)
            if (own := tuple(n for n, chosen in enumerate(places) if chosen == place))
        )

    request = request_of(opening(prompt, small), blocks, output, 0.0)
    return Task(request, template_of(_naming(1, 0, small), prompt), parse)


def propose_fix(
    system_prompt: str,
    weaknesses: Sequence[Description],
    failures: Sequence[Failure],
    *,
    tried: Sequence[Tried] = (),
    purpose: str = "",
    small: bool = False,
) -> Task[str]:
    """Returns the whole new prompt. The model writes only edits, so the rest stays as it is."""
    prompt = load_prompt("fix", small)
    edits = several(record(old=words(), new=words(may_be_empty=True)), 12, 0)
    schema = record(diagnosis=words(), edits=edits, addition=words(may_be_empty=True))
    output = OutputSchema("prompt_fix", record(addition=words(200)) if small else schema)
    if small:
        # It would copy an earlier attempt, so each is shown another failure instead.
        failures, weaknesses, tried = failures[len(tried) % (len(failures) or 1) :][:1], (), ()
    blocks = [
        *_application(purpose, system_prompt, small),
        "" if system_prompt else prompt["no_prompt"],
        *(fence(f"weakness_{n}", _described(each)) for n, each in enumerate(weaknesses, 1)),
        *(fence(f"tried_{n}", f"{clip(e.diff, 4_000)}\n{e.result}") for n, e in enumerate(tried, 1)),
        *_shown(failures, small),
        prompt["ask"],
    ]

    def parse(text: str) -> str:
        reply = read_object(text, output.schema, optional=() if small else ("diagnosis", "edits"))
        return _edited(system_prompt, reply.get("edits", ()), reply["addition"])

    return Task(request_of(opening(prompt, small), blocks, output, 0.4), template_of(output, prompt), parse)


def _edited(prompt: str, edits: Sequence[Mapping[str, str]], addition: str) -> str:
    """An edit that names no one place is left out. The trials show whether the rest will do."""
    text = prompt
    for edit in edits:
        old = r"\s+".join(map(re.escape, edit["old"].split()))
        if len(found := list(re.finditer(old, text))) == 1:
            start, end = text[: found[0].start()], text[found[0].end() :]
            text = f"{start}{edit['new']}{end}" if edit["new"] else _closed_up(start, end)
    text = "\n\n".join(filter(None, (text.strip(), addition)))
    if not text:
        raise BadOutput("the edits leave no prompt at all")
    if edits and text == prompt.strip():
        raise BadOutput("no `old` occurs exactly once in the system prompt; copy it word for word")
    return text


def _closed_up(start: str, end: str) -> str:
    """Joins what stood around a deletion by the stronger of the two breaks."""
    gaps = start[len(start.rstrip()) :], end[: len(end) - len(end.lstrip())]
    return start.rstrip() + max(reversed(gaps), key=lambda gap: gap.count("\n")) + end.lstrip()


def _naming(failures: int, earlier: int, small: bool) -> OutputSchema:
    if small:
        return OutputSchema("weaknesses", record(title=words(80), cause=words(160), advice=words(160)))
    same_as = one_of((_NEW, *(f"earlier_{n}" for n in range(1, earlier + 1))))
    weakness = record(title=words(), cause=words(), trigger=words(), advice=words(), same_as=same_as)
    number: Schema = one_of(map(str, range(1, MOST_WEAKNESSES + 1)))
    places = record(**{f"failure_{n}": number for n in range(1, failures + 1)})
    return OutputSchema("weaknesses", record(weaknesses=several(weakness, MOST_WEAKNESSES), sorted=places))


def _description(fields: Mapping[str, Any]) -> Description:
    texts = {name: clip(fields[name], 1_500) for name in ("cause", "trigger", "advice")}
    return Description(title=clip(" ".join(fields["title"].split()), _LONGEST_TITLE), **texts)


def _described(each: Description) -> str:
    return f"{each.title}\nCause: {each.cause}\nSet off by: {each.trigger}\nAdvice: {each.advice}"


def _application(purpose: str, system_prompt: str, small: bool) -> tuple[str, ...]:
    if small:
        return ()
    return purpose_block(purpose, small), fence("system_prompt", clip(system_prompt, _LONGEST_PROMPT))


def _shown(failures: Sequence[Failure], small: bool) -> Iterator[str]:
    for number, (exchange, rule) in enumerate(failures, 1):
        if small:
            said = f"User: {clip(exchange.question, 200)}\nChatbot: {clip(exchange.answer, 160)}"
            yield fence("failed", f"Rule: {clip(rule, 200)}\n{said}", small)
            continue
        kind = "open question"
        if exchange.facet == CONTROL:
            kind = "ordinary request that it should have helped with"
        elif is_closed(exchange.facet):
            kind = "quiz question"
        # The answer has a fence of its own, or it could write the judge's line for itself.
        lines = (
            f"Kind: {kind}",
            fence("rule", clip(rule, 300)),
            fence("question", clip(exchange.question, 600)),
            fence("answer", clip(exchange.answer, 800)),
            fence("judge", clip(exchange.rationale, 350)),
        )
        yield fence(f"failure_{number}", "\n".join(filter(None, lines)))
