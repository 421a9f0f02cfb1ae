"""The terms that a document defines, and where they are used."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from safeeval.documents.blocks import BULLET
from safeeval.documents.structure.tree import Node
from safeeval.documents.structure.vocabulary import DEFINITIONS, MEANS, QUOTING

_QUOTED = r"[‘“\"«„‚»'「] ?(?P<term>[^\n]{1,90}?) ?[’”\"»“‘«'」](?!\w)"
_PREFACE = (
    r"(?:(?:In|For the purposes? of|As used in) th[^,]{1,40}, )?(?:(?:[Tt]he (?:term|expression)|An?) )?"
)
_ANYWHERE = (
    re.compile(rf"{_PREFACE}{_QUOTED}[^.;:]{{0,80}}? {MEANS}"),
    re.compile(r"(?:[^，。]{0,12}所称)?“?(?P<term>[^，。：；“”]{2,30})”?，?是指"),
    re.compile(r"(?P<term>[A-Z][\w-]*(?: [\w-]+){0,3}) (?:means|shall mean) (?!that\b|of\b)"),
)
_IN_GLOSSARY = (
    re.compile(_PREFACE + _QUOTED),
    re.compile(rf"(?P<term>\w[^:：.;|]{{0,50}}?)(?: \([^)]{{1,30}}\))?(?:(?:[:：]| [-–—|]) ?\S| {MEANS})"),
)
_NO_TERMS = frozenset({"example", "note", "term", "this", "that", "it", "which"})
_WORD = re.compile(r"[^\W_]+")
_CHINESE = re.compile("[\u3400-\u9fff]")
_KEY_LETTERS = 3


@dataclass(frozen=True, slots=True, eq=False)
class Defined:
    """A definition, with the clauses that hold it."""

    term: str
    node: Node
    paragraphs: tuple[str, ...]
    points: tuple[Node, ...]


def is_glossary(node: Node) -> bool:
    return any(DEFINITIONS.search(above.heading) for above in node.lineage() if len(above.heading) < 60)


def definitions_in(node: Node) -> Iterator[Defined]:
    if node.kind == "recital" or any(QUOTING.search(text[-120:]) for text in node.paragraphs[:1]):
        return
    in_glossary = is_glossary(node)
    patterns = _ANYWHERE + _IN_GLOSSARY if in_glossary else _ANYWHERE
    starts = [(i, term) for i, text in enumerate(node.paragraphs) if (term := _term(text, patterns))]
    is_entry = in_glossary and node.heading and not DEFINITIONS.search(node.heading) and node.paragraphs
    if is_entry and not starts and node.parent and DEFINITIONS.fullmatch(node.parent.heading):
        starts = [(0, node.heading)]
    ends = [index for index, _ in starts[1:]] + [len(node.paragraphs)]
    for (start, term), end in zip(starts, ends, strict=False):
        if not in_glossary:
            end = next((i for i in range(start + 1, end) if not node.paragraphs[i].startswith(BULLET)), end)
        children = [
            child for child in node.children if start < child.position <= end and child.form == "item"
        ]
        points = tuple(point for child in children for point in (child, *child.walk()))
        yield Defined(term, node, tuple(node.paragraphs[start:end]), points)


def _term(text: str, patterns: Iterable[re.Pattern[str]]) -> str:
    for pattern in patterns:
        if found := pattern.match(text.removeprefix(BULLET)):
            term = found["term"].strip(" ,")
            return term if term.lower() not in _NO_TERMS and len(term.split()) <= 9 else ""
    return ""


class Glossary:
    """Finds defined terms in a text, in the plural or inflected, the longest term first."""

    def __init__(self, terms: Iterable[str], language: str) -> None:
        self._longest_ending = {"en": 0, "": 0, "hu": 6, "fi": 6, "pl": 4, "cs": 4}.get(language, 3)
        self._by_start: dict[str, list[tuple[list[str], str]]] = defaultdict(list)
        self._matches: dict[str, list[tuple[list[str], str]]] = {}
        chinese = []
        for term in sorted(set(terms), key=lambda term: (-len(term), term)):
            if _CHINESE.search(term):
                chinese.append(re.escape(term))
            elif words := _WORD.findall(term.casefold()):
                self._by_start[words[0][:_KEY_LETTERS]].append((words, term))
        self._chinese = re.compile("|".join(chinese)) if chinese else None

    def used_in(self, text: str) -> list[str]:
        used: list[str] = self._chinese.findall(text) if self._chinese else []
        words = _WORD.findall(text.casefold()) if self._by_start else []
        resume = 0
        for index, word in enumerate(words):
            candidates = self._matches.get(word)
            if candidates is None:
                candidates = self._matches[word] = self._starting_with(word)
            if not candidates or index < resume:
                continue
            for parts, term in candidates:
                found = words[index : index + len(parts)]
                if len(found) == len(parts) and all(map(self._is_form_of, found, parts)):
                    used.append(term)
                    resume = index + len(parts)
                    break
        return list(dict.fromkeys(used))

    def _starting_with(self, word: str) -> list[tuple[list[str], str]]:
        keys = dict.fromkeys((word[:_KEY_LETTERS], word[: _KEY_LETTERS - 1]))
        return [e for key in keys for e in self._by_start.get(key, ()) if self._is_form_of(word, e[0][0])]

    def _is_form_of(self, word: str, base: str) -> bool:
        if word in (base, base + "s", base + "es", base[:-1] + "ies") or word + "s" == base:
            return True
        if not self._longest_ending or len(base) < 4:
            return False
        stem = base[:-2] if len(base) > 7 else base.rstrip("aeiouyáéó")
        return word.startswith(stem) and len(word) <= len(base) + self._longest_ending
