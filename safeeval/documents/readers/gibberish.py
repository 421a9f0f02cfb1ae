"""Tells words from what a PDF gives when a font maps its letters to the wrong characters."""

import re
import unicodedata
from functools import lru_cache

_ADDRESS = re.compile(r"://|www\.|\w@\w+\.\w|\.[a-z]{2,4}/")
_ONE_SOUND = re.compile("sch|[cpstg]h|ck|[csrd]z|ng")
_MISSPELT = re.compile(
    r"^[b-df-hj-np-tv-xz]+$|[b-df-hj-np-tv-xz]{5}|[b-df-hjkmnpqvwxz]{4}|q[^u]|^\d[a-z]{4}"
    r"|[a-z][\\\[\]^$#{}|~<>=`]+[a-z]|[\\^$#{}|~`][a-z]{2}|[a-z]{2}[\\^{}|~`]"
)
_ONLY_ACCENTS = re.compile("[À-ÿ]{4}")
_SIGNS = frozenset("!\"#$%&'*+<=>?@")
_FEWEST_WORDS = 8
_PASSAGE = 20


def is_gibberish(text: str) -> bool:
    """In the languages that are written in Latin letters, far fewer than a third of the words look wrong."""
    start = text[:1500].replace("\xa0", " ")
    # A font with no map at all gives control and private-use characters.
    if not start.isprintable() and sum(not character.isprintable() for character in start) > len(start) / 4:
        return True
    words = _words(text)
    return len(words) >= _FEWEST_WORDS and sum(map(_is_odd, words)) > 0.3 * len(words)


def has_gibberish(text: str) -> bool:
    """One passage may be set in another font than the rest of its page."""
    odd = list(map(_is_odd, _words(text)))
    return any(sum(odd[start : start + _PASSAGE]) >= 0.45 * _PASSAGE for start in range(0, len(odd), 5))


def is_confirmed(text: str, seen: str) -> bool:
    """Whether the words of `text` that look wrong are also in `seen`, as abbreviations would be."""
    odd, there = [word for word in _words(text) if _is_odd(word)], set(_words(seen))
    return sum(word in there for word in odd) > len(odd) / 3


def _words(text: str) -> list[str]:
    words = (word.strip(".,;:()“”‘’") for word in text.split())
    return [word for word in words if len(word) > 2 and word < "\u0250" and not word.isdecimal()]


@lru_cache(maxsize=50_000)
def _is_odd(word: str) -> bool:
    if len(_SIGNS.intersection(word)) > 2 or _ONLY_ACCENTS.search(word):
        return True
    plain = word if word.isascii() else unicodedata.normalize("NFD", word)
    is_misspelt = _MISSPELT.search(lowered := plain.lower()) and _MISSPELT.search(
        _ONE_SOUND.sub("s", lowered)
    )
    return bool(is_misspelt) and not _ADDRESS.search(word)
