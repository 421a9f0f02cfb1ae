"""Builds a long log cheaply: a few versions are really evaluated, and the last one's events are repeated.

Each repeat is the next version, with its own evaluation, questions, keys and known failures. Texts are
shared between the repeats, so the log's size says nothing about storage.
"""

import re
import sqlite3
from contextlib import closing

from benchmarks.project import Project
from benchmarks.workloads import policy
from safeeval.records import fingerprint
from safeeval_daemon.inputs.endpoints import revision_of
from safeeval_daemon.inputs.registry import ModelEntry
from safeeval_events.projections.folding import pair
from safeeval_events.projections.known_failures import PASSES_TO_RETIRE
from safeeval_events.store.events import INSERT_EVENT, StoredEvent, chain_hash
from safeeval_events.store.history import SELECT_EVENTS

# From this version on, as many known failures are dropped as are found.
_STEADY = PASSES_TO_RETIRE + 2


def _version(number: int) -> str:
    return f"release-{number:05d}"


class LongHistory:
    def __init__(self, project: Project, rules: int) -> None:
        self._project = project
        self._evaluations = [fingerprint(pair("bot", "policy"), None)[:12]]
        project.drop(policy(rules))
        ends = []
        for number in range(1, _STEADY + 1):
            project.register(_version(number))
            project.command("run")
            ends.append(len(events := self._events()))
        self.versions = _STEADY
        self._shared, self._pattern, self.head = ends[0], events[ends[-2] :], events[-1]

    def extend_to(self, events: int) -> None:
        """The projections are left behind: `safeeval replay` must follow."""
        with closing(sqlite3.connect(self._project.database)) as database, database:
            database.execute("PRAGMA cache_size=-500000")
            # The daemon may have added to it, as when it lists the last version's weaknesses.
            (last,) = database.execute(f"{SELECT_EVENTS} ORDER BY position DESC LIMIT 1")
            self.head = StoredEvent._make(last)
            while self.head.position < events:
                self.versions += 1
                database.executemany(INSERT_EVENT, self._repeat(self.versions - _STEADY))
        self._project.register(_version(self.versions))

    def _events(self) -> list[StoredEvent]:
        with closing(sqlite3.connect(self._project.database)) as database:
            return list(map(StoredEvent._make, database.execute(f"{SELECT_EVENTS} ORDER BY position")))

    def _names(self, number: int) -> tuple[str, str, str]:
        while len(self._evaluations) < number:
            self._evaluations.append(fingerprint(pair("bot", "policy"), self._evaluations[-1])[:12])
        revision = revision_of(ModelEntry.model_validate(self._project.entry(_version(number))))
        return _version(number), revision, self._evaluations[number - 1]

    def _repeat(self, later: int) -> list[StoredEvent]:
        # The first version is the baseline, and stays so.
        names = {
            old: new
            for number in range(2, _STEADY + 1)
            for old, new in zip(self._names(number), self._names(number + later), strict=True)
        }
        old_names = re.compile("|".join(names))
        shift, rows = self.head.position + 1 - self._pattern[0].position, []
        for position, _, kind, version, key, cause, payload, _ in self._pattern:
            fields = (
                position + shift,
                self.head.time,
                kind,
                version,
                key and self._key(key, old_names.sub(lambda old: names[old[0]], key), later),
                cause + shift if cause and cause > self._shared else cause,
                old_names.sub(lambda old: names[old[0]], payload),
            )
            self.head = StoredEvent(*fields, chain_hash(self.head.hash, *fields))
            rows.append(self.head)
        return rows

    @staticmethod
    def _key(key: str, renamed: str, later: int) -> str:
        """An agent's key is a hash of texts, which would differ from version to version."""
        return renamed if renamed != key else fingerprint(key, later)
