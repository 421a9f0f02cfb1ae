"""What the folder of regulations holds, once each file has stopped changing.

A stalled copy looks like a finished one, so a file that a process still has open for writing waits too.
"""

import errno
import hashlib
import os
import re
import stat
import time
from collections.abc import Collection, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from safeeval.documents import MAX_FILE_BYTES, SUFFIXES, is_catalog
from safeeval.errors import InputError
from safeeval.templates import is_template_file

_PROCESSES = Path("/proc")

_LITTER = re.compile(
    r"\..*|~.*|.*~|#.*#"  # hidden files, ConfigMap internals, and the side files of editors and Office
    r"|.*\.(tmp|temp|swp|swx|bak|orig|rej|wbk|part|partial|filepart|crdownload|download)|.*___jb_\w+___"
    r"|thumbs\.db|desktop\.ini|icon\r|.*:zone\.identifier|__macosx|lost\+found|@eadir"
    r"|\$recycle\.bin|#recycle|system volume information"
    r"|.*\.(ya?ml|log|lock|db|sqlite3?)|.*\.\w+-(wal|shm|journal)",  # settings, and our own files
    re.IGNORECASE | re.DOTALL,
)
_PAGE_ASSETS = re.compile(r"(.+)(?:_files|_fichiers|_archivos|-Dateien|\.files)")
_MAX_DEPTH = 32
# Some file systems stamp times to two seconds, so a write within them can leave the stamps as they were.
_STAMP_SECONDS = 2.0
# A file that stays open this long is in an editor, and nobody should wait for it in silence.
_WRITER_WAIT_SECONDS = 60.0
_Found = os.stat_result | OSError


def open_for_writing(paths: Collection[Path]) -> set[Path]:
    """Sees only Linux processes that we may inspect. Elsewhere the settle time is the only guard."""
    if not paths:
        return set()
    targets = {path: os.path.realpath(path) for path in paths}
    wanted = set(targets.values())
    written = set()
    for descriptor in _descriptors():
        with suppress(OSError):
            if (target := str(descriptor.readlink())) in wanted and _writes(descriptor):
                written.add(target)
    return {path for path, target in targets.items() if target in written}


def _descriptors() -> Iterator[Path]:
    with suppress(OSError):
        for process in _PROCESSES.iterdir():
            if process.name.isdigit():
                with suppress(OSError):
                    yield from (process / "fd").iterdir()


def _writes(descriptor: Path) -> bool:
    details = (descriptor.parent.with_name("fdinfo") / descriptor.name).read_text()
    flags = re.search(r"flags:\s*([0-7]+)", details)
    return flags is not None and bool(int(flags[1], 8) & (os.O_WRONLY | os.O_RDWR))


def is_litter(name: str) -> bool:
    return bool(_LITTER.fullmatch(name))


def holds_page_assets(folder: Path) -> bool:
    """A browser saves a page's pictures, scripts and frames in a folder beside it."""
    match = _PAGE_ASSETS.fullmatch(folder.name)
    pages = (folder.with_name(match[1] + suffix) for suffix in (".html", ".htm")) if match else ()
    return any(map(os.path.lexists, pages))


def spelt(path: Path) -> str:
    """The name as valid Unicode. One that is not UTF-8 mostly comes from an archive made on Windows."""
    raw = os.fsencode(path.name)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        western = raw.decode("cp1252", "backslashreplace")
        return raw.decode(errors="backslashreplace") if os.path.lexists(path.with_name(western)) else western


class FileChanged(InputError):
    """The file is no longer what the scan saw. The next scan tells what it is."""


@dataclass(frozen=True)
class SeenFile:
    """A file of the folder that has stopped changing."""

    path: Path
    sha256: str
    size: int
    mtime: float

    def read(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                data = file.read(self.size + 1)
            if hashlib.sha256(data).hexdigest() == self.sha256:
                return data
        except OSError:
            pass
        raise FileChanged(spelt(self.path), "it changed while it was read. It will be read again.")


@dataclass(frozen=True)
class Scan:
    """Keyed by the path within the folder, with forward slashes. A path is in one of the three at most."""

    files: dict[str, SeenFile] = field(default_factory=dict)
    unsettled: set[str] = field(default_factory=set)
    problems: dict[str, InputError] = field(default_factory=dict)
    inode: int = field(default=0, compare=False)
    """The folder's own, which tells it from another that takes its place."""

    @property
    def is_empty(self) -> bool:
        return not (self.files or self.unsettled or self.problems)

    def is_gone(self, path: str) -> bool:
        """Whether it was really removed. A file in a subfolder that cannot be read was not."""
        names = {path, *map(str, PurePosixPath(path).parents)}
        return path not in self.files and names.isdisjoint(self.unsettled | self.problems.keys())


@dataclass
class _Tracked:
    signature: tuple[int | None, ...]
    since: float
    """When it took this signature, on the monotonic clock."""
    seen: SeenFile | None = None
    trusted: bool = False
    """Any further write must change the signature, so the file need not be read again."""


def _signature(found: _Found) -> tuple[int | None, ...]:
    if isinstance(found, OSError):
        return (found.errno,)
    return (found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class FolderScanner:
    """Lists the folder's documents, and holds back those that are still being written."""

    def __init__(self, root: Path, settle_seconds: float) -> None:
        self._root = root
        self._settle = settle_seconds
        self._tracked: dict[str, _Tracked] = {}
        self._missing_since: dict[str, float] = {}
        self._last_scan = 0.0
        self._device: int | None = None

    def scan(self, in_force: Collection[str] = ()) -> Scan:
        """Blocks, and is for one thread at a time. Only files that changed are read.

        JSON counts only as an OSCAL catalog, or if it is `in_force`: a damaged catalog is no repeal.
        """
        started = time.time()
        inode, listing = self._list()
        listing = {
            name: (path, found)
            for name, (path, found) in listing.items()
            if not is_template_file(name) or name in in_force or is_catalog(path)
        }
        now, scan = time.monotonic(), Scan(inode=inode)
        ready: dict[str, Path] = {}
        for name, (path, found) in listing.items():
            if now - self._track(name, found, now).since < self._settle:
                scan.unsettled.add(name)
            elif problem := _problem(path, found):
                scan.problems[name] = InputError(name, problem)
            else:
                ready[name] = path
        written = open_for_writing([path for name, path in ready.items() if not self._tracked[name].seen])
        for name, path in ready.items():
            if path not in written:
                self._hash(name, path, now, scan)
            elif now - self._tracked[name].since < _WRITER_WAIT_SECONDS:
                scan.unsettled.add(name)
            else:
                scan.problems[name] = InputError(name, "a program has it open for writing. Close it there.")
        scan.unsettled.update(self._just_vanished(listing.keys(), now))
        self._last_scan = started
        return scan

    def _list(self) -> tuple[int, dict[str, tuple[Path, _Found]]]:
        try:
            device, inode = _identity(self._root.stat())
            real = self._root.resolve()
            above = frozenset(_identity(folder.stat()) for folder in (real, *real.parents))
            listing = {name: (path, found) for name, path, found in _walk(self._root, "", above)}
        except OSError as error:
            self._missing_since.clear()
            problem = f"the folder cannot be read: {error.strerror}. Create or mount it, or correct its path."
            raise InputError(str(self._root), problem) from None
        if self._tracked and not listing and device != self._device:
            raise InputError(str(self._root), "its volume is gone and left an empty folder. Mount it again.")
        self._device = device
        return inode, listing

    def _track(self, name: str, found: _Found, now: float) -> _Tracked:
        tracked = self._tracked.get(name)
        if tracked is None or tracked.signature != _signature(found):
            tracked = self._tracked[name] = _Tracked(_signature(found), now - self._age(found))
        return tracked

    def _age(self, found: _Found) -> float:
        """How long a newly seen state has lasted, or 0 where its time stamps cannot be believed."""
        if isinstance(found, OSError):
            return 0.0
        now = time.time()
        # A copy may carry any mtime, but it cannot set its ctime.
        changed = max(found.st_ctime, found.st_mtime if found.st_mtime <= now else 0)
        # Had it been like this before the last scan, we would have seen it: the file server's clock is off.
        return now - changed if self._last_scan <= changed <= now else 0.0

    def _hash(self, name: str, path: Path, now: float, scan: Scan) -> None:
        tracked = self._tracked[name]
        if not (tracked.seen and tracked.trusted):
            try:
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                    after = os.fstat(file.fileno())
            except FileNotFoundError:
                scan.unsettled.add(name)
                return
            except OSError as error:
                scan.problems[name] = InputError(name, _unreadable(error))
                return
            if _signature(after) != tracked.signature:
                scan.unsettled.add(name)
                return
            tracked.seen = SeenFile(path, digest, after.st_size, after.st_mtime)
            tracked.trusted = now - tracked.since > _STAMP_SECONDS
        scan.files[name] = tracked.seen

    def _just_vanished(self, present: Set[str], now: float) -> set[str]:
        """An editor that saves by renaming takes the file away for a moment."""
        missing = {name: self._missing_since.get(name, now) for name in self._tracked.keys() - present}
        self._missing_since = {name: since for name, since in missing.items() if now - since < self._settle}
        for name in missing.keys() - self._missing_since.keys():
            del self._tracked[name]
        return set(self._missing_since)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(folder: Path, prefix: str, above: frozenset[tuple[int, int]]) -> Iterator[tuple[str, Path, _Found]]:
    """Follows links, except those that lead back to a folder above."""
    for path in sorted(folder.iterdir()):
        if is_litter(path.name):
            continue
        name = prefix + spelt(path)
        try:
            status = path.stat()
            if not stat.S_ISDIR(status.st_mode):
                yield name, path, status
            elif name.count("/") >= _MAX_DEPTH:
                raise OSError(0, f"it is over {_MAX_DEPTH} folders deep")
            elif _identity(status) not in above and not holds_page_assets(path):
                yield from _walk(path, f"{name}/", above | {_identity(status)})
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or os.path.lexists(path):
                yield name, path, error


def _unreadable(error: OSError) -> str:
    if error.errno in (errno.ENOENT, errno.ELOOP):
        return "it is a link that leads nowhere. Restore what it points to, or remove it."
    return f"it cannot be read: {error.strerror}. Check its permissions, or move it out of the folder."


def _problem(path: Path, found: _Found) -> str | None:
    if isinstance(found, OSError):
        return _unreadable(found)
    if not stat.S_ISREG(found.st_mode):
        return "it is not an ordinary file. Move it out of the folder."
    if path.suffix.lower() not in SUFFIXES:
        return f"this kind of file is not read. Save it as one of {', '.join(sorted(SUFFIXES))}, or move it."
    if found.st_size > MAX_FILE_BYTES:
        return f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MB. Split it, or save it as text."
    if found.st_size == 0:
        return "it is empty. Copy it again, or remove it."
    return None
