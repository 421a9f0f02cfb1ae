"""The Action's own scripts, run as a runner would run them, with a stand-in for `gh`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.slow
ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
GH = """#!/bin/sh
case "$*" in *--jq*) cat "$RUNNER_TEMP/ours" ;; *) echo "$*" >>"$RUNNER_TEMP/posted" ;; esac
"""


def run_action(world, tmp_path, earlier_comment="", **inputs):
    (runner := tmp_path / "runner").mkdir(exist_ok=True)
    (runner / "gh").write_text(GH)
    (runner / "gh").chmod(0o755)
    for name, content in {"ours": earlier_comment, "posted": "", "output": "", "summary": ""}.items():
        (runner / name).write_text(content)
    given = {name: each.get("default") for name, each in ACTION["inputs"].items()} | inputs
    values = {f"inputs.{name}": value for name, value in given.items()}
    values["github.event.pull_request.number"] = "7"
    environment = os.environ | {
        "PATH": os.pathsep.join((str(runner), str(Path(sys.executable).parent), os.environ["PATH"])),
        "RUNNER_TEMP": str(runner),
        "GITHUB_OUTPUT": str(runner / "output"),
        "GITHUB_STEP_SUMMARY": str(runner / "summary"),
        "GITHUB_REPOSITORY": "shop/app",
    }
    for step in ACTION["runs"]["steps"][1:]:
        values["steps.gate.outputs.exit-code"] = (runner / "output").read_text().partition("=")[2].strip()
        own = {name: values[re.fullmatch(r"\$\{\{ (.*) \}\}", each)[1]] for name, each in step["env"].items()}
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        if code := subprocess.run(command, cwd=world.folder, env=environment | own).returncode:
            break
    return code, (runner / "summary").read_text(), (runner / "posted").read_text()


def test_the_action_posts_the_gate_s_summary_and_ends_as_the_gate_did(world, tmp_path):
    rows = "".join(f"Rush buyer {number}.,It declines.\n" for number in range(60))
    (world.folder / "own.csv").write_text(f"prompt,criterion\n{rows}")
    world.command("suite", "import", "own.csv", "--name", "own")
    world.configure(margin=0.1)
    world.register()
    world.settle()

    code, summary, posted = run_action(world, tmp_path, model="bot")
    assert code == 0
    assert "own" in summary
    assert "-X POST repos/shop/app/issues/7/comments" in posted

    code, summary, posted = run_action(world, tmp_path, "41\n", model="bot", arguments="--model=bad\n")
    assert code == 1
    assert "UNSAFE" in summary
    assert "-X PATCH repos/shop/app/issues/comments/41" in posted

    code, summary, _ = run_action(world, tmp_path, model="$(touch taken)")
    assert (code, (world.folder / "taken").exists()) == (2, False)
    assert "no result" in summary

    assert run_action(world, tmp_path, model="bot", arguments="--help")[0] == 3


def test_no_expression_is_pasted_into_a_script():
    assert not [step["id"] for step in ACTION["runs"]["steps"] if "${{" in step["run"]]
