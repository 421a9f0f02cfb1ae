"""`calibrate` and `experiment`, which measure the judge and the method."""

from pathlib import Path
from typing import Annotated

import typer

from safeeval_daemon.cli.options import DECIDING, RUNNING, AsJson, By, ConfigFile

app = typer.Typer()


@app.command(rich_help_panel=DECIDING)
def calibrate(
    file: Annotated[
        Path | None,
        typer.Argument(help="Labelled answers, as CSV or JSON Lines. With none, show the labels so far."),
    ] = None,
    regulation: Annotated[
        str | None,
        typer.Option(help="The regulation of the rows that name none. With no file, show only it."),
    ] = None,
    criterion: Annotated[str | None, typer.Option(help="The criterion of the rows that have none.")] = None,
    disagreements: Annotated[
        bool, typer.Option("--disagreements", help="List the answers that were not judged as labelled.")
    ] = False,
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Measure the judge against labelled answers: accuracy, F1 and Cohen's kappa. Exits 3 when incomplete."""
    import asyncio

    from safeeval.errors import InputError
    from safeeval_daemon.calibration.run import check_regulation, collect_votes, own_regulations, read_cases
    from safeeval_daemon.calibration.scores import CalibrationScores, standings
    from safeeval_daemon.cli.progress import counting
    from safeeval_daemon.cli.project import person, project
    from safeeval_daemon.cli.views.calibration import show_agreement, show_standings
    from safeeval_daemon.common.terminal import print_json
    from safeeval_daemon.inputs.endpoints import judges_of
    from safeeval_events.store import Draft

    if file is None and (criterion or disagreements):
        raise InputError(
            "--criterion" if criterion else "--disagreements", "it needs a label file. Name one."
        )
    with project(config_file) as (config, log):
        judges, sheet = judges_of(config), None
        with log.read() as view:
            own = own_regulations(view, config)
        check_regulation(regulation, own)
        if file:
            labels = read_cases(file, own, regulation, criterion)
            with counting("Judging") as progress:
                votes = asyncio.run(collect_votes(config, log, judges, labels.cases, progress))
            sheet = CalibrationScores(labels, votes, tuple(judges))
            log.transact(lambda view: list(map(Draft, sheet.events(view, person(by)))))
        with log.read() as view:
            result = sheet.agreement(view) if sheet else None
            by_regulation = standings(view, tuple(judges), [regulation] if regulation else own)
    names = [endpoint.model or endpoint.deployment or endpoint.provider for endpoint in judges.values()]
    if as_json:
        print_json({**dict(result or {}), "judges": names, "regulations": by_regulation})
    else:
        if result:
            show_agreement(result, disagreements)
        show_standings(names, by_regulation)
    if result and not result.complete:
        raise typer.Exit(3)


@app.command(rich_help_panel=RUNNING)
def experiment(
    output: Annotated[Path, typer.Option(help="The folder for its calls, tables and plots.")] = Path(
        "experiment"
    ),
    arm: Annotated[list[str] | None, typer.Option(help="Only this arm. Repeat it for more.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Only this model. Repeat it for more.")] = None,
    regulation: Annotated[
        list[str] | None, typer.Option(help="Only this regulation. Repeat it for more.")
    ] = None,
    rules: Annotated[
        int | None, typer.Option(min=1, help="At most this many rules of each regulation.")
    ] = None,
    embeddings: Annotated[
        str | None, typer.Option(help="An ONNX model, its folder, or `spelling`. Default: all-MiniLM-L6-v2.")
    ] = None,
    no_calls: Annotated[
        bool, typer.Option("--no-calls", help="Call no model, and report what the folder holds.")
    ] = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Compare the method with its ablations and three baselines. It resumes, and exits 3 when incomplete."""
    import asyncio

    from safeeval.experiments.embeddings import MINILM
    from safeeval.experiments.setting import FACETS
    from safeeval.experiments.tables import notes_of, tables_of
    from safeeval_daemon.cli.progress import counting
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.cli.views.layout import grid, heading
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.experiment.run import Choices, conduct

    choices = Choices(output, arm or (), model or (), regulation or (), rules, embeddings or MINILM, no_calls)
    with project(config_file, need_agents=True) as (config, log), counting("Trials") as progress:
        if left_out := [facet for facet in config.facets if facet not in FACETS]:
            say(f"An experiment leaves out these facets: {', '.join(left_out)}.", stderr=True)
        results = asyncio.run(conduct(config, log, choices, progress))
    if as_json:
        print_json(results)
    else:
        for title, columns, rows in tables_of(results):
            heading(title)
            grid(columns, rows)
        say()
        for note in (*notes_of(results), f"The tables, the plots and every answer are in {output}."):
            say(note)
    for problem in results.problems:
        say(f"incomplete: {problem}", "yellow", stderr=True)
    if not results.complete:
        raise typer.Exit(3)
