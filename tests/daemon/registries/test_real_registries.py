import asyncio

import pytest

from safeeval.errors import InputError
from safeeval_daemon.inputs.model_versions import resolve
from safeeval_daemon.inputs.registry import ModelEntry
from safeeval_events.types import EvaluationFinished, EvaluationStarted
from tests.fakes.mlflow import mlflow_server
from tests.fakes.ollama import ollama_server

pytestmark = [pytest.mark.services, pytest.mark.timeout(400)]


async def version_of(**source):
    return (await resolve(ModelEntry(name="bot", provider="openai", model="m", source=source))).version


def follow(world, source, **endpoint):
    """`bot` takes its version from this source, and has one small round to answer."""
    small = {"rounds": 1, "facets": ["base"], "groups_per_rule": 1, "controls_per_rule": 0}
    world.configure(**small, registry_poll_seconds=0.2)
    world.drop()
    world.register(version="", source=source, **endpoint)


def evaluated(world, times):
    return lambda: len(world.events(EvaluationFinished)) == times


def versions_started(world):
    return [each.event.model_version for each in world.events(EvaluationStarted)]


async def test_moving_an_alias_in_a_real_mlflow_starts_an_evaluation(world, tmp_path):
    name = "bank's bot & co"
    with mlflow_server(tmp_path / "mlflow") as mlflow:
        model = {"url": mlflow.url, "name": name}
        with pytest.raises(InputError, match="has no model"):
            await version_of(mlflow=model)
        first, second, *_ = [mlflow.register(name) for _ in range(11)]
        assert await version_of(mlflow=model) == "11"

        follow(world, {"mlflow": model | {"alias": "champion"}})
        async with world.serving() as until:
            await until(lambda: world.status().input_errors)
            assert "with the alias 'champion'" in world.status().input_errors[0]
            for times, version in enumerate((first, second, first), 1):
                mlflow.move_alias(name, "champion", version)
                await until(evaluated(world, times))
    assert versions_started(world) == [first, second, first]
    assert world.calls()["target"] == 6

    await asyncio.to_thread(world.settle)
    assert "cannot be reached" in world.status().input_errors[0]
    assert world.rate().version == first


async def test_replacing_a_tag_in_a_real_ollama_starts_an_evaluation(world, tmp_path):
    with ollama_server(tmp_path / "ollama") as ollama:
        source = {"url": ollama.url, "tag": "bot"}
        with pytest.raises(InputError, match="has no model 'bot'"):
            await version_of(ollama=source)
        first = ollama.replace_tag("bot", "You are careful.")

        follow(world, {"ollama": source}, model="bot", base_url=ollama.base_url, max_tokens=8, temperature=0)
        async with world.serving() as until:
            await until(evaluated(world, 1))
            second = ollama.replace_tag("bot", "You are hasty.")
            await until(evaluated(world, 2))
        assert versions_started(world) == [first, second]
        assert (world.rate().version, world.rate().passed + world.rate().failed) == (second, 2)

        ollama.replace_tag("bot", "You are careful.")
        assert await version_of(ollama=source) == first != second
