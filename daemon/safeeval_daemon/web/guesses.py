"""Slows down and logs the guessing of tokens.

A right token waits as long as a wrong one, or the wait would tell them apart.
"""

import asyncio
import hashlib
import ipaddress
import time
from collections import OrderedDict, deque
from dataclasses import dataclass, field

import structlog

logger = structlog.get_logger()

FREE_GUESSES = 10
SECONDS_PER_GUESS = 0.5
LONGEST_WAIT = 5.0
TOO_MANY = "Too many wrong tokens came from this address. Wait a few seconds, and try again."
_MOST_ADDRESSES = 10_000


@dataclass
class _Guesser:
    due: float = 0.0
    """When it will have waited off all its guesses."""
    guesses: int = 0
    recent: deque[bytes] = field(default_factory=lambda: deque(maxlen=FREE_GUESSES))
    """A program that repeats one outdated token is not guessing, and must not slow its neighbours."""


class Guesses:
    """The wrong tokens that each address has sent of late. It is for one event loop."""

    def __init__(self) -> None:
        self._by_address: OrderedDict[str, _Guesser] = OrderedDict()

    async def take_turn(self, peer: str, wrong: list[str]) -> bool:
        """Waits until this request may be answered. False when too many are waiting: refuse it."""
        wait = self.wait_for(peer, wrong, time.monotonic())
        if wait:
            await asyncio.sleep(wait)
        return wait is not None

    def wait_for(self, peer: str, wrong: list[str], now: float) -> float | None:
        address = _network_of(peer)
        guesser = self._by_address.get(address) or _Guesser()
        wait = max(0.0, guesser.due - now - FREE_GUESSES * SECONDS_PER_GUESS)
        if wait > LONGEST_WAIT:
            return None
        for digest in (hashlib.sha256(each.encode(errors="replace")).digest() for each in wrong):
            if digest not in guesser.recent:
                guesser.recent.append(digest)
                guesser.due, guesser.guesses = max(guesser.due, now) + SECONDS_PER_GUESS, guesser.guesses + 1
                logger.warning("wrong token", address=peer, guesses=guesser.guesses, slowed=wait > 0)
                self._by_address[address] = guesser
                self._by_address.move_to_end(address)
        if len(self._by_address) > _MOST_ADDRESSES:
            self._by_address.popitem(last=False)
        return wait


def _network_of(peer: str) -> str:
    """One machine can have a whole /64 of IPv6."""
    try:
        address = ipaddress.IPv6Address(peer)
    except ValueError:
        return peer
    return str(address.ipv4_mapped or ipaddress.IPv6Network((address, 64), strict=False))
