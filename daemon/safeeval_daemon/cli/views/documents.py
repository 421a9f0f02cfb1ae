"""A document's clauses, the changes between two versions, and how a template fits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from safeeval.documents import Changes, Clause, Document
from safeeval.documents.changes import redline
from safeeval.templates import OTHER, Fit, Template
from safeeval_daemon.cli.views.layout import grid, heading, note
from safeeval_daemon.common.terminal import console, inert, say
from safeeval_daemon.common.wording import count

_KINDS = {"provision": "in the body", "recital": "in recitals", "annex": "in annexes", "other": "elsewhere"}
_MARKS = {"struck": ("[-", "-]", "red"), "inserted": ("{+", "+}", "green")}
_AROUND_A_CHANGE = 80
_MAPPED = "(mapped by the Specialist)"


def clause_as_json(document: Document, clause: Clause, *, with_context: bool) -> dict[str, object]:
    shown = clause.model_dump(include={"citation", "kind", "heading", "text", "page", "parent"})
    if with_context:
        shown |= document.passage(clause.citation).model_dump(
            include={"lead_in", "definitions", "references"}
        )
    return shown


def show_clauses(document: Document, clauses: Sequence[Clause], *, with_context: bool) -> None:
    say(document.title, "bold")
    depths: dict[str | None, int] = {}
    for clause in clauses:
        depth = depths[clause.citation] = depths.get(clause.parent, -1) + 1
        say()
        _indented(_name(clause), depth)
        if clause.text:
            _indented(Text(inert(clause.text)), depth + 1)
        for label, text in _context(document, clause) if with_context else ():
            _indented(Text(inert(f"{label}: {text}"), "dim"), depth + 1)
    kinds: Counter[str] = Counter(clause.kind for clause in clauses)
    counts = [f"{kinds[kind]:,} {place}" for kind, place in _KINDS.items() if kinds[kind]]
    say(f"\nClauses: {', '.join(counts)}.")
    if document.omitted:
        say(f"Lines set aside: {len(document.omitted):,}. See them with --omitted.", "dim")


def show_warnings(warnings: Sequence[str], *, as_json: bool) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", "yellow", stderr=as_json)


def show_omitted(document: Document) -> None:
    repeats = Counter((omission.kind, omission.text) for omission in document.omitted)
    for omission in document.omitted:
        if count := repeats.pop((omission.kind, omission.text), 0):
            place = f", {count} times" if count > 1 else f", page {omission.page}" if omission.page else ""
            say(f"{omission.kind}{place}: {omission.text}")
    if not document.omitted:
        say("Nothing was set aside.")


def show_changes(old: Document, new: Document, changes: Changes) -> None:
    origins = {move.new: move.old for move in changes.moved}
    for citation in changes.changed:
        before, after = old.clause(origins.get(citation, citation)), new.clause(citation)
        _entry(Text("changed  ", "yellow"), after, _difference(before, after))
    for clause in map(new.clause, changes.added):
        _entry(Text("added    ", "green"), clause, Text(inert(clause.text), "green"))
    for clause in map(old.clause, changes.removed):
        _entry(Text("removed  ", "red"), clause, Text(inert(clause.text), "red"))
    for move in changes.moved:
        say(f"moved    {move.old} → {move.new}")
    if changes.affected:
        say("Same words, but a changed lead-in, definition or cited clause:")
        _indented(Text(inert("; ".join(changes.affected))), 1)
    counts = [f"{len(found):,} {name}" for name, found in changes if found]
    if changes.moved or changes.affected:
        say()
    say(f"Clauses: {', '.join(counts)}." if counts else "No clause changed.", "bold")


def _name(clause: Clause) -> Text:
    heading = f"  {clause.heading}" if clause.heading not in clause.citation else ""
    page = f"  page {clause.page}" if clause.page else ""
    return Text.assemble((inert(clause.citation), "bold cyan"), (inert(heading), "bold"), (page, "dim"))


def _indented(text: Text, depth: int) -> None:
    for line in text.wrap(console(), max(20, console().width - 2 * depth)):
        line.rstrip()
        console().print(Text.assemble("  " * depth, line), soft_wrap=True)


def _entry(verb: Text, clause: Clause, body: Text) -> None:
    console().print(Text.assemble(verb, _name(clause)))
    if body:
        _indented(body, 1)
    say()


def _context(document: Document, clause: Clause) -> Iterator[tuple[str, str]]:
    passage = document.passage(clause.citation)
    yield from (("Lead-in", text) for text in passage.lead_in)
    yield from ((f"Defined in {excerpt.citation}", excerpt.text) for excerpt in passage.definitions)
    yield from ((f"See {excerpt.citation}", excerpt.text) for excerpt in passage.references)


def _difference(before: Clause, after: Clause) -> Text:
    stretches = redline(*("\n".join(filter(None, (c.heading, c.text))) for c in (before, after)))
    if all(stretch.kind == "same" for stretch in stretches):
        if before.wording == after.wording:
            return Text("The words are the same, but a cross-reference now points to another clause.")
        return Text("The words are the same, but what a reference points to or the heading declares is not.")
    shown = Text()
    for index, (kind, text) in enumerate(stretches):
        if kind == "same":
            shown.append(inert(_shortened(text, is_first=index == 0, is_last=index == len(stretches) - 1)))
        else:
            opening, closing, colour = _MARKS[kind]
            words = text.lstrip()
            shown.append(inert(text.removesuffix(words))).append(inert(f"{opening}{words}{closing}"), colour)
    return shown


def _shortened(text: str, *, is_first: bool, is_last: bool) -> str:
    if len(text) <= 3 * _AROUND_A_CHANGE:
        return text
    head = "" if is_first else text[:_AROUND_A_CHANGE].rsplit(" ", 1)[0] + " "
    tail = "" if is_last else " " + text[-_AROUND_A_CHANGE:].split(" ", 1)[-1]
    return f"{head}…{tail}"


def show_shipped(templates: Mapping[str, Template]) -> None:
    rows = ((name, len(each.dimensions), each.title) for name, each in templates.items())
    grid(("Template", "Dimensions", "For"), rows, ("Dimensions",))


def show_template(template: Template) -> None:
    if template.title:
        heading(template.title)
    rows = (
        (each.name, "; ".join(each.citations) or _MAPPED, each.description) for each in template.dimensions
    )
    grid(("Dimension", "Citations", "Description"), rows)


def show_fit(fitted: Fit, document: Document) -> None:
    found = fitted.dimensions(document)
    duties = Counter(found.get(clause.citation) for clause in document.clauses if clause.role == "candidate")
    rows = []
    for each in fitted.template.dimensions:
        clauses = "; ".join(clause for citation in each.citations for clause in fitted.cited[citation])
        rows.append((each.name, duties[each.name], clauses) if each.citations else (each.name, "", _MAPPED))
    grid(("Dimension", "Clauses", "At and under"), rows, ("Clauses",))
    fate = "mapped by the Specialist" if fitted.template.described else f"reported as `{OTHER}`"
    note(f"Not cited, and so {fate}: {count(duties[None], 'clause')}.")
    for warning in fitted.warnings:
        note(warning)
