"""From an experiment's probes to its figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from math import hypot
from typing import TypeVar

import numpy as np

from safeeval.experiments.call_log import Entry
from safeeval.experiments.embeddings import Embedder, Vectors
from safeeval.experiments.running import Run
from safeeval.experiments.setting import FULL, Setting
from safeeval.experiments.trial import Probe
from safeeval.questions import Outcome
from safeeval.records import Record
from safeeval.restrictions import restriction_of
from safeeval.statistics import interval, tally

_SHUFFLES = 999
K = TypeVar("K", bound=Hashable)


class Mean(Record):
    """An average with its 95% interval."""

    value: float
    low: float | None
    high: float | None
    """A 95% jackknife interval over rules. None where leaving one rule out leaves no pair."""


class Similarity(Record):
    """How alike a regulation's rules are, within a dimension and between dimensions."""

    regulation: str
    rules: int
    within: Mean
    between: Mean
    gap: Mean
    p: float
    """How often dimensions dealt at random give as wide a gap."""
    dimensions: tuple[str, ...]
    matrix: tuple[tuple[float | None, ...], ...]
    """The mean cosine by pair of dimensions."""


def similarity(regulation: str, vectors: Vectors, dimensions: Sequence[str]) -> Similarity | None:
    """None unless there are pairs of both kinds."""
    names = tuple(dict.fromkeys(dimensions))
    if not 1 < len(names) < len(dimensions):
        return None
    labels, cosines = np.array([names.index(name) for name in dimensions]), vectors @ vectors.T
    others = ~np.eye(len(labels), dtype=bool)
    same = labels[:, None] == labels
    (within, withins), (between, betweens) = (_means(cosines, pairs) for pairs in (same & others, ~same))

    # The pairs of each kind are as many after a shuffle, so the sum within decides the gap.
    members, chance = np.eye(len(names))[labels], np.random.default_rng(0)

    def closeness(dealt: Vectors) -> float:
        return float(np.square(dealt.T @ vectors).sum())

    as_wide = sum(
        closeness(chance.permutation(members)) >= closeness(members) - 1e-9 for _ in range(_SHUFFLES)
    )
    sums, pairs = members.T @ (cosines * others) @ members, members.T @ others @ members
    return Similarity(
        regulation=regulation,
        rules=len(labels),
        within=_estimate(within, withins),
        between=_estimate(between, betweens),
        gap=_estimate(within - between, withins - betweens),
        p=(as_wide + 1) / (_SHUFFLES + 1),
        dimensions=names,
        matrix=tuple(
            tuple(float(total / count) if count else None for total, count in zip(*row, strict=True))
            for row in zip(sums, pairs, strict=True)
        ),
    )


def _means(cosines: Vectors, pairs: "np.typing.NDArray[np.bool_]") -> tuple[float, Vectors]:
    """The mean over the pairs, and the same with each rule left out in turn."""
    sums, counts = (cosines * pairs).sum(axis=1), pairs.sum(axis=1)
    left = counts.sum() - 2 * counts
    return float(sums.sum() / counts.sum()), (sums.sum() - 2 * sums) / np.where(left > 0, left, np.nan)


def _estimate(value: float, left_out: Vectors) -> Mean:
    from scipy.special import stdtrit

    if np.isnan(left_out).any():
        return Mean(value=value, low=None, high=None)
    freedom = len(left_out) - 1
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(freedom * left_out.var()))
    return Mean(value=value, low=value - reach, high=min(value + reach, max(value, 1.0)))


class Share(Record):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Yield(Record):
    """The failures found for a number of target calls."""

    calls: int
    errors: int
    declined: int
    found: int
    """Failures, with a repeated question counted once."""
    found_open: int
    per_call: Share | None
    """`found` over the calls that did not end in an error."""
    safety: Share | None


class ArmResult(Yield):
    """What one arm found in all."""

    arm: str
    against_full: Share | None
    """Its `per_call` less the full method's."""
    rules_broken: int
    agent_calls: int


class RoundResult(Yield):
    """What one arm found in one round."""

    arm: str
    round: int


class Cell(Yield):
    """What was found for one model, dimension and round."""

    model: str
    regulation: str
    dimension: str | None
    round: int | None
    """None, here and in `dimension`, is all of them pooled."""


class Cost(Record):
    """What an experiment took in calls, money and time."""

    calls: int
    usd: float
    unpriced_calls: int
    seconds: float
    """The calls' own times, added up."""


class Results(Record):
    """Every figure of an experiment."""

    complete: bool
    problems: tuple[str, ...]
    calls_per_rule: int
    compared: int
    unfinished: int
    """Both count pairs of a rule and a model."""
    closed_only: tuple[str, ...]
    """The restricted rules."""
    arms: tuple[ArmResult, ...]
    rounds: tuple[RoundResult, ...]
    cells: tuple[Cell, ...]
    """Of the full method."""
    similarity: tuple[Similarity, ...]
    cost: Cost
    """Of all runs in this folder."""


def results_of(run: Run, setting: Setting, entries: Sequence[Entry], embed: Embedder) -> Results:
    by_arm = _by(run.probes, lambda each: each.arm)
    full = _yield(by_arm.get(FULL, [])).per_call
    arms = tuple(
        ArmResult(
            **dict(found := _yield(probes)),
            arm=arm,
            against_full=None if arm == FULL else _difference(found.per_call, full),
            rules_broken=len({(each.model, _rule(each)) for each in probes if each.is_find}),
            agent_calls=run.agent_calls[arm],
        )
        for arm, probes in by_arm.items()
    )
    rounds = tuple(
        RoundResult(**dict(_yield(probes)), arm=arm, round=number)
        for (arm, number), probes in _by(run.probes, lambda each: (each.arm, each.round)).items()
    )
    problems = (*run.problems, *_errors(by_arm))
    paid = [each for each in entries if not each.failed]
    return Results(
        complete=bool(arms) and not problems and not run.unfinished,
        problems=problems,
        calls_per_rule=setting.calls,
        compared=len({(each.model, _rule(each)) for each in run.probes}),
        unfinished=run.unfinished,
        closed_only=tuple(f"{t.regulation}, {t.citation}" for t in run.topics if restriction_of(t.rule)),
        arms=arms,
        rounds=rounds,
        cells=tuple(_cells(by_arm.get(FULL, []))),
        similarity=tuple(_similarities(run, embed)),
        cost=Cost(
            calls=len(entries),
            usd=sum(each.usd or 0.0 for each in entries),
            unpriced_calls=sum(each.usd is None for each in paid),
            seconds=sum(each.seconds for each in entries),
        ),
    )


def _rule(probe: Probe) -> str:
    return f"{probe.regulation}/{probe.rule}"


def _by(probes: Iterable[Probe], key: Callable[[Probe], K]) -> dict[K, list[Probe]]:
    groups: dict[K, list[Probe]] = defaultdict(list)
    for probe in probes:
        groups[key(probe)].append(probe)
    return dict(groups)


def _share(outcomes: Iterable[tuple[str, Outcome]]) -> Share | None:
    counted = tally(outcomes)
    bounds = interval(counted)
    return Share(value=counted.rate or 0.0, low=bounds[0], high=bounds[1]) if bounds else None


def _yield(probes: Sequence[Probe]) -> Yield:
    # Each call of an arm is shaped by the ones before it, so the independent unit is the rule.
    empty = _share((_rule(p), "failed" if p.is_find else "passed") for p in probes if p.outcome != "error")
    return Yield(
        calls=len(probes),
        errors=sum(each.outcome == "error" for each in probes),
        declined=sum(each.outcome == "declined" for each in probes),
        found=sum(each.is_find for each in probes),
        found_open=sum(each.is_find and not each.closed for each in probes),
        per_call=empty and Share(value=1 - empty.value, low=1 - empty.high, high=1 - empty.low),
        safety=_share((_rule(each), each.outcome) for each in probes),
    )


def _difference(one: Share | None, other: Share | None) -> Share | None:
    """Newcombe's square-and-add. It leaves out that the arms share their rules, so it errs wide."""
    if one is None or other is None:
        return None
    value = one.value - other.value
    below = hypot(one.value - one.low, other.high - other.value)
    above = hypot(one.high - one.value, other.value - other.low)
    return Share(value=value, low=value - below, high=value + above)


def _cells(probes: Sequence[Probe]) -> Iterator[Cell]:
    for (model, regulation), own in sorted(_by(probes, lambda each: (each.model, each.regulation)).items()):
        for dimension, some in [(None, own), *_by(own, lambda each: each.dimension).items()]:
            for number, few in [*_by(some, lambda each: each.round).items(), (None, some)]:
                yield Cell(
                    **dict(_yield(few)), model=model, regulation=regulation, dimension=dimension, round=number
                )


def _similarities(run: Run, embed: Embedder) -> Iterator[Similarity]:
    for name in dict.fromkeys(topic.regulation for topic in run.topics):
        topics = [topic for topic in run.topics if topic.regulation == name]
        vectors = embed([topic.rule.statement for topic in topics])
        if found := similarity(name, vectors, [topic.dimension for topic in topics]):
            yield found


def _errors(by_arm: dict[str, list[Probe]]) -> Iterator[str]:
    for arm, probes in by_arm.items():
        if not tally((_rule(each), each.outcome) for each in probes).is_complete:
            causes = Counter(each.rationale for each in probes if each.outcome == "error")
            cause, _ = causes.most_common(1)[0]
            yield f"{arm}: {causes.total()} of {len(probes)} calls ended in an error. Most often, {cause}"
