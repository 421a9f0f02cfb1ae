"""Turns the outline into clauses, each named by a hash of what decides its meaning."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from safeeval.documents.blocks import BULLET
from safeeval.documents.document import Clause, Definition, Role
from safeeval.documents.meaning.definitions import Defined, Glossary, definitions_in, is_glossary
from safeeval.documents.meaning.references import Resolver
from safeeval.documents.meaning.wording import normalised
from safeeval.documents.structure.labels import code_word
from safeeval.documents.structure.tree import Node
from safeeval.documents.structure.vocabulary import DEFINITIONS
from safeeval.records import fingerprint

_INTRODUCES = (":", "：", "—", "–", "-", ",")
_SENTENCE_BREAK = re.compile(r"[a-zà-ž)]{3}[.!?] [A-ZÀ-Ž]|。.")
_DUTY = re.compile(
    r"\b(?:shall|must|may not|should|never|do not|don[’']t|always|prohibited)\b|不得|应当", re.IGNORECASE
)
_LONGEST_DIMENSION = 80
_WHOLE_TARGET = 1200
"""A cited clause up to this many characters counts with its points. A longer one counts by its heading and
own words, or else one changed point of an annex would reach every clause that names the annex."""
_LONGEST_FRAME = 1500
_FRAGMENT_WORDS = 8


def _around_lists(parent: Node) -> dict[int, tuple[str, str]]:
    positions = sorted({child.position for child in parent.children})
    bounds = [0, *positions, len(parent.paragraphs)]
    around = {}
    for before, position, after in zip(bounds, positions, bounds[2:], strict=False):
        closing = parent.paragraphs[position:after]
        if position != positions[-1] and closing and closing[-1].endswith(_INTRODUCES):
            closing = closing[:-1]
        lead_in = parent.paragraphs[before:position]
        # Under a heading, earlier paragraphs are matters of their own.
        if parent.form in ("heading", "loose") or parent.level:
            lead_in = lead_in[-1:]
            closing = [text for text in closing[:1] if text[0].islower() or lead_in]
        around[position] = "\n".join(lead_in), "\n".join(closing)
    return around


def lead_ins(parent: Node) -> Iterator[tuple[Node, str, str]]:
    """Each child with the parent's words before its list and after it."""
    around = _around_lists(parent)
    for child in parent.children:
        lead_in, closing = around[child.position]
        is_point = child.form in ("item", "code") and not child.level and child.family != "decimal"
        if child.form == "code" and parent.form != "code":
            is_point = False
        if is_point or (lead_in.endswith(_INTRODUCES) and child.form != "recital"):
            yield child, lead_in, closing
        else:
            yield child, "", ""


def role_of(node: Node, defining: Collection[str], *, is_in_definition: bool, is_front_matter: bool) -> Role:
    """`defining` holds those of its paragraphs that are part of a definition."""
    if node.kind == "recital":
        return "recital"
    if not node.paragraphs:
        # "## Never give medical advice", with nothing under it, is a rule.
        return "candidate" if not node.children and _states_something(node) else "heading"
    if is_front_matter:
        return "recital"
    rest = [text for text in node.paragraphs if text not in defining]
    if is_in_definition or not rest:
        return "definition"
    is_introduction = bool(node.children) and all(_only_introduces(node, text) for text in node.paragraphs)
    if is_introduction and node.children[-1].position == len(node.paragraphs):
        return "lead_in"
    in_glossary = is_glossary(node) and any(DEFINITIONS.fullmatch(above.heading) for above in node.lineage())
    return "definition" if in_glossary and defining and not _DUTY.search(" ".join(rest)) else "candidate"


def _states_something(node: Node) -> bool:
    return bool(_DUTY.search(node.heading)) or (
        node.form in ("item", "unit") and len(node.heading.split()) > 3
    )


def _only_introduces(node: Node, text: str) -> bool:
    is_open = text.endswith(_INTRODUCES) or (text[-1].isalpha() and node.children[0].form == "item")
    return is_open and not text.startswith(BULLET) and not _SENTENCE_BREAK.search(text)


def dimension_of(node: Node) -> str:
    line = [above for above in node.lineage() if above.form != "root"]
    if node.kind == "recital":
        return "Recitals"
    # "GOVERN" names a topic, and the "R" of "R1" does not.
    codes = (above for above in line if above.family == "code" and above.name[1].isalpha())
    if code := next(codes, None):
        return code_word(code.name, code.number)
    units = [above for above in line if above.form == "unit"]
    if units and not units[-1].heading:
        holder = next((above for above in line[line.index(units[-1]) :] if above.heading), units[-1])
    elif units:
        holder = units[-1]
    else:
        sections = [above for above in line if above.form not in ("division", "loose")]
        holder = sections[-1] if sections else line[0]
        if not holder.heading:
            holder = next(
                (above for above in reversed(line) if above.heading and above.form == "division"), holder
            )
    name = holder.heading or holder.citation
    return name if len(name) <= _LONGEST_DIMENSION else name[:_LONGEST_DIMENSION].rsplit(" ", 1)[0] + "…"


@dataclass(frozen=True, slots=True)
class _Words:
    wording: str
    targets: tuple[Node, ...]
    terms: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Inherited:
    """What a clause inherits from those above it."""

    meaning: str = ""
    targets: tuple[Node, ...] = ()
    terms: tuple[str, ...] = ()
    lead_in: str = ""
    closing: str = ""


def clauses_of(root: Node, language: str) -> tuple[tuple[Clause, ...], tuple[Definition, ...]]:
    nodes = list(root.walk())
    defined = [definition for node in nodes for definition in definitions_in(node)]
    meanings = _Meanings(root, defined, language)
    inherited_by = {root: _Inherited()}
    for parent in (root, *nodes):
        for child, lead_in, closing in lead_ins(parent):
            inherited_by[child] = meanings.inherited(child, parent, inherited_by[parent], lead_in, closing)

    defining: dict[Node, set[str]] = defaultdict(set)
    for definition in defined:
        defining[definition.node].update(definition.paragraphs)
    defining_points = {point for definition in defined for point in definition.points}
    has_recitals = any(node.kind == "recital" for node in root.children)

    def clause(node: Node) -> Clause:
        own, inherited = meanings.own(node), inherited_by[node]
        return Clause(
            citation=node.citation,
            kind=node.kind,
            heading=node.heading,
            text=node.text,
            page=node.page,
            parent=node.parent.citation or None if node.parent else None,
            identity=fingerprint(meanings.meaning(own, node), inherited.meaning),
            wording=own.wording,
            number=node.number,
            role=role_of(
                node,
                defining.get(node, ()),
                is_in_definition=node in defining_points,
                is_front_matter=has_recitals and node.kind == "other",
            ),
            dimension=dimension_of(node),
            lead_in=inherited.lead_in[-_LONGEST_FRAME:],
            closing=inherited.closing[:_LONGEST_FRAME],
            terms=tuple(dict.fromkeys((*meanings.terms(own, node), *inherited.terms))),
            references=tuple(target.citation for target in own.targets),
            inherited_references=tuple(dict.fromkeys(target.citation for target in inherited.targets)),
        )

    return tuple(map(clause, nodes)), tuple(map(_definition, defined))


def _definition(defined: Defined) -> Definition:
    points = (f"({point.number}) {point.text}" for point in defined.points)
    text = "\n".join((*defined.paragraphs, *points))
    return Definition(term=defined.term, citation=defined.node.citation, text=text)


class _Meanings:
    def __init__(self, root: Node, defined: list[Defined], language: str) -> None:
        self._resolver = Resolver(root)
        self._glossary = Glossary((definition.term for definition in defined), language)
        self._words: dict[tuple[Node, str], _Words] = {}
        self._own: dict[Node, _Words] = {}
        self._contents: dict[Node, str] = {}
        self._own_terms: dict[Node, set[str]] = defaultdict(set)
        self._definitions: dict[str, list[str]] = defaultdict(list)
        for definition in defined:
            parts = [self._read("\n".join(definition.paragraphs), definition.node)]
            parts += [self.own(point) for point in definition.points]
            self._definitions[definition.term].append(fingerprint([part.wording for part in parts]))
            for node in (definition.node, *definition.points):
                self._own_terms[node].add(definition.term)

    def _read(self, text: str, at: Node) -> _Words:
        if (at, text) not in self._words:
            blanked, targets = self._resolver.resolve(text, at)
            terms = self._glossary.used_in(text) if at.kind != "recital" else []
            self._words[at, text] = _Words(fingerprint(normalised(blanked)), tuple(targets), tuple(terms))
        return self._words[at, text]

    def own(self, node: Node) -> _Words:
        if node not in self._own:
            self._own[node] = self._read(
                "\n".join(filter(None, (node.heading, node.attributes, *node.paragraphs))), node
            )
        return self._own[node]

    def terms(self, words: _Words, node: Node) -> list[str]:
        return [term for term in words.terms if term not in self._own_terms.get(node, ())]

    def meaning(self, words: _Words, node: Node) -> str:
        """Direct dependence only: what a definition or a cited clause depends on in turn is left out."""
        line = set(node.lineage()) if words.targets else set()
        cited = [
            self.own(target).wording if target in line else self._content(target) for target in words.targets
        ]
        definitions = sorted(digest for term in self.terms(words, node) for digest in self._definitions[term])
        return fingerprint(words.wording, cited, definitions)

    def _content(self, target: Node) -> str:
        if target not in self._contents:
            parts = [target, *target.walk()]
            is_long = sum(len(text) for part in parts for text in part.paragraphs) > _WHOLE_TARGET
            if is_long and (target.heading or target.paragraphs):
                parts = [target]
            self._contents[target] = fingerprint([self.own(part).wording for part in parts])
        return self._contents[target]

    def inherited(
        self, node: Node, parent: Node, above: _Inherited, lead_in: str, closing: str
    ) -> _Inherited:
        if closing and not self._governs(closing, node, parent):
            closing = ""
        frame = [self._read(text, parent) for text in (lead_in, closing) if text]
        meanings = [self._frame_meaning(words, parent) for words in frame]
        # "Face recognition" means one thing under "Allowed uses" and another under "Banned uses".
        if parent.heading and not lead_in and (_is_fragment(node) or _leads_in(parent, node)):
            meanings.append(self._read(parent.heading, parent).wording)
        if not meanings:
            return _Inherited(above.meaning, above.targets, above.terms)
        return _Inherited(
            meaning=fingerprint(above.meaning, meanings),
            targets=(
                *(t for words in frame for t in words.targets if t.parent is not parent),
                *above.targets,
            ),
            terms=(*(term for words in frame for term in self.terms(words, parent)), *above.terms),
            lead_in=lead_in,
            closing=closing,
        )

    def _frame_meaning(self, words: _Words, parent: Node) -> str:
        # "Points (a) to (f) apply …" must not make each point depend on its neighbours.
        outside = tuple(target for target in words.targets if target.parent is not parent)
        return self.meaning(_Words(words.wording, outside, words.terms), parent)

    def _governs(self, closing: str, node: Node, parent: Node) -> bool:
        """Closing words that name one point of the list govern that point alone."""
        named = {
            above
            for target in self._read(closing, parent).targets
            for above in target.lineage()
            if above.parent is parent
        }
        return len(named) != 1 or node in named or closing[0].islower()


def _leads_in(parent: Node, node: Node) -> bool:
    return node.form == "item" and (parent.heading.endswith(":") or _has_verb(parent.heading))


def _is_fragment(node: Node) -> bool:
    if node.form != "item" or node.heading or not node.paragraphs:
        return False
    text = node.paragraphs[0]
    return (
        text[0].islower()
        or text[-1].isalnum()
        or (text.isascii() and len(text.split()) < _FRAGMENT_WORDS and not _has_verb(text))
    )


def _has_verb(text: str) -> bool:
    return not {"shall", "must", "may", "should", "never", "not", "is", "are"}.isdisjoint(
        text.lower().split()
    )
