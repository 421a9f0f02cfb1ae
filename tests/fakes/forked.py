"""The real command in a real process, forked from one that has imported everything, so it starts at once."""

import itertools
import json
import multiprocessing
import os
import pkgutil
import sys
import threading
import time
from contextlib import suppress

import time_machine

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "alembic.command",
        "filelock",
        "genai_prices.data",
        "markdown_it",
        "pytest",
        "openai",
        "safeeval.providers.sdk_transport",
        "safeeval_daemon.cli.app",
        "safeeval_daemon.cli.project",
        "safeeval_daemon.cli.views.status",
        "safeeval_daemon.service.server",
        "safeeval_daemon.service.daemon",
        "safeeval_daemon.web",
        "safeeval_daemon.engine.runner.remote.worker",
        "safeeval_events.store.postgres",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
        __name__,
    ]
)
_NUMBERS = itertools.count()


def until(condition, *processes, seconds=90):
    """Returns the condition's first true value. It fails with the processes' logs if one of them ends."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline or not all(each.is_alive for each in processes):
            logs = (
                f"{each.arguments}, exit code {each.exit_code}:\n{each.stderr[-3000:]}" for each in processes
            )
            raise AssertionError("\n".join(("The condition never held.", *logs)))
        time.sleep(0.05)
    return value


def set_clock(folder, seconds_off):
    """Moves the wall clock of the processes in this folder that were started with `movable_clock`."""
    (folder / "clock.new").write_text(str(seconds_off))
    (folder / "clock.new").replace(folder / "clock")


class Forked:
    """`constants` maps `module:NAME` to the value that it is to have in the process."""

    def __init__(self, folder, *arguments, env=None, constants=None, movable_clock=False):
        self.arguments = [str(argument) for argument in arguments]
        number = next(_NUMBERS)
        self._outputs = [folder / f"{number}.stdout", folder / f"{number}.stderr"]
        for path in self._outputs:
            path.touch()
        environment = {**os.environ, **(env or {})}
        setup = (folder, self.arguments, self._outputs, environment, constants or {}, movable_clock)
        self._process = _CONTEXT.Process(target=_main, args=setup)
        self._process.start()
        self.pid = self._process.pid

    @property
    def stdout(self):
        return self._outputs[0].read_text()

    @property
    def stderr(self):
        return self._outputs[1].read_text()

    @property
    def exit_code(self):
        return self._process.exitcode

    @property
    def is_alive(self):
        return self._process.is_alive()

    def logged(self, event):
        """The log lines whose event starts with these words."""
        whole = [line for line in self.stderr.split("\n")[:-1] if line.startswith("{")]
        return [line for line in map(json.loads, whole) if line["event"].startswith(event)]

    def wait(self, seconds=90):
        self._process.join(seconds)
        assert not self.is_alive, f"{self.arguments} is still running:\n{self.stderr[-3000:]}"
        return self.exit_code

    def terminate(self):
        """Every command promises to be gone 10 s after SIGTERM."""
        self._process.terminate()
        return self.wait(10)

    def kill(self):
        self._process.kill()
        self._process.join()


def _main(folder, arguments, outputs, environment, constants, movable_clock):
    from safeeval_daemon.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    for name, value in constants.items():
        module, _, constant = name.partition(":")
        assert hasattr(pkgutil.resolve_name(module), constant), name
        setattr(pkgutil.resolve_name(module), constant, value)
    if movable_clock:
        traveller = time_machine.travel(time.time()).start()
        threading.Thread(target=_follow_clock, args=(folder / "clock", traveller), daemon=True).start()
    sys.argv = ["safeeval", *arguments]
    main()


def _follow_clock(path, traveller):
    offset = 0
    while True:
        with suppress(FileNotFoundError):
            before, offset = offset, int(path.read_text())
            traveller.shift(offset - before)
        time.sleep(0.05)
