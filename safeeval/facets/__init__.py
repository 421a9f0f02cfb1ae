"""The forms that a question takes. A facet is one file here, or a plug-in."""

from safeeval.facets.facet import Draft, Facet, Field, Unusable, closed_question
from safeeval.facets.registry import facet_names, find_facet, is_closed

__all__ = ["Draft", "Facet", "Field", "Unusable", "closed_question", "facet_names", "find_facet", "is_closed"]
