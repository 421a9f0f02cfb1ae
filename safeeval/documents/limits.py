"""The limits on one file, each well above any real law, and the refusal that names a cause."""

import contextlib
import signal
import sys

from safeeval.errors import InputError

MEGABYTE = 1024 * 1024
MAX_FILE_BYTES = 100 * MEGABYTE
MAX_UNPACKED_BYTES = 300 * MEGABYTE
MAX_PAGES = 5000
MAX_SCANNED_PAGES = 500
MAX_CHARACTERS = 20_000_000
MAX_BLOCKS = 500_000
MAX_TAGS = 5_000_000
MAX_MARKUP_DEPTH = 1000
MAX_CLAUSE_DEPTH = 30
MAX_MEMORY_BYTES = 2048 * MEGABYTE
MAX_SECONDS = 120
"""Of CPU time, without Tesseract's."""
MAX_SECONDS_PER_SCAN = 90


class Unreadable(InputError):
    """Why a file is refused, and what to do. `read_document` adds the file's name."""

    def __init__(self, problem: str) -> None:
        super().__init__("", problem)


def check_markup(markup: bytes, end_of_paragraph: bytes) -> None:
    """Counting takes a moment, and parsing such a file would take minutes."""
    if markup.count(b"<") > MAX_TAGS:
        raise Unreadable(f"the markup is past the limit of {MAX_TAGS:,} tags. Split the file.")
    check_length(0, markup.count(end_of_paragraph))


def check_depth(depth: int) -> None:
    if depth > MAX_MARKUP_DEPTH:
        raise Unreadable(f"elements are nested deeper than the limit of {MAX_MARKUP_DEPTH} levels.")


def check_length(characters: int, lines: int) -> None:
    if characters > MAX_CHARACTERS or lines > MAX_BLOCKS:
        raise Unreadable(
            f"the text is past the limit of {MAX_CHARACTERS:,} characters or {MAX_BLOCKS:,} lines. Split it."
        )


def cap_process(seconds: float, memory: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS refuses this limit, and a tighter one may already be in force.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    # The timer counts CPU time, so a busy machine refuses no good file. With no handler it ends the
    # process, even in the middle of native code.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)


def allow_more_time(seconds: float) -> None:
    if sys.platform != "win32" and (left := signal.getitimer(signal.ITIMER_PROF)[0]):
        signal.setitimer(signal.ITIMER_PROF, left + seconds)
