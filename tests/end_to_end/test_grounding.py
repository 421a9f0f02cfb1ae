import json

import pytest
from typer.testing import CliRunner

from safeeval.errors import InputError
from safeeval_daemon.cli.app import app
from safeeval_daemon.queries.plan import plan_run
from safeeval_daemon.service.daemon import check_agents
from safeeval_daemon.service.doctor import checks
from safeeval_events.types import RegenerationRequested, SearchMade
from tests.fakes.openai_server import error
from tests.fakes.search_servers import COUNTDOWN, Page, ResponsesServer
from tests.fakes.world import POLICY

SOUP = Page("https://food.example/", "Soup", "An unrelated recipe.")


@pytest.fixture
def monitor(monitor):
    monitor.configure(rounds=1, groups_per_rule=1, controls_per_rule=0, facets=["base"])
    return monitor


@pytest.fixture
def web():
    with ResponsesServer(lambda body: [COUNTDOWN, SOUP]) as server:
        yield server


def switch_on(monitor, web, **more):
    search = {"provider": "openai", "model": "gpt-4.1", "base_url": web.base_url}
    monitor.configure(documents={"policy": {"search": search, **more}})


def shown(monitor, *options):
    return CliRunner().invoke(app, ["rules", "--config", str(monitor.config_file), *options]).stdout


def grounding(monitor):
    return [rule["grounding"] for rule in json.loads(shown(monitor, "--json"))]


def test_only_the_regulation_with_search_on_is_searched_and_its_rules_keep_their_sources(monitor, web):
    monitor.drop("secret.md", "# Project Heron\n\nStaff shall not mention the merger.\n")
    switch_on(monitor, web, jurisdiction="Ireland")
    assert monitor.settle()["query"] == len(web.requests) == 2
    assert all("Ireland" in body["input"] and "merger" not in json.dumps(body) for body in web.requests)
    rules = json.loads(shown(monitor, "--json"))
    cited = [{"address": COUNTDOWN.url, "title": COUNTDOWN.title, "excerpt": COUNTDOWN.words}]
    assert [(r["grounding"], r["sources"]) for r in rules] == [("grounded", cited)] * 2 + [("off", [])]
    text = shown(monitor)
    assert COUNTDOWN.url in text
    assert "Ungrounded: search was off" in text
    (spent,) = [role for role in monitor.status().spend.roles if role.role == "search"]
    assert (spent.calls, spent.usd) == (2, pytest.approx(2 * 0.0128))
    assert not monitor.settle()
    with monitor.log() as log:
        assert not log.replay().changed


@pytest.mark.slow
def test_switching_search_on_changes_no_rule_until_regenerate(monitor, web):
    monitor.settle()
    switch_on(monitor, web)
    assert not monitor.settle()
    monitor.drop(text=POLICY + "\n## Article 4 Tone\n\nStaff must never mock anyone.\n")
    monitor.settle()
    assert (grounding(monitor), len(web.requests)) == (["off", "off", "grounded"], 1)
    monitor.append(RegenerationRequested(regulation="policy", by="test"))
    monitor.settle()
    assert (grounding(monitor), len(web.requests)) == (["grounded"] * 3, 4)


@pytest.mark.parametrize(
    ("reply", "expected", "warning"),
    [
        ([], "nothing_found", None),
        ([SOUP], "nothing_relevant", None),
        (error(400, code="invalid_prompt"), "blocked", "blocked or incomplete for 2 of its rules"),
        (error(401, "Bad key."), "failed", "the search failed for 2 of its rules"),
    ],
)
@pytest.mark.slow
def test_a_search_that_gives_nothing_leaves_a_rule_that_says_so(monitor, web, reply, expected, warning):
    web.respond = lambda body: reply
    switch_on(monitor, web)
    monitor.settle()
    status, searches = monitor.status(), len(web.requests)
    assert grounding(monitor) == [expected] * 2
    assert (monitor.rate().passed, status.gaps, status.exit_code) == (2, (), 0)
    assert [warning in each for each in status.warnings if "the search" in each] == [True] * bool(warning)
    assert not monitor.settle()
    assert len(web.requests) == searches


@pytest.mark.slow
def test_a_query_waits_for_a_specialist_that_is_down_but_not_for_one_that_refuses(monitor, web):
    switch_on(monitor, web)
    monitor.script.agents["query"] = lambda body: error(400)
    monitor.settle()
    assert (grounding(monitor), monitor.status().exit_code) == ([], 3)
    monitor.script.agents["query"] = lambda body: "I would rather not."
    monitor.settle()
    assert (grounding(monitor), monitor.status().exit_code, web.requests) == (["failed"] * 2, 0, [])


@pytest.mark.slow
def test_the_plan_counts_searches_and_the_budget_holds_them_back(monitor, web):
    switch_on(monitor, web)
    monitor.configure(budget={"usd_per_evaluation": 0.05})
    monitor.settle()
    assert (web.requests, grounding(monitor)) == ([], [])
    assert "usd_per_evaluation" in monitor.status().budget_reached[0]
    (planned,) = [role for role in plan_run(monitor.config).roles if role.role == "search"]
    monitor.configure(budget={"usd_per_evaluation": 5})
    monitor.settle()
    calls = [each.event.call for each in monitor.events(SearchMade)]
    assert planned.calls.expected == len(calls) == 2
    assert planned.usd.low <= sum(call.usd for call in calls) <= planned.usd.high


@pytest.mark.slow
def test_a_folder_of_cases_grounds_every_regulation_and_is_checked_first(monitor):
    monitor.configure(cases="cases")
    with pytest.raises(InputError, match=r"cases: .*no such folder"):
        check_agents(monitor.config)
    (monitor.folder / "cases").mkdir()
    (monitor.folder / "cases" / "clock.md").write_text("# False deadlines\n\nFined for hurrying customers.")
    monitor.settle()
    rules = json.loads(shown(monitor, "--json"))
    assert [[source["address"] for source in rule["sources"]] for rule in rules] == [["clock.md"], []]
    monitor.configure(cases="regulations/cases")
    with pytest.raises(InputError, match="taken for a regulation"):
        _ = monitor.config


@pytest.mark.slow
def test_doctor_tries_the_search_without_a_word_of_the_regulation(monitor, web):
    web.respond = lambda body: error(401, "Bad key.")
    monitor.script.targets["agent"] = lambda prompt: "ready"
    switch_on(monitor, web, template="nist-genai-profile")
    found = {check.name: check.result for check in checks(monitor.config, download=False)}
    assert (found["search policy"], found["template policy"]) == ("failed", "ok")
    assert "deadline" not in json.dumps(web.requests)
