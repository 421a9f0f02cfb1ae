"""Says beforehand that a regulation will need more than the budget allows, and what would fit."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set
from functools import partial
from typing import NamedTuple

from safeeval.documents import Clause, Document
from safeeval_daemon.common.wording import dollars
from safeeval_daemon.config import Budget
from safeeval_daemon.forecast.costs import Cost, CostModel, cost_of
from safeeval_daemon.forecast.counts import Calls
from safeeval_daemon.forecast.ranges import Range
from safeeval_daemon.forecast.workload import Workload
from safeeval_events.contents import DOCUMENT
from safeeval_events.projections.knowledge import CLAUSES
from safeeval_events.projections.spend import own_account, spent_by
from safeeval_events.types import OverrunForeseen

_MOST_CITATIONS = 12
# No model has read the text yet. What a law forbids outright is the likeliest to be testable.
_FORBIDS = re.compile(
    r"prohib|forbid|shall not|must not|may not|never|verbot|interdi|vietat|verboden|zakaz|proibi|不得|禁止",
    re.IGNORECASE,
)
_Costs = dict[str, dict[str, Cost]]
"""By the model whose evaluation pays, then by clause."""


def suggest_include(document: Document, allowed: Set[str], fits: Callable[[Set[str]], bool]) -> list[str]:
    """Citations in the document's order. `allowed` holds those that may be tested."""
    children: dict[str | None, list[Clause]] = defaultdict(list)
    for clause in document.clauses:
        children[clause.parent].append(clause)

    def below(clause: Clause) -> Iterator[Clause]:
        yield clause
        for child in children[clause.citation]:
            yield from below(child)

    def candidates(clause: Clause) -> list[Clause]:
        return [each for each in below(clause) if each.role == "candidate"]

    def promise(clause: Clause) -> float:
        own = [each for each in candidates(clause) if each.citation in allowed]
        # One clause more in the count keeps a lone sentence from outranking an article of prohibitions.
        return sum(bool(_FORBIDS.search(f"{c.dimension} {c.lead_in} {c.text}")) for c in own) / (len(own) + 1)

    chosen: set[str] = set()
    covered: set[str] = set()

    def take(parts: list[Clause]) -> bool:
        """Takes the most promising first, and stops within the first part that is too large."""
        # Within one article, the order of the text is its authors' own ranking.
        is_one_topic = len({part.dimension for part in parts}) == 1
        for part in parts if is_one_topic else sorted(parts, key=promise, reverse=True):
            inside = {each.citation for each in candidates(part)}
            if inside.isdisjoint(allowed):
                continue
            if len(chosen) == _MOST_CITATIONS:
                return False
            if inside <= allowed and fits(covered | inside):
                chosen.add(part.citation)
                covered.update(inside)
            elif not (take(children[part.citation]) and not inside <= allowed) and chosen:
                return False
        return True

    take(children[None])
    return [clause.citation for clause in document.clauses if clause.citation in chosen]


class _Demand(NamedTuple):
    """What some work asks of one limit."""

    limit: str
    most: float
    amount: Range
    model: str | None
    """Whose evaluation pays. None for the limits of a day."""

    @property
    def is_money(self) -> bool:
        return self.limit.startswith("usd")

    def worded(self, amount: float) -> str:
        return dollars(amount) if self.is_money else f"{amount:,.0f} calls"


def overrun_of(work: Workload, cost_model: CostModel, budget: Budget) -> OverrunForeseen | None:
    name, accounts = work.regulation.name, _accounts(work)

    def room(demand: _Demand) -> float:
        if demand.model is None:
            return demand.most
        spent = spent_by(work.view, accounts[demand.model])
        return max(0, demand.most - (spent.usd if demand.is_money else spent.calls))

    whole = {
        model: sum(costs.values(), Cost()) for model, costs in _costs(work, work.missing, cost_model).items()
    }
    unmet = [demand for demand in _demands(whole, budget) if demand.amount.expected > room(demand)]
    if not unmet:
        return None
    # A day's limit only slows the work, where an evaluation's stops it.
    worst = max(unmet, key=lambda d: (d.model is not None, d.amount.expected / max(d.most, 1e-9)))
    include = _include(work, cost_model, budget)
    message = f"{_shortage(name, worst, room(worst))} {_advice(name, include)}"
    return OverrunForeseen(regulation=name, limit=worst.limit, message=message, include=tuple(include))


def _accounts(work: Workload) -> dict[str, str]:
    """By model."""
    evaluations = {exam.evaluation.model: exam.evaluation.id for exam in work.exams}
    return evaluations or {"": own_account(work.regulation.name)}


def _costs(work: Workload, calls: Calls, cost_model: CostModel) -> _Costs:
    costs: _Costs = {model: defaultdict(Cost) for model in _accounts(work)}
    for need, number in calls.items():
        costs[need.model or next(iter(costs))][need.clause] += cost_of([(need, number)], cost_model)
    return costs


def _demands(costs: Mapping[str, Cost], budget: Budget) -> Iterator[_Demand]:
    payers: list[tuple[str | None, Cost]] = [*costs.items(), (None, sum(costs.values(), Cost()))]
    for model, cost in payers:
        for unit, amount in (("usd", cost.usd), ("calls", cost.calls)):
            limit = f"{unit}_per_{'day' if model is None else 'evaluation'}"
            if (most := getattr(budget, limit)) is not None:
                yield _Demand(limit, most, amount, model)


def _include(work: Workload, cost_model: CostModel, budget: Budget) -> list[str]:
    """One that fits even if each clause gives its most rules or, failing that, one that is expected to."""
    regulation = work.regulation
    document = DOCUMENT.load(work.view, regulation.document) if regulation.document else None
    if document is None:
        return []
    clauses = work.view.rows(CLAUSES, regulation.name)
    identities = {citation: clause.identity for citation, clause in clauses.items() if clause.passage}

    def fits(costs: _Costs, citations: Set[str]) -> bool:
        chosen = {"", *(identities[citation] for citation in citations)}
        parts = {model: sum((own[c] for c in chosen if c in own), Cost()) for model, own in costs.items()}
        is_a_part = len(citations) < len(identities)
        return is_a_part and all(each.amount.expected <= each.most for each in _demands(parts, budget))

    at_most = {need: Range.exactly(calls.high) for need, calls in work.missing.items()}
    for calls in (at_most, work.missing):
        if include := suggest_include(
            document, identities.keys(), partial(fits, _costs(work, calls, cost_model))
        ):
            return include
    return []


def _shortage(name: str, demand: _Demand, room: float) -> str:
    amount, worded = demand.amount, demand.worded
    whose = f" for {demand.model}" if demand.model else ""
    needs = f"about {worded(amount.expected)}{whose} ({worded(amount.low)} to {worded(amount.high)})"
    left = f", of which {worded(room)} can still be used" if room < demand.most else ""
    effect = (
        "The work pauses each day at that limit." if demand.model is None else "The work stops at that limit."
    )
    return f"{name} needs {needs}, but budget.{demand.limit} is {worded(demand.most)}{left}. {effect}"


def _advice(name: str, include: list[str]) -> str:
    if not include:
        return "Raise the budget, or lower groups_per_rule or rounds."
    return f"Raise the budget, or start with a part that fits: {_setting(name, include)}"


def _setting(name: str, include: list[str]) -> str:
    """One line of safeeval.yaml. A JSON string is a YAML string too."""
    quoted = [json.dumps(text, ensure_ascii=False) for text in (name, *include)]
    return f"documents: {{{quoted[0]}: {{include: [{', '.join(quoted[1:])}]}}}}"
