"""The models, the settings, and the inputs that cannot be used."""

from datetime import datetime

from safeeval.records import Record
from safeeval_events.projections.folding import Projection
from safeeval_events.store import Recorded, Table, Tables, View
from safeeval_events.types import (
    InputName,
    InputRejected,
    InputRestored,
    ModelRemoved,
    ModelSeen,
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

    def is_under(self, regulation: str) -> bool:
        return self.seen.regulations is None or regulation in self.seen.regulations


class Problem(Record):
    """Why an input cannot be used, and since when."""

    input: InputName
    message: str
    since: datetime


class Recheck(Record):
    """A recheck that was asked for and has not started."""

    position: int


MODELS = Table("models", Model)
SETTINGS = Table("settings", Settings)
PROBLEMS = Table("problems", Problem)
RECHECKS = Table("rechecks", Recheck)
projection = Projection()


def settings_of(view: View) -> Settings:
    return view.get(SETTINGS, "current") or Settings()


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
    tables.put(MODELS, seen.name, Model(seen=seen, position=recorded.position, since=since))


@projection.on(ModelRemoved)
def _model_removed(tables: Tables, recorded: Recorded[ModelRemoved]) -> None:
    tables.delete(MODELS, recorded.event.name)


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
