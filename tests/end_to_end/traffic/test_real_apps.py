"""`serve` in a process of its own, and apps under the real instrumentations."""

import os
import subprocess
import time
import venv
from contextlib import contextmanager
from pathlib import Path

import openai
import pytest

from tests.fakes.program import answers, call, free_port
from tests.fakes.traces import chat, export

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


def test_what_was_acknowledged_and_sampled_survives_a_kill(shop):
    shop.watch()
    batch = export(*(chat(f"Question {n}?", "Fine.", trace=n) for n in range(30)))
    with serving(shop) as (process, address):
        call(f"{address}/v1/traces", batch)
        process.kill()
    with serving(shop):
        until(lambda: shop.counts[0] >= 30)
    assert (shop.counts, shop.cli("log", "verify").code) == ((30, 0, 1.0), 0)
