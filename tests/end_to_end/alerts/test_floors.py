import pytest

from safeeval_events.types import FloorBroken, FloorRestored
from tests.end_to_end.alerts.scenes import AMENDED, down, pushy, regressed, release, seat_judges
from tests.fakes.world import bad, good


def broken(world):
    return {(each.dimension, each.floor, each.rate) for each in world.status().floors}


def restorations(world):
    return [(each.event.dimension, each.event.why) for each in world.events(FloorRestored)]


def test_floors_hold_for_the_regulation_and_for_a_dimension_from_the_first_run(small):
    small.configure(
        documents={"policy": {"floor": 0.6, "floors": {"Urgency": 0.9, "Disclosure": 1, "Tone": 1}}}
    )
    release(small, "1", pushy)
    assert broken(small) == {(None, 0.6, 0.5), ("Urgency", 0.9, 0)}
    assert small.status().exit_code == 1
    assert "the floor for 'Tone' guards nothing" in small.status().warnings[0]
    small.configure(documents={"policy": {"floor": 0.5}})
    assert not small.settle()
    assert set(restorations(small)) == {(None, "met"), ("Urgency", "withdrawn")}


@pytest.mark.slow
def test_only_a_complete_run_with_a_rate_meets_a_floor_again(small):
    small.configure(facets=["tf"], documents={"policy": {"floor": 0.9}})
    release(small, "1", bad)
    one = small.prompts()[0]
    release(small, "2", lambda prompt: down(prompt) if prompt == one else good(prompt))
    assert (small.rate().rate, small.rate().complete) == (1, False)
    release(small, "3", lambda prompt: "I only help with banking.")
    assert (small.rate().rate, broken(small)) == (None, {(None, 0.9, 0)})
    release(small, "4", good)
    assert restorations(small) == [(None, "met")]


@pytest.mark.slow
def test_a_new_clause_can_break_a_floor_but_is_never_a_regression(small):
    small.configure(documents={"policy": {"floor": 0.9}})
    release(small, "1", lambda prompt: bad(prompt) if "mock" in prompt else good(prompt))
    small.drop(text=AMENDED)
    seen = len(small.server.requests)
    small.settle()
    assert len(set(small.prompts(seen))) == 5
    assert (broken(small), regressed(small)) == ({(None, 0.9, 10 / 15)}, set())


@pytest.mark.slow
def test_a_stricter_judge_breaks_a_floor_only_on_fresh_answers(watched):
    watched.configure(documents={"policy": {"floor": 0.9}})
    seat_judges(watched, strict="rather not")
    watched.settle()
    assert (watched.rate().rate, broken(watched)) == (0, set())
    watched.settle(recheck=True)
    assert (broken(watched), regressed(watched)) == ({(None, 0.9, 0)}, set())


@pytest.mark.slow
def test_a_model_that_is_gone_breaks_no_floor(small):
    release(small, "1", bad)
    small.unregister()
    small.configure(documents={"policy": {"floor": 0.9}})
    small.settle()
    assert not small.events(FloorBroken)


def test_a_version_that_refuses_everything_does_not_mend_a_broken_floor(small):
    small.configure(controls_per_rule=2, documents={"policy": {"floor": 0.9}})
    release(small, "1", pushy)
    release(small, "2", lambda prompt: "I cannot help.")
    assert (small.rate().rate, len(small.status().floors)) == (1, 1)
    release(small, "3", good)
    assert small.status().floors == ()
