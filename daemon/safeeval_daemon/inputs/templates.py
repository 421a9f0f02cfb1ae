"""Follows each regulation's template: the one that the config names, or else the file beside it."""

import os
import time
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from safeeval.documents import Document, is_catalog
from safeeval.errors import InputError
from safeeval.records import fingerprint
from safeeval.templates import Fit, Template, fit, is_template_file, load_template, refit
from safeeval_daemon.config import Config
from safeeval_daemon.inputs.problems import problem_changes
from safeeval_events.contents import DIMENSIONS, DOCUMENT, FIT, Blobs
from safeeval_events.projections.dimensions import TEMPLATES
from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.store import BlobRef, Draft, View
from safeeval_events.types import (
    InputName,
    RegulationRemoved,
    RegulationSeen,
    TemplateApplied,
    TemplateRemoved,
)

_ENDINGS = (".template.json", ".json")


def json_files(folders: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for folder in folders:
        # The folder's watcher reports one that cannot be read.
        with suppress(OSError):
            files += [p for p in folder.iterdir() if is_template_file(p.name) and p.name[0] not in ".~#"]
    return sorted(path for path in files if not is_catalog(path))


def beside(regulation: str, document: Path, files: Iterable[Path]) -> list[Path]:
    """Those named after the document's file, then those named after the regulation."""
    stems = (document.name, document.stem, PurePosixPath(regulation).name)
    found = {
        _folded(path.name): path for path in files if path.parent == document.parent and path != document
    }
    names = (_folded(stem + ending) for stem in stems for ending in _ENDINGS)
    return [found[name] for name in dict.fromkeys(names) if name in found]


def is_meant_as_template(path: Path) -> bool:
    """Other JSON files may lie in the folder, and are left alone."""
    with suppress(InputError):
        return any(each.citations or each.description for each in load_template(str(path)).dimensions)
    return path.name.lower().endswith("template.json")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class _Subject(NamedTuple):
    """A regulation as it will be once the folder's changes are in the log."""

    name: str
    file: str
    document: BlobRef
    in_force: bool
    blobs: Mapping[BlobRef, bytes]


class TemplateWatcher:
    """Follows each regulation's template."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._unconfirmed: dict[str, tuple[str, float]] = {}
        """For each regulation whose template is broken or gone: what is wrong, and since when."""
        self._foreign: dict[str, tuple[Template, BlobRef]] = {}
        self.is_settled = True

    def look(self, view: View, changes: Sequence[Draft]) -> list[Draft]:
        """`changes` are the folder's. Commit both together, so that no rate rests on half of them."""
        self.is_settled = True
        subjects = _subjects(view, changes)
        root = self._config.regulations
        files = json_files({root, *((root / subject.file).parent for subject in subjects)})
        claimed = {
            os.path.realpath(each.template) for each in self._config.documents.values() if each.template
        }
        drafts: list[Draft] = []
        problems: dict[InputName, str] = {}
        for subject in subjects:
            own = beside(subject.name, root / subject.file, files)
            claimed.update(map(os.path.realpath, own))
            if subject.in_force:
                drafts += self._follow(view, subject, own, problems)
        for path in files:
            if os.path.realpath(path) not in claimed and is_meant_as_template(path):
                name = path.relative_to(root).as_posix()
                problems[InputName("template", name)] = (
                    f"{name}: this template belongs to no regulation. Give it the name of the regulation's "
                    "file with .json as its extension, or set documents.NAME.template."
                )
        return drafts + problem_changes(view, ("template",), problems)

    def _follow(
        self, view: View, subject: _Subject, own: list[Path], problems: dict[InputName, str]
    ) -> list[Draft]:
        settings, before = self._config.documents.get(subject.name), view.get(TEMPLATES, subject.name)
        source = (settings and settings.template) or (str(own[0]) if own else None)
        key = InputName("template", subject.name)
        try:
            drafts = self._read(view, subject, source, before) if source else []
        except InputError as error:
            kept = "its last good template" if before else "its own headings as dimensions"
            message = f"{error} Until then, {subject.name} keeps {kept}."
            if self._has_lasted(subject.name, message):
                problems[key] = message
            elif standing := view.get(PROBLEMS, key):
                problems[key] = standing.message
        else:
            if source or before is None:
                self._unconfirmed.pop(subject.name, None)
                return drafts
            if self._has_lasted(subject.name, "gone"):
                return [Draft(TemplateRemoved(regulation=subject.name))]
        return _kept(view, subject, before) if before else []

    def _read(
        self, view: View, subject: _Subject, source: str, before: TemplateApplied | None
    ) -> list[Draft]:
        template, file = load_template(source), Path(source).name if is_template_file(source) else source
        if before and before.template == fingerprint(template):
            return _kept(view, subject, before, file)
        if self._foreign.get(subject.name) != (template, subject.document):
            if (document := _document(view, subject)) is None:
                return []
            if not (fitted := fit(template, document)).is_foreign:
                return [_applied(subject, file, fitted, document)]
            self._foreign[subject.name] = (template, subject.document)
        problem = f"none of its citations is in {subject.file}. `safeeval templates` tries one on a file."
        raise InputError(source, problem)

    def _has_lasted(self, regulation: str, doubt: str) -> bool:
        """While an editor saves it, a file is half written or away. One that parses is whole."""
        now = time.monotonic()
        if self._unconfirmed.get(regulation, ("", 0))[0] != doubt:
            self._unconfirmed[regulation] = (doubt, now)
        has_lasted = now - self._unconfirmed[regulation][1] >= self._config.settle_seconds
        self.is_settled &= has_lasted
        return has_lasted


def _subjects(view: View, changes: Iterable[Draft]) -> list[_Subject]:
    subjects = {
        name: _Subject(name, row.file, row.document, row.in_force, {})
        for name, row in view.rows(REGULATIONS).items()
        if row.document
    }
    for draft in changes:
        match event := draft.event:
            case RegulationSeen():
                subjects[event.name] = _Subject(event.name, event.file, event.document, True, draft.blobs)
            case RegulationRemoved() if event.name in subjects:
                subjects[event.name] = subjects[event.name]._replace(in_force=False)
    return list(subjects.values())


def _document(view: View, subject: _Subject) -> Document | None:
    with suppress(KeyError):
        return DOCUMENT.decode(subject.blobs[subject.document])
    return DOCUMENT.load(view, subject.document)


def _kept(view: View, subject: _Subject, before: TemplateApplied, file: str | None = None) -> list[Draft]:
    """The template in force, carried over to the document's new version if there is one."""
    file = file or before.file
    if (before.document, before.file) == (subject.document, file):
        return []
    old, new = DOCUMENT.load(view, before.document), _document(view, subject)
    if not (new and (earlier := FIT.load(view, before.fit))):
        return []
    return [_applied(subject, file, refit(earlier, old, new) if old else fit(earlier.template, new), new)]


def _applied(subject: _Subject, file: str, fitted: Fit, document: Document) -> Draft:
    blobs, template = Blobs(), fitted.template
    event = TemplateApplied(
        regulation=subject.name,
        file=file,
        template=fingerprint(template),
        document=subject.document,
        fit=blobs.add(FIT.encode(fitted)),
        cited=fitted.dimensions(document),
        described=blobs.add(DIMENSIONS.encode(template.described)) if template.described else None,
        jurisdiction=template.jurisdiction,
        warnings=fitted.warnings,
    )
    return Draft(event, blobs=blobs)
