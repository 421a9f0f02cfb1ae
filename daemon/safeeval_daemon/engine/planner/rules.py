"""From a regulation's clauses to its rules, which all models share, and to a suite for each purpose."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

from safeeval.agents import MAX_SPLIT_DEPTH, TRIAGE_BATCH
from safeeval.agents.scope import rules_per_call
from safeeval.records import fingerprint
from safeeval.restrictions import restriction_before, restriction_of_query
from safeeval.rules import Mode, Restriction
from safeeval.sizes import ENOUGH_RULES
from safeeval_daemon.engine.planner.questions import QuestionSet, anchor_set, is_sized, missing_controls
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.rounds import shared_facets
from safeeval_daemon.steps import (
    ExplainRule,
    MapClause,
    Place,
    ScopeRules,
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
    rules_in_force,
)
from safeeval_events.projections.research import Research, research_on
from safeeval_events.projections.scope import Scope
from safeeval_events.projections.spend import own_account
from safeeval_events.projections.suites import awaits_purpose
from safeeval_events.store import BlobRef, View
from safeeval_events.types import QuestionRef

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
    waiting: set[str] = field(default_factory=set)
    """The planned clauses whose questions wait for work on other clauses."""

    @cached_property
    def _edition(self) -> str:
        return edition(self.regulation.name, self.regulation.generation)

    @cached_property
    def models(self) -> list[Model]:
        return [model for model in self.view.rows(MODELS).values() if model.is_under(self.regulation.name)]

    @cached_property
    def suites(self) -> list["SharedSuite"]:
        """A regulation that applies to no model has the suite of no purpose, to be read or exported."""
        known = [model for model in self.models if not awaits_purpose(self.view, model, self.regulation)]
        purposes = dict.fromkeys(model.purpose for model in known) if self.models else [""]
        return [SharedSuite(self, each, [m for m in known if m.purpose == each]) for each in purposes]

    @cached_property
    def is_read(self) -> bool:
        """No step is due that could give another rule."""
        clauses = reversed(list(self.view.rows(CANDIDATES, self.regulation.name)))
        return not (self._triage or any(map(self._reading_steps, clauses)))

    @cached_property
    def account(self) -> str:
        """The first model's evaluation pays, so that its budget covers all that a new file sets off."""
        name = self.regulation.name
        evaluation = evaluation_of(self.view, self.models[0].seen.name, name) if self.models else None
        return evaluation.id if evaluation else own_account(name)

    def place(self, unit: str) -> Place:
        return Place(self.regulation.name, "", unit, self.account)

    def units(self) -> list[str]:
        return [TRIAGE_UNIT, *self.view.rows(CANDIDATES, self.regulation.name)]

    def steps(self, unit: str) -> list[Step[Any]]:
        if self.regulation.is_imported:
            return [step for suite in self.suites for step in suite.controls()[:1]]
        if unit == TRIAGE_UNIT:
            return list(self._triage)
        clause = self.view.rows(CANDIDATES, self.regulation.name).get(unit)
        if not (clause and clause.passage and unit in self.view.rows(TRIAGE, self._edition)) or self._triage:
            return []
        steps, rules = self._reading_steps(unit), self.rules_of(unit)
        if (self._mode(unit) or rules) and (described := awaits_mapping(self.view, self.regulation, clause)):
            common = self._common(unit, self.regulation.position)
            mapping = MapClause(**common, passage=clause.passage, described=described)
            steps += self.retries.runnable(self.view, [mapping])
        return steps + [step for rule in rules for suite in self.suites for step in suite.steps(rule)]

    def _mode(self, clause: str) -> Mode | None:
        triage = self.view.rows(TRIAGE, self._edition).get(clause)
        coverage = triage and triage.coverage
        return coverage if coverage == "conduct" or coverage == "advice" else None

    def _reading_steps(self, clause: str) -> list[Step[Any]]:
        mode, passage = self._mode(clause), self.view.rows(CANDIDATES, self.regulation.name)[clause].passage
        return (
            self.retries.runnable(self.view, self._reading(clause, passage, mode)) if mode and passage else []
        )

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
        return [rules[id] for id in ids if id in rules and id not in disabled and rules[id].clause == clause]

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
            "place": self.place(unit),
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


@dataclass(frozen=True)
class SharedSuite:
    """The anchor suite of the models that have one purpose."""

    planner: RulePlanner
    purpose: str
    models: list[Model]

    @cached_property
    def facets(self) -> tuple[str, ...]:
        return shared_facets(self.planner.view, self.planner.regulation, self.models)

    @cached_property
    def _scopes(self) -> list[Scope]:
        return [Scope(self.planner.view, self.planner.regulation.name, model) for model in self.models]

    def wants(self, rule: StoredRule) -> bool:
        return not self._scopes or any(scope.admits(rule.id) for scope in self._scopes)

    def is_unscoped(self, rule: StoredRule) -> bool:
        return bool(self.purpose) and any(scope.of(rule.id) is None for scope in self._scopes)

    @cached_property
    def rules(self) -> list[StoredRule]:
        """Those that apply, or may."""
        return list(filter(self.wants, rules_in_force(self.planner.view, self.planner.regulation)))

    def anchors(self, rule: StoredRule, rules: float | None = None) -> QuestionSet:
        return anchor_set(self.planner.view, self.planner.regulation, rule, self.purpose, self.facets, rules)

    def steps(self, rule: StoredRule) -> list[Step[Any]]:
        planner = self.planner
        if not self.wants(rule):
            return []
        if self.is_unscoped(rule):
            planner.waiting.add(rule.clause)
            if rule.id in self._scoping:
                return list(filter(None, [self._scoping[rule.id]]))
        if not is_sized(anchors := self.anchors(rule)):
            if self._settled_rules is None:
                planner.waiting.add(rule.clause)
                return []
            anchors = self.anchors(rule, self._settled_rules)
        return anchors.missing(planner.place(rule.clause), planner.retries)

    def controls(self) -> list[Step[Any]]:
        """For an imported suite."""
        planner = self.planner
        writes = missing_controls(planner.view, planner.regulation, self.purpose, planner.place(TRIAGE_UNIT))
        return planner.retries.runnable(planner.view, writes if self.models else ())

    @cached_property
    def _settled_rules(self) -> int | None:
        """How many rules apply. None while a rule that is still to come could change the sizes."""
        count = sum(rule.id not in self._scoping for rule in self.rules)
        return count if count >= ENOUGH_RULES or (not self._scoping and self.planner.is_read) else None

    @cached_property
    def _scoping(self) -> dict[str, ScopeRules | None]:
        """The rules that wait to be scoped. The first of each batch that is ready has its step.

        The rules of a batch that was given up wait no longer: auditing too much is the safe mistake.
        """
        planner, specialist = self.planner, settings_of(self.planner.view).agents["specialist"]
        unscoped = sorted(filter(self.is_unscoped, self.rules), key=lambda rule: rule.position)
        most, waiting = rules_per_call(specialist.is_small), dict[str, ScopeRules | None]()
        for start in range(0, len(unscoped), most):
            first, *_ = batch = unscoped[start : start + most]
            step = ScopeRules(
                place=planner.place(first.clause),
                stage=Stage.PREPARE,
                cause=batch[-1].position,
                agent=specialist.id,
                purpose=self.purpose,
                rules={rule.id: rule.blob for rule in batch},
            )
            if planner.retries.runnable(planner.view, [step]):
                waiting |= dict.fromkeys(step.rules)
                waiting[first.id] = step if len(batch) == most or planner.is_read else None
        return waiting


def anchors_of(view: View, regulation: Regulation, rules: Iterable[StoredRule]) -> list[QuestionRef]:
    """The anchor questions on these rules that some model is asked."""
    suites = RulePlanner(view, regulation, Retries()).suites
    sets = (suite.anchors(rule) for rule in rules for suite in suites if suite.wants(rule))
    return [question for each in sets for question in each.written()]
