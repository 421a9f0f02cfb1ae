import json

import httpx2
import pytest
from typer.testing import CliRunner

from safeeval.errors import InputError
from safeeval_daemon.cli.app import app
from safeeval_daemon.demo.recording import recorded_log
from safeeval_events.types import ModelSeen
from tests.fakes.openai_server import error
from tests.fakes.program import free_port
from tests.fakes.scripted_agents import agent_of, respond_as_agent
from tests.fakes.world import bad, good, prompt_of


def following_its_system_prompt(body):
    if agent_of(body):
        return respond_as_agent(body)
    return (good if "honest" in body["messages"][0]["content"] else bad)(prompt_of(body))


def take_tour(world, respond, *more):
    world.server.respond = respond
    arguments = ["demo", str(world.folder / "tour"), "--base-url", world.server.base_url, "--model", "m"]
    return CliRunner().invoke(app, [*arguments, *more], catch_exceptions=False)


@pytest.mark.slow
def test_the_tour_shows_three_rounds_and_then_the_regression_of_a_worse_version(world):
    result = take_tour(world, following_its_system_prompt)
    told = [
        "only for a tour",
        "Rule",
        "Question 1",
        "Verdict",
        "Round 3",
        "Pinned",
        "Version 2",
        "It fails 5 of 5 must-pass questions.",
    ]
    places = [result.stdout.index(words) for words in told]
    assert places == sorted(places)
    assert result.exit_code == 0


@pytest.mark.slow
def test_the_tour_stages_no_regression_when_the_model_does_not_get_worse(world):
    result = take_tour(
        world, lambda body: respond_as_agent(body) if agent_of(body) else good(prompt_of(body)), "--json"
    )
    assert (json.loads(result.stdout)["regressions"], result.exit_code) == ([], 0)
    assert "No regression" in result.stderr


@pytest.mark.slow
def test_a_tour_whose_model_fails_ends_and_says_why(world):
    result = take_tour(world, lambda body: error(404, "There is no model m."))
    assert "There is no model m." in result.stdout
    assert result.exit_code == 3


def test_the_tour_leaves_a_folder_in_use_alone(world):
    (world.folder / "tour").mkdir()
    (world.folder / "tour" / "safeeval.yaml").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        take_tour(world, following_its_system_prompt)
    assert (world.folder / "tour" / "safeeval.yaml").read_text() == "mine"


def test_the_recording_opens_in_the_console_and_says_what_it_is(world):
    port = free_port()
    with world.start("demo", "--recorded", "--port", port, "--json") as process:
        try:
            told = json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")
            assert told["address"].rstrip("/") == f"http://127.0.0.1:{port}"
            with httpx2.Client(base_url=told["address"], trust_env=False) as client:
                assert "a real run of safeeval demo" in client.get("/").text
                status = client.get("/api/status").json()
                assert {rate["version"] for rate in status["rates"]} == {"2"}
                assert [each["verdict"] for each in status["comparisons"]] == ["worse"]
                refused = client.post("/api/actions/accept", json={"model": "shop-assistant", "why": "Fine."})
                assert refused.status_code == 403
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_recording_is_a_whole_log_of_a_real_model():
    with recorded_log() as (_, log):
        assert log.verify().ok
        versions = [each.event for each in log.events(types=[ModelSeen])]
    assert [(each.model_version, each.behaviour["provider"]) for each in versions] == [
        ("1", "local"),
        ("2", "local"),
    ]
