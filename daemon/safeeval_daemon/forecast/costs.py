"""From calls to money and time: as measured in the log where it can be, and assumed where it cannot."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from safeeval.grounding import SearchEndpoint, usual_cost, worst_cost
from safeeval.images import ImageEndpoint
from safeeval.providers import Endpoint, price_of
from safeeval.providers.models import reasons
from safeeval.providers.prices import expected_price
from safeeval_daemon.config import Config
from safeeval_daemon.forecast.counts import Need
from safeeval_daemon.forecast.ranges import ZERO, Range, total
from safeeval_daemon.inputs.endpoints import judges_of
from safeeval_daemon.steps import Kind
from safeeval_events import types
from safeeval_events.store import EventLog

_OWN_SECONDS_PER_CALL = Range(0.0005, 0.004, 0.05)
_START_SECONDS = Range(0, 3, 60)
_STEPS_BEFORE_ROUNDS, _STEPS_PER_ROUND = 3, 5
"""Steps that wait for one another, however many calls may run at once."""
_REASONING_TOKENS = 1_000
_ASSUMED_SPREAD, _MEASURED_SPREAD = Range(0.1, 1, 2.5), Range(0.5, 1, 1.5)
"""The low ends allow for prompts that the provider has cached."""
_SECONDS_PER_TOKEN = {False: Range(1 / 1000, 1 / 60, 1 / 30), True: Range(1 / 60, 1 / 6, 1 / 2)}
"""Of output, for a server and for an embedded model."""
_SEARCH_SECONDS = {False: Range(0, 1, 5), True: Range(0, 10, 60)}
"""For a plain search or a folder of images, and for one that a model runs."""
_SMALL_SHARE = 0.3
"""An embedded model gets shorter prompts and writes bounded replies."""
_RECENT_EVENTS = 200
_ENOUGH_CALLS = 5


@dataclass(frozen=True, slots=True)
class CallCost:
    """The money and time that one call takes."""

    endpoint: Endpoint
    usd: Range | None
    """None when the price is unknown."""
    seconds: Range
    is_measured: bool

    @property
    def name(self) -> str:
        endpoint = self.endpoint
        return endpoint.model or endpoint.deployment or endpoint.base_url or endpoint.provider


class CostModel:
    """What each kind of call takes: as measured in the log where it can be, and assumed where it cannot."""

    def __init__(self, config: Config, targets: Mapping[str, Endpoint], log: EventLog) -> None:
        self._config, self._targets, self._log = config, targets, log
        self._judges = judges_of(config)
        self._recent: dict[type[types.Work], list[types.Work]] = {}
        self._call_costs: dict[tuple[Kind, str], CallCost | None] = {}

    def call_cost(self, need: Need) -> CallCost | None:
        """None for a model that cannot be called, since its entry is missing or broken."""
        key = (need.kind, need.model if need.kind.role == "target" else need.judge or need.regulation)
        if key not in self._call_costs:
            endpoint = self._endpoint(need)
            self._call_costs[key] = self._call_cost(endpoint, need) if endpoint else None
        return self._call_costs[key]

    def _endpoint(self, need: Need) -> Endpoint | None:
        role = need.kind.role
        if role == "target":
            return self._targets.get(need.model)
        if role == "image":
            return self._config.images
        if role == "search":
            return self._config.searches.get(need.regulation) or self._config.searches.get("")
        return self._judges[need.judge] if role == "evaluator" else self._config.agents.of(role)

    def _call_cost(self, endpoint: Endpoint, need: Need) -> CallCost:
        if isinstance(endpoint, SearchEndpoint):
            return _of_a_search(endpoint)
        if isinstance(endpoint, ImageEndpoint):
            usd = Range.exactly(endpoint.usd_per_image or 0.0)
            return CallCost(endpoint, usd, _SEARCH_SECONDS[bool(endpoint.model)], is_measured=False)
        if need.kind.event not in self._recent:
            recent = self._log.events(types=[need.kind.event], limit=_RECENT_EVENTS, descending=True)
            self._recent[need.kind.event] = [each.event for each in recent]
        calls = [
            call
            for event in self._recent[need.kind.event]
            if (call := event.call) and _was_made_by(endpoint, call)
            if call.role == need.kind.role
            if need.kind.role != "target" or event.model == need.model
        ]
        assumed = _assumed(endpoint, need.kind)
        return _measured(assumed, calls) if calls else assumed


def _was_made_by(endpoint: Endpoint, call: types.Call) -> bool:
    # A provider adds a date to the name that it was given, and names a deployment by its model.
    named = re.fullmatch(rf"{re.escape(endpoint.model)}([-@:][\d-]+|:latest)?", call.model)
    return call.provider == endpoint.provider and bool(named or not endpoint.model)


def _of_a_search(endpoint: SearchEndpoint) -> CallCost:
    usual, worst = usual_cost(endpoint), worst_cost(endpoint)
    usd = (
        None
        if usual is None or worst is None
        else Range(_ASSUMED_SPREAD.low * usual, usual, max(usual, worst))
    )
    return CallCost(endpoint, usd, _SEARCH_SECONDS[bool(endpoint.model)], is_measured=False)


def _assumed(endpoint: Endpoint, kind: Kind) -> CallCost:
    thought = _REASONING_TOKENS * reasons(endpoint.model, endpoint.reasoning_effort)
    share = _SMALL_SHARE if endpoint.is_small else 1
    read = _ASSUMED_SPREAD * (kind.tokens[0] * share)
    typical = _ASSUMED_SPREAD * (kind.tokens[1] * share + thought)
    written = Range(*(min(n, endpoint.output_cap) for n in (typical.low, typical.expected, typical.high)))
    ends = ((read.low, written.low), (read.expected, written.expected), (read.high, written.high))
    prices = [expected_price(endpoint, int(i), int(o)) for i, o in ends]
    usd = None if None in prices else Range(*(price or 0.0 for price in prices))
    return CallCost(endpoint, usd, written * _SECONDS_PER_TOKEN[endpoint.is_small], is_measured=False)


def _measured(assumed: CallCost, calls: Sequence[types.Call]) -> CallCost:
    """A few calls only widen the assumed range. More of them replace it."""
    endpoint, is_enough = assumed.endpoint, len(calls) >= _ENOUGH_CALLS

    def around(mean: float, before: Range | None) -> Range:
        now = _MEASURED_SPREAD * mean
        return (
            now
            if is_enough or not before
            else Range(min(now.low, before.low), mean, max(now.high, before.high))
        )

    # Today's price comes first: one may have been set or changed since.
    today = (price_of(endpoint, call.usage) if call.usage.input_tokens else None for call in calls)
    prices = [call.usd if price is None else price for call, price in zip(calls, today, strict=True)]
    known = [price for price in prices if price is not None]
    usd = around(fmean(known), assumed.usd) if known else assumed.usd
    return CallCost(endpoint, usd, around(fmean(call.seconds for call in calls), assumed.seconds), is_enough)


@dataclass(frozen=True, slots=True)
class Cost:
    """What some calls will cost."""

    calls: Range = ZERO
    usd: Range = ZERO
    """Of the calls that have a price."""
    unpriced_calls: Range = ZERO

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls + other.calls, self.usd + other.usd, self.unpriced_calls + other.unpriced_calls
        )

    def __mul__(self, times: float) -> "Cost":
        return Cost(self.calls * times, self.usd * times, self.unpriced_calls * times)


def cost_of(calls: Iterable[tuple[Need, Range]], cost_model: CostModel) -> Cost:
    cost = Cost()
    for need, number in calls:
        if call_cost := cost_model.call_cost(need):
            cost += (
                Cost(number, unpriced_calls=number)
                if call_cost.usd is None
                else Cost(number, number * call_cost.usd)
            )
    return cost


def duration_of(
    calls: Iterable[tuple[Need, Range]], cost_model: CostModel, concurrency: int, rounds: int
) -> Range:
    """Seconds. At best the endpoints all work side by side, and at worst they take turns."""
    queues: dict[str, Range] = defaultdict(Range)
    number, spent = ZERO, ZERO
    for need, count in calls:
        if call_cost := cost_model.call_cost(need):
            endpoint = call_cost.endpoint
            slot = call_cost.seconds * (1 / endpoint.max_in_flight(concurrency))
            paced = 60 / endpoint.requests_per_minute if endpoint.requests_per_minute else 0
            queues[endpoint.queue_name] += count * Range(
                *(max(s, paced) for s in (slot.low, slot.expected, slot.high))
            )
            number, spent = number + count, spent + count * call_cost.seconds
    if not number:
        return ZERO
    depth = _STEPS_BEFORE_ROUNDS + _STEPS_PER_ROUND * rounds
    chain = spent.expected * min(1, depth / max(number.expected, 1))
    own = number * _OWN_SECONDS_PER_CALL
    busy = Range(
        max(own.low, *(queue.low for queue in queues.values())),
        max(own.expected, chain, *(queue.expected for queue in queues.values())),
        own.high + spent.high * min(1, depth / number.high) + total(queues.values()).high,
    )
    return busy + _START_SECONDS
