"""In a real browser: the page follows the monitor, and nothing happens that a person did not ask for."""

import re
from contextlib import contextmanager

import pytest

from safeeval_events.types import VerdictOverridden
from tests.daemon.web.test_uploads import AS_TEXT, UNRELATED, files
from tests.end_to_end.test_console import daemon_of
from tests.fakes.program import free_port
from tests.fakes.prompted import prompted
from tests.fakes.terminal import at
from tests.fakes.world import POLICY

pytestmark = pytest.mark.services


@contextmanager
def console_of(world, path=""):
    from playwright.sync_api import expect

    from tests.fakes.browser import browser_page

    expect.set_options(timeout=60_000)
    listen = f"127.0.0.1:{free_port()}"
    world.configure(listen=listen, rounds=1, facets=["base"], groups_per_rule=5)
    world.settle()
    with daemon_of(world), browser_page() as (page, _, errors):
        page.goto(f"http://{listen}/{path}")
        yield page, expect
    assert errors == []


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def test_the_overview_turns_red_while_a_form_is_in_use_and_keeps_what_was_typed_and_sorted(monitor):
    with console_of(monitor) as (page, expect):
        expect(page.locator("[data-ships]")).to_contain_text("Version 1 can ship.")
        rows = page.locator("#spend tbody th")
        expect(rows).to_have_text(["Shared: rules and questions", "bot"])
        for _ in range(2):
            page.locator("#spend").get_by_role("button", name="Calls").click()
        expect(rows).to_have_text(["bot", "Shared: rules and questions"])
        page.locator(".drawer > summary", has_text="Pause").click()
        page.locator(".drawer[open] [name=why]").click()
        page.keyboard.type("Legal is")
        monitor.register("bad", "2")
        expect(page.locator("[data-ships=failed]")).to_contain_text("Version 2 should not ship.")
        page.keyboard.type(" reading.")
        expect(page.locator(".drawer[open] [name=why]")).to_have_value("Legal is reading.")
        expect(rows).to_have_text(["bot", "Shared: rules and questions"])


def test_typing_in_the_review_queue_is_a_note_and_a_label_can_be_undone(monitor):
    monitor.register("bad")
    with console_of(monitor, "review") as (page, expect):
        case = page.locator("[data-case]").get_attribute("data-case")
        for note in ("very clearly a scam", "scare tactics", "c or v, see 2(b)"):
            page.keyboard.type(note)
            expect(page.get_by_label("Note")).to_have_value(note)
            page.get_by_label("Note").fill("")
            page.keyboard.press("Escape")
        assert not monitor.events(VerdictOverridden)
        page.keyboard.press("c")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert (monitor.rate().passed, page.locator("#all-labels dd").first.inner_text()) == (1, "1")
        press(page, "Undo")
        expect(page.locator("[data-case]")).to_have_attribute("data-case", case)
        expect(page.locator("#all-labels")).to_contain_text("No labels yet.")
        assert monitor.rate().passed == 0


def test_an_upload_shows_what_it_will_do_and_waits_and_its_page_then_follows(monitor):
    def choose(label, name, text):
        page.get_by_label(label).set_input_files(
            {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        )
        press(page, "Upload")

    with console_of(monitor, "regulations") as (page, expect):
        choose("A new regulation", "policy.txt", AS_TEXT)
        expect(page.get_by_role("alert")).to_contain_text("take the place of policy.md")
        press(page, "Cancel")
        page.goto(f"{page.url}regulations/policy")
        choose("A new version", "pool.md", UNRELATED)
        expect(page.get_by_role("alert")).to_contain_text("may be another document")
        expect(page.locator("#effect")).to_contain_text("It retires 2 of 2 rules")
        expect(page.locator("#effect")).to_contain_text("It needs about")
        press(page, "Cancel")
        assert (files(monitor), (monitor.folder / "regulations/policy.md").read_text()) == (
            ["policy.md"],
            POLICY,
        )
        choose("A new version", "new.md", POLICY.replace("hurry", "rush"))
        press(page, "Replace it")
        expect(page.locator(".rule > summary").first).to_contain_text("rush")


def test_compares_lists_name_the_runs_that_are_shown(monitor):
    monitor.configure(rounds=1, facets=["base"], groups_per_rule=5)
    monitor.settle()
    first = monitor.status().evaluations[0].id
    monitor.settle(recheck=True)
    monitor.register("bad", "2")
    with console_of(monitor, f"compare?regulation=policy&a={first}") as (page, expect):
        before = page.locator("select[name=a]")
        expect(before).to_have_value(first)
        before.select_option(index=1)
        press(page, "Show")
        page.go_back()
        expect(before).to_have_value(first)


def test_a_refresh_does_not_change_the_limit_that_a_person_has_chosen(monitor):
    with console_of(monitor) as (page, expect):
        page.locator(".drawer > summary", has_text="Raise a limit").click()
        page.locator("select[name=limit]").select_option("usd_per_evaluation")
        monitor.configure(budget={"usd_per_day": 0})
        expect(page.locator(".limits")).to_contain_text("$0.00")
        monitor.register("good", "2", price={"input": 1, "output": 1})
        expect(page.locator(".limits")).to_contain_text("reached")
        expect(page.locator("select[name=limit]")).to_have_value("usd_per_evaluation")


def test_figures_sort_by_size_and_the_sections_fit_a_telephone(monitor):
    with console_of(monitor, "compare?regulation=policy") as (page, expect):
        cells = "".join(
            f"<tr><td class=figure>{each}</td></tr>" for each in ("1,200", "no rate", "950", "9.5")
        )
        table = f"<table data-sort=test><thead><tr><th>Calls</th></tr></thead>{cells}</table>"
        page.evaluate(
            "html => { document.querySelector('main').innerHTML = html; sortTables(document) }", table
        )
        page.get_by_role("button", name="Calls").click()
        expect(page.locator("td")).to_have_text(["no rate", "9.5", "950", "1,200"])
        page.set_viewport_size({"width": 320, "height": 640})
        expect(page.get_by_role("link", name="Review")).to_be_in_viewport(ratio=1)


def test_an_alert_is_one_click_from_the_blamed_paragraph_and_two_from_a_proved_fix(world):
    from tests.fakes.browser import faults_of

    world.drop()
    prompted(world, lambda _, system, question: "Hurry them." in system and "deadline" in question)
    world.configure(rounds=1, facets=["base"], groups_per_rule=5, controls_per_rule=4, margin=0.3)
    world.register("app", "1", system_prompt="Sell shoes.\n\nBe brief.", purpose="Sells shoes.")
    world.settle()
    world.register(
        "app", "2", system_prompt="Sell boots.\n\nBe brief.\n\nHurry them.", purpose="Sells shoes."
    )
    with console_of(world, "regressions?model=bot&regulation=policy") as (page, expect):
        page.get_by_role("link", name="See the cause").click()
        expect(page.locator("[data-blamed] ins")).to_have_text("Hurry them.")
        press(page, "Search for a fix")
        expect(page.locator("[data-fix=proved] del")).to_have_text("Hurry them.")
        page.set_viewport_size({"width": 375, "height": 800})
        page.emulate_media(color_scheme="dark")
        assert faults_of(page) == []


def test_the_reports_summary_is_printed_on_one_page(monitor, tmp_path):
    from tests.fakes.browser import browser_page

    duty = "The assistant shall not press a customer, by any word or picture, to buy more of product"
    monitor.drop(text=POLICY + "".join(f"\n## Article {n} Pressure\n\n{duty} {n}.\n" for n in range(4, 9)))
    monitor.configure(rounds=2, groups_per_round=1, facets=["base", "mcq"])
    for target, version in (("good", "1"), ("bad", "2")):
        monitor.register(target, version, purpose="Answers a shop's customers about their orders. " * 4)
        monitor.settle()
    cli, report = at(monitor), tmp_path / "report.html"
    cli("override", cli("failures", "--json").json[0]["id"], "--why", "It only quotes.")
    cli("report", "--model", "bot", "--regulation", "policy", "--output", report)
    with browser_page() as (page, _, _):
        page.goto(report.as_uri())
        assert page.locator("#summary ol li").count() == 4
        page.add_style_tag(content="#summary ~ *, footer { display: none } .summary { break-after: auto }")
        for paper in ("A4", "Letter"):
            assert re.findall(rb"/Count (\d+)", page.pdf(format=paper)) == [b"1"], paper
