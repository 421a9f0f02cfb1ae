"""Guessing a token is slow and leaves a trace, and the log's file is its owner's alone."""

import os
import stat

import pytest
from structlog.testing import capture_logs

from safeeval_daemon.web import guesses
from safeeval_daemon.web.access import SESSION_COOKIE
from safeeval_daemon.web.guesses import FREE_GUESSES, LONGEST_WAIT, SECONDS_PER_GUESS, Guesses
from tests.daemon.web.test_access import sign_in

TOKEN = "the-right-long-token"
WAYS = {
    "the API": lambda site, token: site.get("/api/status", headers={"authorization": f"Bearer {token}"}),
    "metrics": lambda site, token: site.get("/metrics", headers={"authorization": f"Bearer {token}"}),
    "traces": lambda site, token: site.post("/v1/traces", headers={"authorization": f"Bearer {token}"}),
    "a cookie": lambda site, token: site.get("/", headers={"cookie": f"{SESSION_COOKIE}=9.{token}"}),
    "the form": sign_in,
}


@pytest.fixture
def no_waiting(monkeypatch):
    """Whoever would have to wait is refused, and no guess is waited off during the test."""
    monkeypatch.setattr(guesses, "SECONDS_PER_GUESS", 3600)


def test_one_address_gets_two_guesses_a_second_whether_it_waits_or_floods():
    waiting, now = Guesses(), 0.0
    for number in range(1000):
        now += waiting.wait_for("10.0.0.1", [str(number)], now)
    assert now >= (1000 - FREE_GUESSES - 1) * SECONDS_PER_GUESS
    flooding = Guesses()
    waits = [flooding.wait_for(f"2001:db8::{number}", [str(number)], 0) for number in range(1000)]
    assert sum(wait is not None for wait in waits) == FREE_GUESSES + 1 + LONGEST_WAIT / SECONDS_PER_GUESS
    assert (flooding.wait_for("10.0.0.2", [], 0), flooding.wait_for("2001:db8::1", [], 60)) == (0, 0)


@pytest.mark.parametrize("way", WAYS)
def test_guesses_are_logged_and_then_refused_whether_right_or_wrong(client, world, no_waiting, way):
    site = client(world, token=TOKEN, metrics_token="m" * 12, traffic_token="t" * 12)
    with capture_logs() as lines:
        codes = [WAYS[way](site, f"guess-{number}").status_code for number in range(FREE_GUESSES + 2)]
    assert codes == [401] * (FREE_GUESSES + 1) + [429]
    assert [each["address"] for each in lines if each["event"] == "wrong token"] == ["127.0.0.1"] * 11
    assert "guess-" not in str(lines)
    assert (WAYS["the API"](site, TOKEN).status_code, site.get("/healthz").status_code) == (429, 200)


def test_an_outdated_token_slows_nobody_and_a_guesser_not_those_who_are_signed_in(client, world, no_waiting):
    site = client(world, token=TOKEN)
    assert {WAYS["the API"](site, "outdated").status_code for _ in range(20)} == {401}
    assert sign_in(site, TOKEN).status_code == 200
    assert [WAYS["the API"](site, number).status_code for number in range(20)][-1] == 429
    assert site.get("/").status_code == 200


def test_only_its_owner_can_read_a_new_database(world):
    before = os.umask(0o022)
    try:
        with world.log() as log, log.read():
            modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in world.folder.glob("*.db*")}
    finally:
        os.umask(before)
    assert [modes[f"safeeval.db{suffix}"] for suffix in ("", "-wal", "-shm")] == [0o600] * 3
