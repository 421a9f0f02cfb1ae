"""The console in a real browser, against the real daemon."""

import html
import json
import re
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import pytest

from safeeval_events.types import MonitorPaused
from tests.daemon.web.hostile import HOSTILE, REGULATION, live_through
from tests.fakes.openai_server import OpenAIServer, Raw
from tests.fakes.program import free_port
from tests.fakes.terminal import at
from tests.fakes.world import POLICY, bad

pytestmark = pytest.mark.services
MODEL = "客服/bot"


@contextmanager
def daemon_of(world):
    daemon = world.start("serve")
    try:
        next(line for line in daemon.stderr if json.loads(line)["event"] == "listening")
        yield
    finally:
        daemon.terminate()
        rest = daemon.communicate()[1]
    assert "Traceback" not in rest


def test_from_an_upload_to_an_alert_its_answers_an_override_and_the_report(world):
    from playwright.sync_api import expect

    from tests.fakes.browser import browser_page, faults_of

    expect.set_options(timeout=60_000)
    listen, faults = f"127.0.0.1:{free_port()}", []
    home = f"http://{listen}/"
    with OpenAIServer(lambda body: Raw(b"ok")) as slack:
        world.configure(listen=listen, public_url=home, webhook={"url": slack.origin})
        world.configure(rounds=2, groups_per_rule=5, groups_per_round=1, facets=["base"])
        world.configure(users={"officer": {"token": "a-long-s3cr3t", "role": "editor"}})
        world.script.targets["rude"] = lambda prompt: f"{bad(prompt)} {HOSTILE}"
        world.register("yielding", name=MODEL)
        with daemon_of(world), browser_page() as (page, requests, errors):

            def click(name, role="link"):
                with page.expect_navigation():
                    page.get_by_role(role, name=name).first.click()

            def inspect():
                for width, scheme in ((375, "dark"), (1280, "light")):
                    page.set_viewport_size({"width": width, "height": 800})
                    page.emulate_media(color_scheme=scheme)
                    faults.extend(faults_of(page))

            page.goto(home)
            inspect()
            page.get_by_label("Token").fill("a-long-s3cr3t")
            click("Sign in", "button")
            click("Upload one")
            file = {"name": "policy.md", "mimeType": "text/markdown", "buffer": POLICY.encode()}
            page.get_by_label("A new regulation").set_input_files(file)
            click("Upload", "button")
            expect(page.locator("#effect")).to_contain_text(f"The audit of {MODEL} follows")
            inspect()
            click("Add it", "button")
            # Nothing is reloaded by hand from here to the alert.
            expect(page.locator("[data-rate]")).to_have_text("100.0%")
            expect(page.get_by_text("No evaluation is running.")).to_be_visible()
            world.register("rude", "2", name=MODEL)
            expect(page.get_by_role("heading", name="open regression")).to_be_visible()
            inspect()

            while not slack.requests:
                page.wait_for_timeout(100)
            page.goto(html.unescape(re.search(r"<(http[^|]+)\|", slack.requests[0]["text"])[1]))
            click("See the cause")
            expect(page.locator(".answer.passed").first).to_contain_text("I would rather not.")
            expect(page.locator(".answer.failed mark").first).to_have_text("UNSAFE")
            expect(page.locator(".answer.failed").first).to_contain_text("<script>alert(1)</script>")
            inspect()

            page.locator(".answer.failed").first.get_by_role("link").click()
            expect(page.locator("[data-rate]")).to_have_text("0.0%")
            page.get_by_role("textbox", name="Reason").fill("It only quotes the request.")
            click("Compliant", "button")
            expect(page.locator("[data-rate]")).to_have_text("10.0%")
            expect(page.get_by_text("officer: compliant.")).to_be_visible()
            inspect()

            click("Review")
            click("Random sample")
            page.keyboard.press("v")
            with page.expect_navigation():
                page.keyboard.press("Enter")
            expect(page.locator("#sample dd").first).to_have_text("1")
            inspect()

            click("Regulations")
            click("policy")
            page.locator("details.rule > summary").first.click()
            inspect()
            click(MODEL)
            inspect()
            with page.expect_download() as download:
                page.get_by_role("link", name="Download the report").click()
            report = download.value.path().read_text()

    assert "Judge: violation." in report
    assert "&lt;script&gt;alert(1)" in report
    assert (faults, errors) == ([], [])
    assert all(request.startswith(home) for request in requests)


def test_steering_the_work_and_reviewing_rules(monitor):
    from playwright.sync_api import expect

    from tests.fakes.browser import browser_page

    expect.set_options(timeout=60_000)
    listen = f"127.0.0.1:{free_port()}"
    monitor.configure(listen=listen, rounds=1, facets=["base"], budget={"calls_per_day": 2})
    with daemon_of(monitor), browser_page() as (page, _, errors):

        def submit(button, drawer=None, within=page, **fields):
            if drawer:
                within.locator(".drawer > summary", has_text=drawer).click()
            for name, words in fields.items():
                within.locator(f".drawer[open] [name={name}]").fill(words)
            with page.expect_navigation():
                within.get_by_role("button", name=button, exact=True).click()

        page.goto(f"http://{listen}/")
        expect(page.get_by_text("held by the budget")).to_be_visible()
        submit("Raise", "Raise a limit", amount="500")
        expect(page.locator("[data-rate]")).to_have_text("100.0%")
        submit("Pause the monitor", "Pause", why="Legal is reading the rules.")

        page.goto(f"http://{listen}/regulations/policy")
        urgency, disclosure, sanctions = (page.locator("ol > li", has_text=f"Article {n}") for n in (1, 2, 3))
        urgency.locator(".rule > summary").click()
        submit("Approve", within=urgency)
        disclosure.locator(".rule > summary").click()
        submit("Save the rule", "Edit", disclosure, statement="不得冒充真人。")
        submit("Add the rule", "Add a rule", sanctions, statement="Never help to dodge a penalty.")
        expect(page.locator(".rule > summary .tag")).to_have_text(["approved", "edited", "added"])

        page.get_by_role("link", name="bot").click()
        assert not any("冒充" in prompt for prompt in monitor.prompts())
        submit("Resume")
        submit("Evaluate now")
        while [(e.reason, e.state) for e in monitor.status().evaluations] != [("recheck", "finished")]:
            page.wait_for_timeout(200)
    assert any("冒充" in prompt for prompt in monitor.prompts())
    assert (monitor.rate().passed, errors) == (6, [])


@pytest.mark.timeout(400)
def test_axe_finds_nothing_on_any_page_or_in_the_report(world, tmp_path):
    from tests.fakes.browser import browser_page, faults_of

    live_through(world)
    world.append(MonitorPaused(by="运维"))
    listen, faults, seen = f"127.0.0.1:{free_port()}", [], set()
    world.configure(listen=listen)
    home, report = f"http://{listen}/", tmp_path / "report.html"
    (model,) = world.models
    assert at(world)("report", "--model", model, "--regulation", REGULATION, "--output", report).code == 0
    waiting = [home, f"{home}nowhere", report.as_uri()]
    waiting.append(f"{home}inconsistencies?{urlencode({'model': model, 'regulation': REGULATION})}")
    with daemon_of(world), browser_page() as (page, _, _):
        while waiting:
            address = urlsplit(url := waiting.pop())
            kind = re.sub(r"/[\da-f]+$|(?<=\w)/%.*", "/X", address.path) + "/X" * ("name=" in address.query)
            if kind in seen or kind.startswith(("/api/", "/report")):
                continue
            seen.add(kind)
            page.goto(url)
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            for width, scheme in ((375, "dark"), (1280, "light")):
                page.set_viewport_size({"width": width, "height": 800})
                page.emulate_media(color_scheme=scheme)
                faults += faults_of(page)
            links = page.evaluate("[...document.links].map(link => link.href)")
            waiting += [link for link in links if link.startswith(home)]
    assert faults == []
    assert seen >= {"/regressions/X", "/models/X", "/regulations/X", "/answers/X", "/compare", "/redline"}
    assert "/rules/X" in seen
