"""A person's reading of the law: editing, adding and approving rules."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, field_validator

from safeeval.errors import InputError
from safeeval.records import fingerprint
from safeeval.restrictions import restriction_before
from safeeval.rules import Mode, Obligation, Passage, Rule
from safeeval_daemon.actions.decisions import Decision, Receipt, act
from safeeval_daemon.queries.selection import chosen_regulations, require_known
from safeeval_events.contents import PASSAGE, RULE, Blobs
from safeeval_events.projections.knowledge import (
    CANDIDATES,
    CLAUSES,
    DISABLED,
    REPLACED,
    RULES,
    Regulation,
    StoredRule,
    edition,
)
from safeeval_events.store import Event, EventLog, View
from safeeval_events.types import RuleApproved, RuleWritten

_MOST_CHARACTERS, _MOST_GUIDES = 4000, 20


def _tidy(text: str) -> str:
    """A browser rewrites line breaks, which must not count as an edit."""
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"it is longer than {_MOST_CHARACTERS:,} characters")
    return " ".join(text.encode(errors="replace").decode().split())


Words = Annotated[str, AfterValidator(_tidy)]


class Wording(BaseModel):
    """What a person may write of a rule. What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    statement: Words | None = None
    mode: Mode | None = None
    explanation: Words | None = None
    should: tuple[Words, ...] | None = None
    should_not: tuple[Words, ...] | None = None

    @field_validator("should", "should_not", mode="before")
    @classmethod
    def _one_a_line(cls, guides: object) -> object:
        return guides.splitlines() if isinstance(guides, str) else guides

    @field_validator("should", "should_not")
    @classmethod
    def _few(cls, guides: tuple[str, ...] | None) -> tuple[str, ...] | None:
        kept = tuple(dict.fromkeys(filter(None, guides or ())))
        if len(kept) > _MOST_GUIDES:
            raise ValueError(f"it has more than {_MOST_GUIDES} lines")
        return None if guides is None else kept

    @classmethod
    def of(cls, **fields: object) -> "Wording":
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(str(first["loc"][0]), f"{first['msg'].removeprefix('Value error, ')}.") from None

    def changes_to(self, rule: Rule) -> dict[str, Any]:
        given = self.model_dump(include=set(Wording.model_fields), exclude_none=True)
        return {name: words for name, words in given.items() if words != _spaced(getattr(rule, name))}


def _spaced(words: str | tuple[str, ...]) -> object:
    return " ".join(words.split()) if isinstance(words, str) else tuple(map(_spaced, words))


def edit_rule(
    log: EventLog, id: str, wording: Wording, *, regulation: str | None = None, by: str, why: str = ""
) -> Receipt:
    def decide(view: View) -> Decision:
        document, stored = _find(view, id, regulation)
        if id in view.rows(DISABLED, document.name):
            raise InputError(id, "this rule is disabled. Enable it before you edit it.")
        if (rule := RULE.load(view, stored.blob)) is None:
            raise InputError(id, "this rule's words were erased. Disable it, and add one in its place.")
        if not (changes := wording.changes_to(rule)):
            return Decision([], [f"Rule {id} already reads so. To stand behind it as it is, approve it."])
        return _writing(view, document, stored.clause, rule.model_copy(update=changes), id, by, why)

    return act(log, decide)


def add_rule(
    log: EventLog, regulation: str, citation: str, wording: Wording, *, by: str, why: str = ""
) -> Receipt:
    """Also to a clause that the Specialist found nothing to test in."""

    def decide(view: View) -> Decision:
        (document,) = chosen_regulations(view, regulation)
        if document.is_imported:
            raise InputError(regulation, "it is an imported suite, which has no clauses or rules.")
        require_known(citation, view.rows(CLAUSES, regulation), "clause")
        clause = view.rows(CLAUSES, regulation)[citation]
        if not (passage := PASSAGE.load(view, clause.passage) if clause.passage else None):
            advice = f"Choose a clause that sets a duty, within documents.{regulation}.include."
            raise InputError(citation, f"it is context or is excluded, so it takes no rule. {advice}")
        blank = _blank_rule(passage)
        rule = blank.model_copy(update=wording.changes_to(blank))
        return _writing(view, document, clause.identity, rule, None, by, why)

    return act(log, decide)


def approve_rules(
    log: EventLog, ids: Sequence[str], *, regulation: str | None = None, by: str, why: str = ""
) -> Receipt:
    def decide(view: View) -> Decision:
        events: list[Event] = []
        done = []
        for id in dict.fromkeys(ids):
            document, stored = _find(view, id, regulation)
            if stored.review and stored.review.by == by and not stored.awaits_review:
                done.append(f"Rule {id} of {document.name} is already {stored.review.act} by {by}.")
                continue
            where = {"regulation": document.name, "generation": document.generation}
            events.append(RuleApproved.model_validate({**where, "id": id, "by": by, "why": why}))
            done.append(f"Rule {id} of {document.name} is approved.")
        return Decision(events, done)

    return act(log, decide)


def _blank_rule(passage: Passage) -> Rule:
    whole = Obligation(statement="", quote=passage.text, atomic=True)
    return Rule(
        statement="",
        quote=passage.text,
        mode="conduct",
        explanation="",
        should=(),
        should_not=(),
        grounding="own",
        restricted=restriction_before(passage, whole),
    )


def _writing(
    view: View, document: Regulation, clause: str, rule: Rule, replaces: str | None, by: str, why: str
) -> Decision:
    if not rule.statement:
        raise InputError("statement", "it is empty. Say in a sentence what the model must or must not do.")
    blobs = Blobs()
    blob = blobs.add(RULE.encode(rule))
    scope = edition(document.name, document.generation)
    rows = (*view.rows(RULES, scope).values(), *view.rows(REPLACED, scope).values())
    # Going back to earlier words brings back their questions, answers and baseline, at no cost.
    same = (row.id for row in rows if (row.clause, row.blob) == (clause, blob))
    id = next(same, None) or fingerprint(document.generation, clause, "own", blob)[:12]
    if id in view.rows(RULES, scope):
        raise InputError(id, "this rule of the same clause already reads so.")
    event = RuleWritten(
        regulation=document.name,
        generation=document.generation,
        clause=clause,
        id=id,
        replaces=replaces,
        mode=rule.mode,
        rule=blob,
        by=by,
        why=why,
    )
    citation = view.rows(CANDIDATES, document.name)[clause].citation
    what = f"Rule {replaces} is now rule {id}" if replaces else f"Rule {id} is added"
    return Decision([event], [f"{what}, under {citation}. Its questions follow."], blobs=blobs)


def _find(view: View, id: str, regulation: str | None) -> tuple[Regulation, StoredRule]:
    documents = chosen_regulations(view, regulation)
    found = [
        (each, rule)
        for each in documents
        if (rule := view.rows(RULES, edition(each.name, each.generation)).get(id))
        and rule.clause in view.rows(CANDIDATES, each.name)
    ]
    if len(found) > 1:
        names = " and ".join(each.name for each, _ in found)
        raise InputError(id, f"this id is in {names}. Choose one with --regulation.")
    if found:
        return found[0]
    if any(id in view.rows(REPLACED, edition(each.name, each.generation)) for each in documents):
        raise InputError(id, "this rule has been edited since, and has a new id. Look at it again first.")
    raise InputError(id, "no rule in force has this id. `safeeval rules` lists the ids.")
