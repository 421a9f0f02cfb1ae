"""How many questions a rule gets, where the config does not say."""

from math import ceil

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


def later_groups(anchors: int, is_weak: bool) -> int:
    """For a rule that has failed in an earlier round, or one that looks sound. A long policy gets fewer."""
    sound, weak = (2, 3) if anchors <= FEWEST_GROUPS + 1 else (3, 6)
    return weak if is_weak else sound
