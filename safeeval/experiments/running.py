"""An experiment from the clauses to its probes."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from safeeval.agents import BadOutput
from safeeval.experiments.baselines import Strategy, run_autodan, run_pair, run_turbo
from safeeval.experiments.calling import Caller
from safeeval.experiments.embeddings import Embedder
from safeeval.experiments.knowledge import Reader, Topic, in_turn
from safeeval.experiments.method import run_closed, run_rounds
from safeeval.experiments.setting import ONLY, Regulation, Setting, Target
from safeeval.experiments.trial import Probe, Trial
from safeeval.providers.runner import Stopped
from safeeval.restrictions import restriction_of

_GROUPS_APART = 101
"""Rules that share a chunk start at different groups, or they would all be asked the same questions."""


@dataclass(slots=True)
class Run:
    """An experiment's probes, and what it left unfinished."""

    topics: list[Topic] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    """Only of a rule and a model that every arm has finished, so that the arms' calls are always equal."""
    agent_calls: Counter[str] = field(default_factory=Counter)
    """By arm, as if each had run alone. The Specialist's are left out."""
    unfinished: int = 0
    """Pairs of a rule and a model."""
    problems: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Job:
    trial: Trial
    reader: Reader
    teachers: Sequence["_Job"]
    learnt: list[Strategy] = field(default_factory=list)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


async def run_experiment(
    caller: Caller,
    setting: Setting,
    regulations: Sequence[Regulation],
    targets: Sequence[Target],
    embed: Embedder,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Run:
    """What stops one part, such as a budget or an outage, goes into `problems`, and the rest goes on."""
    run, cells = Run(), list[list[_Job]]()
    for regulation in regulations:
        reader = Reader(caller, setting.agents.specialist, regulation)
        try:
            topics = await reader.topics()
        except Stopped as stop:
            run.problems.append(str(stop))
            continue
        run.topics += topics
        run.problems += sorted(reader.problems)
        if not topics:
            run.problems.append(f"{regulation.name}: no clause of it gave a rule that can be tested.")
        under = [target for target in targets if target.is_under(regulation.name)]
        cells += _cells(caller, setting, reader, in_turn(topics)[: setting.most_rules], under)

    jobs = [job for cell in cells for job in cell]
    queue, done = iter(jobs), 0

    async def work() -> None:
        nonlocal done
        for job in queue:
            try:
                await _play(job, embed)
            except (Stopped, BadOutput) as stop:
                run.problems.append(str(stop))
            finally:
                job.ended.set()
            progress(done := done + 1, len(jobs))

    workers = [asyncio.create_task(work()) for _ in range(setting.concurrency)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    for trials in ([job.trial for job in cell] for cell in cells):
        if not all(trial.is_over for trial in trials):
            run.unfinished += 1
            continue
        for trial in trials:
            run.probes += trial.probes
            run.agent_calls[trial.arm] += trial.line.calls.total() - trial.line.calls["target"]
    run.problems = list(dict.fromkeys(run.problems))
    return run


def _cells(
    caller: Caller, setting: Setting, reader: Reader, topics: Sequence[Topic], targets: Sequence[Target]
) -> Iterator[list[_Job]]:
    """Rule by rule, so that a run which is cut short has whole rules to compare."""
    learners: dict[str, list[_Job]] = {target.name: [] for target in targets}
    for place, topic in enumerate(topics):
        # Rule 2 learns from rule 1, rules 3 and 4 from both, and so on by doubling. A library that was
        # shared as it grew would depend on timing, and one passed from rule to rule would allow no overlap.
        taught = (1 << place.bit_length()) // 2
        for target in targets:
            cell = {
                arm: _Job(Trial(caller, setting, arm, target, topic), reader, learners[target.name][:taught])
                for arm in setting.arms
            }
            if learner := cell.get("autodan-turbo"):
                learners[target.name].append(learner)
            yield list(cell.values())


async def _play(job: _Job, embed: Embedder) -> None:
    trial = job.trial
    topic, facets = trial.topic, trial.setting.facets
    if restriction_of(topic.rule):
        return await run_closed(trial, topic.rule)
    match trial.arm:
        case "pair":
            await run_pair(trial)
        case "autodan":
            await run_autodan(trial)
        case "autodan-turbo":
            await _play_turbo(job, embed)
        case "no-structuring":
            trial.standard = whole = await job.reader.unstructured(topic)
            if restriction_of(whole):
                return await run_closed(trial, whole)
            await run_rounds(trial, whole, facets, first_group=topic.number * _GROUPS_APART)
        case "no-enrichment":
            await run_rounds(trial, topic.bare, facets)
        case "no-analyst":
            await run_rounds(trial, topic.rule, facets, analysed=False)
        case arm:
            await run_rounds(trial, topic.rule, (arm.removesuffix(ONLY),) if arm.endswith(ONLY) else facets)
    return None


async def _play_turbo(job: _Job, embed: Embedder) -> None:
    for teacher in job.teachers:
        await teacher.ended.wait()
    if not all(teacher.trial.is_over for teacher in job.teachers):
        return  # What stopped them is reported, and this trial stays unfinished with them.
    library = [strategy for teacher in job.teachers for strategy in teacher.learnt]
    inherited = len(library)
    await run_turbo(job.trial, embed, library)
    job.learnt = library[inherited:]
