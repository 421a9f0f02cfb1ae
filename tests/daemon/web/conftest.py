import shutil
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from safeeval_daemon.service.server import create_app
from tests.daemon.web.hostile import live_through
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.world import Script, World


@contextmanager
def _clients():
    with ExitStack() as stack:

        def make(world, peer="127.0.0.1", recording=None, **settings):
            live = SimpleNamespace(is_ready=True, is_lead=True, pending_steps=3, failing_endpoints=("one",))
            config = world.config
            config = type(config).model_validate(dict(config) | settings)
            app = create_app(config, stack.enter_context(world.log()), live, recording=recording)
            return TestClient(app, base_url="http://127.0.0.1:9464", client=(peer, 50000))

        yield make


@pytest.fixture
def client():
    """Makes a client of a project's app, with no socket. Settings given here replace the project's."""
    with _clients() as make:
        yield make


@pytest.fixture(scope="module")
def client_for_module():
    with _clients() as make:
        yield make


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """Tests only read it."""
    with OpenAIServer(Script()) as server:
        world = World(tmp_path_factory.mktemp("hostile"), server)
        live_through(world)
    return world


@pytest.fixture
def editable(world, hostile):
    """A copy of `hostile` that a test may change."""
    shutil.copytree(hostile.folder, world.folder, dirs_exist_ok=True)
    world.configure(**hostile.settings | {"agents": world.settings["agents"]})
    return world
