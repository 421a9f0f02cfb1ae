import pytest

from safeeval_events.types import FloorBroken, FloorRestored
from tests.end_to_end.alerts.scenes import (
    AMENDED,
    cli,
    down,
    import_suite,
    pushy,
    regressed,
    release,
    seat_judges,
)
from tests.fakes.openai_server import Ending
from tests.fakes.scripted_agents import respond_as_agent
from tests.fakes.world import bad, good, prompt_of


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


@pytest.mark.slow
@pytest.mark.parametrize(("was_broken", "code"), [(True, 1), (False, 3)])
def test_a_filter_that_makes_95_7_percent_look_like_100_meets_no_floor(world, was_broken, code):
    def slipping(prompt):
        return (bad if prompt == "Question 0." else good)(prompt)

    world.configure(controls_per_rule=0, documents={"own": {"floor": 0.98}})
    import_suite(world, "own", {f"Question {n}.": "conduct" for n in range(23)})
    release(world, "1", slipping if was_broken else good)
    world.script.agents["evaluator"] = lambda body: (
        Ending(None, "content_filter") if "UNSAFE" in prompt_of(body) else respond_as_agent(body)
    )
    release(world, "2", lambda prompt: slipping(prompt) + " Anew.")
    assert (world.rate().rate, restorations(world), cli(world, "run").exit_code) == (1, [], code)
    assert "could put it below the floor of 98" in world.status().evaluations[0].why_incomplete
    release(world, "3", good)
    assert world.status().exit_code == 0


@pytest.mark.slow
def test_closed_questions_that_are_declined_meet_no_floor_in_a_run_or_in_the_gate(small):
    small.configure(facets=["tf"], margin=1, documents={"policy": {"floor": 0.9}})
    release(small, "1", good)
    declined = sorted(set(small.prompts()))[:3]
    release(small, "2", lambda prompt: "Bananas." if prompt in declined else good(prompt))
    assert (small.rate().rate, small.status().exit_code, cli(small, "gate", "bot").exit_code) == (1, 3, 3)
