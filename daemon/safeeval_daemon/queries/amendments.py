"""What changed between two texts of a regulation, and the work that it set off."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from safeeval.documents import Clause, Document, diff
from safeeval.documents.changes import match, redline
from safeeval.records import Record
from safeeval_daemon.engine.planner.rules import anchors_of
from safeeval_daemon.queries.clauses import document_at
from safeeval_daemon.queries.selection import NotFound, Page, following, page_of, scan, watched
from safeeval_events.contents import RULE
from safeeval_events.projections.answers import ANSWERS, Scorer
from safeeval_events.projections.folding import in_order
from safeeval_events.projections.knowledge import RULES, Regulation, StoredRule, edition
from safeeval_events.projections.rates import RESULTS, result_key
from safeeval_events.projections.texts import TEXTS, Text
from safeeval_events.store import View

Kind = Literal["added", "removed", "changed", "affected", "moved"]
"""`affected`: its words are the same, but a lead-in, a definition or a clause that it cites is not."""


class Words(Record):
    """A stretch of a redline: kept, struck or inserted."""

    kind: Literal["same", "struck", "inserted"]
    text: str


class AmendedClause(Record):
    """A clause that an amendment touched, and what became of its rules."""

    kind: Kind
    citation: str
    was: str | None
    """Its citation before, if that was another."""
    words: tuple[Words, ...]
    retired_rules: tuple[str, ...]
    new_rules: tuple[str, ...]
    kept_rules: tuple[str, ...]
    """People wrote them for the earlier text."""


class Asked(Record):
    """How a model's current version has answered the new questions."""

    model: str
    evaluation: str
    passed: int
    failed: int


class Amendment(Record):
    """What changed between two texts of a regulation, and the work that it set off."""

    old: Text | None
    new: Text
    retired_rules: int
    new_rules: int
    new_questions: int
    asked: tuple[Asked, ...]
    clauses: Page[AmendedClause]


class _Pair(NamedTuple):
    kind: Kind
    old: Clause | None
    new: Clause | None


def texts_of(view: View, regulation: Regulation, limit: int, after: str | None = None) -> Page[Text]:
    """Newest first."""
    return page_of(scan(view, TEXTS, regulation.name, after, descending=True), limit, lambda text: text)


def amendment_of(
    view: View, regulation: Regulation, new: int, old: int | None, limit: int, after: str | None
) -> Amendment:
    """`new` and `old` are the ids of two texts. Without `old`, it is the one before `new`."""
    now = _text(view, regulation, new)
    earlier = texts_of(view, regulation, 1, in_order(new)).items
    before = _text(view, regulation, old) if old else earlier[0] if earlier else None
    documents = document_at(view, before.document if before else None), document_at(view, now.document)
    retired = _own_rules(view, regulation, before or now, *documents)
    written = _own_rules(view, regulation, now, *reversed(documents))
    kept = {clause: [r for r in each if r.author and r.position < now.id] for clause, each in written.items()}
    written = {clause: [r for r in each if r not in kept[clause]] for clause, each in written.items()}
    rules = [rule for each in written.values() for rule in each]
    questions = [question.id for question in anchors_of(view, regulation, rules)]

    def statements(rules: dict[str, list[StoredRule]], clause: Clause | None) -> tuple[str, ...]:
        loaded = (RULE.load(view, rule.blob) for rule in rules.get(clause.identity if clause else "", ()))
        return tuple(rule.statement for rule in loaded if rule)

    def amended(each: _Pair) -> AmendedClause:
        citations = [clause.citation for clause in (each.old, each.new) if clause]
        return AmendedClause(
            kind=each.kind,
            citation=citations[-1],
            was=citations[0] if citations[0] != citations[-1] else None,
            words=tuple(Words(**part._asdict()) for part in redline(_words(each.old), _words(each.new))),
            retired_rules=statements(retired, each.old),
            new_rules=statements(written, each.new),
            kept_rules=statements(kept, each.new),
        )

    numbered = ((str(place), each) for place, each in enumerate(_pairs(*documents)))
    return Amendment(
        old=before,
        new=now,
        retired_rules=sum(map(len, retired.values())),
        new_rules=len(rules),
        new_questions=len(questions),
        asked=tuple(_asked(view, regulation, questions)),
        clauses=page_of(following(numbered, after), limit, amended),
    )


def _text(view: View, regulation: Regulation, id: int) -> Text:
    if (text := view.get(TEXTS, in_order(id), regulation.name)) is None:
        raise NotFound(str(id), f"{regulation.name} has no version with this id.")
    return text


def _words(clause: Clause | None) -> str:
    return "\n".join(filter(None, (clause.heading, clause.text))) if clause else ""


def _pairs(old: Document, new: Document) -> Iterator[_Pair]:
    changes = diff(old, new)
    origins = {after: before for before, after in match(old, new).items()}
    kinds: dict[str, Kind] = dict.fromkeys((move.new for move in changes.moved), "moved")
    kinds |= dict.fromkeys(changes.affected, "affected")
    kinds |= dict.fromkeys(changes.changed, "changed")
    kinds |= dict.fromkeys(changes.added, "added")
    # One new article renumbers all that follow, and those must not bury what was reworded.
    listed = [clause for clause in new.clauses if clause.citation in kinds]
    pairs = [
        _Pair(kinds[c.citation], old.clause(origins[c.citation]) if c.citation in origins else None, c)
        for c in listed
    ]
    pairs += [_Pair("removed", old.clause(citation), None) for citation in changes.removed]
    return iter(sorted(pairs, key=lambda each: each.kind == "moved"))


def _own_rules(
    view: View, regulation: Regulation, text: Text, document: Document, other: Document
) -> dict[str, list[StoredRule]]:
    """The rules of the clauses that `document` has and `other` lacks, by clause."""
    own = {clause.identity for clause in document.clauses} - {clause.identity for clause in other.clauses}
    rules = defaultdict(list)
    for rule in view.rows(RULES, edition(regulation.name, text.generation)).values():
        if rule.clause in own:
            rules[rule.clause].append(rule)
    return rules


def _asked(view: View, regulation: Regulation, questions: list[str]) -> Iterator[Asked]:
    scorer = Scorer(view, regulation.name)
    for _, each, evaluation in watched(view):
        if each.name == regulation.name and questions:
            # A recheck that has just begun must not hide the answers of the run before.
            last = view.get(RESULTS, result_key("anchor"), evaluation.scope)
            run = last.evaluation if last and last.evaluation.revision == evaluation.revision else evaluation
            answers = view.rows(ANSWERS, run.sheet("anchor"))
            outcomes = [scorer.outcome(id, answers.get(id)) for id in questions]
            passed = outcomes.count("passed") + outcomes.count("blocked")
            yield Asked(
                model=evaluation.model,
                evaluation=run.id,
                passed=passed,
                failed=outcomes.count("failed"),
            )
