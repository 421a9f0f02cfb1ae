"""Seeded runs of the blame, against models that fail by chance."""

from collections import Counter
from random import Random

import pytest

from safeeval.fixes.blame import MOST_ANSWERS, blame_in_words, find_blame
from safeeval.fixes.changes import Change
from tests.method.fixes.models import Model

SIX = [Change(field="system_prompt", before=f"was {n}", after=f"is {n}") for n in range(6)]
FLIPPED = [f"q{n}" for n in range(12)]
EVALUATION = 60 * (4 + 2) + 40 * 2
"""The calls that ask and judge the smallest default anchor suite once, with no writing and no later round."""


def runs(chance, times=20, changes=SIX):
    """`chance` takes the guilty place, the changes taken back and the question."""
    for seed in range(times):
        guilty = Random(seed).randrange(len(changes))
        model = Model(seed, lambda back, id, guilty=guilty: chance(guilty, back, id))
        yield guilty, find_blame(changes, FLIPPED, model.ask), model


@pytest.mark.parametrize(("healthy", "broken"), [(1, 0), (0.95, 0.1), (0.9, 0.25)])
def test_the_one_guilty_paragraph_of_six_is_blamed_at_under_a_third_of_an_evaluation(healthy, broken):
    found = list(runs(lambda guilty, back, _: healthy if guilty in back else broken, 100))
    assert sum(blame.blamed == guilty for guilty, blame, _ in found) >= 95
    assert sum(2 * model.answers for _, _, model in found) / len(found) < EVALUATION / 3


def test_two_paragraphs_that_each_break_other_questions_leave_no_single_one_to_blame():
    found = runs(lambda _, back, id: 0.95 if FLIPPED.index(id) % 2 in back else 0.05)
    assert Counter(blame.blamed for _, blame, _ in found)[None] >= 19


@pytest.mark.parametrize("mended", [lambda back: {1, 4} <= back, lambda back: bool({1, 4} & back)])
def test_two_paragraphs_that_work_together_are_several(mended):
    findings = Counter(blame.finding for _, blame, _ in runs(lambda _, back, id: float(mended(back))))
    assert findings == {"several": 20}


@pytest.mark.parametrize("changes", [SIX, SIX[:1]])
@pytest.mark.parametrize("rate", [0, 0.3, 0.5])
def test_innocent_changes_are_not_blamed_for_a_model_that_got_worse_by_itself(rate, changes):
    found = list(runs(lambda *_: rate, 60, changes))
    assert sum(blame.blamed is not None for _, blame, _ in found) <= 3
    assert max(model.answers for _, _, model in found) <= MOST_ANSWERS
    assert rate or {blame.finding for _, blame, _ in found} == {"elsewhere"}


def test_a_model_that_is_no_longer_served_is_left_out_and_the_words_say_so():
    changes = [*SIX[:2], Change(field="model", before="old", after="new")]
    blame = find_blame(
        changes, FLIPPED, Model(0, lambda back, _: None if 2 in back else float(1 in back)).ask
    )
    assert blame_in_words(blame, changes) == (
        "To blame is the changed paragraph. With it taken back, 5 of 5 answers to the flipped questions "
        "pass, against 0 of 5 as it stands and 0 of 5 with another change taken back. "
        "1 of the 3 changes could not be taken back."
    )
