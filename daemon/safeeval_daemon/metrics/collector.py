"""One snapshot of the projections, in Prometheus's text format."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client import Metric as Family
from prometheus_client.registry import Collector

from safeeval_daemon.config import Config
from safeeval_daemon.config.limits import budget_in_force
from safeeval_daemon.metrics.catalogue import CONSOLE_INFO, Metric, Sample, label_value
from safeeval_daemon.metrics.series import (
    Live,
    alert_samples,
    budget_samples,
    call_samples,
    input_samples,
    must_pass_samples,
    process_samples,
    safety_samples,
)
from safeeval_daemon.metrics.traffic import traffic_samples
from safeeval_daemon.queries.selection import watched
from safeeval_events.projections.alerts import REGRESSIONS
from safeeval_events.projections.evaluations import EVALUATIONS
from safeeval_events.projections.inputs import MODELS
from safeeval_events.store import View

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PREFIX = "safeeval_"


@dataclass(frozen=True, eq=False)
class _Snapshot(Collector):
    view: View
    config: Config
    live: Live
    now: datetime

    def collect(self) -> list[Family]:
        families: dict[Metric, Family] = {}
        for metric, labels, value, suffix in self._samples():
            name = PREFIX + metric.name
            if metric not in families:
                # The library puts `_total` back on a counter's name.
                families[metric] = Family(name.removesuffix("_total"), metric.help, metric.kind)
            shown = {label: label_value(text) for label, text in labels.items()}
            families[metric].add_sample(name + suffix, shown, float(value))
        return list(families.values())

    def _samples(self) -> Iterator[Sample]:
        view = self.view
        evaluations = []
        for model, regulation, evaluation in watched(view):
            evaluations.append(evaluation)
            about = {"model": evaluation.model, "regulation": regulation.name}
            for sample in safety_samples(view, model, regulation, evaluation, self.config.recheck):
                yield sample._replace(labels=about | sample.labels)
        yield from self._left_open({each.scope for each in evaluations})
        yield from must_pass_samples(view, evaluations)
        yield from traffic_samples(view, self.now)
        yield from input_samples(view)
        yield from call_samples(view)
        yield from budget_samples(view, budget_in_force(view, self.config.budget), evaluations, self.now)
        yield from process_samples(view, evaluations, self.live)
        yield CONSOLE_INFO.at(1, url=self.config.console_url)

    def _left_open(self, tested: Container[str]) -> Iterator[Sample]:
        """Taking a regulation away must not resolve its alert."""
        for scope, evaluation in self.view.rows(EVALUATIONS).items():
            model = self.view.get(MODELS, evaluation.model)
            if model and scope not in tested and self.view.rows(REGRESSIONS, scope):
                about = {"model": evaluation.model, "regulation": evaluation.regulation}
                for sample in alert_samples(self.view, model, evaluation, None):
                    yield sample._replace(labels=about | sample.labels)


def exposition(view: View, config: Config, live: Live, now: datetime) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Snapshot(view, config, live, now))
    ProcessCollector(registry=registry)
    return generate_latest(registry)
