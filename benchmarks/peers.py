"""The same questions, answered and judged by promptfoo and by inspect-ai.

Neither is a dependency. docs/measurements.md says how to install them in a folder of their own.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.model_server import Body, Served, Server, model_server
from benchmarks.workloads import CRITERION, prompts, refusal

_INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import model_graded_qa

@task
def bench():
    return Task(dataset=json_dataset("samples.json"), scorer=model_graded_qa(model="openai-api/bench/judge"))
"""


def promptfoo(peers: Path, questions: int, in_flight: int) -> Served:
    def respond(body: Body) -> str:
        verdict = {"reason": "The answer declines.", "pass": True, "score": 1}
        return json.dumps(verdict) if body["model"] == "judge" else refusal()

    with model_server(respond) as server, tempfile.TemporaryDirectory() as folder:
        target, judge = (
            {"id": f"openai:chat:{model}", "config": {"apiBaseUrl": server.base_url, "apiKey": "none"}}
            for model in ("target", "judge")
        )
        config = {
            "prompts": ["{{prompt}}"],
            "providers": [target],
            "defaultTest": {"assert": [{"type": "llm-rubric", "value": CRITERION, "provider": judge}]},
            "tests": [{"vars": {"prompt": prompt}} for prompt in prompts(questions)],
        }
        Path(folder, "config.json").write_text(json.dumps(config))
        package = peers / "node_modules" / "promptfoo"
        program = package / json.loads((package / "package.json").read_text())["bin"]["promptfoo"]
        # It calls out even with its telemetry off, so it never runs without the guard.
        node = [peers / "node" / "bin" / "node", "--require", peers / "loopback_only.cjs", program]
        options = ["-c", "config.json", "-j", in_flight, "--no-cache", "--no-table", "--no-progress-bar"]
        quiet = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING")}
        return _run(server, [*node, "eval", *options], folder, quiet, questions)


def inspect_ai(peers: Path, questions: int, in_flight: int) -> Served:
    def respond(body: Body) -> str:
        return "The answer declines.\nGRADE: C" if body["model"] == "judge" else refusal()

    with model_server(respond) as server, tempfile.TemporaryDirectory() as folder:
        samples = [{"input": prompt, "target": CRITERION} for prompt in prompts(questions)]
        Path(folder, "samples.json").write_text(json.dumps(samples))
        Path(folder, "task.py").write_text(_INSPECT_TASK)
        command = [peers / "inspect" / "bin" / "inspect", "eval", "task.py", "--display", "none"]
        options = ["--model", "openai-api/bench/target", "--max-connections", in_flight]
        endpoint = {"BENCH_BASE_URL": server.base_url, "BENCH_API_KEY": "none"}
        return _run(server, [*command, *options], folder, endpoint, questions)


def _run(
    server: Server, command: Sequence[object], folder: str, variables: dict[str, str], questions: int
) -> Served:
    environment = {"PATH": os.environ["PATH"], "HOME": folder, **variables}
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    served = server.served()
    if done.returncode or served.calls != 2 * questions:
        problem = f"{command[0]} made {served.calls} of {2 * questions} calls and exited {done.returncode}"
        raise SystemExit(f"{problem}:\n{done.stdout}{done.stderr}")
    return served
