"""Tells a title from a sentence by its shape. In doubt it is a sentence, since only text can hold a rule."""

import re

from safeeval.documents.structure import vocabulary as words

INTRODUCES = (":", "：", "—")

_SENTENCE_END = tuple(".;:,!?。；：，！？—")
_CLOSED = re.compile(
    rf"(?:[.;:!?。；：！？—][\"'’”»)\]]*|[;,] (?i:{words.any_of(words.AND_WORDS)})(?: \w+)?)$"
)
_SENTENCE_BREAK = re.compile(r"[^\W\d_]{3}\. [A-ZÀ-Ž]")
_DASHED = re.compile(r"([A-Z][^.—]{1,90})\.\s?(?:[—–]|--)\s*")
_BEFORE_A_POINT = re.compile(r"([A-Z][^.:;]{1,200}?)(?:\.\s+|—(?=\(\w\) [A-Z]))(?=\(\w\) )")
_BEFORE_A_SENTENCE = re.compile(r"([A-Z][^.:]{2,90})\.\s+(?=[A-Z“\"])")
_BRACKETED = re.compile(r"[(（【]([^()（）【】]{2,80})[)）】]\.?(?: [-–—])?\s*")
_CHINESE_SPACE = re.compile(r"(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff])")


def is_closed(text: str) -> bool:
    """It ends as a sentence or a point of a list does."""
    return bool(_CLOSED.search(text[-24:]))


def is_title_like(text: str, most_words: int = 14) -> bool:
    """Short, capitalised and not punctuated like a sentence."""
    if not text or text.endswith(_SENTENCE_END) or text[0].islower() or not text[0].isalnum():
        return False
    if "\u3400" <= text[0] <= "\u9fff":
        return len(text) <= 2 * most_words
    parts = text.split()
    return len(parts) <= most_words and parts[-1] not in words.AND_WORDS and any(map(str.isalpha, text))


def is_catchline(text: str) -> bool:
    """A title that states no duty, with or without a full stop."""
    bare = text.removesuffix(".")
    if not is_title_like(bare) or words.DUTY.search(bare) or _SENTENCE_BREAK.search(bare):
        return False
    return bare == text or is_capitalised(bare) or bare.split()[0].lower() not in words.SENTENCE_OPENERS


def is_capitalised(text: str) -> bool:
    """As in "Policy and Principles"."""
    parts = text.split()
    is_plain = any(word[0].islower() and len(word) > 4 for word in parts) or parts[-1].islower()
    return text[0].isupper() and not is_plain


def is_bracketed(text: str) -> bool:
    return bool(_BRACKETED.fullmatch(text))


def as_heading(text: str) -> str:
    found = _BRACKETED.fullmatch(text)
    return _CHINESE_SPACE.sub("", found[1] if found else text.removesuffix("."))


def split_title(text: str, *, is_section: bool) -> tuple[str, str]:
    """A title that runs into its text, as in "Scope.—This Act …", and the text."""
    if found := _DASHED.match(text):
        return found[1], text[found.end() :]
    if (found := _BEFORE_A_POINT.match(text)) and not words.DUTY.search(found[1]):
        return found[1], text[found.end() :]
    if (found := _BEFORE_A_SENTENCE.match(text)) and is_catchline(found[1]):
        rest = text[found.end() :]
        if (found[1].isupper() and not rest.isupper()) or (is_section and is_capitalised(found[1])):
            return found[1], rest
    found = _BRACKETED.match(text) if is_section else None
    if found and found.end() < len(text) and (len(found[1]) > 4 or not found[1].isascii()):
        return found[1], text[found.end() :]
    return "", text
