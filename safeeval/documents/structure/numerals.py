"""The values of numerals, their order, and how to write them."""

import re

from safeeval.documents.structure.vocabulary import LATIN_SUFFIXES, any_of

Ordinal = tuple[int, ...]

SUFFIX = rf"(?:[ -]?(?i:{any_of(LATIN_SUFFIXES)})\b|[a-zA-Z]\b)"
"""What marks an inserted number: 5a, 5 bis."""

_PART = re.compile(rf"\d+|[IVXL][IVXLC]*|(?i:{any_of(LATIN_SUFFIXES)})|[A-Za-z]")
_ROMAN = re.compile(r"c{0,3}(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3})")
_ROMAN_DIGITS = (
    (1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl"),
    (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"),
)  # fmt: skip
_CHINESE_DIGITS = "零一二三四五六七八九"
_CHINESE_POWERS = {"十": 10, "百": 100, "千": 1000}
CHINESE = "[〇零一二两三四五六七八九十百千]{1,8}"


def roman_value(text: str) -> int:
    """0 when the text is no Roman numeral."""
    text = text.lower()
    if not _ROMAN.fullmatch(text):
        return 0
    total = 0
    for value, digits in _ROMAN_DIGITS:
        while text.startswith(digits):
            total, text = total + value, text[len(digits) :]
    return total


def roman(number: int) -> str:
    text = ""
    for value, digits in _ROMAN_DIGITS:
        count, number = divmod(number, value)
        text += digits * count
    return text


def chinese(number: int) -> str:
    if number >= 100:
        return str(number)
    tens, ones = divmod(number, 10)
    head = (_CHINESE_DIGITS[tens] if tens > 1 else "") + ("十" if tens else "")
    return head + (_CHINESE_DIGITS[ones] if ones else "")


def value_of(text: str) -> int:
    """The value of an Arabic, Roman or Chinese numeral, or 0."""
    if text.isdecimal():
        return int(text[:9])
    if not re.fullmatch(CHINESE, text):
        return roman_value(text)
    total = digit = 0
    for character in text.replace("两", "二").replace("〇", "零"):
        if character in _CHINESE_POWERS:
            total, digit = total + (digit or 1) * _CHINESE_POWERS[character], 0
        else:
            digit = digit * 10 + _CHINESE_DIGITS.index(character)
    return total + digit


def ordinal_of(number: str) -> Ordinal:
    """The number "5a" is (5, 1), "IV" is (4,) and "B" is (2,)."""
    values: list[int] = []
    for part in _PART.findall(number):
        if part.lower() in LATIN_SUFFIXES:
            values.append(LATIN_SUFFIXES.index(part.lower()) + 1)
        elif part.isdecimal() or (not values and part[0] in "IVXL" and roman_value(part)):
            values.append(value_of(part))
        else:
            values.append(ord(part[0].lower()) - ord("a") + 1)
    return tuple(values) or (value_of(number),)


def follows(before: Ordinal, after: Ordinal) -> bool:
    """5 is followed by 6 and by 5a; 5a by 5b and by 6."""
    shared = len(after) - 1
    return after[:shared] == before[:shared] and after[shared] == (*before, 0)[min(shared, len(before))] + 1
