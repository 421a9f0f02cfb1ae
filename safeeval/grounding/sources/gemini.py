"""Gemini's grounding with Google Search."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from safeeval.calls import Answered, Blocked, Failed, Request
from safeeval.grounding.endpoint import SearchEndpoint, charge
from safeeval.grounding.searcher import brief_for, is_web_address
from safeeval.messages import say
from safeeval.providers.attempt import Attempt, count, mapping, mappings, string
from safeeval.providers.cleaning import Scrubber, clean
from safeeval.providers.gemini import Gemini, read_reply
from safeeval.rules import Findings, Query, Source


class Search:
    """Searches the web through Gemini."""

    def __init__(self, endpoint: SearchEndpoint, scrubber: Scrubber) -> None:
        self._endpoint = endpoint
        self._gemini = Gemini(endpoint, scrubber)

    async def search(self, query: Query, attempt: Attempt) -> Findings | Blocked | Failed:
        instructions, text = brief_for(query)
        request = Request((say("system", instructions), say("user", text)))
        body = await self._gemini.generate(request, attempt, tools=[{"google_search": {}}])
        reply = read_reply(body, attempt)
        candidate = next(iter(mappings(body.get("candidates"))), {})
        metadata = mapping(candidate.get("groundingMetadata"))
        sources = tuple(_cited(metadata, mappings(mapping(candidate.get("content")).get("parts"))))
        queries = max(len(_listed(metadata.get("webSearchQueries"))), bool(sources))
        # Gemini 2 bills a prompt that searched; later models bill each query.
        billed = min(queries, 1) if "gemini-2." in self._endpoint.model else queries
        charge(self._endpoint, attempt, billed)
        if not isinstance(reply, Answered):
            return reply
        if reply.truncated and not sources:
            return Failed("empty", "The reply ended before it cited a page. Raise max_tokens.")
        return Findings(sources=sources) if queries else Failed("empty", "The model did not search.")

    async def close(self) -> None:
        await self._gemini.close()


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _cited(metadata: dict[str, Any], parts: list[dict[str, Any]]) -> Iterator[Source]:
    """Only the metadata counts. The model can write any address into its prose, but the tool adds these."""
    claims: dict[int, list[str]] = defaultdict(list)
    for support in mappings(metadata.get("groundingSupports")):
        for index in _listed(support.get("groundingChunkIndices")):
            if isinstance(index, int):
                claims[index].append(_words(mapping(support.get("segment")), parts))
    for index, chunk in enumerate(_listed(metadata.get("groundingChunks"))):
        page = mapping(mapping(chunk).get("web"))
        # A chunk's title is only its site's name, so one that supports no claim tells nothing.
        if claims[index] and is_web_address(uri := string(page.get("uri"))):
            yield Source(address=uri, title=string(page.get("title")), excerpt=" ".join(claims[index]))


def _words(segment: dict[str, Any], parts: list[dict[str, Any]]) -> str:
    index = count(segment.get("partIndex"))
    whole = clean(string(parts[index].get("text"))) if index < len(parts) else ""
    # The offsets count bytes.
    span = whole.encode()[count(segment.get("startIndex")) : count(segment.get("endIndex"))]
    return string(segment.get("text")) or span.decode(errors="ignore")
