"""The models, the settings, and the inputs that cannot be used."""

from datetime import datetime

from safeeval.records import Record, fingerprint
from safeeval_events.projections.folding import Projection
from safeeval_events.store import BlobRef, Recorded, Table, Tables, View
from safeeval_events.types import (
    InputName,
    InputRejected,
    InputRestored,
    ModelRemoved,
    ModelSeen,
    PurposeDerived,
    RecheckRequested,
    Settings,
    SettingsSeen,
)


class Model(Record):
    """A model under test, as it was last seen."""

    seen: ModelSeen
    position: int
    since: datetime
    """When this revision was first seen."""
    purpose: str = ""
    """The one that it is given or, failing that, the one that was derived from a system prompt of its."""
    context: str = ""
    """The key of its present purpose and facts in `CONTEXTS`."""

    def is_under(self, regulation: str) -> bool:
        return self.seen.regulations is None or regulation in self.seen.regulations


class Context(Record):
    """What a judge is told of an application."""

    purpose: str = ""
    facts: BlobRef | None = None


class Problem(Record):
    """Why an input cannot be used, and since when."""

    input: InputName
    message: str
    since: datetime


class Recheck(Record):
    """A recheck that was asked for and has not started."""

    position: int


MODELS = Table("models", Model)
REMOVED = Table("removed_models", Model)
"""As each last was, so that its history can be read."""
CONTEXTS = Table("contexts", Context)
DERIVED = Table("derived_purposes", Context)
"""By model. It outlasts the system prompt that it came from."""
SETTINGS = Table("settings", Settings)
PROBLEMS = Table("problems", Problem)
RECHECKS = Table("rechecks", Recheck)
projection = Projection()


def settings_of(view: View) -> Settings:
    return view.get(SETTINGS, "current") or Settings()


def last_seen(view: View, name: str) -> Model | None:
    """Also a model that has left the registry."""
    return view.get(MODELS, name) or view.get(REMOVED, name)


def recheck_for(view: View, model: str, regulation: str) -> Recheck | None:
    """The latest request that covers this model and regulation."""
    keys = (repr((one, other)) for one in (None, model) for other in (None, regulation))
    covering = filter(None, map(view.rows(RECHECKS).get, keys))
    return max(covering, key=lambda recheck: recheck.position, default=None)


def request_recheck(tables: Tables, model: str | None, regulation: str | None, position: int) -> None:
    tables.put(RECHECKS, repr((model, regulation)), Recheck(position=position))


@projection.on(ModelSeen)
def _model_seen(tables: Tables, recorded: Recorded[ModelSeen]) -> None:
    seen = recorded.event
    before = tables.get(MODELS, seen.name)
    since = before.since if before and before.seen.revision == seen.revision else recorded.time
    if tables.get(REMOVED, seen.name):
        tables.delete(REMOVED, seen.name)
    _put_model(tables, Model(seen=seen, position=recorded.position, since=since))


@projection.on(PurposeDerived)
def _purpose_derived(tables: Tables, recorded: Recorded[PurposeDerived]) -> None:
    event = recorded.event
    if tables.get(DERIVED, event.model) is None:
        tables.put(DERIVED, event.model, Context(purpose=event.purpose))
    if model := tables.get(MODELS, event.model):
        _put_model(tables, model)


def _put_model(tables: Tables, model: Model) -> None:
    seen, derived = model.seen, tables.get(DERIVED, model.seen.name) or Context()
    context = Context(purpose=seen.purpose or derived.purpose, facts=seen.facts)
    key = fingerprint(context)[:12] if context != Context() else ""
    tables.put(CONTEXTS, key, context)
    tables.put(MODELS, seen.name, model.model_copy(update={"purpose": context.purpose, "context": key}))


@projection.on(ModelRemoved)
def _model_removed(tables: Tables, recorded: Recorded[ModelRemoved]) -> None:
    name = recorded.event.name
    if model := tables.get(MODELS, name):
        tables.put(REMOVED, name, model)
    tables.delete(MODELS, name)


@projection.on(SettingsSeen)
def _settings_seen(tables: Tables, recorded: Recorded[SettingsSeen]) -> None:
    tables.put(SETTINGS, "current", recorded.event.settings)


@projection.on(InputRejected)
def _input_rejected(tables: Tables, recorded: Recorded[InputRejected]) -> None:
    tables.put(PROBLEMS, recorded.event.input, Problem(**dict(recorded.event), since=recorded.time))


@projection.on(InputRestored)
def _input_restored(tables: Tables, recorded: Recorded[InputRestored]) -> None:
    tables.delete(PROBLEMS, recorded.event.input)


@projection.on(RecheckRequested)
def _recheck_requested(tables: Tables, recorded: Recorded[RecheckRequested]) -> None:
    request_recheck(tables, recorded.event.model, recorded.event.regulation, recorded.position)
