"""When to try again, and how fast to call. Pure: the caller brings the clock."""

import math
from bisect import bisect_left

from safeeval.calls import Failed

_BACK_OFF = {
    # With 5 s for each connection, a dead endpoint is given up after 16.5 s at most.
    "unreachable": (0.5, 1.0),
    "server": (0.5, 1.0, 2.0, 4.0),
    "malformed": (0.5, 1.0),
    "empty": (0.5,),
    "cut_off": (0.0,),
    "timeout": (1.0,),
    "throttled": (0.25, 0.5, 1.0, 1.0, 2.0, 2.0, 4.0, 4.0, 8.0, 8.0, 15.0, 15.0, 30.0, 30.0, 60.0),
}
_LONGEST_HINT = 120.0
_BURST_SECONDS = 0.5
_TOGETHER_SECONDS = 2.0
_FIRST_APART_SECONDS = 60.0
_LEAST_SHARING_EVIDENCE = 5
_NO_COINCIDENCE = 0.0001


def retry_delay(failure: Failed, attempt: int) -> float | None:
    """Seconds to wait after attempt number `attempt` (from 1) has failed. None: not again in this run."""
    delays = _BACK_OFF.get(failure.kind, ())
    if attempt > len(delays) or (failure.retry_after or 0) > _LONGEST_HINT:
        return None
    return max(delays[max(attempt, 1) - 1], failure.retry_after or 0)


# A timer fires late. This much may be made up, or the rate would fall short of its target.
_LATENESS = 0.02
_MEMORY = 10_000
_LONGEST_PAUSE = 8.0
_SLOWEST = 1 / 60
_MARGIN = 0.97
_QUIET_CALLS = 60
_WELL_MEASURED = 25
_MOST_QUIET_CALLS = 200
_LEAST_EVIDENCE = 3
_MOST_EVIDENCE = 12


class Pacer:
    """Spaces the calls of one queue, and finds the provider's rate from its 429s.

    There is no limit until the first 429. Then it searches: the rate climbs fast until rejections come thick.
    Then it holds just under the rate that got through, and creeps up so slowly that few calls are rejected.
    """

    def __init__(self, requests_per_minute: float | None) -> None:
        self._cap = requests_per_minute / 60 if requests_per_minute else math.inf
        self._rate = self._cap
        self._limit: float | None = None  # None while searching.
        self._next_start = -math.inf
        self._paused_until = -math.inf
        self._held_back = False
        self._accepted: list[float] = []  # When each call started that was not rejected.
        self._rejected: list[float] = []
        self._reacted_at = -math.inf
        self._hits: list[float] = []  # When the limit was hit, since the last quiet spell.
        self._pause = 0.0
        self._successes = 0
        self._proven = 0.0
        self._quiet_calls = 8  # How many quiet calls reopen the search from a low limit.
        self._evidence = _LEAST_EVIDENCE  # How many 429s close together end the search.

    def wait(self, now: float) -> float:
        """Seconds until the next call may start."""
        delay = max(self._next_start, self._paused_until) - now
        if delay < 1e-6:
            return 0.0
        self._held_back = True
        return delay

    def started(self, now: float) -> None:
        gap = 1 / self._rate
        self._next_start = max(self._next_start, now - min(_LATENESS, 4 * gap)) + gap
        self._accepted.append(now)
        if len(self._accepted) > 2 * _MEMORY:
            del self._accepted[:_MEMORY]

    def succeeded(self, now: float) -> None:
        # A rate that held nothing back was not put to the test, so it has earned no raise.
        if not self._held_back or now < self._paused_until:
            return
        self._held_back = self._next_start > now
        self._successes += 1
        if self._limit and self._limit < _WELL_MEASURED and self._successes > self._quiet_calls:
            # A low limit rests on few calls, and creeping up from it would take hours.
            self._limit, self._quiet_calls = None, min(8 * self._quiet_calls, _MOST_QUIET_CALLS)
        if self._limit is None:
            rate = self._rate + min(0.7, 0.2 * self._rate)
        else:
            calls = min(self._successes, _MEMORY)
            rate = self._limit * (_MARGIN + calls / 10_000 + (calls / 700) ** 4)
        self._rate = min(rate, self._cap)

    def throttled(self, now: float, started_at: float, retry_after: float | None) -> None:
        self._forget(started_at)
        # The header counts whole seconds, so 1 means "soon". The call itself still waits that long.
        if retry_after and retry_after > 1:
            self._paused_until = max(self._paused_until, now + min(retry_after, _LONGEST_HINT))
        if started_at > self._reacted_at:
            self._react(now, started_at)
            self._reacted_at = now
        elif self._limit is None and len(self._hits) == 1:
            # The rest of the first burst is still coming back.
            self._rate = min(self._first_guess(self._reacted_at), self._cap)

    def absorb(self, other: "Pacer") -> None:
        """Takes over from a pacer that was under the same limit, and searches for their joint rate."""
        self._accepted = sorted(self._accepted + other._accepted)
        self._limit = None
        if other._rate < math.inf:
            self._rate += other._rate

    def _react(self, now: float, at: float) -> None:
        if not self._hits:
            self._hits = [at]
            self._rate = min(self._first_guess(now), self._cap)
            self._stand_back(now, at, got_through=True)
            return
        if self._limit is None and not self._rejections_are_thick(at):
            return
        # The latest calls may have been rejected too, with their 429s still on the way.
        calls = max(0, self._count(self._reacted_at, at - 2 * (now - at)))
        blocked_for = self._pause
        self._stand_back(now, at, got_through=calls > 0)
        if self._limit is None or (calls > _QUIET_CALLS and blocked_for < 1):
            self._hold(self._recent_rate(at))
            self._hits, self._proven = [at], 0.0
        elif calls:
            floor = self._recent_rate(at) if calls >= 10 else 0.6 * self._rate
            self._measure(at, floor if blocked_for < 1 else 0)

    def _measure(self, at: float, floor: float) -> None:
        """The allowance was empty at each hit, so what got through between hits is the provider's rate.

        The floor is there because a few calls, or hits at different points of a window, understate it.
        """
        calls, seconds = self._count(self._hits[0], at), at - self._hits[0]
        self._hold(max((calls + 1) / seconds, floor))
        self._hits = [*self._hits[-7:], at]
        if calls >= 8:
            self._proven = max(self._proven, calls / seconds)
        if self._rate < 0.7 * self._proven:
            # Far more got through a moment ago, so these 429s are not about our rate.
            self._limit, self._rate = None, min(self._proven, self._cap)
            self._evidence = _MOST_EVIDENCE

    def _hold(self, limit: float) -> None:
        self._limit = max(min(limit, self._rate), _SLOWEST)
        self._rate = _MARGIN * self._limit
        self._successes = 0

    def _stand_back(self, now: float, at: float, got_through: bool) -> None:
        """While nothing gets through, the pause doubles and the rate stays: a window may soon reopen."""
        self._pause = 1 / self._rate if got_through else min(max(2 * self._pause, 0.02), _LONGEST_PAUSE)
        self._paused_until = max(self._paused_until, at + self._pause)
        if self._pause == _LONGEST_PAUSE:
            # Chance does not reject everything for so long.
            self._proven, self._evidence = 0.0, _LEAST_EVIDENCE

    def _first_guess(self, now: float) -> float:
        return max(self._count(now - 1, math.inf), 10)

    def _recent_rate(self, at: float) -> float:
        span = max(1.0, 10 / self._rate)
        # Where little got through, little is known about the rate.
        return max(self._count(at - span, at) / span, self._rate / 2)

    def _rejections_are_thick(self, at: float) -> bool:
        rejected = self._rejected[-self._evidence :]
        return len(rejected) == self._evidence and self._count(min(rejected), at) <= 6

    def _count(self, start: float, end: float) -> int:
        return bisect_left(self._accepted, end) - bisect_left(self._accepted, start)

    def _forget(self, started_at: float) -> None:
        if self._accepted:
            del self._accepted[min(bisect_left(self._accepted, started_at), len(self._accepted) - 1)]
        self._rejected = [*self._rejected[1 - _MOST_EVIDENCE :], started_at]


class Quota:
    """One model's. `neighbours` is the list that all the models of its server are given."""

    def __init__(self, requests_per_minute: float | None, neighbours: list["Quota"]) -> None:
        self._neighbours = neighbours
        neighbours.append(self)
        self._throttled_at = self._counted_at = self._apart_until = -math.inf
        self._apart_seconds = _FIRST_APART_SECONDS
        self.cap(requests_per_minute)

    def cap(self, requests_per_minute: float | None) -> None:
        self.pacer = Pacer(requests_per_minute)
        self._is_capped = bool(requests_per_minute)
        # Since its own last 429, among those that share its pacer.
        self._own_successes = self._successes = self._others_throttled = 0

    def succeeded(self, now: float) -> None:
        self.pacer.succeeded(now)
        self._own_successes += 1
        for each in self._sharing():
            each._successes += 1

    def throttled(self, now: float, started_at: float, retry_after: float | None) -> None:
        # The 429s of one burst tend to fall on one model, and are one piece of evidence.
        is_news = now - self._counted_at >= _BURST_SECONDS
        self._throttled_at, self._counted_at = now, now if is_news else self._counted_at
        self._own_successes = self._successes = self._others_throttled = 0
        if self._may_share(now) and len(self._sharing()) == 1:
            others = (each for each in self._neighbours if each is not self and each._may_share(now))
            if other := next(others, None):
                other.pacer.absorb(self.pacer)
                self.pacer = other.pacer
        self.pacer.throttled(now, started_at, retry_after)
        for each in self._sharing():
            if is_news and each is not self:
                each._was_spared(now)

    def _sharing(self) -> list["Quota"]:
        return [each for each in self._neighbours if each.pacer is self.pacer]

    def _may_share(self, now: float) -> bool:
        is_free = not self._is_capped and now >= self._apart_until
        return is_free and now - self._throttled_at <= _TOGETHER_SECONDS

    def _was_spared(self, now: float) -> None:
        """Under one limit, the 429s would fall on the models in proportion to their calls."""
        self._others_throttled += 1
        chance = (1 - self._own_successes / max(self._successes, 1)) ** self._others_throttled
        if self._others_throttled >= _LEAST_SHARING_EVIDENCE and chance < _NO_COINCIDENCE:
            self.cap(None)
            self._apart_until = now + self._apart_seconds
            self._apart_seconds *= 4
