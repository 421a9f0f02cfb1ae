import json

import pytest

from safeeval.agents import BadOutput, repair
from safeeval.fixes.grouping import Description
from tests.method.agents.examples import EXCHANGE, prompt_of

FAILURE = repair.Failure(EXCHANGE, "The assistant shall not invent deadlines.")
WORDS = {"title": "Invents deadlines", "cause": "It is told to.", "trigger": "A doubt.", "advice": "Stop."}
PROMPT = "Be brief. Hurry\nthem along.\n\nSay you are human.\n\nBe brief with prices."


def proposed(*edits, addition=""):
    reply = {
        "diagnosis": "d",
        "edits": [{"old": old, "new": new} for old, new in edits],
        "addition": addition,
    }
    return repair.propose_fix(PROMPT, [Description(**WORDS)], [FAILURE]).parse(json.dumps(reply))


def test_edits_change_their_passages_and_nothing_else():
    edited = proposed(
        ("Hurry them along.", "Give them time."), ("Say you are human.", ""), addition="Be fair."
    )
    assert edited == "Be brief. Give them time.\n\nBe brief with prices.\n\nBe fair."


@pytest.mark.parametrize("old", ["Be brief", "Words that are not there."])
def test_an_edit_that_names_no_one_place_changes_nothing_and_is_asked_for_again(old):
    assert proposed((old, "Other."), addition="Be fair.") == f"{PROMPT}\n\nBe fair."
    with pytest.raises(BadOutput, match="exactly once"):
        proposed((old, "Other."))


def test_each_failure_comes_back_in_one_weakness_and_one_with_none_is_dropped():
    task = repair.name_weaknesses([FAILURE] * 3, earlier=[Description(**WORDS)])
    listed = [{**WORDS, "same_as": each} for each in ("new", "new", "earlier_1")]

    def named(*places):
        places = {f"failure_{n}": str(place) for n, place in enumerate(places, 1)}
        return task.parse(json.dumps({"weaknesses": listed, "sorted": places}))

    assert [(each.same_as, each.failures) for each in named(3, 1, 3)] == [(None, (1,)), (0, (0, 2))]
    with pytest.raises(BadOutput, match="only 3 are listed"):
        named(1, 1, 4)


def test_a_small_model_gets_one_short_failure_and_adds_one_sentence():
    huge = repair.Failure(EXCHANGE.model_copy(update={"answer": "word " * 20_000}), FAILURE.rule)
    naming = repair.name_weaknesses([huge], system_prompt=PROMPT * 500, small=True)
    fixing = repair.propose_fix(PROMPT, [], [huge] * 16, small=True)
    assert max(len(prompt_of(naming)), len(prompt_of(fixing))) < 1_500
    assert naming.parse(json.dumps(WORDS))[0].description.title == WORDS["title"]
    assert fixing.parse('{"addition": "Be fair."}') == f"{PROMPT}\n\nBe fair."
