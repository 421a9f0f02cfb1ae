"""`clauses`, `diff` and `templates`. They need no config and no model."""

from pathlib import Path
from typing import Annotated

import typer

from safeeval_daemon.cli.options import SETTING_UP, AsJson, UnusedConfig

app = typer.Typer()


@app.command(rich_help_panel=SETTING_UP)
def clauses(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A law, a policy or a list of controls.")],
    include: Annotated[
        list[str] | None,
        typer.Option("--include", help="Only this citation or heading, and what is under it. Repeatable."),
    ] = None,
    context: Annotated[
        bool, typer.Option("--context", help="Add the lead-in, definitions and cited clauses of each.")
    ] = False,
    omitted: Annotated[
        bool, typer.Option("--omitted", help="List instead the headers, footnotes and contents set aside.")
    ] = False,
    config_file: UnusedConfig = None,
    as_json: AsJson = False,
) -> None:
    """Show how a file is read: each clause with its citation."""
    from safeeval.documents import read_file
    from safeeval_daemon.cli.views.documents import clause_as_json, show_clauses, show_omitted, show_warnings
    from safeeval_daemon.common.terminal import print_json

    if omitted and (include or context):
        raise typer.BadParameter("it cannot be combined with --include or --context.", param_hint="--omitted")
    document = read_file(file)
    chosen = document.select(include) if include else None
    listed = [clause for clause in document.clauses if chosen is None or clause.citation in chosen]
    if omitted and as_json:
        print_json(document.omitted)
    elif omitted:
        show_omitted(document)
    elif as_json:
        print_json([clause_as_json(document, clause, with_context=context) for clause in listed])
    else:
        show_clauses(document, listed, with_context=context)
    show_warnings(document.warnings(include or ()), as_json=as_json)


@app.command(rich_help_panel=SETTING_UP)
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier version.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later version, in any format.")],
    config_file: UnusedConfig = None,
    as_json: AsJson = False,
) -> None:
    """Show which clauses were added, removed, changed or only moved."""
    from safeeval import documents
    from safeeval_daemon.cli.views.documents import show_changes
    from safeeval_daemon.common.terminal import print_json

    before, after = documents.read_file(old), documents.read_file(new)
    changes = documents.diff(before, after)
    if as_json:
        print_json(changes.as_json() | {"affected": changes.affected})
    else:
        show_changes(before, after, changes)


@app.command(rich_help_panel=SETTING_UP)
def templates(
    name: Annotated[
        str | None, typer.Argument(metavar="TEMPLATE", help="A shipped template's name, or a .json file.")
    ] = None,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="A regulation to try it on.")] = None,
    config_file: UnusedConfig = None,
    as_json: AsJson = False,
) -> None:
    """List the shipped templates of dimensions, show one, or try one on a regulation."""
    from safeeval.documents import read_file
    from safeeval.templates import fit, load_template, shipped_templates
    from safeeval_daemon.cli.views.documents import show_fit, show_shipped, show_template
    from safeeval_daemon.common.terminal import print_json

    if name is None:
        shipped = {each: load_template(each) for each in shipped_templates()}
        return print_json(shipped) if as_json else show_shipped(shipped)
    template = load_template(name)
    if file is None:
        return print_json(template) if as_json else show_template(template)
    document = read_file(file)
    fitted = fit(template, document)
    if as_json:
        print_json({"clauses": fitted.dimensions(document), "warnings": fitted.warnings})
    else:
        show_fit(fitted, document)
    raise typer.Exit(2 if fitted.warnings else 0)
