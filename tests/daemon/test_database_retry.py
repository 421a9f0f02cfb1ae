from structlog.testing import capture_logs

from safeeval_daemon.engine.runner.commits import DatabaseRetry
from safeeval_events.store import StoreUnavailable


async def test_each_cause_of_one_outage_is_logged_once():
    causes = ["shutting down", "shutting down", "disk full"]

    async def work():
        if causes:
            raise StoreUnavailable(causes.pop(0))
        return "done"

    with capture_logs() as lines:
        assert await DatabaseRetry().retrying(work) == "done"
    assert [line.get("cause", line["event"]) for line in lines] == [
        "shutting down",
        "disk full",
        "the database is back",
    ]
