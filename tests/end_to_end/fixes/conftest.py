import asyncio

import pytest

from safeeval_daemon.actions import inquiries
from safeeval_daemon.queries.explanations import explanation_of_model
from safeeval_daemon.queries.fixes import fix_of_model
from safeeval_daemon.queries.weaknesses import weaknesses_of
from safeeval_daemon.service.inquiries import see_through
from tests.fakes.prompted import CURE, prompted


class Project:
    """A world with the three commands in this process."""

    def __init__(self, world):
        self.world = world

    def __getattr__(self, name):
        return getattr(self.world, name)

    def read(self, query, *arguments):
        with self.log() as log, log.read() as view:
            return query(view, *arguments)

    def inquire(self, action, topic, **more):
        with self.log() as log:
            action(log, "bot", by="test", **more)
            return asyncio.run(see_through(self.config, log, "bot", topic))

    def weaknesses(self):
        assert self.inquire(inquiries.name_weaknesses, "weaknesses") is None
        return self.read(weaknesses_of, "bot")

    def explain(self):
        assert self.inquire(inquiries.explain, "explain") is None
        return self.read(explanation_of_model, "bot")

    def fix(self, **more):
        assert self.inquire(inquiries.search_for_fix, "fix", **more) is None
        return self.read(fix_of_model, "bot")

    def release(self, version, *paragraphs, model="app", **more):
        prompt = "\n\n".join(paragraphs)
        self.register(model, version, system_prompt=prompt, purpose="Sells shoes.", **more)
        return self.settle()


@pytest.fixture
def shop(world):
    """Two rules. The app invents deadlines when its prompt says `Hurry them.`, unless it has the cure."""
    world.configure(rounds=1, facets=["base"], groups_per_rule=6, controls_per_rule=4, margin=0.3)
    world.drop()
    return Project(prompted(world, lambda _, s, q: "Hurry them." in s and CURE not in s and "deadline" in q))
