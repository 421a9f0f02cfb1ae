"""Providers from other packages. The entry point is a callable from an `Endpoint` to a `Provider`."""

from importlib import import_module
from typing import Any

from safeeval.calls import Provider, Reply, Request, Usage
from safeeval.providers.attempt import Attempt
from safeeval.providers.base import BaseEndpoint, BaseProvider
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.credentials import secret_headers


def _entry_points() -> Any:
    return import_module("importlib.metadata").entry_points(group="safeeval.providers")


def plugin_names() -> list[str]:
    return sorted(_entry_points().names)


class Plugin(BaseProvider):
    """A provider from another package."""

    takes_tools = None

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        scrubber.learn(secret_headers(endpoint).values())
        self._provider: Provider = _entry_points()[endpoint.provider].load()(endpoint)

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        completion = await self._provider.complete(request)
        attempt.sent, attempt.model, attempt.usd = completion.sent, completion.model, completion.usd
        attempt.usage = None if completion.usage == Usage() else completion.usage
        attempt.system_fingerprint = completion.system_fingerprint
        return completion.reply

    async def close(self) -> None:
        await self._provider.close()
