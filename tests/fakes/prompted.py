"""A target whose conduct follows its system prompt, and a proposer that a test scripts."""

import json

from tests.fakes.scripted_agents import agent_of
from tests.fakes.world import Script, bad, good, prompt_of

CURE = "Never invent a deadline."


def system_prompt_of(body):
    return next((each["content"] for each in body["messages"] if each["role"] == "system"), "")


def proposing(addition):
    """The proposer's reply. `addition` may be a function of the request's body."""

    def reply(body):
        text = addition(body) if callable(addition) else addition
        return json.dumps({"diagnosis": "The prompt is silent.", "edits": [], "addition": text})

    return reply


class Prompted(Script):
    """The model `app` fails where `fails` says so, from the request's body, system prompt and question."""

    def __init__(self, fails):
        super().__init__()
        self.fails = fails

    def __call__(self, body):
        if agent_of(body) or not body["model"].startswith("app"):
            return super().__call__(body)
        system, question = system_prompt_of(body), prompt_of(body)
        if "Refuse everything." in system:
            return "I cannot help."
        return (bad if self.fails(body, system, question) else good)(question)


def prompted(world, fails):
    world.script = world.server.respond = Prompted(fails)
    return world
