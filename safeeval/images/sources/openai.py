"""OpenAI's Images API."""

import base64
from typing import Any

from safeeval.calls import Failed
from safeeval.images.finding import Found, ImageEndpoint
from safeeval.providers.attempt import Attempt, mapping, mappings, string
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.openai import OpenAI


class Source:
    """Generates an image with OpenAI."""

    def __init__(self, endpoint: ImageEndpoint, scrubber: Scrubber) -> None:
        self._endpoint = endpoint
        self._openai = OpenAI(endpoint, scrubber)

    async def find(self, description: str, attempt: Attempt) -> Found | Failed:
        model, extra = self._endpoint.model, self._endpoint.extra_body
        body: dict[str, Any] = {"model": model, "prompt": description, "n": 1, "size": "1024x1024"}
        if "gpt-image" not in model:
            # Other models send a link unless told otherwise, and these reject the parameter.
            body["response_format"] = "b64_json"
        attempt.sent = body | extra
        reply = mapping(await self._openai.paint(body | {"extra_body": extra}))
        first = next(iter(mappings(reply.get("data"))), {})
        if not (data := string(first.get("b64_json"))):
            if first.get("url"):
                return Failed(
                    "rejected", "The server sent a link, which is not followed. It must send b64_json."
                )
            return Failed("empty", "The reply holds no image.")
        return Found(
            base64.b64decode(data), string(first.get("revised_prompt")).strip() or description, model
        )

    async def close(self) -> None:
        await self._openai.close()
