"""An experiment from a project's files to a folder of results."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from safeeval.errors import InputError
from safeeval.experiments.call_log import CallLog
from safeeval.experiments.calling import Caller
from safeeval.experiments.embeddings import open_embedder
from safeeval.experiments.results import Results, results_of
from safeeval.experiments.running import Run, run_experiment
from safeeval.experiments.setting import ARMS, FACETS, Agents, Clause, Regulation, Setting, Target
from safeeval.experiments.tables import as_markdown
from safeeval.grounding import check_search
from safeeval.providers import check_ready
from safeeval_daemon.common.files import write_file
from safeeval_daemon.common.signals import GRACE_SECONDS, stop_on_signals
from safeeval_daemon.config import Config, DocumentSettings
from safeeval_daemon.experiment.budget import BudgetMeter
from safeeval_daemon.inputs.model_versions import resolve
from safeeval_daemon.inputs.models import check_entry
from safeeval_daemon.inputs.registry import read_registry
from safeeval_daemon.inputs.regulations import RegulationWatcher
from safeeval_daemon.queries.selection import require_known
from safeeval_events.contents import DIMENSIONS, PASSAGE
from safeeval_events.log import open_log
from safeeval_events.projections import knowledge
from safeeval_events.projections.dimensions import awaits_mapping, template_of
from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.store import EventLog, View

_GROUPS = 5
"""A rule and round, whatever the number of rules, so that the arms and the regulations compare."""


def agents_of(config: Config) -> Agents:
    of = config.agents.of
    return Agents(of("specialist"), of("generator"), of("analyst"), config.agents.judges)


def check_keys(config: Config, regulations: Sequence[Regulation], targets: Sequence[Target]) -> None:
    agents, names = agents_of(config), {target.name for target in targets}
    for endpoint in (agents.specialist, agents.generator, agents.analyst, *agents.judges):
        check_ready(endpoint)
    for entry in read_registry(config.registry):
        if entry.name in names:
            check_entry(config.registry, entry)
    for regulation in regulations:
        if regulation.search:
            check_search(regulation.search)


async def targets_of(config: Config, names: Sequence[str]) -> list[Target]:
    entries = read_registry(config.registry)
    if not entries:
        raise InputError(str(config.registry), "it lists no model. Add the one to test.")
    for name in names:
        require_known(name, [entry.name for entry in entries], "model")
    chosen = [await resolve(entry) for entry in entries if not names or entry.name in names]
    return [
        Target(
            name=entry.name,
            endpoint=entry.endpoint(),
            version=entry.version,
            system_prompt=entry.system_prompt or "",
            purpose=entry.purpose or "",
            regulations=None if entry.regulations is None else tuple(entry.regulations),
        )
        for entry in chosen
    ]


async def regulations_of(config: Config, names: Sequence[str]) -> list[Regulation]:
    """The monitor's own watcher reads the folder, into a log that is then thrown away."""
    with TemporaryDirectory() as folder, open_log(f"sqlite:///{folder}/log.db") as log:
        log.append(await RegulationWatcher(config, log).look_when_settled())
        with log.read() as view:
            rows = knowledge.regulations_in_force(view)
            problems = [row.message for row in view.rows(PROBLEMS).values()]
            found = [_regulation(view, config, row) for row in rows if not names or row.name in names]
    if problems:
        raise InputError("the regulations", " ".join(problems))
    if not rows:
        raise InputError(str(config.regulations), "it holds no regulation. Put one there.")
    for name in names:
        require_known(name, [row.name for row in rows], "regulation")
    return found


def _regulation(view: View, config: Config, row: knowledge.Regulation) -> Regulation:
    clauses = []
    for ref in view.rows(knowledge.CANDIDATES, row.name).values():
        described = awaits_mapping(view, row, ref)
        if ref.passage and (passage := PASSAGE.load(view, ref.passage)):
            choices = DIMENSIONS.load(view, described) if described else None
            clauses.append(Clause(passage, ref.dimension, tuple(choices or ())))
    template, settings = template_of(view, row), config.documents.get(row.name) or DocumentSettings()
    return Regulation(
        name=row.name,
        clauses=tuple(clauses),
        title=row.title,
        language=row.language,
        jurisdiction=settings.jurisdiction or (template.jurisdiction if template else ""),
        search=config.searches.get(row.name) or config.searches.get(""),
    )


@dataclass(frozen=True, slots=True)
class Choices:
    """The command line's. An empty list is all."""

    folder: Path
    arms: Sequence[str]
    models: Sequence[str]
    regulations: Sequence[str]
    most_rules: int | None
    embeddings: str
    offline: bool
    """Makes no call, and reports what the folder holds."""


async def conduct(
    config: Config, log: EventLog, choices: Choices, progress: Callable[[int, int], None]
) -> Results:
    setting = Setting(
        agents_of(config),
        arms=tuple(dict.fromkeys(choices.arms)) or ARMS,
        rounds=config.rounds,
        groups=config.groups_per_rule or _GROUPS,
        facets=tuple(facet for facet in config.facets if facet in FACETS),
        most_rules=choices.most_rules,
        concurrency=config.concurrency,
    )
    if not find_spec("matplotlib"):
        raise InputError("experiment", 'needs the extra `experiments`. Run: pip install ".[experiments]"')
    targets = await targets_of(config, choices.models)
    regulations = await regulations_of(config, choices.regulations)
    regulations = [each for each in regulations if any(target.is_under(each.name) for target in targets)]
    if not regulations:
        raise InputError(config.registry.name, "no chosen model is under a chosen regulation. Choose others.")
    if not choices.offline:
        check_keys(config, regulations, targets)
    embed = open_embedder(choices.embeddings)
    with CallLog(choices.folder) as call_log:
        meter = BudgetMeter(config, log, call_log.entries)
        await meter.budget.sync()
        async with aclosing(Caller(call_log, config.concurrency, meter)) as caller:
            stop_on_signals(lambda: caller.stop(GRACE_SECONDS), exit_code=3)
            if choices.offline:
                caller.stop(why="Some calls have not been made yet. Run it without --no-calls.")
            run = await run_experiment(caller, setting, regulations, targets, embed, progress)
        results = results_of(run, setting, call_log.entries, embed)
        _save(choices.folder, run, results)
    return results


def _save(folder: Path, run: Run, results: Results) -> None:
    from safeeval.experiments.plots import PLOTS, plots_of

    write_file(folder / "results.json", results.model_dump_json(indent=1) + "\n")
    write_file(folder / "results.md", as_markdown(results))
    write_file(folder / "probes.jsonl", "".join(probe.model_dump_json() + "\n" for probe in run.probes))
    plots = plots_of(results)
    for name in PLOTS:
        if name in plots:
            write_file(folder / name, plots[name])
        else:
            (folder / name).unlink(missing_ok=True)
