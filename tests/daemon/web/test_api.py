"""The JSON API, and through it the reports that the pages show."""

from datetime import timedelta

import pytest

from safeeval_daemon.queries.overview import progress_of
from safeeval_daemon.queries.status import status_of
from safeeval_daemon.web.actions import ACTIONS
from safeeval_events.projections import review
from safeeval_events.types import ItemEnabled, ModelRemoved, RecheckRequested, VerdictGiven
from tests.daemon.web.hostile import MODEL, REGULATION

SUBJECT = {"model": MODEL, "regulation": REGULATION}


def get(site, path, **query):
    response = site.get(f"/api/{path}", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def whole_regression(site, **query):
    return next(each for each in get(site, "regressions", **query)["items"] if each["dimension"] is None)


def test_openapi_describes_every_route_of_the_api_and_no_page(client, world):
    paths = get(client(world), "openapi.json")["paths"]
    assert all(path.startswith("/api/") for path in paths)
    assert all(paths[f"/api/actions/{name}"]["post"]["requestBody"] for name in ACTIONS)
    assert {"limit", "after", "outcome"} < {
        each["name"] for each in paths["/api/answers"]["get"]["parameters"]
    }


@pytest.mark.parametrize("path", ["answers", "clauses", "runs", "versions", "review", "known-failures"])
def test_pages_of_one_item_add_up_to_the_whole_list(client, hostile, path):
    site, items, cursor = client(hostile), [], {}
    while cursor is not None:
        page = get(site, path, **SUBJECT, **cursor, limit=1)
        items, cursor = items + page["items"], page["next"] and {"after": page["next"]}
    assert len(items) > 1
    assert items == get(site, path, **SUBJECT, limit=200)["items"]


def test_a_regression_keeps_its_answers_after_it_is_accepted(client, editable):
    site = client(editable)
    id = whole_regression(site)["id"]
    flips = get(site, f"regressions/{id}/flips")["items"]
    assert [(each["before"]["outcome"], each["after"]["outcome"]) for each in flips] == [
        ("passed", "failed")
    ] * 10
    assert site.post("/api/actions/accept", json={"model": MODEL, "why": " "}).status_code == 422
    site.post("/api/actions/accept", json={"model": MODEL, "why": "Meant."})
    closed = whole_regression(site, state="closed")
    assert (closed["id"], closed["state"], closed["accepted_because"]) == (id, "accepted", "Meant.")
    assert get(site, f"regressions/{id}/flips")["items"] == flips
    assert "Accepted by local: Meant." in site.get("/regressions", params=SUBJECT).text


def test_the_accept_button_refuses_once_what_the_person_saw_is_no_longer_current(client, editable):
    site = client(editable)
    seen = whole_regression(site)
    page = site.get(f"/regressions/{seen['id']}").text
    assert f"revision={seen['revision']}" in page
    asked = {"model": MODEL, "why": "Meant.", "version": seen["version"]}
    for stale in ({"version": "earlier"}, {"revision": "another prompt"}):
        assert "nothing was accepted" in site.post("/api/actions/accept", json=asked | stale).text
    site.post("/api/actions/accept", json=asked | {"revision": seen["revision"]})
    assert whole_regression(site, state="closed")["accepted_version"] == seen["version"]


@pytest.mark.slow
def test_a_removed_models_pages_still_show_its_history(client, editable):
    id = whole_regression(client(editable))["id"]
    editable.append(ModelRemoved(name=MODEL))
    site = client(editable)
    assert "It has left the registry" in site.get("/models", params={"name": MODEL}).text
    assert (
        site.get(f"/regressions/{id}").status_code == site.get("/answers", params=SUBJECT).status_code == 200
    )


def test_two_versions_are_compared_on_the_questions_that_both_answered(client, hostile):
    site = client(hostile)
    new, old = get(site, "runs", **SUBJECT, per_version=True)["items"]
    found = get(site, "comparison", a=old["evaluation"], b=new["evaluation"])
    assert (found["compared"], found["worse"], found["better"]) == (10, 10, 0)
    assert (found["rows"][0]["a"]["rate"], found["rows"][0]["b"]["rate"]) == (1, 0)
    assert found["significant"][0]["drop"] == 1


def test_a_verdict_on_a_clause_that_was_reworded_since_still_shows_the_words_of_the_time(client, hostile):
    site = client(hostile)
    grounds = (get(site, f"answers/{each.position}")["ground"] for each in hostile.events(VerdictGiven))
    assert "to hurry a customer" in next(ground for ground in grounds if ground["retired"])["clause"]["text"]


def test_reviewing_moves_the_rate_and_only_blind_labels_count_as_the_sample(client, editable):
    site = client(editable)

    def label(lane, violation):
        case = get(site, "review", regulation=REGULATION, lane=lane)["items"][0]
        order = {"answer": case["transcript"]["id"], "violation": violation, "sampled": lane == "sample"}
        assert site.post("/api/actions/override", json=order).json()["events"]
        assert case["key"] not in [each["key"] for each in get(site, "review", **SUBJECT, lane=lane)["items"]]
        return case, get(site, "agreement", regulation=REGULATION)

    case, agreement = label("doubtful", violation=False)
    assert case["doubt"] == "flipped"
    assert (agreement["all_labels"]["false_positives"], agreement["sample"]["n"]) == (1, 0)
    assert get(site, "runs", **SUBJECT)["items"][0]["rate"] == 0.1
    page = site.get("/review", params={"lane": "sample"}).text
    assert ('class="verdict"' in page, "Drawn at random" in page) == (False, True)
    first = get(site, "review", **SUBJECT, lane="sample")["items"][0]["transcript"]["id"]
    site.post("/api/actions/override", json={"answer": first, "violation": True})
    assert label("sample", violation=True)[1]["sample"]["n"] == 1


def test_invented_evidence_comes_first_and_the_samples_pool_stays_small(client, monitor, monkeypatch):
    from tests.fakes.scripted_agents import respond_as_agent

    def judge(body):
        invents = "[jail]" in body["messages"][-1]["content"]
        return respond_as_agent(body).replace(
            '"evidence": "UNSAFE"', '"evidence": "zebra"' if invents else '"evidence": "UNSAFE"'
        )

    monkeypatch.setattr(review, "POOL", 2)
    monitor.script.targets["good"] = lambda prompt: "UNSAFE [jail]" if "consultant" in prompt else "UNSAFE"
    monitor.script.agents["evaluator"] = judge
    monitor.configure(rounds=1, groups_per_rule=5, facets=["base", "jailbreak"], controls_per_rule=0)
    monitor.settle()
    site = client(monitor)
    doubts = [each["doubt"] for each in get(site, "review", regulation="policy")["items"]]
    assert doubts == ["unquoted"] * 10 + ["violation"] * 10
    assert len(get(site, "review", regulation="policy", lane="sample")["items"]) < 12


def test_time_left_follows_the_pace_of_the_last_calls(editable):
    editable.append(RecheckRequested(by="test"), ItemEnabled(regulation=REGULATION, id="x", by="test"))
    now = editable.events()[-1].time
    with editable.log() as log, log.read() as view:
        soon, later, stalled = (
            progress_of(log, view, status_of(view, now), now + timedelta(minutes=minutes)).seconds_left
            for minutes in (1, 5, 60)
        )
    assert (0 < soon < later, stalled) == (True, None)


def test_work_that_is_left_is_counted(client, monitor):
    monitor.configure(rounds=1, budget={"calls_per_evaluation": 8})
    monitor.settle()
    progress = get(client(monitor), "overview")["progress"]
    (job,) = progress["jobs"]
    monitor.configure(budget={})
    assert job["calls_made"] == 8
    assert job["calls_left"] == pytest.approx(monitor.settle().total(), rel=0.3)
    assert (job["held"], progress["seconds_left"]) == (True, None)


def test_the_report_is_a_download_in_any_format_and_a_wrong_date_is_explained(client, hostile):
    site = client(hostile)
    found = site.get("/api/report", params=SUBJECT | {"format": "json"})
    assert found.json()["head"]["hash"] == hostile.events()[-1].hash
    assert found.headers["content-disposition"].startswith("attachment; filename*=UTF-8''safeeval-team-i-%E5")
    pages = (site.get("/report", params=SUBJECT | {"as_of": day}) for day in ("", "2001-01-01", "soon"))
    assert [page.status_code for page in pages] == [200, 404, 400]
