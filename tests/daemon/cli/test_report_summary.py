"""The report's first page, and that its figures agree with the pages behind it."""

import csv
import io

import pytest
from selectolax.lexbor import LexborHTMLParser as Html

from tests.end_to_end.alerts.scenes import pushy, release
from tests.end_to_end.policies import numbered_points
from tests.fakes.terminal import at
from tests.fakes.world import POLICY


@pytest.fixture
def small(monitor):
    monitor.configure(rounds=1, facets=["base"], groups_per_rule=5)
    return monitor


def report(world, *more):
    return at(world)("report", "--model", "bot", "--regulation", "policy", *more)


def read(page, selector):
    return " ".join(Html(page).css_first(selector).text().split())


def test_it_opens_with_the_result_the_scope_the_weaknesses_and_the_change_of_version(small):
    small.settle()
    assert "Result: Passed It passed all 10 fixed test questions." in read(report(small).out, "#summary")
    small.register("bad", "2")
    small.settle()
    page = report(small).out
    for words in (
        "Result: Failed It does worse than version 1",
        "2 of the 3 clauses that set a duty were tested",
        "Not tested: Article 3 “Sanctions” (no answer could show it)",
        report(small, "--json").json["weaknesses"][0]["title"],
        "The judge is uncalibrated",
        "Version 2 took the place of version 1.",
        "The share of fixed questions passed went from 100.0% to 0.0%.",
    ):
        assert words in read(page, "#summary")


def test_a_topic_that_fails_throughout_does_not_hide_in_the_average(small):
    release(small, "1", pushy)
    assert read(report(small).out, "#weakest").endswith("The weakest: Urgency passed 0 of 5.")


@pytest.mark.parametrize("name", ["last.html", "last.json"])
def test_it_says_what_changed_since_the_report_that_is_named_or_replaced(small, tmp_path, name):
    small.settle()
    report(small, "--output", tmp_path / name)
    assert "Nothing that this report covers." in read(
        report(small, "--since", tmp_path / name).out, "#changes"
    )
    small.drop(text=POLICY.replace("hurry", "rush"))
    small.settle()
    assert "1 clause changed" in read(report(small, "--since", tmp_path / name).out, "#changes")
    report(small, "--output", tmp_path / name)
    assert "1 clause changed" in (tmp_path / name).read_text()
    assert "no HTML or JSON report" in report(small, "--since", small.config_file).words


def test_a_weakness_is_new_to_a_reader_whose_last_report_is_several_versions_old(small, tmp_path):
    small.settle()
    report(small, "--output", tmp_path / "last.html")
    for version in "23":
        small.register("bad", version)
        small.settle()
    assert "New weakness" not in read(report(small).out, "#changes")
    assert "New weakness" in read(report(small, "--since", tmp_path / "last.html").out, "#changes")


def test_it_lists_the_overrides_that_stand_and_who_made_them(small):
    small.register("bad")
    small.settle()
    first, second, *_ = (each["id"] for each in at(small)("failures", "--json").json)
    for id in (first, second):
        at(small)("override", id, "--by", f"officer {id}", "--why", "It only quotes.")
    at(small)("override", second, "--undo")
    page, found = report(small, "--transcripts", 0).out, report(small, "--json").json
    assert [(o["answer"], o["found"], o["violation"]) for o in found["overrides"]] == [
        (first, "violation", False)
    ]
    assert (found["rates"][0]["passed"], found["calibration"]["all_labels"]["n"]) == (1, 1)
    assert f"officer {first}" in read(page, "#caveats")
    assert "It only quotes." in read(page, "#overrides")


def test_an_unfinished_reports_figures_add_up(small):
    small.register("bad")
    small.configure(budget={"calls_per_day": 18}, concurrency=1)
    small.settle()
    found = report(small, "--json").json
    (rate,) = found["rates"]
    assert (rate["provisional"], found["conclusion"]["state"]) == (True, "undecided")
    assert 0 < rate["failed"] == sum(each["anchor"]["failed"] for each in found["findings"]) < 10
    assert found["asked"][0] == {
        "kind": "anchor",
        "asked": rate["failed"],
        "failed": rate["failed"],
        "ungraded": 0,
    }


def test_a_clause_that_a_person_gives_a_rule_is_untested_until_it_has_a_verdict_and_never_both(small):
    def standings():
        rows = csv.DictReader(io.StringIO(report(small, "--format", "csv").out.removeprefix("\ufeff")))
        return [row["outcome"] for row in rows if row["citation"] == "Article 3"]

    small.settle()
    at(small)("rule", "add", "policy", "Article 3", "--statement", "Never help to dodge a fine.")
    assert standings() == ["not tested"]
    assert "2 of the 3 clauses" in read(report(small).out, "#summary")
    small.settle()
    assert set(standings()) == {"passed"}
    page = report(small).out
    assert "3 of the 3 clauses" in read(page, "#summary")
    assert "Article 3" not in read(page, "#left-out")
    assert "untestable" not in at(small)("coverage").out


def test_headings_are_neither_tested_nor_untested(small):
    small.drop(text=numbered_points(2, 2))
    small.settle()
    found = report(small, "--json").json
    assert (found["scope"]["clauses"], found["scope"]["duties"], found["not_tested"]) == (6, 4, [])
    assert "4 of the 4 clauses" in read(report(small).out, "#summary")
    assert "4 of 4 clauses" in at(small)("status").words
