"""The changes between two revisions, and taking them back."""

import pytest

from safeeval.fixes.changes import Setup, changes_between, diff_of, taken_back


def prompt(*paragraphs, separator="\n\n", **settings):
    return Setup(separator.join(paragraphs), settings)


def pairs(before, after):
    return [(each.before, each.after) for each in changes_between(before, after)]


@pytest.mark.parametrize("separator", ["\n\n", "\n", "\n \n\n"])
def test_neighbouring_paragraphs_are_a_change_each(separator):
    before = prompt("Be brief.", "Be kind.", "Be fair.", separator=separator)
    after = prompt("Be short.", "Be nice.", "Be fair.", separator=separator)
    assert pairs(before, after) == [("Be brief.", "Be short."), ("Be kind.", "Be nice.")]


def test_a_reworded_paragraph_is_paired_with_its_earlier_self_beside_an_added_one():
    before, after = prompt("Hi.", "Quote the listed fees."), prompt("Hi.", "Sell.", "Quote the usual fees.")
    assert pairs(before, after) == [("", "Sell."), ("Quote the listed fees.", "Quote the usual fees.")]
    assert taken_back(before, after, {0}).system_prompt == "Hi.\n\nQuote the usual fees."
    assert taken_back(before, after, {0, 1}).system_prompt == before.system_prompt


def test_a_removed_paragraph_comes_back_in_its_place():
    before, after = prompt("One.", "Two.", "Three."), prompt("One.", "Three.")
    assert taken_back(before, after, {0}).system_prompt == before.system_prompt


def test_taking_back_a_setting_leaves_the_prompt_to_the_letter():
    before, after = prompt("A", model="m1"), Setup("B\n\n\n\nC ", {"model": "m2", "temperature": 1.0})
    assert [each.field for each in changes_between(before, after)][2:] == ["model", "temperature"]
    assert taken_back(before, after, {3}) == Setup("B\n\n\n\nC ", {"temperature": None})


def test_the_model_of_another_provider_cannot_be_taken_back():
    changes = changes_between(prompt("A", provider="x", model="1"), prompt("B", provider="y", model="2"))
    assert [each.field for each in changes if each.is_settable] == ["system_prompt"]


def test_a_diff_shows_the_lines_that_go_and_come():
    assert diff_of("Keep.\nOld.", "Keep.\nNew.").splitlines()[3:] == [" Keep.", "-Old.", "+New."]
