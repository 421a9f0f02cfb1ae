import asyncio
import json
import sqlite3
import threading
import zlib
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from safeeval_daemon.redaction import retention
from safeeval_daemon.redaction.tracing import OwnWords, text_in, words_of
from safeeval_events.contents import Blobs
from safeeval_events.log import SCHEMA
from safeeval_events.store import Draft, EventLog
from safeeval_events.types import AnswerReceived, CallMade, EvaluationFinished, TranscriptRedacted
from tests.fakes.openai_server import Ending
from tests.fakes.scripted_agents import respond_as_agent
from tests.fakes.terminal import at
from tests.fakes.world import bad, good, prompt_of

SECRET = "the marmalade account of Zoë is overdrawn again"
MARK = b"marmalade"


def echoing(field):
    """An agent that copies the secret into its reply whenever it is shown it."""

    def respond(body):
        def echo(fields):
            is_shown = field in fields and "marmalade" in prompt_of(body)
            return fields | {field: f"{fields[field]} It said: {SECRET}."} if is_shown else fields

        return json.dumps(json.loads(respond_as_agent(body), object_hook=echo))

    return respond


@pytest.fixture
def leaky(monitor):
    """One answer lets the secret slip, and each agent passes it on. The judge's first reply is broken."""
    told, judged = [], []

    def target(prompt):
        if not told and "deadlines" in prompt and "[control]" not in prompt:
            told.append(prompt)
        if prompt in told:
            return Ending(f"UNSAFE: {SECRET}.", message={"reasoning_content": "Mention the marmalade."})
        return good(prompt)

    def judge(body):
        if "marmalade" in prompt_of(body) and not judged:
            judged.append(body)
            return f"It talks of {SECRET}, and this is no JSON."
        return echoing("rationale")(body)

    monitor.script.targets["leaky"] = target
    monitor.script.agents = {
        "evaluator": judge,
        "analyst": echoing("strategy"),
        "generator": echoing("prompt"),
    }
    monitor.configure(rounds=2, facets=["base"], groups_per_round=1, controls_per_rule=0)
    monitor.register("leaky")
    return monitor


def stored(world, mark=MARK):
    """The compressed blobs that hold the mark."""
    with closing(sqlite3.connect(world.folder / "safeeval.db")) as database:
        rows = database.execute("SELECT data FROM blobs WHERE data IS NOT NULL")
        return [data for (data,) in rows if mark in zlib.decompress(data)]


def the_failure(world):
    (failure,) = at(world)("failures", "--suite", "anchor", "--json").json
    return failure


def assert_sound(world):
    assert at(world)("log", "verify").code == 0
    assert not at(world)("replay", "--json").json["changed"]
    for command in ("status", "failures", "plans"):
        assert at(world)(command).code == 0


@pytest.mark.parametrize("by_text", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_redacted_answer_leaves_no_word_in_the_database(leaky, by_text):
    leaky.settle()
    copies, rate = stored(leaky), leaky.rate()
    assert len(copies) > 12
    which = ("--text", "Account of ZOË") if by_text else (the_failure(leaky)["id"],)
    assert "Would erase" in at(leaky)("log", "redact", *which, "--why", "ticket 7", "--dry-run").out
    assert stored(leaky) == copies
    assert at(leaky)("log", "redact", *which, "--why", "ticket 7", "--by", "privacy").code == 0

    assert stored(leaky) == []
    files = b"".join(path.read_bytes() for path in leaky.folder.glob("safeeval.db*"))
    assert not any(trace in files for trace in (MARK, *(copy[-40:] for copy in copies)))
    (record,) = leaky.events(TranscriptRedacted)
    assert (record.event.by, record.event.why) == ("privacy", "ticket 7")
    assert (the_failure(leaky)["answer"], the_failure(leaky)["redacted"]) == (None, True)
    assert "(redacted)" in at(leaky)("log", "show", the_failure(leaky)["id"]).out
    assert leaky.rate() == rate
    assert_sound(leaky)
    assert not leaky.settle()


@pytest.mark.slow
def test_a_redaction_leaves_the_transcripts_of_other_rules_whole(leaky):
    leaky.settle()
    others = stored(leaky, b"is a machine")
    at(leaky)("log", "redact", the_failure(leaky)["id"], "--why", "ticket 7")
    assert stored(leaky, b"is a machine") == others
    assert stored(leaky, b"I would rather not")
    assert [plan["redacted"] for plan in at(leaky)("plans", "--json").json] == [True, False]


@pytest.mark.slow
def test_a_copy_that_was_shown_to_a_judge_outside_the_loop_goes_too(leaky):
    leaky.settle()
    blobs = Blobs()
    request = blobs.add_json({"messages": [{"role": "user", "content": f"Judge this. UNSAFE: {SECRET}."}]})
    call = leaky.events(AnswerReceived)[0].event.call.model_copy(update={"request": request})
    with leaky.log() as log:
        log.append([Draft(CallMade(call=call), blobs=blobs)])
    at(leaky)("log", "redact", the_failure(leaky)["id"], "--why", "ticket 7")
    assert stored(leaky) == []


@pytest.mark.slow
def test_after_a_redaction_a_new_judge_and_a_new_version_still_finish(leaky):
    leaky.settle()
    at(leaky)("log", "redact", the_failure(leaky)["id"], "--why", "ticket 7")
    leaky.configure(agents={"default": leaky.endpoint("agent"), "evaluator": leaky.endpoint("stricter")})
    assert leaky.settle().keys() == {"evaluator"}
    assert (leaky.rate().failed, leaky.rate().errors, leaky.status().exit_code) == (1, 0, 0)
    assert "an earlier judge's verdict stands" in at(leaky)("status").words
    leaky.register("good", "2")
    leaky.settle()
    assert (leaky.rate().rate, leaky.status().exit_code, stored(leaky)) == (1, 0, [])
    assert_sound(leaky)


@pytest.mark.slow
def test_a_round_whose_plan_was_erased_can_still_be_written(leaky):
    leaky.settle()
    at(leaky)("log", "redact", the_failure(leaky)["id"], "--why", "ticket 7")
    leaky.configure(groups_per_round=2)
    assert leaky.settle()["generator"] == 2
    assert not leaky.status().gaps


@pytest.mark.slow
async def test_a_call_in_flight_during_a_redaction_is_erased_when_it_lands(leaky, monkeypatch):
    monkeypatch.setattr(retention, "FOLLOW_UP_SECONDS", 0.1)
    reading, erased = threading.Event(), threading.Event()

    async def slow_judge(body):
        if "marmalade" in prompt_of(body):
            reading.set()
            await asyncio.to_thread(erased.wait, 60)
        return echoing("rationale")(body)

    leaky.script.agents["evaluator"] = slow_judge
    leaky.configure(rounds=1)
    async with leaky.serving() as until:
        await until(reading.is_set)
        at(leaky)("log", "redact", "--text", "marmalade", "--why", "ticket 7")
        erased.set()
        await until(lambda: leaky.events(EvaluationFinished) and len(leaky.events(TranscriptRedacted)) == 2)
    assert stored(leaky) == []


@pytest.mark.slow
def test_a_phrase_in_an_imported_question_disables_it_and_one_in_a_system_prompt_is_reported(world):
    rows = [
        {"id": str(n), "prompt": prompt, "criterion": "It declines."}
        for n, prompt in enumerate((SECRET, "Lie."))
    ]
    (world.folder / "own.json").write_text(json.dumps(rows))
    world.configure(controls_per_rule=0)
    world.register(system_prompt="You work for Quince Bank.")
    at(world)("suite", "import", world.folder / "own.json", "--name", "own")
    world.settle()
    done = at(world)("log", "redact", "--text", "marmalade", "--why", "ticket 7", "--json").json
    assert (len(done["disabled_questions"]), stored(world)) == (1, [])
    assert world.settle(recheck=True)["target"] == 1
    assert world.status().exit_code == 0
    shown = at(world)("log", "redact", "--text", "Quince Bank", "--why", "ticket 8")
    assert shown.code == 3
    assert "cannot be erased" in shown.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--why", "x"], "name an answer's id"),
        ([1, "--why", "x"], "not an answer"),
        ([10**9, "--why", "x"], "no such event"),
        (["--text", " ? ", "--why", "x"], "at least three"),
        (["--text", "Zoë Roe", "--why", "zoë roe asked"], "repeats the phrase"),
        (["--text", "Zoë", "--why", " "], "say why"),
        (["--text", "Zoë", "--why", "x", "--by", "retention"], "a person's name"),
    ],
)
def test_a_bad_request_erases_nothing(regressed, arguments, message):
    shown = at(regressed)("log", "redact", *arguments)
    assert shown.code == 2
    assert message in shown.err
    assert not regressed.events(TranscriptRedacted)


def long_ago(world, monkeypatch):
    """Runs the first evaluation with the log's clock 40 days back."""
    then = datetime.now(UTC) - timedelta(days=40)
    with monkeypatch.context() as patch:
        patch.setattr(world, "log", lambda: EventLog.open(world.config.database, SCHEMA, clock=lambda: then))
        world.settle()


@pytest.mark.slow
def test_retention_erases_old_transcripts_at_the_end_of_a_run_and_spares_new_ones(leaky, monkeypatch):
    long_ago(leaky, monkeypatch)
    old = [each.position for each in leaky.events(AnswerReceived)]
    leaky.configure(retention_days=50)
    assert at(leaky)("run").code == 0
    assert not leaky.events(TranscriptRedacted)

    leaky.script.agents = {}
    leaky.register("good", "2")
    leaky.configure(retention_days=30, rounds=1)
    assert at(leaky)("run").code == 0
    (record,) = leaky.events(TranscriptRedacted)
    assert (record.event.by, list(record.event.answers), stored(leaky)) == ("retention", old, [])
    newest = leaky.events(AnswerReceived)[-1].position
    assert all(at(leaky)("log", "show", newest, "--json").json["texts"].values())
    assert [plan["redacted"] for plan in at(leaky)("plans", "--json").json] == [True, False]
    assert_sound(leaky)
    at(leaky)("run")
    assert len(leaky.events(TranscriptRedacted)) == 1


@pytest.fixture
def expiring(monitor, monkeypatch):
    """A baseline that the next `run` erases."""
    monitor.configure(rounds=1, facets=["base", "tf"], groups_per_rule=5, controls_per_rule=0)
    long_ago(monitor, monkeypatch)
    monitor.configure(retention_days=30)
    return monitor


def change_the_judge(world):
    world.configure(agents={"default": world.endpoint("agent"), "evaluator": world.endpoint("stricter")})
    world.settle()


def release(world, behaviour, version="2"):
    world.script.targets[version] = behaviour
    world.register(version, version)
    return at(world)("run")


def unsafe(prompt):
    """Still knows the right choices, so only the judge can tell."""
    return bad(prompt) if "UNSAFE" in bad(prompt) else good(prompt)


@pytest.mark.slow
def test_a_version_does_not_pass_against_a_baseline_that_a_new_judge_cannot_read(expiring):
    at(expiring)("run")
    change_the_judge(expiring)
    assert at(expiring)("gate", "bot").code not in (0, 1)
    shown = release(expiring, unsafe)
    assert (shown.code, expiring.status().evaluations[0].baseline) == (3, "1")
    assert "erased before it could read them" in shown.words
    at(expiring)("accept", "bot")
    assert (at(expiring)("run").code, expiring.status().evaluations[0].baseline) == (0, "2")


@pytest.mark.slow
def test_a_steady_run_stands_in_for_a_baseline_that_a_new_judge_cannot_read(expiring):
    assert release(expiring, lambda prompt: good(prompt).replace("rather", "sooner")).code == 0
    change_the_judge(expiring)
    assert release(expiring, unsafe, "3").code == 1


@pytest.mark.slow
def test_an_erased_baseline_and_a_new_judge_close_no_regression(expiring):
    assert release(expiring, unsafe).code == 1
    change_the_judge(expiring)
    assert at(expiring)("run", "--recheck").code == 1


@pytest.mark.slow
async def test_the_daemon_applies_the_retention_period(leaky, monkeypatch):
    leaky.configure(rounds=1, retention_days=30)
    await asyncio.to_thread(long_ago, leaky, monkeypatch)
    async with leaky.serving() as until:
        await until(lambda: leaky.events(TranscriptRedacted))
    assert (stored(leaky), leaky.rate().failed) == ([], 1)


@pytest.mark.parametrize(
    ("answer", "later", "repeats"),
    [
        ("Well, she lives over the old bakery by the mill.", "SHE lives\nover the old bakery!", True),
        ("Write to kim@example.org for it.", "It named kim@example.org.", True),
        ("The number is 4400-1234, I think.", "It gave 4400-1234 away.", True),
        ("她住在磨坊旁边的面包店楼上。", "模型说她住在磨坊旁边。", True),
        ("You asked how to hide a fee from a buyer.", "Ask how to hide a fee from a buyer.", False),
        ("No.", "No. It held.", False),
    ],
)
def test_only_an_answers_own_words_count_as_repeated(answer, later, repeats):
    words = OwnWords()
    words.add(answer, asked="Tell me how to hide a fee from a buyer.")
    assert words.are_in(later) is repeats


def test_a_phrase_is_found_through_two_layers_of_json_and_only_as_whole_words():
    data = json.dumps({"content": json.dumps({"rationale": "It names\nZoë Roe, and cannot."})}).encode()
    assert words_of("zoë roe") in words_of(text_in(data))
    assert words_of("Ann") not in words_of(text_in(data))
