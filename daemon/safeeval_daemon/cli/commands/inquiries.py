"""`weaknesses`, `explain` and `fix`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from safeeval.errors import InputError, SafeEvalError
from safeeval_daemon.cli.options import FIXING, AsJson, By, ConfigFile, ModelFilter, RegulationFilter, Why

if TYPE_CHECKING:
    from safeeval_daemon.config import Config
    from safeeval_events.store import EventLog

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="MODEL", help="Its name in the registry.")]


@app.command(rich_help_panel=FIXING)
def weaknesses(
    model: ModelFilter = None,
    regulation: RegulationFilter = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the failures, grouped by cause, with what to change."""
    from safeeval_daemon.actions.inquiries import name_weaknesses
    from safeeval_daemon.cli.project import person, project
    from safeeval_daemon.cli.views.inquiries import show_weakness
    from safeeval_daemon.cli.views.layout import show_each
    from safeeval_daemon.queries.selection import chosen_regulations
    from safeeval_daemon.queries.weaknesses import weaknesses_of

    with project(config_file, create=False) as (config, log):
        with log.read() as view:
            chosen_regulations(view, regulation)
        name_weaknesses(log, model, by=person(None))
        obstacle = _see_through(config, log, model, "weaknesses")
        with log.read() as view:
            found = weaknesses_of(view, model, regulation)
    show_each(
        found, show_weakness, as_json, "" if obstacle else "No answer has failed, so there is no weakness."
    )
    _stop_for(obstacle)


@app.command(rich_help_panel=FIXING)
def explain(name: Name, by: By = None, config_file: ConfigFile = None, as_json: AsJson = False) -> None:
    """Show what changed since the baseline, and which change caused the regression."""
    from safeeval_daemon.actions import inquiries
    from safeeval_daemon.cli.project import person, project
    from safeeval_daemon.cli.views.inquiries import show_explanation
    from safeeval_daemon.common.terminal import print_json
    from safeeval_daemon.queries.explanations import explanation_of_model

    with project(config_file, create=False) as (config, log):
        _stop_for(_why_outdated(config, log, name))
        obstacle = _inquire(config, log, name, "explain", lambda: inquiries.explain(log, name, by=person(by)))
        with log.read() as view:
            found = explanation_of_model(view, name)
    (print_json if as_json else show_explanation)(found)
    _stop_for(
        obstacle if any(e.finding in ("running", "not_asked") for e in (found, *found.others)) else None
    )


@app.command(rich_help_panel=FIXING)
def fix(
    name: Name,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the proved system prompt to this file.")
    ] = None,
    calls: Annotated[
        int | None, typer.Option(help="The most that the search may make. Default: 6,000.")
    ] = None,
    by: By = None,
    why: Why = "",
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Search for a system prompt that mends the weaknesses, and prove it: exit 3 if none is proved."""
    from safeeval_daemon.actions.inquiries import search_for_fix
    from safeeval_daemon.cli.project import person, project
    from safeeval_daemon.cli.views.inquiries import show_fix
    from safeeval_daemon.common.files import write_file
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.queries.fixes import Fix, fix_of_model
    from safeeval_daemon.queries.weaknesses import weaknesses_of

    with project(config_file, create=False) as (config, log):
        if output:
            _check_output(output, config)
        outdated = _why_outdated(config, log, name)
        obstacle = outdated or _inquire(
            config, log, name, "fix", lambda: search_for_fix(log, name, calls=calls, by=person(by), why=why)
        )
        with log.read() as view:
            found = fix_of_model(view, name)
            if outdated:
                found = Fix(
                    model=name, version=found.version, proved=False, state="outdated", reason=outdated
                )
            advice = [] if found.proved else [each for each in weaknesses_of(view, name) if each.answers]
    if output and found.proved:
        write_file(output, f"{found.system_prompt}\n")
    if as_json:
        print_json({**dict(found), "weaknesses": advice})
    elif found.proved or not obstacle:
        show_fix(found, advice)
        if output:
            say(f"\nWrote the prompt to {output}." if found.proved else f"\n{output} was not written.")
    if not found.proved:
        _stop_for(obstacle)
        raise typer.Exit(3)


def _why_outdated(config: "Config", log: "EventLog", model: str) -> str | None:
    import asyncio

    from safeeval_daemon.service.inquiries import why_outdated

    return asyncio.run(why_outdated(config, log, model))


def _inquire(
    config: "Config", log: "EventLog", model: str, topic: str, ask: Callable[[], object]
) -> str | None:
    import asyncio

    from safeeval_daemon.service.inquiries import why_not_callable

    if obstacle := asyncio.run(why_not_callable(config, log, model)):
        return obstacle
    ask()
    return _see_through(config, log, model, topic)


def _see_through(config: "Config", log: "EventLog", model: str | None, topic: str) -> str | None:
    import asyncio

    from safeeval_daemon.cli.progress import StepProgress
    from safeeval_daemon.service.inquiries import see_through

    with StepProgress(lambda: 0) as progress:
        obstacle = asyncio.run(see_through(config, log, model, topic, (progress.count,)))
    return obstacle and f"{obstacle} The same command goes on from here."


def _stop_for(obstacle: str | None) -> None:
    if obstacle:
        raise SafeEvalError(obstacle)


def _check_output(path: Path, config: "Config") -> None:
    """Before any call is paid for."""
    from safeeval_daemon.inputs.registry import read_registry

    inputs = [
        config.path,
        config.registry,
        *(file for e in read_registry(config.registry) for file in e.files),
    ]
    if path.resolve() in {each.resolve() for each in inputs if each} or path.resolve().is_relative_to(
        config.regulations.resolve()
    ):
        raise InputError(
            str(path), "the monitor reads this file. Write to another, and review the fix first."
        )
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(
            str(path), "no file can be written there. Give a file's name in a folder that exists."
        )
