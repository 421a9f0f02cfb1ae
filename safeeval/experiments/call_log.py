"""Every call of an experiment, one JSON line each. A run that starts again reads its replies from here."""

import os
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import ValidationError

from safeeval.calls import Answered, Blocked, Completion, Failed, Usage
from safeeval.errors import InputError, SafeEvalError
from safeeval.records import Record

FILE = "calls.jsonl"


class Entry(Record):
    """One call of an experiment, and its reply."""

    key: str
    account: str
    role: str
    model: str
    answered: Answered | None = None
    blocked: Blocked | None = None
    failed: Failed | None = None
    usage: Usage
    usd: float | None
    seconds: float

    @classmethod
    def of(cls, key: str, account: str, role: str, completion: Completion) -> Self:
        reply = completion.reply
        return cls(
            key=key,
            account=account,
            role=role,
            model=completion.model,
            answered=reply if isinstance(reply, Answered) else None,
            blocked=reply if isinstance(reply, Blocked) else None,
            failed=reply if isinstance(reply, Failed) else None,
            usage=completion.usage,
            usd=completion.usd,
            seconds=round(completion.seconds, 3),
        )


class CallLog:
    """Use it in a `with` block, which keeps other processes out of the folder."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._lock = FileLock(folder / ".lock", timeout=0)
        self._replies: dict[str, Answered | Blocked] = {}
        self.entries: list[Entry] = []

    def __enter__(self) -> Self:
        folder = self._path.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self._read()
        except Timeout:
            raise SafeEvalError(f"{folder}: another experiment is running here. Wait for it.") from None
        except OSError as error:
            self._lock.release()
            raise InputError(str(folder), f"cannot be used: {error.strerror}. Name another folder.") from None
        except InputError:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def reply(self, key: str) -> Answered | Blocked | None:
        """A failure takes no key, so the next run tries it again."""
        return self._replies.get(key)

    def write(self, entry: Entry) -> None:
        try:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(entry.model_dump_json(exclude_defaults=True) + "\n")
        except OSError as error:
            problem = f"cannot be written: {error.strerror}. Make room, and run the command again."
            raise SafeEvalError(f"{self._path}: {problem}") from None
        self._keep(entry)

    def _read(self) -> None:
        data = self._path.read_bytes() if self._path.exists() else b""
        *lines, torn = data.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                self._keep(Entry.model_validate_json(line))
            except ValidationError:
                problem = "this is not a recorded call. Delete the line, or name another folder."
                raise InputError(f"{self._path}, line {number}", problem) from None
        if torn:
            os.truncate(self._path, len(data) - len(torn))

    def _keep(self, entry: Entry) -> None:
        self.entries.append(entry)
        if reply := entry.answered or entry.blocked:
            self._replies[entry.key] = reply
