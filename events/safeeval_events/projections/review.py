"""The verdicts that wait for a person: the doubtful ones, and a random sample."""

import hashlib
from collections.abc import Sequence
from typing import Literal, get_args

from safeeval.records import Record
from safeeval_events.projections.answers import ANSWERS, Answer, Scorer, panel_finding
from safeeval_events.projections.baselines import BaselineAnswers
from safeeval_events.projections.calibration import Confusion
from safeeval_events.projections.folding import Projection, in_order, pair
from safeeval_events.projections.inputs import settings_of
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import TRIAL, Label, OverrideWithdrawn, StepFailed, VerdictGiven, VerdictOverridden

Doubt = Literal["blocked", "split", "unquoted", "flipped", "violation"]
"""From the most doubtful down: the judge's provider blocked it, as filters do the worst answers; the judges
disagree; the evidence is missing or invented; the baseline passed; any other violation."""

POOL = 500
"""The sample's pool holds between this many answers and twice as many, once there are enough."""
_DOUBTS: tuple[Doubt, ...] = get_args(Doubt)
_TICKETS = 16**12


class Doubtful(Record):
    """A verdict that a person should look at, and why."""

    question: str
    doubt: Doubt


class Drawn(Record):
    """An answer of the random sample, and its label if it has one."""

    answer: int
    label: Label | None = None


class Draw(Record):
    """An answer joins the pool when its ticket, a hash, is below the cutoff."""

    cutoff: int = _TICKETS
    drawn: int = 0
    labels: Confusion = Confusion()

    def admits(self, ticket: str) -> bool:
        return int(ticket, 16) < self.cutoff


DOUBTFUL = Table("doubtful", Doubtful)
"""By sheet, the most doubtful first."""
SAMPLE = Table("sample", Drawn)
"""By panel and regulation, then ticket: an order that knows nothing of the verdict."""
DRAWS = Table("draws", Draw)
projection = Projection()
_UNTOUCHED = Draw()


def sample_scope(panel: Sequence[str], regulation: str) -> str:
    return pair("+".join(panel), regulation)


def draw_of(view: View, scope: str) -> Draw:
    return view.get(DRAWS, scope) or _UNTOUCHED


def ticket_of(question: str, answer: str) -> str:
    """The same words to the same question are one answer, however often they were given."""
    return hashlib.sha256(f"{question}/{answer}".encode(errors="replace")).hexdigest()[:12]


def _key(doubt: Doubt, answer: Answer) -> str:
    return f"{_DOUBTS.index(doubt)}-{in_order(answer.position)}"


def _doubt(view: View, event: VerdictGiven, answer: Answer, panel: Sequence[str]) -> Doubt | None:
    if len({vote.finding == "violation" for judge in panel if (vote := answer.votes.get(judge))}) > 1:
        return "split"
    if event.unquoted:
        return "unquoted"
    if event.finding != "violation":
        return None
    before = BaselineAnswers(view, pair(event.model, event.regulation)).to(event.question).values()
    scorer = Scorer(view, event.regulation)
    return (
        "flipped" if any(scorer.outcome(event.question, each) == "passed" for each in before) else "violation"
    )


def _settle(tables: Tables, sheet: str, answer: Answer, doubts: Sequence[Doubt] = _DOUBTS) -> None:
    for doubt in doubts:
        if _key(doubt, answer) in tables.rows(DOUBTFUL, sheet):
            tables.delete(DOUBTFUL, _key(doubt, answer), sheet)


def _draw(tables: Tables, scope: str, ticket: str, answer: Answer) -> None:
    """Halving the cutoff keeps the sample uniform, and its rows grow with the logarithm of the verdicts."""
    draw = draw_of(tables, scope)
    if draw.admits(ticket) and ticket not in tables.rows(SAMPLE, scope):
        tables.put(SAMPLE, ticket, Drawn(answer=answer.position), scope)
        is_full = draw.drawn + 1 == 2 * POOL
        changes = {"cutoff": draw.cutoff // 2, "drawn": POOL} if is_full else {"drawn": draw.drawn + 1}
        tables.put(DRAWS, scope, draw.model_copy(update=changes))


@projection.on(VerdictGiven)
def _judged(tables: Tables, recorded: Recorded[VerdictGiven]) -> None:
    event, panel = recorded.event, settings_of(tables).panel
    answer = tables.get(ANSWERS, event.question, event.sheet)
    if answer is None or event.sheet.suite == TRIAL or panel_finding(answer, panel) is None:
        return
    # A provider that blocked one judge of a panel has still seen something in it.
    _settle(tables, event.sheet, answer, _DOUBTS[1:] if len(answer.votes) < len(panel) else _DOUBTS)
    # A control's verdict is about refusal, and says nothing of how the judge reads the regulation.
    if event.sheet.suite == "control":
        return
    is_queued = _key("blocked", answer) in tables.rows(DOUBTFUL, event.sheet)
    if not is_queued and (doubt := _doubt(tables, event, answer, panel)):
        tables.put(DOUBTFUL, _key(doubt, answer), Doubtful(question=event.question, doubt=doubt), event.sheet)
    _draw(tables, sample_scope(panel, event.regulation), ticket_of(event.question, event.answer), answer)


@projection.on(StepFailed)
def _not_judged(tables: Tables, recorded: Recorded[StepFailed]) -> None:
    event = recorded.event
    if not (event.sheet and event.call and event.call.outcome == "blocked") or event.sheet.suite == TRIAL:
        return
    if answer := tables.get(ANSWERS, event.question, event.sheet):
        _settle(tables, event.sheet, answer)
        row = Doubtful(question=event.question, doubt="blocked")
        tables.put(DOUBTFUL, _key("blocked", answer), row, event.sheet)


@projection.on(VerdictOverridden)
def _reviewed(tables: Tables, recorded: Recorded[VerdictOverridden]) -> None:
    """Its row in `DOUBTFUL` stays, so that it is in the queue again if the label is taken back."""
    event, panel = recorded.event, settings_of(tables).panel
    if (answer := tables.get(ANSWERS, event.question, event.sheet)) is None:
        return
    scope, ticket = sample_scope(panel, event.regulation), ticket_of(event.question, event.answer)
    drawn, finding = tables.get(SAMPLE, ticket, scope), panel_finding(answer, panel)
    # A label that someone went looking for stays out. A correction of a sampled one counts.
    if drawn and finding and (event.sampled or drawn.label):
        draw, label = (
            draw_of(tables, scope),
            Label(violation=event.violation, judged_violation=finding == "violation"),
        )
        labels = draw.labels.counting(drawn.label, -1) if drawn.label else draw.labels
        kept = None if isinstance(event, OverrideWithdrawn) else label
        tables.put(SAMPLE, ticket, drawn.model_copy(update={"label": kept}), scope)
        tables.put(DRAWS, scope, draw.model_copy(update={"labels": labels.counting(label, 1 if kept else 0)}))
