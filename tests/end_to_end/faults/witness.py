"""Stands between the scripted models and the daemon, and checks the log against what it saw."""

import asyncio
import json
import re
import shutil
import tempfile
from pathlib import Path

import yaml

from safeeval_events.types import StepFailed, Work
from tests.events.store.outsider import sql
from tests.fakes.openai_server import Ending, OpenAIServer
from tests.fakes.world import World


class Witness:
    """Numbers each reply through its token count, so that every receipt in the log names its request."""

    def __init__(self, world):
        self._world, self._script = world, world.server.respond
        world.server.respond = self._respond
        self.latency = 0.0
        self.pause_after = None
        """Requests beyond this many wait until it is raised or removed."""
        self.in_flight = self.most_in_flight = 0
        self.interfere = lambda body, reply: reply

    @property
    def seen(self):
        return len(self._world.server.requests)

    async def _respond(self, body):
        number = self.seen
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(self.latency)
            while self.pause_after is not None and number > self.pause_after:
                await asyncio.sleep(0.02)
            reply = self.interfere(body, self._script(body))
            if asyncio.iscoroutine(reply):
                reply = await reply
        finally:
            self.in_flight -= 1
        usage = {"prompt_tokens": number, "completion_tokens": 1}
        return Ending(reply, body={"usage": usage}) if isinstance(reply, str) else reply

    def repeated(self):
        """The requests that were made again although their result had been recorded."""
        bodies = [json.dumps(body, sort_keys=True) for body in self._world.server.requests]
        keyed = [each.event for each in self._world.events() if each.key and isinstance(each.event, Work)]
        assert keyed
        # A question may rightly be asked twice, as a known failure and in a round, so the last result counts.
        numbers = sorted(event.call.usage.input_tokens for event in keyed)
        settled = {bodies[number - 1]: number for number in numbers}
        return [body for number, body in enumerate(bodies, start=1) if number > settled.get(body, number)]


def is_finished(world):
    status = world.status()
    return status.rates and not status.shortfalls


def results_of(world):
    """What each step gave, without the order, the time or the receipts. An inquiry's id tells the order."""
    works = (each.event for each in world.events() if isinstance(each.event, Work))
    return sorted(
        type(event).__name__ + re.sub(r"weaknesses-\d+", "inquiry", event.model_dump_json(exclude={"call"}))
        for event in works
        if not isinstance(event, StepFailed)
    )


def rates_of(world):
    counts = {"passed", "failed", "errors", "blocked", "declined", "dimensions", "facets"}
    names = {"model", "version", "regulation", "suite", "round", "rate", "low", "high"}
    return [rate.model_dump(include=names | counts) for rate in world.status().rates]


def undisturbed(world, respond=None):
    """The same files and settings, run once in one process, with a log and a server of its own."""
    with OpenAIServer(respond or world.script) as server:
        twin = World(Path(tempfile.mkdtemp(dir=world.folder)), server)
        shutil.copytree(world.folder / "regulations", twin.folder / "regulations", dirs_exist_ok=True)
        settings = {**world.settings, "database": "sqlite:///safeeval.db", "workers": False}
        for name, values in {"safeeval": settings, "models": {"models": list(world.models.values())}}.items():
            text = yaml.safe_dump(values).replace(world.server.base_url, server.base_url)
            (twin.folder / f"{name}.yaml").write_text(text)
        twin.settle()
    return twin


def assert_sound(world):
    with world.log() as log:
        assert log.verify().ok
        live = sql(world.config.database, "SELECT * FROM projections")
        assert not log.replay().changed, set(live) ^ set(
            sql(world.config.database, "SELECT * FROM projections")
        )
