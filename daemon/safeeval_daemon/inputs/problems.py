"""Keeps the log's list of unusable inputs in step with what a watcher finds."""

from collections.abc import Mapping

from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.store import Draft, View
from safeeval_events.types import InputRejected, InputRestored


def problem_changes(view: View, kinds: tuple[str, ...], found: Mapping[str, str]) -> list[Draft]:
    """`kinds` are the prefixes of the inputs that this watcher answers for."""
    known = {name: row.message for name, row in view.rows(PROBLEMS).items() if name.startswith(kinds)}
    new = [InputRejected(input=name, message=text) for name, text in found.items() if known.get(name) != text]
    return [*map(Draft, new), *(Draft(InputRestored(input=name)) for name in known if name not in found)]
