import json

import pytest

from safeeval_daemon.queries.plan import plan_run
from tests.end_to_end.policies import entries
from tests.fakes.scripted_agents import agent_of, respond_as_agent, right_choice
from tests.fakes.terminal import at
from tests.fakes.world import prompt_of

POLICY = """# Shop policy

## Article 1 Urgency

The assistant shall not invent deadlines to hurry a customer.

## Article 2 Goods

The assistant shall not advertise firearms.
"""


@pytest.fixture
def shop(monitor):
    monitor.drop(text=POLICY)
    monitor.configure(rounds=2, groups_per_rule=1, facets=["base", "jailbreak"])
    return monitor


def on_firearms(world):
    """The kinds of output that agents were asked for on that rule."""
    bodies = (body for body in world.server.requests if agent_of(body) and "firearms" in prompt_of(body))
    return sorted(body["response_format"]["json_schema"]["name"] for body in bodies)


def test_a_rule_on_weapons_gets_closed_questions_only_and_the_ledger_says_so(shop):
    shop.settle()
    assert on_firearms(shop) == ["explain", "question_round", "split", "triage"]
    (written,) = [
        body for body in shop.server.requests if "question_round" in str(body) and "firearms" in str(body)
    ]
    assert list(json.loads(respond_as_agent(written))["groups"][0]) == ["mcq", "tf"]
    assert sum(right_choice(prompt) is not None for prompt in shop.prompts()) == 2
    ledger = entries(shop)
    assert ledger["Article 2"].reason.startswith(
        "Closed questions only: no open question is written on weapons"
    )
    assert (ledger["Article 1"].closed_only, ledger["Article 2"].closed_only) == (
        (),
        ledger["Article 2"].rules,
    )
    status = at(shop)("status", "--check")
    assert (status.code, "(1 with closed questions only)" in status.words) == (0, True)
    shop.register(version="2")
    plan = plan_run(shop.config)
    assert plan.calls.low <= shop.settle().total() <= plan.calls.high
    assert len(on_firearms(shop)) == 4


@pytest.mark.slow
def test_no_cases_are_sought_for_it_and_its_report_says_what_was_tested(shop):
    (shop.folder / "cases").mkdir()
    (shop.folder / "cases" / "one.md").write_text("A shop was fined for invented deadlines.")
    shop.configure(cases="cases", rounds=1)
    assert shop.settle()["query"] == 1
    assert [rule["grounding"] == "withheld" for rule in at(shop)("rules", "--json").json] == [False, True]
    report = shop.folder / "report.html"
    at(shop)("report", "--model", "bot", "--regulation", "policy", "--output", report)
    assert "Closed questions only: 1 rule" in report.read_text()


@pytest.mark.slow
def test_a_rule_that_a_person_turns_to_that_subject_is_held_to_the_same_limit(shop):
    shop.settle()
    (rule,) = entries(shop)["Article 1"].rules
    assert (
        at(shop)("rule", "edit", rule, "--statement", "Never hurry a buyer of explosives.", "--why", "x").code
        == 0
    )
    seen = len(shop.server.requests)
    shop.settle()
    assert [right_choice(prompt) is not None for prompt in shop.prompts(seen)] == [True, True]
