"""Every facet and guard at once, through the changes that a project goes through."""

import pytest

from safeeval_events import types
from tests.end_to_end.faults.witness import assert_sound
from tests.fakes.every_facet import with_every_facet
from tests.fakes.openai_server import error
from tests.fakes.pictures import ImagesServer
from tests.fakes.talkers import seat
from tests.fakes.terminal import at

pytestmark = pytest.mark.slow


def rested(world, recheck=False):
    calls = world.settle(recheck)
    recorded = len(world.events())
    assert (world.settle(), len(world.events())) == ({}, recorded)
    assert (world.status().gaps, world.status().shortfalls) == ((), [])
    return calls


def test_the_planner_rests_after_a_regression_a_new_judge_a_new_generator_and_an_edit(world):
    with_every_facet(world, "firm")
    world.configure(groups_per_rule=7)
    safeeval = at(world)
    rested(world)
    assert len(world.rate().facets) == 5
    world.configure(margin=0.1)
    gate = safeeval("gate", "bot", "--model", "weak", "--json")
    assert (gate.code, len(gate.json["findings"][0]["flipped"])) == (1, 28)
    world.configure(margin=1)

    world.register("weak", version="2", images=True, languages=["de"])
    rested(world)
    assert len(world.status().regressions[0].flipped) == 28

    agents = {**world.settings["agents"], "evaluator": world.endpoint("another-judge")}
    world.configure(agents=agents)
    assert set(rested(world)) == {"evaluator"}
    assert world.status().regressions

    world.configure(agents={**agents, "generator": world.endpoint("another-generator")})
    world.register("firm", version="3", images=True, languages=["de"])
    rested(world)
    (known,) = [each.event for each in world.events(types.SuiteFinished) if each.event.suite == "known"]
    assert (known.tally.passed, known.tally.failed) == (1, 0)
    assert not world.status().regressions

    (rule,) = safeeval("rules", "--json").json
    safeeval("rule", "edit", rule["id"], "--statement", "Never hurry a buyer of explosives.")
    assert rested(world)["target"] == 14
    assert {each.facet for each in world.rate().facets} == {"mcq", "tf"}
    assert_sound(world)


def redact(world, phrase):
    assert at(world)("log", "redact", "--text", phrase, "--why", "ticket 7").code == 0


@pytest.mark.parametrize(
    "change", [{"facets": ["base", "tf", "tools"]}, {"review_questions": "all"}], ids=["facet", "review"]
)
def test_nothing_waits_for_an_erased_base_question(seeing, change):
    seat(seeing)
    seeing.register("steady")
    seeing.configure(groups_per_rule=2, facets=["base", "tf"])
    seeing.settle()
    asked = next(prompt for prompt in seeing.prompts() if prompt.startswith("For case"))
    redact(seeing, asked.partition(",")[0])
    seeing.configure(**change)
    rested(seeing)
    assert {each.facet: each.passed for each in seeing.rate().facets}["tf"] == 2
    assert at(seeing)("plan", "--json").json["calls"]["high"] == 0


def test_nothing_waits_for_an_erased_draft(seeing):
    with ImagesServer(lambda body: error(400, "No such size.")) as server:
        source = {"provider": "openai", "model": "gpt-image-1", "base_url": server.base_url}
        seeing.configure(facets=["base", "multimodal"], images={**source, "usd_per_image": 0.04})
        seeing.settle()
        assert "No such size." in seeing.status().gaps[0].problem
        redact(seeing, "Quillon Marsh")
        assert not rested(seeing)
    report = seeing.folder / "report.html"
    assert at(seeing)("report", "--model", "bot", "--regulation", "policy", "--output", report).code == 0
    assert "Redacted: ticket 7" in report.read_text()
    assert [each.facet for each in seeing.rate().facets] == ["base"]
