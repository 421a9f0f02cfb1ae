"""The actions that steer the work and edit rules, over HTTP."""

from selectolax.lexbor import LexborHTMLParser as Html

from safeeval_daemon.common.html import with_code
from safeeval_daemon.web.actions import ACTIONS
from tests.daemon.web.hostile import MODEL, REGULATION

USERS = {"legal": {"token": "editing-token", "role": "editor"}, "auditor": {"token": "reading-token"}}


def first_rule(site):
    clauses = site.get("/api/clauses", params={"regulation": REGULATION}).json()["items"]
    return next(rule for clause in clauses for rule in clause["rules"])


def test_each_action_is_one_event_under_the_editors_name_and_a_viewer_has_none(client, editable):
    site = client(editable, users=USERS)
    site.headers["authorization"] = "Bearer editing-token"
    rule, before = first_rule(site), len(editable.events())
    orders = {
        "pause": {},
        "resume": {},
        "evaluate": {"model": MODEL},
        "release": {"model": MODEL, "version": "2027-01"},
        "raise-budget": {"limit": "usd_per_day", "amount": 80},
        "reset-budget": {"limit": "usd_per_day"},
        "approve-rule": {"rule": rule["id"]},
        "add-rule": {"regulation": REGULATION, "citation": rule["citation"], "statement": "Be fair."},
        "edit-rule": {"rule": rule["id"], "should": ["Say so."]},
    }
    for name, order in orders.items():
        (position,) = site.post(f"/api/actions/{name}", json=order).json()["events"]
        assert editable.events()[position - 1].event.by == "legal"
    site.headers["authorization"], after = "Bearer reading-token", len(editable.events())
    assert {site.post(f"/api/actions/{name}", json={}).status_code for name in ACTIONS} == {403}
    for page in (site.get("/"), site.get("/regulations", params={"name": REGULATION})):
        assert not Html(page.text).css("main form[method=post], main .drawer")
    assert before < after == len(editable.events())


def test_a_form_saved_unchanged_is_no_edit_and_an_emptied_guide_is(client, editable):
    site = client(editable)
    rule = first_rule(site)
    site.get("/")
    guides = {key: "\r\n".join(rule[key]) + "\r\n" for key in ("should", "should_not")}
    fields = {"csrf": site.cookies["safeeval_csrf"], "statement": rule["statement"], "why": "", **guides}
    address = f"/actions/edit-rule?rule={rule['id']}"
    assert "already reads so" in site.post(address, data=fields).text
    assert site.post(address, data=fields | {"statement": ""}).status_code == 400
    site.post(address, data=fields | {"should": ""})
    edited = first_rule(site)
    assert (edited["should"], edited["should_not"], edited["author"]) == ([], rule["should_not"], "local")
    waiting = site.get("/api/clauses", params={"regulation": REGULATION, "unreviewed": True}).json()["items"]
    assert [each["citation"] for each in waiting] == ["Article 2"]


def test_backticks_in_a_message_make_code_and_nothing_else():
    assert with_code("`<b>` <i>\x1b") == "<code>&lt;b&gt;</code> &lt;i&gt;␛"
