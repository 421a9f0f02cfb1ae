"""A team's own application: a JSON request from a template, and the answer at a path in the reply."""

import json

from safeeval.calls import Answered, Failed, Reply, Request
from safeeval.messages import Image, text_of
from safeeval.providers import templates
from safeeval.providers.attempt import Attempt
from safeeval.providers.chat import chat_messages, with_schema
from safeeval.providers.cleaning import Scrubber, clean
from safeeval.providers.endpoint import Endpoint
from safeeval.providers.transport import HttpTransport, parse


class Http:
    def __init__(self, endpoint: Endpoint, scrubber: Scrubber) -> None:
        self._endpoint = endpoint
        self._url = endpoint.base_url or ""
        self._wire = HttpTransport(endpoint, self._url, scrubber)
        self._names = set(templates.names_in(endpoint.request_template))
        self._steps = templates.steps_of(endpoint.answer_path or "$")

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        messages = with_schema(request.messages, request.output) if request.output else request.messages
        has_image = any(isinstance(part, Image) for message in messages for part in message.parts)
        if has_image and "messages" not in self._names:
            return Failed("rejected", 'An image can be sent only by a request_template with "{{messages}}".')
        # Where the template has no place for the system prompt, it leads the question rather than get lost.
        placed = bool(self._names & {"system", "messages"})
        values = {
            "prompt": clean("\n\n".join(m.text for m in messages if m.role != "system" or not placed)),
            "system": clean(text_of(m for m in messages if m.role == "system")),
            "messages": chat_messages(messages),
            "model": self._endpoint.model,
            "max_tokens": self._endpoint.output_cap,
        }
        attempt.sent = templates.fill(self._endpoint.request_template, values)
        content = await self._wire.post(self._url, json.dumps(attempt.sent).encode(), {})
        return self._answer_in(content) if self._steps else Answered(_whole(content))

    async def close(self) -> None:
        await self._wire.close()

    def _answer_in(self, content: bytes) -> Reply:
        body, path = parse(content), self._endpoint.answer_path
        try:
            answer = templates.follow(body, self._steps)
        except LookupError:
            return Failed("malformed", f"The reply has nothing at answer_path {path}: {json.dumps(body)}")
        if not isinstance(answer, str | None):
            return Failed("malformed", f"answer_path {path} must lead to text, not to {json.dumps(answer)}")
        return Answered(answer or "")


def _whole(content: bytes) -> str:
    text = content.decode("utf-8-sig", errors="replace")
    try:
        # A framework that returns a string sends it in JSON's quotes.
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text
