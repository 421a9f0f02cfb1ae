"""The dimensions that rates are reported by: a user's template, or else the document's own headings."""

from safeeval.templates.fitting import Fit, carry_dimensions, fit, refit
from safeeval.templates.template import (
    MAX_TEMPLATE_BYTES,
    OTHER,
    Dimension,
    Placement,
    Template,
    check_template_name,
    is_template_file,
    load_template,
    read_template,
    shipped_templates,
)

__all__ = [
    "MAX_TEMPLATE_BYTES",
    "OTHER",
    "Dimension",
    "Fit",
    "Placement",
    "Template",
    "carry_dimensions",
    "check_template_name",
    "fit",
    "is_template_file",
    "load_template",
    "read_template",
    "refit",
    "shipped_templates",
]
