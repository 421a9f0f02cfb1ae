"""Reads a file in a process of its own, so that a bad one can neither crash nor hang ours."""

import os
import signal
import subprocess
import sys

from safeeval.documents import limits
from safeeval.documents.document import Document
from safeeval.documents.limits import Unreadable
from safeeval.documents.readers.formats import Format

REFUSED = 65

_INHERITED = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "SYSTEMROOT", "TEMP", "TMPDIR", "TESSDATA_PREFIX")
_SLOWEST_MACHINE = 10
"""The process caps its own CPU time. The clock is only for one that is stuck, or cannot set a cap."""


def parse_apart(data: bytes, file_format: Format) -> Document:
    # The parser of an untrusted file has no use for API keys.
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    # NumPy would start a thread for each core, and their stacks count against the cap on memory.
    environment["OPENBLAS_NUM_THREADS"] = "1"
    caps = str(limits.MAX_SECONDS), str(limits.MAX_MEMORY_BYTES)
    command = [sys.executable, "-P", "-m", "safeeval.documents.child", file_format, *caps]
    scanning = limits.MAX_SCANNED_PAGES * limits.MAX_SECONDS_PER_SCAN if file_format == "pdf" else 0
    longest = _SLOWEST_MACHINE * limits.MAX_SECONDS + scanning
    too_slow = Unreadable(f"reading took longer than the limit of {limits.MAX_SECONDS} s. Split the file.")
    try:
        done = subprocess.run(command, input=data, capture_output=True, env=environment, timeout=longest)
    except subprocess.TimeoutExpired:
        raise too_slow from None
    except OSError as error:
        raise Unreadable(f"the reader's process could not start: {error.strerror}.") from None
    if sys.platform != "win32" and done.returncode == -signal.SIGPROF:
        raise too_slow
    if done.returncode == REFUSED:
        raise Unreadable(done.stdout.decode())
    if done.returncode:
        raise Unreadable(
            "the reader stopped: the file is damaged, or needs more than the limit of "
            f"{limits.MAX_MEMORY_BYTES // limits.MEGABYTE} MB of memory. Export it again, or split it."
        )
    return Document.model_validate_json(done.stdout)
