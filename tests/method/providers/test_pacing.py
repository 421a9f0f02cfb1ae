import heapq
import math
import random
from dataclasses import dataclass

import pytest

from safeeval.calls import Failed
from safeeval.providers.pacing import Pacer, Quota, retry_delay


def bucket(rate, burst):
    """Each limiter returns None to let a call in, or else the seconds until it would."""
    tokens, last = burst, 0.0

    def admit(now):
        nonlocal tokens, last
        tokens, last = min(burst, tokens + (now - last) * rate), now
        if tokens < 1:
            return (1 - tokens) / rate
        tokens -= 1
        return None

    return admit


def fixed_window(rate, seconds):
    used = {}

    def admit(now):
        window, into = divmod(now + 0.3, seconds)
        if used.get(window, 0) >= rate * seconds:
            return seconds - into
        used[window] = used.get(window, 0) + 1
        return None

    return admit


def sliding_window(rate, seconds):
    times = []

    def admit(now):
        if len(times) >= rate * seconds and (wait := times[-rate * seconds] + seconds - now) > 0:
            return wait
        times.append(now)
        return None

    return admit


HINTS = {"none": lambda wait: None, "whole seconds": math.ceil, "exact": lambda wait: wait}


@dataclass
class Run:
    accepted: int = 0
    rejected: int = 0

    @property
    def rejected_share(self):
        return self.rejected / (self.accepted + self.rejected)


def simulate(admit, seconds=60, *, slots=16, latency=0.1, hint="none", pacer=None, seed=0):
    """An endless backlog on a virtual clock, with uneven latencies and timers that fire late."""
    pacer, chance, run = pacer or Pacer(None), random.Random(seed), Run()
    now, flying = 0.0, []
    while now < seconds:
        while flying and flying[0][0] <= now:
            _, started, wait = heapq.heappop(flying)
            if wait is None:
                pacer.succeeded(now)
            else:
                pacer.throttled(now, started, HINTS[hint](wait))
        delay = pacer.wait(now) if len(flying) < slots else math.inf
        if delay:
            now = min(now + delay + chance.uniform(0, 0.003), flying[0][0] if flying else math.inf)
            continue
        pacer.started(now)
        wait = admit(now)
        run.accepted += wait is None
        run.rejected += wait is not None
        takes = latency if wait is None else min(latency, 0.03)
        heapq.heappush(flying, (now + takes * chance.uniform(0.5, 1.5), now, wait))
        now += 0.001
    return run


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize(("slots", "latency"), [(16, 0.005), (16, 0.1), (256, 1.0)])
@pytest.mark.parametrize(
    ("limiter", "size"), [(bucket, 50), (bucket, 5), (fixed_window, 1), (sliding_window, 1)]
)
def test_a_limit_of_50_a_second_is_found_and_used(limiter, size, slots, latency, hint):
    run = simulate(limiter(50, size), slots=slots, latency=latency, hint=hint)
    assert run.accepted >= 0.9 * 50 * 60
    assert run.rejected_share < 0.02


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize(("limiter", "size"), [(bucket, 3000), (fixed_window, 60)])
def test_a_limit_by_the_minute_is_found_and_used(limiter, size, hint):
    run = simulate(limiter(50, size), 300, hint=hint)
    assert run.accepted >= 0.9 * 50 * 300
    assert run.rejected_share < 0.02


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize(("limiter", "size"), [(bucket, 5), (fixed_window, 60)])
def test_a_free_tier_of_15_calls_a_minute_is_found(limiter, size, hint):
    run = simulate(limiter(0.25, size), 3600, latency=1.0, hint=hint)
    assert run.accepted >= 0.85 * 15 * 60
    assert run.rejected_share < 0.1


@pytest.mark.parametrize("share", [0.01, 0.05, 0.2])
def test_stray_429s_do_not_choke_a_provider_that_has_no_limit(share):
    chance = random.Random(1)
    run = simulate(lambda now: 0.1 if chance.random() < share else None)
    assert run.accepted > 0.25 * simulate(lambda now: None).accepted


@pytest.mark.parametrize("begins", [0, 0.002, 5])
def test_the_pace_recovers_after_a_spell_of_nothing_but_429s(begins):
    run = simulate(lambda now: 1 if begins <= now < begins + 3 else None)
    assert run.accepted > 0.5 * simulate(lambda now: None).accepted


def test_a_raised_limit_is_noticed():
    before, after = bucket(10, 10), bucket(50, 50)
    run = simulate(lambda now: (before if now < 60 else after)(now), 360)
    assert run.accepted > 10 * 60 + 0.75 * 50 * 300


def test_nothing_waits_before_the_first_429():
    pacer = Pacer(None)
    for _ in range(1000):
        assert pacer.wait(0.0) == 0
        pacer.started(0.0)


def test_a_configured_rate_is_reached_and_never_passed():
    assert 595 <= simulate(lambda now: None, pacer=Pacer(600)).accepted <= 601


def test_a_long_retry_after_pauses_the_whole_lane():
    pacer = Pacer(None)
    pacer.started(0.0)
    pacer.throttled(0.1, 0.0, 20.0)
    assert pacer.wait(0.1) == pytest.approx(20.0)


def delays(failure):
    return [delay for attempt in range(1, 100) if (delay := retry_delay(failure, attempt)) is not None]


def test_a_dead_endpoint_is_given_up_within_20_seconds():
    waits = delays(Failed("unreachable", ""))
    assert waits
    assert sum(waits) + 5 * (len(waits) + 1) < 17


def test_throttling_gets_many_more_attempts_than_a_server_error():
    assert len(delays(Failed("throttled", ""))) > 3 * len(delays(Failed("server", ""))) > 0


@pytest.mark.parametrize("kind", ["quota", "unauthorized", "rejected"])
def test_what_a_retry_cannot_mend_is_not_retried(kind):
    assert delays(Failed(kind, "", retry_after=1)) == []


def test_retry_after_is_honoured_up_to_two_minutes():
    assert retry_delay(Failed("throttled", "", 7.5), 1) == 7.5
    assert retry_delay(Failed("throttled", "", 121), 1) is None


def two_models(admits, seconds, seed):
    """Each has an endless backlog, and they are on one server."""
    server, chance, runs = [], random.Random(seed), (Run(), Run())
    quotas = [Quota(None, server) for _ in runs]
    now, flying = 0.0, []
    while now < seconds:
        while flying and flying[0][0] <= now:
            _, started, model, admitted = heapq.heappop(flying)
            quotas[model].succeeded(now) if admitted else quotas[model].throttled(now, started, None)
        free = [model for model in chance.sample((0, 1), 2) if sum(f[2] == model for f in flying) < 16]
        model = min(free, key=lambda model: quotas[model].pacer.wait(now), default=None)
        if delay := math.inf if model is None else quotas[model].pacer.wait(now):
            now = min(now + delay + chance.uniform(0, 0.003), flying[0][0] if flying else math.inf)
            continue
        quotas[model].pacer.started(now)
        admitted = admits[model](now) is None
        runs[model].accepted += admitted
        runs[model].rejected += not admitted
        takes = (0.1 if admitted else 0.03) * chance.uniform(0.5, 1.5)
        heapq.heappush(flying, (now + takes, now, model, admitted))
        now += 0.001
    return runs


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("limiter", "size"), [(bucket, 50), (fixed_window, 1), (sliding_window, 1)])
def test_two_models_under_one_limit_share_it(limiter, size, seed):
    runs = two_models([limiter(50, size)] * 2, 120, seed)
    both = Run(sum(run.accepted for run in runs), sum(run.rejected for run in runs))
    assert both.accepted >= 0.9 * 50 * 120
    assert both.rejected_share < 0.02
    assert min(run.accepted for run in runs) > 0.3 * both.accepted


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("other", [5, 25, 50])
def test_a_model_with_a_limit_of_its_own_is_not_held_to_its_neighbour_s(other, seed):
    first, second = two_models([bucket(50, 50), bucket(other, other)], 300, seed)
    assert first.accepted >= 0.8 * 50 * 300
    assert second.accepted >= 0.8 * other * 300
