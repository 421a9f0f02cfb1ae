"""Remembers the planner's answers, and asks it again only about what new events touched."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from safeeval.must_pass import MUST_PASS
from safeeval_daemon.engine.planner.evaluation import EvaluationPlanner
from safeeval_daemon.engine.planner.finish import missing_results
from safeeval_daemon.engine.planner.floors import missing_alerts
from safeeval_daemon.engine.planner.inquiries import planning as inquiries
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.rules import TRIAGE_UNIT, RulePlanner
from safeeval_daemon.engine.planner.start import missing_start
from safeeval_daemon.engine.planner.traffic import Offer, TrafficPlanner
from safeeval_daemon.steps import Stage, StandaloneStep, Step, step_classes
from safeeval_events import types
from safeeval_events.projections.evaluations import EVALUATIONS, evaluation_of
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.inquiries import is_inquiry
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.projections.spend import OVERRUNS
from safeeval_events.store import Draft, Event, View

_PLANS_NOTHING = (
    types.BudgetFreed,
    types.BudgetRaised,
    types.BudgetReached,
    types.BudgetReset,
    types.CallMade,
    types.InputRejected,
    types.InputRestored,
    types.LabelsJudged,
    types.ReleaseRecorded,
    types.MonitorPaused,
    types.MonitorResumed,
    types.NoticeDelivered,
    types.OverrunAverted,
    types.OverrunForeseen,
    types.RuleApproved,
)
_STRAGGLERS = 16
_CHANGES_THE_STEPS = (types.BaselineAccepted, types.VerdictOverridden)


class Subject(NamedTuple):
    """A model under a regulation. With the empty model, the regulation itself."""

    model: str
    regulation: str


_STANDALONE = Subject("", "")
_TRAFFIC = Subject("\ntraffic", "")
_INQUIRIES = Subject("\ninquiries", "")
"""No model can have these names."""


class StepName(NamedTuple):
    """A step's place among all models and regulations."""

    model: str
    regulation: str
    id: str


def _is_a_must_pass_repeat(event: Event) -> bool:
    if not isinstance(event, types.AnswerReceived | types.VerdictGiven):
        return False
    return event.sheet.suite == MUST_PASS and event.sheet.run != event.account


def standalone_steps(view: View, retries: Retries) -> list[Step[Any]]:
    missing = {step.id: step for kind in step_classes(StandaloneStep) for step in kind.missing(view)}
    return [step for step in missing.values() if retries.runnable(view, [step])]


@dataclass
class _SubjectPlan:
    steps: dict[str, dict[types.StepId, Step[Any]]] = field(default_factory=dict)
    """By unit, then id."""
    stages: Counter[int] = field(default_factory=Counter)
    held: dict[int, dict[StepName, Step[Any]]] = field(default_factory=lambda: defaultdict(dict))
    """By phase: the steps that wait for an earlier one, and have not been handed out."""
    waiting: set[str] = field(default_factory=set)
    """The units that wait for work on other units."""


Duties = Literal["all", "inquiries", "evaluations"]
"""What a run works on. With `evaluations`, it starts no inquiry by itself."""


class PlanCache:
    """The steps that are missing, kept up to date as events arrive."""

    def __init__(self, retries: Retries, *, duties: Duties = "all") -> None:
        self._retries, self._duties = retries, duties
        self._inquiries_moved = True
        self._plans: dict[Subject, _SubjectPlan] = {}
        self._everything = True
        self._renamed: dict[str, str] = {}
        """A call that was in flight during a rename ends under the former name."""
        self._offers: dict[str, Offer] = {}
        self._traffic_moved = True
        self._touched: dict[Subject, dict[str, None] | None] = {}
        """The units to plan again, in order. None for all of a subject's."""
        self._to_review: dict[Subject, None] = {}
        self.changes: dict[StepName, Step[Any] | None] = {}
        """Steps that are newly wanted, and None for those that no longer are. The caller empties it."""

    @property
    def has_decisions(self) -> bool:
        return bool(self._to_review)

    def note(self, event: Event) -> None:
        if isinstance(event, types.TrafficEvent) or getattr(event, "account", None) == types.TRAFFIC:
            self._traffic_moved |= not isinstance(event, types.ConversationReceived | types.TrafficSeen)
            return
        if isinstance(event, types.InquiryEvent) or (isinstance(event, types.Work) and is_inquiry(event)):
            self._inquiries_moved = True
            return
        for kind in step_classes(StandaloneStep):
            if isinstance(event, (kind.kind.event, types.StepFailed, *kind.planned_after)):
                self._touch(_STANDALONE, None)
        if isinstance(event, types.ModelRenamed):
            self._renamed[event.former] = event.name
        if isinstance(event, types.EvaluationFinished):
            # Its replies may have named another served model, which asks for a recheck of the others.
            self._to_review |= {subject: None for subject in self._plans if subject.model == event.model}
        if isinstance(event, types.PurposeDerived):
            self.forget()
        elif isinstance(event, types.Work):
            if event.model in self._renamed:
                self._touch(Subject(self._renamed[event.model], event.regulation), event.unit)
            subject = Subject(event.model, event.regulation)
            self._touch(subject, None if event.unit == TRIAGE_UNIT and not event.model else event.unit)
            if _is_a_must_pass_repeat(event):
                # It may confirm a failure, which is told even if the budget holds up the rest.
                self._to_review[subject] = None
        elif isinstance(event, types.EvaluationStarted):
            self._touch(Subject(event.model, event.regulation), None)
            self._touch(Subject("", event.regulation), None)
        elif isinstance(event, types.AnswersWanted | types.BaselineExtended):
            self._touch(Subject(event.model, event.regulation), None)
        elif isinstance(event, types.Assessment) and not isinstance(event, _CHANGES_THE_STEPS):
            self._to_review[Subject(event.model, event.regulation)] = None
        elif not isinstance(event, _PLANS_NOTHING):
            self.forget()

    def forget(self) -> None:
        """Plans everything again."""
        self._everything = True

    def replan(self, view: View) -> None:
        if self._everything or self._inquiries_moved:
            self._replan_inquiries(view)
        if self._duties == "inquiries":
            self._everything = False
            self._to_review = {subject: None for subject in self._to_review if subject == _INQUIRIES}
            self._release(view, _INQUIRIES, self._plan_of(_INQUIRIES))
            return
        self._replan_traffic(view)
        if self._everything:
            self._survey(view)
        # A regulation's own work comes first, since it touches the rules of every model under it.
        for subject in [subject for subject in self._touched if not subject.model]:
            self._replan_regulation(view, subject, self._touched[subject])
        for subject, units in self._touched.items():
            if subject.model:
                self._replan_model(view, subject, units)
        for subject, plan in self._plans.items():
            # A decision may yet ask for more of the phase that has just ended.
            if plan.held and subject not in self._to_review:
                self._release(view, subject, plan)
        self._touched.clear()

    def decisions(self, view: View) -> list[Draft]:
        """The events that follow without a call. Call it right after `replan`, on the same view."""
        subjects, self._to_review = self._to_review, {}
        return [draft for subject in subjects for draft in self._review(view, subject)]

    def _replan_inquiries(self, view: View) -> None:
        steps, can_go_on = inquiries.inquiry_plan(view)
        runnable = [step for step in steps if self._retries.runnable(view, [step])]
        self._post(_INQUIRIES, {"": runnable}, whole=True)
        self._inquiries_moved = False
        if can_go_on:
            self._to_review[_INQUIRIES] = None

    def _replan_traffic(self, view: View) -> None:
        """It has a plan of its own, which no evaluation waits for."""
        rules_moved = self._everything or any(
            not (subject.model and subject.regulation) for subject in self._touched
        )
        if rules_moved:
            self._offers.clear()
        if rules_moved or self._traffic_moved:
            planners = (
                TrafficPlanner(view, row, self._retries, self._offers) for row in view.rows(MODELS).values()
            )
            self._post(_TRAFFIC, {"": [step for planner in planners for step in planner.steps()]}, whole=True)
        self._traffic_moved = False

    def _touch(self, subject: Subject, unit: str | None) -> None:
        if unit is None:
            self._touched[subject] = None
        elif (units := self._touched.setdefault(subject, {})) is not None:
            units[unit] = None

    def _survey(self, view: View) -> None:
        known = [Subject(row.model, row.regulation) for row in view.rows(EVALUATIONS).values()]
        names = [name for name, row in view.rows(REGULATIONS).items() if row.in_force]
        wanted = [Subject(model, name) for name in names for model in ("", *view.rows(MODELS))]
        for subject in (
            *(each for each in self._plans if each not in (_TRAFFIC, _INQUIRIES)),
            *known,
            *wanted,
            _STANDALONE,
        ):
            self._touch(subject, None)
        self._everything = False

    def _replan_regulation(self, view: View, subject: Subject, units: Iterable[str] | None) -> None:
        regulation = view.get(REGULATIONS, subject.regulation)
        if regulation is None or not regulation.in_force:
            standalone = standalone_steps(view, self._retries) if subject == _STANDALONE else []
            self._post(subject, {"": standalone}, whole=True)
            return
        preparation, plan = RulePlanner(view, regulation, self._retries), self._plan_of(subject)
        units = (
            None
            if units is None or regulation.is_imported
            else dict.fromkeys((*units, *sorted(plan.waiting)))
        )
        planned = {
            unit: preparation.steps(unit) for unit in (preparation.units() if units is None else units)
        }
        stages_changed, plan.waiting = self._post(subject, planned, whole=units is None), preparation.waiting
        rules = [rule.id for clause in units or () for rule in preparation.rules_of(clause)]
        for model in view.rows(MODELS):
            under = Subject(model, regulation.name)
            for rule in rules:
                self._touch(under, rule)
            if units is None:
                self._touch(under, None)
            if stages_changed:
                self._to_review[under] = None

    def _replan_model(self, view: View, subject: Subject, units: Iterable[str] | None) -> None:
        exam = self._evaluation_planner(view, subject)
        whole = units is None or exam is None
        if exam is None or (whole and exam.is_finished and not view.rows(GAPS, pair(*subject))):
            planned = {}
        else:
            planned = {unit: exam.steps(unit) for unit in (exam.planned_units() if units is None else units)}
        if self._post(subject, planned, whole) or whole:
            self._to_review[subject] = None

    def _evaluation_planner(self, view: View, subject: Subject) -> EvaluationPlanner | None:
        model, regulation = view.get(MODELS, subject.model), view.get(REGULATIONS, subject.regulation)
        evaluation = evaluation_of(view, *subject)
        if not (
            model and regulation and evaluation and regulation.in_force and model.is_under(regulation.name)
        ):
            return None
        if evaluation.revision != model.seen.revision:
            return None
        return EvaluationPlanner(view, model, regulation, evaluation, self._retries)

    def _post(self, subject: Subject, planned: dict[str, list[Step[Any]]], whole: bool) -> bool:
        """Replaces these units' steps, and says whether the set of pending stages changed."""
        plan = self._plan_of(subject)
        stages = set(+plan.stages)
        for unit in {**plan.steps, **planned} if whole else planned:
            old, new = plan.steps.pop(unit, {}), {step.id: step for step in planned.get(unit, ())}
            for id, step in old.items():
                plan.stages[step.stage] -= 1
                if new.get(id) != step:
                    name = StepName(step.place.model, subject.regulation, id)
                    if plan.held[Stage.phase(step.stage)].pop(name, None) is None:
                        self.changes[name] = None
            for id, step in new.items():
                plan.stages[step.stage] += 1
                if old.get(id) == step:
                    new[id] = old[id]  # The runner holds that one, so the copy can go.
                else:
                    name = StepName(step.place.model, subject.regulation, id)
                    plan.held[Stage.phase(step.stage)][name] = step
            if new:
                plan.steps[unit] = new
        return stages != set(+plan.stages)

    def _plan_of(self, subject: Subject) -> _SubjectPlan:
        return self._plans.get(subject) or self._plans.setdefault(subject, _SubjectPlan())

    def _pending(self, subject: Subject) -> Counter[int]:
        """The steps by stage, of an evaluation and of the work that it shares with others."""
        plans = (self._plans.get(subject), self._plans.get(Subject("", subject.regulation)))
        return sum((plan.stages for plan in plans if plan), Counter())

    def _release(self, view: View, subject: Subject, plan: _SubjectPlan) -> None:
        """A phase of an evaluation waits for those before it, or an idle endpoint would spend their budget.

        Where the budget will do, it does not wait for their last few steps, since a call can hang.
        """
        pending = self._pending(subject)
        stragglers = 0 if view.get(OVERRUNS, subject.regulation) else _STRAGGLERS
        for phase in list(plan.held):
            earlier = sum(steps for stage, steps in pending.items() if Stage.phase(stage) < phase)
            if earlier <= stragglers or not all(subject):
                self.changes.update(plan.held.pop(phase))

    def _review(self, view: View, subject: Subject) -> list[Draft]:
        if subject == _INQUIRIES:
            return inquiries.inquiry_decisions(view)
        model, regulation = view.get(MODELS, subject.model), view.get(REGULATIONS, subject.regulation)
        applies = model and regulation and regulation.in_force and model.is_under(regulation.name)
        if model and regulation and applies and (start := missing_start(view, model, regulation)):
            return [start]
        evaluation = evaluation_of(view, *subject)
        if evaluation is None:
            return []
        events = missing_alerts(view, evaluation)
        if not events and (exam := self._evaluation_planner(view, subject)):
            events = missing_results(exam, self._pending(subject).keys())
            if self._duties == "all":
                events += inquiries.missing_requests(view, exam.model, evaluation, events)
        return [Draft(event, cause=evaluation.position) for event in events]
