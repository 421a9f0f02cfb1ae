"""Gathers the commands. Each module in `commands` has an `app`, and imports what is heavy only when run."""

import os
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from safeeval_daemon.cli import commands
from safeeval_daemon.cli.options import PANELS, AsJson, ConfigFile

_FIRST = ("init", "doctor")


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        def place(name: str) -> tuple[int, bool]:
            panel = getattr(self.commands[name], "rich_help_panel", None)
            return PANELS.index(panel) if panel in PANELS else len(PANELS), name not in _FIRST

        return sorted(self.commands, key=place)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (EOFError, BrokenPipeError) as error:
            # Typer would exit 1, which here means a regression.
            raise RuntimeError("a stream ended early") from error


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"safeeval {version('safeeval-monitor')}")
        raise typer.Exit


def _json_by_default(command: Any) -> dict[str, Any]:
    below = getattr(command, "commands", {})
    return {"as_json": True, **{name: _json_by_default(each) for name, each in below.items()}}


@app.callback()
def _root(
    context: typer.Context,
    config: ConfigFile = None,
    as_json: AsJson = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Keeps auditing LLMs against regulations. It is a pre-audit, not legal advice."""
    if config:
        os.environ["SAFEEVAL_CONFIG"] = str(config)
    if as_json:
        context.default_map = _json_by_default(context.command)


for _module in iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{_module.name}").app)
