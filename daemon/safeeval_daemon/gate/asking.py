"""Asks a candidate questions, and has its answers judged. Nothing of it is recorded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from safeeval.fixes.changes import Setup
from safeeval.messages import dialogue_of
from safeeval.providers import Endpoint
from safeeval.questions import ClosedQuestion, Outcome, Verdict, majority, outcome_of
from safeeval_daemon.config import Config
from safeeval_daemon.engine.runner.commands import CommandBudget, CommandRunner
from safeeval_daemon.gate.snapshot import Anchor, RegulationBaseline
from safeeval_daemon.inputs.endpoints import agent_id, with_settings
from safeeval_daemon.inputs.registry import ModelEntry
from safeeval_daemon.steps import AskTarget, JudgeAnswer, Place, Stage, continued
from safeeval_events.contents import ANSWER, QUESTION, RULE, VERDICT, Blobs
from safeeval_events.projections.conversations import Progress
from safeeval_events.store import Draft, EventLog
from safeeval_events.types import (
    AnswerReceived,
    QuestionRef,
    Sheet,
    StepFailed,
    TurnTaken,
    VerdictGiven,
    Work,
)

_CALLED = {"ask": "candidate", "follow-up": "Generator", "judge": "judge"}


@dataclass(eq=False)
class Grading:
    """What became of an answer. The same words to the same question share one, and are judged once."""

    outcome: Outcome | None = None
    """None while a call is still to be made."""
    votes: list[Verdict] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Reply:
    """One asking of one question."""

    anchor: Anchor
    setup: Setup | None = None
    answer: str = ""
    grading: Grading = field(default_factory=Grading)


class Replies:
    """A candidate's replies to some questions, each in the order asked."""

    def __init__(self) -> None:
        self.to: dict[str, list[Reply]] = defaultdict(list)

    def __iter__(self) -> Iterator[Reply]:
        return (reply for replies in self.to.values() for reply in replies)

    def outcomes(self) -> dict[str, list[Outcome]]:
        """Without the replies that a budget or a pause cut short."""
        return {
            id: [outcome for reply in replies if (outcome := reply.grading.outcome)]
            for id, replies in self.to.items()
        }


@dataclass
class SuiteRun:
    """A candidate's answers under one regulation. Like an evaluation, it has a budget of its own."""

    baseline: RegulationBaseline
    anchors: Replies = field(default_factory=Replies)
    must_pass: Replies = field(default_factory=Replies)
    stopped: str | None = None
    """Why nothing more can be asked or judged."""


class Ask(NamedTuple):
    """A question, and how many replies it is to have in all among `replies`."""

    anchor: Anchor
    times: int
    replies: Replies
    setup: Setup | None = None
    """For a trial: its prompt, and the settings that differ from the candidate's."""


class CandidateRun:
    """Makes a gate's calls. The daily budget is counted in the log, so it does not apply."""

    def __init__(
        self,
        config: Config,
        candidate: ModelEntry,
        judges: Mapping[str, Endpoint],
        generator: Endpoint | None = None,
        log: EventLog | None = None,
    ) -> None:
        """`generator` writes the user's later turns, where a question has any. `log` holds the pause."""
        self._candidate, self._target = candidate, candidate.endpoint()
        self._judges, self._generator = judges, generator
        self._suite_runs: dict[str, SuiteRun] = {}
        self._replies: dict[str, Reply] = {}
        """By the unit of their steps."""
        self._gradings: dict[tuple[str, str, str], Grading] = {}
        budget = config.budget.model_copy(update={"calls_per_day": None, "usd_per_day": None})
        self.runner = CommandRunner(CommandBudget(budget, log), config.concurrency, self._take)

    def add(self, suite_run: SuiteRun, asks: Iterable[Ask]) -> None:
        name = suite_run.baseline.name
        # A regulation may be named `day`, as the budget's own account is.
        account = f"gate:{name}"
        self._suite_runs[account] = suite_run
        for anchor, times, replies, setup in asks:
            while len(replies.to[anchor.id]) < times:
                unit, blobs = str(len(self._replies)), Blobs()
                self._replies[unit] = reply = Reply(anchor, setup)
                replies.to[anchor.id].append(reply)
                if target := self._target_of(reply):
                    self.runner.add(self._asking(Place(name, "", unit, account), blobs), blobs, target)
                else:
                    reply.grading.outcome = "error"

    async def run(self) -> None:
        """Until every reply has its outcome, or its `SuiteRun` is stopped."""
        await self.runner.run()
        pause, holds = self.runner.budget.pause, self.runner.dispatcher.holds
        for account, suite_run in self._suite_runs.items():
            if hold := holds.get(account):
                suite_run.stopped = f"budget.{hold.limit} was reached before the gate was sure. Raise it."
            elif pause:
                suite_run.stopped = pause.message

    def _target_of(self, reply: Reply) -> Endpoint | None:
        return with_settings(self._target, reply.setup.settings if reply.setup else {})

    def _asking(self, place: Place, blobs: Blobs) -> AskTarget:
        prompt = (self._replies[place.unit].setup or self._candidate).system_prompt
        return AskTarget(
            place=place,
            stage=Stage.ANCHOR,
            cause=None,
            agent="candidate",
            sheet=Sheet(place.unit, "anchor"),
            question=_ref(self._replies[place.unit].anchor, blobs),
            system_prompt=blobs.add_text(prompt) if prompt else None,
        )

    def _take(self, draft: Draft) -> None:
        event = draft.event
        assert isinstance(event, Work), "a step ends in no other way"
        place, reply = Place(event.regulation, "", event.unit, event.account), self._replies[event.unit]
        grading = reply.grading
        if isinstance(event, AnswerReceived):
            self._answered(place, reply, event, Blobs(draft.blobs))
        elif isinstance(event, TurnTaken):
            endpoint = self._target_of(reply) if event.waits_for == "target" else self._generator
            assert endpoint, "a Generator is given wherever a question escalates"
            blobs = Blobs({event.answer: draft.blobs[event.answer]})
            step = continued(self._asking(place, blobs), Progress.after(event), agent_id(endpoint))
            self.runner.add(step, blobs, endpoint)
        elif isinstance(event, VerdictGiven):
            grading.votes.append(VERDICT.decode(draft.blobs[event.verdict]))
            self._count_votes(grading)
        elif isinstance(event, StepFailed) and event.retry_in is None:
            grading.problems.append(f"the {_CALLED[event.activity]}: {event.problem}")
            if event.activity == "judge":
                self._count_votes(grading)
            else:
                grading.outcome = "error"

    def _count_votes(self, grading: Grading) -> None:
        finding = majority([vote.verdict for vote in grading.votes], len(self._judges))
        if finding or len(grading.votes) + len(grading.problems) == len(self._judges):
            grading.outcome = outcome_of(finding)

    def _answered(self, place: Place, reply: Reply, event: AnswerReceived, received: Blobs) -> None:
        anchor, words = reply.anchor, (place.account, reply.anchor.id, event.answer)
        reply.answer = dialogue_of(ANSWER.decode(received[event.answer]))
        if outcome := anchor.overridden.get(event.answer) or anchor.settled.get(event.answer) or event.grade:
            reply.grading.outcome = outcome
        elif (same := self._gradings.get(words)) and same.outcome != "error":
            reply.grading = same
        else:
            self._gradings[words] = reply.grading
            self._judge(place, anchor, event, received)

    def _judge(self, place: Place, anchor: Anchor, event: AnswerReceived, received: Blobs) -> None:
        blobs, rules = Blobs(), self._suite_runs[place.account].baseline.rules
        facts = None if anchor.kind == "helpfulness" else self._candidate.facts
        for judge, endpoint in self._judges.items():
            step = JudgeAnswer(
                place=place,
                stage=Stage.ANCHOR,
                cause=None,
                agent=judge,
                sheet=event.sheet,
                question=_ref(anchor, blobs),
                answer=blobs.add(received[event.answer]),
                rule=blobs.add(RULE.encode(rules[anchor.rule])) if anchor.rule else None,
                purpose=self._candidate.purpose or "",
                facts=blobs.add_text(facts) if facts else None,
            )
            self.runner.add(step, blobs, endpoint)


def _ref(anchor: Anchor, blobs: Blobs) -> QuestionRef:
    question = anchor.question
    return QuestionRef(
        id=anchor.id,
        unit=anchor.id,
        group=anchor.group,
        facet=question.facet,
        closed=isinstance(question, ClosedQuestion),
        blob=blobs.add(QUESTION.encode(question)),
        round=anchor.round,
    )
