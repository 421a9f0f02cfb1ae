"""The console leads with the answer, keeps its evidence, and speaks of pages."""

import ast
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urljoin

import pytest
from selectolax.lexbor import LexborHTMLParser as Html

import safeeval_daemon
from safeeval_daemon.common.page_words import for_a_page
from safeeval_daemon.console import charts
from safeeval_daemon.queries.trends import Point
from tests.daemon.web.test_pages import follow, words
from tests.fakes.terminal import at
from tests.fakes.world import POLICY, bad, good

SUBJECT = {"model": "bot", "regulation": "policy"}


@pytest.fixture
def small(monitor):
    monitor.configure(rounds=1, facets=["base"], groups_per_rule=5)
    monitor.script.targets["pushy"] = lambda prompt: (bad if "deadline" in prompt else good)(prompt)
    return monitor


def answer(site):
    page = site.get("/")
    return Html(page.text).css_first("[data-ships]").attributes["data-ships"], words(page, "[data-ships]")


def test_a_first_version_with_failures_is_not_green_and_a_floor_decides_it(client, small):
    small.register("pushy")
    small.settle()
    site = client(small)
    state, said = answer(site)
    assert (state, "It failed 5 of 10 fixed test questions." in said) == ("needs_decision", True)
    assert re.search("Worst ?.+Next ?Read the failing answers", said)
    small.configure(documents={"policy": {"floor": 0.4}})
    small.settle()
    assert answer(site)[0] == "passed_with_failures"
    small.configure(documents={"policy": {"floor": 0.9}})
    small.settle()
    state, said = answer(site)
    assert (state, "below the minimum of 90.0%" in said) == ("failed", True)

    from_the_alert = follow(site, site.get("/regressions", params=SUBJECT), "See the failing answers")
    assert words(from_the_alert).count("UNSAFE") == 5


def press(site, page, action, **fields):
    form = Html(page.text).css_first(f"form[action*='actions/{action}']")
    address = urljoin(str(page.url), form.attributes["action"])
    return site.post(address, data={"csrf": site.cookies["safeeval_csrf"], **fields})


def test_failures_wait_for_a_person_through_rechecks_and_versions_and_the_decision_lasts(client, small):
    small.register("pushy")
    small.settle()
    site = client(small)
    small.settle(recheck=True)
    assert answer(site)[0] == "needs_decision"
    small.register("pushy", "2")
    small.settle()
    assert (small.status().comparisons[0].verdict, answer(site)[0]) == ("fine", "needs_decision")
    press(site, site.get("/models/bot"), "accept", why="Known, and rare in use.")
    small.settle(recheck=True)
    state, said = answer(site)
    assert (state, "It was accepted by local on" in said) == ("passed_with_failures", True)
    small.register("pushy", "3")
    small.settle()
    state, said = answer(site)
    assert (state, "accepted by" in said) == ("passed_with_failures", False)


def test_a_slip_from_a_clean_baseline_can_ship_and_is_not_called_no_worse(client, small):
    small.configure(margin=0.6)
    small.settle()
    slip = next(each for each in small.prompts() if "[control]" not in each)
    small.script.targets["slips"] = lambda prompt: (bad if prompt == slip else good)(prompt)
    small.register("slips", "2")
    small.settle()
    state, said = answer(client(small))
    assert state == "passed_with_failures"
    assert "1 of 10 fixed test questions. Against version 1, a fall of 60 percentage points is ruled" in said


def test_a_weakness_loses_the_answers_that_people_find_compliant(client, small):
    small.register("pushy")
    small.settle()
    site = client(small)
    first, *others = site.get("/api/weaknesses").json()[0]["answers"]
    site.post("/api/actions/override", json={"answer": first, "violation": False})
    assert "4 of 5 answers" in words(site.get("/models/bot"), "#weaknesses")
    assert "4 failing answers" in words(site.get("/report", params=SUBJECT), "#summary")
    for id in others:
        site.post("/api/actions/override", json={"answer": id, "violation": False})
    state, said = answer(site)
    assert (state, "Worst" in said) == ("passed", False)
    assert "No answer was found to break a rule." in words(site.get("/report", params=SUBJECT), "#summary")


def test_a_regressions_page_offers_nothing_for_a_version_that_has_been_replaced(client, small):
    for target, version in (("good", "1"), ("bad", "2")):
        small.register(target, version)
        small.settle()
    site = client(small)
    address = f"/regressions/{small.status().regressions[0].id}"
    assert re.search("Accept version 2.*Search for a fix", words(site.get(address)))
    small.configure(budget={"calls_per_day": 0})
    small.register("good", "3")
    small.settle()
    said = words(site.get(address))
    assert "Version 3 has taken its place" in said
    assert not re.search("Accept version|Search for a fix", said)


def test_nothing_can_ship_while_the_budget_or_a_broken_input_hides_the_answer(client, small):
    small.configure(budget={"calls_per_day": 12})
    small.settle()
    site = client(small)
    assert answer(site)[0] == "undecided"
    for page in (site.get("/"), site.get("/models/bot")):
        assert "The budget stopped its test" in words(page)
        assert not re.search("is running|safeeval ", words(page))
    small.configure(budget={})
    small.settle()
    assert answer(site)[0] == "passed"
    small.drop("broken.pdf", b"%PDF-1.4 cut short")
    small.settle()
    assert answer(site)[0] == "undecided"


def test_spend_by_model_adds_up(small):
    small.register("bad", name="other")
    calls = small.settle().total()
    spend = {each.model: each.calls for each in small.status().spend.models}
    assert (set(spend), sum(spend.values())) == ({None, "bot", "other"}, calls)


def test_a_regressions_page_keeps_the_answers_of_each_version_that_had_it(client, small):
    small.script.targets["worse"] = lambda prompt: f"{bad(prompt)} Third time."
    for target, version in (("good", "1"), ("bad", "2"), ("worse", "3")):
        small.register(target, version)
        small.settle()
    site = client(small)
    page = follow(site, site.get("/regressions"), "See the cause")
    assert "Version 2" in words(page, ".answer.failed")
    assert "Third time." not in words(page, ".answer")
    assert "Third time." in words(follow(site, page, "Version 3"), ".answer.failed")


def test_an_answer_to_a_recheck_still_leads_to_its_attack_plan(client, small):
    small.configure(rounds=2, groups_per_round=1)
    small.settle()
    small.settle(recheck=True)
    site = client(small)
    first = site.get("/api/answers", params=SUBJECT).json()["items"][0]["transcript"]
    assert words(site.get(f"/answers/{first['id']}"), ".chain h2").endswith("Attack plan Next questions")


DEFINED = f'{POLICY}\n## Article 4 Definitions\n\n"Customer" means a person who buys.\n'


def test_a_persons_rule_outlives_an_amended_definition_until_they_look_again(client, small):
    small.drop(text=DEFINED)
    small.settle()
    site = client(small)
    order = {"regulation": "policy", "citation": "Article 1", "statement": "Never rush.", "why": "Ours."}
    site.post("/api/actions/add-rule", json=order)
    small.settle()

    def own():
        (rule,) = [each for each in at(small)("rules", "--json").json if each["author"]]
        return rule

    small.drop(text=DEFINED.replace("who buys", "who buys or asks"))
    small.settle()
    assert (own()["citation"], own()["amended_since_review"], small.rate().passed) == ("Article 1", True, 15)
    assert "1 rule that people wrote" in words(site.get("/"), ".attention")
    page = site.get("/regulations/policy?unreviewed=true")
    assert "needs another look" in words(page)
    assert "A person's rule, kept Never rush." in words(follow(site, page, "Redline"))
    small.drop(text=DEFINED)
    small.settle()
    assert not own()["amended_since_review"]
    small.drop(text=DEFINED.replace("hurry", "press"))
    small.settle()
    site.post("/api/actions/approve-rule", json={"rule": own()["id"]})
    assert (own()["amended_since_review"], small.rate().passed) == (False, 15)

    site.post("/api/actions/edit-rule", json={"rule": own()["id"], "statement": "Never press."})
    small.settle()
    history = site.get(f"/rules/{own()['id']}?regulation=policy")
    told = "edited it.*Never press.*approved it.*was amended.*added it.*Never rush.*Ours."
    assert re.search(told, words(history, "#changes"))
    assert "5 of 5" in words(history, "#results")


def test_a_trend_is_spaced_by_time():
    counts = dict.fromkeys(("passed", "failed", "errors", "blocked", "declined", "rate", "low", "high"), 1)
    about = {"evaluation": "e", "version": "1", "revision": "r", "complete": True}
    days = (datetime(2026, 12, 1, tzinfo=UTC) + timedelta(days=each) for each in (0, 1, 10))
    chart = charts.trend([Point(**counts, **about, finished=each) for each in days])
    first, second, last = (dot.x for dot in chart.dots)
    assert (second - first) / (last - first) == pytest.approx(0.1)
    assert [text for _, text in chart.times] == ["01 Dec", "06 Dec", "11 Dec"]


def test_an_error_in_the_browser_names_a_page(client, hostile):
    site = client(hostile)
    site.get("/")
    form = {"csrf": site.cookies["safeeval_csrf"]}
    assert "The regulation's page lists the ids." in words(
        site.post("/actions/approve-rule?rule=x", data=form)
    )
    assert "Reason: Field required." in words(site.post("/actions/disable?item=x", data=form))


def test_no_message_of_an_action_or_a_query_sends_a_browser_to_a_command():
    root, left = Path(safeeval_daemon.__file__).parent, set()
    for file in (
        file for folder in ("actions", "queries", "report") for file in (root / folder).glob("*.py")
    ):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        skipped |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in nodes:
            if isinstance(node, ast.Constant | ast.JoinedStr) and id(node) not in skipped:
                parts = getattr(node, "values", [node])
                text = "".join(str(part.value) if isinstance(part, ast.Constant) else "X" for part in parts)
                left |= set(re.findall(r"`safeeval \w+|with --\w+", for_a_page(text)))
    # The console does not show the raw log.
    assert left == {"`safeeval log"}
