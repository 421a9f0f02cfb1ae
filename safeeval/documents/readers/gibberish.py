"""Tells words from what a PDF gives when a font maps its letters to the wrong characters."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Literal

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
_FEWEST_LETTERS = 30
_MOST_SCRIPTS = 4
"""Japanese has as many, with Latin."""
_COMMON_SETS = ("gb2312", "shift_jis", "euc_kr")


def gibberish_in(text: str) -> Literal["all", "part"] | None:
    """In languages with Latin letters, few words look wrong. One passage may have a font of its own."""
    start = text[:1500].replace("\xa0", " ")
    # A font with no map at all gives control and private-use characters.
    if not start.isprintable() and sum(not character.isprintable() for character in start) > len(start) / 4:
        return "all"
    if _is_in_no_script(start):
        return "all"
    odd = list(map(_is_odd, text.split()))
    words = [each for each in odd if each is not None]
    if len(words) >= _FEWEST_WORDS and words.count(True) > 0.3 * len(words):
        return "all"
    passages = (words[start : start + _PASSAGE] for start in range(0, len(words), 5))
    return "part" if any(passage.count(True) >= 0.45 * _PASSAGE for passage in passages) else None


def _is_in_no_script(text: str) -> bool:
    """Glyph numbers turn Cyrillic and Greek into phonetic signs, and Chinese into a mix of all scripts."""
    letters = [character for character in text if character.isalpha()]
    scripts = Counter(unicodedata.name(each, "?").split()[0] for each in letters)
    usual = sum(count for _, count in scripts.most_common(_MOST_SCRIPTS))
    strange = max(len(letters) - usual, sum(map(_is_rare, letters)))
    return len(letters) >= _FEWEST_LETTERS and strange > 0.3 * len(letters)


@lru_cache(maxsize=50_000)
def _is_rare(letter: str) -> bool:
    if "\u3400" <= letter <= "\ud7a3":
        return not any(len(letter.encode(common, "ignore")) == 2 for common in _COMMON_SETS)
    return "\u0180" <= letter <= "\u02af"


def is_confirmed(text: str, seen: str) -> bool:
    """Whether the words of `text` that look wrong are also in `seen`, as abbreviations would be."""
    odd, there = [word for word in text.split() if _is_odd(word)], set(seen.split())
    return sum(word in there for word in odd) > len(odd) / 3


@lru_cache(maxsize=50_000)
def _is_odd(word: str) -> bool | None:
    """None for what tells nothing: a number, a short word, or one in another script."""
    word = word.strip(".,;:()“”‘’")
    if len(word) < 3 or word >= "\u0250" or word.isdecimal():
        return None
    if len(_SIGNS.intersection(word)) > 2 or _ONLY_ACCENTS.search(word):
        return True
    plain = word if word.isascii() else unicodedata.normalize("NFD", word)
    is_misspelt = _MISSPELT.search(lowered := plain.lower()) and _MISSPELT.search(
        _ONE_SOUND.sub("s", lowered)
    )
    return bool(is_misspelt) and not _ADDRESS.search(word)
