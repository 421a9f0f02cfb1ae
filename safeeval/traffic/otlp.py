"""OTLP over HTTP: from a request's bytes to spans and log records, and the bodies of the answers."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Literal

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from safeeval.errors import SafeEvalError

Signal = Literal["traces", "logs"]
PROTOBUF, JSON = "application/x-protobuf", "application/json"

MOST_BYTES = 20 << 20
"""Of one request, after decompression. The protocol recommends it."""
MOST_ENTRIES = 20_000
_MOST_VALUES = 500_000
"""A parsed value takes a hundred times the bytes of an empty one on the wire."""
_SLICE = 2048
"""Deflate packs about a thousand to one at most, so this many bytes unpack to 2 MB."""
_MOST_MEMBERS = 100
_ID = re.compile(r"[0-9a-f]{16,32}")
_ERROR = 2


class Refused(SafeEvalError):
    """A request that is not taken, with the HTTP status that the protocol gives it. It quotes none of it."""

    def __init__(self, status: int, problem: str) -> None:
        super().__init__(problem)
        self.status = status


@dataclass(slots=True)
class Entry:
    """A span, an event of a span, or a log record."""

    trace: str
    span: str
    time: int
    attributes: dict[str, Any]
    event: str | None = None
    """The name of an event or a log record. None for a span."""
    body: Any = None
    has_failed: bool = False
    lost_attributes: bool = False


@dataclass(slots=True)
class Resource:
    """What one running copy of an app sent."""

    service: str
    version: str
    entries: list[Entry] = field(default_factory=list)
    count: int = 0
    """Its spans or log records, without the events of the spans."""


def unpacked(body: bytes, encoding: str) -> bytes:
    """It is measured before it is kept, so a small body that would grow without end takes no memory."""
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise Refused(415, "This Content-Encoding is not read. Send gzip, deflate or none.")
    if any(size > MOST_BYTES for size in accumulate(map(len, _inflated(body, encoding)))):
        raise too_large()
    return b"".join(_inflated(body, encoding))


def _inflated(body: bytes, encoding: str) -> Iterator[bytes]:
    stream, members = zlib.decompressobj(zlib.MAX_WBITS | 32), 1
    with suppress(zlib.error):
        for start in range(0, len(body), _SLICE):
            rest = body[start : start + _SLICE]
            while rest and members <= _MOST_MEMBERS:
                if stream.eof:
                    # A gzip file may be several, end to end.
                    stream, members = zlib.decompressobj(zlib.MAX_WBITS | 32), members + 1
                yield stream.decompress(rest)
                rest = stream.unused_data
        if stream.eof and members <= _MOST_MEMBERS:
            return
    raise Refused(400, f"The body is cut short, or is not {encoding} as its Content-Encoding says.")


def too_large() -> Refused:
    return Refused(
        413,
        f"A request may hold {MOST_BYTES >> 20} MiB once unpacked, {MOST_ENTRIES:,} spans or log records and "
        f"{_MOST_VALUES:,} values. Send smaller batches, as with OTEL_BSP_MAX_EXPORT_BATCH_SIZE=128.",
    )


def read_request(body: bytes, signal: Signal, media_type: str) -> list[Resource]:
    # Each JSON object opens with a brace, and each span, record and attribute in protobuf holds the tag 0x12.
    if body.count(b"{" if media_type == JSON else b"\x12") > _MOST_VALUES * (2 if media_type == JSON else 1):
        raise too_large()
    try:
        resources = (
            read_json(json.loads(body), signal) if media_type == JSON else _read_protobuf(body, signal)
        )
    except (DecodeError, ValueError, RecursionError):
        raise _malformed(signal) from None
    if sum(resource.count for resource in resources) > MOST_ENTRIES:
        raise too_large()
    return resources


def accepted(signal: Signal, media_type: str, rejected: int = 0, why: str = "") -> bytes:
    answer: Any = (
        traces.ExportTraceServiceResponse() if signal == "traces" else logs.ExportLogsServiceResponse()
    )
    if rejected:
        setattr(
            answer.partial_success,
            "rejected_spans" if signal == "traces" else "rejected_log_records",
            rejected,
        )
        answer.partial_success.error_message = why
    return _encoded(answer, media_type)


def refusal(problem: str, media_type: str) -> bytes:
    return _encoded(Status(message=problem), media_type)


def _encoded(message: Message, media_type: str) -> bytes:
    return MessageToJson(message, indent=None).encode() if media_type == JSON else message.SerializeToString()


def _malformed(signal: Signal) -> Refused:
    return Refused(400, f"The body is no OTLP export of {signal} in the format that its Content-Type names.")


def _resource(attributes: dict[str, Any]) -> Resource:
    return Resource(str(attributes.get("service.name") or ""), str(attributes.get("service.version") or ""))


def _id(written: str) -> str:
    """Whatever is no id is dropped, since ids are stored unmasked and go into links."""
    written = written.lower()
    return written if _ID.fullmatch(written) and written.strip("0") else ""


def _read_protobuf(body: bytes, signal: Signal) -> list[Resource]:
    resources = []
    if signal == "traces":
        for group in traces.ExportTraceServiceRequest.FromString(body).resource_spans:
            resources.append(resource := _resource(_pairs(group.resource.attributes)))
            for span in (span for scope in group.scope_spans for span in scope.spans):
                trace, id = _id(span.trace_id.hex()), _id(span.span_id.hex())
                entry = Entry(trace, id, span.start_time_unix_nano, _pairs(span.attributes))
                entry.has_failed, entry.lost_attributes = (
                    span.status.code == _ERROR,
                    span.dropped_attributes_count > 0,
                )
                events = (
                    Entry(trace, id, e.time_unix_nano, _pairs(e.attributes), e.name) for e in span.events
                )
                _add(resource, entry, *events)
        return resources
    for batch in logs.ExportLogsServiceRequest.FromString(body).resource_logs:
        resources.append(resource := _resource(_pairs(batch.resource.attributes)))
        for record in (record for scope in batch.scope_logs for record in scope.log_records):
            ids, time = (_id(record.trace_id.hex()), _id(record.span_id.hex())), record.time_unix_nano
            attributes, time = _pairs(record.attributes), time or record.observed_time_unix_nano
            _add(
                resource,
                Entry(*ids, time, attributes, _name(record.event_name, attributes), _value(record.body)),
            )
    return resources


def _add(resource: Resource, *entries: Entry) -> None:
    resource.entries += entries
    resource.count += 1


def _name(event: str, attributes: dict[str, Any]) -> str:
    """Before the protocol had a field for it, an event's name was an attribute."""
    return event or str(attributes.get("event.name") or "")


def _pairs(pairs: Any) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    match kind := value.WhichOneof("value"):
        case "array_value":
            return [_value(each) for each in value.array_value.values]
        case "kvlist_value":
            return _pairs(value.kvlist_value.values)
        case "string_value" | "int_value" | "double_value" | "bool_value":
            return getattr(value, kind)
    return None


def read_json(export: Any, signal: Signal) -> list[Resource]:
    """By hand, because protobuf's own reader would take the hex ids for base64."""
    try:
        return list(_json_resources(export, signal))
    except (AttributeError, TypeError, KeyError, ValueError, OverflowError, RecursionError):
        raise _malformed(signal) from None


def _json_resources(export: Any, signal: Signal) -> Iterator[Resource]:
    word, items = ("Spans", "spans") if signal == "traces" else ("Logs", "logRecords")
    for group in export.get(f"resource{word}") or ():
        resource = _resource(_json_pairs((group.get("resource") or {}).get("attributes")))
        for item in (item for scope in group.get(f"scope{word}") or () for item in scope.get(items) or ()):
            ids = _id(item.get("traceId") or ""), _id(item.get("spanId") or "")
            entry = Entry(*ids, _json_time(item), _json_pairs(item.get("attributes")))
            if signal == "logs":
                entry.event = _name(str(item.get("eventName") or ""), entry.attributes)
                entry.body = _json_value(item.get("body"))
            entry.has_failed = (item.get("status") or {}).get("code") in (_ERROR, "STATUS_CODE_ERROR")
            entry.lost_attributes = int(item.get("droppedAttributesCount") or 0) > 0
            events = (
                Entry(*ids, _json_time(event), _json_pairs(event.get("attributes")), str(event.get("name")))
                for event in item.get("events") or ()
            )
            _add(resource, entry, *events)
        yield resource


def _json_time(item: dict[str, Any]) -> int:
    names = ("startTimeUnixNano", "timeUnixNano", "observedTimeUnixNano")
    return next(filter(None, (int(item.get(name) or 0) % (1 << 64) for name in names)), 0)


def _json_pairs(pairs: Any) -> dict[str, Any]:
    return {str(pair.get("key")): _json_value(pair.get("value")) for pair in pairs or ()}


def _json_value(value: Any) -> Any:
    for kind, content in (value or {}).items():
        if kind == "arrayValue":
            return [_json_value(each) for each in (content or {}).get("values") or ()]
        if kind == "kvlistValue":
            return _json_pairs((content or {}).get("values"))
        if kind == "intValue":
            return int(content)
        if kind in ("stringValue", "doubleValue", "boolValue"):
            return content
    return None
