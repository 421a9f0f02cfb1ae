"""What a tenfold history costs: start-up, a scrape, `status`, memory and a full replay."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.long_history import LongHistory
from benchmarks.model_server import Server, model_server
from benchmarks.project import Project, scratch_project
from benchmarks.targets import Targets
from benchmarks.workloads import EveryRole
from safeeval_events.log import open_log


class Costs(NamedTuple):
    events: int
    reading: float
    replay: float
    start_up: float
    scrape: float
    status: float
    memory: float


def seconds_of(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def one_start(project: Project) -> tuple[float, float, float, float]:
    started = time.monotonic()
    with project.serving() as daemon:
        start_up = time.monotonic() - started
        if not daemon.get("/metrics"):
            raise SystemExit("the scrape failed")
        scrape = statistics.median(seconds_of(lambda: daemon.get("/metrics")) for _ in range(15))
        memory = daemon.peak_mb
    return start_up, scrape, project.command("status").seconds, memory


def costs_of(project: Project, server: Server) -> Costs:
    with open_log(f"sqlite:///{project.database}") as log:
        events = log.head().position
        reading = seconds_of(lambda: sum(1 for _ in log.events()))
        replay = seconds_of(log.replay)
    server.served()
    medians = [statistics.median(each) for each in zip(*(one_start(project) for _ in range(3)), strict=True)]
    (evaluation,) = project.command("run").output["evaluations"]
    if server.served().calls or not evaluation["known_failures"]["fixed"]:
        raise SystemExit("the long history is not one that the daemon would have written")
    return Costs(events, reading, replay, *medians)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rules", type=int, default=10)
    options, targets, costs = parser.parse_args(), Targets(), []
    with model_server(EveryRole()) as server, scratch_project(server, recheck=None) as project:
        history = LongHistory(project, options.rules)
        for events in (options.events // 10, options.events):
            history.extend_to(events)
            costs.append(costs_of(project, server))
            print(f"{costs[-1].events:,} events: {history.versions} versions under {options.rules} rules")
    short, long = costs
    for name, before, after, form in (
        ("Start-up", short.start_up, long.start_up, "{:.2f} s"),
        ("Scrape", 1000 * short.scrape, 1000 * long.scrape, "{:.1f} ms"),
        ("status", short.status, long.status, "{:.2f} s"),
        ("The daemon's memory", short.memory, long.memory, "{:.0f} MB"),
        ("Replay, for each event", *(1e6 * each.replay / each.events for each in costs), "{:.0f} µs"),
    ):
        targets.at_most(
            f"{name}: {form.format(before)}, then {form.format(after)}", after / before, 1.5, "{:.2f}×"
        )
    name = f"Replay takes {long.replay:.0f} s, and reading and decoding {long.reading:.1f} s"
    targets.at_most(name, long.replay / long.reading, 5, "{:.1f}×")
    return targets.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
