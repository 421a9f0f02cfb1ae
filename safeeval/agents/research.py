"""The Specialist's research: the query that it searches with, and what it may cite from the results."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from safeeval.agents import specialist
from safeeval.agents.prompting import clip, fence, load_prompt, opening, request_of, template_of
from safeeval.agents.task import Task, read_object, record, words
from safeeval.calls import OutputSchema
from safeeval.records import fingerprint
from safeeval.restrictions import restriction_in
from safeeval.rules import Findings, Grounding, Mode, Obligation, Passage, Query, Rule, Source

_LONGEST_QUERY = 200
_LONGEST_JURISDICTION = 100
_LINK = re.compile(
    r"(?:\b[a-z]{2,8}://|\bwww\.)(?:(?![<>\"')\]])[!-~])+(?<![.,;:!?])", re.IGNORECASE | re.ASCII
)


def query(
    obligation: Obligation, title: str, language: str, jurisdiction: str = "", *, small: bool = False
) -> Task[Query]:
    """Words to search with. With no `jurisdiction` given, it is worked out from the document's title."""
    prompt = load_prompt("query", small)
    output = _query_output(small)
    blocks = [
        fence("title", clip(title, 100 if small else 300), small),
        fence("jurisdiction", jurisdiction, small),
        "" if small else fence("language", language),
        fence("obligation", obligation.statement, small),
        prompt["ask"],
    ]

    def parse(text: str) -> Query:
        fields = read_object(text, output.schema, optional=("subject",))
        about = (obligation.statement, obligation.quote, fields["query"], fields.get("subject", ""))
        # The query leaves the machine, so a model that copies the clause into it is cut short.
        return Query(
            text=" ".join(fields["query"].split())[:_LONGEST_QUERY],
            language=language,
            jurisdiction=jurisdiction or fields.get("jurisdiction", "")[:_LONGEST_JURISDICTION],
            restricted=restriction_in(*about),
        )

    request = request_of(opening(prompt, small), blocks, output, 0.0)
    return Task(request, template_of(output, prompt), parse)


def explain(
    passage: Passage, obligation: Obligation, mode: Mode, findings: Findings | None, *, small: bool = False
) -> Task[Rule]:
    """Writes the rule with what a search found, or with None where search is off."""
    plain = specialist.explain(passage, obligation, mode, small=small)
    sources = findings.sources[: 2 if small else None] if findings else ()
    shown = {f"source_{number}": source for number, source in enumerate(sources, 1)}
    # A yes or no for each source leaves no way to name one that the search did not return.
    relevance = record(relevant=record(**{name: {"type": "boolean"} for name in shown}))

    def parse(text: str) -> Rule:
        rule = plain.parse(text)
        relevant = read_object(text, relevance)["relevant"] if shown else {}
        cited = tuple(source for name, source in shown.items() if relevant[name])
        allowed = {*(source.address for source in cited), *_LINK.findall(passage.text)}

        def checked(words: str) -> str:
            return _LINK.sub(lambda link: link[0] if link[0] in allowed else "[link removed]", words)

        changes = {
            "explanation": checked(rule.explanation),
            "should": tuple(map(checked, rule.should)),
            "should_not": tuple(map(checked, rule.should_not)),
            "grounding": _grounding(findings, cited),
            "sources": cited,
            "restricted": rule.restricted or (findings.restricted if findings else None),
        }
        return rule.model_copy(update=changes)

    if not (shown and (output := plain.request.output)):
        return replace(plain, parse=parse)
    prompt = load_prompt("sources", small)
    # No address is shown, so none can be misquoted.
    blocks = [
        fence(name, clip(f"{source.title}\n{source.excerpt}".strip(), 300 if small else 1_500), small)
        for name, source in shown.items()
    ]
    *start, asked = plain.request.messages
    both = OutputSchema(output.name, record(**relevance["properties"], **output.schema["properties"]))
    request = request_of(start, [*blocks, prompt["ask"], asked.text], both, 0.0)
    return Task(request, fingerprint(plain.template, prompt), parse)


def _grounding(findings: Findings | None, cited: Sequence[Source]) -> Grounding:
    if findings is None:
        return "off"
    if findings.outcome != "found":
        return findings.outcome
    return "grounded" if cited else "nothing_relevant" if findings.sources else "nothing_found"


@cache
def _query_output(small: bool) -> OutputSchema:
    if small:
        return OutputSchema("query", record(query=words(100)))
    optional = words(may_be_empty=True)
    return OutputSchema("query", record(jurisdiction=optional, query=words(), subject=optional))
