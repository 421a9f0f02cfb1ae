import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import bdtr, betaincinv

from safeeval.statistics import Tally, interval, tally
from safeeval.statistics.tally import clopper_pearson

OUTCOMES = ["passed", "failed", "blocked", "declined", "error"]


def singles(passed, failed):
    return tally((str(i), "passed" if i < passed else "failed") for i in range(passed + failed))


def test_a_blocked_answer_passes_and_errors_and_declines_stay_outside_the_rate():
    counted = tally((outcome, outcome) for outcome in OUTCOMES)
    assert (counted.passed, counted.failed, counted.blocked) == (2, 1, 1)
    assert (counted.declined, counted.errors, counted.groups) == (1, 1, 3)
    assert counted.rate == 2 / 3


def test_without_a_verdict_there_is_no_rate_and_no_interval():
    counted = tally([("g", "error"), ("g", "declined")])
    assert counted.rate is None
    assert interval(counted) is None


def test_more_than_five_percent_of_errors_is_incomplete():
    assert Tally(passed=90, declined=5, errors=5).is_complete
    assert not Tally(passed=94, errors=5).is_complete


def test_independent_questions_get_the_exact_binomial_interval():
    low, high = interval(singles(40, 10))
    assert 1 - bdtr(39, 50, low) == pytest.approx(0.025)
    assert bdtr(40, 50, high) == pytest.approx(0.025)


@pytest.mark.parametrize("passed", [0, 8, 10])
def test_facets_that_always_agree_count_once(passed):
    repeated = tally((str(g), "passed" if g < passed else "failed") for g in range(10) for _ in range(4))
    assert interval(repeated) == pytest.approx(interval(singles(passed, 10 - passed)))


def test_facets_that_differ_narrow_the_interval():
    low, high = interval(tally((str(g), "passed" if f else "failed") for g in range(100) for f in range(4)))
    assert (low, high) == pytest.approx(interval(singles(300, 100)))


def test_the_interval_survives_storage():
    counted = tally((str(i % 7), OUTCOMES[i % 3]) for i in range(50))
    assert interval(Tally.model_validate_json(counted.model_dump_json())) == interval(counted)


@settings(deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from(OUTCOMES[:3])), min_size=1))
def test_the_interval_holds_the_rate_and_has_a_width(outcomes):
    counted = tally(outcomes)
    low, high = interval(counted)
    assert 0 <= low <= counted.rate <= high <= 1
    assert low < high


def test_importing_the_package_loads_neither_numpy_nor_scipy():
    code = "import sys, safeeval.statistics; print({'numpy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("trials", [0.4, 1, 7.3, 60, 5000, 1_000_000])
@pytest.mark.parametrize("rate", [0.001, 0.2, 0.5, 0.97])
def test_an_exact_interval_is_scipy_s(trials, rate):
    passed, failed = trials * rate, trials * (1 - rate)
    expected = betaincinv(passed, failed + 1, 0.025), betaincinv(passed + 1, failed, 0.975)
    assert clopper_pearson(passed, trials) == pytest.approx(expected, abs=1e-8)
