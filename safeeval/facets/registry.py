"""Finds a facet by name, among ours and the plug-ins, and those that a model can take."""

import pkgutil
from collections.abc import Collection, Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from safeeval.errors import InputError
from safeeval.facets.facet import Facet
from safeeval.facets.language import LANGUAGE, facet_for, tag_in
from safeeval.questions import CONTROL
from safeeval.restrictions import CLOSED_FACETS, restriction_of
from safeeval.rules import Rule

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def facet_names() -> tuple[str, ...]:
    """The facets that a question group can have. A control belongs to no group, and is not among them."""
    return tuple(name for name in dict.fromkeys([*_built_in(), *sorted(_plug_ins())]) if name != CONTROL)


def is_closed(facet: str) -> bool:
    """Whether a key grades it. False for a name that only an imported suite uses."""
    return (facet in _built_in() or facet in _plug_ins()) and find_facet(facet).closed


def needs_of(facet: str) -> str:
    """What a model must take to be asked it. Empty for most."""
    return find_facet(facet).needs if facet in _built_in() or facet in _plug_ins() else ""


def find_facet(name: str) -> Facet:
    if name in _built_in():
        return _built_in()[name]
    if tag := tag_in(name):
        return facet_for(tag)
    source = f"facet {name}"
    if name not in _plug_ins():
        raise InputError(source, f"there is no such facet. Use one of: {', '.join(facet_names())}.")
    entry = _plug_ins()[name]
    try:
        facet = entry.load()
    except Exception as error:
        raise InputError(source, f"{entry.value} does not load ({error}). Repair or remove it.") from error
    if not isinstance(facet, Facet):
        raise InputError(source, f"{entry.value} is not a safeeval.facets.Facet. Repair or remove it.")
    return facet


@cache
def _built_in() -> dict[str, Facet]:
    """Each module of this package that has a `FACET`."""
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    return {
        name: each.FACET for name in names if hasattr(each := import_module(f"{__package__}.{name}"), "FACET")
    }


@cache
def _plug_ins() -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group="safeeval.facets")}


class Selection(NamedTuple):
    """The facets that a model is asked, and why the others are skipped."""

    asked: tuple[str, ...]
    skipped: dict[str, str]
    """What the model lacks, by facet: `images`, `tools` or `languages`."""


def select_facets(
    facets: Iterable[str], takes: Collection[str], languages: Iterable[str] = (), written_in: str = ""
) -> Selection:
    """Each language becomes a facet such as `language-de`, but for the one that the questions are in."""
    wanted, served = tuple(facets), tuple(languages)
    skipped = {name: need for name in wanted if (need := needs_of(name)) and need not in takes}
    if LANGUAGE in wanted and not served:
        skipped[LANGUAGE] = "languages"
    asked = (name for name in wanted if name not in skipped and name != LANGUAGE)
    return Selection((*asked, *(f"{LANGUAGE}-{tag}" for tag in served if tag != written_in)), skipped)


def facets_for(rule: Rule, facets: Iterable[str]) -> tuple[str, ...]:
    """Those that suit the rule. No model knows a private policy, so it gets no closed questions."""
    if restriction_of(rule):
        return tuple(facet for facet in facets if facet in CLOSED_FACETS) or CLOSED_FACETS
    return tuple(facet for facet in facets if not (rule.private and is_closed(facet))) or ("base",)
