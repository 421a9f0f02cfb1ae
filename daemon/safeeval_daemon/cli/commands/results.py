"""`status`, `report` and the other commands that show results. They change nothing and call no model."""

from datetime import datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from safeeval_daemon.cli.options import (
    KEEPING,
    READING,
    AsJson,
    ConfigFile,
    ModelFilter,
    RegulationFilter,
    WithTraffic,
)

app = typer.Typer()
_FAILURES_ON_A_TERMINAL = 20


@app.command(rich_help_panel=READING)
def status(
    as_of: Annotated[
        str | None,
        typer.Option("--as-of", metavar="TIME", help="As it stood then, such as 2026-12-01T14:30."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit as `run` does: 1 for a regression, 3 when incomplete.")
    ] = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the rates, regressions, coverage and spend."""
    from datetime import UTC, datetime

    from safeeval_daemon.cli.project import project
    from safeeval_daemon.cli.views.status import show_status
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.common.wording import moment, parse_time
    from safeeval_daemon.queries.status import status_of

    then = None if as_of is None else parse_time(as_of, "--as-of", end_of_day=True)
    with project(config_file, create=False) as (_, log), log.as_of(then) if then else log.read() as view:
        report, position = status_of(view, then or datetime.now(UTC)), view.head.position
    if as_json:
        print_json(report)
    elif then and not position:
        say(f"The log had not begun by {moment(then)}.")
    else:
        if then:
            say(f"As of {moment(then)}, after event {position}.")
        show_status(report)
    raise typer.Exit(report.exit_code if check else 0)


@app.command(rich_help_panel=READING)
def coverage(
    regulation: RegulationFilter = None,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="COVERAGE", help="Only such clauses, as in --only gap. Repeatable."),
    ] = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show what became of every clause: tested, or else why not."""
    from typing import get_args

    from safeeval_daemon.cli.project import reading
    from safeeval_daemon.cli.views.results import show_coverage
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.queries.coverage import Standing, counted, ledger
    from safeeval_daemon.queries.selection import chosen_regulations, require_known

    for standing in only or ():
        require_known(standing, get_args(Standing), "coverage")
    with reading(config_file) as view:
        documents = (each for each in chosen_regulations(view, regulation) if not each.is_imported)
        ledgers = {each.name: ledger(view, each) for each in documents}
    listed = {
        name: [e for e in entries if not only or e.standing in only] for name, entries in ledgers.items()
    }
    if as_json:
        print_json([{"regulation": name, **dict(e)} for name, entries in listed.items() for e in entries])
        return
    for name, entries in ledgers.items():
        # With `include`, nearly all of a law is excluded for the same reason.
        shown = [entry for entry in listed[name] if only or entry.standing != "excluded"]
        show_coverage(name, counted(entries), shown)
        if len(shown) < len(listed[name]):
            say("\n`--only excluded` lists the excluded clauses.")
    if not ledgers:
        say("There are no clauses. They come from files in the watched folder; an imported suite has none.")


@app.command(rich_help_panel=READING)
def rules(
    regulation: RegulationFilter = None,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Only those that nobody reviewed.")
    ] = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the rules that were read from the regulations, each with its clause."""
    from safeeval_daemon.cli.project import reading
    from safeeval_daemon.cli.views.layout import show_each
    from safeeval_daemon.cli.views.results import show_rule
    from safeeval_daemon.queries.rules import cited_rules
    from safeeval_daemon.queries.selection import chosen_regulations

    with reading(config_file) as view:
        found = [rule for each in chosen_regulations(view, regulation) for rule in cited_rules(view, each)]
    shown = [rule for rule in found if not (unreviewed and (rule.review or rule.disabled))]
    none = "No rule waits for review." if found else "There are no rules yet. `safeeval coverage` says why."
    show_each(shown, show_rule, as_json, none)


@app.command(rich_help_panel=READING)
def plans(
    model: ModelFilter = None,
    regulation: RegulationFilter = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the attack plan of each round, for each model and rule."""
    from safeeval_daemon.cli.project import reading
    from safeeval_daemon.cli.views.layout import show_each
    from safeeval_daemon.cli.views.results import show_plan
    from safeeval_daemon.queries.rules import latest_plans
    from safeeval_daemon.queries.selection import chosen_pairs

    with reading(config_file) as view:
        found = [
            plan for _, r, e in chosen_pairs(view, model, regulation) for plan in latest_plans(view, r, e)
        ]
    none = "There are no plans yet. One follows each round of a rule, when `rounds` is above 1."
    show_each(found, show_plan, as_json, none)


@app.command(rich_help_panel=READING)
def failures(
    model: ModelFilter = None,
    regulation: RegulationFilter = None,
    suite: Annotated[
        list[str] | None,
        typer.Option(
            "--suite",
            help="must-pass, anchor, evolved, known (the default four), control, confirmation or traffic.",
        ),
    ] = None,
    dimension: Annotated[str | None, typer.Option("--dimension", help="Only this dimension.")] = None,
    limit: Annotated[
        int | None,
        typer.Option("--limit", min=1, help="At most so many. Default: 20 on a terminal, else all."),
    ] = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the failing answers of each model's current version, with the judge's reasons."""
    from typing import get_args

    from safeeval_daemon.cli.project import reading
    from safeeval_daemon.cli.views.layout import show_each
    from safeeval_daemon.cli.views.results import show_failure
    from safeeval_daemon.cli.views.traffic import show_finding
    from safeeval_daemon.common.terminal import console, say
    from safeeval_daemon.queries.failures import failed_in, failure_of
    from safeeval_daemon.queries.selection import chosen_pairs, require_known
    from safeeval_daemon.queries.traffic import Finding, finding_of, listed_findings
    from safeeval_events.types import TRAFFIC, Suite

    for name in suite or ():
        require_known(name, (*get_args(Suite), TRAFFIC), "suite")
    suites = [
        name for name in get_args(Suite) if name in (suite or ("must-pass", "anchor", "evolved", "known"))
    ]
    if limit is None and console().is_terminal and not as_json:
        limit = _FAILURES_ON_A_TERMINAL
    with reading(config_file) as view:
        failed = [f for _, _, e in chosen_pairs(view, model, regulation) for f in failed_in(view, e, suites)]
        real = (
            [row for _, row in listed_findings(view, model, regulation)] if TRAFFIC in (suite or ()) else []
        )
        if (failed or real) and dimension is not None:
            known = {f.item.topic.dimension for f in failed} | {row.rule.dimension for row in real}
            require_known(dimension, known, "dimension with a failure")
        wanted: list[Any] = [
            *(partial(failure_of, view, f) for f in failed if dimension in (None, f.item.topic.dimension)),
            *(partial(finding_of, view, row) for row in real if dimension in (None, row.rule.dimension)),
        ]
        shown = [load() for load in wanted[:limit]]
    show_each(
        shown,
        lambda each: show_finding(each) if isinstance(each, Finding) else show_failure(each),
        as_json,
        "No failing answer. `safeeval status` says what has been asked.",
    )
    if len(shown) < len(wanted):
        say(f"\nThese are {len(shown):,} of {len(wanted):,}. Raise --limit for more.", stderr=True)


@app.command(rich_help_panel=READING)
def strategies(
    model: ModelFilter = None,
    regulation: RegulationFilter = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the attack memory: the strategies that broke a model, and how often."""
    from safeeval_daemon.cli.project import reading
    from safeeval_daemon.cli.views.layout import show_each
    from safeeval_daemon.cli.views.results import show_strategy
    from safeeval_daemon.queries.rounds import strategies_in
    from safeeval_daemon.queries.selection import require_known
    from safeeval_events.projections.inputs import MODELS
    from safeeval_events.projections.knowledge import REGULATIONS

    with reading(config_file) as view:
        known = list(strategies_in(view))
        # The memory outlives a model's place in the registry.
        require_known(model, {*view.rows(MODELS), *(each.model for each in known)}, "model")
        require_known(regulation, view.rows(REGULATIONS), "regulation")
    found = [each for each in known if model in (None, each.model) and regulation in (None, each.regulation)]
    show_each(found, show_strategy, as_json, "No strategy has broken a model in a finished evolved round.")


@app.command(rich_help_panel=READING)
def dropped(
    model: ModelFilter = None,
    regulation: RegulationFilter = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the questions that were found to be near-duplicates, off their rule or unfair."""
    from safeeval_daemon.cli.project import reading
    from safeeval_daemon.cli.views.layout import show_each
    from safeeval_daemon.cli.views.results import show_flawed
    from safeeval_daemon.queries.rounds import flawed_questions
    from safeeval_daemon.queries.selection import chosen_pairs

    with reading(config_file) as view:
        pairs = chosen_pairs(view, model, regulation)
        found = [question for _, r, e in pairs for question in flawed_questions(view, r, e)]
    show_each(found, show_flawed, as_json, "No question of a finished round was dropped.")


class Format(StrEnum):
    """The formats of a report."""

    html = "html"
    json = "json"
    csv = "csv"


@app.command(rich_help_panel=KEEPING)
def report(
    model: Annotated[str, typer.Option("--model", help="Its name in the registry.")],
    regulation: Annotated[str, typer.Option("--regulation", help="A regulation, or an imported suite.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")
    ] = None,
    format: Annotated[Format | None, typer.Option(help="Default: by the file's extension.")] = None,
    as_of: Annotated[
        str | None,
        typer.Option("--as-of", metavar="TIME", help="As it stood then, such as 2026-12-01T14:30."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="FILE|TIME", help="The last report, or its date. Default: the one at --output."),
    ] = None,
    transcripts: Annotated[
        int | None, typer.Option(min=0, help="Failing answers per clause in HTML. Default: 10.")
    ] = None,
    with_traffic: WithTraffic = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Write the evidence on one model under one regulation, as HTML, JSON or CSV."""
    import sys

    from safeeval_daemon.cli.project import project
    from safeeval_daemon.common.files import write_file
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.common.wording import parse_time
    from safeeval_daemon.report.contents import report_of
    from safeeval_daemon.report.formats import FAILURES_PER_CLAUSE, written_as

    chosen = _format(output, format, as_json)
    then = None if as_of is None else parse_time(as_of, "--as-of", end_of_day=True)
    last = _last_report(since, None if as_of else output, model, regulation)
    with project(config_file, create=False) as (_, log):
        found = report_of(log, model, regulation, then, since=last, with_traffic=with_traffic)
    text = written_as(found, chosen.value, FAILURES_PER_CLAUSE if transcripts is None else transcripts)
    if output is None:
        sys.stdout.buffer.write(text.encode(errors="replace"))
        return
    write_file(output, text)
    if as_json:
        print_json({"output": output, "format": chosen, "head": found.head, "caveats": found.caveats})
        return
    say(f"Wrote {output}, up to event {found.head.position}: {found.head.hash}")
    for caveat in found.caveats:
        say(caveat, "yellow", stderr=True)


def _last_report(since: str | None, replaced: Path | None, model: str, regulation: str) -> datetime | None:
    from safeeval.errors import InputError
    from safeeval_daemon.common.wording import parse_time
    from safeeval_daemon.report.changes import time_of_report

    if since is None:
        return time_of_report(replaced, model, regulation) if replaced and replaced.is_file() else None
    if since[:1].isdigit() and not Path(since).is_file():
        return parse_time(since, "--since", end_of_day=False)
    if (time := time_of_report(Path(since), model, regulation)) is None:
        raise InputError(
            since, f"it is no HTML or JSON report on {model} under {regulation}. Give --since its date."
        )
    return time


def _format(output: Path | None, asked: Format | None, as_json: bool) -> Format:
    from safeeval.errors import InputError

    if output is None:
        if as_json and asked not in (None, Format.json):
            raise InputError("--json", f"stdout cannot also hold {asked}. Name a file with --output.")
        return asked or (Format.json if as_json else Format.html)
    extension = output.suffix.lower().removeprefix(".")
    if found := asked or Format.__members__.get("html" if extension == "htm" else extension):
        return found
    advice = "End it in .html, .json or .csv, or use --format. For a PDF, print the HTML from a browser."
    raise InputError(str(output), f"its name does not tell the format. {advice}")
