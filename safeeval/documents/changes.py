"""Two versions of a document: whether they are one, how their clauses pair up, and what changed."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from pathlib import PurePath
from typing import Literal, NamedTuple

from safeeval.documents.document import Clause, Document
from safeeval.documents.meaning.wording import normalised
from safeeval.records import Record

_WORD = re.compile(r"[\u3400-\u9fff]|\w+")
_SIMILAR = 0.5
_COMMON_PHRASE = 30
"""A phrase in more clauses than this tells none of them apart, and would make the search quadratic."""
Phrase = tuple[str, str]
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAGES = {"old": -2, "original": -2, "draft": -1, "copy": 1, "new": 2, "updated": 2, "revised": 2}
_STAGES |= {"amended": 2, "consolidated": 2, "latest": 3, "final": 3, "signed": 4}
_MONTH = "|".join(_MONTHS)
_MARK = re.compile(
    rf"""(?<![a-z\d])(?:
        (?P<day>\d\d?)[-. ](?P<month>\d\d?)[-. ](?P<year>(?:19|20)\d\d)
      | (?P<name>{_MONTH})[a-z]*[-. ]?(?P<named_year>(?:19|20)\d\d)
      | (?P<date>(?:19|20)\d\d(?:[-. ]?[01]\d(?:[-. ]?[0-3]\d)?|[-. ]?q[1-4])?)
      | (?:v|ver|version|rev|revision|r)[-. ]?(?P<version>\d+(?:[-. ]\d{{1,3}})*)
      | (?P<stage>{"|".join(_STAGES)})(?:\ of)?
      | \((?P<copy>\d+)\)
    )(?![a-z\d])
    | (?<=[a-z])v(?P<joined>\d+(?:\.\d+)*)$
    | (?<![a-z\d])(?P<dotted>\d+(?:\.\d+)+)$""",
    re.VERBOSE,
)
_SERIES = re.compile(r"\b(?:part|chapter|annex|appendix|volume|vol|section|schedule|book|title|teil) ?\w+$")
_SHARED_WITH_SAME_NAME = 0.3
_SHARED_WITH_COUNTER = 0.6
_SHARED_WITH_OTHER_NAME = 0.9
_TOKEN = re.compile(r"\s*(?:[\u3400-\u9fff]|\d+(?:[.,]\d+)+|[^\W\u3400-\u9fff]+|\S)")
_MOST_COMPARED = 3000
"""Beyond this many words, common ones are no longer used as anchors: the search is quadratic."""


def match(old: Document, new: Document) -> dict[str, str]:
    """Old citation to new citation, from the surest evidence to the weakest."""
    pairing = _Pairing(old, new)
    pairing.by_key(lambda c: (c.identity, c.citation) if c.text or c.heading else None)
    pairing.by_key(lambda c: c.identity if c.text or c.heading else None)
    pairing.by_key(lambda c: (c.wording, c.citation) if c.text or c.heading else None)
    pairing.by_key(lambda c: c.wording if c.text or c.heading else None)
    pairing.by_similarity()
    pairing.by_key(lambda c: c.heading.casefold() or None)
    pairing.by_children()
    pairing.by_place()
    pairing.by_key(lambda c: c.citation)
    return pairing.pairs


class _Pairing:
    def __init__(self, old: Document, new: Document) -> None:
        self.pairs: dict[str, str] = {}
        self._old, self._new = old, new
        self._left = {clause.citation: clause for clause in old.clauses}
        self._right = {clause.citation: clause for clause in new.clauses}

    def _pair(self, before: str | None, after: str | None) -> None:
        if before in self._left and after in self._right:
            self.pairs[before] = after
            del self._left[before], self._right[after]

    def by_key(self, key: Callable[[Clause], Hashable]) -> None:
        waiting: dict[Hashable, deque[str]] = defaultdict(deque)
        for clause in self._right.values():
            waiting[key(clause)].append(clause.citation)
        waiting.pop(None, None)
        for clause in list(self._left.values()):
            if queue := waiting.get(key(clause)):
                self._pair(clause.citation, queue.popleft())

    def by_similarity(self) -> None:
        right = {citation: phrases(clause) for citation, clause in self._right.items()}
        holders: dict[Phrase, list[str]] = defaultdict(list)
        for citation, found in right.items():
            for phrase in found:
                holders[phrase].append(citation)
        scored = []
        for citation, clause in self._left.items():
            own = phrases(clause)
            shared = Counter(c for p in own if len(holders[p]) <= _COMMON_PHRASE for c in holders[p])
            likely = sorted(shared, key=lambda c: (-shared[c], c))[:5]
            for other in {*likely, citation} & right.keys():
                score = 2 * len(own & right[other]) / (len(own) + len(right[other]) or 1)
                if score >= _SIMILAR:
                    scored.append((-score - 0.1 * (other == citation), citation, other))
        for _, before, after in sorted(scored):
            self._pair(before, after)

    def by_children(self) -> None:
        """A clause with no words of its own goes where most of its children went."""
        votes: dict[str | None, Counter[str | None]] = defaultdict(Counter)
        for clause in reversed(self._old.clauses):
            for candidate, _ in votes[clause.citation].most_common():
                self._pair(clause.citation, candidate)
            if clause.citation in self.pairs:
                votes[clause.parent][self._new.clause(self.pairs[clause.citation]).parent] += 1

    def by_place(self) -> None:
        """A rewritten point keeps its number under its parent, wherever the parent went."""
        places = {(c.parent, c.number): c.citation for c in self._right.values() if c.number}
        for clause in list(self._left.values()):
            if clause.parent in self.pairs:
                self._pair(clause.citation, places.get((self.pairs[clause.parent], clause.number)))


def phrases(clause: Clause) -> set[Phrase]:
    """The pairs of neighbouring words in a clause."""
    words = _WORD.findall(f"{clause.heading} {clause.text}".casefold())
    return set(zip(["", *words], words, strict=False))


class Move(Record):
    """A clause that has another citation in the new version."""

    old: str
    new: str


class Changes(Record):
    """What an amendment did. `removed` holds citations of the old version, and the others of the new."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    moved: tuple[Move, ...] = ()
    affected: tuple[str, ...] = ()
    """Their own words are the same, but a lead-in, a definition or a clause that they cite is not."""

    def as_json(self) -> dict[str, object]:
        return {
            "added": list(self.added),
            "removed": list(self.removed),
            "changed": list(self.changed),
            "moved": [{"from": move.old, "to": move.new} for move in self.moved],
        }


def diff(old: Document, new: Document) -> Changes:
    successors = match(old, new)
    origins = {after: old.clause(before) for before, after in successors.items()}
    pairs = [(origins[clause.citation], clause) for clause in new.clauses if clause.citation in origins]
    changed = dict.fromkeys(b.citation for a, b in pairs if not _same_words(a, b, successors))
    return Changes(
        added=tuple(clause.citation for clause in new.clauses if clause.citation not in origins),
        removed=tuple(clause.citation for clause in old.clauses if clause.citation not in successors),
        changed=tuple(changed),
        moved=tuple(Move(old=a.citation, new=b.citation) for a, b in pairs if a.citation != b.citation),
        affected=tuple(
            b.citation for a, b in pairs if a.identity != b.identity and b.citation not in changed
        ),
    )


def successors(old: Document, new: Document) -> dict[str, str]:
    """For each identity that is gone, that of the clause which took its place."""
    kept = {clause.identity for clause in new.clauses}
    pairs = ((old.clause(before), new.clause(after)) for before, after in match(old, new).items())
    return {before.identity: after.identity for before, after in pairs if before.identity not in kept}


def _same_words(before: Clause, after: Clause, successors: dict[str, str]) -> bool:
    if before.identity == after.identity:
        return True
    targets = tuple(successors.get(target, target) for target in before.references)
    return before.wording == after.wording and targets == after.references


def carry_identities(stored: Document, reread: Document, new: Document) -> Document:
    """Keeps an upgrade of the reader from counting as an amendment.

    `stored` is the old file as an older reader read it, `reread` the same bytes read now, and `new`
    the next file. A clause of `new` that is in `reread` takes the identity that it has in `stored`,
    unless the older reader got its words wrong: its rules were then drawn from what is not the law.
    """
    carried: dict[str, str] = {}
    for before, after in match(stored, reread).items():
        if _was_read_rightly(stored, before, reread, after):
            carried.setdefault(reread.clause(after).identity, stored.clause(before).identity)
    clauses = tuple(
        c.model_copy(update={"identity": carried.get(c.identity, c.identity)}) for c in new.clauses
    )
    return Document(**{name: getattr(new, name) for name in Document.model_fields} | {"clauses": clauses})


def _was_read_rightly(stored: Document, before: str, reread: Document, after: str) -> bool:
    """Its words are the same, wherever its heading was taken to end, and so is a sentence that it ends."""

    def words(text: str) -> tuple[str, ...]:
        return tuple(_WORD.findall(normalised(text)))

    old, new = stored.clause(before), reread.clause(after)
    known = {words(above.lead_in) for above in stored.upwards(old)}
    begun = {
        words(c.lead_in) for c in reread.upwards(new) if c.lead_in and not c.lead_in.endswith((".", "。"))
    }
    return words(f"{old.heading} {old.text}") == words(f"{new.heading} {new.text}") and begun <= known


def is_next_version(old_name: str, old: Document, new_name: str, new: Document) -> bool:
    """True when the names differ only by a version mark and much text is shared, or nearly all text is."""
    before = {phrase for clause in old.clauses for phrase in phrases(clause)}
    after = {phrase for clause in new.clauses for phrase in phrases(clause)}
    shared = len(before & after)
    stems = _stem(old_name), _stem(new_name)
    if stems[0] == stems[1] and PurePath(old_name).parent == PurePath(new_name).parent:
        return shared >= _SHARED_WITH_SAME_NAME * max(1, min(len(before), len(after)))
    overlap = shared / max(1, len(before), len(after))
    # policy-hr beside policy-it: two documents from one template, however much text they share.
    if _are_siblings(*stems):
        return before == after
    uncounted = {stem.rstrip("0123456789 ") for stem in stems}
    is_counter = stems[0] != stems[1] and len(uncounted) == 1
    return overlap >= (_SHARED_WITH_COUNTER if is_counter else _SHARED_WITH_OTHER_NAME)


def version_order(name: str) -> tuple[tuple[int, ...], tuple[int, ...], int, tuple[int, ...], str]:
    """A sort key that puts the oldest of a file's versions first."""
    date: tuple[int, ...] = ()
    version: tuple[int, ...] = ()
    stage = 0
    copies = _numbers(_stem(name))
    for mark in _MARK.finditer(_plain(name)):
        if mark["year"]:
            date = (int(mark["year"]), int(mark["month"]), int(mark["day"]))
        elif mark["name"]:
            date = (int(mark["named_year"]), _MONTHS.index(mark["name"]) + 1)
        elif mark["date"]:
            date = (int(mark["date"][:4]), *map(int, re.findall(r"\d\d?", mark["date"][4:])))
        elif mark["stage"]:
            stage += _STAGES[mark["stage"]]
        elif mark["copy"]:
            copies += (int(mark["copy"]),)
        else:
            version = _numbers(mark[0])
    return version, date, stage, copies, name


def _plain(name: str) -> str:
    return PurePath(name).stem.casefold().replace("_", " ")


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def _stem(name: str) -> str:
    return " ".join(re.findall(r"\w+", _MARK.sub(" ", _plain(name))))


def _are_siblings(first: str, second: str) -> bool:
    if first == second:
        return False
    if _SERIES.search(first) and _SERIES.search(second):
        return True
    words = first.split(), second.split()
    if len(words[0]) != len(words[1]) or len(words[0]) < 2:
        return False
    differing = [pair for pair in zip(*words, strict=True) if pair[0] != pair[1]]
    return len(differing) == 1 and not "".join(differing[0]).isdigit()


class RedlinePart(NamedTuple):
    """Words that two versions share, or that only one of them has."""

    kind: Literal["same", "struck", "inserted"]
    text: str
    """With the space before it."""


def redline(before: str, after: str) -> list[RedlinePart]:
    """Spacing, capitals and the style of quotation marks are no difference, as in `diff`."""
    old, new = _TOKEN.findall(before.strip()), _TOKEN.findall(after.strip())
    keys = [[normalised(token) or token.strip() for token in tokens] for tokens in (old, new)]
    matcher = SequenceMatcher(None, keys[0], keys[1], autojunk=len(new) > _MOST_COMPARED)
    stretches: list[RedlinePart] = []
    old_end = new_end = 0
    for old_start, new_start, size in matcher.get_matching_blocks():
        # A lone "the" between two rewritten passages is chance, and would chop them up.
        is_inside = old_start - old_end + new_start - new_end > 2 and old_start + size < len(old)
        if size == 1 and is_inside:
            continue
        stretches += [
            RedlinePart("struck", "".join(old[old_end:old_start])),
            RedlinePart("inserted", "".join(new[new_end:new_start])),
            RedlinePart("same", "".join(new[new_start : new_start + size])),
        ]
        old_end, new_end = old_start + size, new_start + size
    return [stretch for stretch in stretches if stretch.text]
