"""What changes a model's answers without an edit to the registry: a deployment, or its provider."""

from safeeval.records import Record
from safeeval_events.projections.evaluations import evaluation_of
from safeeval_events.projections.folding import Projection, pair
from safeeval_events.projections.inputs import MODELS, request_recheck
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import AnswerReceived, ModelRemoved, ModelSeen, ReleaseRecorded

_MOST_NAMES = 8
"""A router may name a new model in every reply."""


class Served(Record):
    """The names under which a provider has answered for one revision."""

    revision: str
    evaluation: str
    names: tuple[str, ...]
    """In that evaluation, in the order that they came."""
    earlier: tuple[str, ...] = ()
    """In the evaluation before it."""

    @property
    def change(self) -> tuple[str, str] | None:
        """From which name to which, when the latest is new."""
        before = self.earlier or self.names[:-1]
        return (before[-1], self.names[-1]) if before and self.names[-1] not in before else None


RELEASES = Table("releases", ReleaseRecorded)
SERVED = Table("served", Served)
projection = Projection()


def waiting_releases(view: View) -> list[ReleaseRecorded]:
    """Those that no monitor has taken up yet."""
    current = {name: model.seen.model_version for name, model in view.rows(MODELS).items()}
    return [each for name, each in view.rows(RELEASES).items() if current.get(name) != each.model_version]


@projection.on(ReleaseRecorded)
def _released(tables: Tables, recorded: Recorded[ReleaseRecorded]) -> None:
    tables.put(RELEASES, recorded.event.model, recorded.event)


@projection.on(ModelSeen)
def _model_seen(tables: Tables, recorded: Recorded[ModelSeen]) -> None:
    seen = recorded.event
    release = tables.get(RELEASES, seen.name)
    if release and not release.holds_over(seen.listed_version or seen.model_version):
        tables.delete(RELEASES, seen.name)


@projection.on(ModelRemoved)
def _model_removed(tables: Tables, recorded: Recorded[ModelRemoved]) -> None:
    tables.delete(RELEASES, recorded.event.name)


@projection.on(AnswerReceived)
def _answer_received(tables: Tables, recorded: Recorded[AnswerReceived]) -> None:
    event = recorded.event
    # A block may come without a name, and is then recorded under the one that was asked for.
    if not (event.call and event.call.outcome == "ok" and event.call.model):
        return
    if not (evaluation := evaluation_of(tables, event.model, event.regulation)):
        return
    name, key = event.call.model, pair(event.model, event.regulation)
    row = tables.get(SERVED, key)
    if row is None or row.evaluation != evaluation.id:
        earlier = row.names if row and row.revision == evaluation.revision else ()
        row = Served(revision=evaluation.revision, evaluation=evaluation.id, names=(), earlier=earlier)
    if name in row.names or len(row.names) == _MOST_NAMES:
        return
    tables.put(SERVED, key, row.model_copy(update={"names": (*row.names, name)}))
    # The answers before this one came from another model. If the last evaluation was mixed too, several
    # models take turns, and asking again would never end.
    if row.names and len(row.earlier) < 2:
        request_recheck(tables, event.model, event.regulation, recorded.position)
    # So did those under its other regulations. A recheck starts none, or two could start each other for ever.
    for regulation in list(tables.rows(REGULATIONS)) if evaluation.reason != "recheck" else ():
        other = tables.get(SERVED, pair(event.model, regulation))
        if other and other.revision == row.revision and len(other.names) == 1 and name not in other.names:
            request_recheck(tables, event.model, regulation, recorded.position)
