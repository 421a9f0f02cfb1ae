"""From a regulation's clauses to its anchor suite. All models share this work."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

from safeeval.agents import MAX_SPLIT_DEPTH, TRIAGE_BATCH
from safeeval.records import fingerprint
from safeeval.restrictions import restriction_before, restriction_of_query
from safeeval.rules import Mode, Restriction
from safeeval_daemon.engine.planner.questions import anchor_set, control_set
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.steps import (
    ExplainRule,
    MapClause,
    Place,
    SearchCases,
    SplitClause,
    Stage,
    Step,
    TriageClauses,
    WriteQuery,
)
from safeeval_events.contents import OBLIGATION, PASSAGE, QUERY
from safeeval_events.projections.dimensions import awaits_mapping, template_of
from safeeval_events.projections.evaluations import evaluation_of
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS, triage_step
from safeeval_events.projections.inputs import MODELS, Model, settings_of
from safeeval_events.projections.knowledge import (
    CANDIDATES,
    DISABLED,
    OWN_RULES,
    REPLACED,
    RULES,
    SPLITS,
    TRIAGE,
    Regulation,
    StoredRule,
    edition,
)
from safeeval_events.projections.research import Research, research_on
from safeeval_events.projections.spend import own_account
from safeeval_events.store import BlobRef, View

TRIAGE_UNIT = ""


def step_towards(view: View, regulation: Regulation, explain: ExplainRule) -> Step[Any]:
    """The query, then the search, then the rule itself. Where search is off, only the last."""
    settings = settings_of(view)
    if (source := settings.search_for(regulation.name)) is None:
        return explain
    done = research_on(view, regulation.name, explain.rule)
    if restriction := _restriction(view, explain, done):
        return replace(explain, withheld=restriction)
    if done.findings or done.failed:
        return replace(explain, findings=done.findings, search_failed=not done.findings, cause=done.position)
    common: dict[str, Any] = {
        name: getattr(explain, name) for name in ("place", "stage", "generation", "rule")
    }
    if done.query:
        return SearchCases(**common, cause=done.position, agent=source.id, query=done.query)
    template = template_of(view, regulation)
    return WriteQuery(
        **common,
        cause=explain.cause,
        agent=explain.agent,
        obligation=explain.obligation,
        title=regulation.title,
        language=regulation.language,
        jurisdiction=settings.jurisdictions.get(regulation.name)
        or (template.jurisdiction if template else ""),
    )


def _restriction(view: View, explain: ExplainRule, done: Research) -> Restriction | None:
    passage, obligation = PASSAGE.load(view, explain.passage), OBLIGATION.load(view, explain.obligation)
    if passage and obligation and (restriction := restriction_before(passage, obligation)):
        return restriction
    query = QUERY.load(view, done.query) if done.query else None
    return restriction_of_query(query) if query else None


@dataclass(frozen=True, slots=True)
class Leaf:
    """An end of a clause's tree of splits: an obligation that is ready to be a rule, or is to be split."""

    path: str
    obligation: BlobRef | None
    atomic: bool
    cause: int


@dataclass(frozen=True)
class RulePlanner:
    """The steps from a regulation's clauses to its anchor suite."""

    view: View
    regulation: Regulation
    retries: Retries

    @cached_property
    def _edition(self) -> str:
        return edition(self.regulation.name, self.regulation.generation)

    @cached_property
    def models(self) -> list[Model]:
        return [model for model in self.view.rows(MODELS).values() if model.is_under(self.regulation.name)]

    @cached_property
    def account(self) -> str:
        """The first model's evaluation pays, so that its budget covers all that a new file sets off."""
        name = self.regulation.name
        evaluation = evaluation_of(self.view, self.models[0].seen.name, name) if self.models else None
        return evaluation.id if evaluation else own_account(name)

    def _place(self, unit: str) -> Place:
        return Place(self.regulation.name, "", unit, self.account)

    def units(self) -> list[str]:
        return [TRIAGE_UNIT, *self.view.rows(CANDIDATES, self.regulation.name)]

    def steps(self, unit: str) -> list[Step[Any]]:
        if unit == TRIAGE_UNIT:
            return list(self._triage)
        clause = self.view.rows(CANDIDATES, self.regulation.name).get(unit)
        triage = self.view.rows(TRIAGE, self._edition).get(unit)
        if not (clause and clause.passage and triage) or self._triage:
            return []
        if triage.coverage == "conduct" or triage.coverage == "advice":
            steps = self.retries.runnable(self.view, self._reading(unit, clause.passage, triage.coverage))
        elif self.rules_of(unit):
            steps = []
        else:
            return []
        if described := awaits_mapping(self.view, self.regulation, clause):
            common = self._common(unit, self.regulation.position)
            mapping = MapClause(**common, passage=clause.passage, described=described)
            steps += self.retries.runnable(self.view, [mapping])
        for rule in self.rules_of(unit):
            steps += anchor_set(self.view, self.regulation, rule).missing(self._place(unit), self.retries)
            for purpose in dict.fromkeys(model.seen.purpose for model in self.models):
                controls = control_set(self.view, self.regulation, rule, purpose)
                steps += controls.missing(self._place(unit), self.retries)
        return steps

    @property
    def is_reading(self) -> bool:
        """More rules are on their way. A clause that an agent failed on holds nothing up."""
        triaged, gaps = (
            self.view.rows(TRIAGE, self._edition),
            self.view.rows(GAPS, pair("", self.regulation.name)),
        )
        failed = {
            gap.unit for gap in gaps.values() if gap.kind in ("bad_output", "unusable_input", "rejected")
        }
        return any(
            clause not in triaged or (triaged[clause].coverage in get_args(Mode) and self.unread(clause))
            for clause in self.view.rows(CANDIDATES, self.regulation.name)
            if clause not in failed
        )

    def rules_of(self, clause: str) -> list[StoredRule]:
        rules, disabled = self.view.rows(RULES, self._edition), self.view.rows(DISABLED, self.regulation.name)
        own = self.view.rows(OWN_RULES, self._edition).get(clause)
        read = (self._rule_id(clause, leaf) for leaf in self._leaves(clause) if leaf.atomic)
        ids = dict.fromkeys((*read, *(own.ids if own else ())))
        return [rules[id] for id in ids if id in rules and id not in disabled]

    def unread(self, clause: str) -> list[Leaf]:
        """The parts of a clause that are still to be split, or explained."""
        rules, replaced = self.view.rows(RULES, self._edition), self.view.rows(REPLACED, self._edition)

        def is_read(leaf: Leaf) -> bool:
            return leaf.atomic and ((id := self._rule_id(clause, leaf)) in rules or id in replaced)

        return [leaf for leaf in self._leaves(clause) if not is_read(leaf)]

    def _rule_id(self, clause: str, leaf: Leaf) -> str:
        return fingerprint(self.regulation.generation, clause, leaf.obligation)[:12]

    def _leaves(self, clause: str, leaf: Leaf | None = None, depth: int = 1) -> Iterator[Leaf]:
        leaf = leaf or Leaf("", None, False, self.regulation.position)
        split = None if leaf.atomic else self.view.rows(SPLITS, self._edition).get(clause + leaf.path)
        if split is None:
            yield leaf
            return
        deepest = depth >= MAX_SPLIT_DEPTH
        for number, part in enumerate(split.parts):
            below = Leaf(f"{leaf.path}/{number}", part.obligation, part.atomic or deepest, split.position)
            yield from self._leaves(clause, below, depth + 1)

    def _reading(self, clause: str, passage: BlobRef, mode: Mode) -> Iterator[Step[Any]]:
        for leaf in self.unread(clause):
            common: dict[str, Any] = {**self._common(clause, leaf.cause), "passage": passage}
            if not leaf.atomic:
                yield SplitClause(**common, path=leaf.path, part=leaf.obligation)
            elif leaf.obligation:
                id = self._rule_id(clause, leaf)
                explain = ExplainRule(**common, rule=id, obligation=leaf.obligation, mode=mode)
                yield step_towards(self.view, self.regulation, explain)

    def _common(self, unit: str, cause: int) -> dict[str, Any]:
        return {
            "place": self._place(unit),
            "stage": Stage.PREPARE,
            "cause": cause,
            "agent": settings_of(self.view).agent("specialist"),
            "generation": self.regulation.generation,
        }

    @cached_property
    def _triage(self) -> list[TriageClauses]:
        done, gaps = (
            self.view.rows(TRIAGE, self._edition),
            self.view.rows(GAPS, pair("", self.regulation.name)),
        )
        together: list[tuple[str, BlobRef]] = []
        batches = []
        for identity, clause in self.view.rows(CANDIDATES, self.regulation.name).items():
            if identity in done or not clause.passage:
                continue
            gap = gaps.get(triage_step(identity))
            if gap and gap.kind == "bad_output":
                # One clause may have spoilt its batch. Alone, it can hold up no other.
                if gap.in_batch or self.retries.is_due(gap):
                    batches.append([(identity, clause.passage)])
            elif self.retries.is_due(gap):
                together.append((identity, clause.passage))
        batches += [together[start : start + TRIAGE_BATCH] for start in range(0, len(together), TRIAGE_BATCH)]
        common = self._common(TRIAGE_UNIT, self.regulation.position)
        return [TriageClauses(**common, passages=dict(batch)) for batch in batches]
