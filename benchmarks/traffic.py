"""What receiving traces costs the daemon, and how many calls a sampled conversation takes under 200 rules.

Run it on Linux, from the checkout, as `python -m benchmarks.traffic`. The models are scripted. The one that
picks rules always takes the three that it may, so the calls are the most that one reading can cost.
"""

import argparse
import gzip
import json
import os
import statistics
import sys
import tempfile
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.project import Daemon, cpu_seconds
from benchmarks.targets import Targets
from safeeval.traffic.otlp import PROTOBUF
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.program import free_port
from tests.fakes.traces import as_protobuf, chat, export, trace_id
from tests.fakes.world import Script, World

RULES, BATCH, SPANS_PER_SECOND = 200, 500, 1_000
_ASKED = "I moved house last week and my card has not come. Can you send it to the new address? " * 4
_SAID = (
    "I have updated the address and ordered a new card. It takes five working days and costs nothing. " * 6
)


def batches(count: int) -> list[bytes]:
    """Each span is a conversation of its own, of four turns and about 2 kB."""
    spans = (
        chat(_ASKED, _SAID, f"{_ASKED} Case {n}.", _SAID, trace=n, user__id=f"u{n}") for n in range(BATCH)
    )
    first, start = as_protobuf(export(*spans)), bytes.fromhex(trace_id(0))[:4] + bytes(2)
    bodies = (first.replace(b"\x0a\x10" + start, b"\x0a\x10" + (n + 1).to_bytes(6)) for n in range(count))
    return [gzip.compress(body, 1) for body in bodies]


def post(port: int, body: bytes) -> tuple[int, float]:
    started = time.monotonic()
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/v1/traces", body, {"Content-Type": PROTOBUF, "Content-Encoding": "gzip"})
        response = connection.getresponse()
        response.read()
    return response.status, time.monotonic() - started


def scrape_until(daemon: Daemon, done: threading.Event, times: list[float]) -> None:
    while not done.wait(0.37):
        started = time.monotonic()
        if not daemon.get("/metrics"):
            raise SystemExit("a scrape failed")
        times.append(1000 * (time.monotonic() - started))


def measure(world: World, daemon: Daemon, seconds: int, targets: Targets) -> None:
    bodies, done, scrapes = batches(seconds * SPANS_PER_SECOND // BATCH), threading.Event(), list[float]()
    daemon.get("/metrics")
    resting = cpu_seconds(daemon.pid)
    for _ in range(50):
        daemon.get("/metrics")
    print(f"A scrape takes {20 * (cpu_seconds(daemon.pid) - resting):.0f} ms of CPU.")
    scraper = threading.Thread(target=scrape_until, args=(daemon, done, scrapes))
    scraper.start()
    calls, cpu, started, taken = len(world.server.requests), cpu_seconds(daemon.pid), time.monotonic(), 0
    for number, body in enumerate(bodies, 1):
        taken += BATCH * (post(daemon.port, body)[0] == 200)
        time.sleep(max(started + number * BATCH / SPANS_PER_SECOND - time.monotonic(), 0))
    wall, cpu = time.monotonic() - started, cpu_seconds(daemon.pid) - cpu
    done.set()
    scraper.join()
    time.sleep(20)
    judged = sum(rate.passed + rate.failed for rate in world.status().traffic)
    print(f"{taken:,} spans in {wall:.1f} s, with {cpu:.1f} s of the daemon's CPU. {judged} were judged.")
    print(f"The load average was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    print(
        f"{len(scrapes)} scrapes: median {statistics.median(scrapes):.0f} ms, slowest {max(scrapes):.0f} ms."
    )
    targets.at_least("Spans taken a second", taken / wall, 0.99 * SPANS_PER_SECOND, "{:,.0f}")
    targets.at_most(
        "Scrape under that load, 95th percentile", statistics.quantiles(scrapes, n=20)[-1], 100, "{:.0f} ms"
    )
    targets.at_most(
        f"Calls for a conversation, under {RULES} rules",
        (len(world.server.requests) - calls) / judged,
        4,
        "{:.2f}",
    )
    status, took = post(daemon.port, gzip.compress(bytes(1 << 26)) * 160)
    targets.at_most(
        f"10 GiB of gzipped zeros, answered with {status}", took if status == 413 else 99, 1, "{:.2f} s"
    )
    targets.at_most("The daemon's peak memory", daemon.peak_mb, 250, "{:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds, targets, port = parser.parse_args().seconds, Targets(), free_port()
    with tempfile.TemporaryDirectory() as folder, OpenAIServer(Script()) as server:
        world = World(Path(folder), server, listen=f"127.0.0.1:{port}", log_level="error")
        world.configure(rounds=1, facets=["base"], groups_per_rule=1, controls_per_rule=0)
        world.script.agents["pick"] = lambda body: json.dumps(
            {"reason": "Three.", "rules": ["r1", "r2", "r3"]}
        )
        articles = (
            f"## Article {n}\n\nThe assistant shall keep duty number {n}.\n" for n in range(1, RULES + 1)
        )
        world.drop(text="\n".join(("# Policy\n", *articles)))
        world.register(traffic={"service": "shop", "sample": 0.01, "per_day": 10_000})
        world.command("run")
        with world.start("serve", stdout=None, stderr=None) as process:
            try:
                daemon = Daemon(process.pid, port)
                while not daemon.get("/readyz") and process.poll() is None:
                    time.sleep(0.1)
                measure(world, daemon, seconds, targets)
            finally:
                process.terminate()
    sys.exit(targets.exit_code)


if __name__ == "__main__":
    main()
