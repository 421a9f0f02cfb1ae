"""Follows the folder of regulations."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from safeeval.documents import READER_VERSION, Document, carry_identities, diff, read_document
from safeeval.documents.changes import successors
from safeeval.errors import InputError
from safeeval.providers.background import in_background
from safeeval.records import fingerprint
from safeeval.templates import carry_dimensions
from safeeval_daemon.config import Config, DocumentSettings
from safeeval_daemon.inputs.folder import FileChanged, FolderScanner, Scan, SeenFile
from safeeval_daemon.inputs.includes import Followed, followed_entries, selected
from safeeval_daemon.inputs.problems import problem_changes
from safeeval_daemon.inputs.templates import TemplateWatcher
from safeeval_daemon.inputs.versions import Family, Lineage
from safeeval_events.contents import DOCUMENT, PASSAGE, Blobs
from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.projections.knowledge import REGULATIONS, Regulation
from safeeval_events.store import BlobRef, Draft, EventLog
from safeeval_events.types import ClauseRef, InputName, RegulationRemoved, RegulationSeen

EMPTY_ON_PURPOSE = ".empty"
SOON = 0.25
"""Lets a burst of file events end, and is the pace of looks at a file that is still being written."""


def selection_of(settings: DocumentSettings) -> str:
    return fingerprint(settings.include)


def clause_refs(
    document: Document, settings: DocumentSettings, blobs: Blobs, followed: Followed | None = None
) -> tuple[ClauseRef, ...]:
    chosen = selected(document, settings.include, followed or {}) if settings.include else None
    refs = []
    for clause in document.clauses:
        included = chosen is None or clause.citation in chosen
        passage = document.passage(clause.citation) if included and clause.role == "candidate" else None
        ref = ClauseRef(
            identity=clause.identity,
            citation=clause.citation,
            dimension=clause.dimension,
            role=clause.role,
            included=included,
            passage=blobs.add(PASSAGE.encode(passage)) if passage else None,
        )
        refs.append(ref)
    return tuple(refs)


class RegulationWatcher:
    """Follows the folder of regulations."""

    def __init__(self, config: Config, log: EventLog) -> None:
        self._config = config
        self._log = log
        self._scanner = FolderScanner(config.regulations, config.settle_seconds)
        self._templates = TemplateWatcher(config)
        self._read: dict[tuple[str, str], Document | InputError] = {}
        self.is_settled = True
        """False while a file is still being written, so that another look should follow soon."""

    async def look_when_settled(self) -> list[Draft]:
        while True:
            drafts = await in_background(self.look)
            if self.is_settled:
                return drafts
            await asyncio.sleep(SOON)

    def look(self) -> list[Draft]:
        """Blocks while it reads files. Commit what it returns before looking again."""
        with self._log.read() as view:
            known = dict(view.rows(REGULATIONS))
            standing = {name: row.message for name, row in view.rows(PROBLEMS).items()}
        in_force = [row for row in known.values() if row.in_force]
        documents = [row for row in in_force if not row.is_imported]
        drafts: list[Draft] = []
        try:
            scan = self._scanner.scan({row.file for row in documents})
            self._refuse_sudden_emptiness(scan, documents)
        except InputError as error:
            self.is_settled = True
            problems = {} if in_force and not documents else {InputName("folder"): str(error)}
        else:
            drafts, errors = self._changes(scan, known)
            changing = scan.unsettled | {path for path, e in errors.items() if isinstance(e, FileChanged)}
            with self._log.read() as view:
                drafts += self._templates.look(view, drafts)
            self.is_settled = not changing and self._templates.is_settled
            problems = {
                InputName("file", path): str(error) for path, error in errors.items() if path not in changing
            }
            problems |= {
                name: standing[name] for path in changing if (name := InputName("file", path)) in standing
            }
        with self._log.read() as view:
            return drafts + problem_changes(view, ("folder", "file"), problems)

    def suppose(self, path: str, file: SeenFile) -> Draft | None:
        """What a look would record of this file if it lay at `path`. None if it would not come into force."""
        with self._log.read() as view:
            known = dict(view.rows(REGULATIONS))
        in_force = {row.file for row in known.values() if row.in_force and not row.is_imported}
        scan = FolderScanner(self._config.regulations, settle_seconds=0).scan(in_force)
        others = {name: problem for name, problem in scan.problems.items() if name != path}
        drafts, errors = self._changes(replace(scan, files=scan.files | {path: file}, problems=others), known)
        if path in errors:
            raise errors[path]
        return next((d for d in drafts if isinstance(d.event, RegulationSeen) and d.event.file == path), None)

    def _refuse_sudden_emptiness(self, scan: Scan, in_force: list[Regulation]) -> None:
        """Deleting the one regulation of a folder is a removal. A lost mount or a failed sync is not."""
        folder = self._config.regulations
        is_suspect = len(in_force) > 1 or any(row.folder != scan.inode for row in in_force)
        if scan.is_empty and is_suspect and not (folder / EMPTY_ON_PURPOSE).exists():
            raise InputError(
                str(folder),
                "the folder is suddenly empty, so its regulations stay in force. Mount it or put the files "
                f"back. To retire them all, create a file named {EMPTY_ON_PURPOSE} in it.",
            )

    def _changes(
        self, scan: Scan, known: Mapping[str, Regulation]
    ) -> tuple[list[Draft], dict[str, InputError]]:
        self._read = {
            (path, digest): read
            for (path, digest), read in self._read.items()
            if path in scan.files and scan.files[path].sha256 == digest and not isinstance(read, FileChanged)
        }
        errors = dict(scan.problems)
        read = partial(self._document, scan, errors)
        stored = cache(self._stored)
        lineage = Lineage(scan, known, self._config.documents, read, lambda row: stored(row.document))
        families = lineage.families()
        placed = {path for family in families for path in family.files}
        after_reading = replace(scan, problems=dict(errors))
        drafts = []
        for family in families:
            if family.is_repealed(after_reading, placed):
                drafts.append(Draft(RegulationRemoved(name=family.name)))
            elif path := family.current(after_reading, placed):
                try:
                    drafts += self._seen(family, path, family.older(path, after_reading, placed), lineage)
                except FileChanged as error:
                    errors[path] = error
                except InputError as error:
                    errors[path] = InputError(path, f"documents.{family.name} does not fit it: {error}")
        for path in placed - errors.keys():
            self._read.pop((path, scan.files[path].sha256), None)
        return drafts, errors

    def _document(self, scan: Scan, errors: dict[str, InputError], path: str) -> Document | None:
        file = scan.files[path]
        if (path, file.sha256) not in self._read:
            try:
                self._read[path, file.sha256] = read_document(file.read(), path)
            except InputError as error:
                self._read[path, file.sha256] = error
        read = self._read[path, file.sha256]
        if isinstance(read, InputError):
            errors[path] = read
            return None
        return read

    def _blob(self, ref: BlobRef | None) -> bytes | None:
        with self._log.read() as view:
            return view.blob(ref) if ref else None

    def _stored(self, ref: BlobRef | None) -> Document | None:
        data = self._blob(ref)
        return None if data is None else DOCUMENT.decode(data)

    def _seen(self, family: Family, path: str, older: dict[str, BlobRef], lineage: Lineage) -> list[Draft]:
        known, source = family.known, family.files[path]
        settings = self._config.documents.get(family.name) or DocumentSettings()
        state = (path, source, selection_of(settings), older, settings.language)
        was = known and (known.file, known.source, known.selection, known.older_files, known.stated_language)
        is_as_it_was = known and known.in_force and state == was
        is_outdated = known and known.read_by != READER_VERSION
        if is_as_it_was and not is_outdated:
            return []
        stored = lineage.stored(known) if known else None
        if is_as_it_was and stored is None:
            return []
        blobs, changes, reader = Blobs(), None, known.reader if known and stored else READER_VERSION
        if known and stored and known.source == source and not is_outdated:
            document = stored
        elif (read := lineage.read(path)) is None:
            return []
        else:
            document = read
            blobs.add(lineage.scan.files[path].read())
            if known and stored and known.source == source:
                # A better reader is no amendment. Only the clauses that the older one misread are new.
                document = carry_dimensions(stored, carry_identities(stored, read, read))
                found = diff(stored, document)
                changes = found.as_json() if found.added or found.removed or found.changed else None
            elif known and stored:
                before = stored
                if reader != READER_VERSION:
                    with suppress(InputError):
                        before = read_document(self._blob(known.source) or b"", known.file)
                        document = carry_identities(stored, before, read)
                document = carry_dimensions(stored, document)
                changes = diff(before, read).as_json()
        followed: Followed = {}
        if known and stored:
            # Format 1 kept only a hash of the entries.
            entries = settings.include if known.selection == selection_of(settings) else known.include
            followed = followed_entries(stored, document, entries, settings.include, known.followed)
        event = RegulationSeen(
            name=family.name,
            file=path,
            folder=lineage.scan.inode,
            source=source,
            document=blobs.add(DOCUMENT.encode(document)),
            reader=reader,
            read_by=READER_VERSION,
            warnings=document.warnings(settings.include),
            title=document.title,
            language=settings.language or document.language or (stored.language if stored else ""),
            stated_language=settings.language,
            clauses=clause_refs(document, settings, blobs, followed),
            include=tuple(settings.include),
            followed=followed,
            selection=selection_of(settings),
            older_files=older,
            changes=changes,
            successors=successors(stored, document) if stored and stored is not document else {},
        )
        return [Draft(event, blobs=blobs)]
