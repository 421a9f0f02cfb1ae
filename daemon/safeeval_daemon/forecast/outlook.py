"""The missing work, as it will be once what the watchers have just seen is in the log."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import Any

from safeeval.agents.traffic import MOST_PICKED
from safeeval.providers import Endpoint
from safeeval_daemon.config import Budget, Config
from safeeval_daemon.config.limits import budget_in_force
from safeeval_daemon.engine.planner.cache import standalone_steps
from safeeval_daemon.engine.planner.inquiries.planning import inquiry_plan
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.start import missing_start
from safeeval_daemon.forecast.costs import CostModel
from safeeval_daemon.forecast.counts import Counted, Need, summed
from safeeval_daemon.forecast.inquiries import inquiry_calls
from safeeval_daemon.forecast.overruns import overrun_of
from safeeval_daemon.forecast.ranges import ONE, Range
from safeeval_daemon.forecast.workload import Workload
from safeeval_daemon.steps import DerivePurpose, JudgeConversation, PickRules, Step
from safeeval_events.log import SCHEMA
from safeeval_events.projections.inputs import MODELS, settings_of
from safeeval_events.projections.knowledge import regulations_in_force
from safeeval_events.projections.spend import OVERRUNS
from safeeval_events.projections.traffic import CONVERSATIONS, DUE, UNJUDGED
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.store.preview import Preview
from safeeval_events.types import OverrunAverted, OverrunForeseen

_RULES_PICKED = Range(1, 1.7, MOST_PICKED)


@dataclass(frozen=True)
class Forecast:
    """The missing work, as it will be once what the watchers have just seen is in the log."""

    config: Config
    view: View
    cost_model: CostModel
    workloads: Sequence[Workload]
    standalone: Sequence[Step[Any]]

    @cached_property
    def budget(self) -> Budget:
        return budget_in_force(self.view, self.config.budget)

    @cached_property
    def missing(self) -> list[tuple[Need, Range]]:
        known = ((Need(step.place.model, "", step.kind, step.agent), ONE) for step in self.standalone)
        calls = summed(chain(known, _waiting_traffic(self.view), inquiry_calls(self.view, self.workloads)))
        return [*(each for work in self.workloads for each in work.missing.items()), *calls.items()]

    @cached_property
    def overruns(self) -> list[OverrunForeseen]:
        found = (overrun_of(work, self.cost_model, self.budget) for work in self.workloads if work.missing)
        return list(filter(None, found))

    def overrun_changes(self) -> list[Draft]:
        standing, foreseen = self.view.rows(OVERRUNS), {each.regulation: each for each in self.overruns}
        new = [each for name, each in foreseen.items() if standing.get(name) != each]
        averted = [OverrunAverted(regulation=name) for name in standing if name not in foreseen]
        return [Draft(event) for event in (*new, *averted)]

    def unpriced(self, needs: Sequence[tuple[Need, Range]]) -> list[str]:
        call_costs = (self.cost_model.call_cost(need) for need, _ in needs)
        return sorted({call_cost.name for call_cost in call_costs if call_cost and call_cost.usd is None})


def _waiting_traffic(view: View) -> Counted:
    """The conversations that are kept and not yet judged. What is still to arrive cannot be known."""
    due = Counter(row.model for id in view.rows(DUE) if (row := view.get(CONVERSATIONS, id)))
    for model in view.rows(MODELS):
        if waiting := due[model] + len(view.rows(UNJUDGED, model)):
            judge = settings_of(view).panel[0]
            yield Need(model, "", PickRules.kind, judge), ONE * waiting
            yield Need(model, "", JudgeConversation.kind, judge), _RULES_PICKED * waiting


@contextmanager
def outlook_after(
    seen: Sequence[Draft], config: Config, log: EventLog, targets: Mapping[str, Endpoint]
) -> Iterator[Forecast]:
    now = datetime.now(UTC)
    with log.read() as view, Preview(view, SCHEMA) as preview:
        preview.suppose(seen, now)
        regulations = regulations_in_force(preview)
        for model in preview.rows(MODELS).values():
            for regulation in regulations:
                if model.is_under(regulation.name) and (start := missing_start(preview, model, regulation)):
                    preview.suppose([start], now)
        standalone = [*standalone_steps(preview, Retries()), *inquiry_plan(preview)[0]]
        # Whatever its words will be, a purpose that is derived now has a new suite.
        derived = (step.event(step.key(), None) for step in standalone if isinstance(step, DerivePurpose))
        preview.suppose(map(Draft, derived), now)
        workloads = [Workload(preview, regulation) for regulation in regulations]
        yield Forecast(config, preview, CostModel(config, targets, log), workloads, standalone)
