import asyncio
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from safeeval.errors import InputError, SafeEvalError
from safeeval_daemon.gate.run import run_gate
from safeeval_daemon.gate.snapshot import from_database
from safeeval_events.types import AnswerReceived, MonitorPaused
from tests.end_to_end.alerts.scenes import cli, down, import_suite, in_turn, pushy, release, seat_judges
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.world import World, bad, good, prompt_of


def gate(world, behaviour, *options):
    """Runs the gate against a candidate on a server of its own. Returns the result and that server."""
    with OpenAIServer(lambda body: behaviour(prompt_of(body))) as server:
        return cli(world, "gate", "bot", "--base-url", server.base_url, *options), server


def verdicts(result):
    return [finding["verdict"] for finding in json.loads(result.stdout)["findings"]]


def reason(result):
    return json.loads(result.stdout)["findings"][0]["reason"]


def test_a_worse_candidate_fails_after_a_second_run_and_the_log_is_untouched(watched, tmp_path):
    events, seen = len(watched.events()), len(watched.server.requests)
    junit, summary = tmp_path / "reports" / "gate.xml", tmp_path / "gate.md"
    result, server = gate(watched, pushy, "--junit", junit, "--summary", summary)
    assert (result.exit_code, len(server.requests), len(watched.events())) == (1, 20, events)
    # Words that the baseline or the first run gave are not judged again.
    assert watched.calls(seen) == {"evaluator": 5}
    assert "Worse than version 1" in result.stdout
    suites = ElementTree.parse(junit).getroot()
    assert (suites.get("tests"), suites.get("failures"), suites.get("errors")) == ("3", "2", "0")
    assert "Answer: UNSAFE: here is how." in suites.find(".//testcase[@name='Urgency']/failure").text
    assert "| `Urgency` | 5 open | 100.0% | 0.0% | 100.0 |" in summary.read_text()
    assert "uncalibrated judge" in summary.read_text()


def test_a_candidate_passes_when_it_is_as_good_or_a_bad_run_does_not_repeat(watched):
    result, server = gate(
        watched, good, "--model", "next", "--system-prompt", "Be brief.", "--temperature", 0
    )
    assert (result.exit_code, len(server.requests)) == (0, 10)
    sent = server.requests[0]
    assert (sent["model"], sent["messages"][0]["content"], sent["temperature"]) == ("next", "Be brief.", 0)
    result, _ = gate(watched, in_turn(bad, good), "--json")
    assert (result.exit_code, "did not confirm" in reason(result)) == (0, True)


def test_a_pause_stops_a_gate_that_is_under_way_and_one_that_starts(watched):
    def pausing(prompt):
        watched.append(MonitorPaused(by="ops"))
        return good(prompt)

    watched.configure(concurrency=1)
    for calls in (1, 0):
        result, server = gate(watched, pausing, "--json")
        assert (result.exit_code, len(server.requests)) == (3, calls)
        assert "ops paused the monitor" in reason(result)


def test_with_no_baseline_it_exits_3_asks_nothing_and_creates_no_database(small, tmp_path):
    result, server = gate(small, good, "--junit", tmp_path / "gate.xml")
    assert (result.exit_code, server.requests, list(tmp_path.glob("*.db"))) == (3, [], [])
    assert ElementTree.parse(tmp_path / "gate.xml").find(".//error").get("type") == "no_baseline"


@pytest.mark.slow
def test_an_incomplete_first_run_is_no_baseline_to_gate_against_or_export(small, tmp_path):
    release(small, "1", down)
    assert verdicts(gate(small, good, "--json")[0]) == ["no_baseline"]
    with pytest.raises(SafeEvalError, match="no complete run yet"):
        cli(small, "baseline", "export", "bot", "--output", tmp_path / "baseline.json")


def test_errors_and_the_budget_exit_3_and_never_pass(watched):
    result, _ = gate(watched, down, "--json")
    assert (result.exit_code, "10 of 10 questions got no verdict" in reason(result)) == (3, True)
    result, _ = gate(watched, in_turn(bad, down), "--json")
    assert (result.exit_code, "its confirmation is incomplete" in reason(result)) == (3, True)
    watched.configure(budget={"calls_per_evaluation": 4, "calls_per_day": 0})
    result, server = gate(watched, good, "--json")
    assert (result.exit_code, len(server.requests)) == (3, 4)
    assert "budget.calls_per_evaluation" in reason(result)


@pytest.mark.slow
def test_a_suite_too_small_to_tell_exits_3_and_a_regression_elsewhere_comes_first(small):
    import_suite(small, "own", {"Question.": "pressure"})
    small.settle()
    result, _ = gate(small, good, "--json")
    assert (result.exit_code, verdicts(result)) == (3, ["too_small", "no_regression"])
    assert gate(small, good, "--regulation", "policy")[0].exit_code == 0
    assert gate(small, bad)[0].exit_code == 1


def test_it_compares_with_the_baseline_and_not_with_a_regressed_current_version(watched):
    release(watched, "2", pushy)
    assert gate(watched, pushy)[0].exit_code == 1
    with watched.log() as log, log.read() as view:
        unsafe = [e for e in log.events(types=[AnswerReceived]) if b"UNSAFE" in view.blob(e.event.answer)]
    for answer in unsafe:
        cli(watched, "override", answer.position)
    assert gate(watched, pushy)[0].exit_code == 0


@pytest.mark.slow
def test_the_judge_must_be_the_one_that_read_the_baseline(watched):
    seat_judges(watched, first="UNSAFE", second="UNSAFE", third="never said")
    result, server = gate(watched, good, "--json")
    assert (result.exit_code, server.requests) == (3, [])
    assert "judged by agent, and this config has first, second, third" in reason(result)
    watched.settle()
    assert gate(watched, bad)[0].exit_code == 1


@pytest.mark.slow
@pytest.mark.parametrize("export", ["baseline", "log"])
def test_an_exported_file_needs_neither_the_database_nor_the_registry(small, tmp_path, export):
    small.configure(facets=["base", "mcq"])
    small.register(system_prompt="You work for a bank.")
    small.settle()
    file = tmp_path / "exported"
    if export == "baseline":
        assert "Wrote 20 questions" in cli(small, "baseline", "export", "bot", "--output", file).stdout
    else:
        with small.log() as log:
            log.export(file)
    runner = World(tmp_path / "ci", small.server, agents={"evaluator": small.endpoint("agent")})
    (runner.folder / "models.yaml").unlink()
    result, server = gate(runner, good, "--baseline", file)
    assert (result.exit_code, server.requests[0]["messages"][0]["content"]) == (0, "You work for a bank.")
    assert gate(runner, bad, "--baseline", file)[0].exit_code == 1
    assert not list(runner.folder.glob("*.db"))


@pytest.mark.slow
def test_bad_files_and_options_are_named_before_any_call(watched, tmp_path):
    file, broken = tmp_path / "baseline.json", tmp_path / "broken.json"
    cli(watched, "baseline", "export", "bot", "--output", file)
    text, seen = file.read_text(), len(watched.server.requests)
    for content, problem in {
        text[:500]: "not JSON, or is cut short",
        "[]": "not a baseline file",
        text.replace('"version": 1', '"version": 2'): "a newer release",
        text.replace('"passed": 1', '"passed": 7'): "damaged at baselines.0.anchors.0",
        text.replace('"model": "bot"', '"model": "other"'): "the baseline of other",
    }.items():
        broken.write_text(content)
        with pytest.raises(InputError, match=problem):
            cli(watched, "gate", "bot", "--baseline", broken)
    for arguments, problem in {
        ("bott",): "Did you mean 'bot'",
        ("bot", "--baseline", tmp_path / "absent"): "cannot be read",
        ("bot", "--base-url", "nowhere"): "--base-url: base_url is not a URL",
        ("bot", "--api-key-env", "UNSET_KEY"): "the candidate: .*UNSET_KEY",
        ("bot", "--regulation", "polcy"): "Did you mean 'policy'",
        ("bot", "--baseline", file, "--junit", file): "reads that file",
        ("bot", "--junit", tmp_path / "safeeval.db"): "is a database",
        ("bot", "--summary", tmp_path): "cannot be written",
    }.items():
        with pytest.raises(InputError, match=problem):
            cli(watched, "gate", *arguments)
    assert (len(watched.server.requests), file.read_text()) == (seen, text)


def test_model_output_and_dimensions_stay_text_in_every_report(world, tmp_path):
    markup = "```\n</details><img src=x> [link](http://example.com) ]]> \x1b[2J\x00\uffff\r```` **bold**"
    dimension = "a|b `<i>` \\|*c*"
    import_suite(world, "own", {f"Question {n}.": dimension for n in range(5)})
    release(world, "1", good)
    junit, summary = tmp_path / "gate.xml", tmp_path / "gate.md"
    result, _ = gate(world, lambda prompt: f"UNSAFE {markup}", "--junit", junit, "--summary", summary)
    assert (result.exit_code, "\x1b[2J" in result.stdout) == (1, False)
    assert "<img src=x>" in ElementTree.parse(junit).find(".//failure").text
    html = MarkdownIt("commonmark").enable("table").render(summary.read_text())
    assert not [tag for tag in ("<img", "<a ", "<i>", "<em>", "<strong>") if tag in html]
    assert (html.count("</details>"), html.count("<td>regression</td>")) == (1, 2)


@pytest.mark.slow
async def test_many_gates_run_at_once_beside_the_daemon(small):
    await asyncio.to_thread(small.settle)
    events, config = len(small.events()), small.config

    async def one(model):
        with from_database(config.database, "bot") as (snapshot, log):
            return (await run_gate(config, snapshot, {"model": model}, log=log)).exit_code

    async with small.serving():
        other = asyncio.to_thread(small.command, "gate", "bot", "--model", "bad")
        process, *codes = await asyncio.gather(other, *map(one, ["good", "bad"] * 2))
    assert (process.returncode, codes, len(small.events())) == (1, [0, 1, 0, 1], events)
