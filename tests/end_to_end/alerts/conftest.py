import pytest


@pytest.fixture
def small(monitor):
    """One round of five base questions for each of two rules: enough for either dimension to alert."""
    monitor.configure(rounds=1, facets=["base"], groups_per_rule=5, controls_per_rule=0, margin=0.1)
    return monitor


@pytest.fixture
def watched(small):
    """The well-behaved version 1 is the baseline."""
    small.settle()
    return small
