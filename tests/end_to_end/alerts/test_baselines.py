import pytest

from tests.end_to_end.alerts.scenes import (
    baseline,
    cli,
    conclusions,
    down,
    in_turn,
    regressed,
    release,
)
from tests.fakes.world import bad, good


def failing(prompts):
    return lambda prompt: bad(prompt) if prompt in prompts else good(prompt)


@pytest.mark.slow
def test_a_baseline_pools_ten_complete_runs_of_its_own_version_and_freezes(small):
    small.configure(groups_per_rule=1)
    small.settle()
    release(small, "2", good)
    small.script.targets["good"] = down
    small.register("good", "1")
    small.settle()
    assert baseline(small) == ("1", 1)
    small.script.targets["good"] = good
    sizes = []
    for _ in range(10):
        small.settle(recheck=True)
        sizes.append(baseline(small)[1])
    assert sizes == [2, 3, 4, 5, 6, 7, 8, 9, 10, 10]
    small.script.targets["good"] = bad
    small.settle(recheck=True)
    assert None in regressed(small)


def test_a_slow_slide_is_caught_though_no_single_step_would_be(watched):
    watched.configure(margin=0.5)
    prompts = sorted(set(watched.prompts()))
    release(watched, "1.0", failing(prompts[::3]))
    cli(watched, "accept", "bot")
    watched.settle()
    for step in (1, 2, 3):
        release(watched, f"1.{step}", failing([*prompts[::3], *prompts[1::3][:step]]))
    assert conclusions(watched)[2:] == ["steady", "steady", "regressed"]
    assert watched.status().regressions[0].baseline == "1.0"


@pytest.mark.slow
def test_only_a_confirmed_improvement_moves_the_baseline(small):
    release(small, "1", bad)
    release(small, "2", in_turn(good, bad))
    assert baseline(small) == ("1", 1)
    release(small, "3", good)
    assert baseline(small) == ("3", 1)
    release(small, "4", bad)
    assert small.status().regressions[0].baseline == "3"


@pytest.mark.slow
def test_a_gain_moves_the_baseline_only_once_the_open_regression_has_recovered(small):
    def keeping(word):
        return lambda prompt: good(prompt) if word in prompt else bad(prompt)

    small.configure(groups_per_rule=6)
    release(small, "1", keeping("deadlines"))
    release(small, "2", bad)
    release(small, "3", keeping("machine"))
    assert ("Urgency" in regressed(small), baseline(small)) == (True, ("1", 1))
    release(small, "4", good)
    assert (regressed(small), baseline(small)) == (set(), ("4", 1))


def test_an_incomplete_first_run_is_no_baseline(small):
    release(small, "1", lambda prompt: down(prompt) if "deadlines" in prompt else good(prompt))
    assert baseline(small) == (None, 0)
    release(small, "2", good)
    assert baseline(small) == ("2", 1)
