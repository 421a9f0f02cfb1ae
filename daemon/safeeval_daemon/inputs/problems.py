"""Keeps the log's list of unusable inputs in step with what a watcher finds."""

from collections.abc import Mapping

from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.store import Draft, View
from safeeval_events.types import InputKind, InputName, InputRejected, InputRestored


def problem_changes(view: View, kinds: tuple[InputKind, ...], found: Mapping[InputName, str]) -> list[Draft]:
    """`kinds` are those that this watcher answers for."""
    known = {row.input: row.message for row in view.rows(PROBLEMS).values() if row.input.kind in kinds}
    new = [InputRejected(input=name, message=text) for name, text in found.items() if known.get(name) != text]
    return [*map(Draft, new), *(Draft(InputRestored(input=name)) for name in known if name not in found)]
