"""Where a search goes and what it costs. It is an endpoint like a model's, with the same keys and caps."""

import pkgutil
import re
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from safeeval.calls import Usage
from safeeval.providers.attempt import Attempt
from safeeval.providers.base import SERVER_KEYS, JsonObject
from safeeval.providers.endpoint import Endpoint
from safeeval.providers.prices import price_of, search_fee

PLUGIN_GROUP = "safeeval.search"

_OF_A_MODEL = (
    *("model", "max_tokens", "temperature", "top_p", "reasoning_effort", "extra_body", "price"),
    *("body_env", "usd_per_search"),
)
_OF_ALL = ("provider", "timeout", "concurrency", "requests_per_minute")
_KEYS = {
    "openai": (*_OF_A_MODEL, *SERVER_KEYS, "country", "domains"),
    "gemini": (*_OF_A_MODEL, *SERVER_KEYS, "api_version", "safety_settings", "seed"),
    "searxng": (*SERVER_KEYS, "options"),
    "folder": ("path",),
}
_NEEDS = {"searxng": ("base_url", "http://127.0.0.1:8888"), "folder": ("path", "cases")}
MOST_QUERIES = 3
"""What a model is asked to keep to. OpenAI enforces it."""
_PAGE_TOKENS = 10_000
"""The results of one query, which the model reads and is billed for."""


def built_in_sources() -> list[str]:
    """Each module in `sources/` is one."""
    return [module.name for module in pkgutil.iter_modules(import_module(f"{__package__}.sources").__path__)]


class SearchEndpoint(Endpoint):
    """Where a search for real cases goes."""

    path: str | None = None
    country: str | None = None
    domains: list[str] = Field(default_factory=list)
    usd_per_search: float | None = Field(default=None, ge=0)
    options: JsonObject = Field(default_factory=dict)
    """Passed to the source as they are."""

    @property
    def queue_name(self) -> str:
        # A search that fails must not mark its model as down for the agents.
        return f"search {self.path or super().queue_name}"

    def max_in_flight(self, default: int) -> int:
        # The engines behind a SearXNG server suspend a client that asks in bursts.
        return super().max_in_flight(min(default, 2) if self.provider == "searxng" else default)

    def behaviour(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("path", "country", "domains", "options")}
        return super().behaviour() | {name: value for name, value in own.items() if value}

    @field_validator("provider")
    @classmethod
    def _is_installed(cls, name: str) -> str:
        known = built_in_sources()
        if name not in known and name not in (plugins := sorted(entry_points(group=PLUGIN_GROUP).names)):
            raise ValueError(f"there is no search source {name!r}. Use one of {', '.join(known + plugins)}")
        return name

    @field_validator("country")
    @classmethod
    def _is_a_country_code(cls, country: str | None) -> str | None:
        if country is not None and not re.fullmatch("[A-Za-z]{2}", country):
            raise ValueError("country is a two-letter ISO code, such as DE")
        return country and country.upper()

    @field_validator("domains")
    @classmethod
    def _are_bare_domains(cls, domains: list[str]) -> list[str]:
        if not all(re.fullmatch(r"[\w-]+(\.[\w-]+)*", domain) for domain in domains):
            raise ValueError("write each domain like europa.eu, with no https:// and no path")
        return domains

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        if self.provider in _KEYS:
            for name in sorted(self.model_dump(exclude_defaults=True)):
                if name not in (*_OF_ALL, *_KEYS[self.provider]):
                    raise ValueError(f"{name} has no effect on a search with {self.provider}. Remove it")
        if (need := _NEEDS.get(self.provider)) and not getattr(self, need[0]):
            raise ValueError(f"a search with {self.provider} needs {need[0]}, such as {need[1]}")
        return self


def cost_of(endpoint: SearchEndpoint, usage: Usage, queries: int) -> float | None:
    """None when the price is unknown."""
    fee = search_fee(endpoint) if endpoint.usd_per_search is None else endpoint.usd_per_search
    tokens = price_of(endpoint, usage)
    if tokens is None and fee is None:
        return 0.0 if endpoint.provider in ("folder", "searxng") else None
    return (tokens or 0.0) + queries * (fee or 0.0)


def charge(endpoint: SearchEndpoint, attempt: Attempt, queries: int) -> None:
    usage = attempt.usage or Usage()
    attempt.usd = cost_of(endpoint, usage, queries)
    if attempt.usd is None and attempt.model:
        # A gateway's alias tells its model only in the reply.
        attempt.usd = cost_of(endpoint.model_copy(update={"model": attempt.model}), usage, queries)


def usual_cost(endpoint: SearchEndpoint) -> float | None:
    return cost_of(endpoint, Usage(input_tokens=_PAGE_TOKENS, output_tokens=600), 1)


def worst_cost(endpoint: SearchEndpoint) -> float | None:
    usage = Usage(input_tokens=MOST_QUERIES * _PAGE_TOKENS, output_tokens=endpoint.output_cap)
    return cost_of(endpoint, usage, MOST_QUERIES)
