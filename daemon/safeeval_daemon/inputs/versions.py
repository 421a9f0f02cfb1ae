"""Which regulation each file in the folder is a version of, and which of its files is in force."""

import re
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from fnmatch import fnmatch
from functools import cached_property
from pathlib import PurePosixPath

from safeeval.documents import Document, is_next_version, version_order
from safeeval_daemon.config import DocumentSettings
from safeeval_daemon.inputs.folder import Scan
from safeeval_events.projections.knowledge import Regulation
from safeeval_events.store import BlobRef

_ARCHIVE = re.compile(r"\W*(archiv\w*|previous|superseded|obsolete|history)\W*", re.IGNORECASE)


def stem_of(path: str) -> str:
    return PurePosixPath(path).stem


def names_for(path: str) -> tuple[str, str, str]:
    """What a regulation in this file can be called, shortest first."""
    return stem_of(path), str(PurePosixPath(path).with_suffix("")), path


def age_order(path: str) -> tuple[object, ...]:
    """Sorts the oldest version first. Names that carry the same version marks are equal."""
    *folders, _ = parts = PurePosixPath(path).parts
    is_archived = any(map(_ARCHIVE.fullmatch, folders))
    return (not is_archived, *version_order(_flat(parts))[:-1])


def side_by_side(first: str, second: str) -> tuple[str, str]:
    """Two file names that keep the folders which set them apart: `2025/` marks a version, `eu/` does not."""
    one, other = PurePosixPath(first).parts, PurePosixPath(second).parts
    while len(one) > 1 and len(other) > 1 and one[0] == other[0]:
        one, other = one[1:], other[1:]
    return _flat(one), _flat(other)


def _flat(parts: tuple[str, ...]) -> str:
    return " ".join(part for part in parts if not _ARCHIVE.fullmatch(part))


@dataclass
class Family:
    """A regulation's files, and which of them is in force."""

    name: str
    known: Regulation | None
    files: dict[str, BlobRef] = field(default_factory=dict)
    """The readable files that are its versions."""

    @property
    def in_force(self) -> Regulation | None:
        return self.known if self.known and self.known.in_force else None

    def current(self, scan: Scan, placed: Set[str]) -> str | None:
        """The file to put in force. None keeps what is. `placed` holds the files of all families."""

        def latest(paths: list[str]) -> str | None:
            return max(paths, key=lambda path: (age_order(path), scan.files[path].mtime, path), default=None)

        if (known := self.in_force) is None:
            return latest(list(self.files))
        renamed = [path for path, source in self.files.items() if source == known.source]
        holder = known.file if known.file in self.files else latest(renamed)
        if holder is None and not self._has_left(known, scan, placed):
            holder = known.file
        if holder is None:
            return latest(list(self.files))
        # A copy of the text in force, or an older version that stayed as it was, is no news.
        unchanged = {path for path, source in self.files.items() if known.older_files.get(path) == source}
        news = latest([path for path in self.files.keys() - unchanged if path not in renamed])
        if news and age_order(news) >= age_order(holder):
            return news
        return holder if holder in self.files else None

    def older(self, current: str, scan: Scan, placed: Set[str]) -> dict[str, BlobRef]:
        """The other versions in the folder. One that cannot be read just now keeps its place."""
        before = self.in_force.older_files if self.in_force else {}
        away = {path: ref for path, ref in before.items() if path not in placed and not scan.is_gone(path)}
        return {path: ref for path, ref in sorted((away | self.files).items()) if path != current}

    def is_repealed(self, scan: Scan, placed: Set[str]) -> bool:
        return self.in_force is not None and not self.files and self._has_left(self.in_force, scan, placed)

    def _has_left(self, known: Regulation, scan: Scan, placed: Set[str]) -> bool:
        """A file that is still arriving, or cannot be read, may be this regulation under a new name."""
        if known.file in placed:
            return True
        stems = (PurePosixPath(self.name).name.casefold(), stem_of(known.file).casefold())
        successors = [path for path in scan.problems if stem_of(path).casefold().startswith(stems)]
        return scan.is_gone(known.file) and not scan.unsettled and not successors


@dataclass(frozen=True)
class Lineage:
    """Works out which regulation each file is a version of."""

    scan: Scan
    known: Mapping[str, Regulation]
    settings: Mapping[str, DocumentSettings]
    read: Callable[[str], Document | None]
    """A file in the folder. None when it is unreadable."""
    stored: Callable[[Regulation], Document | None]
    """None when its text was erased from the log."""

    def families(self) -> list[Family]:
        """The config outranks what the log remembers, and that outranks likeness."""
        families = {name: Family(name, row) for name, row in self.known.items() if not row.is_imported}
        names = {path: self._claims.get(path) or self._remembered(path) for path in self._sources}
        for path in sorted(names, key=lambda path: names[path] is None):
            known = self.known.get(names[path] or "")
            unchanged = known and self._sources[path] in (known.source, known.older_files.get(path))
            if unchanged or self.read(path) is not None:
                name = names[path] or self._alike(path, families.values()) or self._new_name(path, families)
                families.setdefault(name, Family(name, None)).files[path] = self._sources[path]
        return list(families.values())

    @cached_property
    def _sources(self) -> dict[str, BlobRef]:
        """Oldest first, so that a regulation is named after its first version."""
        paths = sorted(self.scan.files, key=lambda path: (age_order(path), len(path), path))
        return {path: f"blob:{self.scan.files[path].sha256}" for path in paths}

    @cached_property
    def _claims(self) -> dict[str, str]:
        claims: dict[str, str] = {}
        for name, settings in self.settings.items():
            known = self.known.get(name)
            if known and known.is_imported:
                continue
            own = [path for path in self._sources if settings.separate and name in names_for(path)]
            listed = [path for path in self._sources if any(fnmatch(path, glob) for glob in settings.files)]
            for path in (*([known.file] if known and known.file in own else own[:1]), *listed):
                claims.setdefault(path, name)
        return claims

    def _is_closed(self, name: str) -> bool:
        """A separate regulation that has its own file takes in no other."""
        return name in self.settings and self.settings[name].separate and name in self._claims.values()

    def _remembered(self, path: str) -> str | None:
        rows = [row for row in self.known.values() if not row.is_imported and not self._is_closed(row.name)]
        rows.sort(key=lambda row: not row.in_force)
        by_path = (row for row in rows if path == row.file or (row.in_force and path in row.older_files))
        renamed = (row for row in rows if row.source == self._sources[path] and self.scan.is_gone(row.file))
        row = next(by_path, None) or next(renamed, None)
        return row.name if row else None

    def _alike(self, path: str, families: Iterable[Family]) -> str | None:
        """Of several that it could follow, the one whose file is named most like it."""
        found = [
            (SequenceMatcher(None, file, path).ratio(), age_order(file), family.name)
            for family in families
            if not self._is_closed(family.name) and (file := self._predecessor(family, path))
        ]
        return max(found)[-1] if found else None

    def _predecessor(self, family: Family, path: str) -> str | None:
        known, document = family.known, self.read(path)
        if known is None or (family.files and family.files.get(known.file) != known.source):
            file = max(family.files, key=age_order)
            earlier, names = self.read(file), side_by_side(file, path)
        elif not self.scan.is_gone(file := known.file):
            earlier, names = self.stored(known), side_by_side(file, path)
        elif family.name in names_for(path):
            return file
        else:
            # It may have been moved and amended at once, so its folder says nothing.
            earlier, names = self.stored(known), (PurePosixPath(file).name, PurePosixPath(path).name)
        is_next = earlier and document and is_next_version(names[0], earlier, names[1], document)
        return file if is_next else None

    def _new_name(self, path: str, families: Mapping[str, Family]) -> str:
        taken = {*families, *self.known}
        numbered = [f"{path} ({number})" for number in range(2, len(taken) + 3)]
        configured = [name for name in reversed(names_for(path)) if name in self.settings]
        return next(name for name in (*configured, *names_for(path), *numbered) if name not in taken)
