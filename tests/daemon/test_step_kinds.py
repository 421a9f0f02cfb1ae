"""What a kind of step declares, and what follows from that alone."""

import copy
from dataclasses import dataclass

import pytest

from safeeval.calls import Request
from safeeval.messages import dialogue_of, say
from safeeval_daemon.queries.plan import plan_run
from safeeval_daemon.redaction.requests import redact
from safeeval_daemon.steps import Kind, Place, Stage, StandaloneStep, Step, kind_of, step_classes
from safeeval_daemon.steps.step import Prepared
from safeeval_events.contents import ANSWER
from safeeval_events.log import SCHEMA
from safeeval_events.projections.answers import ANSWERS
from safeeval_events.projections.evaluations import EVALUATIONS
from safeeval_events.projections.gaps import kept
from safeeval_events.projections.inputs import MODELS, settings_of
from safeeval_events.store import BlobRef
from safeeval_events.store.events import from_json, to_json
from safeeval_events.types import (
    AnswerReceived,
    InputName,
    InputRestored,
    KeptWork,
    QuestionReviewed,
    Sheet,
    StepFailed,
    StepId,
    Work,
)
from tests.end_to_end.policies import CHEAP
from tests.fakes.openai_server import error


class Summarised(KeptWork):
    summary: BlobRef


@dataclass(frozen=True, kw_only=True)
class Summarise(StandaloneStep):
    """A kind that the product has never heard of. It sums up the answers of the model named `summed`."""

    kind = Kind("summarise", "analyst", Summarised, tokens=(1_000, 0), erasable=("summary",), urgency=9)
    planned_after = (AnswerReceived,)

    answer: str

    @classmethod
    def missing(cls, view):
        for evaluation in view.rows(EVALUATIONS).values() if view.get(MODELS, "summed") else ():
            for answer in view.rows(ANSWERS, evaluation.sheet("anchor")).values():
                place, agent = Place("", "summed", "", "summaries"), settings_of(view).agent("analyst")
                step = cls(place=place, stage=Stage.KNOWN, cause=None, agent=agent, answer=answer.blob)
                if not kept(view, Summarised, step.id):
                    yield step

    @property
    def id(self):
        return StepId("summarise", self.answer)

    def key(self):
        return self.id

    def needs(self):
        return (self.answer,)

    def prepare(self, inputs, endpoint, note):
        request = Request(messages=(say("user", dialogue_of(inputs.read(ANSWER, self.answer))),))
        return Prepared(request, "", lambda reply, blobs: blobs.add_text(f"In short: {reply.text}"))

    def event(self, result, call):
        return Summarised(**self.work(call), summary=result)

    def result_in(self, earlier):
        return earlier.summary


@pytest.fixture
def summed(world, monkeypatch):
    monkeypatch.setitem(SCHEMA.types, "Summarised", Summarised)
    world.configure(**CHEAP, agents={"default": world.endpoint("agent", price={"input": 2, "output": 8})})
    world.script.targets["agent"] = lambda prompt: "It declined."
    world.drop()
    world.register(name="summed")
    return world


def stored_texts(world, event):
    with world.log() as log, log.read() as view:
        return [
            data for data in view.blobs(event.call.texts | {getattr(event, "summary", "")}).values() if data
        ]


def concrete(base=Step):
    return [each for sub in base.__subclasses__() for each in (concrete(sub) or [sub])]


@pytest.mark.parametrize("step", [each for each in concrete() if each is not StandaloneStep])
def test_every_kind_of_step_declares_its_key_role_estimate_and_erasable_texts(step):
    assert step in step_classes(), f"it lacks {set(step.__abstractmethods__)}"
    assert isinstance(step.kind, Kind)
    assert sum(step.kind.tokens) > 0 or step.kind.role in ("search", "image")
    assert set(step.kind.erasable) <= step.kind.event.model_fields.keys()


def test_every_event_that_ends_a_step_has_a_kind():
    ends = {each for each in SCHEMA.types.values() if issubclass(each, Work)}
    # Only format 1 reviewed one question a call.
    assert {each for each in ends if kind_of(each) is None} == {StepFailed, QuestionReviewed}


def test_a_new_kind_of_step_is_planned_made_once_and_erased_with_the_answer_that_it_read(summed):
    summed.settle()
    (summary,) = summed.events(Summarised)
    assert not summed.settle()
    assert len(stored_texts(summed, summary.event)) == 3
    with summed.log() as log:
        redact(log, [summed.events(AnswerReceived)[0].position], None, "privacy", "ticket 7")
    assert stored_texts(summed, summary.event) == []


def test_a_new_kind_of_step_that_failed_is_shown_priced_and_erased(summed):
    summed.script.targets["agent"] = lambda prompt: error(400)
    summed.settle()
    (failed,) = summed.events(StepFailed)
    assert [(gap.activity, gap.model) for gap in summed.status().gaps] == [("summarise", "summed")]
    plan = plan_run(summed.config)
    assert (plan.calls.expected, plan.usd.expected) == (1, pytest.approx(0.002))
    assert stored_texts(summed, failed.event)
    with summed.log() as log:
        redact(log, [summed.events(AnswerReceived)[0].position], None, "privacy", "ticket 7")
    assert stored_texts(summed, failed.event) == []


@pytest.mark.parametrize("name", ["a:b/c.md", "caf\udce9.md"])
def test_keys_keep_their_stored_forms_and_their_parts(name):
    assert (StepId("ask", Sheet("e1", "anchor"), "q", 2), InputName("folder")) == (
        "ask/e1/anchor/q/2",
        "folder",
    )
    assert copy.deepcopy(Sheet("e1", "known")).suite == "known"
    read = from_json(InputRestored, to_json(InputRestored(input=InputName("file", name)))).input
    assert (read, read.kind) == (f"file:{name}", "file")
