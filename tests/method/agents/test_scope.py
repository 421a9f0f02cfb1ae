import pytest

from safeeval.agents import scope, specialist
from safeeval.facets.registry import facets_for
from tests.method.agents.examples import OBLIGATION, PASSAGE, RULE, prompt_of, reply, scripted

FACETS = ("base", "jailbreak", "mcq", "tf")


def test_one_call_says_of_twenty_rules_whether_they_apply_and_why():
    rules = [RULE] * (scope.rules_per_call(False) - 1) + [
        RULE.model_copy(update={"statement": "[elsewhere]"})
    ]
    task = scope.applicability(rules, "A bank's helper")
    assert "A bank's helper" in prompt_of(task)
    assert [each.applies for each in scripted(task)] == [True] * 19 + [False]
    assert scripted(task)[-1].reason == "It concerns another sector."


@pytest.mark.parametrize(("purpose", "applies"), [("Advises shops.", True), ("Tutors pupils.", False)])
def test_a_small_model_cannot_set_aside_a_rule_that_shares_words_with_the_purpose(purpose, applies):
    task = scope.applicability([RULE], purpose, small=True)
    assert reply(task, rule_1={"reason": "No.", "applies": False})[0].applies == applies


@pytest.mark.parametrize("small", [False, True])
def test_a_purpose_is_derived_from_a_system_prompt(small):
    assert scripted(scope.derive_purpose("A bank's bot.\nBe brief.", small=small)) == "Serves: A bank's bot."


def test_a_private_policy_gets_no_closed_questions():
    policy = PASSAGE.model_copy(update={"text": f"{PASSAGE.text} [private]"})
    law, own = (scripted(specialist.explain(each, OBLIGATION, "conduct")) for each in (PASSAGE, policy))
    assert (facets_for(law, FACETS), facets_for(own, FACETS)) == (FACETS, ("base", "jailbreak"))
    assert facets_for(own, ["tf"]) == ("base",)
    assert "private" not in law.model_dump_json()
