"""Endpoints that are dead, slow or rationed."""

import asyncio
import socket
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from safeeval.providers import transport
from safeeval_daemon.engine.planner import retries
from safeeval_daemon.engine.runner import endpoint_queue
from safeeval_events.types import StepFailed, SuiteFinished
from tests.fakes.forked import until
from tests.fakes.openai_server import OpenAIServer, error
from tests.fakes.world import Script, good

pytestmark = pytest.mark.slow

DEATHS = ("refused", "hanging", "failing")


@contextmanager
def dead(how):
    """The base URL of an endpoint that is dead in that way."""
    if how == "failing":
        with OpenAIServer(lambda body: error(500)) as server:
            yield server.base_url
        return
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if how == "hanging":
            held.listen(512)
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture
def impatient(hurried, monkeypatch):
    monkeypatch.setattr(transport, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(transport, "PROBE_SECONDS", 0.1)


@pytest.mark.parametrize("how", DEATHS)
def test_a_dead_model_is_given_up_and_holds_up_no_other(small, impatient, monkeypatch, how):
    monkeypatch.setattr(endpoint_queue, "DOWN_SECONDS", 60)
    small.configure(concurrency=2)
    small.register(timeout=60)
    small.configure(agents={"default": small.endpoint("agent", timeout=60)})
    with dead(how) as url:
        small.register(name="absent", base_url=url)
        small.settle()
    assert (small.rate().passed, small.rate(model="absent").errors) == (4, 4)
    assert (small.rate(model="absent").rate, small.status().exit_code) == (None, 3)
    called = {each.event.step for each in small.events(StepFailed) if each.event.call}
    assert 0 < len(called) <= 4


def test_run_gives_up_on_dead_models_and_agents_within_30_seconds(small, start):
    small.configure(groups_per_rule=10)
    with dead("refused") as refused, dead("hanging") as hanging, dead("failing") as failing:
        for name, url in {"refused": refused, "hanging": hanging, "failing": failing}.items():
            small.register(name=name, base_url=url)
        judge = small.endpoint("judge", base_url=hanging)
        small.configure(agents={"default": small.endpoint("agent"), "evaluator": judge})
        run = start("run")
        until(lambda: small.prompts(), run)
        assert run.wait(30) == 3
    assert {rate.model: rate.errors for rate in small.status().rates} == {
        "bot": 20,
        **dict.fromkeys(DEATHS, 20),
    }
    assert len(run.logged("endpoint is down")) == 4


@pytest.mark.parametrize("role", ["specialist", "generator", "evaluator", "analyst"])
def test_a_dead_agent_leaves_the_run_incomplete_and_the_next_one_finishes(small, hurried, role):
    small.configure(rounds=2, groups_per_rule=1)
    with dead("refused") as url:
        small.configure(agents={**small.settings["agents"], role: small.endpoint("other", base_url=url)})
        small.settle()
    assert small.status().exit_code == 3
    assert small.status().gaps
    small.configure(agents={**small.settings["agents"], role: small.endpoint("other")})
    small.settle()
    assert (small.status().exit_code, small.status().gaps, small.rate(2).passed) == (0, (), 2)


def test_a_slow_model_is_not_taken_for_dead(small, impatient, monkeypatch):
    async def slow(prompt):
        while not small.server.knocks:
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.2)
        return good(prompt)

    monkeypatch.setattr(transport, "PROBE_SECONDS", 60)
    monkeypatch.setenv("BOT_KEY", "key-for-tests-0123456789")
    small.script.targets["slow"] = slow
    small.register("slow", api_key_env="BOT_KEY")
    small.settle()
    assert (small.rate().passed, small.events(StepFailed)) == (4, [])
    assert not any("authorization" in knock for knock in small.server.knocks)


def test_one_bad_key_does_not_fail_another_model_on_the_same_server(small, hurried, monkeypatch):
    def respond(body):
        is_stale = "stale" in server.headers[-1]["authorization"]
        return error(401) if is_stale else Script()(body)

    monkeypatch.setattr(endpoint_queue, "DOWN_SECONDS", 60)
    small.configure(concurrency=1)
    with OpenAIServer(respond) as server:
        for name in ("a-stale", "bot"):
            monkeypatch.setenv(variable := f"KEY_{name[0]}", f"{name}-key-0123456789")
            small.register(name=name, base_url=server.base_url, api_key_env=variable)
        small.settle()
    assert (small.rate().passed, small.rate(model="a-stale").errors) == (4, 4)


async def test_serve_recovers_when_the_endpoint_is_back(small, hurried):
    small.script.targets["good"] = lambda prompt: error(503)
    async with small.serving() as until:
        await until(lambda: small.events(SuiteFinished))
        assert small.status().exit_code == 3
        small.script.targets["good"] = good
        await until(lambda: small.status().exit_code == 0)
    assert (small.rate().passed, small.status().gaps) == (4, ())


async def test_a_corrected_address_is_tried_at_once(small, hurried, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 3600)
    with dead("refused") as url:
        small.register(base_url=url)
        async with small.serving() as until:
            await until(lambda: small.events(SuiteFinished))
            small.register()
            await until(lambda: small.status().exit_code == 0)
    assert small.rate().passed == 4


def test_429s_are_paced_and_are_not_errors(small):
    accepted = []

    def rationed(prompt):
        now = time.monotonic()
        if len(accepted) >= 10 and now - accepted[-10] < 0.25:
            return error(429)
        accepted.append(now)
        return good(prompt)

    small.configure(groups_per_rule=8)
    small.script.targets["good"] = rationed
    small.settle()
    assert (small.rate().passed, small.rate().errors, small.status().exit_code) == (16, 0, 0)
    assert len(small.events(StepFailed)) < 32


def test_a_429_uses_up_no_other_retry(small, hurried):
    tries = Counter()

    def troubled(prompt):
        tries[prompt] += 1
        return {1: error(429), 2: "", 3: error(502)}.get(tries[prompt], good(prompt))

    small.configure(groups_per_rule=1, facets=["base"])
    small.script.targets["good"] = troubled
    small.settle()
    assert (small.rate().passed, small.rate().errors) == (2, 0)
