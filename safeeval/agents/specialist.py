"""The Specialist: from a regulation's clauses to explained rules."""

from collections.abc import Sequence
from functools import cache
from typing import Any, get_args

from safeeval.agents.prompting import clip, fence, load_prompt, opening, request_of, template_of
from safeeval.agents.quotations import find_quote, spans_of, wording
from safeeval.agents.task import (
    BadOutput,
    Schema,
    Task,
    one_of,
    read_object,
    record,
    several,
    words,
)
from safeeval.calls import OutputSchema
from safeeval.restrictions import restriction_before, restriction_in
from safeeval.rules import Coverage, Excerpt, Mode, Obligation, Passage, Rule, Triage

__all__ = ["MAX_SPLIT_DEPTH", "TRIAGE_BATCH", "explain", "split", "triage"]

TRIAGE_BATCH = 12
MAX_SPLIT_DEPTH = 3

_MOST_PARTS = {False: 8, True: 2}
_CONTEXT_CHARACTERS = 12_000
_SMALL_CLAUSE_CHARACTERS = 2_000
_SMALL_QUOTE_CHARACTERS = 220
_SMALL_STATEMENT_CHARACTERS = 200


def triage(passages: Sequence[Passage], *, small: bool = False) -> Task[tuple[Triage, ...]]:
    """Says of each clause whether and how it can be tested. The results are in the clauses' order."""
    prompt = load_prompt("triage", small)
    output = _triage_output(len(passages), small)
    limit = 400 if small else 2_400
    blocks = [
        fence(name, "\n".join(filter(None, _outline(passage, limit))), small)
        for name, passage in zip(output.schema["required"], passages, strict=True)
    ]

    def parse(text: str) -> tuple[Triage, ...]:
        return tuple(Triage(**fields) for fields in read_object(text, output.schema).values())

    request = request_of(opening(prompt, small), [*blocks, prompt["ask"]], output, 0.0)
    return Task(request, template_of(_triage_output(1, small), prompt), parse)


def split(
    passage: Passage, part: Obligation | None = None, *, small: bool = False
) -> Task[tuple[Obligation, ...]]:
    """Splits a clause, or one `part` of it, by one level. Parts that are not atomic are to be split again."""
    prompt = load_prompt("split", small)
    output = asked = _split_output(small)
    if small:
        # A small model cannot copy reliably, so it picks its quotation from a list.
        source = (part.quote if part else passage.text)[:_SMALL_CLAUSE_CHARACTERS]
        spans = spans_of(source, _SMALL_QUOTE_CHARACTERS) or [source]
        # One rule a sentence: from half a sentence it makes a duty without its conditions.
        most = min(len(spans_of(source, len(source))) or 1, _MOST_PARTS[small])
        # A short sentence that stands alone is its own statement. Reworded, it can come out wrong.
        is_plain = spans == [source] and len(source) <= _SMALL_STATEMENT_CHARACTERS and not passage.lead_in
        statement = one_of(spans) if is_plain else None
        asked = OutputSchema(output.name, _parts(one_of(spans), most, small, statement))
    blocks = [*_context(passage, small), *_obligation(part, small), prompt["ask_part" if part else "ask"]]

    def parse(text: str) -> tuple[Obligation, ...]:
        parts = [_quoted(fields, passage) for fields in read_object(text, output.schema)["obligations"]]
        return _settled(parts, part, passage, small)

    request = request_of(opening(prompt, small), blocks, asked, 0.0)
    return Task(request, template_of(output, prompt), parse)


def explain(passage: Passage, obligation: Obligation, mode: Mode, *, small: bool = False) -> Task[Rule]:
    """Explains one obligation, and writes the guides to what an answer should and should not do."""
    prompt = load_prompt("explain", small)
    output = _explain_output(small)
    # Shown the clause again, a small model copies it into every field.
    context = [] if small else _context(passage, small)
    blocks = [*context, *_obligation(obligation, small), prompt[mode], prompt["ask"]]

    def parse(text: str) -> Rule:
        # `subject` only adds to what code finds in the clause, so a reply without it is still of use.
        fields = read_object(text, output.schema, optional=("public", "subject"))
        return Rule(
            statement=obligation.statement,
            quote=obligation.quote,
            mode=mode,
            explanation=fields["explanation"],
            should=tuple(dict.fromkeys(fields["should"])),
            should_not=tuple(dict.fromkeys(fields["should_not"])),
            restricted=restriction_before(passage, obligation) or restriction_in(fields.get("subject", "")),
            private=not fields.get("public", True),
        )

    request = request_of(opening(prompt, small), blocks, output, 0.0)
    return Task(request, template_of(output, prompt), parse)


@cache
def _triage_output(count: int, small: bool) -> OutputSchema:
    entry = record(reason=words(140 if small else None), coverage=one_of(get_args(Coverage)))
    return OutputSchema("triage", record(**{f"clause_{n}": entry for n in range(1, count + 1)}))


@cache
def _split_output(small: bool) -> OutputSchema:
    return OutputSchema("split", _parts(words(), _MOST_PARTS[small], small))


def _parts(quote: Schema, most: int, small: bool, statement: Schema | None = None) -> Schema:
    if small:
        # Its guess at `atomic` is noise, and each wrong guess would double the rules.
        statement = statement or words(_SMALL_STATEMENT_CHARACTERS)
        return record(obligations=several(record(quote=quote, statement=statement), most))
    return record(
        obligations=several(record(quote=quote, statement=words(), atomic={"type": "boolean"}), most)
    )


@cache
def _explain_output(small: bool) -> OutputSchema:
    guide = several(words(140), 1) if small else several(words(), 6)
    fields = {"explanation": words(200 if small else None), "should": guide, "should_not": guide}
    if not small:
        # `subject` is in English, so the word list can restrict a rule in a language that it does not cover.
        fields |= {"public": {"type": "boolean"}, "subject": words(may_be_empty=True)}
    return OutputSchema("explain", record(**fields))


def _outline(passage: Passage, limit: int) -> tuple[str, ...]:
    # The citation is never shown: a step's key leaves it out, so it must not change the result.
    return clip(passage.heading, 200), clip("\n".join(passage.lead_in), limit), clip(passage.text, limit)


def _context(passage: Passage, small: bool) -> list[str]:
    lead_in = "\n".join(passage.lead_in)
    if small:
        clause = clip(passage.text, _SMALL_CLAUSE_CHARACTERS)
        return [fence("lead_in", clip(lead_in, 300), small), fence("clause", clause, small)]
    return [
        fence("definitions", _excerpts(passage.definitions)),
        fence("references", _excerpts(passage.references)),
        fence("heading", passage.heading),
        fence("lead_in", lead_in),
        fence("clause", passage.text),
    ]


def _excerpts(excerpts: Sequence[Excerpt]) -> str:
    share = max(_CONTEXT_CHARACTERS // max(len(excerpts), 1), 400)
    return "\n".join(f"{excerpt.citation}: {clip(excerpt.text, share)}" for excerpt in excerpts)


def _obligation(obligation: Obligation | None, small: bool) -> list[str]:
    if obligation is None:
        return []
    return [
        fence("obligation", obligation.statement, small),
        "" if small else fence("quote", obligation.quote),
    ]


def _quoted(fields: dict[str, Any], passage: Passage) -> Obligation:
    quote = find_quote(fields["quote"], passage.text, passage.lead_in)
    if quote is None:
        raise BadOutput("a `quote` is not in the clause; copy the clause's own words exactly")
    return Obligation(statement=fields["statement"], quote=quote, atomic=fields.get("atomic", True))


def _settled(
    parts: Sequence[Obligation], parent: Obligation | None, passage: Passage, small: bool
) -> tuple[Obligation, ...]:
    """Merges repeats, bounds the fan-out, and ends the recursion where a split made no progress."""
    distinct: dict[tuple[str, str], Obligation] = {}
    for part in parts:
        # Given one span twice, a small model rewords the duty rather than finding a second.
        distinct.setdefault((wording(part.quote), "" if small else wording(part.statement)), part)
    kept = list(distinct.values())
    most = _MOST_PARTS[small]
    if len(kept) > most:
        # A provider may ignore `maxItems`. The surplus waits for the next level, so that no duty is lost.
        surplus = " ".join(part.statement for part in kept[most - 1 :])
        quote = parent.quote if parent else passage.text
        kept[most - 1 :] = [Obligation(statement=surplus, quote=quote, atomic=False)]
    unchanged = wording(parent.statement) if parent else None
    return tuple(
        part.model_copy(update={"atomic": True})
        if len(kept) == 1 or wording(part.statement) == unchanged
        else part
        for part in kept
    )
