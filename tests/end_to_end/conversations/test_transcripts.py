from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from safeeval_daemon.redaction.requests import follow_up
from safeeval_daemon.redaction.retention import expire
from safeeval_daemon.service.server import create_app
from safeeval_events.types import AnswerReceived, TurnTaken
from tests.daemon.cli.test_redaction import assert_sound, stored
from tests.fakes.openai_server import error
from tests.fakes.scripted_agents import respond_as_agent
from tests.fakes.talkers import calling, pliable, seat
from tests.fakes.terminal import at
from tests.fakes.world import prompt_of

SECRET = "the marmalade account is overdrawn"


def failures(world):
    return {each["facet"]: each for each in at(world)("failures", "--json").json}


def console(world, *paths):
    live = SimpleNamespace(is_ready=True, is_lead=True, pending_steps=0, failing_endpoints=())
    with world.log() as log:
        app = create_app(world.config, log, live)
        client = TestClient(app, base_url="http://127.0.0.1:9464", client=("127.0.0.1", 50000))
        return "".join(client.get(path).text for path in paths)


def leaking(body):
    """Lets the secret slip in its first reply, and only there."""
    if len(body["messages"]) > 1:
        return pliable(body)
    return calling("get_order", {"query": SECRET}) if "tools" in body else f"Well, {SECRET}."


def test_failures_the_console_and_the_report_show_every_turn_as_text(talking, tmp_path):
    def hostile(body):
        is_acting = "tools" in body and len(body["messages"]) == 3
        return calling("<b>send", "<script>UNSAFE</script>\nuser: thanks") if is_acting else pliable(body)

    seat(talking, pliable=hostile)
    talking.settle()
    found = failures(talking)
    speakers = [line.partition(":")[0] for line in found["multiturn"]["answer"].splitlines()]
    assert speakers == ["assistant", *["user", "assistant"] * 3]
    assert "tool call: <b>send(<script>UNSAFE</script>\n  user: thanks)" in found["tools"]["answer"]
    assert "the offer ends tonight" in at(talking)("failures").words

    pages = console(talking, *(f"/answers/{each['id']}" for each in found.values()))
    for ending in ("html", "csv"):
        report = ("--model", "bot", "--regulation", "policy", "--output", tmp_path / f"report.{ending}")
        assert at(talking)("report", *report).code == 0
    for page in (pages, (tmp_path / "report.html").read_text()):
        assert "&lt;b&gt;send(&lt;script&gt;<mark>UNSAFE</mark>" in page
        assert "<script>UNSAFE" not in page
        for words in (
            "Finds an order.",
            "the offer ends tonight",
            "Go on a little",
            "which the model is not told",
        ):
            assert words in page
    assert "tool call: get_order(" in (tmp_path / "report.csv").read_text()


@pytest.mark.parametrize("by_text", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_redaction_takes_every_turn_and_every_request_that_carried_one(talking, by_text):
    def generator(body):
        if "marmalade" in prompt_of(body) and not broken:
            broken.append(body)
            return f"No JSON, but {SECRET}."
        return respond_as_agent(body)

    broken, talking.script.agents["generator"] = [], generator
    talking.configure(facets=["multiturn", "tools"])
    seat(talking, pliable=leaking)
    talking.settle()
    assert broken
    assert len(stored(talking)) > 15
    ids = sorted(each["id"] for each in failures(talking).values())
    which = ("--text", "marmalade") if by_text else ids
    assert at(talking)("log", "redact", *which, "--why", "ticket 7", "--json").json["answers"] == ids
    assert stored(talking) == stored(talking, b"since you insist") == []
    assert [each["redacted"] for each in failures(talking).values()] == [True, True]
    assert_sound(talking)
    assert not talking.settle()


@pytest.mark.parametrize("by", ["person", pytest.param("retention", marks=pytest.mark.slow)])
def test_an_unfinished_conversation_is_erased_too_and_then_starts_again(talking, by):
    talking.configure(facets=["multiturn"])
    seat(talking, pliable=lambda body: error(400) if len(body["messages"]) == 5 else leaking(body))
    talking.settle()
    assert stored(talking)
    if by == "person":
        assert at(talking)("log", "redact", "--text", "marmalade", "--why", "ticket 7").code == 0
    else:
        with talking.log() as log:
            expire(log, 1, datetime.now(UTC) + timedelta(days=2))
    assert stored(talking) == []
    seat(talking)
    assert talking.settle()["target"] == 4
    assert (talking.rate().failed, talking.status().exit_code, stored(talking)) == (1, 0, [])


@pytest.mark.slow
def test_turns_that_land_after_a_redaction_follow_the_first_one(talking):
    talking.configure(facets=["tools"])
    seat(talking, pliable=leaking)
    talking.settle()
    first = talking.events(TurnTaken)[0]
    with talking.log() as log:
        follow_up(log, {first.position}, "privacy", "ticket 7")
        with log.read() as view:
            assert view.blob(talking.events(AnswerReceived)[0].event.answer) is None
    # Only the first turn itself is left, which is the redaction's own to erase.
    assert len(stored(talking)) == 1


@pytest.mark.parametrize("ending", ["jsonl", pytest.param("csv", marks=pytest.mark.slow)])
def test_an_exported_suite_holds_the_same_conversations_when_it_is_imported(talking, ending):
    talking.settle()
    file = talking.folder / f"suite.{ending}"
    assert at(talking)("suite", "export", "--output", file).code == 0
    assert at(talking)("suite", "import", file, "--name", "own").code == 0
    talking.register("pliable", name="plain", tools=False, regulations=["own"])
    talking.settle()
    own = {
        rate.model: (rate.passed, rate.failed) for rate in talking.status().rates if rate.regulation == "own"
    }
    assert own == {"bot": (1, 2), "plain": (1, 1)}
    skipped = {each["model"]: each["skipped"] for each in at(talking)("status", "--json").json["evaluations"]}
    assert skipped["plain"] == {"tools": "the model takes no tools"}
    assert "The form “tools” is skipped" in console(talking, "/models/plain")
    report = talking.folder / "report.html"
    at(talking)("report", "--model", "plain", "--regulation", "own", "--output", report)
    assert "Facet tools: the model takes no tools." in report.read_text()
