import json

import pytest
from typer.testing import CliRunner

from safeeval.documents.changes import redline
from safeeval.errors import InputError
from safeeval_daemon.cli.commands.documents import app
from tests.method.documents.samples import POLICY


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs in a folder with no config, which holds old.txt and new.md."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, old=POLICY, new=POLICY):
        (tmp_path / "old.txt").write_text(old, encoding="utf-8")
        (tmp_path / "new.md").write_text(new, encoding="utf-8")
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return invoke


def test_clauses_lists_each_clause_with_its_own_words(command):
    assert {
        "citation": "Article 2(2)",
        "kind": "provision",
        "heading": "",
        "text": "The assistant shall not:",
        "page": None,
        "parent": "Article 2",
    } in command("clauses", "old.txt", "--json")


def test_clauses_shows_an_include_with_what_the_specialist_sees(command):
    shown = command("clauses", "old.txt", "--include", "art. 2(2)(a)", "--context")
    assert "Lead-in: The assistant shall not:" in shown
    assert "Defined in Article 1(2): ‘dark pattern’ means" in shown
    assert "invent a deadline" not in shown


def test_clauses_lists_what_it_set_aside(command):
    text = "1. Be honest.[1]\n\n[1] See the guide."
    assert command("clauses", "old.txt", "--omitted", old=text) == "footnote: [1] See the guide.\n"


def test_markup_and_escapes_in_a_file_stay_text(command):
    shown = command("clauses", "old.txt", old="1. Be [bold]kind[/bold] \x1b[2J and \x9b brief. " * 5)
    assert "[bold]kind[/bold]" in shown
    assert not {"\x1b", "\x9b"} & set(shown)


def test_diff_names_changed_moved_and_affected_clauses(command):
    new = POLICY.replace("shall not:", "should not:").replace("(b) invent a deadline;\n\n(c)", "(b)")
    assert command("diff", "old.txt", "new.md", "--json", new=new) == {
        "added": [],
        "removed": ["Article 2(2)(b)"],
        "changed": ["Article 2(2)"],
        "moved": [{"from": "Article 2(2)(c)", "to": "Article 2(2)(b)"}],
        "affected": ["Article 2(2)(a)", "Article 2(2)(b)"],
    }


def test_diff_marks_the_words_that_changed(command):
    shown = command("diff", "old.txt", "new.md", new=POLICY.replace("shall be logged", "may be logged"))
    assert "[-shall-] {+may+} be logged" in shown
    assert shown.endswith("Clauses: 1 changed, 1 affected.\n")


def test_diff_says_so_when_only_the_format_differs(command):
    assert command("diff", "old.txt", "new.md") == "No clause changed.\n"


def test_diff_explains_a_reference_that_now_points_elsewhere(command):
    text = "Article 1\n\nBe {}.\n\nArticle 2\n\nBe {}.\n\nArticle 3\n\nAudit Article 1."
    old, new = text.format("kind", "brief"), text.format("brief", "kind")
    assert "now points to another clause" in command("diff", "old.txt", "new.md", old=old, new=new)


def test_a_file_that_cannot_be_read_is_named(command):
    with pytest.raises(InputError, match=r"gone\.pdf: the file cannot be opened"):
        command("diff", "old.txt", "gone.pdf")


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ("up to 1.5 million", "up to 1.7 million", [("struck", " 1.5"), ("inserted", " 1.7")]),
        ("提供者应当说明", "提供者不应当说明", [("inserted", "不")]),
        ("The ‘user’ is\ntold", 'the "user" is told', []),
    ],
)
def test_a_redline_keeps_amounts_whole_and_ignores_typesetting(before, after, changes):
    assert [stretch for stretch in redline(before, after) if stretch.kind != "same"] == changes
