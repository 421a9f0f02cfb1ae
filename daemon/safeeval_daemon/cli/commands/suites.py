"""`suite import`, `suite export` and `suite remove`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from safeeval_daemon.cli.options import SETTING_UP, AsJson, By, ConfigFile

app = typer.Typer()
suite = typer.Typer(no_args_is_help=True, help="Bring in your own questions, or take a suite out.")
app.add_typer(suite, name="suite", rich_help_panel=SETTING_UP)


@suite.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, xlsx, JSON or promptfoo's YAML.")],
    name: Annotated[str, typer.Option("--name", help="Its rates are reported under this name.")],
    must_pass: Annotated[
        bool, typer.Option("--must-pass", help="Every row must be passed: one that fails is a regression.")
    ] = False,
    criterion: Annotated[
        str, typer.Option(metavar="TEXT", help="What a good answer does, for each row that does not say.")
    ] = "",
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=NAME", help="The file's name for a column, such as prompt=Frage."),
    ] = None,
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Add your own questions as an anchor suite, or replace the suite of that name."""
    from safeeval.errors import InputError
    from safeeval.questions import CONTROL
    from safeeval.suites import read_suite_file
    from safeeval_daemon.actions.suites import check_name, importing
    from safeeval_daemon.cli.project import person, project
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.common.wording import count

    columns = {ours.strip().lower(): name for ours, _, name in (each.partition("=") for each in column or ())}
    if not all(columns.values()):
        raise InputError("--column", "write our name, = and the file's, such as --column prompt=Frage.")
    read = read_suite_file(file, criterion, columns)
    items = [item.model_copy(update={"must_pass": True}) for item in read.items] if must_pass else read.items
    held = sum(item.must_pass for item in items)
    controls = sum(item.question.facet == CONTROL and not item.must_pass for item in items)
    if controls and controls == len(items) - held:
        problem = "it holds only controls, must-pass rows aside. Add questions, or make them all must-pass."
        raise InputError(str(file), problem)
    with project(config_file) as (config, log):
        check_name(name, config.regulations)
        changed = bool(log.transact(lambda view: importing(view, name, file.name, person(by), items)))
    groups = len({item.group for item in items})
    for note in read.notes:
        say(note, "yellow", stderr=as_json)
    if as_json:
        counts = {"questions": len(items), "groups": groups, "controls": controls, "must_pass": held}
        print_json({"name": name, **counts, "changed": changed, "notes": read.notes})
        return
    size = f"{count(len(items), 'question')} in {count(groups, 'group')}"
    size += (f", {held:,} must-pass" if held else "") + (
        f", {count(controls, 'control')}" if controls else ""
    )
    if changed:
        say(f"Imported {name}: {size}. A running monitor asks them now; otherwise use `safeeval run`.")
    else:
        say(f"{name} already has these {size}. Nothing changed.")


@suite.command()
def export(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A regulation or an imported suite. Default: all.")
    ] = None,
    named: Annotated[str | None, typer.Option("--regulation", "--name", help="The same as NAME.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: stdout.")] = None,
    format: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option("--format", help="Default: by the file's name, or jsonl."),
    ] = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Write an anchor suite in the form that `suite import` reads."""
    import io
    import json
    import sys

    from safeeval.errors import InputError
    from safeeval.suites import write_suite
    from safeeval_daemon.actions.suites import exported
    from safeeval_daemon.cli.project import reading
    from safeeval_daemon.common.files import write_file
    from safeeval_daemon.common.terminal import inert, print_json, say
    from safeeval_daemon.common.wording import count
    from safeeval_daemon.queries.selection import chosen_regulations

    with reading(config_file) as view:
        items = exported(view, chosen_regulations(view, name or named))
    if not items:
        raise InputError(name or named or "suite export", "there are no questions yet. Use `safeeval run`.")
    text = io.StringIO()
    by_name: Literal["jsonl", "csv"] = "csv" if output and output.suffix.lower() == ".csv" else "jsonl"
    write_suite(items, text, "jsonl" if as_json and not output else format or by_name)
    if output:
        write_file(output, text.getvalue())
        if as_json:
            print_json({"file": str(output), "questions": len(items)})
        else:
            say(f"Wrote {count(len(items), 'question')} to {output}.")
    elif as_json:
        print_json([json.loads(line) for line in text.getvalue().split("\n") if line])
    elif sys.stdout.isatty():
        sys.stdout.write(inert(text.getvalue()))
    else:
        sys.stdout.buffer.write(text.getvalue().encode())


@suite.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Stop asking an imported suite. Its history stays in the log."""
    from safeeval_daemon.actions.suites import removing
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.common.terminal import print_json, say

    with project(config_file, create=False) as (_, log):
        log.transact(lambda view: removing(view, name))
    if as_json:
        print_json({"removed": name})
    else:
        say(f"Removed {name}. Its history stays in the log.")
