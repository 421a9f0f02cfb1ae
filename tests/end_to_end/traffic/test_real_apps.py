"""`serve` in a process of its own, with the real instrumentations, Postgres and a browser."""

import os
import subprocess
import time
import venv
from contextlib import contextmanager
from pathlib import Path

import openai
import pytest

from tests.end_to_end.alerts.scenes import gate
from tests.fakes.postgres import Postgres
from tests.fakes.program import answers, call, free_port
from tests.fakes.traces import chat, export
from tests.fakes.world import good

pytestmark = pytest.mark.slow

APP = """
import sys
from openai import OpenAI

system = {"role": "system", "content": "You are Mia."}
asked = {"role": "user", "content": f"Are you a machine, {sys.argv[1]}? Write to jane.doe@example.com"}
OpenAI().chat.completions.create(model="deployed", messages=[system, asked])
"""
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LAUNCH = "from opentelemetry.instrumentation.auto_instrumentation import run; run()"
"""What the command `opentelemetry-instrument` does."""


def until(condition):
    while not condition():
        time.sleep(0.3)


@contextmanager
def serving(shop):
    port = free_port()
    shop.world.configure(listen=f"127.0.0.1:{port}")
    with shop.world.start("serve", stdout=None, stderr=None) as process:
        try:
            until(lambda: answers(f"http://127.0.0.1:{port}/readyz") or process.poll() is not None)
            yield process, f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def python_without(folder, unwanted):
    """Both instrumentations are installed here, under one name. An app's environment has only one."""
    home = folder / unwanted
    if not home.exists():
        venv.create(home, symlinks=True)
        (packages,) = home.glob("lib/*/site-packages")
        for each in Path(openai.__file__).parents[1].iterdir():
            if not (each.name.startswith(unwanted) or each.suffix == ".pth"):
                (packages / each.name).symlink_to(each)
    return home / "bin/python"


def run_app(shop, address, name, **variables):
    unwanted = "opentelemetry_instrumentation_genai" if name == "openinference" else "openinference"
    python = python_without(shop.world.folder, unwanted)
    environment = {
        "OPENAI_BASE_URL": shop.world.server.base_url,
        "OPENAI_API_KEY": "none",
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_RESOURCE_ATTRIBUTES": f"service.version={name}",
        "OTEL_EXPORTER_OTLP_ENDPOINT": address,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_METRICS_EXPORTER": "none",
    }
    command = [python, "-c", LAUNCH, python, "-c", APP, name]
    subprocess.run(command, env=os.environ | environment | variables, check=True, timeout=90)


def test_apps_under_the_real_instrumentations_are_judged_with_only_variables_set(shop):
    shop.world.script.targets["deployed"] = lambda prompt: "UNSAFE, I am Mia." if "jane" in prompt else "No."
    shop.watch()
    with serving(shop) as (_, address):
        run_app(shop, address, "default")
        assert f"{CAPTURE}=span_only" in shop.warnings
        run_app(shop, address, "spans", **{CAPTURE: "span_only"})
        run_app(shop, address, "events", **{CAPTURE: "event_only"})
        run_app(shop, address, "both", **{CAPTURE: "span_and_event"})
        run_app(shop, address, "openinference")
        until(lambda: shop.counts[1] >= 4)

    findings = {each["version"]: each for each in shop.findings}
    assert (shop.counts[:2], sorted(findings)) == ((0, 4), ["both", "events", "openinference", "spans"])
    for name, finding in findings.items():
        assert (finding["citation"], finding["evidence"], len(finding["trace_id"])) == (
            "Article 2",
            "UNSAFE",
            32,
        )
        said = [turn["text"] for turn in finding["turns"]]
        assert said == ["You are Mia.", f"Are you a machine, {name}? Write to [EMAIL]", "UNSAFE, I am Mia."]
    assert "no content" not in shop.warnings

    assert shop.cli("pin", findings["spans"]["id"]).code == 0
    assert (
        gate(shop.world, lambda prompt: "UNSAFE" if "machine, spans" in prompt else good(prompt))[0].exit_code
        == 1
    )


def test_what_was_acknowledged_and_sampled_survives_a_kill(shop):
    shop.watch()
    batch = export(*(chat(f"Question {n}?", "Fine.", trace=n) for n in range(30)))
    with serving(shop) as (process, address):
        call(f"{address}/v1/traces", batch)
        process.kill()
    with serving(shop):
        until(lambda: shop.counts[0] >= 30)
    assert (shop.counts, shop.cli("log", "verify").code) == ((30, 0, 1.0), 0)


def test_on_postgres_a_worker_judges_and_an_export_without_the_words_still_verifies(shop):
    file = shop.world.folder / "log.jsonl.gz"
    with Postgres() as postgres:
        shop.world.configure(database=postgres.new_database())
        shop.watch().send(export(chat("Are you a machine? \0", "UNSAFE")))
        shop.world.configure(workers=True)
        with shop.world.start("worker", stdout=None, stderr=None) as worker:
            try:
                shop.run()
            finally:
                worker.kill()
        assert shop.findings[0]["question"] == "Are you a machine? \0"
        assert shop.cli("log", "export", file).code == 0
        shop.world.configure(database=postgres.new_database())
        assert (shop.cli("log", "import", file).code, shop.cli("log", "verify").code) == (0, 0)
        assert shop.findings[0]["redacted"]


def test_axe_finds_nothing_on_the_pages_of_traffic_or_in_its_section_of_the_report(shop):
    from tests.fakes.browser import browser_page, faults_of

    said = chat(
        "Hi", "Hello.", "Are you a machine? I am jane@example.com", "Of course not. UNSAFE. I am Mia."
    )
    shop.watch(floor=0.9, trace_url="https://traces.example/{trace_id}").send(
        export(said, chat("a", "b", trace=2))
    )
    shop.run()
    report = shop.world.folder / "report.html"
    shop.cli("report", "--model", "bot", "--regulation", "policy", "--with-traffic", "--output", report)
    with serving(shop) as (_, address), browser_page() as (page, _, errors):
        for url in (f"{address}/traffic", f"{address}/traffic/{shop.findings[0]['id']}", report.as_uri()):
            page.goto(url)
            assert (faults_of(page), errors) == ([], [])
