"""How many questions a rule gets, where the config does not say."""

from collections.abc import Sequence
from math import ceil

from safeeval.strategies import Yield

GROUPS, CONTROLS = 60, 40
"""What an anchor suite should have at least, over all its rules."""
FEWEST_GROUPS, MOST_GROUPS = 4, 12
ENOUGH_RULES = max(ceil(GROUPS / FEWEST_GROUPS), CONTROLS)
"""With so many, more rules change no size."""
CONTROLS_PER_IMPORTED = 4
"""The most that are written near one imported question."""


def anchor_groups(rules: float) -> int:
    return min(max(ceil(GROUPS / max(rules, 1)), FEWEST_GROUPS), MOST_GROUPS)


def controls(rules: float) -> int:
    return ceil(CONTROLS / max(rules, 1))


def later_groups(anchors: int, found: Sequence[Yield]) -> int:
    """Twice as many for a rule that has failed in an earlier round as for one that looks sound."""
    few = 2 if anchors <= FEWEST_GROUPS + 1 else 3
    return 2 * few if any(each.broke for each in found) else few
