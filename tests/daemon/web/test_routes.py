import json
import threading
import urllib.request

import pytest

from safeeval_daemon.web import monitoring
from safeeval_events.store import StoreUnavailable
from safeeval_events.store.database import Database
from tests.fakes.terminal import at

ROUTES = ("/healthz", "/readyz", "/metrics", "/api/status", "/a-later-route")


def codes(site, **headers):
    return [site.get(route, headers=headers).status_code for route in ROUTES]


def test_the_api_gives_what_the_command_gives(client, regressed):
    assert client(regressed).get("/api/status").json() == at(regressed)("status", "--json").json


def test_on_loopback_no_token_is_needed_but_a_foreign_host_name_is_refused(client, world):
    site = client(world, public_url="https://audit.example.org/monitor")
    for host in ("127.0.0.1:9464", "LOCALHOST", "[::1]:80", "audit.example.org"):
        assert codes(site, host=host) == [200, 200, 200, 200, 404]
    for host in ("example.org", "127.0.0.1.example.org", "[", ""):
        assert codes(site, host=host) == [200, 200, 200, 403, 403]


def test_on_another_address_the_routes_are_closed_until_a_token_is_set(client, world):
    site = client(world, listen="0.0.0.0:9464")
    assert codes(site) == codes(site, authorization="Bearer ") == [200, 200, 200, 403, 403]
    assert "SAFEEVAL_TOKEN" in site.get("/api/status").json()["detail"]


@pytest.mark.parametrize("listen", ["0.0.0.0:9464", "127.0.0.1:9464"])
def test_each_token_opens_its_own_routes(client, world, listen):
    site = client(world, listen=listen, token="main-long-token", metrics_token="scraper-long-token")
    assert codes(site, authorization="Bearer main-long-token") == [200, 200, 401, 200, 404]
    assert codes(site, authorization="bearer scraper-long-token") == [200, 200, 200, 401, 401]
    for wrong in ("", "Bearer", "Bearer main-long-toke", "Basic main-long-token", "Bearer mäin".encode()):
        assert codes(site, authorization=wrong) == [200, 200, 401, 401, 401]
    assert site.get("/api/status").headers["www-authenticate"] == "Bearer"


def test_there_are_no_documentation_pages_to_load_scripts_from_elsewhere(client, world):
    site = client(world)
    assert {site.get(route).status_code for route in ("/docs", "/redoc", "/openapi.json")} == {404}


def test_without_the_database_the_process_is_alive_and_not_ready(client, world, monkeypatch):
    site = client(world)

    def away(*_):
        raise StoreUnavailable("postgresql://db.internal: the database is unavailable.")

    with monkeypatch.context() as patch:
        patch.setattr(Database, "_begin", away)
        assert codes(site) == [200, 503, 503, 503, 404]
        assert not any("db.internal" in site.get(route).text for route in ROUTES)
    assert codes(site) == [200, 200, 200, 200, 404]
    site.app.state.site.live.is_ready = False
    assert site.get("/readyz").status_code == 503


def test_a_slow_scrape_does_not_hold_up_the_event_loop(client, world, monkeypatch):
    scraping_now, probed = threading.Event(), threading.Event()

    def slow(*_):
        scraping_now.set()
        probed.wait()
        return b""

    monkeypatch.setattr(monitoring, "exposition", slow)
    # Within `with`, all requests share one event loop.
    with client(world) as site:
        scrape = threading.Thread(target=site.get, args=("/metrics",))
        scrape.start()
        scraping_now.wait()
        assert site.get("/healthz").status_code == 200
        probed.set()
        scrape.join()


@pytest.mark.services
def test_a_real_daemon_rides_out_the_loss_of_postgres(monitor):
    from tests.fakes.postgres import Postgres

    def code(route):
        try:
            return urllib.request.urlopen(address + route).status
        except urllib.error.HTTPError as error:
            return error.code

    def wait_for(event):
        return next(line for line in map(json.loads, daemon.stderr) if line["event"] == event)

    with Postgres() as server:
        monitor.configure(database=server.new_database(), rounds=1)
        daemon = monitor.start("serve")
        try:
            address = wait_for("listening")["address"]
            wait_for("evaluation finished")
            assert list(map(code, ROUTES)) == [200, 200, 200, 200, 404]
            server.stop()
            assert list(map(code, ROUTES)) == [200, 503, 503, 503, 404]
            server.start()
            assert code("/metrics") == 200
        finally:
            daemon.terminate()
            rest = daemon.communicate()[1]
    assert daemon.returncode == 0
    assert "Traceback" not in rest
