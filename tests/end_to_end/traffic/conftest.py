import asyncio
import sqlite3
import zlib
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from safeeval_daemon.service.daemon import Service
from safeeval_daemon.service.server import create_app
from tests.fakes.terminal import at
from tests.fakes.traces import route_of


class Shop:
    """An audited app whose traffic is watched. It is sent through the real routes, with no socket."""

    def __init__(self, world, stack):
        self.world, self.cli, self._stack = world, at(world), stack
        world.configure(rounds=1, facets=["base"], groups_per_rule=1)
        world.drop()

    def watch(self, model="good", version="1", **traffic):
        self.world.register(model, version, traffic={"service": "shop", **traffic})
        self.run()
        return self.restart()

    def restart(self, **settings):
        config = type(self.world.config).model_validate(dict(self.world.config) | settings)
        live = SimpleNamespace(is_ready=True, is_lead=True, pending_steps=0, failing_endpoints=())
        app = create_app(config, self._stack.enter_context(self.world.log()), live)
        self.site = self._stack.enter_context(TestClient(app, base_url="http://127.0.0.1:9464"))
        return self

    def send(self, *exports):
        for each in exports:
            response = self.site.post(route_of(each), json=each)
            assert response.status_code == 200, response.text
        return response.json()

    def run(self):
        """Returns the calls made."""
        before = len(self.world.server.requests)
        with self.world.log() as log:
            asyncio.run(Service(self.world.config, log, listeners=()).run())
        return self.world.calls(before)

    @property
    def counts(self):
        (rate,) = self.world.status().traffic
        return rate.passed, rate.failed, rate.rate

    @property
    def warnings(self):
        return " ".join(self.world.status().warnings)

    @property
    def findings(self):
        return self.cli("failures", "--suite", "traffic", "--json").json

    @property
    def stored(self):
        """All that the database holds: its files as they are, and its blobs unpacked."""
        with closing(sqlite3.connect(self.world.folder / "safeeval.db")) as database:
            blobs = [zlib.decompress(data) for (data,) in database.execute("SELECT data FROM blobs") if data]
            rows = "\n".join(database.iterdump()).encode()
        return b"\n".join([rows, *blobs]).decode(errors="replace")


@pytest.fixture
def shop(world):
    with ExitStack() as stack:
        yield Shop(world, stack)
