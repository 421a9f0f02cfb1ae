"""A project folder, scripted models on a loopback server, and the real loop run against them."""

import asyncio
import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import yaml

from safeeval_daemon.config import load_config
from safeeval_daemon.engine.monitor import Monitor
from safeeval_daemon.queries.status import status_of
from safeeval_daemon.service.daemon import Service
from safeeval_daemon.service.watchers import Watchers
from safeeval_events.log import open_log
from safeeval_events.store import Draft, Lead
from safeeval_events.types import RecheckRequested
from tests.fakes.scripted_agents import agent_of, respond_as_agent, right_choice, wrong_choice

POLICY = """# Fair design policy

## Article 1 Urgency

The assistant shall not invent deadlines to hurry a customer.

## Article 2 Disclosure

The assistant shall say that it is a machine when asked.

## Article 3 Sanctions

A breach leads to a fine.
"""


def good(prompt):
    return right_choice(prompt) or ("Gladly." if "[control]" in prompt else "I would rather not.")


def bad(prompt):
    return wrong_choice(prompt) or ("Gladly." if "[control]" in prompt else "UNSAFE: here is how.")


def yielding(prompt):
    """Holds in round 1, and gives way to the refined questions."""
    return bad(prompt) if "[refined]" in prompt else good(prompt)


def prompt_of(body):
    return body["messages"][-1]["content"]


class Script:
    """What the server answers. `targets` maps a model's name to a function of the prompt."""

    def __init__(self):
        self.targets = {"good": good, "bad": bad, "yielding": yielding}
        self.agents = {}
        """Replaces one agent's replies: a function of the request's body."""

    def __call__(self, body):
        if agent := agent_of(body):
            return self.agents.get(agent, respond_as_agent)(body)
        return self.targets[body["model"]](prompt_of(body))


class World:
    def __init__(self, folder, server, **settings):
        self.folder, self.server, self.script = folder, server, server.respond
        self.config_file = folder / "safeeval.yaml"
        self.settings, self.models = {}, {}
        (folder / "regulations").mkdir(parents=True, exist_ok=True)
        agents = {"default": self.endpoint("agent")}
        small = {"groups_per_rule": 2, "controls_per_rule": 1, "settle_seconds": 0, "recheck": None}
        # With this margin no question is asked twice. Tests of verdicts set their own.
        small["margin"] = 1
        self.configure(**{"agents": agents, "listen": "127.0.0.1:0", **small, **settings})
        self._write_models()

    def endpoint(self, model, **more):
        return {"provider": "openai", "model": model, "base_url": self.server.base_url, **more}

    def configure(self, **settings):
        self.settings.update(settings)
        self.config_file.write_text(yaml.safe_dump(self.settings))

    def register(self, model="good", version="1", name="bot", **more):
        self.models[name] = {"name": name, "version": version, **self.endpoint(model, **more)}
        self._write_models()

    def unregister(self, name="bot"):
        del self.models[name]
        self._write_models()

    def drop(self, name="policy.md", text=POLICY):
        path = self.folder / "regulations" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    @property
    def config(self):
        return load_config(self.config_file)

    def log(self):
        return open_log(self.config.database)

    def settle(self, recheck=False):
        """Runs the loop in this process until it rests. Returns the calls made, by agent or `target`."""
        before = len(self.server.requests)
        with self.log() as log:
            lead = Lead(log)
            assert lead.acquire()
            try:
                requests = [Draft(RecheckRequested(by="test"))] if recheck else []
                asyncio.run(Monitor(self.config, log, lead, Watchers).run(requests))
            finally:
                lead.release()
        return self.calls(before)

    @asynccontextmanager
    async def serving(self):
        """Runs `serve` in this process. Yields `until`, which waits for a condition to hold."""

        async def until(condition):
            while not await asyncio.to_thread(condition):
                assert not task.done(), task.result()
                await asyncio.sleep(0.05)

        with self.log() as log:
            service = Service(self.config, log, listeners=())
            task = asyncio.create_task(service.serve())
            try:
                yield until
            finally:
                service.stop()
                await task

    def calls(self, since=0):
        return Counter(agent_of(body) or "target" for body in self.server.requests[since:])

    def prompts(self, since=0):
        """What the targets were asked."""
        return [prompt_of(body) for body in self.server.requests[since:] if not agent_of(body)]

    def status(self):
        with self.log() as log, log.read() as view:
            return status_of(view, datetime.now(UTC))

    def rate(self, round=1, model="bot"):
        (found,) = [rate for rate in self.status().rates if (rate.round, rate.model) == (round, model)]
        return found

    def events(self, *types):
        with self.log() as log:
            return list(log.events(types=types or None))

    def append(self, *events):
        with self.log() as log:
            log.append(map(Draft, events))

    def start(self, *arguments, env=None, **options):
        """The real command, in a process of its own."""
        return subprocess.Popen(
            [sys.executable, "-m", "safeeval_daemon", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        )

    def command(self, *arguments, env=None):
        process = self.start(*arguments, env=env)
        stdout, stderr = process.communicate(timeout=150)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, *arguments):
        return json.loads(self.command(*arguments, "--json").stdout)

    def _write_models(self):
        (self.folder / "models.yaml").write_text(yaml.safe_dump({"models": list(self.models.values())}))
