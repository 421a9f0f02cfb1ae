"""SIGTERM and Ctrl-C end the process within 10 s, whatever it is waiting for."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

GRACE_SECONDS = 6.0
"""For the calls in flight. It leaves time to commit them and exit."""
_LAST_SECONDS = 9.0


def stop_on_signals(stop: Callable[[], None], exit_code: int) -> None:
    """A second Ctrl-C, or a wait that cannot be cancelled, ends the process on the spot with `exit_code`.

    That is as safe as any crash: what is committed stays, and the rest is done again.
    """
    deadline = threading.Timer(_LAST_SECONDS, os._exit, (exit_code,))
    deadline.daemon = True

    def on_signal(number: int) -> None:
        if not deadline.is_alive():
            deadline.start()
            stop()
        elif number == signal.SIGINT:
            os._exit(exit_code)

    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # Windows, where Ctrl-C raises KeyboardInterrupt instead.
            asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
