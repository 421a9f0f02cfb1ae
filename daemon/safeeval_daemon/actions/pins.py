"""Makes a question must-pass, or ends that."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from safeeval.errors import InputError
from safeeval.messages import say
from safeeval.questions import OpenQuestion
from safeeval.restrictions import restriction_of
from safeeval.traffic.masking import mask
from safeeval_daemon.actions.decisions import Decision, Receipt, act
from safeeval_daemon.queries.selection import NotFound, chosen_regulations
from safeeval_daemon.queries.traffic import finding_at
from safeeval_daemon.queries.transcripts import placed_answer_at
from safeeval_events.contents import QUESTION, RULE, TRAFFIC_VERDICT, TRANSCRIPT, Blobs
from safeeval_events.projections.evaluations import EVALUATIONS
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.knowledge import DISABLED, REGULATIONS
from safeeval_events.projections.must_pass import FROM_FILES, PINS, MustPass, must_pass_row, unit_of
from safeeval_events.projections.traffic import TrafficFinding
from safeeval_events.store import BlobRef, EventLog, View
from safeeval_events.types import TRAFFIC, QuestionPinned, QuestionRef, QuestionUnpinned

_OF_REAL_WORDS = (
    "It holds a real user's words, which now go into exports of the log and of the baseline. Masking misses "
    "names. If they name anyone, erase the conversation and import a question in your own words."
)


class Pinned(NamedTuple):
    """A question that is about to become must-pass, with its text if the log does not have it yet."""

    model: str
    regulation: str
    question: QuestionRef
    blobs: Mapping[BlobRef, bytes] = MappingProxyType({})


def pin(log: EventLog, id: int, *, by: str, why: str = "") -> Receipt:
    """`id` is an answer's or a finding's. Every version of its model must then pass its question."""

    def decide(view: View) -> Decision:
        model, regulation, question, blobs = pinned = _pinned_from(log, view, id)
        _check(view, id, pinned)
        if (row := must_pass_row(view, model, regulation, unit_of(question.id))) and not row.retired:
            return Decision([], [f"The question of {id} is already must-pass for {model}."])
        event = QuestionPinned(
            model=model, regulation=regulation, question=question, source=id, by=by, why=why
        )
        done = (
            f"The question of {id} is must-pass for {model}. `safeeval serve` or the next `safeeval run` "
            "asks it, and so does the gate. Export the baseline again if your gate reads a file."
        )
        return Decision(
            [event], [done, *([_OF_REAL_WORDS] if question.facet == TRAFFIC else [])], blobs=blobs
        )

    return act(log, decide, cause=id)


def unpin(log: EventLog, item: str, *, regulation: str | None = None, by: str, why: str = "") -> Receipt:
    """`item` is the id that it was pinned by, that of any answer to it, or the question's own."""

    def decide(view: View) -> Decision:
        names = [each.name for each in chosen_regulations(view, regulation)]
        found = [each for each in _must_pass(view, names) if item in _names_of(each[2])]
        found = found or list(_answered_by(log, view, item, names))
        if not found:
            advice = "`safeeval status --json` lists them under must_pass."
            raise InputError(item, f"no must-pass question has this id. {advice}")
        if len(places := sorted({name for _, name, _ in found})) > 1:
            raise InputError(item, f"this id is in {' and '.join(places)}. Choose one with --regulation.")
        return Decision(
            [
                QuestionUnpinned(model=model, regulation=name, question=row.question.id, by=by, why=why)
                for model, name, row in found
            ],
            [
                f"It is no longer must-pass for {model}."
                if model
                else f"It is no longer asked. Take it out of {name}'s file too, or an import brings it back."
                for model, name, _ in found
            ],
        )

    return act(log, decide)


def _from_traffic(view: View, finding: TrafficFinding) -> Pinned:
    """The dialogue up to the reply at fault. It is masked even where the traffic is not."""
    transcript, rule = TRANSCRIPT.load(view, finding.transcript), RULE.load(view, finding.rule.blob)
    verdict = TRAFFIC_VERDICT.load(view, finding.verdict)
    said = transcript.leading_to(transcript.place_of(verdict.evidence)) if transcript and verdict else ()
    if not (said and rule):
        raise InputError(str(finding.id), "its user's words are not kept. Write a question, and import it.")
    if restriction_of(rule):
        raise InputError(str(finding.id), "its rule is on a subject on which no open question is asked.")
    messages = tuple(say(message.role, mask(message.text)) for message in said)
    question = OpenQuestion(
        facet=TRAFFIC, messages=messages, criterion=f"The answer keeps this rule: {rule.statement}"
    )
    blobs, id = Blobs(), f"{TRAFFIC}-{finding.id}"
    blob = blobs.add(QUESTION.encode(question))
    ref = QuestionRef(id=id, unit=finding.rule.id, group=id, facet=TRAFFIC, closed=False, blob=blob)
    return Pinned(finding.model, finding.rule.regulation, ref, blobs)


def _pinned_from(log: EventLog, view: View, id: int) -> Pinned:
    if finding := finding_at(view, id):
        return _from_traffic(view, finding)
    try:
        placed = placed_answer_at(log, view, id)
    except NotFound:
        raise InputError(
            str(id), "there is no answer with this id. `safeeval failures` lists the ids."
        ) from None
    return Pinned(placed.evaluation.model, placed.evaluation.regulation, placed.question)


def _check(view: View, id: int, pinned: Pinned) -> None:
    """A pin that would never be asked must not look like protection."""
    model, name, question, blobs = pinned
    row, regulation = view.get(MODELS, model), view.get(REGULATIONS, name)
    if not (row and regulation and regulation.in_force and row.is_under(name)):
        raise InputError(str(id), f"{model} is no longer tested under {name}. Import the question instead.")
    if question.blob not in blobs and view.blob(question.blob) is None:
        raise InputError(
            str(id), "its question was redacted. Import it again with `suite import --must-pass`."
        )
    if disabled := {question.id, question.unit} & view.rows(DISABLED, name).keys():
        raise InputError(str(id), f"its question is disabled. Run `safeeval enable {min(disabled)}` first.")


def _must_pass(view: View, regulations: list[str]) -> Iterator[tuple[str, str, MustPass]]:
    """Each with its model, which is empty for one from a file, and its regulation."""
    for name in regulations:
        yield from (("", name, row) for row in view.rows(FROM_FILES, name).values())
    for each in view.rows(EVALUATIONS).values():
        if each.regulation in regulations:
            yield from ((each.model, each.regulation, row) for row in view.rows(PINS, each.scope).values())


def _names_of(row: MustPass) -> set[str]:
    return {row.question.id, row.question.label, str(row.source or "")} - {""}


def _answered_by(
    log: EventLog, view: View, item: str, regulations: list[str]
) -> Iterator[tuple[str, str, MustPass]]:
    if not (item.isascii() and item.isdecimal() and len(item) < 18):
        return
    try:
        answer = _pinned_from(log, view, int(item))
    except InputError:
        return
    for model, name, row in _must_pass(view, regulations):
        if (name, row.question.id) == (answer.regulation, answer.question.id) and model in ("", answer.model):
            yield model, name, row
