"""Follows safeeval.yaml while the service runs."""

import asyncio
from collections.abc import Callable

from safeeval.errors import InputError
from safeeval_daemon.config import Config, load_config

NEED_A_RESTART = ("database", "listen", "workers")
POLL_SECONDS = 0.5
_RETRY_POLLS = 20
"""A refused file is read again now and then, since what it lacked may have come: a key, or a template."""


class ConfigWatcher:
    """Holds the settings in force. A broken edit leaves them as they are."""

    def __init__(self, config: Config, check: Callable[[Config], None]) -> None:
        self.config = config
        self.problem: str | None = None
        """Why the file is not wholly in force."""
        self._check = check

    async def watch(self, changed: Callable[[Config], None]) -> None:
        if not (path := self.config.path):
            return

        def state() -> object:
            try:
                status = path.stat()
            except OSError as error:
                return error.errno
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

        read, last, polls = None, None, 0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            before, last, polls = last, await asyncio.to_thread(state), polls + 1
            # Half a file can be valid and lack its budget or its token, so it must stand still first.
            if last == before and (last != read or (self.problem and polls % _RETRY_POLLS == 0)):
                config, problem = await asyncio.to_thread(self._read)
                if await asyncio.to_thread(state) == last:
                    read, self.problem = last, problem
                    if config != self.config:
                        self.config = config
                        changed(config)

    def _read(self) -> tuple[Config, str | None]:
        try:
            written = load_config(self.config.path)
            kept = {key: getattr(self.config, key) for key in NEED_A_RESTART}
            config = written.model_copy(update=kept)
            if config != self.config:
                self._check(config)
        except InputError as error:
            return self.config, f"{error} The settings from before this edit stay in force."
        if waiting := [key for key, value in kept.items() if getattr(written, key) != value]:
            file = self.config.path.name if self.config.path else ""
            return config, f"{file}: the new {' and '.join(waiting)} needs a restart of `safeeval serve`."
        return config, None
