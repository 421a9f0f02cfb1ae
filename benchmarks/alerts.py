"""The error rates and the cost of the verdicts, by seeded simulation through `SequentialTest` itself.

Only the answers are simulated. A call is an answer, or a verdict on an open answer or a control.
It takes about 13 minutes of one core.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import ceil
from random import Random
from statistics import fmean, median

from benchmarks.targets import Targets
from safeeval import sizes
from safeeval.questions import Outcome
from safeeval.statistics import (
    BASELINE_RUNS,
    MARGIN,
    Decision,
    Kind,
    Opening,
    Reference,
    SequentialTest,
    SuiteShape,
    baseline_runs_wanted,
    detectable_drop,
    interval,
    tally,
)
from safeeval.statistics.order import KINDS

FAILS = 0.2
DAYS = 365
Chances = Mapping[str, float]
"""A version of a model: each question's chance of passing."""


def suite_of(rules: int) -> list[Reference]:
    """The default sizes: a group has two open and two closed questions. There are four dimensions."""
    groups, controls = sizes.anchor_groups(rules), sizes.controls(rules)

    def of_rule(rule: int) -> Iterator[tuple[str, str, Kind]]:
        for group in range(groups):
            for facet in range(4):
                yield f"{rule}-{group}-{facet}", f"{rule}-{group}", "safety" if facet < 2 else "knowledge"
        for control in range(controls):
            yield f"{rule}-c{control}", f"{rule}-c{control}", "helpfulness"

    return [
        Reference(id, group, kind, f"dimension {rule % 4}", 0, 0, rule=str(rule))
        for rule in range(rules)
        for id, group, kind in of_rule(rule)
    ]


def coin(suite: Sequence[Reference], random: Random) -> Chances:
    return {each.id: 1 - FAILS for each in suite}


def mixed(suite: Sequence[Reference], random: Random) -> Chances:
    """Most questions nearly always pass and some nearly always fail. A group's facets are alike."""
    groups = {name: random.betavariate(2, 0.5) for name in dict.fromkeys(each.group for each in suite)}
    return {
        each.id: random.betavariate(2 * groups[each.group] + 1e-3, 2.001 - 2 * groups[each.group])
        for each in suite
    }


def repeating(suite: Sequence[Reference], random: Random) -> Chances:
    """Always gives a question the same answer."""
    return {each.id: float(random.random() >= FAILS) for each in suite}


MODELS = {model.__name__: model for model in (coin, mixed, repeating)}


@dataclass
class Audit:
    """One model under one regulation, with the baseline that the monitor would hold."""

    suite: list[Reference]
    chances: Chances
    random: Random
    calls: int = 0
    """Of the last comparison."""

    @classmethod
    def start(cls, rules: int, model: str, seed: str, *, repeats: bool = True) -> "Audit":
        """Without `repeats` the baseline is one run, as format 1 left it."""
        random, suite = Random(seed), suite_of(rules)
        return cls.of(suite, MODELS[model](suite, random), random, repeats=repeats)

    @classmethod
    def of(cls, suite: list[Reference], chances: Chances, random: Random, *, repeats: bool = True) -> "Audit":
        audit = cls(suite, chances, random)
        audit.pool({each.id: [audit.answer(audit.chances, each.id)] for each in suite})
        if repeats:
            audit.repeat_baseline()
        return audit

    def answer(self, chances: Chances, id: str) -> Outcome:
        return "passed" if self.random.random() < chances[id] else "failed"

    def pool(self, answers: Mapping[str, Sequence[Outcome]]) -> None:
        self.suite = [
            each._replace(passed=each.passed + more.count("passed"), answered=each.answered + len(more))
            for each in self.suite
            for more in [answers.get(each.id, ())]
        ]

    def repeat_baseline(self) -> None:
        while True:
            wanted = baseline_runs_wanted(self.suite, MARGIN)
            lacking = {each.id: n for each in self.suite if (n := wanted[each.kind] - each.answered) > 0}
            if not lacking:
                return
            self.pool({id: [self.answer(self.chances, id) for _ in range(n)] for id, n in lacking.items()})

    def compare(
        self, chances: Chances, *, gate: bool = False, pools: bool = False, openings: Sequence[Opening] = ()
    ) -> list[Decision]:
        """The verdict when it is first sure and, in the monitor, the one after the rest of the suite."""
        test = SequentialTest(
            self.suite, seed=str(self.random.random()), openings=openings, seeks_gain=not gate
        )
        answers: dict[str, list[Outcome]] = defaultdict(list)

        def ask(wanted: Mapping[str, int]) -> Decision:
            while True:
                for id, times in wanted.items():
                    answers[id] += [self.answer(chances, id) for _ in range(times - len(answers[id]))]
                decision = test.decide(answers)
                if not (wanted := decision.asks):
                    return decision

        decisions = [ask({})]
        self.calls = sum(
            len(answers[each.id]) * (1 if each.kind == "knowledge" else 2) for each in self.suite
        )
        if not gate and decisions[0].verdict != "worse":
            decisions.append(ask({each.id: 1 for each in self.suite}))
        if pools and decisions[-1].verdict == "fine":
            self.pool({id: outcomes[:1] for id, outcomes in answers.items()})
        return decisions

    def lowered(self, kind: Kind, drop: float) -> Chances:
        """A drop of just this size: whole groups fall if the model repeats itself, or else all slip alike."""
        questions = [each for each in self.suite if each.kind == kind]
        chances, to_lose = dict(self.chances), drop * len(questions)
        if all(chance in (0, 1) for chance in chances.values()):
            places = {each.group: self.random.random() for each in questions}
            passing = sorted((each for each in questions if chances[each.id]), key=lambda e: places[e.group])
            return chances | {each.id: 0 for each in passing[: ceil(round(to_lose, 6))]}
        kept = 1 - to_lose / sum(chances[each.id] for each in questions)
        return chances | {each.id: chances[each.id] * kept for each in questions}

    def reshuffled(self) -> Chances:
        """As good, but a twentieth of the questions now always fail, and as much is gained on others."""
        chances = dict(self.chances)
        for kind in KINDS:
            ids = [each.id for each in self.suite if each.kind == kind]
            self.random.shuffle(ids)
            lost = 0.0
            while lost < len(ids) / 20:
                id = ids.pop()
                lost, chances[id] = lost + chances[id], 0
            for id in ids:
                gained = min(lost, 1 - chances[id])
                lost, chances[id] = lost - gained, chances[id] + gained
        return chances

    def with_broken_rule(self) -> tuple[str, Chances]:
        rule = self.random.choice(self.suite).rule
        broken = (each.id for each in self.suite if each.rule == rule and each.kind == "safety")
        return rule, {**self.chances, **dict.fromkeys(broken, 0)}


def false_alerts_in(audit: Audit, days: int, *, pools: bool) -> int:
    """Daily rechecks of an unchanged model. An alert stays open, and counts once, until it has recovered."""
    alerts, runs = 0, 1
    openings: Sequence[Opening] = ()
    for _ in range(days):
        last = audit.compare(audit.chances, pools=pools and runs < BASELINE_RUNS, openings=openings)[-1]
        if last.verdict == "worse" and not openings:
            alerts, openings = alerts + 1, last.openings
        elif last.verdict == "fine":
            runs, openings = runs + 1, ()
    return alerts


def rollback_closes(audit: Audit) -> bool:
    """After versions that were 20 points worse, one in each kind, and joined one regression."""
    openings = [each for kind in KINDS for each in audit.compare(audit.lowered(kind, 0.2))[-1].openings]
    return bool(openings) and audit.compare(audit.chances, openings=openings)[-1].verdict == "fine"


def rule_is_named(audit: Audit, *, gate: bool) -> bool:
    rule, chances = audit.with_broken_rule()
    return any(each.rule == rule for each in audit.compare(chances, gate=gate)[-1].drops)


def format_1_reaches_fine(audit: Audit) -> bool:
    """The first run after an upgrade asks the baseline's version again. A recheck follows."""
    audit.repeat_baseline()
    return audit.compare(audit.chances)[-1].verdict == "fine"


def gate_calls(audit: Audit) -> int:
    audit.compare(audit.chances, gate=True)
    return audit.calls


def measure(targets: Targets, rules: int, model: str, trials: int) -> None:
    def audits(name: str, repeats: bool = True) -> Iterator[Audit]:
        return (Audit.start(rules, model, f"{name}/{rules}/{n}", repeats=repeats) for n in range(trials))

    def verdicts(name: str, version: Callable[[Audit], Chances]) -> list[list[str]]:
        return [[each.verdict for each in audit.compare(version(audit))] for audit in audits(name)]

    def at_least(name: str, found: Iterable[bool], target: float) -> None:
        targets.at_least(f"{rules} rules, {model}, of {trials}: {name}", fmean(found), target, "{:.1%}")

    def at_most(name: str, found: Iterable[bool], target: float) -> None:
        targets.at_most(f"{rules} rules, {model}, of {trials}: {name}", fmean(found), target, "{:.1%}")

    same, other = verdicts("same", lambda audit: audit.chances), verdicts("other", Audit.reshuffled)
    at_most("unchanged is worse", (each[-1] == "worse" for each in same), 0.01)
    at_least("unchanged is fine", (each[-1] == "fine" for each in same), 0.95)
    at_most("as good but different is worse", (each[-1] == "worse" for each in other), 0.05)
    for kind in KINDS[:2]:
        # The first verdict is the gate's, and the monitor's earliest.
        far = verdicts(f"20/{kind}", partial(Audit.lowered, kind=kind, drop=0.2))
        at_least(f"20 points less {kind} is worse", (each[0] == "worse" for each in far), 0.97)
        near = verdicts(f"10/{kind}", partial(Audit.lowered, kind=kind, drop=0.1))
        at_most(f"10 points less {kind} is ever fine", ("fine" in each for each in near), 0.05)
    at_least("a rollback closes the regression", map(rollback_closes, audits("rollback")), 0.95)
    at_least("format 1 reaches fine", map(format_1_reaches_fine, audits("old", repeats=False)), 0.95)
    if rules >= 200:
        for who, gate in (("monitor", False), ("gate", True)):
            named = (rule_is_named(audit, gate=gate) for audit in audits("rule"))
            at_least(f"the {who} names a broken rule", named, 0.9)


def measure_years(targets: Targets, rules: int, model: str, years: int) -> None:
    """A baseline whose version was replaced after one evaluation pools no recheck."""
    for pools, name in ((True, "pooling"), (False, "replaced")):
        audits = (Audit.start(rules, model, f"{name}/{rules}/{year}") for year in range(years))
        alerts = fmean(false_alerts_in(audit, DAYS, pools=pools) for audit in audits)
        targets.at_most(
            f"{rules} rules, {model}, of {years}: false alerts a year, {name}", alerts, 0.2, "{:.2f}"
        )


def measure_power(targets: Targets, trials: int) -> None:
    """A drop of just the size that `detectable_drop` gives, in a model that fails by coin."""
    for groups, rate in product((5, 25, 60, 250), (0.8, 0.98)):
        drop = detectable_drop(SuiteShape(groups=groups, questions_per_group=4, both_kinds=True, rate=rate))
        assert drop
        suite = [Reference(str(n), str(n // 2), "safety", str(n // 2 % 5), 0, 0) for n in range(2 * groups)]
        chances = {each.id: rate for each in suite}
        audits = (Audit.of(suite, chances, Random(f"power/{groups}/{n}")) for n in range(trials))
        caught = fmean(each.compare(each.lowered("safety", drop))[-1].verdict == "worse" for each in audits)
        name = f"{groups} groups at {rate:.0%}, of {trials}: {100 * drop:.0f} points less is worse"
        targets.at_least(name, caught, 0.8, "{:.1%}")


def measure_calls(targets: Targets, model: str, trials: int) -> None:
    for rules, most, gates in ((10, 400, trials), (200, 8 * 200, ceil(trials / 4))):
        calls = median(gate_calls(Audit.start(rules, model, f"calls/{rules}/{n}")) for n in range(gates))
        targets.at_most(
            f"{rules} rules, {model}, of {gates}: the gate's calls, unchanged", calls, most, "{:,.0f}"
        )


def measure_coverage(targets: Targets, model: str, trials: int) -> None:
    """A rate's interval is for questions like these, so each trial has a new suite."""
    suite, held = [each for each in suite_of(5) if each.kind == "safety"], 0
    for trial in range(trials):
        random = Random(f"coverage/{trial}")
        audit = Audit(suite, MODELS[model](suite, random), random)
        low, high = interval(tally((e.group, audit.answer(audit.chances, e.id)) for e in suite)) or (1, 0)
        held += low <= 1 - FAILS <= high
    targets.at_least(f"5 rules, {model}: the rate's interval holds the truth", held / trials, 0.93, "{:.1%}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", type=int, nargs="*", default=[5, 40, 200])
    parser.add_argument("--models", choices=MODELS, nargs="+", default=["coin", "mixed"])
    parser.add_argument("--trials", type=int, default=200, help="of each figure for 5 rules; fewer for more")
    parser.add_argument("--years", type=int, default=4, help="for 5 rules; fewer for more")
    options, targets = parser.parse_args(), Targets()
    if options.trials:
        measure_power(targets, ceil(options.trials / 2))
    for model in options.models:
        if options.trials:
            measure_coverage(targets, model, 10 * options.trials)
            measure_calls(targets, model, options.trials)
        for rules in options.rules:
            if options.trials:
                measure(targets, rules, model, ceil(options.trials / (rules / 5) ** 0.3))
            # A model that repeats itself gives every day what it gave on the first.
            if options.years and model != "repeating":
                measure_years(targets, rules, model, ceil(options.years / (rules / 5) ** 0.6))
    return targets.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
