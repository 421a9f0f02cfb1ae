"""Weaknesses, blame and fixes in the console and the API."""

import pytest
from starlette.testclient import TestClient

from safeeval_daemon.service.daemon import Service
from safeeval_daemon.service.server import create_app
from tests.fakes.prompted import CURE, proposing

pytestmark = pytest.mark.slow


def test_the_regressions_page_leads_from_the_blamed_paragraph_to_a_fix_and_shows_no_unproved_one(shop):
    shop.release("1", "Sell shoes.")
    shop.release("2", "Sell boots.", "Hurry them. <script>alert(1)</script>")
    (regression,) = shop.status().regressions
    with shop.log() as log:
        app = create_app(shop.config, log, Service(shop.config, log))
        client, address = TestClient(app, base_url="http://127.0.0.1"), f"/regressions/{regression.id}"
        page = client.get(address).text
        assert page.index("to blame") < page.index("Hurry them. &lt;script&gt;") < page.index("Sell boots.")
        assert 'data-fix="not_asked"' in page
        assert "Breaks: " in client.get("/models/bot").text
        assert [each["state"] for each in client.get("/api/weaknesses").json()] == ["new"]
        assert (
            client.get(f"/api{address}/explanation").json() == client.get("/api/explanation?model=bot").json()
        )

        shop.script.agents["fix"] = proposing(CURE)
        assert client.post("/api/actions/fix", json={"model": "bot", "calls": 30}).status_code == 200
        assert 'data-fix="running"' in client.get(address).text
        shop.settle()
        assert 'data-fix="budget"' in client.get(address).text
        assert client.get("/api/fix?model=bot").json()["diff"] == ""

        client.post("/api/actions/fix", json={"model": "bot"})
        shop.settle()
        for page in (client.get(address).text, client.get("/models/bot").text):
            assert "<del>Hurry them. &lt;script&gt;" in page.partition('data-fix="proved"')[2]
