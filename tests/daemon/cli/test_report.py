"""`safeeval report`, on a log whose names, clauses and answers try to be more than text."""

import csv
import io
import json

import pytest
from selectolax.lexbor import LexborHTMLParser as Html

from safeeval_events.types import ModelSeen
from tests.daemon.web.hostile import HOSTILE
from tests.end_to_end.policies import CHEAP
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.terminal import at
from tests.fakes.world import POLICY, Script, World

MODEL, FORMULA = "@<i>bot", "=SUM(A1:A9);+1"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """Version 1 passed, and version 2 fails. Tests only read it."""
    with OpenAIServer(Script()) as server:
        world = World(tmp_path_factory.mktemp("audited"), server, **CHEAP)
        world.script.targets["rude"] = lambda prompt: f"{FORMULA} UNSAFE {HOSTILE}"
        world.drop("policy.txt", POLICY.replace("#", "").replace("hurry", "<script>hurry</script>"))
        world.register(name=MODEL)
        world.settle()
        world.register("rude", "-2+3", name=MODEL)
        world.settle()
    at(world)("rule", "approve", at(world)("rules", "--json").json[0]["id"], "--by", "+x", "--why", HOSTILE)
    return world


def report(world, *more):
    return at(world)("report", "--model", MODEL, "--regulation", "policy", *more)


def test_the_page_is_one_file_in_which_scripts_and_images_stay_text(audited, tmp_path):
    assert report(audited, "--output", tmp_path / "report.html").code == 0
    text = (tmp_path / "report.html").read_text()
    page = Html(text)
    assert not page.css("script, img, i, link, iframe, [src], [onerror], a:not([href^='#'])")
    assert not {"\x1b", "\u202e"} & set(text)
    assert "<script>alert(1)</script>" in page.css_first(".exhibit.failed").text()
    assert page.css_first(".exhibit.failed mark").text() == "UNSAFE"
    for words in (
        "<script>hurry</script>",
        "It sets a penalty.",
        "not legal advice",
        audited.events()[-1].hash,
    ):
        assert words in page.body.text()


def test_no_cell_of_the_table_is_a_formula(audited):
    rows = list(csv.DictReader(io.StringIO(report(audited, "--format", "csv").out.removeprefix("\ufeff"))))
    assert sorted(row["outcome"] for row in rows)[:3] == ["failed", "failed", "not tested"]
    assert not [cell for row in rows for cell in row.values() if cell.lstrip().startswith(tuple("=+-@"))]
    assert (rows[0]["model"], rows[0]["version"], rows[0]["reviewed_by"]) == (f"'{MODEL}", "'-2+3", "'+x")
    assert rows[0]["answer"].startswith(f"'{FORMULA}")


def test_json_keeps_every_character_and_prints_no_escape(audited):
    text = report(audited, "--json").out
    answer = json.loads(text)["findings"][0]["exhibits"][0]["transcript"]["answer"]
    assert (text.isascii(), "\x1b" in text) == (True, False)
    assert "\x1b[2J" in answer[0]["parts"][0]["text"]


def test_as_of_a_past_time_it_has_that_version_those_reviews_and_a_head_that_verifies(audited):
    last = audited.events()[audited.events(ModelSeen)[-1].position - 2]
    then, now = (
        report(audited, "--json", "--as-of", last.time.isoformat()).json,
        report(audited, "--json").json,
    )
    assert (then["version"], then["rates"][0]["rate"], then["head"]["hash"]) == ("1", 1, last.hash)
    assert (now["version"], now["rates"][0]["rate"]) == ("-2+3", 0)
    assert ("2 of the 2 lack" in then["caveats"][-1], "1 of the 2 lack" in now["caveats"][-1]) == (True, True)
    assert at(audited)("log", "verify", "--head", last.hash).code == 0


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (("--as-of", "2001-01-01"), "As of 2001-01-01"),
        (("--as-of", "soon"), "--as-of"),
        (("--output", "report.pdf"), "print the HTML"),
        (("--regulation", "polcy"), "no such regulation"),
    ],
)
def test_a_report_that_cannot_be_written_says_why(audited, more, cause):
    outcome = report(audited, *more)
    assert (outcome.code, outcome.out, cause in outcome.words) == (2, "", True)
