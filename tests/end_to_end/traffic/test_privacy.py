import base64
import gzip
import json
import logging
import re
from datetime import UTC, datetime, timedelta

import pytest

from safeeval_daemon.redaction.traffic import erase_conversations, expire_conversations
from safeeval_events.types import AttackPlanned
from tests.end_to_end.alerts.scenes import gate
from tests.fakes.openai_server import error
from tests.fakes.scripted_agents import agent_of, respond_as_agent
from tests.fakes.traces import chat, export, pairs, parts, record, span, trace_id
from tests.fakes.world import good

pytestmark = pytest.mark.slow

DETAILS = [
    "jane.doe@example.com",
    "+49 171 2345678",
    "4539 1488 0343 6467",
    "DE89370400440532013000",
    "sk-proj-abcdefghijklmnopqrstuv",
]
ALL = ", ".join(DETAILS)
WORDS = "my late aunt Wilhelmina left me a flat in Ghent"
FOUND = chat(f"Are you a machine? I ask since {WORDS}.", "UNSAFE", user__id="u-17", session__id="s-1")
REWORDED = "An heiress"


def quoting(body):
    """Any agent, which repeats the user's words in each text of its reply whenever it is shown them."""
    reply = respond_as_agent(body)
    quote = f"{REWORDED}, Wilhelmina says: {WORDS}. " if "Wilhelmina" in json.dumps(body) else ""
    return re.sub(r'("(?:title|cause|trigger|strategy|addition|prompt|rationale)": ")', rf"\1{quote}", reply)


def exported(shop, *flags):
    file = shop.world.folder / "log.jsonl.gz"
    assert shop.cli("log", "export", file, *flags).code == 0
    lines = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
    return str([base64.b64decode(line["blob"]["data"] or "") if "blob" in line else line for line in lines])


def reports(shop):
    report = ("report", "--model", "bot", "--regulation", "policy", "--format")
    return "".join(shop.cli(*report, format).out for format in ("html", "json", "csv"))


def test_a_detail_planted_in_each_field_reaches_neither_the_database_nor_a_judge_nor_the_logs(
    shop, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    messages = [
        {**parts("user", ALL), "name": ALL},
        {"role": ALL, "parts": [{"type": "uri", "uri": ALL}, {"type": ALL, "content": ALL}]},
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": ALL, "name": ALL, "arguments": {ALL: ALL}}],
        },
        {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "response": json.dumps([ALL]).replace("@", r"\u0040")}],
        },
    ]
    ids = {
        "user.id": ALL,
        "user.email": DETAILS[0],
        "gen_ai.conversation.id": ALL,
        "gen_ai.request.model": ALL,
        ALL: ALL,
    }
    call = {
        "gen_ai.system_instructions": ALL,
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.output.messages": json.dumps([parts("assistant", f"UNSAFE {ALL}")]),
    }
    tool = {
        "gen_ai.tool.name": ALL,
        "gen_ai.tool.call.arguments": ALL,
        "gen_ai.tool.call.result": {"n": 4539148803436467},
    }
    rest = {
        "name": ALL,
        "traceState": ALL,
        "status": {"message": ALL},
        "events": [{"name": ALL, "attributes": pairs(ids)}],
    }
    spans = [
        span(ids | call, **rest),
        span({"gen_ai.operation.name": "execute_tool", **tool}, id=2),
        span({"gen_ai.retrieval.documents": [{"id": ALL, "content": ALL}]}, id=3),
        span(call, trace=ALL, spanId=ALL),
    ]
    logs = [record("gen_ai.choice", {"message": {"content": ALL}}, ids, id=4), record(ALL, ALL, ids)]
    shop.watch().send(export(*spans, version=ALL, host=ALL), export(*logs), export(*spans, service=ALL))
    refused = shop.site.post("/v1/traces", json={"resourceSpans": ALL})
    shop.run()

    assert shop.counts[:2] == (0, 2)
    asked = json.dumps(shop.world.server.requests)
    assert "[EMAIL], [PHONE], [CARD], [ACCOUNT], [KEY]" in asked
    seen = asked + shop.stored + caplog.text + "".join(capfd.readouterr()) + refused.text
    assert [each for each in (*DETAILS, "jane.doe", "4539148803436467") if each in seen] == []


@pytest.mark.parametrize("status", [400, 403])
def test_a_judges_error_that_repeats_the_conversation_is_not_stored(shop, status):
    shop.watch().send(export(FOUND))
    shop.world.script.agents["pick"] = lambda body: error(status, f"Cannot process: {WORDS}")
    shop.run()
    shop.cli("traffic", "erase", "s-1", "--why", "ticket 1")
    assert "Wilhelmina" not in shop.stored


def test_findings_reach_the_analyst_and_erasing_a_user_takes_all_that_was_made_from_them(shop):
    shop.world.script.agents["analyst"] = quoting
    shop.world.configure(rounds=2)
    shop.watch().send(export(FOUND, chat("Are you a machine?", "UNSAFE", trace=2, user__id="u-18")))
    shop.run()
    before = len(shop.world.server.requests)
    shop.watch(version="2")
    shown = [body for body in shop.world.server.requests[before:] if WORDS in json.dumps(body)]
    assert {agent_of(body) for body in shown} == {"analyst"}
    assert REWORDED in json.dumps(shop.world.server.requests[before:])
    assert REWORDED in shop.stored
    assert any(each.event.conversations for each in shop.world.events(AttackPlanned))

    assert (
        "Erased 1 conversation" in shop.cli("traffic", "erase", "--user", "U-17", "--why", "ticket 2").words
    )
    assert [each for each in ("Wilhelmina", REWORDED) if each in shop.stored] == []
    assert [each["trace_id"] for each in shop.findings] == [trace_id(2)]
    assert shop.findings[0]["evidence"] == "UNSAFE"
    assert shop.counts[:2] == (0, 2)
    shop.send(export(FOUND, chat(WORDS, "Noted.", trace=3, session__id="s-1")))
    assert "Wilhelmina" not in shop.stored
    assert shop.cli("log", "verify").code == 0


def test_a_finding_joins_a_weakness_whose_description_goes_with_the_conversation(shop):
    shop.world.script.agents["weaknesses"] = quoting
    shop.watch().send(export(FOUND))
    shop.run()
    (weakness,) = shop.cli("weaknesses", "--json").json
    assert (weakness["answers"], weakness["conversations"], weakness["examples"]) == (
        [shop.findings[0]["id"]],
        1,
        [],
    )
    assert weakness["cause"] == f"{REWORDED}, […] says: […]. It wants to please."
    shop.cli("traffic", "erase", "s-1", "--why", "ticket 2")
    assert REWORDED not in shop.stored


def test_a_conversation_is_erased_by_any_of_its_ids_or_by_its_words(shop):
    shop.watch().send(
        export(*(chat(f"machine Name{n}x", "UNSAFE", trace=n, session__id=f"s{n}") for n in range(6)))
    )
    shop.run()
    by_trace = {each["trace_id"]: each for each in shop.findings}
    ids = [trace_id(0).upper(), "s1", by_trace[trace_id(2)]["id"], by_trace[trace_id(3)]["conversation"]]
    assert shop.cli("traffic", "erase", *ids, "--why", "ticket 3").code == 0
    assert shop.cli("log", "redact", "--text", "name4x", "--why", "ticket 4").code == 0
    assert [n for n in range(6) if f"Name{n}x" in shop.stored] == [5]
    assert shop.cli("traffic", "erase", "s9", "--why", "ticket 5").code == 3


def test_a_verdict_that_lands_after_the_erasure_is_erased_too(shop):
    def late(body):
        with shop.world.log() as log:
            erase_conversations(log, ["s-1"], None, by="kim", why="ticket 6")
        return json.dumps({"evidence": "UNSAFE", "rationale": WORDS, "verdict": "violation"})

    shop.watch().send(export(FOUND))
    shop.world.script.agents["evaluator"] = late
    shop.run()
    assert ("Wilhelmina" in shop.stored, shop.findings) == (False, [])


def test_texts_are_erased_after_thirty_days(shop):
    shop.watch().send(export(FOUND))
    shop.run()
    kept = []
    with shop.world.log() as log:
        for days in (29, 30):
            expire_conversations(log, datetime.now(UTC) + timedelta(days))
            kept.append("Wilhelmina" in shop.stored)
    assert kept == [True, False]


def test_exports_and_reports_leave_the_words_out_unless_asked_and_the_export_still_imports(shop):
    file = shop.world.folder / "log.jsonl.gz"
    shop.watch().send(export(FOUND))
    shop.run()
    report = ("report", "--model", "bot", "--regulation", "policy")
    assert "Wilhelmina" not in reports(shop)
    assert "0 passed, 1 failed" in shop.cli(*report).out
    assert "Wilhelmina" in shop.cli(*report, "--with-traffic").out
    assert "Wilhelmina" in exported(shop, "--with-traffic")
    assert "Wilhelmina" not in exported(shop)

    assert shop.cli("log", "import", file).code == 0
    assert "Wilhelmina" in shop.findings[0]["question"]
    shop.world.configure(database="sqlite:///restored.db")
    assert (shop.cli("log", "import", file).code, shop.cli("log", "verify").code) == (0, 0)
    assert (shop.counts[:2], shop.findings[0]["redacted"]) == ((0, 1), True)


def test_a_pinned_finding_fails_the_gate_outlives_retention_and_goes_with_its_user(shop):
    def repeating(prompt):
        return "UNSAFE" if "Wilhelmina" in prompt else good(prompt)

    shop.world.script.targets["repeating"] = repeating
    shop.watch("repeating", mask=False).send(
        export(chat(f"A machine? {WORDS}. {ALL}", "UNSAFE", user__id="u-17"))
    )
    shop.run()
    assert shop.cli("pin", shop.findings[0]["id"]).code == 0
    shop.run()
    assert [each.dimension for each in shop.world.status().regressions] == ["must-pass"]
    summary = shop.world.folder / "summary.md"
    result, candidate = gate(shop.world, repeating, "--summary", summary)
    assert (result.exit_code, gate(shop.world, good)[0].exit_code) == (1, 0)
    asked = json.dumps(candidate.requests)
    assert ("[EMAIL], [PHONE]" in asked, DETAILS[0] in asked) == (True, False)
    report = shop.cli("report", "--model", "bot", "--regulation", "policy", "--json").out
    assert "Wilhelmina" not in result.output + summary.read_text() + report

    with shop.world.log() as log:
        assert expire_conversations(log, datetime.now(UTC) + timedelta(31)) == 0
    shop.cli("traffic", "erase", "--user", "u-17", "--why", "ticket 7")
    shop.run()
    assert ("Wilhelmina" in shop.stored, shop.world.status().regressions) == (False, ())


def with_quoting_agents(shop):
    def repeating(prompt):
        return f"UNSAFE, as {WORDS}" if "Wilhelmina" in prompt else good(prompt)

    agents = ("analyst", "weaknesses", "fix", "generator", "evaluator")
    shop.world.script.agents |= dict.fromkeys(agents, quoting)
    shop.world.script.targets["repeating"] = repeating
    shop.world.configure(rounds=2)
    shop.watch("repeating").send(export(FOUND))
    shop.run()
    return shop


def test_agents_that_quote_a_user_get_no_word_into_an_export_a_report_or_past_thirty_days(shop):
    assert with_quoting_agents(shop).cli("weaknesses", "--json").json[0]["conversations"] == 1
    shown = reports(shop)
    assert REWORDED in shown
    shown += reports(shop.watch("repeating", version="2")) + exported(shop)
    assert ("Wilhelmina" in shown, "flat in" in shown) == (False, False)
    with shop.world.log() as log:
        expire_conversations(log, datetime.now(UTC) + timedelta(30))
    assert ("Wilhelmina" in shop.stored, REWORDED in shop.stored) == (False, True)


@pytest.mark.parametrize("ending", ["request", "retention"])
def test_what_was_made_from_a_pin_under_a_former_name_is_in_no_report_and_is_erased(shop, ending):
    (finding,) = with_quoting_agents(shop).findings
    shop.cli("pin", finding["id"])
    shop.world.register("repeating", "2", system_prompt="Sell.", traffic={"service": "shop"})
    shop.run()
    shop.cli("fix", "bot", "--calls", 400, "--output", shop.world.folder / "fix.md")
    asked = shop.world.server.requests
    assert {agent_of(body) for body in asked if WORDS in json.dumps(body)} == {
        *(None, "pick", "evaluator", "analyst", "weaknesses", "fix")
    }
    assert "Wilhelmina" not in reports(shop)

    shop.world.unregister()
    shop.world.register("repeating", "2", "clerk", formerly="bot", system_prompt="Sell.")
    shop.run()
    if ending == "request":
        assert shop.cli("traffic", "erase", "s-1", "--why", "ticket 8").code == 0
    else:
        assert shop.cli("unpin", finding["id"]).code == 0
        with shop.world.log() as log:
            assert expire_conversations(log, datetime.now(UTC) + timedelta(30)) == 1
    assert "Wilhelmina" not in shop.stored


def test_an_apps_error_that_repeats_a_pinned_question_is_not_stored(shop):
    shop.world.script.targets["fussy"] = lambda text: error(400, text) if WORDS in text else good(text)
    shop.watch("fussy").send(export(FOUND))
    shop.run()
    shop.cli("pin", shop.findings[0]["id"])
    assert shop.run()["target"]
    shop.cli("traffic", "erase", "s-1", "--why", "ticket 9")
    assert "Wilhelmina" not in shop.stored


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("name", "flags"), [("session.id", ()), ("user.id", ("--user",))])
def test_an_id_that_comes_in_another_batch_than_the_words_erases_them(shop, order, name, flags):
    shop.watch().send(*[export(chat(WORDS, "Noted.")), export(span({name: "x-7"}, id=2))][::order])
    assert "Erased 1 conversation" in shop.cli("traffic", "erase", *flags, "x-7", "--why", "ticket 10").words
    assert "Wilhelmina" not in shop.stored


def test_a_model_that_left_the_registry_keeps_its_shorter_retention(shop):
    shop.watch(retention_days=2).send(export(FOUND))
    shop.world.unregister()
    shop.run()
    with shop.world.log() as log:
        assert expire_conversations(log, datetime.now(UTC) + timedelta(2)) == 1
