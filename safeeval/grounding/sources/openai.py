"""OpenAI's web search tool, through the Responses API."""

import re
from collections.abc import Iterator
from typing import Any

from safeeval.calls import Answered, Blocked, Failed
from safeeval.grounding.endpoint import MOST_QUERIES, SearchEndpoint, charge
from safeeval.grounding.searcher import brief_for, is_web_address
from safeeval.providers.attempt import Attempt, count, mapping, mappings, string
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.openai import OpenAI
from safeeval.providers.responses import read_response
from safeeval.rules import Findings, Query, Source

_LINK = re.compile(r"\(?\[[^\[\]\n]*\]\(https?://\S*\)")


class Search:
    """Searches the web through OpenAI."""

    def __init__(self, endpoint: SearchEndpoint, scrubber: Scrubber) -> None:
        self._endpoint = endpoint
        self._openai = OpenAI(endpoint, scrubber)

    async def search(self, query: Query, attempt: Attempt) -> Findings | Blocked | Failed:
        body, extra = self._body(query), self._endpoint.extra_body
        attempt.sent = body | extra
        reply = mapping(await self._openai.respond(body | {"extra_body": extra}))
        output = mappings(reply.get("output"))
        searches = [item for item in output if item.get("type") == "web_search_call"]
        ending = read_response(reply, attempt)
        charge(self._endpoint, attempt, len(searches))

        parts = [part for item in output for part in mappings(item.get("content"))]
        if not isinstance(ending, Answered):
            return ending
        if ending.refused:
            return Blocked("refusal")
        if not any(search.get("status") == "completed" for search in searches):
            return Failed("empty", "The web search failed." if searches else "The model did not search.")
        sources = tuple(source for part in parts for source in _cited(part))
        if not sources and reply["status"] == "incomplete":
            return Failed("empty", "The reply ended before it cited a page. Raise max_tokens.")
        return Findings(sources=sources)

    async def close(self) -> None:
        await self._openai.close()

    def _body(self, query: Query) -> dict[str, Any]:
        endpoint = self._endpoint
        # Without a location, the search is made as if from the United States.
        location = {"type": "approximate", **({"country": endpoint.country} if endpoint.country else {})}
        filters = {"filters": {"allowed_domains": endpoint.domains}} if endpoint.domains else {}
        instructions, text = brief_for(query)
        body = {
            "model": endpoint.model,
            "instructions": instructions,
            "input": text,
            "tools": [{"type": "web_search", "user_location": location, **filters}],
            "tool_choice": "required",
            "max_tool_calls": MOST_QUERIES,
            "max_output_tokens": endpoint.output_cap,
            "temperature": endpoint.temperature,
            "top_p": endpoint.top_p,
            "reasoning": {"effort": endpoint.reasoning_effort} if endpoint.reasoning_effort else None,
            "store": False,
        }
        return {name: value for name, value in body.items() if value is not None}


def _cited(part: dict[str, Any]) -> Iterator[Source]:
    """Only annotations count. The model can write any address into its prose, but the tool adds these."""
    text = string(part.get("text"))
    for note in mappings(part.get("annotations")):
        if note.get("type") == "url_citation" and is_web_address(url := string(note.get("url"))):
            start = count(note.get("start_index"))
            # The link may stand on a line of its own, after the paragraph that it supports.
            before = _LINK.sub("", text[:start]).rstrip().rpartition("\n")[2]
            rest = "" if text[:start].endswith("\n") else _LINK.sub("", text[start:].partition("\n")[0])
            yield Source(address=url, title=string(note.get("title")), excerpt=f"{before} {rest}")
