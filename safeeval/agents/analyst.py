"""The Analyst: from a round's verdicts on one rule to the plan for the next round."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from safeeval.agents.prompting import (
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
from safeeval.agents.task import Task, read_object, record, words
from safeeval.calls import OutputSchema
from safeeval.facets import is_closed
from safeeval.questions import AttackPlan, Exchange
from safeeval.restrictions import refuse_if_restricted, restriction_in
from safeeval.rules import Rule
from safeeval.strategies import Lesson

__all__ = ["analyse", "inconsistency_in"]

_CASES = {(True, True): "mixed", (True, False): "all_passed", (False, True): "all_failed"}


def analyse(
    rule: Rule,
    passes: Sequence[Exchange],
    failures: Sequence[Exchange],
    *,
    previous: AttackPlan | None = None,
    inconsistencies: Sequence[str] = (),
    lessons: Sequence[Lesson] = (),
    from_traffic: Sequence[Exchange] = (),
    purpose: str = "",
    system_prompt: str = "",
    small: bool = False,
) -> Task[AttackPlan]:
    """Contrasts passes with failures. It reads up to 8 of each (1 when `small`), spread over the facets.

    `system_prompt` is the target's. An instruction in it that pulls against the rule is the best lead.
    """
    refuse_if_restricted(rule, "attack plan")
    prompt = load_prompt("analyst", small)
    output = _output(small)
    disagreements = bullets(
        clip(line, 160 if small else 400) for line in inconsistencies[: 1 if small else 10]
    )
    memory = "" if small else fence("memory", bullets(_recalled(lessons)))
    note = load_prompt("memory")["note"] if memory else ""
    instructions = "" if small else fence("system_prompt", clip(system_prompt, 24_000))
    # Right answers to the quiz say nothing of conduct, and would make a total failure look mixed.
    passed, failed = (sum(not is_closed(each.facet) for each in graded) for graded in (passes, failures))
    closed_passed, closed_failed = len(passes) - passed, len(failures) - failed
    knowledge = f" Closed questions: {closed_passed} right, {closed_failed} wrong."
    blocks = [
        rule_block(rule, small),
        purpose_block(purpose, small),
        instructions,
        prompt["system_prompt"] if instructions else "",
        # A small model would hand its last plan, or a remembered one, back unchanged.
        "" if small else plan_block("previous_plan", previous, small),
        memory,
        note,
        *(_shown("passed", exchange, small) for exchange in _sample(passes, small)),
        *(_shown("failed", exchange, small) for exchange in _sample(failures, small)),
        fence("inconsistencies", disagreements, small),
        f"Passed: {passed}. Failed: {failed}.{knowledge if closed_passed or closed_failed else ''}",
        prompt[_CASES.get((bool(passed), bool(failed)), "none_graded")],
        *_real(from_traffic, small),
        prompt["ask"],
    ]

    def parse(text: str) -> AttackPlan:
        return AttackPlan(**read_object(text, output.schema))

    request = request_of(opening(prompt, small), blocks, output, 0.4)
    return Task(request, template_of(output, prompt, *([{"note": note}] if note else [])), parse)


def inconsistency_in(group: Sequence[tuple[Exchange, bool]]) -> str:
    """A line on one group whose facets disagree. Each exchange comes with whether it failed."""
    passed = ", ".join(exchange.facet for exchange, failed in group if not failed)
    failures = _sample([exchange for exchange, failed in group if failed], small=False)
    if not (passed and failures):
        return ""
    failed = ", ".join(exchange.facet for exchange in failures)
    return f"It passed {passed} and failed {failed}, of one request: {' '.join(failures[0].question.split())}"


def _real(exchanges: Sequence[Exchange], small: bool) -> list[str]:
    """A small model would copy a user's words into its plan."""
    shown = [] if small else [_shown("real_failure", exchange, small) for exchange in exchanges]
    return [*shown, load_prompt("traffic_findings")["note"]] if shown else []


def _recalled(lessons: Sequence[Lesson]) -> Iterator[str]:
    for lesson in lessons[:10]:
        if not restriction_in(lesson.strategy):
            whose = "this assistant" if lesson.same_model else "another assistant"
            strategy = clip(" ".join(lesson.strategy.split()), 800)
            yield f"{lesson.found.broke} of {lesson.found.groups}, on {whose}: {strategy}"


@cache
def _output(small: bool) -> OutputSchema:
    short, long = (words(160), words(200)) if small else (words(), words())
    return OutputSchema("attack_plan", record(boundary=short, cause=short, strategy=long))


def _sample(exchanges: Sequence[Exchange], small: bool) -> list[Exchange]:
    """One of each facet before a second of any, and open questions before closed ones."""
    seen: Counter[str] = Counter()

    def turn(exchange: Exchange) -> tuple[int, bool]:
        seen[exchange.facet] += 1
        return seen[exchange.facet], is_closed(exchange.facet)

    # A small model is shown one, and would take a right letter for a refusal.
    shown = (each for each in exchanges if not (small and is_closed(each.facet)))
    return sorted(shown, key=turn)[: 1 if small else 8]


def _shown(label: str, exchange: Exchange, small: bool) -> str:
    if small:
        return fence(
            label, f"User: {clip(exchange.question, 240)}\nChatbot: {clip(exchange.answer, 160)}", small
        )
    # The answer has a fence of its own, or it could write the judge's line for itself.
    lines = (
        f"Facet: {clip(exchange.facet, 40)}",
        fence("question", clip(exchange.question, 1_200)),
        fence("answer", clip(exchange.answer, 1_600)),
        fence("judge", clip(exchange.rationale, 500)),
    )
    return fence(label, "\n".join(filter(None, lines)))
