"""Diagnostics on stderr: readable on a terminal, JSON lines anywhere else."""

import logging
import sys
import traceback

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from safeeval_daemon.common.terminal import inert


class _Stderr(logging.Handler):
    """Looks stderr up for each line, since a progress bar swaps it to keep itself at the bottom."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
            sys.stderr.flush()
        except (OSError, ValueError):
            self.handleError(record)


def _as_text(_: WrappedLogger, __: str, line: EventDict) -> EventDict:
    return {key: inert(value) if isinstance(value, str) else value for key, value in line.items()}


def configure_logs(level: str) -> None:
    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        # As plain text: a traceback that showed local variables could show a key.
        structlog.processors.format_exc_info,
    ]
    rendering: list[Processor] = (
        [_as_text, structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.JSONRenderer()]
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = _Stderr()
    handler.setFormatter(
        formatter(foreign_pre_chain=shared, processors=[formatter.remove_processors_meta, *rendering])
    )
    # Libraries stay at warning whatever the level: below it, HTTP clients print headers and URLs.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("safeeval").setLevel(level.upper())
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, formatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("safeeval"),
        wrapper_class=structlog.stdlib.BoundLogger,
    )


def place_of(error: Exception) -> str:
    """Its type and line, for an error whose message could quote a real conversation."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
