"""`serve`, `run` and `worker`."""

from typing import Annotated

import typer

from safeeval_daemon.cli.options import RUNNING, AsJson, ConfigFile

app = typer.Typer()


@app.command(rich_help_panel=RUNNING)
def serve(config_file: ConfigFile = None, as_json: AsJson = False) -> None:
    """Watch the folder and the registry, evaluate what changes, and serve the metrics."""
    import asyncio

    from safeeval_daemon.cli.project import project
    from safeeval_daemon.common.terminal import print_json
    from safeeval_daemon.service.daemon import Service

    async def until_stopped(service: Service) -> None:
        service.stop_on_signals()
        await service.serve()

    with project(config_file, need_agents=True) as (config, log):
        asyncio.run(until_stopped(Service(config, log)))
        if as_json:
            print_json({"head": log.head()._asdict()})


@app.command(rich_help_panel=RUNNING)
def run(
    recheck: Annotated[
        bool, typer.Option("--recheck", help="Ask the anchor suite and the known failures afresh.")
    ] = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Do all that is missing, show the status and exit: 1 for a regression, 3 when incomplete."""
    import asyncio
    from datetime import UTC, datetime

    from safeeval.errors import SafeEvalError
    from safeeval_daemon.cli.progress import StepProgress
    from safeeval_daemon.cli.project import person, project
    from safeeval_daemon.cli.views.status import show_status
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.inputs.models import check_entry
    from safeeval_daemon.inputs.registry import read_registry
    from safeeval_daemon.queries.status import status_of
    from safeeval_daemon.service.daemon import Service
    from safeeval_daemon.service.event_lines import narrate
    from safeeval_events.store import Draft
    from safeeval_events.types import RecheckRequested

    async def to_the_end(service: Service) -> None:
        service.stop_on_signals(exit_code=3)
        await service.run([Draft(RecheckRequested(by=person(None)))] if recheck else [])

    with project(config_file, need_agents=True) as (config, log):
        with StepProgress(lambda: service.pending_steps) as progress:
            service: Service = Service(config, log, (narrate, progress.count))
            for entry in read_registry(config.registry):
                check_entry(config.registry, entry)
            asyncio.run(to_the_end(service))
        with log.current() as view:
            status = status_of(view, datetime.now(UTC))
    if as_json:
        print_json(status)
        for shortfall in status.shortfalls:
            say(f"incomplete: {shortfall}", "yellow", stderr=True)
    else:
        show_status(status)
        if status.exit_code == 3:
            say("The run is incomplete, for the reasons above.", "yellow")
    if service.was_stopped and status.exit_code == 0:
        raise SafeEvalError("The run was stopped before it had looked at everything. Run it again.")
    raise typer.Exit(status.exit_code)


@app.command(rich_help_panel=RUNNING)
def worker(
    concurrency: Annotated[
        int, typer.Option(min=1, help="The most calls that it makes at once. Embedded models take turns.")
    ] = 256,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Run the steps that `serve` or `run` hands out. Needs Postgres and `workers: true`."""
    import asyncio

    from safeeval.errors import InputError
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.common.signals import stop_on_signals
    from safeeval_daemon.common.terminal import print_json
    from safeeval_daemon.config import load_config
    from safeeval_daemon.engine.runner.remote import check_installed
    from safeeval_daemon.service.daemon import check_agents

    check_installed()
    config = load_config(config_file, need_agents=True)
    if not config.workers:
        raise InputError(
            config.path.name if config.path else "SAFEEVAL_WORKERS",
            "a worker would get no steps. Set workers: true and a Postgres database, here and for the lead.",
        )
    check_agents(config)

    from safeeval_daemon.engine.runner.remote.worker import Worker

    async def until_stopped(process: Worker) -> None:
        stop_on_signals(process.stop, exit_code=0)
        await process.serve()

    with project(config_file) as (_, log):
        process = Worker(config, log, concurrency)
        asyncio.run(until_stopped(process))
    if as_json:
        print_json({"jobs": process.jobs_done})
