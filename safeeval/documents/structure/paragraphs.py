"""Joins wrapped lines into paragraphs, and undoes their hyphenation."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace

from safeeval.documents.blocks import BULLET, Block
from safeeval.documents.structure import vocabulary as words
from safeeval.documents.structure.labels import Item, Label, Named, code_of, item_of, label_of
from safeeval.documents.structure.numerals import Ordinal, follows
from safeeval.documents.structure.repairs import mend_roman_labels
from safeeval.documents.structure.titles import is_bracketed, is_closed, is_title_like

PUNCTUATION = (";", ".", ",")
_CITING_WORDS = frozenset(words.INFLECTED_FAMILIES) | words.SUBDIVISION_WORDS
_ABBREVIATED = re.compile(r"\b(?:arts?|sec|para|abs|nr|lit|ust|pkt|stk|odst?)\.$", re.IGNORECASE)
_HYPHENATED = re.compile(r"[^\W\d_]-$")
_BARE_NUMBER = re.compile(r"\d{1,3}[A-Z]{0,2} [A-Z(]")
_CHINESE_CITING = re.compile(
    r"(?:[按依参遵]照|[根依]据|符合|满足|遵[守循]|违反|(?<!意)见|按|本(?:法|办法|规定|条例)|[和及与或至、])$"
)
_CHINESE_SEQUEL = re.compile(r"的|中(?:的|规定|所)|规定的|所[述列规]|[、，。）]|[和及至或] ?[\d第]")
_LONGEST_CHINESE_TITLE = 15
_LONGEST_POINT = 25
SOFT_HYPHEN = "\u00ad"
_INVISIBLE = re.compile(
    "\x1b\\[[\\d;]*m|"
    "[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff]|\u00ad(?!$)"
)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_BULLET = re.compile(r"(?:[•◦▪■●○‣∙·\uf0a7\uf0b7\uf0d8\uf02d]\s*|[-*+‒–—](?:\s+|$)|o (?=[A-Z]{2}[-.]))")
# Consolidated acts of the Union show with these which amendment a passage came from.
_EDITORS_MARK = re.compile(r"[▼►] ?(?:B|[MAC]\d{1,3})\b(?: ?—{3,})?| ?◄ ?(?=[.,;:])|◄")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_LAST_WORD = re.compile(r"[^\W\d_]+$")
_CJK = re.compile("[\u3000-\u9fff\uff00-\uffef]")


def grouped(lines: list[Block]) -> list[list[Block]]:
    """The lines of each paragraph."""
    return _Grouping(lines).groups()


class _Grouping:
    def __init__(self, lines: list[Block]) -> None:
        self._lines = lines
        self._labels = [None if line.verbatim else label_of(line.text) for line in lines]
        self._start = 0
        self._latest: dict[str, Item] = {}
        self._latest_named: dict[str, Ordinal] = {}

    def groups(self) -> list[list[Block]]:
        groups: list[list[Block]] = []
        for index, (line, label) in enumerate(zip(self._lines, self._labels, strict=True)):
            if groups and self._continues(index):
                groups[-1].append(line)
                continue
            groups.append([line])
            self._start = index
            if isinstance(label, Item):
                self._latest |= dict.fromkeys(label.readings, label)
            elif label:
                self._latest_named[label.family] = label.ordinal
        return groups

    def _continues(self, index: int) -> bool:
        last, line, label = self._lines[index - 1], self._lines[index], self._labels[index]
        if last.text == BULLET or (line.text in PUNCTUATION and not line.verbatim):
            return True
        if line.verbatim or last.verbatim:
            return False
        if label and not line.level and not last.level and self._is_awaited_reference(index, label):
            return True
        if not line.wrapped:
            return not label and _is_cut_off(last.text, line.text)
        if line.text.startswith(BULLET):
            is_listed = self._lines[self._start].text.startswith(BULLET)
            return not (is_closed(last.text) or is_listed or is_title_like(last.text))
        return self._is_only_cited(index, label) if label else self._continues_as_text(index)

    def _is_awaited_reference(self, index: int, label: Label) -> bool:
        """The sentence before cannot end where its line does, however short that line is."""
        last, title = self._lines[index - 1].text, self._title(index)
        if is_closed(last) or title == "" or self._is_under_a_number() or self._lines[index].prominence:
            return False
        if _CJK.match(last[-1]):
            is_sentence = "，" in last or len(last) > _LONGEST_CHINESE_TITLE
            is_cited = isinstance(label, Named) or "decimal" in label.readings
            if is_cited and (
                _CHINESE_SEQUEL.match(label.rest) or (is_sentence and _CHINESE_CITING.search(last))
            ):
                return True
        else:
            is_sentence = not is_title_like(title or "", 8) or bool(words.DUTY.search(last))
            if is_sentence and _awaits(last, label):
                return True
        # The clause that it names comes next.
        after = next((each for each in self._labels[index + 1 : index + _LONGEST_POINT] if each), None)
        is_numbered = isinstance(label, Named) or "decimal" in label.readings
        is_prose = is_sentence and is_numbered and not is_title_like(label.rest, 8) and bool(label.rest)
        return is_prose and type(after) is type(label) and after is not None and after.number == label.number

    def _is_only_cited(self, index: int, label: Label) -> bool:
        """The label is a cross-reference that happens to begin a line."""
        last, line, title = self._lines[index - 1].text, self._lines[index].text, self._title(index)
        if title == "" or (self._is_under_a_number() and self._opens_a_list(index)):
            return False
        if _ABBREVIATED.search(last[-8:]):
            return True
        if last[-24:].split()[-1].lower() in _CITING_WORDS:
            return not (_is_short_title(title) and (label.rest[:1].isupper() or last.isupper()))
        if is_closed(last) or self._is_next(label):
            return False
        is_after_title = _is_short_title(title, 14) or is_bracketed(title or "")
        if isinstance(label, Item):
            is_first = any(ordinal[-1] == 1 for ordinal in label.readings.values())
            return not (is_first and (is_after_title or self._opens_a_list(index)))
        if label.family == "code" and line.startswith(f"{label.name}: "):
            return False
        if is_after_title:
            return not (label.is_set_off or is_title_like(label.rest, 8))
        is_next = follows(self._latest_named.get(label.family, (0,)), label.ordinal)
        is_alone = is_next and not label.rest and line[-1].isalnum() and index + 1 < len(self._lines)
        return not (is_alone and self._lines[index + 1].text[0].isupper())

    def _continues_as_text(self, index: int) -> bool:
        line, title = self._lines[index], self._title(index)
        if line.text[0].islower():
            return True
        if self._stands_alone(index):
            return False
        # Markdown and text have no other sign of where "Article 5" and its title end.
        if isinstance(self._labels[self._start], Named) and title is not None:
            return not (title == "" or (line.unstyled and _is_short_title(title)))
        starts_anew = line.text[0].isupper() or _BARE_NUMBER.match(line.text)
        is_chinese = _CJK.match(line.text) and "，" not in (title or "")
        return not (line.unstyled and (starts_anew or is_chinese) and _is_short_title(title))

    def _stands_alone(self, index: int) -> bool:
        """It is a title, a section with a bare number, or a formula around the articles of an act."""
        last, line = self._lines[index - 1].text, self._lines[index].text
        after = self._labels[index + 1] if index + 1 < len(self._labels) else None
        is_before_a_clause = after and (isinstance(after, Named) or self._is_next(after))
        if is_before_a_clause and line.isupper() and line.endswith(":") and not last.isupper():
            return True
        if not is_closed(last):
            return False
        if words.SIGNING.match(line) or (_BARE_NUMBER.match(line) and last.endswith(".")):
            return not words.MONTH.match(line.partition(" ")[2])
        if not after or not is_before_a_clause or after.rest[:1].islower():
            return False
        return is_bracketed(line) or (
            _is_short_title(line, 4) and line.split()[-1].lower() not in _CITING_WORDS
        )

    def _title(self, index: int) -> str | None:
        """The words of the paragraph so far, after its label, if they are all on one line."""
        if index != self._start + 1:
            return None
        opening = self._labels[self._start]
        return opening.rest if opening else self._lines[self._start].text

    def _is_under_a_number(self) -> bool:
        """The paragraph so far is the title under "Article 5"."""
        above = self._labels[self._start - 1] if self._start else None
        is_bare = isinstance(above, Named) and not above.rest
        return (
            is_bare and not self._labels[self._start] and not words.DUTY.search(self._lines[self._start].text)
        )

    def _is_next(self, label: Label) -> bool:
        return isinstance(label, Item) and any(_succeeds(self._latest.get(s), label) for s in label.readings)

    def _opens_a_list(self, index: int) -> bool:
        """It is the first point, and the second begins a line as a point would."""
        label = self._labels[index]
        if not isinstance(label, Item) or (1,) not in label.readings.values():
            return False
        for ahead in range(index + 1, min(index + _LONGEST_POINT, len(self._lines))):
            after, before = self._labels[ahead], self._lines[ahead - 1].text
            if (
                isinstance(after, Item)
                and after.shape == label.shape
                and after.readings.keys() & label.readings.keys()
            ):
                is_ended = is_closed(before) or before[-1] == "," or before.split()[-1] in words.AND_WORDS
                is_new = not self._is_next(after) or self._is_under_a_number()
                return _succeeds(label, after) and is_new and (is_ended or not self._lines[ahead].wrapped)
        return False


def _awaits(last: str, label: Label) -> bool:
    *earlier, word = last[-40:].lower().split()
    if isinstance(label, Item) and "decimal" not in label.readings:
        if label.shape == "." and "number" in label.readings and word in _CITING_WORDS:
            return not words.THIS_WORDS.intersection(earlier[-1:])
        return word in words.SUBDIVISION_WORDS and label.rest.lower().startswith(
            ("of ", "and ", "or ", "to ")
        )
    is_in_a_range = word in ("and", "or", "through") and bool(earlier) and earlier[-1][-1:].isdigit()
    is_bare_number = isinstance(label, Item) or not label.name[0].isalpha()
    return word in words.PREPOSITIONS or (is_bare_number and (word in _CITING_WORDS or is_in_a_range))


def _is_cut_off(last: str, line: str) -> bool:
    """No paragraph ends in half a word, or just before the number that it awaits."""
    if line[0].isdigit() or line[0] == "§":
        is_sentence = len(last.split()) > 3 and last.split()[-1].lower() in words.PREPOSITIONS | _CITING_WORDS
        return is_sentence or bool(_ABBREVIATED.search(last[-8:]))
    return line[0].islower() and bool(_HYPHENATED.search(last[-3:]))


def _succeeds(before: Item | None, after: Item) -> bool:
    if not before or before.shape != after.shape:
        return False
    return any(
        follows(before.readings[s], after.readings[s]) for s in before.readings.keys() & after.readings
    )


def _is_short_title(text: str | None, most_words: int = 6) -> bool:
    if not text or not is_title_like(text, most_words):
        return False
    last = text.split()[-1]
    return not (last.islower() and len(last) <= 4 and last not in ("use", "uses", "data", "risk", "law"))


def paragraphs(lines: list[Block]) -> list[Block]:
    lines = [line for line in map(_tidy, lines) if line.text]
    mend_roman_labels(lines)
    spellings = _spellings(lines)
    return [_joined(group, spellings) for group in grouped(lines)]


def gap_between(before: str, after: str) -> str:
    return "" if _CJK.match(before[-1:]) or _CJK.match(after[:1]) else " "


def tidied(text: str) -> str:
    """Without what is invisible or only typesetting."""
    if not text.isascii() or not text.isprintable():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
        if "▼" in text or "►" in text or "◄" in text:
            text = _EDITORS_MARK.sub("", text)
        text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return " ".join(text.split())


def _tidy(line: Block) -> Block:
    text = tidied(line.text)
    if not line.verbatim and (bullet := _BULLET.match(text)):
        rest = text[bullet.end() :]
        # Authors put "(a)" in a bullet to get a list where their format has no letters.
        is_lettered = item_of(rest) and not rest[0].isdigit()
        is_coded = (code := code_of(rest)) and code.is_set_off and " " not in code.name
        text = rest if is_lettered or is_coded else BULLET + rest
    line.text = text
    return line


def _spellings(lines: list[Block]) -> Counter[str]:
    if not any(line.text.endswith(("-", SOFT_HYPHEN)) for line in lines):
        return Counter()
    return Counter(_WORD.findall(" ".join(line.text for line in lines).lower()))


def _joined(group: list[Block], spellings: Counter[str]) -> Block:
    parts = [group[0].text]
    for line in group[1:]:
        before = parts[-1]
        head = _LAST_WORD.search(before[-40:-1]) if before.endswith(("-", SOFT_HYPHEN)) else None
        tail = _WORD.match(line.text)
        if head and tail:
            parts[-1] = before[:-1] + _hyphen(head[0], before[-1], tail[0], spellings)
        elif before != BULLET and line.text not in PUNCTUATION and not re.search(r"\w[-/]$", before[-2:]):
            parts.append(gap_between(before, line.text))
        parts.append(line.text)
    text = "".join(parts).replace(SOFT_HYPHEN, "")
    return replace(group[0], text=text, prominence=min(line.prominence for line in group))


def _hyphen(head: str, mark: str, tail: str, spellings: Counter[str]) -> str:
    """What a hyphen at the end of a line stands for, judged by how the document spells the word elsewhere."""
    if mark == SOFT_HYPHEN:
        return ""
    if tail in ("and", "or", "und", "oder"):
        return "- "
    closed, hyphenated = spellings[f"{head}{tail}".lower()], spellings[f"{head}-{tail}".lower()]
    if closed or hyphenated:
        return "-" if hyphenated >= closed else ""
    are_words = (
        len(head) > 3 and spellings[head.lower()] > 1 and spellings[tail.lower()] > 1 and len(tail) > 3
    )
    return (
        "-"
        if are_words or (tail[0].isupper() != head[-1].isupper()) or head.lower() in ("non", "self")
        else ""
    )
