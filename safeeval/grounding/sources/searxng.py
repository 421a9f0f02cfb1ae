"""A SearXNG server, through its JSON API."""

import json
import re
from urllib.parse import urlencode

from safeeval.calls import Blocked, Failed
from safeeval.grounding.endpoint import SearchEndpoint
from safeeval.grounding.searcher import is_web_address
from safeeval.providers.attempt import Attempt, Ended, mapping, mappings, parse, string
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.transport import HttpTransport
from safeeval.rules import Findings, Query, Source

_FORM = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
# A word that starts like this chooses an engine, a language or a time limit, or redirects.
_COMMAND = re.compile(r"(?<!\S)[!:<]+")
_NO_JSON = "HTTP 403: the server refuses JSON or this client. Add json to search.formats in its settings.yml."


class Search:
    """Searches the web through a SearXNG server."""

    def __init__(self, endpoint: SearchEndpoint, scrubber: Scrubber) -> None:
        self._url = (endpoint.base_url or "").partition("?")[0].rstrip("/").removesuffix(
            "/search"
        ) + "/search"
        self._wire = HttpTransport(endpoint, self._url, scrubber)
        self._options = {
            name: ",".join(map(str, value)) if isinstance(value, list) else value
            for name, value in endpoint.options.items()
        }

    async def search(self, query: Query, attempt: Attempt) -> Findings | Blocked | Failed:
        words = _COMMAND.sub("", query.text)
        attempt.sent = {"language": query.language or "all", **self._options, "q": words, "format": "json"}
        attempt.usd = 0.0
        try:
            # By POST, so that the query stays out of access logs.
            body = mapping(parse(await self._wire.post(self._url, urlencode(attempt.sent).encode(), _FORM)))
        except Ended as ended:
            return Failed("unauthorized", _NO_JSON) if ended.status == 403 else ended.reply
        if not isinstance(body.get("results"), list):
            return Failed("malformed", "The reply has no list of results. Check that base_url is SearXNG's.")
        sources = tuple(
            Source(address=url, title=string(result.get("title")), excerpt=string(result.get("content")))
            for result in mappings(body["results"])
            if is_web_address(url := string(result.get("url")))
        )
        if not sources and (engines := body.get("unresponsive_engines")):
            # The status is 200 even when every engine met a CAPTCHA.
            return Failed(
                "server", f"No results, and engines failed: {json.dumps(engines, ensure_ascii=False)}"
            )
        return Findings(sources=sources)

    async def close(self) -> None:
        await self._wire.close()
