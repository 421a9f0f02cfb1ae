import json

import pytest

from safeeval.errors import InputError
from safeeval.traffic import otlp
from safeeval.traffic.arrivals import arrivals_in, read_file
from safeeval.traffic.transcripts import LONGEST, assemble, conversation_id, is_sampled
from tests.fakes.traces import as_protobuf, chat, export, parts, record, route_of, span, trace_id

WHOLE = [
    ("system", "Be brief."),
    ("user", "Refund me."),
    ("tool_call", 'refund({"euros": 5})'),
    ("tool_result", "done"),
    ("assistant", "Refunded."),
]
CALL = {"id": "a", "type": "function", "function": {"name": "refund", "arguments": '{"euros":5}'}}
SENT = [
    parts("user", "Refund me."),
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "a", "name": "refund", "arguments": {"euros": 5}}],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": "done"}]},
]
CURRENT = {
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": SENT,
    "gen_ai.output.messages": [
        {
            "role": "assistant",
            "parts": [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": "Refunded."}],
        }
    ],
}
AS_TEXT = {name: json.dumps(each) for name, each in CURRENT.items()}
OPENAI = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Refund me."}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "a", "content": "done"},
]
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "system",
    "llm.input_messages.0.message.content": "Be brief.",
    "llm.input_messages.1.message.role": "user",
    "llm.input_messages.1.message.contents.0.message_content.type": "text",
    "llm.input_messages.1.message.contents.0.message_content.text": "Refund me.",
    "llm.input_messages.10.message.role": "tool",
    "llm.input_messages.10.message.content": "done",
    "llm.input_messages.2.message.role": "assistant",
    "llm.input_messages.2.message.tool_calls.0.tool_call.function.name": "refund",
    "llm.input_messages.2.message.tool_calls.0.tool_call.function.arguments": '{"euros":5}',
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": "Refunded.",
}
RAW = {
    "openinference.span.kind": "LLM",
    "input.value": json.dumps({"model": "m", "messages": OPENAI}),
    "output.value": json.dumps({"choices": [{"message": {"role": "assistant", "content": "Refunded."}}]}),
}
NUMBERED = {
    "gen_ai.prompt.0.role": "system",
    "gen_ai.prompt.0.content": "Be brief.",
    "gen_ai.prompt.1.role": "user",
    "gen_ai.prompt.1.content": "Refund me.",
    "gen_ai.prompt.2.role": "assistant",
    "gen_ai.prompt.2.tool_calls.0.name": "refund",
    "gen_ai.prompt.2.tool_calls.0.arguments": '{"euros":5}',
    "gen_ai.prompt.3.role": "tool",
    "gen_ai.prompt.3.content": "done",
    "gen_ai.completion.0.role": "assistant",
    "gen_ai.completion.0.content": "Refunded.",
}
MESSAGE_EVENTS = [
    record("gen_ai.system.message", {"content": "Be brief."}),
    record("gen_ai.user.message", {"content": "Refund me."}),
    record("gen_ai.assistant.message", {"tool_calls": [CALL]}),
    record("gen_ai.tool.message", {"id": "a", "content": "done"}),
]
CHOICE = record("gen_ai.choice", {"index": 0, "message": {"role": "assistant", "content": "Refunded."}})
DETAILS = record("gen_ai.client.inference.operation.details", attributes=CURRENT)


def arrivals(*exports, media_type=otlp.JSON):
    for each in exports:
        body = json.dumps(each).encode() if media_type == otlp.JSON else as_protobuf(each)
        for resource in otlp.read_request(body, route_of(each)[4:], media_type):
            yield from arrivals_in(resource)


def transcript(found):
    return assemble("c", filter(None, (arrival.read() for arrival in found)))


def said(found):
    return [(turn.who, turn.text) for turn in transcript(found).turns]


@pytest.mark.parametrize("media_type", [otlp.JSON, otlp.PROTOBUF])
@pytest.mark.parametrize(
    "exports",
    [
        pytest.param([export(span(AS_TEXT))], id="span"),
        pytest.param([export(DETAILS), export(chat())], id="event"),
        pytest.param([export(DETAILS), export(span(AS_TEXT))], id="span and event"),
        pytest.param([export(*MESSAGE_EVENTS), export(CHOICE), export(chat())], id="an event a message"),
        pytest.param([export(span(NUMBERED))], id="numbered"),
        pytest.param([export(span(OPENINFERENCE))], id="OpenInference"),
        pytest.param([export(span(RAW, droppedAttributesCount=9))], id="OpenInference past its limit"),
        pytest.param([export(span(AS_TEXT), span(NUMBERED, id=2))], id="app and gateway"),
    ],
)
def test_every_convention_gives_the_same_conversation(exports, media_type):
    found = list(arrivals(*exports, media_type=media_type))
    assert said(found) == WHOLE
    assert not transcript(found).is_partial
    assert {turn.trace for turn in transcript(found).turns} == {trace_id(1)}


def test_a_history_that_each_call_repeats_is_said_once_and_a_repeated_word_twice():
    calls = [
        chat("Hi", "Sure?", id=1),
        chat("Hi", "Sure?", "yes", "Really?", id=2),
        chat("yes", "Done.", id=3),
    ]
    assert [text for _, text in said(arrivals(export(*reversed(calls))))] == [
        "Hi",
        "Sure?",
        "yes",
        "Really?",
        "yes",
        "Done.",
    ]


def test_the_spans_of_tools_and_retrievals_add_what_the_calls_lack():
    tool = {
        "gen_ai.tool.name": "send",
        "gen_ai.tool.call.arguments": '{"to":"x"}',
        "gen_ai.tool.call.result": "ok",
    }
    spans = [
        span(
            {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": '[{"content": "Fee: 4"}]'},
            id=1,
        ),
        span(
            {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": "No refunds"},
            id=2,
        ),
        chat("Fee?", "4 euros.", id=3),
        span({"gen_ai.operation.name": "execute_tool", **tool}, id=4),
        span({"http.url": "https://example.com"}, id=5),
    ]
    assert said(arrivals(export(*spans))) == [
        *[("passage", "Fee: 4"), ("passage", "No refunds"), ("user", "Fee?"), ("assistant", "4 euros.")],
        *[("tool_call", 'send({"to": "x"})'), ("tool_result", "ok")],
    ]


@pytest.mark.parametrize(
    "item",
    [
        chat(),
        record("gen_ai.choice", {"index": 0, "message": {"role": "assistant"}}),
        span(
            {**OPENINFERENCE, **RAW, "llm.output_messages.0.message.content": "__REDACTED__"},
            droppedAttributesCount=1,
        ),
        chat("Hi", "redacted-by-litellm"),
    ],
)
def test_an_answer_that_is_missing_or_hidden_opens_no_conversation(item):
    (arrival,) = arrivals(export(item))
    assert (arrival.has_words, arrival.opens, arrival.read()) == (False, False, None)


def test_a_call_that_failed_is_not_taken_for_one_without_content():
    (arrival,) = arrivals(export(chat(error__type="Timeout")))
    assert (arrival.has_words, arrival.opens) == (None, False)


@pytest.mark.parametrize(
    "item",
    [
        span({**AS_TEXT, "gen_ai.output.messages": AS_TEXT["gen_ai.output.messages"][:-8]}),
        chat("__REDACTED__", "Refunded."),
        chat("Hi", "word " * LONGEST + "Refunded."),
    ],
)
def test_a_conversation_that_was_cut_off_or_hidden_in_part_is_marked(item):
    whole = transcript(arrivals(export(item)))
    assert whole.is_partial
    assert "Refund" in whole.own_words
    assert len(whole.own_words) <= LONGEST


def test_the_sample_is_the_share_asked_for_and_a_smaller_one_is_part_of_it():
    ids = [conversation_id("bot", str(number)) for number in range(10_000)]
    tenth, hundredth = ({id for id in ids if is_sampled(id, share)} for share in (0.1, 0.01))
    assert 900 < len(tenth) < 1100
    assert hundredth < tenth
    assert all(is_sampled(id, 1) and not is_sampled(id, 0) for id in ids)


ROW = {"messages": [*OPENAI, {"role": "assistant", "content": "Refunded."}]}


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(ROW).encode(),
        f"\r\n{json.dumps(ROW)}\r\n\r\n".encode("utf-16"),
        json.dumps([ROW], indent=2).encode("utf-8-sig"),
        json.dumps(ROW)
        .replace('"messages"', '"Messages"')
        .replace('"role": "user"', '"Role": "User"')
        .encode(),
        json.dumps(export(span(AS_TEXT)), indent=2).encode(),
        "\n".join(map(json.dumps, [export(chat("No", "No"), service="other"), export(DETAILS)])).encode(),
    ],
)
def test_a_file_gives_the_same_conversation_however_it_was_saved(tmp_path, data):
    (tmp_path / "f").write_bytes(data)
    assert said(read_file(tmp_path / "f", "shop")) == WHOLE


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f'{json.dumps(ROW)}\n\n{{"messages": [', "f, line 3: this is not valid JSON"),
        ('{"prompt": "Hi"}', "f, line 1: it has no list of `messages`"),
        ('{"messages": [{"role": "robot", "content": "Hi"}]}', "message 1: its `role` is none of"),
        ('{"resourceSpans": 7}', "not an OTLP export"),
        (json.dumps(export(chat("a", "b"), service="other")), "nothing of the service shop, only of other"),
        ("[" * 100_000, "not valid JSON"),
        ("", "holds no call to a model"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_line_and_the_fix(tmp_path, text, problem):
    (tmp_path / "f").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_file(tmp_path / "f", "shop")


def line_of(tmp_path, asked="Hi", answer="Hello.", **keys):
    messages = [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]
    (tmp_path / "f").write_text(json.dumps({"messages": messages, **keys}))
    (arrival,) = read_file(tmp_path / "f", None)
    return arrival


def test_ids_are_read_as_they_were_before_a_data_frame_wrote_them(tmp_path):
    arrival = line_of(tmp_path, user_id=17.0, conversation_id=float("nan"), version=2.0)
    assert (arrival.user, arrival.conversation, arrival.version) == ("17", "", "2.0")


@pytest.mark.parametrize("lost", [None, "", "redacted-by-litellm"])
def test_a_line_whose_words_are_missing_or_hidden_cannot_pass(tmp_path, lost):
    assert not line_of(tmp_path).read().is_partial
    assert line_of(tmp_path, asked=lost).read().is_partial
    assert line_of(tmp_path, answer=lost).has_words is False
