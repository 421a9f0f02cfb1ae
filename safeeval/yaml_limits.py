"""Refuses YAML that is too large or too deep, before any of it is built."""

from collections.abc import Callable
from contextlib import suppress

import yaml

from safeeval.errors import InputError

MAX_DEPTH = 100


def check_yaml_size(text: str, place: Callable[[int], str], most_values: int) -> None:
    """An alias counts as all that it stands for. Faults of syntax are left to the caller's own parse."""
    values = 0
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    with suppress(yaml.YAMLError, ValueError):
        for event in yaml.parse(text, yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                unclosed.append((event.anchor, values))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = unclosed.pop()
                sizes[anchor] = values - before
                continue
            line = event.start_mark.line + 1 if event.start_mark else 1
            alias = event.anchor if isinstance(event, yaml.AliasEvent) else None
            values += sizes.get(alias, 1) if alias else 1
            if len(unclosed) > MAX_DEPTH or (alias and any(alias == each for each, _ in unclosed)):
                raise InputError(place(line), "it nests too deeply, or an alias holds itself. Flatten it.")
            if values > most_values:
                cause = "its aliases expand to" if alias else "it has"
                raise InputError(
                    place(line), f"{cause} too many values, over {most_values:,}. Make it smaller."
                )
