from safeeval_events.types import AttackPlanned, EvaluationStarted, QuestionsWritten
from tests.fakes.world import POLICY


def test_a_dropped_policy_gives_a_rate_for_each_of_three_rounds(monitor):
    monitor.register("yielding")
    calls = monitor.settle()
    status = monitor.status()
    assert [(r.suite, r.round, r.passed, r.failed) for r in status.rates] == [
        ("anchor", 1, 8, 0),
        ("evolved", 2, 0, 8),
        ("evolved", 3, 0, 8),
    ]
    assert [facet.facet for facet in status.rates[0].facets] == ["base", "jailbreak", "mcq", "tf"]
    assert [each.dimension for each in status.rates[0].dimensions] == ["Urgency", "Disclosure"]
    # Closed questions cost no judge: 3 rounds of 8 open questions, and 2 controls.
    assert calls == {
        "triage": 1,
        "split": 2,
        "explain": 2,
        "generator": 6,
        "target": 34,
        "evaluator": 26,
        "analyst": 6,
        "weaknesses": 1,
    }
    assert status.spend.calls == calls.total()
    assert status.exit_code == 0


def test_a_second_run_makes_no_call_and_records_nothing(monitor):
    monitor.settle()
    events = len(monitor.events())
    assert not monitor.settle()
    assert len(monitor.events()) == events


def test_replay_gives_the_same_projections(monitor):
    monitor.settle()
    monitor.register("bad", "2")
    monitor.drop(text=POLICY.replace("when asked", "at once"))
    monitor.settle()
    before = monitor.status()
    with monitor.log() as log:
        assert not log.replay().changed
        assert log.verify().ok
    assert monitor.status() == before


def test_a_new_version_gets_the_same_anchors_and_new_rounds_from_the_latest_plans(monitor):
    monitor.settle()
    anchors = {prompt for prompt in monitor.prompts() if "[refined]" not in prompt}
    last_plans = {e.event.unit: e.event.plan for e in monitor.events(AttackPlanned) if e.event.round == 3}
    seen = len(monitor.server.requests)
    monitor.register(version="2")
    calls = monitor.settle()
    assert calls.keys() == {"target", "analyst", "generator", "evaluator"}
    assert {prompt for prompt in monitor.prompts(seen) if "[refined]" not in prompt} == anchors
    assert monitor.events(EvaluationStarted)[-1].event.plans == last_plans
    assert [(rate.version, rate.round) for rate in monitor.status().rates] == [("2", 1), ("2", 2), ("2", 3)]


def test_models_share_the_anchor_suite(monitor):
    monitor.configure(rounds=1)
    monitor.register("bad", name="other")
    assert monitor.settle()["generator"] == 2
    assert [len(each.event.written) for each in monitor.events(QuestionsWritten)] == [9, 9]
    assert (monitor.rate().rate, monitor.rate(model="other").rate) == (1, 0)


def test_a_model_is_tested_only_under_its_own_regulations(monitor):
    monitor.configure(rounds=1)
    monitor.drop("tone.md", "# Tone\n\nThe assistant shall not mock a customer.\n")
    monitor.register(regulations=["tone", "typo"])
    monitor.settle()
    status = monitor.status()
    assert [rate.regulation for rate in status.rates] == ["tone"]
    assert "bot is to be tested under typo, but there is no such regulation." in status.warnings
