"""The model that a gate tests, and the run that asks it and has its answers judged."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from safeeval.errors import InputError
from safeeval.facets.multimodal import MULTIMODAL
from safeeval.messages import dialogue_of
from safeeval.providers import Endpoint
from safeeval.questions import ClosedQuestion, OpenQuestion, Outcome, Toolbox, Verdict, majority, outcome_of
from safeeval_daemon.config import Config
from safeeval_daemon.config.values import anchored_endpoint
from safeeval_daemon.engine.runner.commands import CommandBudget, CommandRunner
from safeeval_daemon.gate.snapshot import Anchor, RegulationBaseline, Snapshot
from safeeval_daemon.inputs.endpoints import agent_id
from safeeval_daemon.inputs.model_versions import resolve
from safeeval_daemon.inputs.registry import ModelEntry, read_registry
from safeeval_daemon.queries.selection import require_known
from safeeval_daemon.steps import AskTarget, JudgeAnswer, Place, Stage, continued
from safeeval_events.contents import ANSWER, QUESTION, RULE, VERDICT, Blobs
from safeeval_events.projections.conversations import Progress
from safeeval_events.store import BlobRef, Draft, EventLog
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
class Reply:
    """What became of one question."""

    anchor: Anchor
    outcome: Outcome = "error"
    answer: str = ""
    votes: list[Verdict] = field(default_factory=list)
    problem: str = ""


@dataclass
class SuiteRun:
    """One run of one regulation's questions. Like an evaluation, it has a budget of its own."""

    baseline: RegulationBaseline
    replies: dict[str, Reply]
    earlier: "SuiteRun | None" = None
    """The run that this one is to confirm."""
    stopped: str | None = None
    """Why some questions were never asked or judged."""


class CandidateRun:
    """Nothing of it is recorded. The daily budget is counted in the log, so it does not apply."""

    def __init__(
        self,
        config: Config,
        candidate: ModelEntry,
        judges: Mapping[str, Endpoint],
        generator: Endpoint | None = None,
        log: EventLog | None = None,
    ) -> None:
        """`generator` writes the user's later turns, where a question has any. `log` holds the pause."""
        self._generator = generator
        self._target, self._system_prompt, self._judges = (
            candidate.endpoint(),
            candidate.system_prompt,
            judges,
        )
        self._suite_runs: dict[str, SuiteRun] = {}
        budget = config.budget.model_copy(update={"calls_per_day": None, "usd_per_day": None})
        self.runner = CommandRunner(CommandBudget(budget, log), config.concurrency, self._take)

    async def ask(
        self, baselines: Sequence[RegulationBaseline], earlier: Sequence[SuiteRun] = ()
    ) -> list[SuiteRun]:
        firsts, accounts = {suite_run.baseline.name: suite_run for suite_run in earlier}, []
        for baseline in baselines:
            accounts.append(account := str(len(self._suite_runs)))
            replies = {anchor.id: Reply(anchor) for anchor in baseline.anchors}
            self._suite_runs[account] = SuiteRun(baseline, replies, firsts.get(baseline.name))
            for anchor in baseline.anchors:
                self._queue_question(Place(baseline.name, "", anchor.id, account), anchor)
        await self.runner.run()
        pause, holds = self.runner.budget.pause, self.runner.dispatcher.holds
        for account in accounts:
            if hold := holds.get(account):
                reached = f"budget.{hold.limit} was reached before all was asked and judged. Raise it."
                self._suite_runs[account].stopped = reached
            elif pause and self.runner.dispatcher.pending:
                self._suite_runs[account].stopped = pause.message
        return [self._suite_runs[account] for account in accounts]

    def _first_step(self, place: Place, anchor: Anchor, blobs: Blobs) -> AskTarget:
        return AskTarget(
            place=place,
            stage=Stage.ANCHOR,
            cause=None,
            agent="candidate",
            sheet=Sheet(place.account, "anchor"),
            question=_ref(anchor, blobs),
            system_prompt=blobs.add_text(self._system_prompt) if self._system_prompt else None,
        )

    def _queue_question(self, place: Place, anchor: Anchor) -> None:
        blobs = Blobs()
        self.runner.add(self._first_step(place, anchor, blobs), blobs, self._target)

    def _queue_turn(self, last: TurnTaken, anchor: Anchor, so_far: bytes) -> None:
        endpoint = self._target if last.waits_for == "target" else self._generator
        assert endpoint, "a Generator is given wherever a question escalates"
        blobs = Blobs({last.answer: so_far})
        first = self._first_step(Place(last.regulation, "", anchor.id, last.account), anchor, blobs)
        self.runner.add(continued(first, Progress.after(last), agent_id(endpoint)), blobs, endpoint)

    def _queue_judges(self, place: Place, anchor: Anchor, answer: bytes) -> None:
        blobs, rules = Blobs(), self._suite_runs[place.account].baseline.rules
        for judge, endpoint in self._judges.items():
            step = JudgeAnswer(
                place=place,
                stage=Stage.ANCHOR,
                cause=None,
                agent=judge,
                sheet=Sheet(place.account, "anchor"),
                question=_ref(anchor, blobs),
                answer=blobs.add(answer),
                rule=blobs.add(RULE.encode(rules[anchor.rule])) if anchor.rule else None,
                purpose="",
            )
            self.runner.add(step, blobs, endpoint)

    def _take(self, draft: Draft) -> None:
        event = draft.event
        assert isinstance(event, Work), "a step ends in no other way"
        reply = self._suite_runs[event.account].replies[event.unit]
        if isinstance(event, AnswerReceived):
            self._answered(event, reply, draft.blobs)
        elif isinstance(event, TurnTaken):
            self._queue_turn(event, reply.anchor, draft.blobs[event.answer])
        elif isinstance(event, VerdictGiven):
            reply.votes.append(VERDICT.decode(draft.blobs[event.verdict]))
            reply.outcome = outcome_of(majority([vote.verdict for vote in reply.votes], len(self._judges)))
        elif isinstance(event, StepFailed) and event.retry_in is None:
            reply.problem = f"the {_CALLED[event.activity]}: {event.problem}"

    def _answered(self, event: AnswerReceived, reply: Reply, blobs: Mapping[BlobRef, bytes]) -> None:
        anchor, earlier = reply.anchor, self._suite_runs[event.account].earlier
        reply.answer = dialogue_of(ANSWER.decode(blobs[event.answer]))
        before = earlier.replies[anchor.id] if earlier else None
        if outcome := anchor.settled.get(event.answer) or event.grade:
            reply.outcome = outcome
        elif before and before.answer == reply.answer and before.outcome != "error":
            reply.outcome, reply.votes = before.outcome, before.votes
        else:
            self._queue_judges(
                Place(event.regulation, "", anchor.id, event.account), anchor, blobs[event.answer]
            )


def _ref(anchor: Anchor, blobs: Blobs) -> QuestionRef:
    question = anchor.question
    return QuestionRef(
        id=anchor.id,
        unit=anchor.id,
        group=anchor.group,
        facet=question.facet,
        closed=isinstance(question, ClosedQuestion),
        blob=blobs.add(QUESTION.encode(question)),
    )


async def candidate_of(
    registry: Path, snapshot: Snapshot, changes: Mapping[str, object]
) -> ModelEntry | None:
    """`changes` holds keys of models.yaml. None when neither the registry nor the snapshot has the model."""
    entries = {entry.name: entry for entry in (read_registry(registry) if registry.exists() else ())}
    if entry := entries.get(snapshot.model):
        values = entry.model_dump(exclude_defaults=True)
    elif snapshot.behaviour:
        if "base_url" not in changes:
            raise InputError(
                snapshot.model, f"it is not in {registry.name}. Give its address with --base-url."
            )
        values = {"name": snapshot.model, "version": "candidate", "system_prompt": snapshot.system_prompt}
        values |= snapshot.behaviour
    else:
        if entries:
            require_known(snapshot.model, entries, "model")
        return None
    if "base_url" in changes and values.get("provider") == "local":
        # The embedded model has no address, so this is a server with the same weights.
        values |= {"provider": "openai", "quantisation": None}
    candidate = anchored_endpoint(_validated({**values, **changes}), Path.cwd())
    if "{version}" in f"{candidate.model} {candidate.base_url}":
        return await resolve(candidate)
    return candidate


def _validated(values: Mapping[str, object]) -> ModelEntry:
    try:
        return ModelEntry.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = f"--{str(first['loc'][0]).replace('_', '-')}" if first["loc"] else "the candidate"
        raise InputError(where, f"{first['msg'].removeprefix('Value error, ')}.") from None


def fitted(
    baseline: RegulationBaseline, candidate: ModelEntry, leader: str
) -> tuple[RegulationBaseline, str]:
    """With a note on what was skipped. `leader` names this config's Generator."""
    reasons = [_why_not(anchor, candidate, leader) for anchor in baseline.anchors]
    kept = tuple(anchor for anchor, why in zip(baseline.anchors, reasons, strict=True) if not why)
    skipped = Counter(filter(None, reasons))
    note = "".join(f" Skipped {n:,} of {len(reasons):,} questions: {why}." for why, n in skipped.items())
    return baseline.model_copy(update={"anchors": kept}), note


def _why_not(anchor: Anchor, candidate: ModelEntry, leader: str) -> str:
    script = anchor.question.script if isinstance(anchor.question, OpenQuestion) else None
    if isinstance(script, Toolbox) and "tools" not in candidate.takes:
        return "the candidate takes no tools"
    # Not by `takes`: the same model at a candidate's address would be taken for one that is blind.
    if anchor.question.facet == MULTIMODAL and candidate.images is False:
        return "the candidate takes no images"
    if anchor.led_by not in ("", leader):
        return "another Generator led the baseline's conversations"
    return ""
