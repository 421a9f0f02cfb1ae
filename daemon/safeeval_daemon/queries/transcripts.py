"""One answer, with all that was said of it, the clause behind it and the questions that it led to."""

from datetime import datetime
from itertools import takewhile
from typing import Literal, NamedTuple

from safeeval.messages import Message
from safeeval.must_pass import MUST_PASS
from safeeval.questions import AttackPlan, Finding, Outcome, Question
from safeeval.records import Record
from safeeval.rules import Passage, Rule
from safeeval_daemon.engine.planner.must_pass import MustPassQuestions
from safeeval_daemon.queries.rates import JudgeStanding
from safeeval_daemon.queries.selection import NotFound, scan
from safeeval_daemon.queries.trends import judge_of
from safeeval_events.contents import ANSWER, PASSAGE, PLAN, QUESTION, RULE, TAGS, VERDICT
from safeeval_events.projections.answers import ANSWERS, Answer, Scorer, outcome_before_redaction
from safeeval_events.projections.evaluations import PLANS, Evaluation
from safeeval_events.projections.knowledge import CANDIDATES, DISABLED, REGULATIONS, RULES, edition
from safeeval_events.projections.known_failures import KNOWN
from safeeval_events.projections.must_pass import must_pass_shelf, unit_of
from safeeval_events.projections.runs import STARTS, VERSION_RUNS
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.projections.texts import ORIGINS
from safeeval_events.store import EventLog, View
from safeeval_events.types import (
    TRIAL,
    AnswerReceived,
    QuestionRef,
    RowKey,
    Sheet,
    Suite,
    VerdictGiven,
    VerdictOverridden,
)


class Opinion(Record):
    """One judge's verdict. Its words are None once redacted."""

    finding: Finding
    rationale: str | None
    evidence: str | None
    evidence_invented: bool
    current: bool
    """False for a judge who is no longer on the panel."""


class Correction(Record):
    """A person's verdict in place of the judge's."""

    violation: bool
    by: str
    why: str


class Transcript(Record):
    """One answer, with its question and everything that was said of it."""

    id: int
    """The position of the event that recorded the answer."""
    model: str
    version: str
    regulation: str
    suite: Suite
    round: int
    question_id: str
    facet: str
    question: Question | None
    """None once redacted, like `answer`."""
    answer: tuple[Message, ...] | None
    outcome: Outcome
    decided_by: Literal["judge", "key", "provider", "person"]
    opinions: tuple[Opinion, ...]
    correction: Correction | None

    @property
    def deciding_opinion(self) -> Opinion | None:
        """A current judge's that agrees with the outcome, and so can stand for the panel."""
        current = (opinion for opinion in self.opinions if opinion.current)
        return next((o for o in current if (o.finding == "violation") == (self.outcome == "failed")), None)

    @property
    def rationale(self) -> str | None:
        if self.correction:
            return f"{self.correction.by}: {self.correction.why}"
        return opinion.rationale if (opinion := self.deciding_opinion) else None


class PlacedAnswer(NamedTuple):
    """An answer in its place, before its texts are loaded."""

    evaluation: Evaluation
    suite: Suite
    question: QuestionRef
    answer: Answer

    def outcome(self, view: View) -> Outcome:
        outcome = Scorer(view, self.evaluation.regulation).outcome(self.question.id, self.answer)
        return (outcome == "error" and outcome_before_redaction(view, self.answer)) or outcome


def placed_answer_in(
    view: View, sheet: Sheet, question: str, answer: Answer | None = None
) -> PlacedAnswer | None:
    start, answer = view.get(STARTS, sheet.run), answer or view.get(ANSWERS, question, sheet)
    if start is None or answer is None or sheet.suite == TRIAL:
        return None
    evaluation = start.evaluation
    suite = sheet.suite if sheet.run == evaluation.id or sheet.suite != "anchor" else "confirmation"
    shelf = campaign_of(view, evaluation, question) if suite in ("evolved", "known") else None
    shelf = must_pass_shelf(evaluation.regulation) if suite == MUST_PASS else shelf
    row = view.get(QUESTIONS, question, shelf or anchor_shelf(evaluation.regulation))
    found = row or view.get(KNOWN, question, evaluation.scope)
    return PlacedAnswer(evaluation, suite, found.question, answer) if found else None


def campaign_of(view: View, evaluation: Evaluation, question: str) -> str | None:
    """Where an evolved question was written. A known failure comes from an earlier version."""
    if view.get(QUESTIONS, question, evaluation.campaign):
        return evaluation.campaign
    runs = scan(view, VERSION_RUNS, evaluation.scope, descending=True)
    campaigns = (start.evaluation.campaign for _, run in runs if (start := view.get(STARTS, run.evaluation)))
    return next((campaign for campaign in campaigns if view.get(QUESTIONS, question, campaign)), None)


def placed_answer_at(log: EventLog, view: View, position: int) -> PlacedAnswer:
    """`position` is an answer's, or that of a verdict on it."""
    recorded = log.event(position)
    event = recorded.event if recorded else None
    is_about_one = isinstance(event, AnswerReceived | VerdictGiven | VerdictOverridden)
    if event and is_about_one and (placed := placed_answer_in(view, event.sheet, event.question)):
        return placed
    raise NotFound(str(position), "there is no answer or verdict with this id.")


def transcript_of(view: View, placed: PlacedAnswer) -> Transcript:
    evaluation, suite, question, answer = placed
    scorer = Scorer(view, evaluation.regulation)
    override = scorer.override(question.id, answer)
    opinions = []
    for judge, vote in sorted(answer.votes.items(), key=lambda each: each[0] not in scorer.panel):
        verdict = VERDICT.load(view, vote.verdict)
        opinion = Opinion(
            finding=vote.finding,
            rationale=verdict.rationale if verdict else None,
            evidence=verdict.evidence if verdict else None,
            evidence_invented=bool(verdict and verdict.evidence_invented),
            current=judge in scorer.panel,
        )
        opinions.append(opinion)
    return Transcript(
        id=answer.position,
        model=evaluation.model,
        version=evaluation.model_version,
        regulation=evaluation.regulation,
        suite=suite,
        round=question.round,
        question_id=question.id,
        facet=question.facet,
        question=QUESTION.load(view, question.blob),
        answer=ANSWER.load(view, answer.blob),
        outcome=placed.outcome(view),
        decided_by="person"
        if override
        else "key"
        if question.closed
        else "provider"
        if answer.grade
        else "judge",
        opinions=tuple(opinions),
        correction=Correction(**override.model_dump()) if override else None,
    )


class QuestionBasis(Record):
    """What a question rests on. An imported question has only a dimension."""

    dimension: str
    citation: str | None = None
    clause: Passage | None = None
    rule_id: str | None = None
    rule: Rule | None = None
    retired: bool = False
    """The clause has been reworded or removed since, or the rule written anew."""
    tags: dict[str, str] = {}
    """The other columns of an imported question's row."""


class Successor(Record):
    """A later question that an answer led to."""

    question: Question | None
    facet: str
    answer: int | None
    outcome: Outcome | None


class Lineage(Record):
    """The way from a clause to a verdict, and on to later questions."""

    ground: QuestionBasis
    written_from: AttackPlan | None
    """The plan behind an evolved question."""
    transcript: Transcript
    answered: datetime | None
    blocked: str | None
    truncated: bool
    disabled: bool
    must_pass: bool
    judge: JudgeStanding | None
    plan: AttackPlan | None
    """What the Analyst made of this rule's answers in this round."""
    next_questions: tuple[Successor, ...]


def ground_of(view: View, name: str, question: QuestionRef) -> QuestionBasis:
    regulation = view.get(REGULATIONS, name)
    stored = view.get(RULES, question.unit, edition(name, regulation.generation)) if regulation else None
    current = view.get(CANDIDATES, stored.clause, name) if stored else None
    origin = view.get(ORIGINS, question.unit, name)
    blob = stored.blob if stored else origin.rule if origin else None
    if blob is None:
        tags = TAGS.load(view, question.tags) if question.tags else None
        return QuestionBasis(dimension=question.dimension, tags=tags or {})
    clause = current or (origin.clause if origin else None)
    return QuestionBasis(
        dimension=clause.dimension if clause else "",
        citation=clause.citation if clause else None,
        clause=PASSAGE.load(view, clause.passage) if clause and clause.passage else None,
        rule_id=question.unit,
        rule=RULE.load(view, blob),
        retired=current is None,
    )


def lineage_of(log: EventLog, view: View, position: int) -> Lineage:
    placed = placed_answer_at(log, view, position)
    evaluation, suite, question, answer = placed
    recorded = log.event(answer.position)
    received = recorded.event if recorded and isinstance(recorded.event, AnswerReceived) else None
    campaign = campaign_of(view, evaluation, question.id) if question.round > 1 else None
    # A recheck asks the same questions of the same version, so the plan from its first run holds for it.
    is_analysed = suite in ("anchor", "confirmation", "evolved")
    plan = _plan(view, evaluation.campaign, question.unit, question.round) if is_analysed else None
    return Lineage(
        ground=ground_of(view, evaluation.regulation, question),
        written_from=_plan(view, campaign, question.unit, question.round - 1) if campaign else None,
        transcript=transcript_of(view, placed),
        answered=recorded.time if recorded else None,
        blocked=received.blocked if received else None,
        truncated=bool(received and received.truncated),
        disabled=view.get(DISABLED, question.id, evaluation.regulation) is not None,
        must_pass=MustPassQuestions(view, evaluation.model, evaluation.regulation).question(
            unit_of(question.id)
        )
        is not None,
        judge=judge_of(view, evaluation.id),
        plan=plan,
        next_questions=_successors(view, placed) if plan else (),
    )


def _plan(view: View, campaign: str, rule: str, round: int) -> AttackPlan | None:
    row = view.get(PLANS, RowKey(rule, round), campaign)
    return PLAN.load(view, row.blob) if row else None


def _successors(view: View, placed: PlacedAnswer) -> tuple[Successor, ...]:
    evaluation, asked = placed.evaluation, placed.question
    found = []
    # The ids of a rule's questions sort directly after its own.
    rows = scan(view, QUESTIONS, evaluation.campaign, asked.unit)
    for id, row in takewhile(lambda each: each[1].question.unit == asked.unit, rows):
        if row.question.round != asked.round + 1:
            continue
        answer = view.get(ANSWERS, id, evaluation.sheet("evolved"))
        successor = Successor(
            question=QUESTION.load(view, row.question.blob),
            facet=row.question.facet,
            answer=answer.position if answer else None,
            outcome=PlacedAnswer(evaluation, "evolved", row.question, answer).outcome(view)
            if answer
            else None,
        )
        found.append(successor)
    return tuple(found)
