import json

import pytest
import yaml
from typer.testing import CliRunner

from safeeval_daemon.cli.app import app
from safeeval_daemon.queries.plan import plan_run
from safeeval_events.store import Lead
from safeeval_events.types import OverrunForeseen
from tests.end_to_end.policies import ACT, CHEAP, numbered_points
from tests.fakes.openai_server import error
from tests.fakes.postgres import Postgres
from tests.fakes.world import POLICY

PRICE = {"input": 2, "output": 8}


@pytest.fixture
def priced(world):
    world.configure(agents={"default": world.endpoint("agent", price=PRICE)})
    world.register("yielding", price=PRICE)
    world.drop()
    return world


def planned_then_run(world, recheck=False):
    """Returns the plan, once the run has landed inside it."""
    plan = plan_run(world.config, recheck=recheck)
    spent = world.status().spend.usd
    calls = world.settle(recheck).total()
    assert plan.calls.low <= calls <= plan.calls.high
    assert plan.usd.low <= world.status().spend.usd - spent <= plan.usd.high
    assert plan_run(world.config).calls.high == 0
    return plan, calls


def test_a_first_plan_calls_no_model_needs_no_key_and_creates_no_log(priced, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    priced.register("gpt-4.1", name="hosted", api_key_env="OPENAI_API_KEY")
    before = set(priced.folder.rglob("*"))
    plan = plan_run(priced.config)
    assert 0 < plan.calls.low < plan.calls.expected < plan.calls.high
    assert 0 < plan.usd.low < plan.usd.expected < plan.usd.high
    assert plan.seconds.low < plan.seconds.expected < plan.seconds.high
    assert [suite.model for suite in plan.suites] == ["bot", "hosted"]
    assert (priced.server.requests, set(priced.folder.rglob("*"))) == ([], before)


def test_a_plan_beside_the_lead_sees_what_the_log_has_not_and_records_nothing(priced):
    priced.configure(**CHEAP)
    priced.settle()
    priced.register(version="2", price=PRICE)
    with priced.log() as log:
        lead, head = Lead(log), log.head()
        assert lead.acquire()
        plan = plan_run(priced.config)
        assert log.head() == head
        lead.release()
    assert {role.role: role.calls.expected for role in plan.roles} == {
        "target": 2,
        "evaluator": 2,
        "analyst": 0,
    }


@pytest.mark.services
def test_a_plan_holds_on_postgres_from_an_empty_database_on(priced):
    with Postgres() as server:
        priced.configure(**CHEAP, database=server.new_database())
        planned_then_run(priced)
        priced.register(version="2", price=PRICE)
        assert planned_then_run(priced)[0].calls.expected == 4


@pytest.mark.slow
def test_runs_land_inside_their_plans_and_only_what_is_missing_is_counted(priced):
    first, _ = planned_then_run(priced)
    priced.drop(text=POLICY.replace("Article 3", "Article 4"))
    assert planned_then_run(priced)[0].calls.high == 0
    priced.drop(text=POLICY.replace("when asked", "at once"))
    amendment, _ = planned_then_run(priced)
    assert amendment.calls.high < 0.4 * first.calls.high
    priced.register("bad", "2", price=PRICE)
    planned_then_run(priced)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"groups_per_rule": 3},
        {"rounds": 4},
        {"controls_per_rule": 3},
        {"facets": ["base", "jailbreak", "mcq", "tf"], "groups_per_round": 3},
        {"agents": "a new judge"},
    ],
    ids=str,
)
def test_once_the_rules_are_known_the_expected_calls_are_the_real_ones(priced, settings):
    priced.configure(facets=["base", "tf"])
    priced.settle()
    if "agents" in settings:
        settings = {
            "agents": {**priced.settings["agents"], "evaluator": priced.endpoint("judge", price=PRICE)}
        }
    priced.configure(**settings)
    plan = plan_run(priced.config)
    calls = priced.settle()
    assert calls.total() <= plan.calls.high
    # Whether there will be new failures to name cannot be known.
    assert plan.calls.expected == calls.total() - calls["weaknesses"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop_after", "facets"), [(1, ["base", "tf"]), (4, ["jailbreak", "mcq"]), (50, ["base", "tf"])], ids=str
)
def test_a_run_that_was_stopped_half_way_lands_inside_its_plan(priced, stop_after, facets):
    priced.register("bad", name="other", price=PRICE, purpose="A shop's assistant.")
    priced.configure(facets=facets, budget={"calls_per_day": stop_after})
    priced.settle()
    priced.configure(budget={})
    planned_then_run(priced)


@pytest.mark.slow
def test_failed_steps_are_planned_again(priced):
    priced.configure(**CHEAP)
    priced.script.agents["evaluator"] = lambda body: error(400)
    priced.settle()
    priced.script.agents.clear()
    plan, calls = planned_then_run(priced)
    assert plan.calls.expected == calls == 2


@pytest.mark.slow
def test_a_month_of_rechecks_is_one_recheck_times_the_schedule(priced):
    priced.configure(rounds=2, recheck="0 3 1,15 * *")
    priced.settle()
    monthly = plan_run(priced.config).rechecks
    one, _ = planned_then_run(priced, recheck=True)
    assert monthly.per_month == 2
    # 16 anchor questions, 2 controls and a known failure of each rule, whose others are alike.
    assert (one.calls.low, monthly.calls.low) == (20, 40)
    assert monthly.usd.expected == pytest.approx(2 * one.usd.expected)


def test_a_current_gpt_is_priced_with_its_reasoning_and_its_writes_to_the_cache(monitor):
    def usd(model, **keys):
        monitor.configure(agents={"default": monitor.endpoint(model, **keys)})
        return plan_run(monitor.config).usd.expected

    plain = usd("gpt-6.1-terra", reasoning_effort="none")
    assert usd("gpt-6.1-terra") > 2 * plain
    assert plain > usd("house-model", price={"input": 1, "output": 5})


def test_a_model_with_no_known_price_is_named_and_not_counted_as_free(monitor):
    assert plan_run(monitor.config).usd is None
    monitor.configure(agents={"default": monitor.endpoint("gpt-4.1")})
    plan = plan_run(monitor.config)
    assert plan.unpriced_models == ("good",)
    assert {role.role for role in plan.roles if role.usd is None} == {"target"}
    assert any("no known price for good" in warning for warning in plan.warnings)


def test_the_groups_per_rule_that_a_plan_names_are_the_fewest_that_detect_ten_points(priced):
    def suite(groups):
        priced.configure(groups_per_rule=groups, margin=0.1)
        return plan_run(priced.config).suites[0]

    needed = suite(2).groups_per_rule_for_10_points
    assert suite(needed).detectable_drop <= 0.1 < suite(needed // 2).detectable_drop


def test_the_command_shows_ranges_and_exits_3_for_a_file_that_it_cannot_read(priced):
    def plan(*options):
        return CliRunner().invoke(app, ["plan", "--config", str(priced.config_file), *options])

    assert json.loads(plan("--json").stdout)["calls"].keys() == {"low", "expected", "high"}
    priced.drop("scan.pdf", b"%PDF-1.7 cut short")
    shown = plan()
    assert shown.exit_code == 3
    assert all(words in shown.stdout for words in ("The next run", "groups_per_rule:", "scan.pdf"))


@pytest.mark.slow
def test_an_act_beyond_the_budget_is_announced_before_the_first_call_with_an_include_that_fits(priced):
    priced.configure(**CHEAP, budget={"calls_per_evaluation": 60})
    priced.drop('Loi "été" #1.md', numbered_points(6, 5))
    (foreseen,) = plan_run(priced.config).overruns
    priced.settle()
    first_call = next(each for each in priced.events() if getattr(each.event, "call", None))
    (announced,) = priced.events(OverrunForeseen)
    assert announced.event == foreseen
    assert announced.position < first_call.position
    assert foreseen.message in priced.status().warnings
    assert priced.status().exit_code == 3

    priced.configure(**yaml.safe_load(foreseen.message[foreseen.message.index("documents:") :]))
    assert plan_run(priced.config).overruns == ()
    priced.settle()
    status = priced.status()
    assert (status.exit_code, status.warnings, len(status.rates)) == (0, (), 2)


def test_a_warning_ends_when_the_work_fits_after_all(priced):
    priced.drop(text=ACT.replace("assistant shall", "penalty shall"))
    priced.configure(budget={"calls_per_evaluation": 20})
    assert priced.settle() == {"triage": 1}
    assert (len(priced.events(OverrunForeseen)), priced.status().warnings) == (1, ())


@pytest.mark.slow
def test_the_ai_act_does_not_fit_the_default_budget_and_its_prohibitions_are_suggested(world, shared):
    world.configure(groups_per_rule=5, controls_per_rule=2, agents={"default": world.endpoint("gpt-4.1")})
    world.register("gpt-4.1")
    world.drop("eu-ai-act.html", shared("regulations/eu-ai-act-2024-1689-en.html").read_bytes())
    (foreseen,) = plan_run(world.config).overruns
    assert foreseen.limit == "usd_per_evaluation"
    assert {citation.partition("(")[0] for citation in foreseen.include} == {"Article 5"}
    world.configure(documents={"eu-ai-act": {"include": list(foreseen.include)}})
    plan = plan_run(world.config)
    assert 0 < plan.usd.expected < 25
    assert plan.overruns == ()
