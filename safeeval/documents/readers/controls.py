"""A list of controls in a spreadsheet: one clause a row."""

import re
from statistics import median

from safeeval.documents.blocks import Block
from safeeval.documents.limits import Unreadable
from safeeval.documents.structure.titles import is_title_like
from safeeval.documents.structure.tree import Node, Outline, control
from safeeval.tables import Columns, Row, rows_in

_SUBJECTS = ("control", "requirement", "safeguard", "rule", "clause", "policy", "criteria", "practice")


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
            *("anforderung", "exigence", "requisito", "要求", "控制要求"),
        ),
        "_description": (
            *_names("description", "details", "objective"),
            *("beschreibung", "descripción", "descrizione", "描述"),
        ),
        "_id": (
            *_names(*_ID_WORDS),
            *(f"{subject}id" for subject in _SUBJECTS),
            *("req id", "req. id", "scf #", "key", "kennung", "编号"),
        ),
        "_title": (
            *_names("title", "name"),
            *("control (or control enhancement) name", "scf control", "topic", "titel", "titre", "título"),
        ),
        "_group": _names("family", "domain", "group", "category", "function", "theme", "area", "section"),
        "_name": ("control", "safeguard", "requirement", "clause", "article"),
    },
    needed=("requirement", "_description"),
    advice="A list of controls needs a column named Requirement or Description, and may have ID and Title.",
)
_EXTENDS = re.compile(r" ?[.(\-]")
_OWN_ID = re.compile(r"([A-Z][\w.-]{0,15} ?[\w.-]{0,8}\d): ")
"""NIST puts the id in front of the words, as in "GOVERN 1.1: …"."""
_LONGEST_ID = 60


def read(data: bytes) -> Outline:
    rows = rows_in(data, "", _COLUMNS)
    roles = _roles(rows)
    root, asides = Node("root"), []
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
        elif name or title or paragraphs:
            holders = (above for above in (last or root).lineage() if _holds(above, name))
            node = control(name or title or f"Row {row.line}", title if name else "")
            last = next(holders, group).adopt(node)
            last.paragraphs = paragraphs
    if not any(node.paragraphs for node in root.walk()):
        raise Unreadable("the column of requirements is empty. Fill it in, or rename the one that has them.")
    return Outline("", root, asides)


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
