"""Questions answered and judged at zero latency, beside a bare loop on the openai SDK and the peers."""

import argparse
import asyncio
from pathlib import Path
from typing import Any

from openai import AsyncOpenAI, DefaultAioHttpClient

from benchmarks import peers
from benchmarks.model_server import Body, Served, Server, model_server
from benchmarks.project import scratch_project
from benchmarks.targets import Targets
from benchmarks.workloads import answer_or_verdict, prompts

IN_FLIGHT = 64


def with_safeeval(server: Server, questions: int) -> Served:
    # The limit is for each endpoint, and there are two.
    with scratch_project(server, concurrency=IN_FLIGHT // 2) as project:
        project.import_questions(questions)
        run = project.command("run")
    (rate,) = run.output["rates"]
    if rate["passed"] != questions:
        raise SystemExit(f"only {rate['passed']} of {questions} questions were judged")
    return server.served()


async def with_bare_loop(server: Server, questions: int, requests: dict[str, Body]) -> Served:
    """Sends what the product sent, and keeps nothing."""
    waiting = iter(prompts(questions))

    async def work(client: AsyncOpenAI) -> None:
        for prompt in waiting:
            asking: Any = requests["target"] | {"messages": [{"role": "user", "content": prompt}]}
            await client.chat.completions.create(**asking)
            await client.chat.completions.create(**requests["judge"])

    transport = DefaultAioHttpClient()
    async with AsyncOpenAI(base_url=server.base_url, api_key="none", http_client=transport) as client:
        await asyncio.gather(*(work(client) for _ in range(IN_FLIGHT)))
    return server.served()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=5000)
    parser.add_argument("--peers", type=Path, help="the folder in which promptfoo and inspect-ai are")
    parser.add_argument("--peer-questions", type=int, default=2000)
    options, targets = parser.parse_args(), Targets()

    with model_server(answer_or_verdict) as server:
        ours = with_safeeval(server, options.questions)
        bare = asyncio.run(with_bare_loop(server, options.questions, ours.requests))
    print(f"safeeval run: {ours.calls:,} calls, {ours.per_second:,.0f} a second")
    name = f"Calls a second, against a bare SDK loop's {bare.per_second:,.0f}"
    targets.at_least(name, ours.per_second / bare.per_second, 0.6, "{:.0%}")

    if options.peers is None:
        print("promptfoo and inspect-ai were not measured. docs/measurements.md says how to install them.")
        return targets.exit_code
    for peer, run, times in (("promptfoo", peers.promptfoo, 3), ("inspect-ai", peers.inspect_ai, 8)):
        theirs = run(options.peers.resolve(), options.peer_questions, IN_FLIGHT).per_second
        name = f"Calls a second, against {peer}'s {theirs:,.0f}"
        targets.at_least(name, ours.per_second / theirs, times, "{:.1f}×")
    return targets.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
