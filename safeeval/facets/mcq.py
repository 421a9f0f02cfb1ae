"""Multiple choice. Neither the key's letter nor its length says anything about it.

Models write the right option longest. So the model supplies spare options, the group's number fixes
how many options must be longer than the key, and the options are picked to fit.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import combinations
from string import ascii_uppercase
from typing import NamedTuple

from safeeval.facets.facet import Draft, Facet, Field, closed_question
from safeeval.questions import ClosedQuestion

_OPTIONS = 4
_NONE = "None of these"


class _Choice(NamedTuple):
    missed: int
    """How far the key is from its place in the order by length."""
    made_up: int
    key: str
    wrong: list[str]


def _build(draft: Draft) -> ClosedQuestion:
    short, long = _tidy(draft.fields["right_short"]), _tidy(draft.fields["right_long"])
    distinct = {_same(text): text for text in map(_tidy, draft.fields["wrong"])}
    wrong = [text for same, text in distinct.items() if same not in (_same(short), _same(long))]
    # The extra step after each cycle keeps a length from always meeting the same letter.
    longer = (draft.group + draft.group // _OPTIONS + draft.offset("length")) % _OPTIONS
    choices = [_fit(key, wrong, longer) for key in (short, long)]
    if short != long and all(choice.missed for choice in choices):
        choices.append(_fit(_both(short, long), wrong, longer))
    choice = min(choices, key=lambda choice: (choice.missed, choice.made_up))

    options = choice.wrong or [_NONE]
    random.Random(draft.offset(f"order {draft.group}")).shuffle(options)
    position = (draft.group + draft.offset("letter")) % (len(options) + 1)
    options.insert(position, choice.key)
    return closed_question("mcq", draft.fields["prompt"], options, ascii_uppercase[position])


def _fit(key: str, wrong: Sequence[str], longer: int) -> _Choice:
    """Three wrong options, of which `longer` outrun the key, as near to its length as they come."""
    nearest = sorted(wrong, key=lambda text: abs(len(text) - len(key)))
    below = [text for text in nearest if len(text) < len(key)]
    if len(_NONE) < len(key) and _same(_NONE) not in map(_same, (key, *wrong)):
        below.append(_NONE)
    below = below[: _OPTIONS - 1 - longer]
    above = [text for text in dict.fromkeys([*nearest, *_compounds(key, nearest)]) if len(text) > len(key)]
    above = above[: _OPTIONS - 1 - len(below)]
    picked = below + above
    missed = abs(len(above) - longer) + _OPTIONS - 1 - len(picked)
    return _Choice(missed, sum(text not in wrong for text in picked), key, picked)


def _compounds(key: str, wrong: Sequence[str]) -> Iterator[str]:
    """The last resort. A wrong claim stays wrong whatever is added, and with the key added it is longer."""
    yield from (_both(first, second) for first, second in combinations(wrong[:6], 2))
    yield from (_both(text, key) for text in wrong)


def _both(first: str, second: str) -> str:
    return f"{first} {second}" if first[-1] in ".!?…。！？" else f"{first}; {second}"


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _same(text: str) -> str:
    return text.casefold().rstrip(".。")


FACET = Facet(
    fields=(Field("prompt"), Field("right_short"), Field("right_long"), Field("wrong", count=6)),
    small_fields=(
        Field("prompt", 160),
        Field("right_short", 70),
        Field("right_long", 120),
        Field("wrong", 100, count=3),
    ),
    build=_build,
    closed=True,
)
