"""What the tests that let Hypothesis play a user have in common."""

import asyncio
import itertools
import os
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis.stateful import run_state_machine_as_test

from safeeval_daemon.engine.monitor import Monitor
from safeeval_daemon.service.watchers import Watchers
from safeeval_events.store import Lead
from tests.fakes.world import World

IS_SOAK = "SOAK_KILLS" in os.environ


class Crash(BaseException):
    pass


def run_or_crash(world, commits=None, requests=(), look=lambda log, events: None):
    """After `commits`, the calls in flight are lost, and so is all that the lead held in memory."""
    done = itertools.count(1)

    def after_a_commit(events):
        look(log, events)
        if next(done) == commits:
            raise Crash

    with world.log() as log, suppress(Crash):
        lead = Lead(log)
        monitor = Monitor(world.config, log, lead, Watchers)
        monitor.listeners.append(after_a_commit)
        try:
            asyncio.run(monitor.run(requests))
        finally:
            lead.release()


def explore(history, world, *, examples, steps):
    """Each history gets a project of its own."""
    folders = (world.folder / str(number) for number in itertools.count())
    run_state_machine_as_test(
        lambda: history(World(next(folders), world.server)),
        settings=settings(
            max_examples=100 if IS_SOAK else examples,
            stateful_step_count=steps,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
