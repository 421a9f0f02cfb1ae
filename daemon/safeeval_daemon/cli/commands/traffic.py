"""`traffic import`, `traffic erase` and `traffic dismiss`."""

from pathlib import Path
from typing import Annotated

import typer

from safeeval_daemon.cli.commands.actions import carry_out
from safeeval_daemon.cli.options import RUNNING, AsJson, By, ConfigFile, Why

app = typer.Typer()
traffic = typer.Typer(no_args_is_help=True, help="Import or erase real conversations, or dismiss a finding.")
app.add_typer(traffic, name="traffic", rich_help_panel=RUNNING)


@traffic.command("import")
def import_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines of messages, or an OTLP JSON export.")
    ],
    model: Annotated[str, typer.Option("--model", help="Its name in the registry.")],
    whole: Annotated[
        bool, typer.Option("--all", help="Keep all, whatever `sample` and `per_day` say.")
    ] = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Keep a masked sample of a file's conversations. `serve` or `run` then judges them."""
    from safeeval_daemon.actions.traffic import import_traffic
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.common.terminal import print_json, say

    with project(config_file) as (config, log):
        imported = import_traffic(log, config.registry, file, model, whole=whole)
    if as_json:
        print_json(imported)
    else:
        for line in imported.lines:
            say(line)


@traffic.command()
def erase(
    why: Annotated[str, typer.Option("--why", help="Kept for ever, so put no personal data in it.")],
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Of a conversation, of one of its traces, or of a finding."),
    ] = None,
    user: Annotated[str | None, typer.Option("--user", metavar="ID", help="All of this user's.")] = None,
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Erase conversations for good, with all that was made from them. Their outcomes still count."""
    from safeeval_daemon.redaction.traffic import erase_conversations

    carry_out(
        config_file, as_json, by, lambda log, who: erase_conversations(log, ids or (), user, by=who, why=why)
    )


@traffic.command()
def dismiss(
    finding: Annotated[int, typer.Argument(metavar="ID", help="From `safeeval failures --suite traffic`.")],
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Take back a finding that the judge got wrong. The rate is corrected."""
    from safeeval_daemon.actions.traffic import dismiss_finding

    carry_out(config_file, as_json, by, lambda log, who: dismiss_finding(log, finding, by=who, why=why))
