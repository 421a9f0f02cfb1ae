"""Puts a regulation's file into the watched folder, and nowhere else."""

import hashlib
import os
import secrets
from pathlib import Path, PurePosixPath, PureWindowsPath

from safeeval.documents import SUFFIXES, Document, is_catalog, is_next_version, read_document
from safeeval.errors import InputError
from safeeval.templates import is_template_file
from safeeval_daemon.actions.decisions import Receipt
from safeeval_daemon.inputs.folder import is_litter
from safeeval_daemon.queries.clauses import document_at
from safeeval_daemon.queries.selection import chosen_regulations
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.types import RegulationUploaded


def upload(
    log: EventLog, folder: Path, name: str, data: bytes, *, regulation: str | None, by: str
) -> Receipt:
    """With `regulation`, the file is its next version. A file that cannot be read is not kept."""
    name = _file_name(name)
    document = read_document(data, name)
    with log.read() as view:
        file = name if regulation is None else _successor(view, regulation, name, document)
        current = chosen_regulations(view, regulation)[0].file if regulation else None
    target = folder / file
    if not target.parent.resolve().is_relative_to(folder.resolve()):
        raise InputError(file, "it is reached through a link that leads out of the folder. Replace it there.")
    if regulation is None and os.path.lexists(target):
        raise InputError(
            file, "the folder has a file of this name. Upload it as a new version, or rename it."
        )
    if is_template_file(file) and os.path.lexists(target) and not is_catalog(target) and file != current:
        raise InputError(file, "a template has this name. Rename that to end in .template.json first.")
    event = RegulationUploaded(file=file, sha256=hashlib.sha256(data).hexdigest(), by=by)
    # The watcher ignores a hidden file, and so never reads half of this one.
    staged = target.with_name(f".upload-{secrets.token_hex(8)}")
    try:
        try:
            with staged.open("xb") as output:
                output.write(data)
                os.fsync(output.fileno())
            (recorded,) = log.append([Draft(event)])
            staged.replace(target)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        advice = "Where the folder is mounted read-only, add the file at its source."
        raise InputError(file, f"it cannot be written to the folder: {error.strerror}. {advice}") from None
    done = f"{file} is in the folder, with {len(document.clauses):,} clauses. Its audit follows."
    done = " ".join((done, *(f"It may be misread. {warning}" for warning in document.warnings())))
    return Receipt(events=(recorded.position,), done=(done,), not_done=(), closed=())


def _file_name(given: str) -> str:
    """Some browsers send the whole path."""
    name = PureWindowsPath(given).name.strip()
    if not name or not name.isprintable() or is_litter(name) or len(name.encode()) > 200:
        raise InputError(given or "the upload", "the monitor ignores a file of this name. Rename it.")
    if PurePosixPath(name).suffix.lower() not in SUFFIXES:
        raise InputError(
            name, f"this kind of file is not read. Use {', '.join(sorted(filter(None, SUFFIXES)))}."
        )
    return name


def _successor(view: View, regulation: str, name: str, document: Document) -> str:
    """The file in force is replaced. In another format, the new one goes beside it."""
    (row,) = chosen_regulations(view, regulation)
    if row.is_imported:
        raise InputError(regulation, "it is an imported suite. Change it with `safeeval suite import`.")
    current, suffix = PurePosixPath(row.file), PurePosixPath(name).suffix.lower()
    if current.suffix.lower() == suffix:
        return row.file
    file = str(current.with_suffix(suffix))
    if not is_next_version(row.file, document_at(view, row.document), file, document):
        raise InputError(
            name,
            f"it shares too little text with {row.file} to follow it in another format. "
            f"Upload it as {current.suffix}, or as a new regulation.",
        )
    return file
