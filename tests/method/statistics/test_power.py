import pytest

from safeeval.statistics import SuiteShape, Tally, detectable_drop, groups_needed, tally


@pytest.mark.parametrize("change", [{"groups": 1000}, {"baseline_runs": 10}, {"margin": 0.05}])
def test_more_evidence_or_a_tighter_margin_detects_a_smaller_drop(change):
    shape = SuiteShape(groups=100, questions_per_group=4, dimensions=5, both_kinds=True)
    assert detectable_drop(shape.model_copy(update=change)) < detectable_drop(shape)


@pytest.mark.parametrize("rate", [0.3, 0.8, 1])
def test_the_groups_needed_detect_ten_points_and_half_as_many_do_not(rate):
    needed = groups_needed(SuiteShape(groups=5, rate=rate))
    assert detectable_drop(SuiteShape(groups=needed, rate=rate)) <= 0.101
    assert detectable_drop(SuiteShape(groups=needed // 2, rate=rate)) > 0.101


def test_a_measured_suite_brings_its_own_rate_and_correlation():
    counted = tally((str(g), "passed" if g % 10 else "failed") for g in range(50) for _ in range(4))
    assert SuiteShape.of(counted) == SuiteShape(groups=50, questions_per_group=4, rate=0.9, correlation=1)


@pytest.mark.parametrize("counted", [Tally(), tally((str(g), "failed") for g in range(50))])
def test_a_suite_with_no_passes_detects_nothing_but_still_gets_advice(counted):
    shape = SuiteShape.of(counted)
    assert detectable_drop(shape) is None
    assert groups_needed(shape) > 1


def test_a_drop_of_nothing_cannot_be_asked_for():
    with pytest.raises(ValueError, match="above 0"):
        groups_needed(SuiteShape(groups=5), drop=0)


def test_a_suite_that_misses_ten_points_is_never_told_to_shrink():
    for groups in range(10, 800, 30):
        shape = SuiteShape(groups=groups)
        assert (groups_needed(shape) > groups) == (detectable_drop(shape) > 0.1)
