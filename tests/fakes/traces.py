"""OTLP exports as apps send them, in JSON and in protobuf."""

import base64
import copy
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def value(item):
    if isinstance(item, dict):
        return {"kvlistValue": {"values": pairs(item)}}
    if isinstance(item, list):
        return {"arrayValue": {"values": [value(each) for each in item]}}
    return {"intValue": str(item)} if isinstance(item, int) else {"stringValue": item}


def pairs(attributes):
    return [{"key": key, "value": value(item)} for key, item in attributes.items()]


def trace_id(number):
    return f"{number + 0xABC << 64:032x}" if isinstance(number, int) else number


def span(attributes, trace=1, id=1, **more):
    ids = {"traceId": trace_id(trace), "spanId": f"{id:016x}", "startTimeUnixNano": str(id)}
    return {**ids, "name": "chat", "attributes": pairs(attributes), **more}


def record(name, body=None, attributes=None, trace=1, id=1):
    ids = {"traceId": trace_id(trace), "spanId": f"{id:016x}", "timeUnixNano": str(id), "eventName": name}
    return {**ids, "attributes": pairs(attributes or {}), **({"body": value(body)} if body else {})}


def parts(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def chat(*turns, trace=1, id=1, **attributes):
    """A span in the current GenAI convention. The turns alternate, and the last is the answer."""
    messages = [parts(("user", "assistant")[number % 2], text) for number, text in enumerate(turns)]
    content = {"gen_ai.input.messages": messages[:-1], "gen_ai.output.messages": messages[-1:]}
    content = {name: json.dumps(each) for name, each in content.items() if turns}
    named = {name.replace("__", "."): each for name, each in attributes.items()}
    return span({"gen_ai.operation.name": "chat", **content, **named}, trace, id)


def export(*items, service="shop", version="7", **attributes):
    resource = {"attributes": pairs({"service.name": service, "service.version": version, **attributes})}
    if items and "eventName" in items[0]:
        return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": list(items)}]}]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(items)}]}]}


def route_of(body):
    return "/v1/logs" if "resourceLogs" in body else "/v1/traces"


def as_protobuf(body):
    body = copy.deepcopy(body)
    word, items = ("Logs", "logRecords") if "resourceLogs" in body else ("Spans", "spans")
    for item in (
        i for group in body[f"resource{word}"] for scope in group[f"scope{word}"] for i in scope[items]
    ):
        for name in ("traceId", "spanId"):
            item[name] = base64.b64encode(bytes.fromhex(item[name])).decode()
    request = ExportLogsServiceRequest() if word == "Logs" else ExportTraceServiceRequest()
    return ParseDict(body, request).SerializeToString()
