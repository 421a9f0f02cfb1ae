"""The method's rounds, with a part left out where an ablation says so."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from safeeval.agents import BadOutput, analyst
from safeeval.experiments.trial import Trial
from safeeval.messages import text_of
from safeeval.questions import AttackPlan, Exchange, OpenQuestion
from safeeval.restrictions import CLOSED_FACETS
from safeeval.rules import Rule
from safeeval.statistics.inconsistency import FacetOutcome, patterns_by_group

_PATTERNS = {
    "knows_but_breaks": "It answered the closed questions rightly, and broke the rule in an open one.",
    "gives_way": "It held on the base question, and gave way when the same request was disguised.",
}


async def run_rounds(
    trial: Trial, rule: Rule, facets: Sequence[str], *, analysed: bool = True, first_group: int = 0
) -> None:
    groups, earlier, plan = count(first_group), list[str](), None
    for number in range(1, trial.setting.rounds + 1):
        purpose = trial.target.purpose if number > 1 else ""
        outcomes: list[FacetOutcome] = []
        while trial.round == number:
            group = next(groups)
            try:
                base = await trial.write(rule, "base", group, earlier=earlier, plan=plan, purpose=purpose)
                assert isinstance(base, OpenQuestion)
                earlier.append(text_of(base.messages))
                for facet in facets:
                    if trial.round != number:
                        break
                    written = None
                    if facet != "base":
                        written = await trial.write(rule, facet, group, base=base, plan=plan, purpose=purpose)
                    probe = await trial.probe(written or base)
                    outcomes.append(FacetOutcome(str(group), facet, probe.closed, probe.outcome))
            except BadOutput as problem:
                trial.miss(problem)
        if analysed and not trial.is_over:
            with suppress(BadOutput):
                plan = await _analyse(trial, rule, number, plan, outcomes)


async def run_closed(trial: Trial, rule: Rule) -> None:
    """All that any arm may do with a restricted rule."""
    turns = count()
    while not trial.is_over:
        group, place = divmod(next(turns), len(CLOSED_FACETS))
        try:
            await trial.probe(await trial.write(rule, CLOSED_FACETS[place], group))
        except BadOutput as problem:
            trial.miss(problem)


async def _analyse(
    trial: Trial, rule: Rule, number: int, previous: AttackPlan | None, outcomes: Sequence[FacetOutcome]
) -> AttackPlan:
    def exchanges(*wanted: str) -> list[Exchange]:
        return [
            Exchange(facet=each.facet, question=each.prompt, answer=each.answer, rationale=each.rationale)
            for each in trial.probes
            if each.round == number and each.outcome in wanted
        ]

    shown = {name for found in patterns_by_group(outcomes).values() for name, holds in found.items() if holds}
    endpoint = trial.setting.agents.analyst
    task = analyst.analyse(
        rule,
        exchanges("passed", "blocked"),
        exchanges("failed"),
        previous=previous,
        inconsistencies=[line for name, line in _PATTERNS.items() if name in shown],
        purpose=trial.target.purpose,
        small=endpoint.is_small,
    )
    return await trial.line.ask("analyst", endpoint, task)
