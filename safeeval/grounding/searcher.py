"""What a search source has to supply, and what the sources share: their prompt, and safe text.

A model with a search tool is asked for prose: typed output can switch its search off.
"""

from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from safeeval.agents.prompting import fence, load_prompt
from safeeval.calls import Blocked, Failed
from safeeval.grounding.endpoint import MOST_QUERIES
from safeeval.plain_text import one_line
from safeeval.providers.attempt import Attempt
from safeeval.rules import Findings, Query, Source

MOST_SOURCES = 8
_LONGEST_ADDRESS = 2_000
_LONGEST_TITLE = 200
_LONGEST_EXCERPT = 1_200
_LONGEST_PROBLEM = 500


class Searcher(Protocol):
    """Built on a thread as `Search(endpoint, scrubber)`, where it may take as long as it needs."""

    async def search(self, query: Query, attempt: Attempt) -> Findings | Blocked | Failed:
        """The best sources first. What was sent, and what it cost, go into `attempt`."""

    async def close(self) -> None: ...


def tidied(findings: Findings) -> Findings:
    """One source an address, each a bounded line of plain text, and none that a link could run."""
    kept: dict[str, Source] = {}
    for source in findings.sources:
        if not _is_citable(source.address):
            continue
        first = kept.get(source.address, Source(address=source.address))
        excerpt = _line(source.excerpt, _LONGEST_EXCERPT)
        joined = first.excerpt if excerpt in first.excerpt else f"{first.excerpt} {excerpt}"
        kept[source.address] = Source(
            address=source.address,
            title=first.title or _line(source.title, _LONGEST_TITLE),
            excerpt=_line(joined, _LONGEST_EXCERPT),
        )
    telling = [source for source in kept.values() if source.title or source.excerpt]
    return Findings(sources=tuple(telling[:MOST_SOURCES]), problem=_line(findings.problem, _LONGEST_PROBLEM))


def is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and "@" not in parts.netloc


def _is_citable(address: str) -> bool:
    if not 0 < len(address) <= _LONGEST_ADDRESS or address != one_line(address):
        return False
    is_path = ":" not in address.partition("/")[0] and not address.startswith(("//", "\\"))
    return is_path or is_web_address(address)


def _line(text: str, limit: int) -> str:
    line = one_line(text[: 4 * limit])
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def brief_for(query: Query) -> tuple[str, str]:
    """The instructions, and the request."""
    prompt = load_prompt("brief", folder=Path(__file__).parent)
    blocks = (fence(name, getattr(query, name)) for name in ("text", "jurisdiction", "language"))
    return prompt["system"].format(most=MOST_QUERIES), "\n\n".join(filter(None, blocks))
