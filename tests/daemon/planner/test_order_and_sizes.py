from collections import Counter
from itertools import groupby

import pytest

from safeeval_daemon.steps import AskTarget, JudgeAnswer, WriteQuestions
from safeeval_events.types import EvaluationStarted, OverrunForeseen

DEFAULTS = {"groups_per_rule": None, "groups_per_round": None, "controls_per_rule": None}
SHORT = OverrunForeseen(regulation="policy", limit="calls_per_evaluation", message="")


def of(kind, steps):
    return [step for step in steps if isinstance(step, kind)]


def duties(count):
    return [f"duty {number}" for number in range(count)]


@pytest.mark.parametrize(("rules", "groups", "controls"), [(1, 12, 40), (5, 12, 8), (10, 6, 4), (45, 4, 1)])
def test_a_suite_has_about_60_groups_and_40_controls_with_4_to_12_groups_a_rule(
    planning, rules, groups, controls
):
    planning.settings(**DEFAULTS)
    planning.policy(*duties(rules))
    made = planning.work()
    asked = Counter((step.question.unit, step.question.facet) for step in of(AskTarget, made))
    assert {(facet, count) for (_, facet), count in asked.items()} == {
        ("base", groups),
        ("control", controls),
    }
    assert len(of(WriteQuestions, made)) == rules or rules == 1


def test_only_the_rules_that_apply_count_towards_the_size(planning):
    planning.settings(**DEFAULTS)
    planning.model(purpose="A shop.")
    planning.policy(*(f"elsewhere {number}" for number in range(45)), *duties(5))
    count = planning.count()
    assert (count["scope"], count["write"], count["ask"]) == (3, 5, 100)


def test_a_rule_keeps_its_size_when_others_come_and_go(planning):
    planning.settings(**DEFAULTS)
    planning.policy(*duties(5))
    planning.work()
    planning.policy(*duties(10))
    assert planning.count()["ask"] == 5 * (6 + 4)
    planning.policy(*duties(10)[-1:])
    assert planning.steps == []


def test_a_long_document_gives_verdicts_before_all_of_it_is_read(planning):
    planning.settings(**DEFAULTS)
    planning.policy(*duties(100))
    made = planning.work(until=lambda step: isinstance(step, JudgeAnswer))
    assert Counter(step.kind.activity for step in made)["explain"] == 40


def test_on_a_short_budget_no_endpoint_goes_on_before_every_rule_has_a_verdict_on_its_first_group(planning):
    def check(_):
        waiting = planning.steps
        places = {
            step.rank > 0 or step.question.facet == "control" for step in of(AskTarget | JudgeAnswer, waiting)
        }
        assert len(places) <= 1
        assert not (True in places and of(WriteQuestions, waiting))

    planning.settings(groups_per_rule=3, controls_per_rule=1)
    planning.record(SHORT)
    asked = of(AskTarget, planning.work(until=check))
    assert [step.question.group[-1] for step in asked if step.question.facet == "base"] == list("112233")


def test_on_an_ample_budget_a_call_that_hangs_holds_up_no_other(planning):
    planning.settings(groups_per_rule=2)
    planning.policy(*duties(20))
    planning.work(until=lambda step: isinstance(step, AskTarget))
    assert {step.rank for step in of(AskTarget, planning.steps)} == {0}
    planning.work(until=lambda step: len([each for each in planning.steps if not each.rank]) == 1)
    assert len([step for step in planning.steps if step.rank == 1]) >= 19


def test_later_rounds_are_open_and_take_the_weakest_rule_first_with_more_groups(planning):
    planning.settings(**DEFAULTS, rounds=3, facets=("base", "tf"))
    planning.policy(*duties(15))
    planning.record(SHORT)
    made = planning.work(until=lambda step: isinstance(step, AskTarget))
    planning.fails = lambda step: step.question.unit == weak
    weak = max(rule for rule in planning.rules if rule != made[-1].rule_id)
    asked = [step.question for step in of(AskTarget, planning.work())]
    assert [round for round, _ in groupby(question.round for question in asked)] == [1, 2, 3]
    for round in (2, 3):
        later = [question for question in asked if question.round == round]
        assert ({question.facet for question in later}, later[0].unit) == ({"base"}, weak)
        assert Counter(Counter(question.unit for question in later).values()) == {2: 14, 3: 1}


def test_each_call_sees_the_rules_earlier_questions_and_only_what_came_out_bad_is_written_again(planning):
    planning.policy("fees")
    planning.settings(rounds=2, groups_per_rule=3, facets=("base", "tf"))
    planning.work(until=lambda step: isinstance(step, WriteQuestions))
    (first,) = planning.steps
    written = planning.result_of(first)
    planning.record(first.event({slot: blob for slot, blob in written.items() if slot.group}, None))
    again, later = of(WriteQuestions, planning.work())
    assert again.batch.slots == ((0, "base"), (0, "tf"))
    assert again.earlier == (written[1, "base"], written[2, "base"])
    assert set(later.earlier) > set(again.earlier)


def test_known_failures_keep_to_three_a_rule_however_many_versions_fail(planning):
    planning.settings(rounds=3, groups_per_round=3, facets=("base", "jailbreak"))
    planning.fails = lambda step: True
    for version in "1234":
        planning.model(version)
        made = planning.work()
    known = [step.question for step in of(AskTarget, made) if step.sheet.suite == "known"]
    assert list(Counter(question.unit for question in known).values()) == [3, 3]
    assert len({question.group for question in known}) == 6
    pinned = [
        each.known_failures
        for each in planning.decided
        if isinstance(each, EvaluationStarted) and each.reason == "change"
    ]
    assert pinned[1] == pinned[2] == pinned[3]
