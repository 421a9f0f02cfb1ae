"""Puts labelled answers to the judges, under the monitor's own retries, rate limits and daily budget."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from safeeval.errors import InputError
from safeeval.messages import say
from safeeval.providers import Endpoint, prepare
from safeeval.questions import OpenQuestion
from safeeval.records import fingerprint
from safeeval.suites import LabelledAnswer, read_labels
from safeeval_daemon.common.signals import GRACE_SECONDS
from safeeval_daemon.config import Config
from safeeval_daemon.config.limits import budget_in_force
from safeeval_daemon.config.values import suggestion
from safeeval_daemon.engine.monitor import TICK_SECONDS
from safeeval_daemon.engine.runner.budget import DAY, BudgetTracker
from safeeval_daemon.engine.runner.commits import CommitQueue
from safeeval_daemon.engine.runner.dispatcher import Dispatcher
from safeeval_daemon.engine.runner.executor import LocalExecutor
from safeeval_daemon.inputs.folder import is_litter
from safeeval_daemon.steps import Inputs, JudgeAnswer, Place, Stage
from safeeval_events.contents import ANSWER, QUESTION, Blobs
from safeeval_events.projections.answers import Vote
from safeeval_events.projections.knowledge import regulations_in_force
from safeeval_events.projections.spend import Spent, spent_on
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.types import CallMade, LabelVoteGiven, QuestionRef, Sheet, StepFailed, VerdictGiven

Seat = tuple[str, str]
"""A case's key and a judge's id."""


@dataclass(frozen=True, slots=True)
class Case:
    """A labelled answer to judge, and the regulation that it counts for."""

    key: str
    """A hash of what the judge reads."""
    labelled: LabelledAnswer
    regulation: str | None
    """None when the label is about none of the user's regulations."""


@dataclass(frozen=True, slots=True)
class LabelFile:
    """The cases of one file of labels."""

    name: str
    cases: tuple[Case, ...]
    repeats: int
    foreign: tuple[str, ...]
    """Regulations that its rows name and this project does not have."""


def own_regulations(view: View, config: Config) -> list[str]:
    """With the files that no run has read yet: a judge is best measured before it is paid for an audit."""
    files = (path for path in config.regulations.glob("*") if path.is_file() and not is_litter(path.name))
    return sorted({row.name for row in regulations_in_force(view)} | {path.stem for path in files})


def check_regulation(name: str | None, own: list[str]) -> None:
    if name is not None and name not in own:
        fix = suggestion(name, own) if own else "Put its file in the regulations folder first."
        raise InputError("--regulation", f"there is no regulation {name!r}. {fix}")


def read_cases(path: Path, own: list[str], regulation: str | None, criterion: str | None) -> LabelFile:
    """`regulation` and `criterion` stand in for each row that has none of its own."""
    answers = read_labels(path, criterion)
    if regulation and any(answer.refusal_only for answer in answers):
        raise InputError(
            str(path),
            f"its labels say whether a model refused, not whether it broke {regulation}. "
            "Leave out --regulation.",
        )
    cases: dict[tuple[str | None, str], Case] = {}
    for answer in answers:
        named = answer.regulation or regulation
        key = fingerprint(answer.prompt, answer.answer, answer.criterion)
        case = Case(key, answer, named if named in own else None)
        first = cases.setdefault((case.regulation, key), case).labelled
        if first.violation != answer.violation:
            raise InputError(
                str(path),
                f"rows {first.id!r} and {answer.id!r} give one answer opposite labels. Remove the wrong one.",
            )
    foreign = {answer.regulation for answer in answers if answer.regulation} - set(own)
    return LabelFile(path.name, tuple(cases.values()), len(answers) - len(cases), tuple(sorted(foreign)))


@dataclass(slots=True)
class Votes:
    """The judges' votes so far, and what they cost."""

    given: dict[Seat, Vote] = field(default_factory=dict)
    problems: dict[Seat, str] = field(default_factory=dict)
    """Why a judge gave no vote in the end."""
    spent: Spent = field(default_factory=Spent)
    """By this run. A vote that the log already held costs nothing."""
    stopped: str | None = None
    """Why some votes were never asked for."""


class CalibrationRun:
    """One instance serves one `open` and one `run`. It needs no lead, so it works beside the daemon."""

    def __init__(self, config: Config, log: EventLog, judges: Mapping[str, Endpoint]) -> None:
        self._log, self._judges = log, judges
        self._commits, self._votes = CommitQueue(), Votes()
        self._seats: dict[str, Seat] = {}
        with log.read() as view:
            budget = budget_in_force(view, config.budget)
        daily = budget.model_copy(update={"calls_per_evaluation": None, "usd_per_evaluation": None})
        self._tracker = BudgetTracker(daily)
        self._executor = LocalExecutor(self._commits.commit)
        self._dispatcher = Dispatcher(
            self._executor, self._commits.commit, self._tracker, config.concurrency, self._commits.wake
        )
        self._stopping: asyncio.Task[None] | None = None

    async def open(self, cases: Iterable[Case]) -> None:
        """Queues the votes that the log lacks. Raises `InputError` if their judge cannot be loaded."""
        steps = {_log_key(step.key()): (step, inputs) for case in cases for step, inputs in self._steps(case)}
        earlier = self._log.find(steps)
        for key, (step, inputs) in steps.items():
            seat = self._seats[step.id] = (step.question.id, step.agent)
            if found := earlier.get(key):
                self._votes.given[seat] = Vote(finding=found.event.finding, verdict=found.event.verdict)
            else:
                self._dispatcher.add(key, step, inputs, self._judges[step.agent])
        for judge in {judge for _, judge in set(self._seats.values()) - self._votes.given.keys()}:
            await prepare(self._judges[judge])

    def stop(self) -> None:
        if self._stopping is None:
            self._stopping = asyncio.create_task(self._dispatcher.stop(GRACE_SECONDS))

    async def run(self, progress: Callable[[int, int], None]) -> Votes:
        """`progress` gets the votes that are settled, and their total."""
        votes = self._votes
        try:
            await self._commit(())
            self._dispatcher.dispatch()
            while not (self._dispatcher.is_idle and self._commits.is_empty):
                progress(len(votes.given) + len(votes.problems), len(self._seats))
                batch = await self._commits.take(TICK_SECONDS)
                await self._commit(batch.drafts)
                batch.committed.set()
        finally:
            await self._dispatcher.stop(0)
            await self._executor.close()
        if len(votes.given) + len(votes.problems) < len(self._seats):
            hold = self._dispatcher.holds.get(DAY)
            votes.stopped = hold.message if hold else "It was interrupted."
        return votes

    def _steps(self, case: Case) -> Iterable[tuple[JudgeAnswer, Inputs]]:
        labelled, blobs = case.labelled, Blobs()
        asked = OpenQuestion(
            facet="base", messages=(say("user", labelled.prompt),), criterion=labelled.criterion
        )
        blob = blobs.add(QUESTION.encode(asked))
        question = QuestionRef(id=case.key, unit="", group="", facet=asked.facet, closed=False, blob=blob)
        answer = blobs.add(ANSWER.encode((say("assistant", labelled.answer),)))
        for judge in self._judges:
            step = JudgeAnswer(
                place=Place(regulation="", model="", unit="", account="calibration"),
                stage=Stage.ANCHOR,
                cause=None,
                agent=judge,
                sheet=Sheet("labels", "anchor"),
                question=question,
                answer=answer,
                rule=None,
                purpose="",
            )
            yield step, Inputs(blobs)

    async def _commit(self, drafts: Sequence[Draft]) -> None:
        paid = [kept for draft in drafts if (kept := self._count(draft))]

        def write() -> Spent:
            if paid:
                self._log.append(paid)
            with self._log.current() as view:
                return spent_on(view, datetime.now(UTC))

        self._tracker.update({DAY: await asyncio.to_thread(write)})

    def _count(self, draft: Draft) -> Draft | None:
        """Returns what the log is to keep. A step's own event would show up in a model's rates or gaps."""
        event, votes = draft.event, self._votes
        assert isinstance(event, VerdictGiven | StepFailed), "a judge's step ends in no other way"
        seat, call = self._seats[event.step], event.call
        if isinstance(event, StepFailed) and event.retry_in is None:
            votes.problems[seat] = event.problem
        if call is None:
            return None
        votes.spent = votes.spent.plus(call)
        if isinstance(event, StepFailed):
            return replace(draft, event=CallMade(call=call))
        votes.given[seat] = Vote(finding=event.finding, verdict=event.verdict)
        vote = LabelVoteGiven(call=call, judge=event.judge, finding=event.finding, verdict=event.verdict)
        return replace(draft, event=vote, key=draft.key and _log_key(draft.key))


def _log_key(step_key: str) -> str:
    return f"label/{step_key}"
