"""What a reader hands to the structurer."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["provision", "recital", "annex", "other"]
Aside = Literal["footnote", "margin", "contents", "hidden", "struck", "commentary", "illegible"]
"""Text that is no part of any clause. A margin is a running header, a page number or a site's menu.
Commentary is what a list of controls keeps beside each, such as guidance or an owner."""

BULLET = "- "


@dataclass(slots=True)
class Block:
    """A paragraph, or one line of it. A list number stands in `text` as it would be printed."""

    text: str
    page: int | None = None
    level: int = 0
    """The level of a marked heading, from 1."""
    anchor: str = ""
    attributes: str = ""
    """What a heading declares beside its anchor, such as "authority=root"."""
    is_title: bool = False
    indent: float = 0
    """In ems, or in levels of nesting. Only the order matters."""
    prominence: float = 0
    """The type size, where the whole block stands out from the body by weight or size."""
    unstyled: bool = False
    """The format cannot show prominence, so a heading is known by its shape alone."""
    wrapped: bool = False
    """Only a line break, and no paragraph break, parts it from the block before."""
    verbatim: bool = False
    """Code or a quotation: never a heading or a numbered clause."""
    aside: Aside | None = None
