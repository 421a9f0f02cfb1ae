"""The `safeeval` command."""

import gc
import io
import os
import sys

from safeeval.errors import InputError, SafeEvalError


def main() -> None:
    # At Python's default of 700, a sixth of a busy run goes to looking for cycles among living objects.
    gc.set_threshold(20_000)

    from safeeval_daemon.cli.app import app
    from safeeval_daemon.common.terminal import complain

    # A legacy locale, or a pipe on Windows, cannot encode every law.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="safeeval")
    except SafeEvalError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, InputError) else 3)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would report the pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
