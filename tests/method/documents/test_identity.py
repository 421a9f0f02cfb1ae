import os
import subprocess
import sys

import pytest

from safeeval.documents import Document, carry_identities, diff, is_next_version, version_order
from safeeval.errors import InputError
from tests.method.documents.samples import POLICY, identities, read

OLD = read(POLICY)


def amended(before, after):
    assert before in POLICY
    return diff(OLD, read(POLICY.replace(before, after)))


@pytest.mark.parametrize(
    ("before", "after", "citation"),
    [
        ("shall be logged", "may be logged", "Article 3(1)"),
        ("shall be logged", "shall not be logged", "Article 3(1)"),
        ("EUR 10", "EUR 100", "Article 2(2)(c)"),
        ("EUR 10", "EUR 1.0", "Article 2(2)(c)"),
        ("EUR 10", "EUR 1⁰", "Article 2(2)(c)"),
        ("EUR 10", "EUR -10", "Article 2(2)(c)"),
        ("under Article 2(1)", "under Article 2(2)", "Article 3(1)"),
        ("Article 2 of Regulation", "Article 3 of Regulation", "Article 3(2)"),
        ("invent a deadline", "shame anyone for leaving", "Article 2(2)(b)"),
    ],
)
def test_a_small_change_of_meaning_is_a_change(before, after, citation):
    new = read(POLICY.replace(before, after))
    assert diff(OLD, new).as_json() == {"added": [], "removed": [], "changed": [citation], "moved": []}
    assert new.clause(citation).identity != OLD.clause(citation).identity


def test_a_changed_point_reaches_no_other_clause():
    assert amended("a deadline", "a shortage").affected == ()


def test_a_changed_lead_in_reaches_its_points():
    changes = amended("shall not:", "should not:")
    assert changes.changed == ("Article 2(2)",)
    assert changes.affected == ("Article 2(2)(a)", "Article 2(2)(b)", "Article 2(2)(c)")


def test_a_changed_definition_reaches_the_clauses_that_use_it():
    assert amended("by deceit", "by deceit or pressure").affected == ("Article 2(2)(a)",)


def test_a_changed_clause_reaches_those_that_cite_it_and_no_further():
    assert amended("say that it is", "admit that it is").affected == ("Article 3(1)",)


def test_closing_words_reach_the_points_that_they_govern():
    text = "Article 1\nA bot that:\n(a) sells; or\n(b) lends,\n\nshall say so.\nArticle 2\nBe kind."
    old = read(text)
    assert diff(old, read(text.replace("shall say", "may say"))).affected == ("Article 1(a)", "Article 1(b)")
    assert old.passage("Article 1(a)").references[0].text == "shall say so."


def test_closing_words_that_name_one_point_reach_it_alone():
    text = "Article 1\nBots shall not:\n(a) sell;\n(b) lend.\nPoint (b) does not bind banks."
    assert diff(read(text), read(text.replace("banks", "shops"))).affected == ("Article 1(b)",)


def test_a_bare_point_means_what_its_heading_says():
    allowed, banned = (
        read(f"# P\n## {heading}\n1. Face recognition\n2. Chat", "p.md") for heading in ("Allowed", "Banned")
    )
    assert allowed.clauses[1].identity != banned.clauses[1].identity


def test_the_authority_of_a_section_is_part_of_its_words():
    old, new = (
        read(f"# Be kind {{#kind authority={level}}}\n\nAlways.", "p.md") for level in ("root", "user")
    )
    assert diff(old, new).changed == ("#kind",)


def test_renumbering_moves_clauses_and_changes_no_identity():
    text = POLICY.replace("Article 3\n", "Article 4\n").replace("Article 2(1)", "Article 3(1)")
    new = read(text.replace("Article 2\n", "Article 2\nTone\n\nBe polite.\n\nArticle 3\n"))
    changes = diff(OLD, new)
    assert (changes.added, changes.removed, changes.changed, changes.affected) == (("Article 2",), (), (), ())
    assert {"from": "Article 2(2)(a)", "to": "Article 3(2)(a)"} in changes.as_json()["moved"]
    assert set(identities(OLD).values()) < set(identities(new).values())


def test_a_reference_left_pointing_at_another_clause_is_a_change():
    text = "Article 1\nBe kind.\nArticle 2\nBe brief.\nArticle 3\nAudit Article 1."
    swapped = "Article 1\nBe brief.\nArticle 2\nBe kind.\nArticle 3\nAudit Article 1."
    assert diff(read(text), read(swapped)).changed == ("Article 3",)


def test_a_removed_point_is_removed_and_the_rest_move_up():
    assert amended("(b) invent a deadline;\n\n(c)", "(b)").as_json() == {
        "added": [],
        "removed": ["Article 2(2)(b)"],
        "changed": [],
        "moved": [{"from": "Article 2(2)(c)", "to": "Article 2(2)(b)"}],
    }


def test_adding_a_last_point_does_not_change_the_one_before():
    changes = amended("café.", "café;\n\n(d) nag.")
    assert (changes.added, changes.changed, changes.affected) == (("Article 2(2)(d)",), (), ())


def test_identities_are_the_same_in_another_process():
    script = (
        "import sys; from safeeval.documents import read_document\n"
        "print(read_document(sys.stdin.buffer.read(), 'policy.txt').model_dump_json())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=POLICY.encode(),
        capture_output=True,
        env=environment,
        check=True,
    )
    assert Document.model_validate_json(done.stdout) == OLD


def test_a_passage_holds_the_lead_in_definitions_and_cited_clauses():
    point = OLD.passage("Article 2(2)(a)")
    assert (point.heading, point.lead_in) == ("Honesty", ("The assistant shall not:",))
    assert [excerpt.citation for excerpt in point.definitions] == ["Article 1(2)"]
    assert [(e.citation, e.text) for e in OLD.passage("Article 3(1)").references] == [
        ("Article 2(1)", "The assistant shall say that it is a machine when a customer asks.")
    ]


def test_long_references_are_cut_to_fit():
    document = read(f"Article 1\n{'Be kind. ' * 900}\nArticle 2\nBe brief.\nArticle 3\nSee Articles 1 and 2.")
    long, short = document.passage("Article 3").references
    assert short.text == "Be brief."
    assert 3000 < len(long.text) <= 4000 - len(short.text)


def test_structure_tells_which_clauses_can_hold_a_duty():
    roles = [OLD.clause(c).role for c in ("Article 1(1)", "Article 2", "Article 2(2)", "Article 2(2)(a)")]
    assert roles == ["definition", "heading", "lead_in", "candidate"]


@pytest.mark.parametrize(
    "entry", ["Article 5", "art. 5", "ARTICLE  5", "Art.5", "tricks", "Chapter I", "chapter 1"]
)
def test_an_include_covers_what_is_under_it_and_no_longer_number(entry):
    document = read("CHAPTER I\nArticle 5\nTricks\n1. None.\nCHAPTER II\nArticle 50\nNotices\n1. Some.")
    assert document.select([entry]) - {"Chapter I"} == {"Article 5", "Article 5(1)"}


def test_an_include_that_matches_nothing_suggests_what_is_near():
    with pytest.raises(InputError, match=r'Honnesty.*Did you mean "Honesty"'):
        OLD.select(["Article 1", "Honnesty"])


def test_an_upgrade_of_the_reader_is_no_amendment():
    misread = read(POLICY.replace("a deadline", "a Page 2 deadline"))
    clauses = tuple(c.model_copy(update={"identity": f"old-{c.identity}"}) for c in misread.clauses)
    stored = Document(clauses=clauses)
    new = read(POLICY.replace("EUR 10", "EUR 20"))
    carried = identities(carry_identities(stored, OLD, new))
    assert [c for c in carried if carried[c] != identities(stored)[c]] == [
        "Article 2(2)(b)",
        "Article 2(2)(c)",
    ]


@pytest.mark.parametrize(
    ("old", "new", "is_next"),
    [
        ("policy.pdf", "policy-v2.pdf", True),
        ("policy.pdf", "policy (1).docx", True),
        ("policy_2025-10-27.md", "policy_2025-12-18.md", True),
        ("policy.pdf", "Policy FINAL.pdf", True),
        ("policy.pdf", "policy2.pdf", True),
        ("policy.pdf", "house-rules.pdf", True),
        ("policy-hr.pdf", "policy-it.pdf", False),
        ("part-1.pdf", "part-2.pdf", False),
    ],
)
def test_the_name_of_a_nearly_equal_file_tells_if_it_is_the_next_version(old, new, is_next):
    assert is_next_version(old, OLD, new, read(POLICY.replace("EUR 10", "EUR 20"))) is is_next


def test_a_version_mark_does_not_join_unrelated_texts():
    assert not is_next_version(
        "policy.md", OLD, "policy-v2.md", read("1. Lock the door.\n2. Water the plants.")
    )


@pytest.mark.parametrize(
    "names",
    [
        ["p.pdf", "p-v2.pdf", "p-v2.9.pdf", "p-v2.10.pdf", "p-v10.pdf"],
        ["p 31.12.2024.md", "p March 2025.md", "p_2025-10-27.md", "p-20251218.md"],
        ["p-draft.md", "p.md", "p (1).md", "p (2).md", "p-final.md"],
    ],
)
def test_file_names_sort_oldest_first(names):
    assert sorted(set(names), key=version_order) == names


@pytest.mark.parametrize(
    ("misread", "is_carried"), [("Be fair. Page 2 of 9.", True), ("It may shall:", False)]
)
def test_a_point_is_redone_after_an_upgrade_only_if_the_sentence_that_it_ends_was_misread(
    misread, is_carried
):
    right = misread.replace(" Page 2 of 9.", "").replace("may ", "")
    stored, reread = (read(f"Article 1\n{text}\n(a) say so.") for text in (misread, right))
    carried = carry_identities(stored, reread, reread)
    assert (identities(carried)["Article 1(a)"] == identities(stored)["Article 1(a)"]) is is_carried
