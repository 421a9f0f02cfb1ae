"""Loopback servers for Anthropic's Messages, Bedrock's Converse and OpenAI's Responses.

`respond(body)` returns the answer as a str, a `Status`, a `Raw`, or a dict that replaces fields of the reply.
"""

from tests.fakes.openai_server import OpenAIServer


class _Server(OpenAIServer):
    def render(self, reply, body):
        return self.whole(reply, body) if isinstance(reply, str) else self.whole("", body) | reply


class AnthropicServer(_Server):
    prefix = ""

    def whole(self, text, body):
        cache = {"cache_read_input_tokens": 40, "cache_creation_input_tokens": 10}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 50, "output_tokens": 20, **cache},
        }


def converse_output(*blocks):
    return {"output": {"message": {"role": "assistant", "content": list(blocks)}}}


class BedrockServer(_Server):
    prefix = ""

    def read(self, data):
        self.last_bytes = data
        return super().read(data)

    def whole(self, text, body):
        cache = {"cacheReadInputTokens": 40, "cacheWriteInputTokens": 10}
        return {
            **converse_output({"text": text}),
            "stopReason": "end_turn",
            "usage": {"inputTokens": 50, "outputTokens": 20, "totalTokens": 120, **cache},
            "metrics": {"latencyMs": 1},
        }


def output_message(*parts, **more):
    content = [
        {"type": "output_text", "text": part, "annotations": []} if isinstance(part, str) else part
        for part in parts
    ]
    return {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "status": "completed",
        "content": content,
        **more,
    }


class ResponsesApiServer(_Server):
    def whole(self, text, body):
        details = {
            "input_tokens_details": {"cached_tokens": 40, "cache_write_tokens": 10},
            "output_tokens_details": {"reasoning_tokens": 5},
        }
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": body["model"],
            "status": "completed",
            "output": [output_message(text)],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120, **details},
        }
