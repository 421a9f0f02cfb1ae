"""Blocking work that must not hold up the process's exit, as asyncio's own threads would."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
# Two threads that import the same packages in different orders can each see them half made.
IMPORTING = threading.Lock()


async def in_background(work: Callable[[], T]) -> T:
    future: Future[T] = Future()

    def run() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="safeeval-provider", daemon=True).start()
    return await asyncio.wrap_future(future)
