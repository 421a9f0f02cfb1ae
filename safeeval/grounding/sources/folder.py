"""A folder of case files, in any format that a regulation may have. It uses no network."""

import os
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from safeeval.calls import Failed
from safeeval.documents import Document, read_file
from safeeval.errors import InputError
from safeeval.grounding.endpoint import SearchEndpoint
from safeeval.grounding.searcher import MOST_SOURCES
from safeeval.plain_text import one_line
from safeeval.providers.attempt import Attempt
from safeeval.providers.background import in_background
from safeeval.providers.cleaning import Scrubber
from safeeval.rules import Findings, Query, Source

# Chinese, Japanese and Thai put no space between words, and Korean joins particles to them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_MOST_TERMS = 200
_PASSAGE_CHARACTERS = 900
_NOT_CASES = ("thumbs.db", "desktop.ini", "__macosx", "lost+found")


class Index:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self._database.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(terms, address UNINDEXED, title UNINDEXED, "
            "text UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2')"
        )

    def add(self, address: str, title: str, passages: Iterable[str]) -> None:
        rows = ((" ".join(_terms(f"{title}\n{text}")), address, title, text) for text in passages)
        self._database.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)

    def remove(self, address: str) -> None:
        self._database.execute("DELETE FROM passages WHERE address = ?", (address,))

    def best(self, query: str, most: int) -> tuple[Source, ...]:
        """The best passage of each of the best files."""
        # A term holds no quotation mark, so in quotes none can be an operator.
        terms = [f'"{term}"' for term in dict.fromkeys(_terms(query))][:_MOST_TERMS]
        found: dict[str, Source] = {}
        ranked = "SELECT address, title, text FROM passages WHERE passages MATCH ? ORDER BY rank, address"
        for address, title, text in self._database.execute(ranked, (" OR ".join(terms),)) if terms else ():
            found.setdefault(address, Source(address=address, title=title, excerpt=text))
            if len(found) == most:
                break
        return tuple(found.values())

    def close(self) -> None:
        self._database.close()


def _terms(text: str) -> list[str]:
    """Words, and overlapping pairs of characters where a script does not mark its words."""
    terms: list[str] = []
    for token in _TOKEN.finditer(unicodedata.normalize("NFKC", text).casefold()):
        run = token[1]
        terms += [run[n : n + 2] for n in range(max(len(run) - 1, 1))] if run else [token[0]]
    return terms


class Search:
    """Searches a folder of case files."""

    def __init__(self, endpoint: SearchEndpoint, scrubber: Scrubber) -> None:
        self._root = Path(endpoint.path or "")
        self._index = Index()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._unreadable: dict[str, str] = {}
        self._lock = threading.Lock()
        # The first reading may be long, and here it is outside the time cap.
        self._refresh()

    async def search(self, query: Query, attempt: Attempt) -> Findings | Failed:
        attempt.usd = 0.0
        return await in_background(lambda: self._search(query.text))

    async def close(self) -> None:
        await in_background(self._close)

    def _close(self) -> None:
        with self._lock:
            self._index.close()

    def _search(self, text: str) -> Findings | Failed:
        with self._lock:
            closed = self._refresh()
            skipped = [f"{name}: {why}" for name, why in sorted((closed | self._unreadable).items())]
            problem = (
                f"{len(skipped)} of the case files cannot be read, such as {skipped[0]}" if skipped else ""
            )
            if skipped and len(self._unreadable) == len(self._stamps):
                return Failed("rejected", problem)
            return Findings(sources=self._index.best(text, MOST_SOURCES), problem=problem)

    def _refresh(self) -> dict[str, str]:
        """Reads the files that changed. Returns what could not even be opened, with the reason."""
        closed: dict[str, str] = {}
        files = dict(self._files(closed))
        for name in self._stamps.keys() - files.keys():
            self._forget(name)
        for name, (path, stamp) in files.items():
            if self._stamps.get(name) != stamp:
                self._forget(name)
                try:
                    document = read_file(path)
                    self._index.add(name, document.title, _passages(document))
                except InputError as error:
                    self._unreadable[name] = error.problem
                self._stamps[name] = stamp
        return closed

    def _forget(self, name: str) -> None:
        if self._stamps.pop(name, None) and self._unreadable.pop(name, None) is None:
            self._index.remove(name)

    def _files(self, closed: dict[str, str]) -> Iterator[tuple[str, tuple[Path, tuple[int, ...]]]]:
        def note(error: OSError) -> None:
            closed[self._name(Path(error.filename))] = f"{error.strerror}."

        seen = set()
        for folder, folders, names in os.walk(self._root, onerror=note, followlinks=True):
            seen.add(Path(folder).resolve())
            folders[:] = sorted(n for n in folders if _is_shown(n) and Path(folder, n).resolve() not in seen)
            for path in (Path(folder, name) for name in sorted(names) if _is_shown(name)):
                try:
                    status = path.stat()
                except OSError as error:
                    note(error)
                else:
                    yield self._name(path), (path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    def _name(self, path: Path) -> str:
        name = one_line(path.relative_to(self._root).as_posix())
        # "Acme: the ruling.md" must not read as an address with the scheme "Acme".
        return f"./{name}" if ":" in name.partition("/")[0] else name


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "~")) and not name.endswith("~") and name.lower() not in _NOT_CASES


def _passages(document: Document) -> Iterator[str]:
    """Whole paragraphs where they fit."""
    passage = ""
    for clause in document.clauses:
        for line in filter(None, (clause.heading, *clause.text.splitlines())):
            for start in range(0, len(line), _PASSAGE_CHARACTERS):
                piece = line[start : start + _PASSAGE_CHARACTERS]
                if len(passage) > _PASSAGE_CHARACTERS // 4 and len(passage + piece) > _PASSAGE_CHARACTERS:
                    yield passage
                    passage = ""
                passage += f"{piece}\n"
    yield passage
