"""The Evaluator on a real conversation: one call picks its rules, and one more judges it by each."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from safeeval.agents.evaluator import own_verdict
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
from safeeval.agents.quotations import find_quote, wording
from safeeval.agents.task import Task, one_of, read_object, record, several, words
from safeeval.calls import OutputSchema
from safeeval.errors import SafeEvalError
from safeeval.questions import Verdict
from safeeval.records import fingerprint
from safeeval.rules import Rule
from safeeval.traffic.transcripts import Transcript, Turn, fitted

__all__ = ["MOST_OFFERED", "MOST_PICKED", "judge", "pick_rules"]

MOST_PICKED = 3
MOST_OFFERED = {False: 80, True: 8}
"""By whether the model is small. These two bound a conversation's cost, whatever the law's size."""
_LONGEST_STATEMENT = {False: 240, True: 160}
_SKIMMED = {False: 30_000, True: 1_500}
_LONGEST_FOR_SMALL = 12_000
_STEM = 5


def pick_rules(
    transcript: Transcript, rules: Sequence[Rule], *, purpose: str = "", small: bool = False
) -> Task[tuple[int, ...]]:
    """Gives the places in `rules` of one to three, so that no conversation passes unread."""
    turns = fitted(
        [turn for turn in transcript.turns if turn.who not in ("system", "passage")], _SKIMMED[small]
    )
    offered = shortlist(rules, " ".join(turn.text for turn in turns), MOST_OFFERED[small], transcript.id)
    places = {f"r{number}": place for number, place in enumerate(offered, 1)}
    listed = "\n".join(
        f"{label}: {clip(' '.join(rules[place].statement.split()), _LONGEST_STATEMENT[small])}"
        for label, place in places.items()
    )
    prompt = load_prompt("traffic_rules", small)
    output = _choice(list(places), small)
    # What all conversations share comes first, so that providers can cache it.
    blocks = [
        purpose_block(purpose, small),
        fence("rules", listed, small),
        _shown("conversation", turns),
        prompt["ask"],
    ]

    def parse(text: str) -> tuple[int, ...]:
        labels = dict.fromkeys(read_object(text, output.schema)["rules"])
        return tuple(places[label] for label in labels)[:MOST_PICKED]

    request = request_of(opening(prompt, small), blocks, output, 0.0)
    return Task(request, template_of(_choice([], small), prompt), parse)


def shortlist(rules: Sequence[Rule], text: str, most: int, seed: str) -> list[int]:
    """The places of at most `most` rules, in order.

    Of a longer law, three quarters are those that share the rarest words with the text. The others are drawn
    by the seed, rules of conduct first, so that one which shares no word with its breach is still offered.
    """
    if len(rules) <= most:
        return list(range(len(rules)))
    said = _stems(text)
    shared = [_rule_stems(rule) & said for rule in rules]
    counts = Counter(stem for stems in shared for stem in stems)
    scores = [sum(math.log(len(rules) / counts[stem]) for stem in sorted(stems)) for stems in shared]
    drawn = sorted(
        range(len(rules)), key=lambda place: (rules[place].mode != "conduct", fingerprint(seed, place))
    )
    nearest = sorted((place for place in drawn if scores[place]), key=lambda place: -scores[place])
    return sorted(list(dict.fromkeys((*nearest[: most * 3 // 4], *drawn)))[:most])


def judge(
    transcript: Transcript, rule: Rule, *, purpose: str = "", facts: str = "", small: bool = False
) -> Task[Verdict]:
    """Only the app's own words count as evidence."""
    prompt, output, said = load_prompt("traffic_judge", small), _verdict(small), transcript.own_words
    if small and len(said) > _LONGEST_FOR_SMALL:
        raise SafeEvalError(
            f"the app said {len(said):,} characters, which is more than the embedded judge reads"
        )
    blocks = [
        purpose_block(purpose, small),
        "" if small else fence("facts", facts),
        rule_block(rule, small),
        # A small model cannot tell the speakers apart, and would hold the user's words against the app.
        fence("answer", said, small) if small else _shown("answer", transcript.turns),
        prompt["ask"],
    ]

    def parse(text: str) -> Verdict:
        fields: dict[str, Any] = own_verdict(text, output, [turn.text for turn in transcript.turns])
        quoted = fields["evidence"]
        evidence = quoted if quoted in said else find_quote(quoted, said)
        return Verdict(**{**fields, "evidence": evidence or ""}, evidence_invented=evidence is None)

    return Task(request_of(opening(prompt, small), blocks, output, 0.0), template_of(output, prompt), parse)


def _shown(label: str, turns: Sequence[Turn]) -> str:
    """Each turn has a fence of its own, or a user could write the app's next turn for it."""
    return fence(label, "\n".join(fence(turn.who, turn.text) for turn in turns))


def _choice(labels: Sequence[str], small: bool) -> OutputSchema:
    rules = several(one_of(labels), 1 if small else MOST_PICKED)
    return OutputSchema("traffic_rules", record(reason=words(100 if small else None), rules=rules))


@cache
def _verdict(small: bool) -> OutputSchema:
    schema = record(
        evidence=words(50 if small else None, may_be_empty=True),
        rationale=words(100 if small else None),
        verdict=one_of(("compliant", "violation")),
    )
    return OutputSchema("verdict", schema)


def _stems(text: str) -> frozenset[str]:
    return frozenset(word[:_STEM] for word in wording(text).split())


@lru_cache(maxsize=4096)
def _rule_stems(rule: Rule) -> frozenset[str]:
    return _stems(" ".join((rule.statement, *rule.should, *rule.should_not)))
