"""Takes real people's words out of what an agent wrote about them.

Plans, weaknesses and fixes go into reports, exports and later questions, and outlast the conversations. The
agent is told to use its own words, and this holds it to that. It cannot see a detail that was reworded.
"""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from safeeval.plain_text import UNSPACED
from safeeval.records import Record

R = TypeVar("R", bound=Record)
_RUN = 5
_SHORTEST_MESSAGE = 3
_LEFT_OUT = "[…]"
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_SENTENCE = re.compile(r"[^.!?\n]+")
_SHORTEST_NAME = 3


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in _WORD.findall(text))


def _runs(words: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(words[at : at + size]) for at in range(len(words) - size + 1)]


def _is_marked(word: str) -> bool:
    """As a name or a number is. Placeholders are all capitals, and are not."""
    return word.istitle() or any(map(str.isdigit, word))


class RealWords:
    """The runs of words, short messages, names and numbers in what was `said`, and not in what is `ours`."""

    def __init__(self, said: Iterable[str], ours: Iterable[str]) -> None:
        self._runs: set[tuple[str, ...]] = set()
        self._names: set[str] = set()
        plain: set[str] = set()
        for text in said:
            if len(words := _words(text)) >= _SHORTEST_MESSAGE:
                self._runs.update(_runs(words, min(_RUN, len(words))))
            for sentence in _SENTENCE.findall(text):
                for place, word in enumerate(_WORD.findall(sentence)):
                    if _is_marked(word) and (place or not word.isalpha()):
                        self._names.add(word.casefold())
                    elif word.islower():
                        plain.add(word.casefold())
        for words in map(_words, ours):
            plain.update(words)
            self._runs.difference_update(*(_runs(words, n) for n in range(_SHORTEST_MESSAGE, _RUN + 1)))
        self._names = {name for name in self._names - plain if len(name) >= _SHORTEST_NAME}

    def out_of(self, text: str) -> str:
        found, words = list(_WORD.finditer(text)), _words(text)
        taken = {at for at, word in enumerate(words) if word in self._names and _is_marked(found[at][0])}
        for size in range(_SHORTEST_MESSAGE, _RUN + 1):
            starts = (at for at, run in enumerate(_runs(words, size)) if run in self._runs)
            taken.update(place for at in starts for place in range(at, at + size))
        kept, done = [], 0
        for at in sorted(taken):
            kept += [] if at - 1 in taken else [text[done : found[at].start()], _LEFT_OUT]
            done = found[at].end()
        return "".join((*kept, text[done:]))

    def out_of_each(self, record: R) -> R:
        """For a record whose fields are all texts."""
        return record.model_copy(update={name: self.out_of(text) for name, text in record})
