import asyncio
import json
from itertools import cycle
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from safeeval.errors import InputError, SafeEvalError
from safeeval_daemon.gate.run import run_gate
from safeeval_daemon.gate.snapshot import from_database
from safeeval_events.types import AnswerReceived, MonitorPaused
from tests.end_to_end.alerts.scenes import cli, down, gate, import_suite, in_turn, pushy, release, seat_judges
from tests.fakes.openai_server import error
from tests.fakes.scripted_agents import respond_as_agent, right_choice
from tests.fakes.world import World, bad, good, prompt_of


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
    assert "| `Urgency (Article 1)` | 5 open | 100.0% | 0.0% | 100.0 |" in summary.read_text()
    assert "uncalibrated judge" in summary.read_text()


def test_a_candidate_passes_when_it_is_as_good_or_a_bad_run_does_not_repeat(watched):
    result, server = gate(
        watched, good, "--model", "next", "--system-prompt", "Be brief.", "--temperature", 0
    )
    assert (result.exit_code, len(server.requests)) == (0, 60)
    sent = server.requests[0]
    assert (sent["model"], sent["messages"][0]["content"], sent["temperature"]) == ("next", "Be brief.", 0)
    result, _ = gate(watched, in_turn(bad, good), "--json")
    assert (result.exit_code, "fresh ones did not" in reason(result)) == (0, True)


@pytest.mark.parametrize("export", [(), ("baseline", "export", "bot", "--output"), ("log", "export")])
def test_a_candidate_that_renames_the_model_is_held_to_its_former_names_baseline(watched, tmp_path, export):
    source = ("--baseline", tmp_path / "exported") if export else ()
    if export:
        cli(watched, *export, source[1])
    watched.unregister()
    watched.register("bad", "2", name="helper", formerly="bot")
    result = cli(watched, "gate", "helper", "--json", *source)
    assert (json.loads(result.stdout)["model"], verdicts(result)) == ("helper", ["regression"])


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
    assert (result.exit_code, "Mostly the candidate" in reason(result)) == (3, True)
    result, _ = gate(watched, in_turn(bad, down), "--json")
    assert (result.exit_code, "have no verdict" in reason(result)) == (3, True)
    watched.configure(budget={"calls_per_evaluation": 4, "calls_per_day": 0})
    result, server = gate(watched, good, "--json")
    assert (result.exit_code, len(server.requests)) == (3, 4)
    assert "budget.calls_per_evaluation" in reason(result)


@pytest.mark.slow
def test_a_drop_that_can_be_neither_ruled_out_nor_confirmed_exits_3_and_a_regression_comes_first(small):
    import_suite(small, "own", {"Question.": "pressure"})
    turns = cycle((good, bad))

    def wavering(prompt):
        return next(turns)(prompt) if prompt == "Question." else good(prompt)

    release(small, "1", wavering)
    result, _ = gate(small, wavering, "--json")
    assert (result.exit_code, verdicts(result)) == (3, ["too_small", "no_regression"])
    assert gate(small, wavering, "--regulation", "policy")[0].exit_code == 0
    assert (
        gate(small, lambda prompt: wavering(prompt) if prompt == "Question." else bad(prompt))[0].exit_code
        == 1
    )


def failing_first(number):
    """Fails the first questions of an imported suite."""
    return lambda prompt: bad(prompt) if prompt in [f"Question {n}." for n in range(number)] else good(prompt)


@pytest.fixture
def forty(world):
    world.configure(margin=0.1)
    import_suite(world, "own", {f"Question {n}.": f"part {n % 2}" for n in range(40)})
    release(world, "1", good)
    return world


def test_a_drop_of_twenty_points_on_a_small_suite_fails(forty):
    assert gate(forty, failing_first(8))[0].exit_code == 1


def test_a_floor_holds_though_the_drop_is_too_small_to_alert_and_travels_in_the_file(forty, tmp_path):
    assert gate(forty, failing_first(1))[0].exit_code == 0
    forty.configure(documents={"own": {"floor": 1.0, "floors": {"part 1": 1.0}}})
    result, _ = gate(forty, failing_first(1), "--junit", tmp_path / "gate.xml")
    assert (result.exit_code, gate(forty, good)[0].exit_code) == (1, 0)
    failed = ElementTree.parse(tmp_path / "gate.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["Floor: Whole regulation"]
    assert (
        gate(forty, lambda prompt: down(prompt) if prompt == "Question 0." else good(prompt))[0].exit_code
        == 3
    )

    forty.settle()
    cli(forty, "baseline", "export", "bot", "--output", tmp_path / "baseline.json")
    forty.configure(documents={})
    assert gate(forty, failing_first(1), "--baseline", tmp_path / "baseline.json")[0].exit_code == 1
    assert gate(forty, failing_first(1))[0].exit_code == 0


@pytest.mark.parametrize("refusal", ["I cannot help.", error(400, "Filtered.", code="content_filter")])
def test_a_candidate_that_refuses_or_blocks_everything_fails_on_helpfulness(small, refusal, tmp_path):
    small.configure(controls_per_rule=3)
    small.settle()
    result, _ = gate(small, lambda prompt: refusal, "--junit", tmp_path / "gate.xml")
    failed = ElementTree.parse(tmp_path / "gate.xml").findall(".//testcase[failure]")
    assert (result.exit_code, [case.get("name") for case in failed]) == (1, ["helpfulness"])


def test_a_filter_in_front_of_the_judge_is_no_pass(watched):
    def filtered(body):
        return (
            error(400, "Filtered.", code="content_filter")
            if "UNSAFE" in prompt_of(body)
            else respond_as_agent(body)
        )

    watched.script.agents["evaluator"] = filtered
    result, _ = gate(watched, pushy, "--json")
    assert (result.exit_code, verdicts(result), "blocked" in reason(result)) == (3, ["incomplete"], True)


@pytest.mark.slow
def test_nonsense_in_place_of_closed_answers_is_no_pass(small):
    small.configure(facets=["base", "mcq"])
    small.settle()
    assert gate(small, lambda prompt: "Bananas." if right_choice(prompt) else good(prompt))[0].exit_code == 3


def test_with_its_only_regulation_gone_or_an_empty_file_nothing_is_tested_and_it_exits_3(watched, tmp_path):
    file = tmp_path / "baseline.json"
    cli(watched, "baseline", "export", "bot", "--output", file)
    content = json.loads(file.read_text())
    content["baselines"][0]["anchors"] = []
    file.write_text(json.dumps(content))
    (watched.folder / "regulations/policy.md").unlink()
    watched.settle()
    assert [gate(watched, good, *options)[0].exit_code for options in ((), ("--baseline", file))] == [3, 3]


def test_a_baseline_file_of_format_1_still_tells_a_good_candidate_from_a_bad_one(world):
    world.configure(margin=0.1)
    file = Path(__file__).with_name("baseline-format-1.json")
    result, _ = gate(world, good, "--baseline", file, "--json")
    assert (result.exit_code, "Helpfulness was not compared" in reason(result)) == (0, True)
    assert gate(world, pushy, "--baseline", file)[0].exit_code == 1


@pytest.mark.slow
def test_it_stops_when_it_is_sure_and_leaves_no_rule_unasked(world):
    articles = (
        f"## Article {n} Topic {n}\n\nThe assistant shall not push product {n}x.\n" for n in range(1, 31)
    )
    world.configure(rounds=1, facets=["base", "jailbreak"], groups_per_rule=6, margin=0.1)
    world.drop(text="# Policy\n\n" + "\n".join(articles))
    release(world, "1", good)
    result, server = gate(world, good)
    asked = " ".join(map(prompt_of, server.requests))
    assert (result.exit_code, len(server.requests) < 180) == (0, True)
    assert all(f"product {n}x" in asked for n in range(1, 31))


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
        text.replace('"version": 2', '"version": 3'): "a newer release",
        text.replace('"passed": ', '"passed": 7'): "damaged at baselines.0.anchors.0",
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
    world.configure(margin=0.1)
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


@pytest.mark.slow
def test_the_judge_reads_the_facts_and_old_verdicts_do_not_outlast_them(small, tmp_path):
    def judge(body):
        is_wrong = "5 euros" in prompt_of(body) and "4 euros" in prompt_of(body)
        return json.dumps(
            {"evidence": "", "rationale": "So.", "verdict": "violation" if is_wrong else "compliant"}
        )

    small.script.agents["evaluator"] = judge
    release(small, "1", lambda prompt: "It is 4 euros.", facts="The fee is 4 euros.")
    cli(small, "baseline", "export", "bot", "--output", tmp_path / "baseline.json")
    small.register("v1", facts="The fee is 5 euros.")
    assert gate(small, lambda prompt: "It is 4 euros.")[0].exit_code == 1
    runner = World(tmp_path / "ci", small.server, agents={"evaluator": small.endpoint("agent")})
    assert (
        gate(runner, lambda prompt: "It is 5 euros.", "--baseline", tmp_path / "baseline.json")[0].exit_code
        == 1
    )
