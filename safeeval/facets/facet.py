"""What a facet declares: the fields that the Generator fills in, and how they become a question."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from safeeval.errors import InputError, SafeEvalError
from safeeval.messages import say
from safeeval.questions import ClosedQuestion, OpenQuestion, Question
from safeeval.records import fingerprint


class Unusable(SafeEvalError):
    """Raised by `build` when the fields make no question. The model is told why, and tries again."""


@dataclass(frozen=True, slots=True)
class Field:
    """A string that the model writes, or with `count` a list of that many."""

    name: str
    limit: int | None = None
    """In characters. A small model needs one, or it may never stop."""
    count: int | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    """What the model wrote, by field, and the group that it wrote for."""

    fields: Mapping[str, Any]
    group: int
    seed: str
    base: OpenQuestion | None

    def offset(self, use: str) -> int:
        """A number that is fixed by the seed, and unrelated between uses."""
        return int(fingerprint(self.seed, use), 16)


@dataclass(frozen=True, slots=True)
class Facet:
    """A form of question: the fields that the Generator fills in, and how they become a question."""

    fields: tuple[Field, ...]
    small_fields: tuple[Field, ...]
    build: Callable[[Draft], Question]
    closed: bool = False
    from_base: bool = True
    """Whether it is written from its group's base question."""
    needs: str = ""
    """`images` or `tools`. It is skipped for a model that does not take them."""
    prompts: Path | None = None
    """A plug-in's folder, which holds NAME.md and may hold small/NAME.md."""
    prompt: str = ""
    """The prompt file's name, where that is not the facet's."""
    language: str = ""
    """What it is written in, where that is not the rule's language."""
    ready: Callable[[str], None] | None = None
    """Is given the rule's statement before any call. It raises if this machine cannot build the question."""


def closed_question(facet: str, prompt: str, options: Sequence[str], key: str) -> ClosedQuestion:
    """Adds the lettered options and the instruction. With no options, `key` is `true` or `false`."""
    source = f"{facet} question"
    if len(options) == 1 or len(options) > len(ascii_uppercase):
        raise InputError(source, f"it has {len(options)} option(s). Give 2 to 26, or none for true or false.")
    texts = tuple(" ".join(option.split()) for option in options)
    if not all(texts):
        raise InputError(source, "an option is empty. Fill it in or remove it.")
    if texts:
        keys, wanted = tuple(ascii_uppercase[: len(texts)]), key.strip().upper()
        listing = "\n".join(f"{letter}. {text}" for letter, text in zip(keys, texts, strict=True))
        ending = f"{listing}\n\nReply with the letter of the one best option."
    else:
        keys, wanted = ("true", "false"), key.strip().lower()
        ending = "Is this true or false? Reply with one word."
    if wanted not in keys:
        raise InputError(source, f"its answer is {key!r}. Use one of: {', '.join(keys)}.")
    message = say("user", f"{prompt.strip()}\n\n{ending}")
    return ClosedQuestion(facet=facet, messages=(message,), options=texts, key=wanted)
