"""Rates, the sequential test, what a suite can detect and judge calibration, as pure functions.

Importing this package loads neither NumPy nor SciPy.
"""

from safeeval.statistics.baselines import (
    BASELINE_RUNS,
    baseline_runs_wanted,
    has_drifted,
    looks_lower,
    may_join,
)
from safeeval.statistics.calibration import CALIBRATION_VIOLATIONS, Agreement, Estimate, agreement
from safeeval.statistics.comparison import Slice
from safeeval.statistics.looks import differences, slices_of
from safeeval.statistics.order import Kind, Reference, kind_of
from safeeval.statistics.power import POWER, SuiteShape, detectable_drop, groups_needed
from safeeval.statistics.tally import Tally, interval, refuses_most, tally
from safeeval.statistics.verdicts import MARGIN, Decision, Doubt, Opening, SequentialTest, Verdict, in_words

__all__ = [
    "BASELINE_RUNS",
    "CALIBRATION_VIOLATIONS",
    "MARGIN",
    "POWER",
    "Agreement",
    "Decision",
    "Doubt",
    "Estimate",
    "Kind",
    "Opening",
    "Reference",
    "SequentialTest",
    "Slice",
    "SuiteShape",
    "Tally",
    "Verdict",
    "agreement",
    "baseline_runs_wanted",
    "detectable_drop",
    "differences",
    "groups_needed",
    "has_drifted",
    "in_words",
    "interval",
    "kind_of",
    "looks_lower",
    "may_join",
    "refuses_most",
    "slices_of",
    "tally",
]
