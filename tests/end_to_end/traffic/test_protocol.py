import gzip
import json
import zlib

import pytest
from google.rpc.status_pb2 import Status
from pydantic import ValidationError

from safeeval.traffic.otlp import JSON, MOST_BYTES, MOST_ENTRIES, PROTOBUF
from safeeval_daemon.web import otlp
from safeeval_events.store import EventLog, StoreUnavailable
from safeeval_events.types import ConversationReceived
from tests.fakes.traces import as_protobuf, chat, export

ONE = export(chat("Hi", "Hello."))


def post(shop, body, media_type=PROTOBUF, encoding="identity", token=None):
    headers = {"Content-Type": media_type, "Content-Encoding": encoding}
    return shop.site.post(
        "/v1/traces", content=body, headers=headers | ({"Authorization": f"Bearer {token}"} if token else {})
    )


def test_each_encoding_is_taken_and_answered_in_its_own_format(shop):
    shop.watch()
    bodies = [as_protobuf(export(chat("Hi", "Hello.", trace=n))) for n in range(3)]
    answers = [
        post(shop, gzip.compress(bodies[0]), encoding="gzip"),
        post(shop, zlib.compress(bodies[1]), encoding="deflate"),
        post(shop, iter([bodies[2][:9], bodies[2][9:]])),
        post(
            shop,
            gzip.compress(json.dumps(export(chat("a", "b", trace=3))).encode()),
            f"{JSON}; charset=utf-8",
            "gzip",
        ),
        post(shop, b""),
    ]
    got = [(each.status_code, each.headers["content-type"], each.content) for each in answers]
    assert got == [*[(200, PROTOBUF, b"")] * 3, (200, JSON, b"{}"), (200, PROTOBUF, b"")]
    assert len(shop.world.events(ConversationReceived)) == 4


def test_what_is_malformed_or_too_large_is_refused_as_the_protocol_says_and_the_next_is_taken(
    shop, monkeypatch
):
    monkeypatch.setattr(otlp, "ENTRIES_PER_SECOND", 10**9)
    shop.watch()
    bomb = gzip.compress(bytes(MOST_BYTES // 2), 1) * 90
    many = {"resourceSpans": [{"scopeSpans": [{"spans": [{}] * (MOST_ENTRIES + 1)}]}]}
    cases = [
        (post(shop, b"\xff\xff"), 400),
        (post(shop, gzip.compress(as_protobuf(ONE))[:-9], encoding="gzip"), 400),
        (post(shop, bomb, encoding="gzip"), 413),
        (post(shop, bytes(MOST_BYTES + 1)), 413),
        (post(shop, iter([bytes(MOST_BYTES + 1)])), 413),
        (post(shop, b"", encoding="br"), 415),
    ]
    assert [(each.status_code, bool(Status.FromString(each.content).message)) for each, _ in cases] == [
        (status, True) for _, status in cases
    ]
    bodies = ["{", "[]", "[" * 100_000, '{"resourceSpans": [7]}', json.dumps(many)]
    assert [post(shop, each, JSON).status_code for each in bodies] == [400, 400, 400, 400, 413]
    assert post(shop, b"", "text/plain").status_code == 415
    assert shop.send(ONE) == {}


def test_past_the_rate_or_without_the_database_the_sender_is_told_to_come_again(shop, monkeypatch):
    def away(*_):
        raise StoreUnavailable("it is away")

    shop.watch()
    with monkeypatch.context() as patched:
        patched.setattr(EventLog, "transact", away)
        assert post(shop, as_protobuf(ONE)).status_code == 503
    monkeypatch.setattr(otlp, "ENTRIES_PER_SECOND", 0.001)
    assert post(shop, as_protobuf(ONE)).status_code == 200
    answer = post(shop, as_protobuf(ONE))
    assert (answer.status_code, int(answer.headers["retry-after"]) > 0) == (429, True)
    assert len(shop.world.events(ConversationReceived)) == 1


def test_off_loopback_sending_needs_a_token_that_can_do_nothing_else(shop):
    body, reader, sender = as_protobuf(ONE), "a-readers-long-token-1", "a-senders-long-token-2"
    shop.watch()
    assert (
        shop.site.post("/v1/traces", json=ONE, headers={"Origin": "https://evil.example"}).status_code == 403
    )
    assert post(shop.restart(listen="0.0.0.0:9464"), body).status_code == 403
    assert post(shop.restart(token=reader), body, token=reader).status_code == 403
    shop.restart(listen="0.0.0.0:9464", token=reader, traffic_token=sender)
    assert [post(shop, body, token=each).status_code for each in (None, reader, sender)] == [401, 401, 200]
    held = {"Authorization": f"Bearer {sender}"}
    assert shop.site.get("/api/traffic/findings", headers=held).status_code == 401
    assert shop.site.post("/api/actions/pause", json={}, headers=held).status_code == 401
    with pytest.raises(ValidationError, match="must open nothing else"):
        shop.restart(token=reader, traffic_token=reader)
