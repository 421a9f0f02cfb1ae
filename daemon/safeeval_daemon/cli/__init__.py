"""The `safeeval` command."""

import atexit
import gc
import io
import sys
import traceback
from typing import Any

from safeeval.errors import InputError, SafeEvalError

_INCOMPLETE = 3


class _Pipe(io.FileIO):
    """Output whose reader, such as `head`, may leave early. The exit code must still be the command's own."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _forgiving(stream: Any) -> Any:
    if stream is None or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    # A legacy locale, or a pipe on Windows, cannot encode every law.
    stream.reconfigure(errors="backslashreplace")
    if stream.isatty():
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)


def main() -> None:
    # At Python's default of 700, a sixth of a busy run goes to looking for cycles among living objects.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # Or the exit would look for them once more.
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)
    try:
        _run()
    except Exception:
        # Python would exit 1, which here means a regression.
        traceback.print_exc()
        print("error: safeeval broke, so there is no result. Please report the lines above.", file=sys.stderr)
        sys.exit(_INCOMPLETE)


def _run() -> None:
    from safeeval_daemon.cli.app import app
    from safeeval_daemon.common.terminal import complain

    try:
        app(prog_name="safeeval")
    except SafeEvalError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, InputError) else _INCOMPLETE)
