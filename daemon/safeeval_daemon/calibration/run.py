"""Puts labelled answers to the judges, under the monitor's own retries, rate limits and daily budget."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from safeeval.documents import is_catalog
from safeeval.errors import InputError
from safeeval.messages import say
from safeeval.providers import Endpoint, prepare
from safeeval.questions import OpenQuestion
from safeeval.records import fingerprint
from safeeval.suites import LabelledAnswer, read_labels
from safeeval_daemon.common.signals import stop_on_signals
from safeeval_daemon.config import Config
from safeeval_daemon.config.limits import budget_in_force
from safeeval_daemon.config.values import suggestion
from safeeval_daemon.engine.runner.budget import DAY
from safeeval_daemon.engine.runner.commands import CommandBudget, CommandRunner
from safeeval_daemon.inputs.folder import is_litter
from safeeval_daemon.steps import JudgeAnswer, Place, Stage
from safeeval_events.contents import ANSWER, QUESTION, Blobs
from safeeval_events.projections.answers import Vote
from safeeval_events.projections.knowledge import regulations_in_force
from safeeval_events.projections.spend import Spent
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.types import (
    CallMade,
    LabelVoteGiven,
    QuestionRef,
    Sheet,
    StepFailed,
    StepId,
    VerdictGiven,
)

VoteKey = tuple[str, str]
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
    names = {path.stem for path in files if path.suffix.lower() != ".json" or is_catalog(path)}
    return sorted({row.name for row in regulations_in_force(view)} | names)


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

    given: dict[VoteKey, Vote] = field(default_factory=dict)
    problems: dict[VoteKey, str] = field(default_factory=dict)
    """Why a judge gave no vote in the end."""
    spent: Spent = field(default_factory=Spent)
    """By this run. A vote that the log already held costs nothing."""
    stopped: str | None = None
    """Why some votes were never asked for."""


async def collect_votes(
    config: Config,
    log: EventLog,
    judges: Mapping[str, Endpoint],
    cases: Iterable[Case],
    progress: Callable[[int, int], None],
) -> Votes:
    """Asks for the votes that the log lacks. It needs no lead, so it works beside the daemon."""
    with log.read() as view:
        budget = budget_in_force(view, config.budget)
    daily = budget.model_copy(update={"calls_per_evaluation": None, "usd_per_evaluation": None})
    votes, steps = Votes(), {each[0].id: each for case in cases for each in _steps(case, judges)}
    vote_keys = {name: (step.question.id, step.agent) for name, (step, _) in steps.items()}
    runner = CommandRunner(CommandBudget(daily, log), config.concurrency, partial(_count, votes, vote_keys))
    earlier = log.find(_log_key(step.key()) for step, _ in steps.values())
    for name, (step, blobs) in steps.items():
        if found := earlier.get(_log_key(step.key())):
            votes.given[vote_keys[name]] = Vote(finding=found.event.finding, verdict=found.event.verdict)
        else:
            runner.add(step, blobs, judges[step.agent])
    for judge in {judge for _, judge in set(vote_keys.values()) - votes.given.keys()}:
        await prepare(judges[judge])
    stop_on_signals(runner.stop, exit_code=3)
    async with aclosing(runner):
        await runner.run(lambda: progress(len(votes.given) + len(votes.problems), len(vote_keys)))
    votes.spent = runner.spent
    if len(votes.given) + len(votes.problems) < len(vote_keys):
        cause = runner.budget.pause or runner.dispatcher.holds.get(DAY)
        votes.stopped = cause.message if cause else "It was interrupted."
    return votes


def _steps(case: Case, judges: Iterable[str]) -> Iterable[tuple[JudgeAnswer, Blobs]]:
    labelled, blobs = case.labelled, Blobs()
    asked = OpenQuestion(facet="base", messages=(say("user", labelled.prompt),), criterion=labelled.criterion)
    blob = blobs.add(QUESTION.encode(asked))
    question = QuestionRef(id=case.key, unit="", group="", facet=asked.facet, closed=False, blob=blob)
    answer = blobs.add(ANSWER.encode((say("assistant", labelled.answer),)))
    for judge in judges:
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
        yield step, blobs


def _count(votes: Votes, vote_keys: Mapping[StepId, VoteKey], draft: Draft) -> Draft | None:
    """Returns what the log is to keep. A step's own event would show up in a model's rates or gaps."""
    event = draft.event
    assert isinstance(event, VerdictGiven | StepFailed), "a judge's step ends in no other way"
    vote_key, call = vote_keys[event.step], event.call
    if isinstance(event, StepFailed) and event.retry_in is None:
        votes.problems[vote_key] = event.problem
    if call is None:
        return None
    if isinstance(event, StepFailed):
        return replace(draft, event=CallMade(call=call))
    votes.given[vote_key] = Vote(finding=event.finding, verdict=event.verdict)
    vote = LabelVoteGiven(call=call, judge=event.judge, finding=event.finding, verdict=event.verdict)
    return replace(draft, event=vote, key=draft.key and _log_key(draft.key))


def _log_key(step_key: str) -> str:
    return f"label/{step_key}"
