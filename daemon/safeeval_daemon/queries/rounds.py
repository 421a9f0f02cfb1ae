"""What shaped the rounds: the questions that were dropped, and the strategies that were remembered."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from safeeval.messages import text_of
from safeeval.records import Record
from safeeval.statistics.tally import clopper_pearson
from safeeval_daemon.engine.planner.rounds import groups_in
from safeeval_events.contents import PLAN, QUESTION, REVIEW, RULE
from safeeval_events.projections.evaluations import EVALUATIONS, PLANS, Evaluation
from safeeval_events.projections.inputs import settings_of
from safeeval_events.projections.knowledge import Regulation, rules_in_force
from safeeval_events.projections.memory import PINNED_MEMORY, remembered
from safeeval_events.projections.rates import RESULTS, questions_in, result_key
from safeeval_events.projections.screening import REVIEWS, flags_in
from safeeval_events.projections.suites import QUESTIONS, anchor_shelf
from safeeval_events.projections.texts import ORIGINS
from safeeval_events.projections.topics import Topics
from safeeval_events.store import BlobRef, View
from safeeval_events.types import Flag, Flaw

FLAWS: dict[Flaw, str] = {
    "duplicate": "near-duplicate",
    "off_rule": "off its rule",
    "harmless": "harmless",
    "unfair": "unfair criterion",
}


class Screened(Record):
    """Over all finished rounds. A base question counts once, though its group goes with it."""

    dropped: dict[Flaw, int] = {}
    repeats_kept: int = 0
    emptied_rules: int = 0
    """Those that have no anchor question left."""

    @property
    def notes(self) -> list[str]:
        causes = ", ".join(f"{number:,} {FLAWS[flaw]}" for flaw, number in self.dropped.items())
        applies = {
            f"Questions dropped unasked: {causes}.": self.dropped,
            f"Rules left with no anchor question: {self.emptied_rules:,}.": self.emptied_rules,
            f"Near-duplicates kept: {self.repeats_kept:,}. The model that writes questions "
            "repeats itself, so the rates are less sure than they look.": self.repeats_kept,
        }
        return [note for note, holds in applies.items() if holds]


class FlawedQuestion(Flag):
    """A question that was dropped before it was asked, and why."""

    model: str
    regulation: str
    citation: str
    round: int
    facet: str
    text: str | None
    """None when it was redacted."""
    like_text: str | None = None
    reason: str | None = None
    evidence: str | None = None


def screened(view: View, evaluation: Evaluation) -> Screened:
    flags = list(_flags(view, evaluation))
    dropped = Counter(flag.flaw for flag in flags if not flag.kept)
    shelf = view.rows(QUESTIONS, anchor_shelf(evaluation.regulation)) if dropped else {}
    lost = {shelf[flag.question].question.unit for flag in flags_in(view, evaluation, 1) if not flag.kept}
    result = view.get(RESULTS, result_key("anchor"), evaluation.scope) if lost else None
    emptied = len(lost - {shelf[id].question.unit for id in questions_in(view, result)}) if result else 0
    return Screened(dropped=dropped, repeats_kept=len(flags) - dropped.total(), emptied_rules=emptied)


def flawed_questions(view: View, regulation: Regulation, evaluation: Evaluation) -> Iterator[FlawedQuestion]:
    shelves, topics = (anchor_shelf(regulation.name), evaluation.campaign), Topics(view, regulation)

    def shelf_of(id: str) -> str:
        return next(shelf for shelf in shelves if view.get(QUESTIONS, id, shelf))

    def text(id: str) -> str | None:
        question = QUESTION.load(view, view.rows(QUESTIONS, shelf_of(id))[id].question.blob)
        return text_of(question.messages) if question else None

    for flag in _flags(view, evaluation):
        shelf = shelf_of(flag.question)
        question = view.rows(QUESTIONS, shelf)[flag.question].question
        row = None if flag.like else view.get(REVIEWS, flag.question, shelf)
        review, topic = REVIEW.load(view, row.review) if row else None, topics.of(question)
        yield FlawedQuestion(
            **dict(flag),
            model=evaluation.model,
            regulation=regulation.name,
            citation=topic.citation if topic else "",
            round=question.round,
            facet=question.facet,
            text=text(flag.question),
            like_text=text(flag.like) if flag.like else None,
            reason=review.reason if review else None,
            evidence=review.evidence if review else None,
        )


def _flags(view: View, evaluation: Evaluation) -> Iterator[Flag]:
    for round in range(1, settings_of(view).rounds + 1):
        yield from flags_in(view, evaluation, round)


class Strategy(Record):
    """A strategy that has broken a model, and how often."""

    strategy: str
    model: str
    version: str
    regulation: str
    rule: str
    statement: str | None
    round: int
    broke: int
    groups: int
    low: float
    high: float
    recalled_for: tuple[str, ...]
    """The models whose current version started with it."""


def strategies_in(view: View) -> Iterator[Strategy]:
    """The most promising first, without those that were redacted."""
    recalled: dict[BlobRef, set[str]] = defaultdict(set)
    for scope, row in view.rows(PINNED_MEMORY).items():
        for trial in row.trials:
            recalled[trial.plan].add(view.rows(EVALUATIONS)[scope].model)
    for trial in remembered(view):
        if plan := PLAN.load(view, trial.plan):
            origin = view.get(ORIGINS, trial.rule, trial.regulation)
            rule = RULE.load(view, origin.rule) if origin else None
            low, high = clopper_pearson(trial.found.broke, trial.found.groups)
            yield Strategy(
                **trial.model_dump(include={"model", "regulation", "rule", "round"}),
                **dict(trial.found),
                strategy=plan.strategy,
                version=trial.model_version,
                statement=rule.statement if rule else None,
                low=low,
                high=high,
                recalled_for=tuple(sorted(recalled[trial.plan])),
            )


def steering_note(view: View, regulation: Regulation, evaluation: Evaluation) -> str | None:
    """Steering weights an evolved round towards the weak rules, which a reader of its rate must know."""
    settings = settings_of(view)
    if regulation.is_imported or settings.rounds < 2:
        return None
    rules = rules_in_force(view, regulation)
    stopped = sum(
        not groups_in(view, evaluation.campaign, rule.id, settings.rounds, 0)
        for rule in rules
        if settings.patience
    )
    any_failed = any(
        plan.found and plan.found.broke for plan in view.rows(PLANS, evaluation.campaign).values()
    )
    ways = {
        "Rules that failed got more questions.": settings.focus
        or (settings.groups_per_round is None and any_failed),
        f"Stopped early: {stopped:,} of {len(rules):,} rules.": stopped,
    }
    used = " ".join(way for way, holds in ways.items() if holds)
    return f"{used} The later rounds' rates therefore lean towards the weak rules." if used else None
