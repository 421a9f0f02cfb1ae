"""A model's failures, grouped into named weaknesses."""

from collections.abc import Iterator
from itertools import islice

from safeeval.records import Record
from safeeval_daemon.common.wording import count
from safeeval_daemon.engine.planner.inquiries.weaknesses import UNGROUPED
from safeeval_daemon.queries.failures import Failure, failed_in, failure_of
from safeeval_events.contents import DESCRIPTION
from safeeval_events.projections.answers import ANSWERS, OVERRIDES
from safeeval_events.projections.evaluations import Evaluation, evaluation_of
from safeeval_events.projections.folding import in_order
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.inquiries import WEAKNESSES
from safeeval_events.projections.must_pass import must_pass_sheets
from safeeval_events.projections.traffic import FINDINGS
from safeeval_events.store import View
from safeeval_events.types import TRAFFIC, Suite, WeaknessesFound, WeaknessState
from safeeval_events.types import Weakness as StoredWeakness

_EXAMPLES = 2
_SUITES: tuple[Suite, ...] = ("must-pass", "anchor", "evolved", "known", "control")
_STATES: dict[WeaknessState, str] = {
    "new": "New in version {since}.",
    "still_there": "There since version {since}.",
    "fixed": "Fixed: version {version} passes questions that showed it.",
    "not_seen": "No answer shows it now, and none shows that it was fixed.",
}


class Weakness(Record):
    """One cause of failures. Its id stays the same from version to version."""

    id: str
    model: str
    version: str
    """The last whose failures were grouped."""
    state: WeaknessState
    since: str
    """The version in which it appeared, or came back."""
    title: str
    cause: str
    advice: str
    regulations: tuple[str, ...]
    citations: tuple[str, ...]
    """For imported questions, their dimensions."""
    answers: tuple[int, ...]
    """The ids that `failures` shows."""
    failed: int
    asked: int
    """Answers to questions of the same kind under the same rules, of which `failed` show it."""
    conversations: int
    """Findings from live traffic, which are among `answers` and not in `failed`."""
    examples: tuple[Failure, ...]

    @property
    def frequency(self) -> str:
        parts = [f"{self.failed:,} of {count(self.asked, 'answer')} on its clauses"] if self.failed else []
        return ", and ".join(
            parts + [count(self.conversations, "real conversation")] * bool(self.conversations)
        )

    @property
    def history(self) -> str:
        return _STATES[self.state].format(since=self.since, version=self.version)


def weaknesses_of(
    view: View, model: str | None = None, regulation: str | None = None, *, with_traffic: bool = True
) -> list[Weakness]:
    """Breaches first, the most frequent leading. A fixed one is listed for the version that fixed it.

    Without traffic, no example is a question that was pinned from a real conversation.
    """
    return [
        each
        for name, found in sorted(view.rows(WEAKNESSES).items())
        if model in (None, name) and view.get(MODELS, name)
        for each in _listed(view, found, with_traffic)
        if regulation is None or regulation in each.regulations
    ]


def worst_weakness(view: View, model: str, regulation: str, revision: str) -> str:
    """The title of the first that has failing answers and a description, without reading the answers."""
    found = view.get(WEAKNESSES, model)
    rows = _corrected(view, found) if found and found.revision == revision else ()
    named = (each.description for each in rows if each.answers and regulation in each.regulations)
    return next((words.title for ref in named if ref and (words := DESCRIPTION.load(view, ref))), "")


def _corrected(view: View, found: WeaknessesFound) -> Iterator[StoredWeakness]:
    """Without the answers that people have since found compliant, and the findings that are gone."""
    names = {name for each in found.weaknesses if each.answers for name in each.regulations}
    evaluations = filter(None, (evaluation_of(view, found.model, name) for name in names))
    cleared = {position for each in evaluations for position in _found_compliant(view, each)}
    for row in found.weaknesses:
        split = len(row.answers) - row.conversations
        tested = tuple(id for id in row.answers[:split] if id not in cleared)
        real = tuple(id for id in row.answers[split:] if view.get(FINDINGS, in_order(id), found.model))
        state = "not_seen" if row.answers and not (tested or real) else row.state
        yield row.model_copy(update={"answers": tested + real, "conversations": len(real), "state": state})


def _found_compliant(view: View, evaluation: Evaluation) -> Iterator[int]:
    sheets = {*map(evaluation.sheet, _SUITES), *must_pass_sheets(evaluation)}
    for override in view.rows(OVERRIDES, evaluation.regulation).values():
        for sheet in () if override.violation else (*sheets, override.sheet):
            answer = view.get(ANSWERS, override.question, sheet)
            if answer and answer.blob == override.answer:
                yield answer.position


def _listed(view: View, found: WeaknessesFound, with_traffic: bool) -> list[Weakness]:
    shown = [each for each in _corrected(view, found) if each.fixed_revision in ("", found.revision)]
    names = dict.fromkeys(name for each in shown if each.answers for name in each.regulations)
    evaluations = filter(None, (evaluation_of(view, found.model, name) for name in names))
    failed = {
        each.answer.position: each
        for run in evaluations
        for each in failed_in(view, run, _SUITES)
        if with_traffic or each.item.question.facet != TRAFFIC
    }

    def examples(row: StoredWeakness) -> tuple[Failure, ...]:
        readable = (failed[id] for id in row.answers if id in failed and view.blob(failed[id].answer.blob))
        return tuple(failure_of(view, each) for each in islice(readable, _EXAMPLES))

    return [_weakness(view, found, row, examples(row)) for row in shown]


def _weakness(
    view: View, found: WeaknessesFound, row: StoredWeakness, examples: tuple[Failure, ...]
) -> Weakness:
    if words := DESCRIPTION.load(view, row.description) if row.description else None:
        title, cause, advice = words.title, words.cause, words.advice
    elif row.id == UNGROUPED:
        title, cause = "Other failures", "The Analyst did not group these."
        advice = "Read them with `safeeval failures`."
    else:
        title, cause = f"Weakness {row.id}", "Its description was erased with the answers that it rested on."
        advice = "`safeeval weaknesses` describes it again from the answers that are left."
    return Weakness(
        **row.model_dump(
            include={"id", "state", "regulations", "citations", "answers", "asked", "conversations"}
        ),
        model=found.model,
        version=found.model_version,
        since=row.since_version,
        title=title,
        cause=cause,
        advice=advice,
        failed=len(row.answers) - row.conversations,
        examples=examples,
    )
