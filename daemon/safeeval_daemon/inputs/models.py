"""Follows models.yaml and the registries that it names."""

import asyncio
import time
from dataclasses import dataclass, field
from pathlib import Path

from safeeval.errors import InputError
from safeeval.providers import check_ready
from safeeval_daemon.inputs.endpoints import revision_of
from safeeval_daemon.inputs.model_versions import resolve
from safeeval_daemon.inputs.problems import problem_changes
from safeeval_daemon.inputs.registry import ModelEntry, read_registry
from safeeval_events.contents import Blobs
from safeeval_events.projections.inputs import MODELS, REMOVED
from safeeval_events.projections.releases import RELEASES
from safeeval_events.projections.renames import RENAMES
from safeeval_events.store import Draft, View
from safeeval_events.types import InputName, ModelRemoved, ModelRenamed, ModelSeen


@dataclass
class ModelScan:
    """What one look at models.yaml and the registries found."""

    listed: set[str] | None
    """The names in the file. None when it could not be read, so that no model counts as removed."""
    usable: list[ModelEntry] = field(default_factory=list)
    unreachable: list[ModelEntry] = field(default_factory=list)
    """Their registry did not answer."""
    problems: dict[InputName, str] = field(default_factory=dict)

    def targets(self, view: View) -> list[ModelEntry]:
        """Those that can be called. Without word from its registry, a model stays at its last version."""
        last = ((entry, view.get(MODELS, entry.name)) for entry in self.unreachable)
        renames = self._renames(view)
        usable = (_as_released(view, entry, renames.get(entry.name)) for entry in self.usable)
        return [*usable, *(entry.at_version(row.seen.model_version) for entry, row in last if row)]

    def changes(self, view: View) -> list[Draft]:
        known, renames = view.rows(MODELS), self._renames(view)
        drafts = [Draft(ModelRenamed(former=former, name=name)) for name, former in renames.items()]
        for entry in self.usable:
            draft = _seen(_as_released(view, entry, renames.get(entry.name)), entry.version)
            if entry.name in renames or entry.name not in known or draft.event != known[entry.name].seen:
                drafts.append(draft)
        # A new entry that cannot be used yet may be the one that has gone, under another name.
        if self.listed is not None and self.listed <= {*known, *(entry.name for entry in self.usable)}:
            gone = (name for name in known if name not in self.listed and name not in renames.values())
            drafts += [Draft(ModelRemoved(name=name)) for name in gone]
        return drafts + problem_changes(view, ("registry", "model"), self.problems)

    def _renames(self, view: View) -> dict[str, str]:
        """Former names by new ones: as `formerly` says, or where a new entry is the same as one that went."""
        ever = {**view.rows(MODELS), **view.rows(REMOVED)}
        gone = {name: row.seen for name, row in ever.items() if name not in (self.listed or ())}
        renames = {}
        for entry in sorted(self.usable, key=lambda each: each.formerly is None):
            if entry.formerly:
                done = view.get(RENAMES, entry.formerly)
                former = (
                    entry.formerly
                    if entry.formerly in gone and not (done and done.name == entry.name)
                    else None
                )
            elif entry.name not in ever:
                same = (
                    name for name, seen in gone.items() if _is_same(_as_released(view, entry, name), seen)
                )
                former = next(same, None)
            else:
                continue
            if former:
                renames[entry.name] = former
                del gone[former]
        return renames


def _is_same(entry: ModelEntry, seen: ModelSeen) -> bool:
    return (revision_of(entry), entry.purpose or "") == (seen.revision, seen.purpose)


def _as_released(view: View, entry: ModelEntry, former: str | None = None) -> ModelEntry:
    release = view.get(RELEASES, former or entry.name)
    return entry.at_version(release.model_version) if release and release.holds_over(entry.version) else entry


def _seen(entry: ModelEntry, listed_version: str) -> Draft:
    blobs = Blobs()
    event = ModelSeen(
        name=entry.name,
        model_version=entry.version,
        revision=revision_of(entry),
        behaviour=entry.behaviour(),
        system_prompt=blobs.add_text(entry.system_prompt) if entry.system_prompt else None,
        # Wrapping its lines anew must not cost a new suite.
        purpose=" ".join((entry.purpose or "").split()),
        facts=blobs.add_text(entry.facts) if entry.facts else None,
        regulations=None if entry.regulations is None else tuple(entry.regulations),
        labels=entry.labels,
        takes=entry.takes,
        languages=tuple(entry.languages),
        headers=entry.headers,
        listed_version=None if listed_version == entry.version else listed_version,
        traffic=entry.traffic.settings() if entry.traffic else None,
    )
    return Draft(event, blobs=blobs)


def check_entry(path: Path, entry: ModelEntry) -> None:
    try:
        check_ready(entry)
    except InputError as error:
        raise InputError(f"{path.name}, model {entry.name}", str(error)) from None


class ModelWatcher:
    """Follows models.yaml and the registries that it names."""

    def __init__(self, path: Path, poll_seconds: float, *, need_keys: bool = True) -> None:
        self._need_keys = need_keys
        self._path = path
        self._poll_seconds = poll_seconds
        self._entries: tuple[ModelEntry, ...] | None = None
        self._resolved: dict[str, tuple[ModelEntry, float, ModelEntry | InputError]] = {}

    @property
    def files(self) -> list[Path]:
        """The registry, and the files that it named when it was last read."""
        return [self._path, *sorted({file for entry in self._entries or () for file in entry.files})]

    async def look(self) -> ModelScan:
        problems = {}
        try:
            self._entries = await asyncio.to_thread(read_registry, self._path)
        except InputError as error:
            problems[InputName("registry")] = str(error)
        entries = self._entries or ()
        names = None if self._entries is None else {entry.name for entry in entries}
        scan = ModelScan(names, problems=problems)
        for entry, found in zip(entries, await asyncio.gather(*map(self._resolve, entries)), strict=True):
            try:
                if self._need_keys:
                    check_entry(self._path, entry)
            except InputError as error:
                problems[InputName("model", entry.name)] = str(error)
                continue
            if isinstance(found, InputError):
                problems[InputName("model", entry.name)] = str(found)
                scan.unreachable.append(entry)
            else:
                scan.usable.append(found)
        return scan

    async def _resolve(self, entry: ModelEntry) -> ModelEntry | InputError:
        last = self._resolved.get(entry.name)
        if last is None or last[0] != entry or time.monotonic() - last[1] >= self._poll_seconds:
            try:
                found: ModelEntry | InputError = await resolve(entry)
            except InputError as error:
                found = error
            last = self._resolved[entry.name] = (entry, time.monotonic(), found)
        return last[2]
