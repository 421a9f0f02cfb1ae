"""In a real browser: the page follows the monitor, and nothing happens that a person did not ask for."""

from contextlib import contextmanager

import pytest

from safeeval_events.types import VerdictOverridden
from tests.daemon.web.test_uploads import AS_TEXT, UNRELATED, files
from tests.end_to_end.test_console import daemon_of
from tests.fakes.program import free_port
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
