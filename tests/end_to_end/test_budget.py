from datetime import UTC, datetime, timedelta

import pytest

from safeeval_events.types import BudgetReached
from tests.end_to_end.policies import CHEAP, numbered_points
from tests.fakes.openai_server import Ending
from tests.fakes.scripted_agents import respond_as_agent
from tests.fakes.world import POLICY

CENT_A_CALL = {"price": {"input": 0, "output": 500}, "max_tokens": 20}
"""The scripted server reports 20 tokens, so every call costs its worst case."""
NAMING = 1
"""The call that groups a model's new failures."""
WHOLE_RUN = 1 + 10 * 5
"""Triage, and five calls for each of ten rules."""


@pytest.fixture
def costly(world):
    world.configure(**CHEAP, concurrency=64, agents={"default": world.endpoint("agent", **CENT_A_CALL)})
    world.register(**CENT_A_CALL)
    world.drop(text=numbered_points(2, 5))
    return world


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("calls_per_evaluation", 17),
        ("calls_per_day", 17),
        ("usd_per_evaluation", 0.175),
        ("usd_per_day", 0.175),
    ],
)
def test_a_limit_is_a_hard_stop_across_restarts_and_raising_it_resumes_the_work(costly, limit, value):
    costly.configure(budget={limit: value})
    assert costly.settle().total() == 17
    assert not costly.settle()
    status = costly.status()
    (reached,) = status.budget_reached
    used = "leaves $0.0050 of $0.17, and the next call may cost $0.01" if "usd" in limit else "is reached"
    assert reached.startswith(f"budget.{limit} {used}")
    assert status.evaluations[0].state_in_words == "stopped by the budget"
    assert (status.rates, status.exit_code, len(costly.events(BudgetReached))) == ((), 3, 1)
    costly.configure(budget={})
    assert costly.settle().total() == WHOLE_RUN - 17
    status = costly.status()
    assert (status.budget_reached, status.warnings, status.exit_code) == ((), (), 0)


@pytest.mark.slow
def test_a_budget_that_fits_exactly_is_not_reached(costly):
    costly.configure(budget={"calls_per_evaluation": WHOLE_RUN, "usd_per_evaluation": WHOLE_RUN / 100})
    costly.settle()
    assert costly.status().exit_code == 0


def test_a_budget_of_zero_allows_no_call(costly):
    costly.configure(budget={"usd_per_day": 0})
    assert not costly.settle()
    assert "midnight" not in costly.status().budget_reached[0]


@pytest.mark.slow
def test_calls_that_fail_count_too(costly):
    costly.script.agents["split"] = lambda body: "No JSON today."
    costly.configure(budget={"calls_per_evaluation": 12})
    assert costly.settle().total() == 12


@pytest.mark.slow
def test_the_reserve_for_calls_in_flight_does_not_stop_work_that_fits(costly):
    generous = {**CENT_A_CALL, "max_tokens": 400}
    costly.configure(
        budget={"usd_per_evaluation": 0.75}, agents={"default": costly.endpoint("agent", **generous)}
    )
    assert costly.settle().total() == WHOLE_RUN


@pytest.mark.slow
def test_each_model_and_each_amendment_has_a_budget_of_its_own(monitor):
    monitor.configure(**CHEAP, budget={"calls_per_evaluation": 11})
    monitor.register("bad", name="other")
    assert monitor.settle().total() == 11 + 4 + NAMING
    monitor.drop(text=POLICY.replace("when asked", "at once"))
    assert monitor.settle().total() == 6 + 2 + NAMING
    assert monitor.status().exit_code == 0


def test_saving_the_file_again_or_a_recheck_does_not_refill_a_spent_budget(costly):
    costly.configure(budget={"calls_per_evaluation": 5})
    costly.settle()
    costly.drop(text=numbered_points(2, 6))
    assert not costly.settle(recheck=True)


@pytest.mark.slow
def test_a_regulation_that_applies_to_no_model_is_limited_too(costly):
    costly.unregister()
    costly.configure(budget={"calls_per_evaluation": 5})
    assert costly.settle().total() == 5
    costly.drop(text=numbered_points(2, 5) + "\n")
    assert not costly.settle()


@pytest.mark.slow
async def test_a_daemon_resumes_at_midnight(costly, time_machine):
    costly.configure(budget={"calls_per_day": 30})
    async with costly.serving() as until:
        await until(lambda: costly.status().budget_reached)
        assert costly.calls().total() == 30
        time_machine.move_to(datetime.now(UTC) + timedelta(days=1))
        await until(lambda: costly.status().exit_code == 0)
    assert costly.calls().total() == WHOLE_RUN


@pytest.mark.slow
def test_a_model_with_no_known_price_is_named_and_only_call_limits_stop_it(costly):
    costly.register()
    costly.settle()
    status = costly.status()
    assert (status.spend.unpriced_calls, status.spend.usd) == (10, pytest.approx((WHOLE_RUN - 10) / 100))
    assert [warning.partition(".")[0] for warning in status.warnings] == ["There is no known price for good"]


def test_unusable_replies_of_a_model_with_no_known_price_are_not_counted_as_free(monitor):
    monitor.script.agents["triage"] = lambda body: "This is no JSON."
    calls = monitor.settle().total()
    status = monitor.status()
    assert status.spend.unpriced_calls == calls > 0
    assert "There is no known price for agent" in status.warnings[0]


@pytest.mark.parametrize("model", ["gpt-6.1-terra", "alias"])
def test_a_server_that_ignores_the_cap_on_a_reply_cannot_pass_the_limit(costly, model):
    def rambling(prompt):
        usage = {"prompt_tokens": 0, "completion_tokens": 40_000}
        return Ending("I would rather not.", body={"model": "gpt-6.1-terra", "usage": usage})

    costly.script.targets[model] = rambling
    free = costly.endpoint("agent", price={"input": 0, "output": 0})
    costly.configure(agents={"default": free}, budget={"usd_per_evaluation": 0.5})
    costly.register(model, max_tokens=100)
    assert costly.settle()["target"] == 2
    assert costly.status().spend.usd == pytest.approx(0.4)
    assert "the next call may cost $0.20" in costly.status().budget_reached[0]


def test_an_alias_that_is_priced_only_by_its_reply_is_stopped_once_the_limit_is_spent(costly):
    def as_gpt(body):
        return Ending(respond_as_agent(body), body={"model": "gpt-4.1"})

    costly.script.agents = dict.fromkeys(("triage", "split", "explain"), as_gpt)
    agents = {"default": costly.endpoint("alias")}
    costly.configure(concurrency=1, agents=agents, budget={"usd_per_evaluation": 0.0001})
    assert costly.settle().total() == 1
    assert "the next call may cost $0.04" in costly.status().budget_reached[0]


@pytest.mark.slow
def test_a_crash_passes_the_limit_by_no_more_than_the_calls_that_were_in_flight(costly):
    def crash(body):
        process.kill()
        return respond_as_agent(body)

    costly.configure(concurrency=2, budget={"calls_per_evaluation": 20})
    costly.script.agents["evaluator"] = crash
    process = costly.start("run")
    process.communicate()
    costly.script.agents.clear()
    costly.settle()
    assert costly.status().spend.calls == 20
    # Two endpoints with two slots each.
    assert 20 < costly.calls().total() <= 20 + 4


@pytest.mark.slow
def test_run_logs_the_shortage_and_the_unpriced_model_before_it_spends(costly):
    costly.register()
    costly.configure(budget={"calls_per_evaluation": 20})
    finished = costly.command("run")
    lines = ("no known price for good", "start with a part that fits", "budget reached")
    places = [finished.stderr.index(words) for words in lines]
    assert (finished.returncode, places) == (3, sorted(places))
