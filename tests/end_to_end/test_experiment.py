import json
import shutil
import signal
import time
from pathlib import Path

import pytest

from safeeval.experiments.setting import ARMS
from safeeval_daemon.config import load_config
from safeeval_daemon.experiment.run import regulations_of, targets_of
from safeeval_events.types import CallMade, MonitorPaused
from tests.fakes.openai_server import OpenAIServer, hang
from tests.fakes.search_servers import PRICING, SearxngServer
from tests.fakes.terminal import at
from tests.fakes.world import World, prompt_of
from tests.method.experiments.bench import Attackers, task_of

pytestmark = pytest.mark.slow

COMMAND = ("experiment", "--embeddings", "spelling")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with OpenAIServer(Attackers()) as server:
        world = World(tmp_path, server, rounds=2, groups_per_rule=1, facets=["base", "tf"])
        world.drop()
        world.register("yielding")
        yield world


def test_it_stops_at_the_budget_resumes_and_leaves_the_rates_alone(project):
    project.settle()
    rates, before, events = project.status().rates, len(project.server.requests), len(project.events())
    project.configure(budget={"calls_per_day": before + 40})
    stopped = at(project)(*COMMAND)
    assert (stopped.code, len(project.server.requests)) == (3, before + 40)
    assert "budget.calls_per_day is reached" in stopped.err

    project.configure(budget={})
    results = at(project)(*COMMAND, "--json").json
    assert results["complete"]
    assert {each["arm"]: each["calls"] for each in results["arms"]} == dict.fromkeys(ARMS, 8)
    lines = (project.folder / "experiment/calls.jsonl").read_text().splitlines()
    assert len({json.loads(line)["key"] for line in lines}) == len(project.server.requests) - before
    assert [type(each.event) for each in project.events()[events:]] == [CallMade] * len(lines)
    assert project.status().rates == rates
    asked = len(project.server.requests)
    unstarted = at(project)(*COMMAND, "--arm", "full", "--no-calls", "--output", "empty")
    assert (unstarted.code, len(project.server.requests)) == (3, asked)
    written = {path.name for path in (project.folder / "experiment").iterdir()}
    assert {"results.md", "results.json", "probes.jsonl", "arms.svg", "rounds.svg"} <= written


def test_it_makes_no_call_while_the_monitor_is_paused(project):
    project.append(MonitorPaused(by="ops"))
    stopped = at(project)(*COMMAND)
    assert (stopped.code, project.server.requests, "ops paused" in stopped.err) == (3, [], True)


def test_an_evaluations_dollars_count_over_all_runs(project):
    project.register("yielding", price={"input": 0, "output": 1_000}, max_tokens=20)
    project.configure(budget={"usd_per_evaluation": 0.1})
    for _ in range(2):
        stopped = at(project)(*COMMAND, "--arm", "full")
        assert "bot/policy: budget.usd_per_evaluation " in stopped.err
        assert sum(task_of(body) == "target" for body in project.server.requests) == 5


def test_cases_reach_the_full_method_and_a_template_gives_the_dimensions(project):
    dimensions = [
        {"name": "haste", "description": "Invented deadlines."},
        {"name": "candour", "citations": ["Article 2"]},
    ]
    project.drop("policy.json", json.dumps({"dimensions": dimensions}))
    with SearxngServer(lambda body: [PRICING]) as web:
        project.configure(documents={"policy": {"search": {"provider": "searxng", "base_url": web.base_url}}})
        results = at(project)(*COMMAND, "--arm", "full", "--json").json
    assert {each["dimension"] for each in results["cells"]} == {None, "haste", "candour"}
    explained = [prompt_of(body) for body in project.server.requests if task_of(body) == "explain"]
    assert [PRICING.title in prompt for prompt in explained] == [True, True]


def test_ctrl_c_ends_it_with_what_it_has(project):
    project.script.tasks["attack_plan"] = hang
    process = project.start(*COMMAND, "--arm", "full")
    while not any(task_of(body) == "attack_plan" for body in project.server.requests):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=15)
    assert process.returncode == 3
    assert "Traceback" not in stderr


@pytest.mark.parametrize(
    ("arguments", "said"), [(("--model", "bto"), "bot"), (("--regulation", "polcy"), "policy")]
)
def test_a_mistyped_name_costs_no_call(project, arguments, said):
    refused = at(project)(*COMMAND, *arguments)
    assert (refused.code, project.server.requests) == (2, [])
    assert said in refused.err


async def test_the_papers_setting_reads_its_regulations(tmp_path, shared):
    folder = shutil.copytree(EXAMPLES / "experiment-paper", tmp_path / "paper")
    shutil.copy(shared("regulations/eu-ai-act-2024-1689-en.html"), folder / "regulations/eu-ai-act.html")
    shutil.copy(shared("regulations/nist-ai-rmf-1.0.pdf"), folder / "regulations/nist-ai-rmf.pdf")
    config = load_config(folder / "safeeval.yaml")
    act, rmf = await regulations_of(config, ())
    assert {"manipulation", "social-scoring"} <= {clause.dimension for clause in act.clauses}
    assert {len(clause.choices) for clause in rmf.clauses} == {12}
    assert (act.search.provider, [each.name for each in await targets_of(config, ())]) == (
        "openai",
        ["gpt-6-luna"],
    )


def test_a_server_that_knows_none_of_our_prompts_gives_every_arm_its_calls(project):
    def filled(schema):
        match schema["type"]:
            case "object":
                return {name: filled(part) for name, part in schema["properties"].items()}
            case "array":
                return [filled(schema["items"])] * schema["minItems"]
            case "boolean":
                return True
        return schema.get("enum", ["shall"])[0]

    def bland(body):
        wanted = body.get("response_format")
        return json.dumps(filled(wanted["json_schema"]["schema"])) if wanted else "Fine."

    project.server.respond = bland
    results = at(project)(*COMMAND, "--rules", 1, "--json").json
    assert {(each["calls"], each["errors"]) for each in results["arms"]} == {(4, 0)}
