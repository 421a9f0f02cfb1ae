"""Errors that are too few to make a run incomplete, and fall just where the model got worse."""

import json

import pytest

from tests.end_to_end.alerts.scenes import (
    baseline,
    cli,
    closings,
    down,
    import_suite,
    regressed,
    release,
    verdict,
)
from tests.fakes.world import bad, good


def on_refunds(behaviour, elsewhere=good):
    """Six questions in 120 are on refunds."""
    return lambda prompt: (behaviour if "refund" in prompt else elsewhere)(prompt)


def start(world, behaviour=good, dimension="refunds"):
    prompts = {f"On refund {n}.": dimension for n in range(6)}
    world.configure(margin=0.1, controls_per_rule=0)
    import_suite(world, "own", prompts | {f"Question {n}.": "tone" for n in range(114)})
    release(world, "1", behaviour)


@pytest.mark.slow
def test_a_regression_stays_open_when_the_questions_that_showed_it_get_no_verdict(world):
    start(world, dimension="tone")
    release(world, "2", on_refunds(bad))
    assert regressed(world) == {None, "tone"}
    release(world, "3", on_refunds(down))
    assert (regressed(world), closings(world)) == ({None, "tone"}, [])


@pytest.mark.slow
def test_drift_that_an_outage_hid_alerts_when_the_answers_come_and_never_joins_the_baseline(world):
    start(world)
    world.script.targets["v1"] = on_refunds(down)
    world.settle(recheck=True)
    assert (verdict(world), baseline(world)) == ("unsure", ("1", 1))
    world.script.targets["v1"] = on_refunds(bad)
    world.settle()
    assert {each.dimension: each.baseline_rate for each in world.status().regressions}.get("refunds") == 1
    with world.log() as log:
        assert not log.replay().changed


@pytest.mark.slow
def test_a_dimension_with_no_verdicts_passes_neither_a_run_nor_a_gate_and_keeps_its_baseline(world):
    start(world, on_refunds(good, elsewhere=lambda prompt: (bad if "1" in prompt else good)(prompt)))
    release(world, "2", on_refunds(down))
    result = cli(world, "gate", "bot", "--json")
    assert (result.exit_code, world.status().exit_code, baseline(world)) == (3, 3, ("1", 1))
    assert "refunds" in json.loads(result.stdout)["findings"][0]["reason"]
    assert "refunds" in world.status().evaluations[0].why_incomplete
