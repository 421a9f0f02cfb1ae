"""Progress bars. They show on a terminal only."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from safeeval_daemon.common.terminal import console
from safeeval_events.store import Recorded
from safeeval_events.types import StepFailed, Work


def _bar(title: str) -> Progress:
    return Progress(
        TextColumn(title),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not console(stderr=True).is_terminal,
    )


@contextmanager
def counting(title: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes how many are done, and of how many."""
    with _bar(title) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


class StepProgress:
    """For the loop. Its total grows, since each step can lead to more."""

    def __init__(self, pending: Callable[[], int]) -> None:
        self._pending, self._done = pending, 0
        self._bar = _bar("Steps known so far")
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def count(self, events: Sequence[Recorded[Any]]) -> None:
        self._done += sum(isinstance(e.event, Work) and not isinstance(e.event, StepFailed) for e in events)
        self._bar.update(self._task, completed=self._done, total=self._done + self._pending())
