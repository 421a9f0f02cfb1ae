"""Recognises what a block starts with: "Article 5", "GOVERN 1.1:", "(a)". Context decides if it counts."""

import re
import unicodedata
from dataclasses import dataclass

from safeeval.documents.structure import vocabulary as words
from safeeval.documents.structure.numerals import CHINESE, SUFFIX, Ordinal, ordinal_of, roman_value, value_of
from safeeval.documents.structure.vocabulary import any_of


@dataclass(frozen=True, slots=True)
class Item:
    """A label that is only a number or a letter, such as "(a)" or "2.1"."""

    number: str
    shape: str
    """What sets the number off: "()", ")", ".", "、", "-", "○" for a ring, or nothing but a space."""
    readings: dict[str, Ordinal]
    """By counting system: (i) is both the ninth letter and the first Roman numeral."""
    rest: str


_HANGUL = "가나다라마바사아자차카타파하"
_KANA = "イロハニホヘトチリヌルヲワカヨタレソツネナラム"
_ABJAD = "أبجدهوزحطيكلمنسعفصقر"
_ALPHABETS = (
    *("abcdefghijklmnopqrstuvwxyz", "αβγδεζηθικλμνξοπρστυφχψω", "абвгдежзийклмнопрстуфхцчшщ"),
    *("אבגדהוזחטי", _ABJAD, _KANA),
)
_LETTER_BEFORE = dict(zip("ñçğıöşüđ", "ncghosud", strict=True))
"""Spanish, Turkish and Vietnamese count with letters of their own, which stand as if inserted."""
_LATIN = any_of(words.LATIN_SUFFIXES)
_MARK = (
    rf"\d{{1,3}}{SUFFIX}?|(?:[a-z]|[IVXL]{{1,7}})[ -](?i:{_LATIN})|[a-z]{{1,2}}|[A-Z]{{1,2}}|[ivxl]{{1,7}}"
    rf"|[IVXL]{{1,7}}|[α-ωа-яא-י{''.join(_LETTER_BEFORE)}{_ABJAD}{_HANGUL}]|{CHINESE}"
)
_INSERTED = r"(?:\d{1,3}|[a-z])[-.]\d{1,2}"
_FORMS = (
    (r"((?:\d{1,5}|[A-Z])(?:\.\d{1,3}){1,5})\.?(?:\s+|$|(?=[\u3400-\u9fff]|[A-Z][a-z]{2}))", "."),
    # The FCA marks a rule with R and guidance with G.
    (r"(\d{1,2}[A-Z]?(?:\.\d{1,3}[A-Z]?){2}) ?[RGE](?:\s+(?=[A-Z(])|$)", "."),
    (rf"([{_ABJAD}]) ?[-–] ", "-"),
    (r"(\d{1,3}의 ?\d{1,2})\.\s*", "."),
    (rf"[(（]({_MARK}|{_INSERTED})[)）](?:\s+|$|(?=[(（A-Z\u3400-\u9fff“‘\"]))", "()"),
    (rf"（({_MARK})）", "()"),
    (r"([IVXL]{1,7})(?:\. ?[-–—] ?| [-–—] )", "-"),
    (r"(\d{1,2}) [-–—] (?=[A-ZÀ-Þ])", "-"),
    (rf"(\d{{1,3}}(?:\.?[°º] {_LATIN}\b|\.?[°º](?![CF]\b)))\s*", ")"),
    (rf"({_MARK})(?:\)(?=\s|$)|）)\s*", ")"),
    (rf"({_MARK})(?:\.(?=\s|$|[A-Z][a-z]|[\u3400-\u9fff])|．)\s*", "."),
    (rf"({_MARK})、\s*", "、"),
    (r"([①-⑳])\s*", "○"),
    (rf"([１-９][０-９]?|{CHINESE}|[{_KANA}]) (?=[\u3040-\u9fff「])", ""),
)
_ITEM = re.compile("|".join(pattern for pattern, _ in _FORMS))


def item_of(text: str) -> Item | None:
    found = _ITEM.match(text)
    if not found or not found.lastindex:
        return None
    number = unicodedata.normalize("NFKC", re.sub(r"\.?[°º]| ", "", found[found.lastindex]))
    shape, rest = _FORMS[found.lastindex - 1][1], text[found.end() :]
    if shape == "." and "." in number:
        return Item(number, shape, {"decimal": tuple(map(_place, number.split(".")))}, rest)
    if shape == "." and words.MONTH.match(rest):
        return None
    readings = _readings(number)
    return Item(number, shape, readings, rest) if readings else None


def _place(part: str) -> int:
    return ordinal_of(part)[0] if part[0].isdecimal() else ord(part) - ord("A") + 1


def _inserted(number: str, joint: str, count: str) -> Ordinal:
    """Chinese counts what is inserted from 1, and Japanese and Korean from 2."""
    return value_of(number), value_of(count) - (joint != "之")


def _readings(number: str) -> dict[str, Ordinal]:
    if "의" in number:
        return {"number": _inserted(*number.partition("의"))}
    if number[0].isdecimal():
        return {"number": ordinal_of(number)}
    if number in _LETTER_BEFORE:
        return {"letter": (*ordinal_of(_LETTER_BEFORE[number]), 1)}
    if number[-1].isdecimal() or number.lower().endswith(words.LATIN_SUFFIXES):
        return {"letter" if number[0].islower() else "upper roman": ordinal_of(number)}
    if re.fullmatch(CHINESE, number):
        return {"chinese": (value_of(number),)}
    if number in _HANGUL:
        return {"hangul": (_HANGUL.index(number) + 1,)}
    readings: dict[str, Ordinal] = {}
    case = "upper " if number.isupper() else ""
    if set(number.lower()) <= set("ivxl") and roman_value(number):
        readings[case + "roman"] = (roman_value(number),)
    places = [letters.index(c) + 1 for c in number.lower() for letters in _ALPHABETS if c in letters]
    if 0 < len(places) <= 2:
        readings[case + "letter"] = tuple(places)
    if len(places) == 2 and places[0] == places[1]:
        readings[case + "double"] = (places[0],)
    return readings


@dataclass(frozen=True, slots=True)
class Named:
    """A label with a word or a code, such as "Article 5" or "GOVERN 1.1"."""

    family: str
    name: str
    number: str
    ordinal: Ordinal
    rest: str
    is_set_off: bool
    """It stands alone or punctuation follows it, which a cross-reference in a sentence would not show."""


_SPELT = rf"(?i:{any_of(words.SPELT_NUMBERS)})"
_NUMBER = (
    rf"(?:[LRD]\.? ?)?\d{{1,5}}(?:[.:-]\d{{1,4}}){{0,4}}(?:{SUFFIX}|(?:\.?[º°])?-[A-Z](?=\.| [A-Z]|$))?"
    r"|[IVXLC]{1,8}[a-z]?|[A-Z]"
)
_TAIL = r"(?:\.?[º°ª]|\.o\b)?(?P<gap>\s*[.:：]?\s*[-–—]+\s+|\s*[.:：]?[–—]|\s*[.:：](?:\s+|$)|\s+|$)"
_WORD_FIRST = re.compile(
    rf"(?P<word>[^\W\d_][\w-]{{1,15}}\.?|§)\s*(?:(?<=[\s.§])|(?=\d))(?P<number>{_SPELT}|{_NUMBER}){_TAIL}"
)
_NUMBER_FIRST = re.compile(
    rf"(?P<number>\d{{1,4}}(?:[a-z]| [a-z](?= §))?|[IVXLC]{{1,8}}|{_SPELT})"
    rf"\.? ?(?P<word>[^\W\d_]{{3,14}}|§){_TAIL}"
)
_DISPOSITION = re.compile(
    rf"(?P<name>(?i:disposición (?:adicional|transitoria|derogatoria|final))(?: (?P<number>\w+))?){_TAIL}"
)
_CODIFIED = re.compile(
    r"(?!(?:19|20)\d\d\.\s|\d+-\d+-(?:19|20)\d\d\.)"
    r"(?P<number>\d{4,5}(?:\.\d{1,3}){0,2}|\d{1,3}(?:-\d{1,4}(?:\.\d)?){2})\.(?:\s+(?=[A-Z(“\"])|$)"
)
_EASTERN = re.compile(
    rf"(?P<prefix>[第제])\s*(?P<number>{CHINESE}|\d{{1,4}}(?:-\d{{1,2}})?)\s*"
    rf"(?P<word>{any_of(words.EASTERN_FAMILIES)})"
    rf"(?P<suffix>[之の의](?:{CHINESE}|\d{{1,3}})| ?의 ?\d{{1,3}}(?=[\s(（【]|$))?(?P<gap>[\s:：]*)"
)
_EASTERN_REFERENCE = re.compile(r"第|规定|規定|[所的和至、中之及又\u3040-\u309f\uac00-\ud7af]")
_EASTERN_ANNEX = re.compile(
    rf"(?P<name>(?:附 ?[件录錄則]|부 ?칙) ?(?P<number>\d{{1,2}}|{CHINESE}|[A-Z])?)(?:[\s:：]+|$)"
)
_CODE = re.compile(
    r"(?P<name>(?:[A-Z]{2,12}(?:\.[A-Z]{2})?[ -]|[A-Z]{1,4}-?)(?P<number>\d{1,3}(?:[.-]\d{1,3}){0,3}))"
    r"(?::20\d\d)?(?P<gap>\s*:\s*|\.?\s+[-–—]\s+|\.?\s+|$)"
)


def named_of(text: str) -> Named | None:
    if text[:1].islower():
        return None
    return _with_word(text) or _eastern(text) or _codified(text) or _disposition(text) or code_of(text)


def code_of(text: str) -> Named | None:
    """A label that a framework coins for itself, such as "GOVERN 1.1", "AC-2" or "R1"."""
    found = _CODE.match(text)
    return _named(found, "code", found["name"], found["number"]) if found else None


def code_word(name: str, number: str) -> str:
    return name.removesuffix(number).rstrip(" -")


def _named(found: re.Match[str], family: str, name: str, number: str) -> Named:
    rest = found.string[found.end() :]
    number = str(words.SPELT_NUMBERS.get(number.lower(), number))
    return Named(family, name, number, ordinal_of(number), rest, bool(found["gap"].strip()) or not rest)


def _with_word(text: str) -> Named | None:
    if found := _WORD_FIRST.match(text):
        word, number = found["word"].rstrip(".").lower(), found["number"]
        if word in words.FAMILY_OF_WORD:
            shown = words.ABBREVIATIONS.get(word, found["word"].capitalize())
            is_shouted = number.isupper() and number.lower() in words.SPELT_NUMBERS
            name = f"{shown} {number.lower() if is_shouted else number}"
            return _named(found, words.FAMILY_OF_WORD[word], name, number)
    found = _NUMBER_FIRST.match(text)
    if found and (word := found["word"].lower()) in words.NUMBER_FIRST:
        shown = found["word"] if found["word"].istitle() else word
        return _named(found, words.FAMILY_OF_WORD[word], text[: found.start("word")] + shown, found["number"])
    if len(text) < 16 and words.FAMILY_OF_WORD.get(text.lower()) == "annex":
        return Named("annex", text.capitalize(), "", (1,), "", True)
    return None


def _eastern(text: str) -> Named | None:
    if found := _EASTERN_ANNEX.match(text):
        number, name = found["number"] or "", found["name"].replace(" ", "")
        return Named("annex", name, number, ordinal_of(number or "1"), text[found.end() :], True)
    if not (found := _EASTERN.match(text)):
        return None
    rest, suffix = text[found.end() :], (found["suffix"] or "").replace(" ", "")
    if not found["gap"] and _EASTERN_REFERENCE.match(rest):
        return None
    ordinal = _inserted(found["number"], suffix[0], suffix[1:]) if suffix else ordinal_of(found["number"])
    name = f"{found['prefix']}{found['number']}{found['word']}{suffix}"
    is_set_off = bool(found["gap"]) or not rest or rest[0] in "(【"
    family = words.EASTERN_FAMILIES[found["word"]]
    return Named(family, name, found["number"] + suffix, ordinal, rest, is_set_off)


def _codified(text: str) -> Named | None:
    """A state bill prints a section of its code with the number alone: "22602." or "6-1-1701."."""
    if not (found := _CODIFIED.match(text)):
        return None
    number = found["number"]
    return Named("sign", f"§ {number}", number, ordinal_of(number), text[found.end() :], True)


def _disposition(text: str) -> Named | None:
    found = _DISPOSITION.match(text)
    if not found:
        return None
    return _named(found, "disposition", found["name"].capitalize(), found["number"] or "1")


Label = Named | Item


def label_of(text: str) -> Label | None:
    return named_of(text) or item_of(text)


def is_bare_label(text: str) -> bool:
    label = label_of(text)
    return label is not None and not label.rest
