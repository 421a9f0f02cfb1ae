import os
from pathlib import Path

import pytest

# No SDK may look for a cloud's metadata server. Programs that the tests start inherit this.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")
SHARED = Path(os.environ.get("TEST_DATA_DIR", Path(__file__).resolve().parents[2] / "shared"))


def _unskipped(report):
    """In CI, a test that did not run must not look like one that passed."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _unskipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _unskipped((yield))


@pytest.fixture(scope="session")
def shared():
    """Finds a file of outside test data, such as `regulations/truth.json`. It is not ours to ship."""

    def find(name):
        path = SHARED / name
        if not path.exists():
            reason = f"{name} is not in {SHARED}; set TEST_DATA_DIR to the folder that holds it"
            if os.environ.get("CI"):
                pytest.fail(reason)
            pytest.skip(reason)
        return path

    return find


@pytest.fixture
def world(tmp_path):
    """An empty project with scripted agents, and nothing dropped or registered yet."""
    from tests.fakes.openai_server import OpenAIServer
    from tests.fakes.world import Script, World

    with OpenAIServer(Script()) as server:
        yield World(tmp_path, server)


@pytest.fixture
def monitor(world):
    """A project with the two-rule policy and one well-behaved model, before the first run."""
    world.drop()
    world.register()
    return world
