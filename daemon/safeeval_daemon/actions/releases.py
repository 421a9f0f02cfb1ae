"""Records that another version of a model was deployed."""

from pathlib import Path

from safeeval.errors import InputError
from safeeval_daemon.actions.decisions import Decision, Receipt, act
from safeeval_daemon.inputs.registry import one_short_line, read_registry
from safeeval_daemon.queries.selection import require_known
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.releases import RELEASES
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.types import ReleaseRecorded


def release(log: EventLog, registry: Path, model: str, version: str, *, by: str, why: str = "") -> Receipt:
    entries = {entry.name: entry for entry in read_registry(registry)}
    require_known(model, entries, "model")

    def decide(view: View) -> Decision:
        drafts = releasing(view, model, version, by, why, entries[model].version)
        done = "is recorded. A running monitor evaluates it now; otherwise use `safeeval run`."
        said = f"Version {version.strip()} of {model} {done if drafts else 'is already the current one.'}"
        return Decision([draft.event for draft in drafts], [said])

    return act(log, decide)


def releasing(view: View, model: str, version: str, by: str, why: str = "", listed: str = "") -> list[Draft]:
    """Nothing, when that version is current. `listed` is the registry's version, if it was just read."""
    try:
        version = one_short_line(version)
    except ValueError as error:
        raise InputError("the version", f"{error}.") from None
    if not version:
        raise InputError("the version", "it is empty. Give the name of what was deployed.")
    if not listed and (known := view.get(MODELS, model)):
        listed = known.seen.listed_version or known.seen.model_version
    if not listed:
        raise InputError(model, "its source has not been asked for a version yet. Use `safeeval run` first.")
    standing = view.get(RELEASES, model)
    if version == (standing.model_version if standing and standing.holds_over(listed) else listed):
        return []
    return [Draft(ReleaseRecorded(model=model, model_version=version, replaces=listed, by=by, why=why))]
