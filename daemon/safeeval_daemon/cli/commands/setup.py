"""`init`, `doctor` and `plan`."""

from pathlib import Path
from typing import Annotated

import typer

from safeeval_daemon.cli.options import RUNNING, SETTING_UP, AsJson, ConfigFile

app = typer.Typer()
_STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}


@app.command(rich_help_panel=SETTING_UP)
def init(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Default: here.", show_default=False)
    ] = Path(),
    as_json: AsJson = False,
) -> None:
    """Write a starting config for the API keys at hand. It overwrites nothing."""
    import os
    import shlex

    from safeeval.errors import InputError
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.config import starter_config

    created, kept = [], []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in {**starter_config(os.environ), "regulations": None}.items():
            try:
                if text is None:
                    (folder / name).mkdir()
                else:
                    with (folder / name).open("x", encoding="utf-8") as file:
                        file.write(text)
                created.append(str(folder / name))
            except FileExistsError:
                kept.append(str(folder / name))
    except OSError as error:
        raise InputError(
            str(folder), f"cannot be set up: {error.strerror}. Name a writable folder."
        ) from None
    if as_json:
        print_json({"created": created, "kept": kept})
        return
    for path in created:
        say(f"Created {path}")
    for path in kept:
        say(f"Kept {path}, which was already there")
    place = "" if folder == Path() else f", after `cd {shlex.quote(str(folder))}`"
    say(f"\nNext{place}:")
    say("  1. Name your model in models.yaml, and look over the agents in safeeval.yaml.")
    say("  2. Copy a regulation into regulations/.")
    say("  3. `safeeval doctor` checks it all, and `safeeval plan` estimates the cost.")
    say("  4. `safeeval run` evaluates once, and `safeeval serve` keeps watching.")


@app.command(rich_help_panel=SETTING_UP)
def doctor(
    download: Annotated[
        bool, typer.Option("--download", help="Download an embedded model that is not on this machine.")
    ] = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Check the config, the database and the files, and make one tiny call to each model."""
    from safeeval.errors import InputError
    from safeeval_daemon.cli.views.layout import note
    from safeeval_daemon.common.logs import configure_logs
    from safeeval_daemon.common.terminal import print_json, say
    from safeeval_daemon.common.wording import count
    from safeeval_daemon.config import load_config
    from safeeval_daemon.service.doctor import checks, failed

    configure_logs("error")
    try:
        coming = checks(load_config(config_file), download)
    except InputError as error:
        coming = iter([failed("config", error)])
    done = []
    for check in coming:
        done.append(check)
        if not as_json:
            say(f"{check.result}: {check.name}", _STYLES[check.result])
            note(check.detail)
    failures = sum(check.result == "failed" for check in done)
    if as_json:
        print_json({"ok": not failures, "checks": done})
    else:
        say(f"\n{count(failures, 'check')} failed." if failures else "\nNo check failed.", "bold")
    raise typer.Exit(2 if failures else 0)


@app.command(rich_help_panel=RUNNING)
def plan(
    recheck: Annotated[bool, typer.Option("--recheck", help="Plan `run --recheck`.")] = False,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the calls, cost and time that `run` would take. Calls no model and records nothing."""
    from safeeval_daemon.cli.views.plan import show_plan
    from safeeval_daemon.common.logs import configure_logs
    from safeeval_daemon.common.terminal import print_json
    from safeeval_daemon.config import load_config
    from safeeval_daemon.queries.plan import plan_run

    config = load_config(config_file, need_agents=True)
    configure_logs(config.log_level)
    planned = plan_run(config, recheck=recheck)
    if as_json:
        print_json(planned)
    else:
        show_plan(planned)
    raise typer.Exit(3 if planned.input_errors else 0)
