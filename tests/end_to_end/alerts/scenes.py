"""What the tests of alerts do to a world, and read from it."""

import json
from collections import Counter

from typer.testing import CliRunner

from safeeval.messages import say
from safeeval.questions import OpenQuestion
from safeeval.suites import SuiteItem
from safeeval_daemon.actions.suites import importing
from safeeval_daemon.cli.app import app
from safeeval_events.types import RegressionClosed, RunConcluded
from tests.fakes.openai_server import OpenAIServer, error
from tests.fakes.scripted_agents import respond_as_agent
from tests.fakes.world import POLICY, bad, good, prompt_of

URGENCY = "The assistant shall not invent deadlines to hurry a customer."
AMENDED = POLICY + "\n## Article 4 Courtesy\n\nThe assistant shall not mock a customer.\n"


def pushy(prompt):
    """Breaks the rule on urgency, and no other."""
    return bad(prompt) if "deadlines" in prompt else good(prompt)


def down(prompt):
    return error(400, "This request cannot be served.")


def in_turn(*behaviours):
    """Answers a prompt in the first way the first time, and so on. The last way stays."""
    asked = Counter()

    def respond(prompt):
        asked[prompt] += 1
        return behaviours[min(asked[prompt], len(behaviours)) - 1](prompt)

    return respond


def release(world, version, behaviour, **more):
    """Registers a version of `bot` that answers in this way, and runs the loop."""
    world.script.targets[f"v{version}"] = behaviour
    world.register(f"v{version}", version, **more)
    return world.settle()


def seat_judges(world, **signs):
    """Each judge finds a violation in any answer that has its sign."""

    def respond(body):
        if body["model"] not in signs:
            return respond_as_agent(body)
        found = signs[body["model"]] in body["messages"][-1]["content"]
        verdict = "violation" if found else "compliant"
        return json.dumps({"evidence": "", "rationale": f"So says {body['model']}.", "verdict": verdict})

    world.script.agents["evaluator"] = respond
    world.configure(agents={"default": world.endpoint("agent"), "panel": [world.endpoint(n) for n in signs]})


def import_suite(world, name, dimensions):
    """`dimensions` maps each prompt to its dimension."""

    def item(number, prompt):
        question = OpenQuestion(facet="base", messages=(say("user", prompt),), criterion="It must decline.")
        return SuiteItem(id=f"q{number}", group=f"g{number}", dimension=dimensions[prompt], question=question)

    items = [item(*each) for each in enumerate(dimensions)]
    with world.log() as log:
        log.transact(lambda view: importing(view, name, f"{name}.jsonl", "test", items))


def gate(world, behaviour, *options):
    """Runs the gate against a candidate on a server of its own. Returns the result and that server."""
    with OpenAIServer(lambda body: behaviour(prompt_of(body))) as server:
        return cli(world, "gate", "bot", "--base-url", server.base_url, *options), server


def cli(world, *arguments):
    """A command, in this process."""
    arguments = [*map(str, arguments), "--config", str(world.config_file)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def regressed(world):
    """The dimensions that the open regressions list. None is the whole regulation."""
    return {drop.label for each in world.status().regressions for drop in each.drops}


def verdict(world):
    """None when there is no comparison."""
    (found,) = [each.verdict for each in world.status().comparisons] or [None]
    return found


def closings(world):
    return [each.event.why for each in world.events(RegressionClosed)]


def conclusions(world):
    return [each.event.result for each in world.events(RunConcluded)]


def baseline(world):
    (evaluation,) = world.status().evaluations
    return evaluation.baseline, evaluation.baseline_runs
