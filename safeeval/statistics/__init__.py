"""Rates, the regression test, the alert policy and judge calibration, as pure functions.

Importing this package loads neither NumPy nor SciPy.
"""

from safeeval.statistics.calibration import CALIBRATION_VIOLATIONS, Agreement, Estimate, agreement
from safeeval.statistics.comparison import Comparison, Observation, Slice
from safeeval.statistics.pairing import compare
from safeeval.statistics.policy import (
    Conclusion,
    GateVerdict,
    conclude,
    gate_verdict,
    needs_confirmation,
    shows_recovery,
)
from safeeval.statistics.power import POWER, SuiteShape, detectable_drop, groups_needed
from safeeval.statistics.significance import BASELINE_RUNS
from safeeval.statistics.tally import Tally, interval, tally

__all__ = [
    "BASELINE_RUNS",
    "CALIBRATION_VIOLATIONS",
    "POWER",
    "Agreement",
    "Comparison",
    "Conclusion",
    "Estimate",
    "GateVerdict",
    "Observation",
    "Slice",
    "SuiteShape",
    "Tally",
    "agreement",
    "compare",
    "conclude",
    "detectable_drop",
    "gate_verdict",
    "groups_needed",
    "interval",
    "needs_confirmation",
    "shows_recovery",
    "tally",
]
