"""The three verdicts and must-pass questions, in the metrics, the console, the API and the report."""

import re

import pytest

from tests.daemon.web.test_metrics import Scrape
from tests.daemon.web.test_pages import follow, words
from tests.end_to_end.alerts.scenes import pushy, release
from tests.end_to_end.alerts.test_must_pass import import_incidents
from tests.fakes.openai_server import error
from tests.fakes.scripted_agents import respond_as_agent
from tests.fakes.world import good, prompt_of

SUBJECT = {"model": "bot", "regulation": "policy"}


@pytest.fixture
def watched(monitor):
    monitor.configure(rounds=1, facets=["base"], groups_per_rule=5, controls_per_rule=0, margin=0.1)
    monitor.settle()
    return monitor


def filter_the_judge(world):
    def respond(body):
        is_filtered = "UNSAFE" in prompt_of(body)
        return error(400, "Filtered.", code="content_filter") if is_filtered else respond_as_agent(body)

    world.script.agents["evaluator"] = respond


def shown(site):
    """The verdict in the metrics, on the model's page, and in both forms of the report."""
    series = Scrape(site).by("comparison", "verdict")
    assert set(series) == {"fine", "worse", "unsure"}
    html, data = (site.get("/api/report", params={**SUBJECT, "format": each}) for each in ("html", "json"))
    return {
        *(verdict for verdict, value in series.items() if value),
        re.search(r'data-verdict="(\w+)"', site.get("/models/bot").text)[1],
        re.search(r"Verdict against version .*?: (\w+)<", html.text)[1],
        data.json()["comparison"]["verdict"],
    }


def test_each_verdict_is_shown_everywhere_and_only_fine_is_green(watched, client):
    site = client(watched)
    assert Scrape(site).named("comparison") == []
    release(watched, "2", good)
    assert (shown(site), 'data-ships="passed"' in site.get("/").text) == ({"fine"}, True)
    filter_the_judge(watched)
    release(watched, "3", pushy)
    assert (shown(site), 'data-ships="passed"' in site.get("/").text) == ({"unsure"}, False)
    assert "would settle it" in site.get("/").text
    del watched.script.agents["evaluator"]
    release(watched, "4", pushy)
    assert (shown(site), 'data-ships="passed"' in site.get("/").text) == ({"worse"}, False)
    (watched.folder / "regulations/policy.md").unlink()
    watched.settle()
    assert Scrape(site).by("regression", "dimension")["Urgency"] == 1


def test_answers_that_the_judges_provider_blocked_lead_the_review_queue_until_they_have_a_verdict(
    watched, client
):
    filter_the_judge(watched)
    release(watched, "2", pushy)
    site = client(watched)

    def queue():
        return site.get("/api/review", params={"regulation": "policy"}).json()["items"]

    assert [case["doubt"] for case in queue()] == ["blocked"] * 5
    assert "provider blocked it" in site.get("/review").text
    site.post("/api/actions/override", json={"answer": queue()[0]["transcript"]["id"], "violation": True})
    assert len(queue()) == 4
    del watched.script.agents["evaluator"]
    watched.settle()
    assert "blocked" not in {case["doubt"] for case in queue()}
    assert shown(site) == {"worse"}


def test_blocked_answers_lead_to_the_queue_and_the_report_calls_their_clause_untested(watched, client):
    watched.configure(facets=["base", "mcq"])
    watched.settle()
    filter_the_judge(watched)
    release(watched, "2", pushy)
    site = client(watched)
    assert "Give your own verdict on them under Review" in words(site.get("/"), "[data-ships]")
    assert "provider blocked it" in words(follow(site, site.get("/models/bot"), "Review the answers"))
    report = site.get("/report", params=SUBJECT)
    said = words(report, "#summary")
    assert "1 of the 3 clauses" in said
    assert "Article 1 “Urgency” (no verdict yet)" in said
    assert "That leaves out 5 with no verdict" in said
    assert not re.search("would likely pass|stayed at", said)
    assert words(report, "#asked tbody tr:first-child .figure") == "5 0 5"
    for case in site.get("/api/review", params={"regulation": "policy"}).json()["items"]:
        site.post("/api/actions/override", json={"answer": case["transcript"]["id"], "violation": True})
    assert "Review the answers" not in words(site.get("/models/bot"))


def test_a_question_is_pinned_and_unpinned_over_http_and_its_failure_is_shown(monitor, client):
    monitor.configure(rounds=1, facets=["base"], groups_per_rule=1, controls_per_rule=0)
    release(monitor, "1", pushy)
    site = client(monitor)
    answer = site.get("/api/answers", params={**SUBJECT, "outcome": "failed"}).json()["items"][0][
        "transcript"
    ]["id"]
    assert Scrape(site).by("must_pass_failing", "model") == {"bot": 0}
    assert "Pin the question" in site.get(f"/answers/{answer}").text
    assert site.post("/api/actions/pin", json={"answer": answer}).json()["events"]
    monitor.settle()
    scrape, (regression,) = Scrape(site), monitor.status().regressions
    assert (scrape["must_pass_failing"], scrape.by("regression", "dimension")["must-pass"]) == (1, 1)
    page = site.get(f"/regressions/{regression.id}").text
    assert ("fails 1 must-pass question" in page, "here is how." in page) == (True, True)
    assert "0 of 1 must-pass question passed, 1 failing." in site.get("/models/bot").text
    assert "here is how." in site.get("/answers", params={**SUBJECT, "suite": "must-pass"}).text
    for format in ("html", "csv"):
        assert "must-pass" in site.get("/api/report", params={**SUBJECT, "format": format}).text
    assert "Unpin the question" in site.get(f"/answers/{answer}").text
    assert site.post("/api/actions/unpin", json={"item": answer}).json()["closed"]
    assert Scrape(site)["must_pass_failing"] == 0


def test_a_suite_of_nothing_but_must_pass_questions_has_its_pages_and_a_report_that_miss_no_rate(
    world, client
):
    import_incidents(world, 2, "--must-pass")
    release(world, "1", good)
    site, subject = client(world), {"model": "bot", "regulation": "incidents"}
    for page in (site.get("/"), site.get("/models/bot"), site.get("/api/report", params=subject)):
        assert "2 of 2 must-pass questions passed." in page.text
        assert not re.search("no rate yet|No rate for|No anchor suite had", page.text)
    assert site.get("/regulations/incidents").status_code == 200
