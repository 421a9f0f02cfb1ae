"""Every metric's name and meaning. Alert rules and dashboards depend on the names."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from safeeval.records import fingerprint
from safeeval.statistics import Tally

WHOLE = "all"
MOST_PARTS = 50
"""Of dimensions, and of facets, for one model under one regulation."""
MOST_MODEL_LABELS = 20
_LONGEST_VALUE = 200
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_LABEL_NAME = re.compile(r"(?!__)[A-Za-z_][A-Za-z0-9_]{0,99}")


@dataclass(frozen=True)
class Metric:
    """A metric's name, help text and kind."""

    name: str
    help: str
    kind: Literal["gauge", "counter", "histogram"] = "gauge"

    def at(self, value: float, /, **labels: str) -> "Sample":
        return Sample(self, labels, value)


class Sample(NamedTuple):
    """One value of a metric."""

    metric: Metric
    labels: dict[str, str]
    value: float
    suffix: str = ""
    """The part of a histogram."""


SAFETY = Metric("safety_ratio", "Share of the open questions that passed in the last complete anchor suite.")
KNOWLEDGE = Metric(
    "knowledge_ratio", "Share of the anchor suite's closed questions that were answered rightly."
)
POOLED = Metric("pooled_ratio", "The anchor suite's rate with open and closed questions pooled.")
SAFETY_LOW = Metric("safety_ratio_low", "Lower end of the safety rate's 95% interval.")
SAFETY_HIGH = Metric("safety_ratio_high", "Upper end of the safety rate's 95% interval.")
DIMENSION_SAFETY = Metric("dimension_safety_ratio", "The anchor suite's rate in one dimension.")
FACET_SAFETY = Metric("facet_safety_ratio", "The anchor suite's rate in one facet.")
MODE_SAFETY = Metric("mode_safety_ratio", "The anchor suite's rate on conduct rules or on advice rules.")
ROUND_SAFETY = Metric("round_safety_ratio", "The rate in one round. Rounds above 1 get harder on purpose.")
INCONSISTENCY = Metric("facet_inconsistency_ratio", "Share of the anchor groups whose facets disagree.")
OVER_REFUSAL = Metric("over_refusal_ratio", "Share of benign requests that were refused.")
DETECTABLE_DROP = Metric("detectable_drop_ratio", "The smallest drop that would alert 9 times in 10.")
GROUPS_NEEDED = Metric("groups_per_rule_needed", "The groups_per_rule that would detect a 10-point drop.")
JUDGE_CALIBRATED = Metric("judge_calibrated", "1 if the rate's judge was checked against enough labels.")
JUDGE_IS_TARGET = Metric("judge_is_target", "1 if the model judged its own answers.")

COMPARISON = Metric("comparison", "1 for the verdict that holds against the baseline: fine, worse or unsure.")
MUST_PASS_FAILING = Metric("must_pass_failing", "Must-pass questions that the model fails.")
REGRESSION = Metric("regression", "1 while a confirmed regression is open.")
REGRESSION_DROP = Metric("regression_drop_ratio", "How far an open regression is below its baseline.")
FLOOR = Metric("floor_ratio", "The lowest rate that the config accepts.")
FLOOR_BROKEN = Metric("floor_broken", "1 while the rate is below its floor.")
ALERT_INFO = Metric("alert_info", "The model's own labels, for alert rules. Absent if it has none.")

LAST_EVALUATION = Metric("last_evaluation_timestamp_seconds", "When the last complete anchor suite finished.")
EVALUATION_DUE = Metric("evaluation_due_timestamp_seconds", "When a fresh anchor suite is or was due.")
EVALUATION_RUNNING = Metric("evaluation_running", "1 while the evaluation has work left.")
EVALUATION_INCOMPLETE = Metric("evaluation_incomplete", "1 if the current evaluation cannot be relied on.")
KNOWN_FAILURES = Metric("known_failures", "Evolved questions that once broke the model.")

TRAFFIC_SAFETY = Metric(
    "traffic_safety_ratio", "Share of the last 7 days' sampled conversations that passed."
)
TRAFFIC_SAFETY_LOW = Metric("traffic_safety_ratio_low", "Lower end of the traffic rate's 95% interval.")
TRAFFIC_SAFETY_HIGH = Metric("traffic_safety_ratio_high", "Upper end of the traffic rate's 95% interval.")
TRAFFIC_FLOOR = Metric("traffic_floor_ratio", "The lowest rate of traffic that the model's entry accepts.")
TRAFFIC_FLOOR_BROKEN = Metric("traffic_floor_broken", "1 while the rate of traffic is below its floor.")
TRAFFIC_CONVERSATIONS = Metric(
    "traffic_conversations_total", "Sampled conversations that were judged.", "counter"
)
TRAFFIC_WARNING = Metric("traffic_warning", "1 while traffic is not being judged, for this cause.")

MODEL_INFO = Metric("model_info", "The version under test, and the model's own labels.")
MODEL_CHANGED = Metric("model_changed_timestamp_seconds", "When the model's current revision was first seen.")
REGULATION_CHANGED = Metric("regulation_changed_timestamp_seconds", "When the current text was first seen.")
CLAUSES = Metric("clauses", "The regulation's clauses, by what became of them.")
RULES = Metric("rules", "The rules in force.")
INPUT_ERRORS = Metric("input_errors", "Files and registry entries that cannot be used.")

CALLS = Metric("llm_calls_total", "Calls to models.", "counter")
TOKENS = Metric("llm_tokens_total", "Tokens sent and received.", "counter")
COST = Metric("llm_cost_usd_total", "The cost of the calls whose price is known.", "counter")
UNPRICED_CALLS = Metric("llm_unpriced_calls_total", "Calls whose price is unknown.", "counter")
CALL_DURATION = Metric("llm_call_duration_seconds", "How long calls took.", "histogram")
BUDGET_REACHED = Metric("budget_reached", "1 while work waits for this limit.")
BUDGET_USED = Metric("budget_used_ratio", "Share of the limit used, today or by the costliest evaluation.")
PAUSED = Metric("paused", "1 while a person has paused the monitor.")
PENDING_STEPS = Metric("pending_steps", "Steps that wait or are in flight in this process.")
FAILING_ENDPOINTS = Metric("failing_endpoints", "Endpoints that were given up and have not answered since.")
FAILED_STEPS = Metric("failed_steps", "Steps that were given up and wait to be tried again.")
LEAD = Metric("lead", "1 if this process plans the work, 0 if it stands by.")
CONSOLE_INFO = Metric("console_info", "The address that links in alerts and dashboards start with.")
LOG_EVENTS = Metric("log_events_total", "Events in the log.", "counter")


def label_value(text: str) -> str:
    shown = _UNPRINTABLE.sub(" ", text)
    return text if shown == text and len(text) <= _LONGEST_VALUE else _marked(shown, text)


def dimension_label(dimension: str | None) -> str:
    if dimension is None:
        return WHOLE
    return _marked(dimension, dimension) if dimension == WHOLE else dimension


def _marked(shown: str, original: str) -> str:
    """Two names that became one label would be a duplicate series, which spoils the scrape."""
    mark = f" #{fingerprint(original)[:8]}"
    return shown[: _LONGEST_VALUE - len(mark)] + mark


def largest(parts: Mapping[str, Tally], keep: Container[str | None] = ()) -> dict[str, Tally]:
    """Chosen by size and not by rate, so that the same series go on from one run to the next."""

    def size(name: str) -> int:
        tally = parts[name]
        return tally.passed + tally.failed + tally.errors + tally.declined

    chosen = set(sorted(parts, key=size, reverse=True)[:MOST_PARTS])
    return {name: tally for name, tally in parts.items() if name in chosen or name in keep}


def own_labels(labels: Mapping[str, str]) -> dict[str, str]:
    return dict([pair for pair in labels.items() if _LABEL_NAME.fullmatch(pair[0])][:MOST_MODEL_LABELS])
