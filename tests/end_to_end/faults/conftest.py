import pytest
from structlog.testing import capture_logs

from safeeval.providers.pacing import retry_delay
from safeeval_daemon.engine.planner import retries
from safeeval_daemon.engine.runner import endpoint_queue
from tests.fakes.forked import Forked
from tests.fakes.postgres import Postgres


@pytest.fixture
def small(monitor):
    """One round: 8 questions, of which 4 need a judge."""
    monitor.configure(rounds=1, facets=["base", "tf"], controls_per_rule=0)
    return monitor


@pytest.fixture
def hurried(monkeypatch):
    """The same retries in this process, with far shorter waits between them."""

    def shorter(failure, number):
        wait = retry_delay(failure, number)
        return wait and wait / 1000

    monkeypatch.setattr("safeeval.providers.runner.retry_delay", shorter)
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 0.1)
    monkeypatch.setattr(endpoint_queue, "DOWN_SECONDS", 0.05)
    monkeypatch.setattr("safeeval_daemon.engine.monitor.TICK_SECONDS", 0.05)
    # Left to itself, structlog takes seconds to draw each traceback.
    with capture_logs():
        yield


@pytest.fixture
def start(world):
    """Starts a command in the project. What is still running at the end is killed."""
    started = []

    def fork(*arguments, **options):
        started.append(Forked(world.folder, *arguments, **options))
        return started[-1]

    yield fork
    for process in started:
        process.kill()
    assert not [process.stderr for process in started if "Traceback" in process.stderr]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def cluster(request):
    """None for SQLite."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None
