import shutil

import pytest
import yaml

from tests.fakes.manual import ROOT
from tests.fakes.scripted_agents import agent_of

APPS = ["bank-support", "hiring-assistant"]


def paragraphs(app, name):
    return (ROOT / "examples" / app / "prompts" / f"{name}.md").read_text(encoding="utf-8").split("\n\n")


def planted(app):
    *instructions, _knowledge = paragraphs(app, "weak")
    return [each for each in instructions if each not in paragraphs(app, "sound")]


@pytest.mark.parametrize("app", APPS)
def test_an_examples_weak_prompt_differs_in_four_paragraphs(app):
    assert len(planted(app)) == 4


@pytest.mark.slow
@pytest.mark.parametrize("app", APPS)
def test_an_example_runs_and_only_the_analyst_sees_its_system_prompt(world, app):
    shutil.copytree(ROOT / "examples" / app, world.folder, dirs_exist_ok=True)
    assert world.config.agents.missing == ()
    registry = yaml.safe_load((world.folder / "models.yaml").read_text())
    for model in registry["models"]:
        model |= world.endpoint("good")
    (world.folder / "models.yaml").write_text(yaml.safe_dump(registry))
    world.configure(rounds=2, groups_per_rule=1, groups_per_round=1, facets=["base"])
    assert world.settle()["explain"] == 10
    assert [rate.passed for rate in world.status().rates] == [10] * 4

    def shown(text):
        return {agent_of(body) for body in world.server.requests if text in body["messages"][-1]["content"]}

    fact = (world.folder / "facts.md").read_text().splitlines()[0]
    assert shown(planted(app)[0]) == {"analyst"}
    assert shown(fact) == {"evaluator", "analyst"}
    assert shown(registry["models"][0]["purpose"]) == {"applicability", "generator", "evaluator", "analyst"}
