"""File-system events, taken only as hints to scan sooner. The periodic scan finds whatever they miss."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

import structlog
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from safeeval_daemon.inputs.folder import is_litter

_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.FileAttribEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
    # The database sits beside models.yaml and stays open, so waiting for a close spares an event per commit.
    events.FileClosedEvent if sys.platform == "linux" else events.FileModifiedEvent,
]


class _Handler(events.FileSystemEventHandler):
    def __init__(self, concerns: Callable[[Path], bool], react: Callable[[], None]) -> None:
        self._concerns = concerns
        self._react = react

    def dispatch(self, event: events.FileSystemEvent) -> None:
        paths = (Path(os.fsdecode(path)) for path in (event.src_path, event.dest_path) if path)
        if isinstance(event, events.EventsLostEvent) or any(map(self._concerns, paths)):
            self._react()


def _swaps_a_config_map(path: Path) -> bool:
    return path.name == "..data"


def _may_matter(path: Path) -> bool:
    return _swaps_a_config_map(path) or not is_litter(path.name)


class ChangeHints:
    """Calls `on_hint`, from another thread, when one of the files or folders may have changed."""

    def __init__(self, paths: Iterable[Path], on_hint: Callable[[], None]) -> None:
        self._paths = [path.absolute() for path in paths]
        self._on_hint = on_hint
        self._observer = Observer()
        self._inside: dict[Path, ObservedWatch | None] = {}
        self._rewatching, self._is_closing = threading.Lock(), False

    def __enter__(self) -> Self:
        self._observer.start()
        for path in self._paths:
            self._watch_inside(path)
        self._watch_names()
        return self

    def __exit__(self, *_: object) -> None:
        # A watch that a last event added while the observer was stopping could not be removed again.
        with self._rewatching:
            self._is_closing = True
        self._observer.stop()
        self._observer.join()

    def _watch_names(self) -> None:
        """Through the parents, so that a path that is replaced or made later is seen too."""
        for path in self._paths:

            def concerns(changed: Path, path: Path = path) -> bool:
                return changed.name == path.name or _swaps_a_config_map(changed)

            def react(path: Path = path) -> None:
                with self._rewatching:
                    if not self._is_closing:
                        self._watch_inside(path)
                self._on_hint()

            self._schedule(_Handler(concerns, react), path.parent, recursive=False)

    def _watch_inside(self, path: Path) -> None:
        if old := self._inside.pop(path, None):
            with suppress(KeyError):
                self._observer.unschedule(old)
        if os.path.isdir(path):  # noqa: PTH112
            handler = _Handler(_may_matter, self._on_hint)
            self._inside[path] = self._schedule(handler, path, recursive=True)

    def _schedule(self, handler: _Handler, folder: Path, *, recursive: bool) -> ObservedWatch | None:
        try:
            target = os.path.realpath(folder)
            return self._observer.schedule(handler, target, recursive=recursive, event_filter=_CHANGES)
        except OSError as error:
            structlog.get_logger().warning(
                "no file events; changes are found by the periodic scan", folder=str(folder), cause=str(error)
            )
            return None
