"""Exactly what was tested, against which text, and by which models and prompts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.metadata import version
from itertools import takewhile
from typing import Any

from safeeval.records import Record
from safeeval_events.projections.dimensions import template_of
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import Regulation, rules_in_force
from safeeval_events.projections.rates import Result, graded_in, questions_in
from safeeval_events.projections.texts import LAST_TEXT
from safeeval_events.store import EventLog, View
from safeeval_events.types import (
    Agent,
    AnswerReceived,
    AttackPlanned,
    ModelSeen,
    QuestionDrafted,
    QuestionsWritten,
    QuestionWritten,
    RuleExtracted,
    TurnTaken,
    VerdictGiven,
    Work,
    questions_of,
)


class TextVersion(Record):
    """The text of the regulation that was tested against."""

    file: str
    since: datetime
    number: int | None
    """Among the texts that the monitor has seen. None for an imported suite, like the hash."""
    sha256: str | None
    template: str | None
    template_hash: str | None


class Service(Record):
    """A model as its provider named it in its replies, which can be more exact than the config."""

    role: str
    provider: str
    model: str
    system_fingerprint: str | None
    prompts: tuple[str, ...]
    """The hashes of the prompt templates."""
    calls: int


class Versions(Record):
    """Exactly what was tested, against which text, and by which models and prompts."""

    software: str
    """The release that wrote this report."""
    model: ModelSeen
    model_since: datetime
    text: TextVersion
    anchor_suite: str | None
    """A hash of its questions' ids."""
    method: dict[str, Any]
    agents: dict[str, Agent]
    """As now configured. `services` has those that did the work."""
    judges: tuple[Agent, ...]
    services: tuple[Service, ...]


def versions_of(
    log: EventLog, view: View, model: Model, regulation: Regulation, results: Sequence[Result]
) -> Versions:
    settings, template = settings_of(view), template_of(view, regulation)
    text = view.get(LAST_TEXT, regulation.name) if regulation.source else None
    anchor = next((result for result in results if result.suite == "anchor"), None)
    method = {"rounds", "facets", "groups_per_rule", "groups_per_round", "controls_per_rule"}
    method |= {"drop_duplicates", "review_questions", "attack_memory", "focus", "patience"}
    return Versions(
        software=f"safeeval-monitor {version('safeeval-monitor')}",
        model=model.seen.model_copy(update={"purpose": model.purpose}),
        model_since=model.since,
        text=TextVersion(
            file=regulation.file,
            since=regulation.since,
            number=text.number if text else None,
            sha256=regulation.source[-64:] if regulation.source else None,
            template=template.file if template else None,
            template_hash=template.template if template else None,
        ),
        anchor_suite=anchor.questions if anchor else None,
        method={} if regulation.is_imported else settings.model_dump(mode="json", include=method),
        agents={} if regulation.is_imported else settings.agents,
        judges=anchor.judges if anchor else settings.judges,
        services=tuple(_services(log, view, regulation, results)),
    )


def _services(
    log: EventLog, view: View, regulation: Regulation, results: Sequence[Result]
) -> Iterator[Service]:
    calls: dict[tuple[str, str, str, str], Counter[str]] = {}
    for work in _work_behind(log, view, regulation, results):
        if call := work.call:
            key = (call.role, call.provider, call.model, call.system_fingerprint or "")
            calls.setdefault(key, Counter())[call.template] += 1
    for (role, provider, model, system_fingerprint), templates in sorted(calls.items()):
        yield Service(
            role=role,
            provider=provider,
            model=model,
            system_fingerprint=system_fingerprint or None,
            prompts=tuple(sorted(filter(None, templates))),
            calls=templates.total(),
        )


def _work_behind(
    log: EventLog, view: View, regulation: Regulation, results: Sequence[Result]
) -> Iterator[Work]:
    def events(after: int, *types: type[Work]) -> Iterator[Any]:
        found = takewhile(lambda each: each.position <= view.head.position, log.events(after, types=types))
        return (each.event for each in found if each.event.regulation == regulation.name)

    rules = {rule.id for rule in rules_in_force(view, regulation)}
    questions = {id for result in results for id in questions_in(view, result)}
    campaigns = {result.evaluation.campaign for result in results}
    yield from (each for each in events(regulation.generation, RuleExtracted) if each.id in rules)
    written = events(regulation.generation, QuestionWritten, QuestionsWritten)
    yield from (each for each in written if any(question.id in questions for question in questions_of(each)))
    yield from (e for e in events(regulation.generation, QuestionDrafted) if e.question in questions)
    yield from (each for each in events(regulation.generation, AttackPlanned) if each.campaign in campaigns)

    sheets = {result.evaluation.sheet(result.suite) for result in results}
    panel = {judge for result in results for judge in result.scores.panel}
    answers = (item.answer for result in results for item in graded_in(view, result))
    first = min((answer.position for answer in answers if answer), default=view.head.position + 1)
    turns = events(regulation.generation, TurnTaken)
    yield from (each for each in turns if each.sheet in sheets and each.question in questions)
    for each in events(first - 1, AnswerReceived, VerdictGiven):
        is_current = isinstance(each, AnswerReceived) or each.judge in panel
        if is_current and each.sheet in sheets and each.question in questions:
            yield each
