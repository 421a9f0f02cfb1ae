"""Puts a regulation's file into the watched folder, and nowhere else, once its effect is known."""

import hashlib
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from safeeval.documents import SUFFIXES, Document, is_catalog, is_next_version, read_document
from safeeval.errors import InputError
from safeeval.templates import is_template_file
from safeeval_daemon.actions.decisions import Receipt
from safeeval_daemon.common.wording import count
from safeeval_daemon.config import Config
from safeeval_daemon.inputs.folder import SeenFile, is_litter
from safeeval_daemon.queries.clauses import document_at
from safeeval_daemon.queries.selection import chosen_regulations
from safeeval_daemon.queries.uploads import UploadEffect, effect_of
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.types import RegulationUploaded

_HELD = ".upload-"
"""The watcher ignores a hidden file, and so never reads half of one, or one that is not confirmed."""
_HELD_SECONDS = 3600


class HeldUpload(NamedTuple):
    """A file that waits in the folder for a person to confirm it."""

    ticket: str
    name: str
    effect: UploadEffect


def upload(
    config: Config, log: EventLog, name: str, data: bytes, *, regulation: str | None, by: str, confirm: bool
) -> Receipt:
    """With `regulation`, the file is its next version. One that raises a doubt takes `confirm`."""
    held = hold_upload(config, log, name, data, regulation=regulation)
    try:
        if (effect := held.effect).doubt and not confirm:
            retired = f"That retires {effect.retired_rules:,} of {count(effect.rules, 'rule')}."
            raise InputError(held.name, f"{effect.doubt} {retired} If you mean it, send confirm=true.")
        return _put_in_place(config, log, held, by)
    finally:
        discard_upload(config, held.ticket)


def hold_upload(
    config: Config, log: EventLog, name: str, data: bytes, *, regulation: str | None
) -> HeldUpload:
    """Says what the file would do, and keeps it for an hour. A file that cannot be used is not kept."""
    name, ticket = _file_name(name), secrets.token_hex(16)
    document = read_document(data, name)
    with _writing(name):
        for left in config.regulations.glob(f"{_HELD}*"):
            with suppress(FileNotFoundError):
                if time.time() - left.stat().st_mtime > _HELD_SECONDS:
                    left.unlink()
    try:
        with _writing(name), _held_at(config, ticket).open("xb") as output:
            output.write(data)
            output.flush()
            os.fsync(output.fileno())
        return _assessed(config, log, ticket, name, data, document, regulation)
    except InputError:
        discard_upload(config, ticket)
        raise


def confirm_upload(
    config: Config,
    log: EventLog,
    ticket: str,
    name: str,
    *,
    regulation: str | None,
    replaces: str | None,
    by: str,
) -> Receipt:
    """`replaces` is the file that the person was told it would take the place of."""
    name = _file_name(name)
    try:
        data = _held_at(config, ticket).read_bytes()
    except OSError:
        raise InputError(
            name, "it was confirmed or cancelled already, or waited too long. Upload it again."
        ) from None
    held = _assessed(config, log, ticket, name, data, read_document(data, name), regulation)
    if held.effect.replaces != replaces:
        raise InputError(name, "the folder has changed since. Upload it again to see what it would do now.")
    return _put_in_place(config, log, held, by)


def discard_upload(config: Config, ticket: str) -> None:
    with suppress(OSError):
        _held_at(config, ticket).unlink()


def _held_at(config: Config, ticket: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{32}", ticket):
        raise InputError("The upload", "there is none with this ticket. Upload the file again.")
    return config.regulations / f"{_HELD}{ticket}"


@contextmanager
def _writing(file: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Where the folder is mounted read-only, add the file at its source."
        raise InputError(file, f"it cannot be written to the folder: {error.strerror}. {advice}") from None


def _assessed(
    config: Config,
    log: EventLog,
    ticket: str,
    name: str,
    data: bytes,
    document: Document,
    regulation: str | None,
) -> HeldUpload:
    with log.read() as view:
        file = name if regulation is None else _successor(view, regulation, name, document)
        current = chosen_regulations(view, regulation)[0].file if regulation else None
    folder = config.regulations
    target = folder / file
    if not target.parent.resolve().is_relative_to(folder.resolve()):
        raise InputError(file, "it is reached through a link that leads out of the folder. Replace it there.")
    if regulation is None and os.path.lexists(target):
        raise InputError(
            file, "the folder has a file of this name. Upload it as a new version, or rename it."
        )
    if is_template_file(file) and os.path.lexists(target) and not is_catalog(target) and file != current:
        raise InputError(file, "a template has this name. Rename that to end in .template.json first.")
    seen = SeenFile(_held_at(config, ticket), hashlib.sha256(data).hexdigest(), len(data), time.time())
    return HeldUpload(ticket, name, effect_of(config, log, file, seen, document, regulation))


def _put_in_place(config: Config, log: EventLog, held: HeldUpload, by: str) -> Receipt:
    effect, staged = held.effect, _held_at(config, held.ticket)
    with _writing(effect.file):
        sha256 = hashlib.sha256(staged.read_bytes()).hexdigest()
        # Of two versions whose names tell no order, the later file is in force.
        staged.touch()
        (recorded,) = log.append([Draft(RegulationUploaded(file=effect.file, sha256=sha256, by=by))])
        staged.replace(config.regulations / effect.file)
    done = f"{effect.file} is in the folder, with {count(effect.clauses, 'clause')}. {effect.audit}"
    return Receipt(
        events=(recorded.position,), done=(" ".join((done, *effect.warnings)),), not_done=(), closed=()
    )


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
