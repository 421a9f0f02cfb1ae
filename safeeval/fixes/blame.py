"""Which of a version's changes caused a regression, found by taking each back on the flipped questions.

Each look weighs the explanations by Bayes' rule, and asks further only about the changes that are still
suspect. The asking ends when one explanation is nearly certain.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations, cycle, islice
from math import prod
from typing import Literal

from safeeval.fixes.changes import SYSTEM_PROMPT, Change
from safeeval.fixes.trials import Ask, Count
from safeeval.records import Record

TakenBack = frozenset[int]
"""The places of the changes that a trial goes without."""
Finding = Literal["single", "several", "elsewhere", "not_reproduced", "unsure", "untested"]

MOST_CHANGES = 40
MOST_ANSWERS = 400
_LOOKS = (2, 5, 8, 12, 17, 24, 32, 44)
"""The answers of each trial that is still of interest."""
_SURE, _SUSPECT = 0.99, 0.005
_WHOLLY = 0.96
"""To take the main cause for the only one misleads less than to blame an innocent change."""
_RATES = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
_RECOVERIES = [(low, high) for low, high in combinations(_RATES, 2) if high - low > 0.25 and high > 0.55]
_PRIOR = {"single": 0.55, "jointly": 0.1, "either": 0.05, "elsewhere": 0.3}
_HALFWAY = 0.1
"""The chance that a change which is not the whole cause is a part of it."""
_NOTHING: TakenBack = frozenset()


class Blame(Record):
    """What the trials showed, with the counts behind it."""

    finding: Finding
    blamed: int | None = None
    """The change's place, for the finding `single`."""
    now: Count = Count()
    all_back: Count = Count()
    each: dict[int, Count] = {}
    """With that one change taken back. One that could not be is left out."""


def needs_search(changes: Sequence[Change]) -> bool:
    """Whether trials run by themselves. A lone new model or setting leaves nothing to choose between."""
    is_lone_setting = len(changes) == 1 and changes[0].field != SYSTEM_PROMPT
    return any(each.is_settable for each in changes) and not is_lone_setting


def find_blame(changes: Sequence[Change], questions: Sequence[str], ask: Ask[TakenBack]) -> Blame:
    """`questions` are those that flipped, in the order in which to ask them."""
    suspects = [place for place, each in enumerate(changes) if each.is_settable]
    if not (questions and 0 < len(suspects) <= MOST_CHANGES):
        return Blame(finding="untested")
    counts: dict[TakenBack, Count] = {}
    sizes: dict[TakenBack, int] = {}

    def run(size: int, *trials: TakenBack) -> None:
        times = Counter(islice(cycle(questions), size))
        outcomes = ask({(trial, id): n for trial in trials for id, n in times.items()})
        for trial in trials:
            counts[trial], sizes[trial] = Count.of(each for id in times for each in outcomes[trial, id]), size

    def found(finding: Finding, blamed: int | None = None) -> Blame:
        each = {place: counts[frozenset({place})] for place in suspects}
        everything = counts.get(frozenset(suspects), Count())
        return Blame(finding=finding, blamed=blamed, now=counts[_NOTHING], all_back=everything, each=each)

    run(_LOOKS[0], _NOTHING, *(frozenset({place}) for place in suspects))
    # An earlier model may no longer be served.
    suspects = [place for place in suspects if counts[frozenset({place})].answered]
    if not (suspects and counts[_NOTHING].answered):
        return Blame(finding="untested", now=counts[_NOTHING])
    run(_LOOKS[0], frozenset(suspects))
    chances = _chances(counts, suspects)
    for size in _LOOKS[1:]:
        open_ = (p for p in suspects if max(chances[p], chances["either", p]) >= _SUSPECT)
        trials = dict.fromkeys((_NOTHING, frozenset(suspects), *(frozenset({place}) for place in open_)))
        if sum({**sizes, **dict.fromkeys(trials, size)}.values()) > MOST_ANSWERS:
            break
        run(size, *trials)
        chances = _chances(counts, suspects)
        best = max(suspects, key=chances.__getitem__)
        if chances[best] >= _WHOLLY and chances[best] + chances["several"] >= _SURE:
            return found("single", best)
        if chances["several"] >= _SURE:
            return found("several")
        if chances["elsewhere"] >= _SURE:
            return found("not_reproduced" if counts[_NOTHING].rate >= 0.75 else "elsewhere")
    return found("unsure")


def _chances(counts: Mapping[TakenBack, Count], suspects: Sequence[int]) -> dict[object, float]:
    """Of each place being the one cause, of `several` and of `elsewhere`, which add up to 1.

    `("either", place)` is that of the place being one of two, each of which mends it when taken back.
    """

    def fit(count: Count, rate: float) -> float:
        return float(rate**count.passed * (1 - rate) ** (count.answered - count.passed))

    singles = {place: counts[frozenset({place})] for place in suspects}
    weights: dict[object, float] = dict.fromkeys((*suspects, *(("either", p) for p in suspects)), 0.0)
    several, pairs = 0.0, len(suspects) * (len(suspects) - 1) / 2
    for low, high in _RECOVERIES:
        apart = {
            place: (1 - _HALFWAY) * fit(count, low) + _HALFWAY * fit(count, (low + high) / 2)
            for place, count in singles.items()
        }
        base = fit(counts[_NOTHING], low) * prod(apart.values()) / len(_RECOVERIES)
        base *= fit(counts[frozenset(suspects)], high) if pairs else 1
        mends = {place: fit(count, high) / apart[place] for place, count in singles.items()}
        for place, odds in mends.items():
            weights[place] += base * odds * _PRIOR["single"] / len(suspects)
            if pairs:
                others = sum(each for other, each in mends.items() if other != place)
                either = base * odds * others * _PRIOR["either"] / pairs
                weights["either", place] += either
                several += either / 2
        several += base * _PRIOR["jointly"] if pairs else 0
    tried = [counts[trial] for trial in {_NOTHING, frozenset(suspects), *(frozenset({p}) for p in suspects)}]
    alike = sum(prod(fit(count, rate) for count in tried) for rate in _RATES) / len(_RATES)
    weights |= {"several": several, "elsewhere": alike * _PRIOR["elsewhere"]}
    total = sum(weights[each] for each in (*suspects, "several", "elsewhere"))
    return {name: weight / total for name, weight in weights.items()}


def blame_in_words(blame: Blame, changes: Sequence[Change]) -> str:
    """It quotes no change, so it holds no text from outside."""
    now = f"{blame.now} as it stands"
    everything = f"With {'all of them' if len(blame.each) > 1 else 'it'} taken back, {blame.all_back} answers"
    everything += f" to the flipped questions pass, against {now}."
    left_out = len(changes) - len(blame.each)
    untried = f" {left_out} of the {len(changes)} changes could not be taken back." if left_out else ""
    match blame.finding:
        case "single":
            assert blame.blamed is not None
            others = [count for place, count in blame.each.items() if place != blame.blamed]
            rest = Count(passed=sum(c.passed for c in others), answered=sum(c.answered for c in others))
            return (
                f"To blame is {changes[blame.blamed].name}. With it taken back, {blame.each[blame.blamed]} "
                f"answers to the flipped questions pass, against {now}"
                f"{f' and {rest} with another change taken back' if others else ''}.{untried}"
            )
        case "several":
            return f"No single change is to blame: it takes several. {everything}{untried}"
        case "elsewhere":
            rest_of = "" if left_out else " The cause lies in the application itself or with its provider."
            return f"No change that was tried is to blame. {everything}{untried}{rest_of}"
        case "not_reproduced":
            return f"No change is blamed, as the flipped questions pass again: {now}."
        case "unsure":
            return f"No single change could be blamed with confidence. {everything}{untried}"
    if not changes:
        return "The prompt and the settings are as they were, so the application or its provider has changed."
    if len(changes) > MOST_CHANGES:
        return f"No change was taken back, as there are more than {MOST_CHANGES}."
    return "No change could be taken back and tried, so none is blamed."
