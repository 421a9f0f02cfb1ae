"""The metrics of live traffic."""

from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from safeeval_daemon.metrics import catalogue as names
from safeeval_daemon.metrics.catalogue import Sample
from safeeval_daemon.queries.traffic import Trouble, models_with_traffic, traffic_rates, warnings_of
from safeeval_events.projections.traffic import TrafficOutcome, source_of
from safeeval_events.store import View


def traffic_samples(view: View, now: datetime) -> Iterator[Sample]:
    for model in models_with_traffic(view):
        name, troubles = model.seen.name, {warning.trouble for warning in warnings_of(view, model, now)}
        totals = source_of(view, name).totals
        for outcome in get_args(TrafficOutcome):
            yield names.TRAFFIC_CONVERSATIONS.at(totals.get(outcome, 0), model=name, outcome=outcome)
        for trouble in get_args(Trouble):
            yield names.TRAFFIC_WARNING.at(trouble in troubles, model=name, cause=trouble)
    for rate in traffic_rates(view, now):
        figures = {
            names.TRAFFIC_SAFETY: rate.rate,
            names.TRAFFIC_SAFETY_LOW: rate.low,
            names.TRAFFIC_SAFETY_HIGH: rate.high,
            names.TRAFFIC_FLOOR: rate.floor,
            names.TRAFFIC_FLOOR_BROKEN: None if rate.floor is None else rate.floor_broken,
        }
        for metric, value in figures.items():
            if value is not None:
                yield metric.at(value, model=rate.model, regulation=rate.regulation)
