"""Runs attempts on other machines, through Procrastinate. Only this file works without the extra."""

from importlib.util import find_spec

from safeeval.errors import InputError
from safeeval_daemon.engine.runner.commits import CommitQueue
from safeeval_daemon.engine.runner.executor import Executor
from safeeval_events.store import EventLog


def check_installed() -> None:
    if not find_spec("procrastinate"):
        raise InputError(
            "workers",
            'they need the extra `workers`. In the project\'s folder, run: pip install ".[workers]"',
        )


def executor(log: EventLog, commits: CommitQueue) -> Executor:
    check_installed()
    from safeeval_daemon.engine.runner.remote.lead import RemoteExecutor

    return RemoteExecutor(log, commits)
