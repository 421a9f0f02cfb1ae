"""The reader's process: a file on stdin; on stdout the document, or the reason for a refusal."""

import gc
import sys
from typing import cast

from safeeval.documents.isolation import REFUSED
from safeeval.documents.limits import MAX_MARKUP_DEPTH, MEGABYTE, cap_process
from safeeval.documents.parsing import parse
from safeeval.documents.readers.formats import Format
from safeeval.errors import InputError


def main(file_format: str, seconds: str, memory: str) -> int:
    cap_process(float(seconds), int(memory))
    # Nearly all that is made here lives until the process ends, so looking for garbage only costs time.
    gc.set_threshold(100_000)
    # A reader follows nested markup by recursion, with a few calls for each level.
    sys.setrecursionlimit(5 * MAX_MARKUP_DEPTH)
    try:
        reply, status = parse(sys.stdin.buffer.read(), cast("Format", file_format)).model_dump_json(), 0
    except InputError as refusal:
        # The table reader names a line.
        place = refusal.source.strip(", ")
        reply, status = f"{place}: {refusal.problem}" if place else refusal.problem, REFUSED
    except MemoryError:
        reply = (
            f"reading needs more than the limit of {int(memory) // MEGABYTE} MB of memory. Split the file."
        )
        status = REFUSED
    sys.stdout.buffer.write(reply.encode())
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
