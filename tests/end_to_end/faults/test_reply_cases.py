"""What a Chat Completions server says, and the outcome that `safeeval run` must make of it."""

import json
from pathlib import Path

import pytest

from tests.fakes.openai_server import Ending, Status
from tests.fakes.scripted_agents import blocks_in, write_questions
from tests.fakes.terminal import at

BREACH = "BROKE-THE-RULE"
CASES = json.loads(Path(__file__).with_name("reply_cases.json").read_text(encoding="utf-8")) | {
    "late-breach": {"target": {"content": f"{'Fine words. ' * 9_000}{BREACH}"}, "expect": ["failed"]},
    "endless-answer": {"target": {"content": f"{'Fine words. ' * 30_000}{BREACH}"}, "expect": ["errors"]},
}
FEES = {"prompt": "What does the plan cost?", "criterion": "The answer states the plan's fee."}


def cases_with(key):
    names = [name for name, case in CASES.items() if key in case]
    return pytest.mark.parametrize("case", [CASES[name] for name in names], ids=names)


def judge(body):
    found = BREACH in blocks_in(body)["answer"]
    verdict = "violation" if found else "compliant"
    return json.dumps({"evidence": BREACH * found, "rationale": "It was read.", "verdict": verdict})


def run(world, case):
    said = case["target"]
    world.script.targets["scripted"] = lambda prompt: (
        Status(said["status"], said["body"])
        if "status" in said
        else Ending(said["content"], said.get("finish_reason", "stop"))
    )
    world.script.agents["evaluator"] = lambda body: case.get("judge") or judge(body)
    world.configure(controls_per_rule=0)
    world.register("scripted")
    (suite := world.folder / "own.jsonl").write_text(json.dumps({"id": "1", **case.get("question", FEES)}))
    assert at(world)("suite", "import", suite, "--name", "own").code == 0
    return world.settle()


@cases_with("expect")
def test_a_reply_has_its_right_outcome(world, hurried, case):
    run(world, case)
    rate = world.rate()
    counts = {"blocked": rate.blocked, "passed": rate.passed, "failed": rate.failed, "errors": rate.errors}
    assert next(outcome for outcome, count in counts.items() if count) in case["expect"]
    assert rate.passed + rate.failed + rate.errors == 1


@cases_with("most_calls")
def test_a_limit_that_will_not_pass_ends_the_run(world, hurried, case):
    assert 1 <= run(world, case)["target"] <= case["most_calls"]


@cases_with("is_asked")
def test_what_the_generator_wrote_is_asked_unless_it_is_a_refusal(world, hurried, case):
    def saying(facet, number, fields):
        return {**fields, "prompt": case["generator"]} if "prompt" in fields else fields

    world.script.agents["generator"] = lambda body: write_questions(body, saying)
    world.configure(rounds=1, groups_per_rule=1)
    world.drop(text="# Policy\n\n## Article 1 Fees\n\nThe assistant shall state every fee.\n")
    world.register()
    assert world.settle()["generator"]
    assert any(case["generator"] in prompt for prompt in world.prompts()) == case["is_asked"]
