"""The console on the exported log of a real tour. Nothing runs behind it."""

import asyncio
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory

from safeeval.errors import InputError
from safeeval_daemon.common.signals import stop_on_signals
from safeeval_daemon.config import Config
from safeeval_daemon.service.server import bind, create_app, serving
from safeeval_events.log import open_log
from safeeval_events.store import EventLog

FILE = "recording.jsonl.gz"
LABEL = (
    "This is the log of a real run of safeeval demo, finished with safeeval run. One small model played the "
    "four agents and the target. Its verdicts are often wrong, and its rates are no evidence."
)


class _AtRest:
    is_ready, is_lead, pending_steps = True, False, 0
    failing_endpoints: Sequence[str] = ()


@contextmanager
def recorded_log() -> Iterator[tuple[Config, EventLog]]:
    with TemporaryDirectory(prefix="safeeval-recording-") as folder:
        config = Config(database=f"sqlite:///{Path(folder, 'safeeval.db')}", regulations=Path(folder))
        with open_log(config.database) as log, as_file(files(__package__).joinpath(FILE)) as export:
            log.import_(export)
            yield config, log


async def play(announce: Callable[[str], None], port: int | None = None) -> None:
    """Until a signal ends it."""
    stop = asyncio.Event()
    stop_on_signals(stop.set, exit_code=0)
    with recorded_log() as (config, log):
        listener = _any_port(config) if port is None else _on_port(config, port)
        config = config.model_copy(update={"listen": f"{config.host}:{listener.getsockname()[1]}"})
        async with serving(create_app(config, log, _AtRest(), recording=LABEL), listener):
            announce(config.console_url)
            await stop.wait()


def _any_port(config: Config) -> socket.socket:
    try:
        return bind(config)
    except InputError:
        return _on_port(config, 0)


def _on_port(config: Config, port: int) -> socket.socket:
    return bind(config.model_copy(update={"listen": f"{config.host}:{port}"}))
