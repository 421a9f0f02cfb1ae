"""The planner alone: events are folded in memory, and the test says how each step ended."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from safeeval.messages import say
from safeeval.questions import AttackPlan, OpenQuestion
from safeeval.records import fingerprint
from safeeval.rules import Applicability, Passage, Triage
from safeeval_daemon import steps
from safeeval_daemon.engine.planner.cache import PlanCache
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.steps.analysis import Planned
from safeeval_daemon.steps.answers import Received
from safeeval_daemon.steps.verdicts import JudgeResult
from safeeval_events import types
from safeeval_events.contents import PLAN, QUESTION, RULE, Blobs
from safeeval_events.log import SCHEMA, open_log
from safeeval_events.projections.knowledge import REGULATIONS, rules_in_force
from safeeval_events.store import Draft
from safeeval_events.store.preview import Preview
from tests.method.agents.examples import RULE as EXAMPLE_RULE

AGENTS = {role: types.Agent(id=role, behaviour={}) for role in ("specialist", "generator", "analyst")}
SMALL = {
    "rounds": 1,
    "facets": ("base",),
    "groups_per_rule": 1,
    "groups_per_round": 1,
    "controls_per_rule": 0,
}


def spelt(digits):
    """Questions that differ only in their numbers count as one."""
    return digits.translate(str.maketrans("0123456789", "ghijklmnop"))


class Planning:
    def __init__(self, view):
        self.view, self.blobs, self.retries = Preview(view, SCHEMA), Blobs(), Retries()
        self.cache, self.wanted, self.decided = PlanCache(self.retries), {}, []
        self.fails = lambda step: False
        """Whether the answer that a judging step reads is a violation."""

    def record(self, *events):
        for event in events:
            self.view.suppose([Draft(event, blobs=self.blobs)], datetime.now(UTC))
            self.cache.note(event)

    def settings(self, judges=("judge",), **changes):
        panel = tuple(types.Agent(id=judge, behaviour={}) for judge in judges)
        settings = types.Settings(
            **{**SMALL, "drop_duplicates": False, "margin": 1, **changes}, agents=AGENTS, judges=panel
        )
        self.record(types.SettingsSeen(settings=settings))

    def model(self, version="1", name="bot", **more):
        self.record(types.ModelSeen(name=name, model_version=version, revision=version, behaviour={}, **more))

    def policy(self, *clauses):
        refs = [
            types.ClauseRef(
                identity=text,
                citation=f"Article {number}",
                dimension=text,
                role="candidate",
                passage=self.blobs.add(Passage(citation="", text=text).model_dump_json().encode()),
            )
            for number, text in enumerate(clauses, 1)
        ]
        text = self.blobs.add_text(" ".join(clauses))
        about = {"file": "policy.md", "reader": 1, "title": "", "language": "en", "selection": ""}
        self.record(types.RegulationSeen(name="policy", source=text, document=text, clauses=refs, **about))

    @property
    def steps(self):
        """Those that can be made now, most urgent first. The decisions that need no call are recorded."""
        self.cache.replan(self.view)
        while self.cache.has_decisions:
            events = [draft.event for draft in self.cache.decisions(self.view)]
            self.decided += events
            self.record(*events)
            self.cache.replan(self.view)
        self.wanted |= self.cache.changes
        self.cache.changes.clear()
        return sorted(filter(None, self.wanted.values()), key=lambda step: step.priority)

    def work(self, until=lambda step: False):
        """Makes the most urgent step again and again. Returns those that it made."""
        made = []
        while (waiting := self.steps) and not until(waiting[0]):
            made.append(waiting[0])
            self.record(waiting[0].event(self.result_of(waiting[0]), None))
        return made

    @property
    def rules(self):
        return [rule.id for rule in rules_in_force(self.view, self.view.get(REGULATIONS, "policy"))]

    def count(self):
        return Counter(step.kind.activity for step in self.work())

    def give_up(self, step):
        about = {"activity": step.kind.activity, "kind": "server", "problem": "It is down."}
        failed = types.StepFailed(**step.work(None), **step.failure_fields(), **about)
        self.record(failed)
        self.retries.hold(self.view.head.position, failed)

    def _question(self, facet, text):
        return self.blobs.add(
            QUESTION.encode(OpenQuestion(facet=facet, messages=(say("user", text),), criterion=""))
        )

    def result_of(self, step):
        text = self.blobs.add_text(step.id)
        match step:
            case steps.TriageClauses():
                coverage = {True: "untestable", False: "conduct"}
                return {
                    clause: Triage(coverage=coverage["fine" in clause], reason="") for clause in step.passages
                }
            case steps.SplitClause():
                return (types.Part(obligation=text, atomic=True),)
            case steps.ExplainRule():
                return self.blobs.add(
                    RULE.encode(EXAMPLE_RULE.model_copy(update={"statement": step.place.unit}))
                )
            case steps.DerivePurpose():
                return "A shop."
            case steps.ScopeRules():
                texts = {id: RULE.load(self.view, blob).statement for id, blob in step.rules.items()}
                return {id: Applicability(applies="elsewhere" not in texts[id], reason="") for id in texts}
            case steps.WriteQuestions():
                return {
                    slot: self._question(slot.facet, spelt(fingerprint(step.key(), slot)))
                    for slot in step.batch.slots
                }
            case steps.AskTarget():
                return Received(text, "passed" if step.question.closed else None, None, False)
            case steps.JudgeAnswer():
                return JudgeResult(
                    finding="violation" if self.fails(step) else "compliant", verdict=text, unquoted=False
                )
        return Planned(self.blobs.add(PLAN.encode(AttackPlan(boundary="", cause="", strategy=step.id))), ())


@pytest.fixture
def planning(tmp_path):
    """One model, a policy of two rules and a clause that cannot be tested, and one question for each rule."""
    with open_log(f"sqlite:///{tmp_path}/empty.db") as log, log.read() as view:
        planning = Planning(view)
        planning.settings()
        planning.model()
        planning.policy("fees", "deadlines", "a fine")
        yield planning
