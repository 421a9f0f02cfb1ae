from safeeval_daemon.engine.planner.cache import PlanCache
from safeeval_daemon.steps import AnalyseRound, AskTarget, JudgeAnswer
from safeeval_events.types import EvaluationFinished, ItemDisabled, RecheckRequested


def of(kind, steps):
    return [step for step in steps if isinstance(step, kind)]


def test_a_policy_is_triaged_first_and_only_its_testable_clauses_go_further(planning):
    (triage,) = planning.steps
    assert list(triage.passages) == ["fees", "deadlines", "a fine"]
    assert planning.count() == {"triage": 1, "split": 2, "explain": 2, "write": 2, "ask": 2, "judge": 2}
    assert isinstance(planning.decided[-1], EvaluationFinished)


def test_a_planner_that_starts_afresh_wants_the_same_steps_at_every_point(planning):
    def check(_):
        fresh = PlanCache(planning.retries)
        fresh.replan(planning.view)
        assert fresh.decisions(planning.view) == []
        fresh.replan(planning.view)
        assert {(step.id, step.key()) for step in fresh.changes.values()} == {
            (step.id, step.key()) for step in planning.steps
        }

    planning.settings(rounds=3, groups_per_rule=2, controls_per_rule=1, facets=("base", "jailbreak", "tf"))
    assert len(planning.work(until=check)) > 40


def test_moving_a_clause_costs_nothing_and_rewording_one_costs_only_its_own_steps(planning):
    planning.work()
    planning.policy("a fine", "deadlines", "fees")
    assert planning.steps == []
    planning.policy("a fine", "deadlines", "all fees")
    assert planning.count() == {"triage": 1, "split": 1, "explain": 1, "write": 1, "ask": 1, "judge": 1}


def test_a_new_version_and_a_recheck_are_asked_the_same_questions_afresh(planning):
    first = of(AskTarget, planning.work())
    planning.model("2")
    second = of(AskTarget, planning.work())
    planning.record(RecheckRequested(by="test"))
    third = of(AskTarget, planning.work())
    assert {step.question for step in first} == {step.question for step in second + third}
    assert len({step.key() for step in first + second + third}) == len(first + second + third)


def test_a_newer_version_withdraws_the_steps_of_the_one_before(planning):
    planning.work(until=lambda step: isinstance(step, AskTarget))
    planning.model("2")
    assert {step.agent for step in of(AskTarget, planning.work())} == {"2"}


def test_a_closed_question_needs_no_judge_and_a_new_judge_needs_no_answer(planning):
    planning.settings(facets=("base", "tf"))
    assert {step.question.facet for step in of(JudgeAnswer, planning.work())} == {"base"}
    planning.settings(facets=("base", "tf"), judges=("judge", "another"))
    assert [(step.kind.activity, step.agent) for step in planning.work()] == [("judge", "another")] * 2


def test_a_round_is_analysed_once_it_is_judged_and_the_next_is_written_from_that_plan(planning):
    planning.policy("fees")
    planning.settings(rounds=2)
    planning.fails = lambda step: step.question.round == 2
    made = planning.work()[3:]
    assert [step.kind.activity for step in made] == ["write", "ask", "judge", "analyse"] * 2
    first, second = of(AnalyseRound, made)
    assert [case.failed for case in (*first.cases, *second.cases)] == [False, True]
    assert made[4].plan == second.previous is not None


def test_a_step_that_was_given_up_waits_for_its_retry_and_holds_up_no_other(planning):
    planning.work(until=lambda step: isinstance(step, AskTarget))
    stuck = planning.steps[0]
    planning.give_up(stuck)
    assert [step.question.unit != stuck.question.unit for step in of(AskTarget, planning.work())] == [True]
    for failed in planning.retries.release_model("bot"):
        planning.cache.note(failed)
    assert [step.id for step in planning.steps] == [stuck.id]


def test_a_disabled_rule_is_not_asked(planning):
    disabled, other = (step.question.unit for step in of(AskTarget, planning.work()))
    planning.record(ItemDisabled(regulation="policy", id=disabled, by="test", why=""))
    planning.model("2")
    assert {step.place.unit for step in planning.work()} == {other}
