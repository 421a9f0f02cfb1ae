"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from safeeval_daemon.cli.options import SETTING_UP, AsJson

app = typer.Typer()

_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_WARNING = (
    "One model plays the four agents and the target. So small a judge is only for a tour: it errs often, "
    "and its rates are no evidence."
)


@app.command(rich_help_panel=SETTING_UP)
def demo(
    folder: Annotated[
        Path | None, typer.Argument(help="A new folder for the tour. Default: ./safeeval-demo.")
    ] = None,
    model: Annotated[
        str, typer.Option(help="A model on Hugging Face or in a folder; with --base-url, the server's.")
    ] = _MODEL,
    base_url: Annotated[
        str | None, typer.Option(help="Use this OpenAI-compatible server in place of the embedded model.")
    ] = None,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Open the console on the log of a real tour. No model runs.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="With --recorded, the console's port. Default: 9464, if it is free."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Take a tour with no key: a policy, three rounds, and then a worse version that raises an alert."""
    if port is not None and not recorded:
        raise typer.BadParameter("only --recorded opens a console.", param_hint="--port")
    if not recorded:
        _take_tour(folder, model, base_url, as_json)
    elif folder or base_url or model != _MODEL:
        raise typer.BadParameter(
            "a recording takes no folder, --model or --base-url.", param_hint="--recorded"
        )
    else:
        _play_recording(port, as_json)


def _play_recording(port: int | None, as_json: bool) -> None:
    import asyncio
    import sys

    from safeeval_daemon.common.logs import configure_logs
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.demo.recording import LABEL, play

    def announce(address: str) -> None:
        say(f"A recording. {LABEL}", "yellow", stderr=as_json)
        say(f"The console is at {address}. Ctrl-C closes it.", stderr=as_json)
        if as_json:
            print_json({"address": address, "recording": True})
        sys.stdout.flush()
        if sys.stdout.isatty():
            typer.launch(address)

    configure_logs("error")
    asyncio.run(play(announce, port))


def _take_tour(folder: Path | None, model: str, base_url: str | None, as_json: bool) -> None:
    import asyncio
    import shlex

    from safeeval_daemon.cli.project import project
    from safeeval_daemon.cli.views.status import show_status
    from safeeval_daemon.common.logs import configure_logs
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.demo.tour import Commentary, Tour, TourProject, fetch, is_decided, unused_folder

    server = {"provider": "openai", "base_url": base_url} if base_url else {"provider": "local"}
    name = str(Path(model).resolve()) if not base_url and Path(model).is_dir() else model
    tour = TourProject(folder or unused_folder(), {**server, "model": name})
    tour.create()
    say(_WARNING, "yellow", stderr=as_json)
    with project(tour.config_file, need_agents=True) as (config, log):
        configure_logs("error")
        fetch(config.agents.of("evaluator"))
        commentary = Commentary(log, stderr=as_json)
        if not base_url:
            commentary.line("Model", f"{model} takes about a minute to load, before the first rule.")
        status = asyncio.run(Tour(tour, config, log, commentary).take())
    if as_json:
        print_json(status)
    else:
        show_status(status)
    commentary.line("End", _WARNING, "yellow")
    say(
        f"Look around: cd {shlex.quote(str(tour.folder))}, then safeeval rules, failures or serve.",
        stderr=as_json,
    )
    # A regression is what the tour hopes to show, so only a tour that broke off is a failure.
    if not is_decided(status):
        raise typer.Exit(3)
