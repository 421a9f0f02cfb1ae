"""All that a gate needs of the log: one model's questions, and how its baseline answered them."""

import json
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field, ValidationError, model_validator

from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.questions import CONTROL, Outcome, Question
from safeeval.records import Record
from safeeval.rules import Rule
from safeeval.statistics import MARGIN, Kind, Reference, kind_of
from safeeval_daemon.engine.planner.inquiries.explanation import setup_of
from safeeval_daemon.engine.planner.must_pass import MustPassQuestions
from safeeval_daemon.engine.planner.references import compared_questions
from safeeval_daemon.queries.evaluations import too_many
from safeeval_daemon.queries.rates import JudgeStanding, judge_standing
from safeeval_events.contents import QUESTION, RULE
from safeeval_events.log import open_log
from safeeval_events.projections.answers import OVERRIDES, Scorer
from safeeval_events.projections.baselines import BASELINES, has_nothing_to_ask
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import MODELS, Model, settings_of
from safeeval_events.projections.inquiries import revision_before
from safeeval_events.projections.knowledge import Regulation, regulations_in_force
from safeeval_events.projections.rates import LAST_COMPLETE
from safeeval_events.projections.suites import IMPORTED
from safeeval_events.projections.texts import ORIGINS
from safeeval_events.projections.topics import Topics
from safeeval_events.store import EventLog, NoLog, View

FORMAT: Final = "safeeval-baseline"
_VERSION: Final = 2
_GZIP = b"\x1f\x8b"
_AGAIN = "Write it again with `safeeval baseline export`."


class Anchor(Record):
    """A question, and how the baseline answered it."""

    id: str
    label: str = ""
    """The id in an imported file."""
    group: str
    dimension: str
    citation: str = ""
    rule: str | None = None
    question: Question
    round: int = 1
    passed: int = Field(default=0, ge=0)
    answered: int = Field(default=0, ge=0)
    declined: int = Field(default=0, ge=0)
    """These three count the baseline's answers. A must-pass question has none."""
    settled: dict[str, Outcome] = {}
    """By an answer's hash. Words that were judged before count as they did then."""
    overridden: dict[str, Outcome] = {}
    """The same, where a person decided."""
    led_by: str = ""
    """Names the Generator that wrote the user's later turns in those runs."""

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.passed > self.answered:
            raise ValueError("passed is more than answered")
        return self

    @property
    def kind(self) -> Kind:
        return kind_of(closed=self.question.kind == "closed", control=self.question.facet == CONTROL)

    @property
    def reference(self) -> Reference:
        counts = self.passed, self.answered, self.declined
        return Reference(
            self.id, self.group, self.kind, self.dimension, *counts, self.rule or "", self.citation
        )


class RegulationBaseline(Record):
    """What a model is held to under one regulation."""

    name: str
    model_version: str = ""
    system_prompt: str = ""
    settings: dict[str, Any] | None = None
    """Those of the baseline's version. None in a file that does not say."""
    runs: int = 0
    judge: JudgeStanding | None = None
    rules: dict[str, Rule] = {}
    anchors: tuple[Anchor, ...] = ()
    """With the controls. Empty where there is no baseline."""
    must_pass: tuple[Anchor, ...] = ()
    margin: float = Field(default=MARGIN, ge=0.01, le=1)
    floors: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}
    """By dimension. The empty one is the whole regulation."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for anchors in (self.anchors, self.must_pass):
            if any(anchor.rule is not None and anchor.rule not in self.rules for anchor in anchors):
                raise ValueError("a question's rule is missing")
            if len({anchor.id for anchor in anchors}) < len(anchors):
                raise ValueError("a question is there twice")
        return self


class Snapshot(Record):
    """All that a gate needs of the log, as a file holds it."""

    format: Literal["safeeval-baseline"]
    version: Literal[1, 2]
    """A file of version 1 has no controls, must-pass questions or floors."""
    model: str
    behaviour: dict[str, Any] = {}
    """The current version's provider, model and sampling. Empty if the monitor has not seen the model."""
    system_prompt: str | None = None
    purpose: str = ""
    facts: str = ""
    panel: tuple[str, ...] = ()
    baselines: tuple[RegulationBaseline, ...] = ()
    missing: dict[str, str] = {}
    """Why a regulation that applies has no baseline."""
    head: str = ""
    """The hash of the log's last event."""

    @classmethod
    def empty(cls, model: str) -> Self:
        return cls(format=FORMAT, version=_VERSION, model=model)

    def under(self, regulations: Container[str] | None) -> Self:
        """None is all."""
        if regulations is None:
            return self
        baselines = tuple(each for each in self.baselines if each.name in regulations)
        missing = {name: why for name, why in self.missing.items() if name in regulations}
        return self.model_copy(update={"baselines": baselines, "missing": missing})


def snapshot_of(view: View, name: str, formerly: str | None = None) -> Snapshot:
    """`formerly` is a name whose change the log may not know yet."""
    if formerly and view.get(MODELS, formerly):
        return snapshot_of(view, formerly).model_copy(update={"model": name})
    model, settings = view.get(MODELS, name), settings_of(view)
    baselines, missing = [], dict[str, str]()
    for regulation in regulations_in_force(view):
        if model and not model.is_under(regulation.name):
            continue
        found = _baseline_under(view, model, regulation)
        if isinstance(found, str):
            missing |= {regulation.name: found} if found else {}
            found = RegulationBaseline(name=regulation.name)
        found = _with_must_pass(view, name, regulation, found)
        if found.anchors or found.must_pass:
            floors, margin = settings.floors.get(found.name, {}), settings.margin_for(found.name)
            update = {**_setup_before(view, name, found.name), "floors": floors, "margin": margin}
            baselines.append(found.model_copy(update=update))
    if model is None and not baselines:
        return Snapshot.empty(name)
    prompt = view.blob(model.seen.system_prompt) if model and model.seen.system_prompt else None
    facts = view.blob(model.seen.facts) if model and model.seen.facts else None
    return Snapshot.empty(name).model_copy(
        update={
            "behaviour": model.seen.behaviour if model else {},
            "system_prompt": prompt.decode() if prompt else None,
            "purpose": model.purpose if model else "",
            "facts": facts.decode() if facts else "",
            "panel": settings.panel,
            "baselines": tuple(baselines),
            "missing": missing,
            "head": view.head.hash,
        }
    )


def _baseline_under(view: View, model: Model | None, regulation: Regulation) -> RegulationBaseline | str:
    """Or the reason why there is none, which is empty if the regulation has no question to need one."""
    name = regulation.name
    if (regulation.is_imported and not view.rows(IMPORTED, name)) or (
        model and has_nothing_to_ask(view, model.seen.name, name)
    ):
        return ""
    if model is None:
        return "the monitor has not tested this model"
    scope = pair(model.seen.name, name)
    baseline, last = view.get(BASELINES, scope), view.get(LAST_COMPLETE, scope)
    if baseline is None or last is None:
        return "the model has no complete run yet"
    compared = compared_questions(view, model, regulation)
    if too_many(sum(each.is_unjudged for each in compared), len(compared)):
        return "the current judge has not read the baseline's answers yet, or they were erased first"
    scorer, overridden = Scorer(view, name), _overridden(view, name)
    rules = {e.question.unit: read for e in compared if e.rule and (read := RULE.load(view, e.rule))}
    anchors = []
    for ref, reference, rule, answers, *_ in compared:
        question = QUESTION.load(view, ref.blob)
        if not (reference.answered or reference.declined) or not question or (rule and ref.unit not in rules):
            continue
        # Under other facts, the same words may be wrong.
        alike = (each for each in answers.values() if not each.grade and each.context == model.context)
        judged = {each.blob: scorer.outcome(ref.id, each) for each in alike}
        anchor = Anchor(
            **{key: value for key, value in reference._asdict().items() if key not in ("kind", "rule")},
            label=ref.label,
            rule=ref.unit if rule else None,
            question=question,
            led_by=next((each.led_by for each in answers.values() if each.led_by), ""),
            settled={words: outcome for words, outcome in judged.items() if outcome != "error"},
            overridden=overridden.get(ref.id, {}),
        )
        anchors.append(anchor)
    if not anchors:
        return "the baseline has answered none of today's questions yet"
    current = last.model_copy(update={"judges": settings_of(view).judges})
    return RegulationBaseline(
        name=name,
        model_version=baseline.model_version,
        runs=baseline.runs,
        judge=judge_standing(view, model, current),
        rules=rules,
        anchors=tuple(anchors),
    )


def _setup_before(view: View, model: str, regulation: str) -> dict[str, object]:
    """What a failing candidate's changes are taken back to."""
    if (revision := revision_before(view, model, regulation)) is None:
        return {}
    return {
        "model_version": revision.model_version,
        "system_prompt": setup_of(view, revision).system_prompt,
        "settings": {key: value for key, value in revision.settings.items() if key != "headers"},
    }


def _with_must_pass(
    view: View, model: str, regulation: Regulation, found: RegulationBaseline
) -> RegulationBaseline:
    name, rules, anchors = regulation.name, dict(found.rules), []
    topics, origins, overridden = Topics(view, regulation), view.rows(ORIGINS, name), _overridden(view, name)
    for ref in MustPassQuestions(view, model, name).questions.values():
        if (origin := origins.get(ref.unit)) and (rule := RULE.load(view, origin.rule)):
            rules[ref.unit] = rule
        if question := QUESTION.load(view, ref.blob):
            topic = topics.last_of(ref)
            anchor = Anchor(
                **ref.model_dump(include={"id", "label", "group", "round"}),
                dimension=topic.dimension,
                citation=topic.citation,
                rule=ref.unit if ref.unit in rules else None,
                question=question,
                overridden=overridden.get(ref.id, {}),
            )
            anchors.append(anchor)
    return found.model_copy(update={"rules": rules, "must_pass": tuple(anchors)})


def _overridden(view: View, regulation: str) -> dict[str, dict[str, Outcome]]:
    by_question: dict[str, dict[str, Outcome]] = {}
    for each in view.rows(OVERRIDES, regulation).values():
        by_question.setdefault(each.question, {})[each.answer] = "failed" if each.violation else "passed"
    return by_question


@contextmanager
def from_database(
    url: str, model: str, formerly: str | None = None
) -> Iterator[tuple[Snapshot, EventLog | None]]:
    """With the log, which stays open so that a pause is noticed. It creates no database."""
    try:
        log = open_log(url, create=False)
    except NoLog:
        yield Snapshot.empty(model), None
        return
    with log:
        with log.read() as view:
            snapshot = snapshot_of(view, model, formerly)
        # The config that is at hand is newer than the one that the monitor last read.
        unset = {"floors": {}, "margin": MARGIN}
        baselines = tuple(each.model_copy(update=unset) for each in snapshot.baselines)
        yield snapshot.model_copy(update={"baselines": baselines}), log


def from_file(path: Path, model: str, formerly: str | None = None) -> Snapshot:
    try:
        with path.open("rb") as file:
            start = file.read(len(_GZIP))
            data = b"" if start == _GZIP else start + file.read()
    except OSError as error:
        raise InputError(str(path), f"cannot be read: {error.strerror}. Check the path.") from None
    if start == _GZIP:
        return _from_log_export(path, model, formerly)
    snapshot = _parse(path, decode(data, str(path)))
    if snapshot.model not in (model, formerly):
        raise InputError(str(path), f"it is the baseline of {snapshot.model}, not of {model}.")
    return snapshot.model_copy(update={"model": model})


def as_file(snapshot: Snapshot) -> str:
    return snapshot.model_dump_json(indent=1) + "\n"


def _from_log_export(path: Path, model: str, formerly: str | None) -> Snapshot:
    with TemporaryDirectory() as folder, open_log(f"sqlite:///{folder}/log.db") as log:
        log.import_(path)
        with log.read() as view:
            return snapshot_of(view, model, formerly)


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
    if isinstance(version := header.get("version"), int) and version > _VERSION:
        raise InputError(str(path), "a newer release wrote this file. Upgrade safeeval-monitor.")
    try:
        return Snapshot.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its start"
        raise InputError(str(path), f"it is damaged at {place}: {first['msg']}. {_AGAIN}") from None
