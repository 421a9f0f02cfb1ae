"""What a call costs, from the table that genai-prices ships. The table is never fetched."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from safeeval.calls import Usage
from safeeval.providers.base import BaseEndpoint
from safeeval.providers.models import writes_cache

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# Nobody else can host these, so behind any gateway they cost what their vendor asks.
_SOLD_ONLY_BY = {"openai": r"gpt-\d", "anthropic": "claude-", "google": "gemini-"}


def price_of(
    endpoint: BaseEndpoint, usage: Usage, served: str = "", tier: Mapping[str, str] | None = None
) -> float | None:
    """USD, or None when it is unknown. Of the model asked for and the one `served`, the dearer counts."""
    if price := endpoint.price:
        return _cost(usage, price.input, price.output, price.cached_input, price.cache_write)
    if endpoint.is_small:
        return 0.0
    costs = (_listed_cost(_prices(endpoint, model, tier), usage) for model in {endpoint.model, served})
    return max((usd for usd in costs if usd is not None), default=None)


def _listed_cost(prices: dict[str, Any], usage: Usage) -> float | None:
    fresh, output, cached, written, per_thousand_calls = (
        _rate(prices.get(name), usage.input_tokens)
        for name in ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "requests_kcount")
    )
    if fresh is None:
        return None
    return _cost(usage, fresh, output or 0, cached, written) + (per_thousand_calls or 0) / 1000


def expected_price(endpoint: BaseEndpoint, input_tokens: int, output_tokens: int) -> float | None:
    """Of a call that is yet to be made, with the write to the cache that some models bill unasked."""
    written = input_tokens if writes_cache(endpoint.model, input_tokens) else 0
    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_write_tokens=written)
    return price_of(endpoint, usage)


def search_fee(endpoint: BaseEndpoint) -> float | None:
    """USD for one use of the provider's web search, on top of the tokens. None when it is unknown."""
    per_thousand = _rate(_prices(endpoint, endpoint.model).get("web_searches_kcount"), 0)
    return None if per_thousand is None else per_thousand / 1000


def _prices(endpoint: BaseEndpoint, model: str, tier: Mapping[str, str] | None = None) -> dict[str, Any]:
    seller = endpoint.provider_type.seller
    listed = _listed(seller, endpoint.base_url, model) if seller and model else None
    # The library's own calc_price checks its whole table of units each time: 0.2 ms a call.
    return vars(listed.get_prices(datetime.now(UTC), dict(tier or {}))) if listed else {}


def _cost(usage: Usage, fresh: float, output: float, cached: float | None, written: float | None) -> float:
    return (
        (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens) * fresh
        + usage.cache_write_tokens * (fresh if written is None else written)
        + usage.cached_tokens * (fresh if cached is None else cached)
        + usage.output_tokens * output
    ) / 1e6


def _rate(price: Any, input_tokens: int) -> float | None:
    if price is None:
        return None
    if hasattr(price, "tiers"):
        price = next((tier.price for tier in reversed(price.tiers) if input_tokens > tier.start), price.base)
    return float(price)


@lru_cache(maxsize=1024)
def _listed(vendor: str, base_url: str | None, model: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    table = get_snapshot()
    try:
        seller = table.find_provider(None, None, base_url)
    except LookupError:
        # An address that no seller owns may be a gateway, so the vendor's models keep their price.
        seller = table.find_provider(None, vendor, None)
    if found := seller.find_model(model.lower().removeprefix("models/"), all_providers=table.providers):
        return found
    name = model.lower().rpartition("/")[2]
    owner = next((owner for owner, start in _SOLD_ONLY_BY.items() if re.match(start, name)), None)
    return table.find_provider(None, owner, None).find_model(name) if owner else None
