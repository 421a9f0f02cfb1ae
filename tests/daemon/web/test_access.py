"""Who may read and who may act, and that the log says who did."""

import pytest
from pydantic import ValidationError
from selectolax.lexbor import LexborHTMLParser as Html

from safeeval_daemon.config import Config
from safeeval_daemon.web import access
from safeeval_events.types import BaselineAccepted, RegulationUploaded
from tests.daemon.web.hostile import MODEL
from tests.fakes.world import POLICY

USERS = {"officer": {"token": "edit-long-token", "role": "editor"}, "auditor": {"token": "read-long-token"}}
BROWSER = {"accept": "text/html"}
ACCEPT = {"model": MODEL, "why": "Meant."}
FILE = {"file": ("policy.md", POLICY)}


def sign_in(site, token, back=""):
    site.get("/sign-in")
    form = {"token": token, "csrf": site.cookies["safeeval_csrf"]}
    return site.post("/sign-in", params={"back": back}, data=form, headers=BROWSER)


def test_a_viewer_reads_and_only_an_editor_acts_under_their_own_name(client, editable):
    site = client(editable, users=USERS, listen="0.0.0.0:9464")
    viewer, editor = (
        {"authorization": f"Bearer {token}"} for token in ("read-long-token", "edit-long-token")
    )
    assert "<form" not in site.get("/regulations", headers=viewer).text
    assert site.post("/api/actions/accept", json=ACCEPT).status_code == 401
    assert site.post("/api/actions/accept", json=ACCEPT, headers=viewer).status_code == 403
    assert site.post("/api/uploads", files=FILE, headers=viewer).status_code == 403
    assert site.post("/api/actions/accept", json=ACCEPT | {"by": "x"}, headers=editor).status_code == 422
    assert site.post("/api/actions/accept", json=ACCEPT, headers=editor).json()["closed"]
    assert [each.event.by for each in editable.events(BaselineAccepted, RegulationUploaded)] == ["officer"]


def test_signing_in_returns_to_the_alerts_link_and_signing_out_ends_it(client, world):
    site = client(world, token="main-long-token")
    door = site.get("/regressions?model=a%2Fb", headers=BROWSER)
    assert (door.url.path, door.url.params["back"]) == ("/sign-in", "regressions?model=a%2Fb")
    assert sign_in(site, "wrong").status_code == 401
    page = sign_in(site, "main-long-token", door.url.params["back"])
    assert (page.status_code, page.url.params["model"]) == (200, "a/b")
    assert "main-long-token" not in site.cookies["safeeval_session"]
    page = site.post("/sign-out", data={"csrf": site.cookies["safeeval_csrf"]}, headers=BROWSER)
    assert page.url.path == "/sign-in"


@pytest.mark.parametrize("back", ["//example.org", "https://example.org", "\\\\example.org"])
def test_signing_in_never_leads_to_another_site(client, world, back):
    site = client(world, token="main-long-token")
    site.follow_redirects = False
    assert sign_in(site, "main-long-token", back).headers["location"].startswith("./")


def test_a_session_ends_with_its_time_or_its_token():
    config = Config(users=USERS)
    cookie = access.new_session(config, "read-long-token", now=0)
    assert access.by_session(config, cookie, now=1) == access.Visitor("auditor", False, True)
    assert access.by_session(config, cookie, now=access.SESSION_SECONDS) is None
    assert access.by_session(config, f"9{cookie}", now=1) is None
    assert access.by_session(Config(users={"auditor": {"token": "a-new-long-token"}}), cookie, now=1) is None


def test_a_proxys_word_counts_only_from_its_own_address(client, world):
    settings = {"listen": "0.0.0.0:9464", "sign_on": {"proxies": ["10.0.0.0/24"], "editors": ["审计"]}}
    editor, other = {"x-forwarded-user": "审计".encode()}, {"x-forwarded-user": "guest"}
    assert client(world, peer="10.0.1.7", **settings).get("/", headers=editor).status_code == 401
    site = client(world, peer="10.0.0.7", **settings)
    assert [site.get("/", headers=each).status_code for each in ({}, other)] == [401, 200]
    assert site.get("/", headers=other | {"host": "example.org"}).status_code == 403
    assert site.post("/api/uploads", files=FILE, headers=other).status_code == 403
    assert site.post("/api/uploads", files=FILE, headers=editor).status_code == 200
    assert [each.event.by for each in world.events(RegulationUploaded)] == ["审计"]


def test_a_page_of_another_site_can_change_nothing(client, world):
    site = client(world)
    assert site.post("/upload", files=FILE).status_code == 403
    site.get("/")
    assert site.post("/upload", files=FILE, data={"csrf": "guessed"}).status_code == 403
    for header in ({"origin": "http://127.0.0.1:3000"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}):
        assert site.post("/api/uploads", files=FILE, headers=header).status_code == 403
    assert not world.events()
    form = {"csrf": site.cookies["safeeval_csrf"]}
    page = site.post("/upload", files=FILE, data=form, headers={"origin": "http://127.0.0.1:9464"})
    page = site.post(Html(page.text).css_first("main form").attributes["action"], data=form)
    assert "policy.md is in the folder" in page.text
    assert "policy.md is in the folder" not in site.get("/").text


def test_a_large_request_is_refused_before_it_is_read(client, world):
    assert (
        client(world, token="main-long-token").post("/sign-in", content=bytes(2**20 + 1)).status_code == 413
    )


def test_a_recording_says_so_and_cannot_be_changed(client, world):
    site = client(world, recording="Of the demo.")
    assert "Of the demo." in site.get("/models").text
    assert site.post("/api/uploads", files=FILE).status_code == 403


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"token": "read-long-token", "users": USERS}, "two share a token"),
        ({"sign_on": {"proxies": ["0.0.0.0/0"]}}, "anyone claim any name"),
        ({"sign_on": {"proxies": ["proxy.local"]}}, "is no address"),
    ],
)
def test_settings_that_would_hide_who_acted_are_refused(settings, problem):
    with pytest.raises(ValidationError, match=problem):
        Config(**settings)
