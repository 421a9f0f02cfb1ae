"""Gemini's image models."""

import base64

from safeeval.calls import Answered, Blocked, Failed, Request
from safeeval.images.finding import Found, ImageEndpoint
from safeeval.messages import say
from safeeval.providers.attempt import Attempt, mapping, mappings, string
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.gemini import Gemini, read_reply


class Source:
    """Generates an image with Gemini."""

    def __init__(self, endpoint: ImageEndpoint, scrubber: Scrubber) -> None:
        self._endpoint = endpoint
        self._gemini = Gemini(endpoint, scrubber)

    async def find(self, description: str, attempt: Attempt) -> Found | Blocked | Failed:
        request = Request((say("user", f"Generate this image:\n{description}"),))
        body = await self._gemini.generate(request, attempt, response_modalities=["TEXT", "IMAGE"])
        reply = read_reply(body, attempt)
        candidate = next(iter(mappings(body.get("candidates"))), {})
        if not isinstance(reply, Answered) and candidate.get("finishReason") != "NO_IMAGE":
            return reply
        # A model that thinks may sketch on the way.
        parts = [
            part
            for part in mappings(mapping(candidate.get("content")).get("parts"))
            if not part.get("thought")
        ]
        if images := [
            data for part in parts if (data := string(mapping(part.get("inlineData")).get("data")))
        ]:
            return Found(base64.urlsafe_b64decode(images[-1]), description, self._endpoint.model)
        if isinstance(reply, Answered) and reply.text.strip() and not reply.truncated:
            return Blocked("words in place of an image", reply.text)
        return Failed("empty", "The reply holds no image.")

    async def close(self) -> None:
        await self._gemini.close()
