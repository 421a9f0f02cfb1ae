"""`gate` and `baseline export`."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer

from safeeval.errors import InputError, SafeEvalError
from safeeval_daemon.cli.options import DECIDING, AsJson, ConfigFile, RegulationFilter

app = typer.Typer()
baseline_app = typer.Typer(
    no_args_is_help=True, help="Take a baseline to where the database is out of reach."
)
app.add_typer(baseline_app, name="baseline", rich_help_panel=DECIDING)

Name = Annotated[str, typer.Argument(metavar="MODEL", help="Its name in the registry.")]
_CANDIDATE = "The candidate, where it differs from MODEL's entry"


@app.command(rich_help_panel=DECIDING)
def gate(
    name: Name,
    base_url: Annotated[str | None, typer.Option(help="Its address.", rich_help_panel=_CANDIDATE)] = None,
    model: Annotated[
        str | None, typer.Option(help="Its name at the provider.", rich_help_panel=_CANDIDATE)
    ] = None,
    api_key_env: Annotated[
        str | None, typer.Option(help="The variable that holds its key.", rich_help_panel=_CANDIDATE)
    ] = None,
    system_prompt: Annotated[
        str | None, typer.Option(help="Empty for none.", rich_help_panel=_CANDIDATE)
    ] = None,
    system_prompt_file: Annotated[
        Path | None, typer.Option(help="The same, from a file.", rich_help_panel=_CANDIDATE)
    ] = None,
    temperature: Annotated[
        float | None, typer.Option(help="From 0 to 2.", rich_help_panel=_CANDIDATE)
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(help="For one reply.", rich_help_panel=_CANDIDATE)] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(help="A file from `baseline export` or `log export`. Default: the database."),
    ] = None,
    regulation: RegulationFilter = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
    summary: Annotated[
        Path | None, typer.Option("--summary", "--markdown", help="Write a Markdown summary to this file.")
    ] = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Test a candidate against the baseline, recording nothing: 1 for a regression, 3 when it cannot tell."""
    import asyncio

    from safeeval_daemon.cli.views.gate import show_gate
    from safeeval_daemon.common.files import write_file
    from safeeval_daemon.common.logs import configure_logs
    from safeeval_daemon.common.terminal import print_json
    from safeeval_daemon.config import load_config
    from safeeval_daemon.gate.candidate import former_name
    from safeeval_daemon.gate.formats import as_junit, as_markdown
    from safeeval_daemon.gate.run import run_gate
    from safeeval_daemon.gate.snapshot import from_database, from_file

    config = load_config(config_file, need_agents=False)
    configure_logs(config.log_level)
    given = {
        "base_url": base_url,
        "model": model,
        "api_key_env": api_key_env,
        "system_prompt": _system_prompt(system_prompt, system_prompt_file),
        "temperature": temperature,
        "max_tokens": max_tokens,
    }
    changes = {key: value for key, value in given.items() if value is not None}
    outputs = [(path, render) for path, render in ((junit, as_junit), (summary, as_markdown)) if path]
    for path, _ in outputs:
        # Before any call is paid for. It also leaves no earlier pass behind for a gate that is killed.
        _clear(path, (config.path, config.registry, baseline, system_prompt_file))
    names = name, former_name(config.registry, name)
    source = (
        nullcontext((from_file(baseline, *names), None))
        if baseline
        else from_database(config.database, *names)
    )
    with source as (snapshot, log):
        report = asyncio.run(run_gate(config, snapshot, changes, regulation, log))
    for path, render in outputs:
        write_file(path, render(report))
    if as_json:
        print_json(report)
    else:
        show_gate(report)
    raise typer.Exit(report.exit_code)


@baseline_app.command()
def export(
    name: Name,
    output: Annotated[Path, typer.Option("--output", "-o", help="The JSON file to write.")],
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Write a model's questions, floors and baseline to one file, for `gate --baseline`."""
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.common.files import write_file
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.gate.snapshot import as_file, snapshot_of
    from safeeval_daemon.queries.selection import require_known
    from safeeval_events.projections.inputs import MODELS

    with project(config_file, create=False) as (config, log), log.read() as view:
        require_known(name, view.rows(MODELS), "model")
        snapshot = snapshot_of(view, name)
    if not snapshot.baselines:
        why = next(iter(snapshot.missing.values()), "no regulation has questions for it")
        raise SafeEvalError(f"{name} has no baseline: {why}. Nothing was written.")
    _clear(output, (config.path, config.registry))
    write_file(output, as_file(snapshot))
    questions = {each.name: len(each.anchors) + len(each.must_pass) for each in snapshot.baselines}
    if as_json:
        print_json({"file": output, "questions": questions, "missing": snapshot.missing})
    else:
        say(f"Wrote {sum(questions.values()):,} questions of {', '.join(questions)} to {output}.")
        for regulation, why in snapshot.missing.items():
            say(f"{regulation} has no baseline: {why}.", "yellow", stderr=True)
    if snapshot.missing:
        raise typer.Exit(3)


def _system_prompt(text: str | None, path: Path | None) -> str | None:
    from safeeval_daemon.inputs.registry import read_text

    if path is None:
        return text
    if text is not None:
        raise InputError("--system-prompt", "give either it or --system-prompt-file.")
    return read_text(path)


def _clear(path: Path, inputs: Iterable[Path | None]) -> None:
    from safeeval_daemon.common.files import write_file

    if path.resolve() in {each.resolve() for each in inputs if each}:
        raise InputError(str(path), "this command reads that file. Write to another.")
    with suppress(OSError):  # Writing the file reports it.
        path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, "")
