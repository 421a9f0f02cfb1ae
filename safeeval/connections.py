"""Open providers for endpoints of every kind: models, search sources and image sources."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from safeeval.calls import Provider, Usage
from safeeval.grounding import SearchEndpoint, open_search, worst_cost
from safeeval.images import ImageEndpoint, open_source
from safeeval.providers import Endpoint, open_provider, price_of


def open_endpoint(endpoint: Endpoint) -> Provider:
    if isinstance(endpoint, ImageEndpoint):
        return open_source(endpoint)
    return open_search(endpoint) if isinstance(endpoint, SearchEndpoint) else open_provider(endpoint)


def worst_case_usd(endpoint: Endpoint, input_tokens: int, served: str = "") -> float | None:
    """The most that one call can cost. None when the price is unknown, which is not the same as free."""
    if isinstance(endpoint, SearchEndpoint):
        return worst_cost(endpoint)
    if isinstance(endpoint, ImageEndpoint):
        return endpoint.usd_per_image or 0.0
    return price_of(endpoint, Usage(input_tokens=input_tokens, output_tokens=endpoint.output_cap), served)


@dataclass
class _Open:
    endpoint: Endpoint
    provider: Provider
    used: float = 0.0


class Providers:
    """One open provider for each endpoint in use."""

    def __init__(self, connect: Callable[[Endpoint], Provider] = open_endpoint) -> None:
        self._connect = connect
        self._open: list[_Open] = []

    async def get(self, endpoint: Endpoint) -> Provider:
        found = next((each for each in self._open if each.endpoint is endpoint), None) or next(
            (each for each in self._open if each.endpoint == endpoint), None
        )
        now = time.monotonic()
        if found:
            found.used = now
            return found.provider
        found = _Open(endpoint, self._connect(endpoint), now)
        # Every new model version is a new endpoint, so this is when old ones fall out of use.
        stale = [each for each in self._open if now - each.used > each.endpoint.time_cap + 3600]
        self._open = [each for each in self._open if each not in stale] + [found]
        for each in stale:
            await each.provider.close()
        return found.provider

    async def close(self) -> None:
        closing, self._open = self._open, []
        for each in closing:
            await each.provider.close()
