"""All that a gate needs of the log: one model's anchor questions, and how its baseline answered them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final, Literal, Self

from pydantic import Field, ValidationError, model_validator

from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.questions import Outcome, Question
from safeeval.records import Record
from safeeval.rules import Rule
from safeeval.statistics import tally
from safeeval_daemon.engine.planner.references import COUNTED, baseline_outcomes
from safeeval_daemon.queries.rates import JudgeStanding, judge_standing
from safeeval_events.contents import QUESTION, RULE
from safeeval_events.log import open_log
from safeeval_events.projections.answers import OVERRIDES, Scorer
from safeeval_events.projections.baselines import BASELINES, BaselineAnswers, has_nothing_to_ask
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import MODELS, Model, settings_of
from safeeval_events.projections.knowledge import Regulation, regulations_in_force, rules_in_force
from safeeval_events.projections.rates import LAST_COMPLETE, graded_in
from safeeval_events.store import EventLog, NoLog, View

FORMAT: Final = "safeeval-baseline"
_GZIP = b"\x1f\x8b"
_AGAIN = "Write it again with `safeeval baseline export`."


class Anchor(Record):
    """A fixed question, and how the baseline answered it."""

    id: str
    label: str = ""
    """The id in an imported file."""
    group: str
    dimension: str
    citation: str = ""
    rule: str | None = None
    question: Question
    passed: int = Field(ge=0)
    answered: int = Field(ge=1)
    """Both count the baseline's runs."""
    settled: dict[str, Outcome] = {}
    """By an answer's hash. Words that were judged or overridden before count as they did then."""
    led_by: str = ""
    """Names the Generator that wrote the user's later turns in those runs."""

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.passed > self.answered:
            raise ValueError("passed is more than answered")
        return self


class RegulationBaseline(Record):
    """A model's baseline under one regulation."""

    name: str
    model_version: str
    runs: int
    judge: JudgeStanding
    rules: dict[str, Rule] = {}
    anchors: tuple[Anchor, ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if any(anchor.rule is not None and anchor.rule not in self.rules for anchor in self.anchors):
            raise ValueError("a question's rule is missing")
        if len({anchor.id for anchor in self.anchors}) < len(self.anchors):
            raise ValueError("a question is there twice")
        return self


class Snapshot(Record):
    """All that a gate needs of the log."""

    format: Literal["safeeval-baseline"]
    version: Literal[1]
    model: str
    behaviour: dict[str, Any] = {}
    """The current version's provider, model and sampling."""
    system_prompt: str | None = None
    panel: tuple[str, ...] = ()
    baselines: tuple[RegulationBaseline, ...] = ()
    missing: dict[str, str] = {}
    """Why a regulation that applies has no baseline."""
    head: str = ""
    """The hash of the log's last event."""

    @classmethod
    def empty(cls, model: str) -> Self:
        return cls(format=FORMAT, version=1, model=model)


def snapshot_of(view: View, name: str) -> Snapshot:
    model = view.get(MODELS, name)
    if model is None:
        return Snapshot.empty(name)
    found = {
        regulation.name: _baseline_under(view, model, regulation)
        for regulation in regulations_in_force(view)
        if model.is_under(regulation.name) and not has_nothing_to_ask(view, name, regulation.name)
    }
    prompt = view.blob(model.seen.system_prompt) if model.seen.system_prompt else None
    return Snapshot.empty(name).model_copy(
        update={
            "behaviour": model.seen.behaviour,
            "system_prompt": prompt.decode() if prompt else None,
            "panel": settings_of(view).panel,
            "baselines": tuple(each for each in found.values() if not isinstance(each, str)),
            "missing": {regulation: why for regulation, why in found.items() if isinstance(why, str)},
            "head": view.head.hash,
        }
    )


def _baseline_under(view: View, model: Model, regulation: Regulation) -> RegulationBaseline | str:
    """Or the reason why there is none."""
    scope = pair(model.seen.name, regulation.name)
    baseline, last = view.get(BASELINES, scope), view.get(LAST_COMPLETE, scope)
    if baseline is None or last is None:
        return "the model has no complete run yet"
    answers, marker = BaselineAnswers(view, scope), Scorer(view, regulation.name)
    rules = {row.id: rule for row in rules_in_force(view, regulation) if (rule := RULE.load(view, row.blob))}
    overridden = _overridden(view, regulation.name)
    anchors, outcomes = [], []
    for item in graded_in(view, last):
        ref = item.question
        led_by = next((each.led_by for each in answers.to(ref.id).values() if each.led_by), "")
        before = baseline_outcomes(
            view, marker, ref.id, [a for a in answers.to(ref.id).values() if a.was_led_like(led_by)]
        )
        outcomes += [(ref.group, outcome) for outcome in before]
        counted = [outcome for outcome in before if outcome in COUNTED]
        question = QUESTION.load(view, ref.blob)
        if not (counted and question and (regulation.is_imported or ref.unit in rules)):
            continue
        judged = {a.blob: marker.outcome(ref.id, a) for a in answers.to(ref.id).values() if not a.grade}
        anchor = Anchor(
            id=ref.id,
            label=ref.label,
            group=ref.group,
            dimension=item.topic.dimension,
            citation=item.topic.citation,
            rule=None if regulation.is_imported else ref.unit,
            question=question,
            passed=len(counted) - counted.count("failed"),
            answered=len(counted),
            led_by=led_by,
            settled={**{k: v for k, v in judged.items() if v != "error"}, **overridden.get(ref.id, {})},
        )
        anchors.append(anchor)
    if not tally(outcomes).is_complete:
        return "the current judge has not read the baseline's answers yet, or they were erased first"
    if not anchors:
        return "the baseline has answered none of today's questions yet"
    current = last.model_copy(update={"judges": settings_of(view).judges})
    return RegulationBaseline(
        name=regulation.name,
        model_version=baseline.model_version,
        runs=baseline.runs,
        judge=judge_standing(view, model, current),
        rules=rules,
        anchors=tuple(anchors),
    )


def _overridden(view: View, regulation: str) -> dict[str, dict[str, Outcome]]:
    by_question: dict[str, dict[str, Outcome]] = {}
    for each in view.rows(OVERRIDES, regulation).values():
        by_question.setdefault(each.question, {})[each.answer] = "failed" if each.violation else "passed"
    return by_question


@contextmanager
def from_database(url: str, model: str) -> Iterator[tuple[Snapshot, EventLog | None]]:
    """With the log, which stays open so that a pause is noticed. It creates no database."""
    try:
        log = open_log(url, create=False)
    except NoLog:
        yield Snapshot.empty(model), None
        return
    with log:
        with log.read() as view:
            snapshot = snapshot_of(view, model)
        yield snapshot, log


def from_file(path: Path, model: str) -> Snapshot:
    try:
        with path.open("rb") as file:
            start = file.read(len(_GZIP))
            data = b"" if start == _GZIP else start + file.read()
    except OSError as error:
        raise InputError(str(path), f"cannot be read: {error.strerror}. Check the path.") from None
    if start == _GZIP:
        return _from_log_export(path, model)
    snapshot = _parse(path, decode(data, str(path)))
    if snapshot.model != model:
        raise InputError(str(path), f"it is the baseline of {snapshot.model}, not of {model}.")
    return snapshot


def as_file(snapshot: Snapshot) -> str:
    return snapshot.model_dump_json(indent=1) + "\n"


def _from_log_export(path: Path, model: str) -> Snapshot:
    with TemporaryDirectory() as folder, open_log(f"sqlite:///{folder}/log.db") as log:
        log.import_(path)
        with log.read() as view:
            return snapshot_of(view, model)


def _parse(path: Path, text: str) -> Snapshot:
    try:
        header = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}", f"this is not JSON, or is cut short. {_AGAIN}"
        ) from None
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InputError(str(path), f"it is not a baseline file. {_AGAIN}")
    if isinstance(version := header.get("version"), int) and version > 1:
        raise InputError(str(path), "a newer release wrote this file. Upgrade safeeval-monitor.")
    try:
        return Snapshot.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its start"
        raise InputError(str(path), f"it is damaged at {place}: {first['msg']}. {_AGAIN}") from None
