"""Finds cross-references, such as "Article 5(1), point (a)", and the clauses that they point to."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from safeeval.documents.structure import vocabulary as words
from safeeval.documents.structure.numerals import CHINESE, Ordinal, ordinal_of
from safeeval.documents.structure.tree import Node
from safeeval.documents.structure.vocabulary import AMENDING, SPELT_NUMBERS, any_of

_RANKS = {
    "annex": 0,
    "book": 0,
    "part": 1,
    "title": 2,
    "subtitle": 3,
    "chapter": 4,
    "subchapter": 5,
    "section": 6,
}
_RANKS |= {"article": 7, "sign": 7, "rule": 7, "paragraph": 8, "point": 9}
_FAMILIES = (
    dict.fromkeys(words.PARAGRAPH_WORDS, "paragraph")
    | dict.fromkeys(words.POINT_WORDS, "point")
    | words.INFLECTED_FAMILIES
)
_BRACKETS = r"(?: ?\(\w{1,5}\))"
_DIGITS = r"\d{1,5}(?:\.\d{1,4})*(?:-\d{1,3}-\d{1,4}|-\d{3,4})?"
_HEAD = (
    rf"(?:1er|premier)\b|{_DIGITS}(?:[A-Za-z]|[ -]{any_of(words.LATIN_SUFFIXES)})?(?![^\Wº])\)?"
    r"|[IVXL]{1,7}\b|[a-z]{1,4}\)|[A-Zb-z]\b"
)
_PATH = re.compile(rf"(?:{_HEAD}|\(\w{{1,5}}\)){_BRACKETS}*")
_LETTER_PATH = re.compile(rf"{_PATH.pattern}|(?:a|[ivx]{{2,4}})\b")
_WORD = re.compile(
    r"(§§?|(?<!\w)[^\W\d_]{2,14}+)\.? ?(?<=[ .§])(?=[\d(IVXL]|[A-Za-z]\b|[a-z]{2,4}\)|[ivx]{2,4}\b|premier)"
)
_NUMBER_FIRST = re.compile(
    r"(?<![\w(])(\d{1,4}\.|[IVXL]{1,7}\.|\(\d{1,3}\)|[a-z]{1,3}\)) "
    r"(cikk|melléklet|fejezet|szakasz|bekezdés|(?:al)?pont|§)\w*"
)
_HUNGARIAN = re.compile("cikk|melléklet|fejezet|szakasz|bekezdés|pont|§")
_NEXT = re.compile(rf",? (?:{any_of(words.AND_WORDS | words.TO_WORDS)}|tot en met) |, | ?[-–] ?")
_ASIDE = rf"(?:,? (?:\w+ )?(?:\w+ )?{any_of(words.UNNUMBERED_WORDS)}(?: \w+)?)?"
_DOWN = re.compile(rf"{_ASIDE},? ", re.IGNORECASE)
_OF = rf",? {any_of(words.OF_WORDS)}[ ’'](?:{any_of(words.THE_WORDS)}[ ’'])?"
_UP = re.compile(rf"(?: of{_ASIDE})?{_OF}", re.IGNORECASE)
_ACT = rf"(?i:{any_of(words.ACT_WORDS)})\b"
_OTHER_ACT = re.compile(
    rf"{_ASIDE}(?:(?:{_OF}|,? )(?:(?:that|said|such) )?{_ACT}(?! {any_of(words.THIS_WORDS)})"
    rf"|{_OF}(?!(?i:{any_of(words.THIS_WORDS)}) )"
    r"(?:[A-Z][\w-]* ){1,8}(?:Act|Code|Regulation|Directive|Decision|Treaty)\b"
    rf"|(?:{_OF}| )(?!AI\b|KI\b|IA\b)[A-Z][A-Za-z]*[A-Z]\b(?!-)| of title \d| thereof)"
)
_ACT_BEFORE = re.compile(r"(?:U\.?S\.?C\.?|C\.?F\.?R\.?|(?:EU|EK|\d\)?) (?:rendelet|irányelv)\w*|》) ?$")
_KOREAN_REFERENCE = re.compile(r"(?<!」 )제(\d+)(조)(?!의\d)(?:제(\d+)항)?")
_CHINESE_REFERENCE = re.compile(
    rf"第({CHINESE}|\d+)([条條章])(?:第{CHINESE}款)?(?:第[（(]?({CHINESE})[）)]?项)?"
)
_PART = re.compile(r"[\w.-]+(?: \w{3,})?")
_BLANK = "\ufffc"
_BY_NAME = re.compile(r"#[\w-]+|\b(?:[A-Z]{2,12}(?:\.[A-Z]{2})?[ -]|[A-Z]{1,4}-?)\d+(?:\.\d+)*")
_BARE_REFERENCE = re.compile(
    r"(?:\b(?:[Ss]ee|in|under|per) )((?:\d+|[A-Z])(?:\.\d+)+)(?= (?:above|below)|[,;)]|\.?$|\. )"
)
_INTERCHANGEABLE = {"section": ("section", "sign"), "sign": ("sign", "section")}
Link = tuple[int, int, Node]
_Name = tuple[str, Ordinal, int]


@dataclass(frozen=True, slots=True)
class Number:
    """One number in a cross-reference, such as "5(1)", and its place in the text."""

    start: int
    end: int
    path: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Step:
    """A word and the numbers that it takes: "Articles 5(1) and 6"."""

    family: str
    numbers: tuple[Number, ...]
    start: int
    end: int


def mentions_in(text: str) -> Iterator[list[Step]]:
    """Each mention of a part of this document, as steps from the largest part to the smallest."""
    chains: list[list[Step]] = []
    for step in sorted(_steps(text), key=lambda step: step.start):
        if chains and step.start < chains[-1][-1].end:
            continue
        if chains and _extends(chains[-1], step, text):
            chains[-1].append(step)
        else:
            chains.append([step])
    kept: list[list[Step]] = []
    outside_from = -1
    for chain in reversed(chains):
        start, end = chain[0].start, chain[-1].end
        # In "Article 6 and Article 9 of Regulation 2016/679" both belong to the other act.
        is_listed = 0 < outside_from - end < 12 and _NEXT.fullmatch(text, end, outside_from)
        if is_listed or _OTHER_ACT.match(text, end) or _ACT_BEFORE.search(text[max(0, start - 30) : start]):
            outside_from = start
        else:
            kept.append(sorted(chain, key=lambda step: _RANKS[step.family]))
    yield from reversed(kept)


def _extends(chain: list[Step], step: Step, text: str) -> bool:
    last = chain[-1]
    if step.start - last.end > 50:
        return False
    if step.family == last.family == "point":
        return len(last.numbers) == 1 and text[last.end : step.start] == " "
    if any(other.family == step.family for other in chain):
        return False
    joint = _DOWN if _RANKS[step.family] > _RANKS[last.family] else _UP
    return bool(joint.fullmatch(text, last.end, step.start))


def _steps(text: str) -> Iterator[Step]:
    for found in _WORD.finditer(text):
        family = _FAMILIES.get(found[1].lower())
        if family and (numbers := _numbers(text, found.end(), found[1].lower())):
            yield Step(family, numbers, found.start(), numbers[-1].end)
    if not text.isascii():
        for found in _NUMBER_FIRST.finditer(text) if _HUNGARIAN.search(text) else ():
            number = Number(found.start(1), found.end(1), (found[1].strip("()."),))
            yield Step(_FAMILIES[found[2].removeprefix("al")], (number,), found.start(), found.end())
        for found in (*_CHINESE_REFERENCE.finditer(text), *_KOREAN_REFERENCE.finditer(text)):
            path = tuple(filter(None, (found[1], found[3])))
            numbers = tuple(Number(found.start(g), found.end(g), path) for g in (1, 3) if found[g])
            yield Step("chapter" if found[2] == "章" else "article", numbers, found.start(), found.end())


def _numbers(text: str, position: int, word: str) -> tuple[Number, ...]:
    pattern = _LETTER_PATH if word.startswith(("buchst", "lit", "ziffer")) else _PATH
    numbers: list[Number] = []
    while found := pattern.match(text, position):
        path = tuple(part.replace(" ", "") for part in _PART.findall(found[0]))
        if numbers:
            before = numbers[-1].path
            if found[0].startswith("(") and len(before) > len(path):
                path = before[: -len(path)] + path
            elif before[0][0].isdigit() != path[0][0].isdigit():
                break
        # The bracket in "(see Article 5)" is not the reference's.
        is_foreign = found[0].endswith(")") and "(" not in found[0]
        numbers.append(
            Number(found.start(), found.end() - is_foreign, path)
            if found[0][0].isdigit()
            else Number(found.start(), found.end(), path)
        )
        if not (joint := _NEXT.match(text, found.end())):
            break
        position = joint.end()
    return tuple(numbers)


class Resolver:
    """Finds the clauses that the cross-references in a text point to."""

    def __init__(self, root: Node) -> None:
        self._named: dict[_Name, list[Node]] = defaultdict(list)
        self._numbered: dict[str, list[Node]] = defaultdict(list)
        self._by_name: dict[str, Node] = {}
        self._amending: dict[Node, bool] = {}
        self._children: dict[tuple[Node, str], Node] = {}
        for node in root.walk():
            if node.anchor or node.form == "code":
                self._by_name[node.citation] = node
            elif node.form in ("annex", "division", "unit"):
                self._named[_name(node.family, node.number)].append(node)
            elif node.form in ("item", "loose") and node.number and node.parent:
                self._index_item(node, node.parent)

    def _index_item(self, node: Node, parent: Node) -> None:
        self._children.setdefault((parent, node.number), node)
        is_outermost = parent.form not in ("item", "unit")
        if node.family == "decimal" or is_outermost:
            for above in parent.lineage():
                if above.form != "root":
                    self._children.setdefault((above, node.number), node)
            if node.kind == "provision":
                self._numbered[node.number].append(node)

    def resolve(self, text: str, at: Node) -> tuple[str, list[Node]]:
        """The text with the numbers of its references blanked, and the clause that each one points to."""
        if self._amends(at):
            return text, []
        pieces, targets, position = [], [], 0
        for start, end, target in sorted(self._links(text, at), key=lambda link: link[0]):
            if start >= position:
                pieces += [text[position:start], _BLANK]
                targets.append(target)
                position = end
        return "".join(pieces) + text[position:], targets

    def _amends(self, node: Node | None) -> bool:
        """The numbers in an amendment are those of the act that it amends."""
        if node and node not in self._amending:
            introduces = any(text.endswith(":") and AMENDING.search(text[-120:]) for text in node.paragraphs)
            self._amending[node] = introduces or self._amends(node.parent)
        return node is not None and self._amending[node]

    def _links(self, text: str, at: Node) -> Iterator[Link]:
        for chain in mentions_in(text):
            yield from self._follow(chain, at)
        for found in _BY_NAME.finditer(text) if self._by_name else ():
            if found[0] in self._by_name:
                yield found.start(), found.end(), self._by_name[found[0]]
        for found in _BARE_REFERENCE.finditer(text) if self._numbered else ():
            if found[1] in self._numbered:
                yield found.start(1), found.end(1), self._numbered[found[1]][0]

    def _follow(self, chain: list[Step], at: Node) -> Iterator[Link]:
        links: list[Link] = []
        way = 0
        holder: Node | None = None
        for step in chain:
            found = [(n, self._find(step.family, n.path, holder, at)) for n in step.numbers]
            resolved = [(number.start, number.end, node) for number, node in found if node]
            if not resolved:
                break
            # In "Article 5, point (a)" the article is only the way to the point.
            links[way:] = [(start, end, resolved[0][2]) for start, end, _ in links[way:]]
            links += resolved
            way = len(links) - 1 if len(resolved) > 1 else way
            holder = resolved[-1][2]
        yield from links

    def _find(self, family: str, path: Sequence[str], holder: Node | None, at: Node) -> Node | None:
        if family not in ("paragraph", "point"):
            return self._descend(self._part(family, path[0], holder, at), path[1:])
        if holder:
            return self._descend(holder, path)
        for above in at.lineage():
            # "Paragraph 2" is of the article, even where a nearer list has a point 2.
            is_too_near = family == "paragraph" and above.form == "item" and path[0].isdigit()
            is_too_near = is_too_near and above.family == "number" and _is_in_unit(above)
            if not is_too_near and (node := self._descend(above, path)):
                return node
            if above.form in ("unit", "annex"):
                return None
        return self._descend(_nearest(self._numbered.get(path[0], []), at), path[1:])

    def _part(self, family: str, number: str, holder: Node | None, at: Node) -> Node | None:
        for name in _INTERCHANGEABLE.get(family, (family,)):
            candidates = self._named.get(_name(name, number), [])
            if holder:
                candidates = [node for node in candidates if holder in node.lineage()]
            if candidates:
                return _nearest(candidates, at)
        if holder:
            return self._children.get((holder, number))
        whole, dot, inner = number.rpartition(".")
        if dot and (part := _nearest(self._named.get(_name(family, whole), []), at)):
            return self._descend(part, [number]) or self._descend(part, [inner])
        if "." in number or (family in ("section", "rule", "sign") and not self._has_family(family)):
            outermost = self._numbered.get(number, [])
            return outermost[0] if outermost else None
        return None

    def _has_family(self, family: str) -> bool:
        return _name(family, "1") in self._named

    def _descend(self, node: Node | None, path: Sequence[str]) -> Node | None:
        for number in path:
            node = self._children.get((node, number)) if node else None
        return node


def _name(family: str, number: str) -> _Name:
    """The count of dots tells 2.1 from 2 bis."""
    number = str(SPELT_NUMBERS.get(number.lower(), number))
    return family, ordinal_of(number), number.count(".")


def _is_in_unit(node: Node) -> bool:
    return any(above.form == "unit" for above in node.lineage())


def _nearest(candidates: list[Node], at: Node) -> Node | None:
    """The one that shares the most ancestors with the clause that cites it."""
    if len(candidates) <= 1:
        return candidates[0] if candidates else None
    above = set(at.lineage())
    return max(candidates[:200], key=lambda node: sum(other in above for other in node.lineage()))
