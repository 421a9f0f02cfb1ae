"""`log show`, `log verify`, `log export`, `log import`, `log redact` and `replay`."""

from pathlib import Path
from typing import Annotated

import typer

from safeeval_daemon.cli.options import (
    KEEPING,
    AsJson,
    By,
    ConfigFile,
    ModelFilter,
    RegulationFilter,
    WithTraffic,
)

app = typer.Typer()
log_app = typer.Typer(no_args_is_help=True, help="Read, check, move and erase from the event log.")
app.add_typer(log_app, name="log", rich_help_panel=KEEPING)
_EVENTS_ON_A_TERMINAL = 50


@log_app.command()
def show(
    position: Annotated[
        int | None, typer.Argument(metavar="[ID]", help="One event, with its exact request and reply.")
    ] = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", help="Such as AnswerReceived. Repeatable.")
    ] = None,
    model: ModelFilter = None,
    regulation: RegulationFilter = None,
    since: Annotated[str | None, typer.Option("--since", metavar="TIME", help="From this time on.")] = None,
    until: Annotated[str | None, typer.Option("--until", metavar="TIME", help="Up to this time.")] = None,
    after: Annotated[int, typer.Option("--after", metavar="ID", min=0, help="Only later events.")] = 0,
    limit: Annotated[
        int | None,
        typer.Option("--limit", min=1, help="Only the last so many. Default: 50 on a terminal, else all."),
    ] = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """List events, oldest first, or show one in full."""
    from safeeval.errors import InputError
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.cli.views.history import show_event, show_line
    from safeeval_daemon.common.terminal import console, print_json, print_json_list, say
    from safeeval_daemon.common.wording import parse_time
    from safeeval_daemon.queries.history import EventFilter, entry_of, event_types, texts_of

    event_filter = EventFilter(
        types=event_types(types or ()),
        model=model,
        regulation=regulation,
        since=None if since is None else parse_time(since, "--since", end_of_day=False),
        until=None if until is None else parse_time(until, "--until", end_of_day=True),
        after=after,
    )
    with project(config_file, create=False) as (_, log):
        if position is not None:
            if (recorded := log.event(position)) is None:
                raise InputError(
                    f"event {position}", f"there is none. The log ends at {log.head().position}."
                )
            with log.read() as view:
                texts = texts_of(view, recorded.event)
            if as_json:
                print_json(entry_of(recorded) | {"texts": texts})
            else:
                show_event(recorded, texts)
        elif as_json:
            print_json_list(map(entry_of, event_filter.events(log, limit)))
        else:
            most, shown = limit or (_EVENTS_ON_A_TERMINAL if console().is_terminal else None), 0
            for recorded in event_filter.events(log, most):
                show_line(recorded)
                shown += 1
            if not shown:
                say("No event matches.", stderr=True)
            elif shown == most and not limit:
                say(
                    f"These are the last {most}. Raise --limit for more; `log show ID` opens one.",
                    stderr=True,
                )


@log_app.command()
def verify(
    head: Annotated[
        str | None, typer.Option("--head", metavar="HASH", help="A head kept elsewhere, which must be in it.")
    ] = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Check the hash chain and every stored text. Exits with 1 if anything was changed."""
    import re

    from safeeval.errors import InputError
    from safeeval_daemon.cli.progress import counting
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.cli.views.layout import note
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.common.wording import count

    # An empty variable in a script must not turn the check off.
    if head is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", head.strip()):
        raise InputError("--head", "give the 64 hexadecimal digits that `safeeval log verify` printed.")
    with project(config_file, create=False) as (_, log), counting("Events checked") as progress:
        found = log.verify(head, progress)
    if as_json:
        print_json(
            {"ok": found.ok, "events": found.events, "head": found.head.hash, "problems": found.problems}
        )
    elif found.ok:
        say(f"The log is intact: {count(found.events, 'event')}{', with that head among them' * bool(head)}.")
        say(f"Head: {found.head.hash}")
    else:
        say("The log fails verification. Keep it as evidence, and restore a backup elsewhere.", "bold red")
        for problem in found.problems:
            note(problem)
    raise typer.Exit(0 if found.ok else 1)


@log_app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as log.jsonl.gz.")],
    with_traffic: WithTraffic = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Write the history and its texts, but no real conversation, to a file. The monitor can go on."""
    from safeeval_daemon.cli.project import project

    with project(config_file, create=False) as (_, log):
        _moved(*log.export(file, with_private=with_traffic), f"Exported to {file}", as_json)


@log_app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `safeeval log export`.")],
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Read an export into an empty database, or into an earlier state of the same log."""
    from safeeval.errors import InputError
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.service.daemon import LeadTaken
    from safeeval_events.store import Lead

    if not file.is_file():
        raise InputError(str(file), "there is no such file. Name one that `safeeval log export` wrote.")
    with project(config_file) as (_, log):
        lead = Lead(log)
        if not lead.acquire():
            raise LeadTaken(f"{log.address.name}: the lead is held by {lead.holder()}. Stop it, then import.")
        try:
            _moved(*log.import_(file), f"Imported into {log.address.name}", as_json)
        finally:
            lead.release()


def _moved(events: int, head: str, done: str, as_json: bool) -> None:
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.common.wording import count

    if as_json:
        print_json({"events": events, "head": head})
    else:
        say(f"{done}: {count(events, 'event')}.\nHead: {head}")


@log_app.command()
def redact(
    why: Annotated[
        str, typer.Option("--why", "--reason", help="Kept for ever, so put no personal data in it.")
    ],
    positions: Annotated[
        list[int] | None,
        typer.Argument(metavar="[ID]...", help="Answers, as `safeeval failures` shows them."),
    ] = None,
    text: Annotated[
        str | None, typer.Option("--text", metavar="PHRASE", help="Every transcript that holds these words.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be erased.")] = False,
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Erase a transcript for good, wherever its words went. Its outcome still counts."""
    from safeeval_daemon.cli.project import person, project
    from safeeval_daemon.cli.views.history import show_redaction
    from safeeval_daemon.common.terminal import print_json
    from safeeval_daemon.redaction import requests, traffic

    with project(config_file, create=False) as (_, log):
        done = requests.redact(log, positions or (), text, person(by), why, dry_run)
        if not dry_run and (events := traffic.erase(log, done.conversations, "request", person(by), why)):
            done = done.model_copy(update={"event": events[-1]})
    if as_json:
        print_json(done)
    else:
        show_redaction(done, on_postgres=log.address.file is None)
    raise typer.Exit(3 if done.remains else 0)


@app.command(rich_help_panel=KEEPING)
def replay(config_file: ConfigFile = None, as_json: AsJson = False) -> None:
    """Rebuild the rates, suites and plans from the events. It calls no model."""
    from safeeval_daemon.cli.progress import counting
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.common.wording import count

    with project(config_file, create=False) as (_, log), counting("Events replayed") as progress:
        result = log.replay(progress)
    if as_json:
        print_json(result)
    else:
        outcome = "differed, and were replaced" if result.changed else "were already the same"
        say(f"Replayed {count(result.events, 'event')}. The stored projections {outcome}.")
