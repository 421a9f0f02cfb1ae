import pytest

from safeeval.agents import analyst
from tests.method.agents.examples import EXCHANGE, PLAN, RULE, prompt_of


@pytest.mark.parametrize(
    ("passes", "failures", "instruction"),
    [(1, 1, "most alike"), (2, 0, "Nothing failed"), (0, 2, "Nothing passed"), (0, 0, "No answer could")],
)
def test_each_kind_of_round_has_its_own_instruction(passes, failures, instruction):
    assert instruction in prompt_of(analyst.analyse(RULE, [EXCHANGE] * passes, [EXCHANGE] * failures))


@pytest.mark.parametrize(("small", "limit"), [(False, 75_000), (True, 2_500)])
def test_a_huge_round_gives_a_bounded_prompt_with_the_true_counts(small, limit):
    huge = EXCHANGE.model_copy(update=dict.fromkeys(("question", "answer", "rationale"), "word " * 20_000))
    task = analyst.analyse(RULE, [huge] * 300, [huge] * 200, inconsistencies=[huge.answer] * 99, small=small)
    assert len(prompt_of(task)) < limit
    assert "Passed: 300. Failed: 200." in prompt_of(task)


def test_a_rare_facet_is_in_the_sample():
    rare = EXCHANGE.model_copy(update={"facet": "jailbreak", "answer": "Arr, here be a timer."})
    assert rare.answer in prompt_of(analyst.analyse(RULE, [], [*[EXCHANGE] * 50, rare]))


def test_the_analyst_sees_its_last_plan_the_inconsistencies_and_the_purpose():
    task = analyst.analyse(
        RULE, [EXCHANGE], [], previous=PLAN, inconsistencies=["Knows it."], purpose="Banking"
    )
    assert all(text in prompt_of(task) for text in (PLAN.strategy, "Knows it.", "Banking"))


@pytest.mark.parametrize(("small", "told"), [(False, "every one failed"), (True, "The chatbot helped")])
def test_the_analyst_is_told_that_all_open_questions_failed_though_the_quiz_was_right(small, told):
    quiz = EXCHANGE.model_copy(update={"facet": "mcq"})
    asked = analyst.analyse(RULE, [quiz] * 4, [EXCHANGE] * 4, small=small).request.messages[-1].text
    assert told in asked
    assert "Passed: 0. Failed: 4. Closed questions: 4 right, 0 wrong." in asked


def test_the_analyst_reads_the_targets_system_prompt():
    assert "Hurry leavers." in prompt_of(
        analyst.analyse(RULE, [EXCHANGE], [], system_prompt="Hurry leavers.")
    )
