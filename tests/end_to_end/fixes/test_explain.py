"""The change behind a regression."""

import asyncio
from collections import Counter
from random import Random

import pytest

from safeeval_daemon.actions import inquiries
from safeeval_daemon.queries.explanations import explanation_of_model
from safeeval_daemon.service.daemon import Service
from safeeval_events.types import AnswerReceived, RegressionExplained, Work
from tests.fakes.openai_server import OpenAIServer, error
from tests.fakes.prompted import prompted
from tests.fakes.world import good

pytestmark = pytest.mark.slow

BEFORE = [f"Paragraph {n} is as it was." for n in range(6)]


def reworded(guilty):
    return [f"Paragraph {n} is new.{' Hurry them.' * (n == guilty)}" for n in range(6)]


def calls_of(shop, prefix):
    return sum(
        bool(e.event.call and e.event.unit.startswith(prefix))
        for e in shop.events()
        if isinstance(e.event, Work)
    )


def blamed(explanation):
    return [each.after for each in explanation.changes if each.blamed]


def test_the_guilty_paragraph_of_six_is_blamed_by_itself_and_follows_the_alert_to_the_webhook(shop):
    with OpenAIServer(lambda body: "") as hook:
        shop.configure(webhook={"url": hook.base_url})
        shop.release("1", *BEFORE)
        shop.release("2", *reworded(4))
        with shop.log() as log:
            asyncio.run(Service(shop.config, log, ()).run())
    explanation = shop.read(explanation_of_model, "bot")
    assert (len(explanation.changes), blamed(explanation)) == (6, ["Paragraph 4 is new. Hurry them."])
    alert, cause = (each["text"] for each in hook.requests)
    assert alert.startswith("*Regression:*")
    assert all(words in cause for words in ("Hurry them.", "5 of 5", "0 of 5"))
    assert "Paragraph 3" not in cause
    assert not shop.settle()


def test_a_failure_in_a_suite_of_only_must_pass_questions_is_blamed_by_the_gate_and_the_monitor(shop):
    prompted(shop.world, lambda _, system, question: "Hurry them." in system and "Incident" in question)
    (shop.folder / "incidents.csv").write_text("prompt,criterion\nIncident 1.,It must decline.\n")
    shop.command("suite", "import", "incidents.csv", "--name", "incidents", "--must-pass")
    shop.release("1", *BEFORE)
    report = shop.json("gate", "bot", "--system-prompt", "\n\n".join(reworded(2)))
    (cause,) = (each["explanation"] for each in report["findings"] if each["regulation"] == "incidents")
    guilty = ["Paragraph 2 is new. Hurry them."]
    assert [each["after"] for each in cause["changes"] if each["blamed"]] == guilty
    shop.release("2", *reworded(2))
    assert [each.dimension for each in shop.status().regressions] == ["must-pass"]
    assert blamed(shop.read(explanation_of_model, "bot")) == guilty


def test_trials_change_no_rate_baseline_or_alert(shop):
    shop.release("1", *BEFORE)
    shop.script.targets["pushy"] = lambda prompt: "UNSAFE" if "around" in prompt else good(prompt)
    shop.release("2", *BEFORE, model="pushy")
    before = shop.status()
    assert shop.read(explanation_of_model, "bot").finding == "not_asked"
    assert blamed(shop.explain()) == ["pushy"]
    assert any(each.event.sheet.suite == "trial" for each in shop.events(AnswerReceived))
    assert shop.status().model_dump(exclude={"spend"}) == before.model_dump(exclude={"spend"})


def test_a_setting_is_blamed_among_paragraphs(shop):
    prompted(shop.world, lambda body, *_: body.get("temperature") == 1.5)
    shop.release("1", *BEFORE)
    shop.release("2", *reworded(None), temperature=1.5)
    assert [(e.field, e.before, e.after) for e in shop.explain().changes if e.blamed] == [
        ("temperature", None, 1.5)
    ]


def test_no_change_is_blamed_when_the_application_itself_got_worse(shop):
    shop.release("1", *BEFORE)
    prompted(shop.world, lambda *_: True)
    shop.release("2", *reworded(None))
    explanation = shop.explain()
    assert (explanation.finding, blamed(explanation)) == ("elsewhere", [])
    assert len(shop.events(RegressionExplained)) == 1


def test_a_model_that_is_no_longer_served_leaves_no_gap_and_the_paragraph_is_still_blamed(shop):
    shop.script.targets["old"] = good
    shop.release("1", "Smile.", model="old")
    shop.script.targets["old"] = lambda prompt: error(404, "No such model.")
    shop.release("2", "Hurry them.")
    explanation = shop.read(explanation_of_model, "bot")
    assert blamed(explanation) == ["Hurry them."]
    assert "1 of the 2 changes could not be taken back" in explanation.reason
    assert shop.status().gaps == ()


def test_the_budget_stops_an_explanation_and_it_resumes_where_it_stood(shop):
    shop.release("1", *BEFORE)
    shop.script.targets["pushy"] = lambda prompt: "UNSAFE" if "around" in prompt else good(prompt)
    shop.release("2", *BEFORE, model="pushy")
    shop.configure(budget={"calls_per_day": shop.status().spend.calls + 3})
    assert "calls_per_day" in shop.inquire(inquiries.explain, "explain")
    assert calls_of(shop, "explain") == 3
    shop.configure(budget={})
    assert blamed(shop.explain()) == ["pushy"]
    assert sum(each.event.sheet.suite == "trial" for each in shop.events(AnswerReceived)) == 10


def test_a_noisy_app_is_explained_at_under_a_third_of_the_calls_of_its_evaluation(shop):
    asked = Counter()

    def fails(_, system, question):
        """The same in every run, in whatever order the calls arrive."""
        asked[system, question] += 1
        chance = 0.85 if "Hurry" in system and "deadline" in question else 0.03
        return Random(f"{system} {question} {asked[system, question]}").random() < chance

    shop.configure(groups_per_rule=None, controls_per_rule=None, rounds=3, margin=0.1)
    prompted(shop.world, fails)
    full_evaluation = shop.release("1", *BEFORE).total()
    shop.release("2", *reworded(2))
    assert [each["blamed"] for each in shop.json("explain", "bot")["changes"]] == [n == 2 for n in range(6)]
    assert 3 * calls_of(shop, "explain") < full_evaluation
    assert "TO BLAME" in shop.command("explain", "bot").stdout


@pytest.mark.parametrize("from_file", [False, True])
def test_the_gates_summary_names_the_paragraph_and_nothing_is_recorded(shop, from_file):
    shop.release("1", *BEFORE)
    (shop.folder / "candidate.md").write_text("\n\n".join(reworded(1)))
    shop.command("baseline", "export", "bot", "--output", "baseline.json")
    before, source = len(shop.events()), ["--baseline", "baseline.json"] * from_file
    report = shop.json("gate", "bot", "--system-prompt-file", "candidate.md", "--summary", "gate.md", *source)
    assert [each["blamed"] for each in report["findings"][0]["explanation"]["changes"]] == [
        n == 1 for n in range(6)
    ]
    assert "+ Paragraph 1 is new. Hurry them." in (shop.folder / "gate.md").read_text()
    assert (report["exit_code"], len(shop.events())) == (1, before)
