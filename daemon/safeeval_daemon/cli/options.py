"""Options that many commands share, and the headings that `--help` sorts commands under."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The config file. Default: $SAFEEVAL_CONFIG, or ./safeeval.yaml."),
]
UnusedConfig = Annotated[Path | None, typer.Option("--config", "-c", hidden=True)]
"""For commands that need no config, so that a script can pass the same one to all."""
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]
ModelFilter = Annotated[str | None, typer.Option("--model", help="Only this model.")]
RegulationFilter = Annotated[str | None, typer.Option("--regulation", help="Only this regulation.")]
By = Annotated[str | None, typer.Option("--by", help="Who is acting. Default: the login name.")]
Why = Annotated[str, typer.Option("--why", help="The reason, which the log keeps.")]
WithTraffic = Annotated[bool, typer.Option("--with-traffic", help="Include the words of real conversations.")]

SETTING_UP = "Set up"
RUNNING = "Run"
READING = "Read the results"
FIXING = "Find the cause and fix it"
DECIDING = "Decide"
KEEPING = "Keep the evidence"
PANELS = (SETTING_UP, RUNNING, READING, FIXING, DECIDING, KEEPING)
