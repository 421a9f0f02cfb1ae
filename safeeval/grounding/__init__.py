"""Real cases for the Specialist: from the web, or from a folder. A source's SDK is imported on first use."""

from safeeval.grounding.endpoint import SearchEndpoint, usual_cost, worst_cost
from safeeval.grounding.searcher import Searcher
from safeeval.grounding.searching import (
    check_search,
    findings_in,
    grounded_rule,
    open_search,
    search,
    search_request,
)

__all__ = [
    "SearchEndpoint",
    "Searcher",
    "check_search",
    "findings_in",
    "grounded_rule",
    "open_search",
    "search",
    "search_request",
    "usual_cost",
    "worst_cost",
]
