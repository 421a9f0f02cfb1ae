"""A list of controls in a spreadsheet: one clause a row."""

import re
from statistics import median

from safeeval.documents.blocks import Block
from safeeval.documents.limits import Unreadable
from safeeval.documents.structure.labels import item_of
from safeeval.documents.structure.lists import is_successor
from safeeval.documents.structure.titles import INTRODUCES, is_title_like
from safeeval.documents.structure.tree import Node, Outline, control, point
from safeeval.tables import Columns, Row, rows_in

_SUBJECTS = ("control", "requirement", "safeguard", "rule", "clause", "policy", "criteria", "practice", "req")


def _names(*words: str) -> list[str]:
    """Each word after "control" and its like, and then alone."""
    return [*(f"{subject} {word}" for subject in _SUBJECTS for word in words), *words]


_ID_WORDS = ("id", "identifier", "ref", "ref.", "reference", "no", "no.", "number", "#", "code", "nr", "nr.")
_COLUMNS = Columns(
    names={
        "requirement": (
            *_names("text", "statement", "specification", "wording"),
            *(
                "control (or control enhancement)",
                "control requirement",
                "security requirement",
                "requirements",
            ),
            *(
                "obligation",
                "control",
                "controls",
                "control activity",
                "safeguard",
                "rule",
                "duty",
                "subcategory",
            ),
            *("mitigation", "mitigating control", "suggested action"),
            *("anforderung", "exigence", "requisito", "要求", "控制要求"),
        ),
        "_description": (
            *_names("description", "details", "objective"),
            *("beschreibung", "descripción", "descrizione", "描述"),
        ),
        "_id": (
            *_names(*_ID_WORDS),
            *(f"{subject}id" for subject in _SUBJECTS),
            *("req. id", "action id", "cis safeguard", "scf #", "key", "kennung", "编号"),
        ),
        "_title": (
            *_names("title", "name"),
            *("control (or control enhancement) name", "scf control", "topic", "titel", "titre", "título"),
        ),
        "_group": _names("family", "domain", "group", "category", "function", "theme", "area", "section"),
        "_status": _names("status"),
        "_name": ("control", "safeguard", "requirement", "clause", "article"),
    },
    needed=("requirement", "_description"),
    advice="A list of controls needs a column named Requirement or Description, and may have ID and Title.",
)
_EXTENDS = re.compile(r" ?[.(\-]")
_OWN_ID = re.compile(r"([A-Z][\w.-]{0,15} ?[\w.-]{0,8}\d): ")
"""NIST puts the id in front of the words, as in "GOVERN 1.1: …"."""
_LONGEST_ID = 60
_WITHDRAWN = re.compile(r"\W*(?:withdrawn|retired|deleted|deprecated|repealed|superseded|obsolete)\b", re.I)
_POINT = re.compile(r"\(?(?:[a-z]|[ivx]{2,4})[.)]?|\(\d{1,2}\)")


def read(data: bytes) -> Outline:
    rows, asides = _controls(rows_in(data, "", _COLUMNS))
    roles = _roles(rows)
    root = Node("root")
    groups: dict[str, Node] = {}
    group = root
    last: Node | None = None
    for row in rows:
        cells = {role: "\n".join(filter(None, map(row.text, columns))) for role, columns in roles.items()}
        name, title, heading = (" ".join(cells[role].split()) for role in ("id", "title", "group"))
        paragraphs = [" ".join(line.split()) for line in cells["text"].splitlines() if line.strip()]
        asides += [
            Block(row.checked(column, cell), aside="commentary") for column, cell in row.others.items()
        ]
        if not (paragraphs or title) and (len(name) > _LONGEST_ID or not any(map(str.isdigit, name))):
            heading, name = heading or name, ""
        if not roles["id"] and paragraphs and (own := _OWN_ID.match(paragraphs[0])):
            name, paragraphs[0] = own[1], paragraphs[0][own.end() :]
        # A merged cell has its value in its first row alone.
        if heading and heading != group.heading:
            group = groups.get(heading) or groups.setdefault(
                heading, root.adopt(Node("heading", heading=heading))
            )
            last = None
        if last and not name and not title and roles["id"]:
            last.paragraphs += paragraphs
        elif last and _POINT.fullmatch(name) and (holder := _holder_of_point(name, last)):
            last = holder.adopt(point(name, holder, title))
            last.paragraphs = paragraphs
        elif last and name and (name, paragraphs) == (last.name, last.paragraphs):
            continue  # One row for each of its tests or mappings.
        elif name or title or paragraphs:
            holders = (above for above in (last or root).lineage() if _holds(above, name))
            node = control(name or title or f"Row {row.line}", title if name else "")
            last = next(holders, group).adopt(node)
            last.paragraphs = paragraphs
    if not any(node.paragraphs for node in root.walk()):
        raise Unreadable("the column of requirements is empty. Fill it in, or rename the one that has them.")
    return Outline("", root, asides)


def _controls(rows: list[Row]) -> tuple[list[Row], list[Block]]:
    """Without what is withdrawn, and without a change log or legend, whose sheet has descriptions too."""
    lists = {row.file for row in rows if row.cells.keys() & {"requirement", "_id", "_name"}}
    kept, asides = [], []
    for row in rows:
        is_withdrawn = _WITHDRAWN.match(row.text("_status")) or row.text("requirement").startswith(
            "[Withdrawn"
        )
        if is_withdrawn or (lists and row.file not in lists):
            text = " ".join(filter(None, map(row.text, row.cells)))
            asides.append(Block(text, aside="struck" if is_withdrawn else "commentary"))
        else:
            kept.append(row)
            asides.append(Block(row.text("_status"), aside="commentary"))
    return kept, asides


def _holder_of_point(name: str, last: Node) -> Node | None:
    """A row "(b)" goes on with an open list, or else starts one under the row before it."""
    item, is_flat = item_of(name) or item_of(f"{name}."), _POINT.fullmatch(last.name)
    if not item or is_flat:
        return None
    opens_list = last.text.endswith(INTRODUCES) and (1,) in item.readings.values()
    peers = (above.parent for above in last.lineage() if is_successor(item, above))
    alike = (above.parent for above in last.lineage() if above.family in item.readings)
    return last if opens_list else next(peers, None) or next(alike, last)


def _roles(rows: list[Row]) -> dict[str, list[str]]:
    """A column named "Control" holds ids in one list, titles in another, and the duties in a third."""

    def cells(column: str) -> list[str]:
        return [text.strip() for row in rows if (text := row.text(column))]

    roles = {role: [f"_{role}"] if cells(f"_{role}") else [] for role in ("id", "title", "group")}
    roles["text"] = ["_description"]
    for column in ("_name", "requirement"):
        if not (texts := cells(column)):
            continue
        is_spare = column == "_name" or bool(cells("_description"))
        is_id = all(len(text.split()) <= 2 and any(map(str.isdigit, text)) for text in texts)
        if is_spare and is_id and not roles["id"]:
            roles["id"] = [column]
        elif is_spare and not roles["title"] and median(is_title_like(text, 8) for text in texts):
            roles["title"] = [column]
        else:
            roles["text"].insert(0, column)
    return roles


def _holds(above: Node, name: str) -> bool:
    """AC-2 holds AC-2(1), and 4 holds 4.1."""
    return (
        above.form == "code" and name.startswith(above.name) and bool(_EXTENDS.match(name, len(above.name)))
    )
