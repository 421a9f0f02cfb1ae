"""The config and the log that a command works on."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safeeval_daemon.common.logs import configure_logs
from safeeval_daemon.config import Config, load_config
from safeeval_events.log import open_log
from safeeval_events.store import EventLog, View


@contextmanager
def project(
    path: Path | None, *, need_agents: bool = False, create: bool = True
) -> Iterator[tuple[Config, EventLog]]:
    config = load_config(path, need_agents=need_agents)
    configure_logs(config.log_level)
    with open_log(config.database, create=create) as log:
        yield config, log


@contextmanager
def reading(path: Path | None) -> Iterator[View]:
    """A snapshot of a log that exists. A mistyped `database` must not look like a clean record."""
    with project(path, create=False) as (_, log), log.read() as view:
        yield view


def person(by: str | None) -> str:
    if by:
        return by
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return "unknown"
