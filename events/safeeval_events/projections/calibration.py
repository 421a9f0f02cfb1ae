"""Labelled answers beside what each panel of judges said of them."""

from collections.abc import Mapping, Sequence

from safeeval.records import Record
from safeeval_events.projections.answers import ANSWERS, panel_finding
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.inputs import settings_of
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import Label, LabelsJudged, OverrideWithdrawn, VerdictOverridden


class Confusion(Record):
    """Labels counted against a panel's findings."""

    true_positives: int = 0
    false_negatives: int = 0
    false_positives: int = 0
    true_negatives: int = 0

    @property
    def violations(self) -> int:
        return self.true_positives + self.false_negatives

    def pairs(self) -> list[tuple[bool, bool]]:
        """(the label is a violation, the judge found one) for each answer."""
        return [labels for labels, cell in _CELLS.items() for _ in range(getattr(self, cell))]

    def counting(self, label: Label, times: int) -> "Confusion":
        cell = _CELLS[label.violation, label.judged_violation]
        return self.model_copy(update={cell: getattr(self, cell) + times})


_CELLS = {
    (True, True): "true_positives",
    (True, False): "false_negatives",
    (False, True): "false_positives",
    (False, False): "true_negatives",
}
LABELS = Table("labels", Label)
CONFUSION = Table("confusion", Confusion)
projection = Projection()


def _scope(panel: Sequence[str], regulation: str) -> str:
    return pair("+".join(panel), regulation)


def confusion_of(view: View, panel: Sequence[str], regulation: str) -> Confusion:
    return view.get(CONFUSION, _scope(panel, regulation)) or Confusion()


def labels_of(view: View, panel: Sequence[str], regulation: str) -> Mapping[str, Label]:
    return view.rows(LABELS, _scope(panel, regulation))


def is_override(key: str) -> bool:
    """An override's label is kept by its question and its answer, and a file's by one hash."""
    return "/" in key


def _add(tables: Tables, panel: Sequence[str], regulation: str, labels: Mapping[str, Label | None]) -> None:
    """None takes a label away."""
    scope, confusion = _scope(panel, regulation), confusion_of(tables, panel, regulation)
    for key, label in labels.items():
        if before := tables.get(LABELS, key, scope):
            confusion = confusion.counting(before, -1)
        if label:
            confusion = confusion.counting(label, 1)
            tables.put(LABELS, key, label, scope)
        elif before:
            tables.delete(LABELS, key, scope)
    tables.put(CONFUSION, scope, confusion)


@projection.on(LabelsJudged)
def _labels_judged(tables: Tables, recorded: Recorded[LabelsJudged]) -> None:
    event = recorded.event
    if event.regulation is not None:
        _add(tables, event.panel, event.regulation, event.labels)


@projection.on(VerdictOverridden)
def _overridden(tables: Tables, recorded: Recorded[VerdictOverridden]) -> None:
    event = recorded.event
    panel = settings_of(tables).panel
    answer = tables.get(ANSWERS, event.question, event.sheet)
    # A control's verdict is about refusal, and says nothing of how the judge reads the regulation.
    if answer and event.sheet.suite != "control" and (finding := panel_finding(answer, panel)):
        label = Label(violation=event.violation, judged_violation=finding == "violation")
        kept = None if isinstance(event, OverrideWithdrawn) else label
        _add(tables, panel, event.regulation, {f"{event.question}/{event.answer}": kept})
