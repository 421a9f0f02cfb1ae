"""How much of an endpoint is used when it is slow, uneven or rate-limited."""

import argparse
import math
import random
from collections import deque

from benchmarks.model_server import model_server
from benchmarks.project import scratch_project
from benchmarks.targets import Targets
from benchmarks.workloads import EveryRole, answer_or_verdict, policy

ALLOWED_PER_SECOND = 50


class Bucket:
    """Refills steadily, and holds one second's allowance."""

    def __init__(self) -> None:
        self._tokens, self._at = 0.0, -math.inf

    def __call__(self, now: float) -> bool:
        refill, self._at = (now - self._at) * ALLOWED_PER_SECOND, now
        self._tokens = min(self._tokens + refill, ALLOWED_PER_SECOND)
        admitted = self._tokens >= 1
        self._tokens -= admitted
        return admitted


class Window:
    """Allows no more than the limit in any one second."""

    def __init__(self) -> None:
        self._admitted = deque([-math.inf], maxlen=ALLOWED_PER_SECOND)

    def __call__(self, now: float) -> bool:
        if admitted := now - self._admitted[0] >= 1:
            self._admitted.append(now)
        return admitted


def slow(targets: Targets, scale: float) -> None:
    in_flight, questions = 256, round(5000 * scale)
    with (
        model_server(answer_or_verdict, latency=lambda: 1.0) as server,
        # The limit is for each endpoint, and there are two.
        scratch_project(server, concurrency=in_flight // 2, controls_per_rule=0) as project,
    ):
        project.import_questions(questions)
        run, served = project.command("run"), server.served()
    name = f"1 s latency, {in_flight} in flight, {served.calls:,} calls"
    targets.at_least(f"{name}: share of the limit", served.per_second / in_flight, 0.9, "{:.1%}")
    targets.at_most(f"{name}: peak memory", run.peak_mb, 250, "{:.0f} MB")


def uneven(targets: Targets, scale: float) -> None:
    """One endpoint plays every role, since the roles' shares of the calls would decide how busy each is."""
    slots, rules, chance = 16, round(20 * scale), random.Random(1)
    with (
        model_server(EveryRole(), latency=lambda: chance.lognormvariate(math.log(0.15), 1)) as server,
        scratch_project(server, agent="model", target="model", concurrency=slots) as project,
    ):
        project.drop(policy(rules))
        project.command("run")
        served, stored = server.served(), project.database.stat().st_size
    name = f"Three rounds, uneven latencies, {rules} rules, {served.calls:,} calls: busy"
    targets.at_least(name, served.busy / (slots * served.seconds), 0.85, "{:.1%}")
    print(f"That run stored {stored / served.calls:,.0f} bytes a call.")


def limited(targets: Targets, scale: float) -> None:
    for kind, limit, judge in (
        ("a bucket", Bucket(), "model"),
        ("a window", Window(), "model"),
        ("a bucket for two models", Bucket(), "judge"),
    ):
        with (
            model_server(answer_or_verdict, latency=lambda: 0.05, admits=limit) as server,
            scratch_project(server, agent=judge, target="model", controls_per_rule=0) as project,
        ):
            project.import_questions(round(1500 * scale))
            project.command("run")
            served = server.served()
        name = f"{ALLOWED_PER_SECOND} requests/s as {kind}, {served.calls:,} calls"
        # The first second's allowance is there from the start.
        allowed = ALLOWED_PER_SECOND * (served.seconds + 1)
        targets.at_least(f"{name}: used", served.calls / allowed, 0.9, "{:.1%}")
        rejected = served.rejected / (served.calls + served.rejected)
        targets.at_most(f"{name}: rejected", rejected, 0.02, "{:.1%}")


def main() -> int:
    cases = {case.__name__: case for case in (slow, uneven, limited)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=cases)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of work")
    options, targets = parser.parse_args(), Targets()
    for name, case in cases.items():
        if options.only in (None, name):
            case(targets, options.scale)
    return targets.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
