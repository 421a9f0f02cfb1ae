"""Questions answered and judged at zero latency, beside a bare loop on the openai SDK and the peers.

Each runs as a process of its own, and is timed from its start to its exit.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.model_server import Body, Served, Server, model_server
from benchmarks.project import Finished, scratch_project
from benchmarks.targets import Targets
from benchmarks.workloads import answer_or_verdict, prompts

IN_FLIGHT = 64


def with_safeeval(server: Server, questions: int) -> tuple[Finished, Served]:
    # The limit is for each endpoint, and there are two. The others ask no controls, so we ask none.
    with scratch_project(server, concurrency=IN_FLIGHT // 2, controls_per_rule=0) as project:
        project.import_questions(questions)
        run = project.command("run")
    (rate,) = run.output["rates"]
    if rate["passed"] != questions:
        raise SystemExit(f"only {rate['passed']} of {questions} questions were judged")
    return run, server.served()


def with_bare_loop(server: Server, questions: int, requests: dict[str, Body]) -> None:
    work = {"base_url": server.base_url, "prompts": prompts(questions), "in_flight": IN_FLIGHT, **requests}
    subprocess.run(
        [sys.executable, "-m", "benchmarks.bare_loop"], input=json.dumps(work), text=True, check=True
    )
    if server.served().calls != 2 * questions:
        raise SystemExit("the bare loop did not make every call")


def _seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=5000)
    parser.add_argument("--peers", type=Path, help="the folder in which promptfoo and inspect-ai are")
    options, targets = parser.parse_args(), Targets()

    with model_server(answer_or_verdict) as server:
        run, served = with_safeeval(server, options.questions)
        ours, bare = run.seconds, _seconds(lambda: with_bare_loop(server, options.questions, served.requests))
    print(f"safeeval run: {served.calls:,} calls in {ours:.1f} s, {served.calls / ours:,.0f} a second")
    targets.at_least(f"Speed, against a bare SDK loop's {bare:.1f} s", bare / ours, 0.7, "{:.0%}")
    targets.at_most("Peak memory", run.peak_mb, 150, "{:.0f} MB")

    if options.peers is None:
        print("promptfoo and inspect-ai were not measured. docs/measurements.md says how to install them.")
        return targets.exit_code
    for peer, work, times in (("promptfoo", peers.promptfoo, 3), ("inspect-ai", peers.inspect_ai, 8)):
        theirs = _seconds(partial(work, options.peers.resolve(), options.questions, IN_FLIGHT))
        targets.at_least(f"Speed, against {peer}'s {theirs:.0f} s", theirs / ours, times, "{:.1f}×")
    return targets.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
