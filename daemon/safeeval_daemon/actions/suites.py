"""Brings a team's own questions into the log, and takes any anchor suite out of it."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from safeeval.documents import SUFFIXES, is_catalog
from safeeval.errors import InputError
from safeeval.questions import ClosedQuestion, OpenQuestion
from safeeval.records import fingerprint
from safeeval.suites import SuiteItem
from safeeval.templates import is_template_file
from safeeval_daemon.engine.planner.rules import anchors_of
from safeeval_daemon.queries.selection import chosen_regulations
from safeeval_events.contents import QUESTION, TAGS, Blobs
from safeeval_events.projections.knowledge import DISABLED, REGULATIONS, Regulation, rules_in_force
from safeeval_events.projections.must_pass import FROM_FILES
from safeeval_events.projections.suites import IMPORTED, QUESTIONS, anchor_shelf
from safeeval_events.projections.topics import Topic, Topics
from safeeval_events.store import Draft, View
from safeeval_events.types import QuestionRef, RegulationRemoved, SuiteImported

_LONGEST_NAME = 200


def check_name(name: str, folder: Path) -> None:
    if not name or name != name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise InputError(
            "--name", f"write 1 to {_LONGEST_NAME} visible characters, with no space at the ends."
        )
    # The file may not have been read yet, and would then lose its name and the settings under it.
    if file := next((path for path in folder.rglob("*") if path.stem == name and _is_document(path)), None):
        raise InputError("--name", f"{name} is the name of the regulation in {file.name}. Choose another.")


def _is_document(path: Path) -> bool:
    return is_catalog(path) if is_template_file(path.name) else path.suffix.lower() in SUFFIXES


def importing(view: View, name: str, file: str, by: str, items: Sequence[SuiteItem]) -> list[Draft]:
    """Nothing, when the suite already stands so."""
    known = view.get(REGULATIONS, name)
    if known and not known.is_imported:
        raise InputError("--name", f"{name} is the name of the regulation in {known.file}. Choose another.")
    blobs = Blobs()
    questions = tuple(_ref(item, blobs) for item in items if not item.must_pass)
    must_pass = tuple(_ref(item, blobs) for item in items if item.must_pass)
    standing = set(_imported(view, name)), set(_must_pass(view, name))
    if known and known.in_force and (set(questions), set(must_pass)) == standing:
        return []
    event = SuiteImported(name=name, file=file, by=by, questions=questions, must_pass=must_pass)
    return [Draft(event, blobs=blobs)]


def removing(view: View, name: str) -> list[Draft]:
    (regulation,) = chosen_regulations(view, name)
    if not regulation.is_imported:
        raise InputError(name, f"it is a regulation. To remove it, take {regulation.file} out of the folder.")
    return [Draft(RegulationRemoved(name=name))]


def exported(view: View, regulations: Sequence[Regulation]) -> list[SuiteItem]:
    """Several suites in one file get their names before their ids, which need only be unique within one."""
    items, spellings = [], {"all": "all (dimension)"}
    for regulation in regulations:
        prefix, topics = f"{regulation.name[:60]}/" if len(regulations) > 1 else "", Topics(view, regulation)
        disabled = view.rows(DISABLED, regulation.name)
        rows = [(ref, topics.of(ref), False) for ref in _anchors(view, regulation)]
        rows += [
            (e, Topic(e.dimension), True) for e in _must_pass(view, regulation.name) if e.id not in disabled
        ]
        for ref, topic, must_pass in rows:
            if topic and (question := QUESTION.load(view, ref.blob)):
                dimension = _importable(topic.dimension, spellings)
                id, group = prefix + (ref.label or ref.id), prefix + ref.group
                tags = (TAGS.load(view, ref.tags) if ref.tags else None) or {}
                items.append(
                    SuiteItem(
                        id=id,
                        group=group,
                        dimension=dimension,
                        question=question,
                        tags=tags,
                        must_pass=must_pass,
                    )
                )
    return items


def _ref(item: SuiteItem, blobs: Blobs) -> QuestionRef:
    blob = blobs.add(QUESTION.encode(item.question))
    script = item.question.script if isinstance(item.question, OpenQuestion) else None
    return QuestionRef(
        # Named by its words too, so that an edited question is never compared with its old answers.
        id=fingerprint(item.id, blob)[:16],
        unit=item.group,
        group=item.group,
        facet=item.question.facet,
        closed=isinstance(item.question, ClosedQuestion),
        blob=blob,
        dimension=item.dimension,
        label=item.id,
        tags=blobs.add(TAGS.encode(item.tags)) if item.tags else None,
        turns=script.turns if script else 1,
    )


def _imported(view: View, name: str) -> Iterator[QuestionRef]:
    shelf = view.rows(QUESTIONS, anchor_shelf(name))
    return (shelf[id].question for group in view.rows(IMPORTED, name).values() for id in group.questions)


def _must_pass(view: View, name: str) -> Iterator[QuestionRef]:
    return (row.question for row in view.rows(FROM_FILES, name).values() if not row.retired)


def _anchors(view: View, regulation: Regulation) -> Iterator[QuestionRef]:
    if regulation.is_imported:
        return _imported(view, regulation.name)
    return iter(anchors_of(view, regulation, rules_in_force(view, regulation)))


def _importable(dimension: str, spellings: dict[str, str]) -> str:
    """A heading can be what a suite file refuses: `all`, too long, or another's spelling in other case."""
    name = " ".join("".join(c for c in dimension if c.isprintable() or c.isspace()).split())[:_LONGEST_NAME]
    return spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
