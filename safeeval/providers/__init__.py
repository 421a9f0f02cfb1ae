"""Calls to models, whoever serves them. An SDK is imported when its provider is first used."""

from safeeval.providers.base import Price
from safeeval.providers.endpoint import Endpoint
from safeeval.providers.guarded import check_ready, open_provider, prepare, probe
from safeeval.providers.prices import price_of

__all__ = ["Endpoint", "Price", "check_ready", "open_provider", "prepare", "price_of", "probe"]
