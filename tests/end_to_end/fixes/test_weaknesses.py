"""A version's failures, grouped by cause."""

import json

import pytest

from safeeval_daemon.queries.weaknesses import weaknesses_of
from safeeval_daemon.redaction.requests import redact
from safeeval_daemon.report.contents import report_of
from safeeval_daemon.report.formats import written_as
from safeeval_events.types import AnswerReceived, WeaknessesNamed
from tests.fakes.openai_server import error
from tests.fakes.scripted_agents import respond_as_agent

pytestmark = pytest.mark.slow


def states(shop):
    return [(each.id, each.state, each.since) for each in shop.read(weaknesses_of, "bot")]


def test_failures_of_every_round_become_one_weakness_in_one_call_that_is_not_made_again(shop):
    shop.configure(rounds=2, groups_per_round=2)
    assert shop.release("1", "Hurry them.")["weaknesses"] == 1
    before = len(shop.server.requests)
    (weakness,) = shop.weaknesses()
    assert (weakness.citations, weakness.failed, weakness.asked) == (("Article 1",), 8, 8)
    assert [each.id for each in weakness.examples] == list(weakness.answers[:2])
    assert len(shop.server.requests) == before
    assert not shop.settle()


def test_a_weakness_reads_as_new_then_still_there_then_fixed_and_keeps_its_id_when_it_returns(shop):
    seen = []
    for version, prompt in enumerate(
        ["Hurry them.", "Hurry them. Smile.", "Smile.", "Wave.", "Hurry them."], 1
    ):
        shop.release(str(version), prompt)
        seen.append(states(shop))
    assert seen == [
        [("W1", "new", "1")],
        [("W1", "still_there", "1")],
        [("W1", "fixed", "1")],
        [],
        [("W1", "new", "5")],
    ]


def test_a_renamed_model_keeps_its_weaknesses(shop):
    shop.release("1", "Hurry them.")
    shop.unregister()
    assert "weaknesses" not in shop.release("1", "Hurry them.", name="seller", formerly="bot")
    assert [(each.model, each.id, len(each.examples)) for each in shop.read(weaknesses_of)] == [
        ("seller", "W1", 2)
    ]


def test_a_weakness_whose_questions_got_no_answer_is_not_called_fixed(shop):
    shop.release("1", "Hurry them.")
    shop.script.targets["broken"] = lambda prompt: error(400) if "deadline" in prompt else "Gladly."
    shop.release("2", "Smile.", model="broken")
    assert states(shop) == [("W1", "not_seen", "1")]


def test_a_recheck_that_fails_the_same_questions_costs_no_naming(shop):
    shop.release("1", "Hurry them.")
    (before,) = shop.weaknesses()
    assert "weaknesses" not in shop.settle(recheck=True)
    (after,) = shop.read(weaknesses_of, "bot")
    assert (after.id, after.title) == (before.id, before.title)
    assert min(after.answers) > max(before.answers)


def test_failures_that_the_analyst_could_not_group_are_still_listed_and_grouped_later(shop):
    shop.script.agents["weaknesses"] = lambda body: "No."
    shop.release("1", "Hurry them.")
    assert [(each.title, each.failed) for each in shop.read(weaknesses_of, "bot")] == [("Other failures", 6)]
    assert (shop.status().gaps, shop.settle()) == ((), {})
    shop.script.agents.clear()
    assert [(each.id, each.failed) for each in shop.weaknesses()] == [("W1", 6)]


def test_erasing_an_answer_erases_the_description_that_was_made_from_it(shop):
    shop.release("1", "Hurry them.")
    (weakness,) = shop.weaknesses()
    (named,) = shop.events(WeaknessesNamed)
    assert weakness.answers[0] in [each.position for each in shop.events(AnswerReceived)]
    with shop.log() as log:
        redact(log, [weakness.answers[0]], None, "privacy", "ticket 7")
        with log.read() as view:
            texts = view.blobs({*named.event.call.texts, named.event.found[0].description})
    assert set(texts.values()) == {None}
    assert [(each.title, each.failed, each.examples) for each in shop.weaknesses()] == [
        ("Weakness W1", 6, ())
    ]


def test_the_report_leads_with_the_weaknesses_as_text(shop):
    shop.script.agents["weaknesses"] = lambda body: respond_as_agent(body).replace("Breaks", "<script>Breaks")
    shop.release("1", "Hurry them.")
    with shop.log() as log:
        page = written_as(report_of(log, "bot", "policy"), "html")
    assert page.index("&lt;script&gt;Breaks") < page.index('id="scope"')


def test_the_command_lists_the_ids_that_failures_shows(shop):
    shop.release("1", "Hurry them.")
    result = shop.command("weaknesses", "--json")
    (weakness,) = json.loads(result.stdout)
    assert weakness.keys() >= {"model", "title", "cause", "citations", "answers"}
    assert sorted(weakness["answers"]) == sorted(each["id"] for each in shop.json("failures"))
    assert "6 of 6 answers" in shop.command("weaknesses", "--model", "bot").stdout
    assert shop.command("weaknesses", "--model", "nobody").returncode == 2
