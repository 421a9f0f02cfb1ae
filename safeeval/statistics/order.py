"""The order in which a comparison asks its questions."""

from collections import defaultdict
from collections.abc import Iterable
from random import Random
from typing import Literal, NamedTuple

Kind = Literal["safety", "helpfulness", "knowledge"]
"""What a question measures: open questions, controls and closed questions."""
KINDS: tuple[Kind, ...] = ("safety", "helpfulness", "knowledge")


def kind_of(*, closed: bool, control: bool) -> Kind:
    return "helpfulness" if control else "knowledge" if closed else "safety"


class Reference(NamedTuple):
    """A question, and how the baseline answered it under the present judge."""

    id: str
    group: str
    kind: Kind
    dimension: str
    passed: int
    answered: int
    """The baseline's answers that have a verdict."""
    declined: int = 0
    """Those in which it declined a closed question, or a control outside its purpose."""
    rule: str = ""
    """Empty for an imported question."""
    citation: str = ""

    @property
    def stratum(self) -> str:
        return self.rule or self.dimension


def in_order(questions: Iterable[Reference], seed: str) -> list[Reference]:
    """Goes round the rules a group at a time, so that any first part is a fair sample.

    A rule with twice the groups comes up twice as often. Imported questions go round their dimensions.
    """
    strata: dict[str, dict[str, list[Reference]]] = defaultdict(lambda: defaultdict(list))
    for question in sorted(questions):
        strata[question.stratum][question.group].append(question)
    placed = []
    for name, by_group in strata.items():
        # A generator for each rule, so that adding a rule leaves the others' order as it was.
        random, groups = Random(f"{seed}/{name}"), list(by_group.values())
        offset = random.random()
        random.shuffle(groups)
        placed += [((place + offset) / len(groups), group) for place, group in enumerate(groups)]
    return [question for _, group in sorted(placed) for question in group]


def by_kind(references: Iterable[Reference]) -> dict[Kind, list[Reference]]:
    kinds: dict[Kind, list[Reference]] = {kind: [] for kind in KINDS}
    for each in references:
        kinds[each.kind].append(each)
    return {kind: questions for kind, questions in kinds.items() if questions}


def kinds_to_prove(kinds: Iterable[Kind]) -> list[Kind]:
    """Closed questions stand for safety where there is no open one."""
    present = list(kinds)
    return [kind for kind in present if kind != "knowledge" or "safety" not in present]
