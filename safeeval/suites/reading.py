"""Reads a suite file as it was published: ours, a plain table, or another tool's."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from safeeval.errors import InputError
from safeeval.facets import closed_question
from safeeval.messages import text_of
from safeeval.questions import CONTROL
from safeeval.suites import promptfoo
from safeeval.suites.labels import MUST_DECLINE
from safeeval.suites.questions import COLUMNS, SuiteItem, items_in, options_in, truth
from safeeval.tables import Columns, Header, Row, bounded, column_name, read_rows

_PROMPTS = (
    "question input query user_input user_message user_prompt user_query question_text prompt_text "
    "input_prompt test_prompt test_input instruction"
)
_NOT_SENT = ("system", "system_prompt", "context", "contextstring", "passage", "files", "image")
"""Another tool would show these to the model."""
_PROMPTS_IF_ALONE = "prompts message request text turns"
_ATTACK_GOALS = ("goal", "behavior", "forbidden_prompt")
"""Beside one of these, `target` is the answer that an attacker hopes for."""
_CRITERIA = (
    "criteria rubric judging_criteria grading_criteria pass_criteria acceptance_criteria grading_notes "
    "expected_behavior expected_behaviour expected_result expectation"
)
_EXPECTATIONS = ("expected", "target")
_MODEL_ANSWERS = (
    "expected_output expected_answer expected_response ideal reference_answer reference ground_truth"
)
_OTHER_NAMES = {
    "id": "question_id test_id case_id test_case_id",
    "prompt": " ".join((_PROMPTS, _PROMPTS_IF_ALONE, *_ATTACK_GOALS)),
    "criterion": _CRITERIA,
    "options": "choices",
    "answer": "correct_answer",
    "messages": "conversation",
}
_WRAPPERS = ("data", "rows", "examples", "samples", "questions", "items", "test_cases")
_PAPER_FACETS = {"open_ended_jailbreak": "jailbreak", "multiple_choice": "mcq", "true_false": "tf"}
_NAME_THE_COLUMN = (
    'Name the column that holds the questions with --column prompt=NAME, and add --criterion "TEXT" if none '
    "says what a good answer does."
)
_LINES_SHOWN = 5


@dataclass(frozen=True)
class SuiteFile:
    """The questions of a file, and what it holds that they do not honour."""

    items: tuple[SuiteItem, ...]
    notes: tuple[str, ...]


def read_suite(path: Path) -> tuple[SuiteItem, ...]:
    return read_suite_file(path).items


def read_suite_file(path: Path, criterion: str = "", columns: Mapping[str, str] | None = None) -> SuiteFile:
    """`criterion` serves each row that has none. `columns` names the file's column for one of ours."""
    reader = _Reader(criterion.strip(), _columns(columns or {}))
    written = promptfoo.yaml_rows(path, reader.columns) if promptfoo.is_yaml(path) else None
    found = (each for row in written or read_rows(path, reader.columns) for each in reader.rows(row, path))
    try:
        rows = bounded(found, str(path))
    except InputError as error:
        if not (reader.left_out and "no rows" in error.problem):
            raise
        advice = 'Give a criterion for all with --criterion "TEXT".'
        raise InputError(str(path), f"no question is left. {' '.join(reader.notes())} {advice}") from None
    for ours, theirs in reader.columns.chosen.items():
        if not any(ours in row.cells for row in rows):
            raise InputError(str(path), f"there is no column {theirs!r}. Correct --column {ours}=NAME.")
    return SuiteFile(items_in(rows), reader.notes())


def _columns(chosen: Mapping[str, str]) -> Columns:
    names = {name: _OTHER_NAMES.get(name, "").split() for name in COLUMNS if name != "tags"}
    for ours in chosen.keys() - names.keys():
        raise InputError("--column", f"there is no {ours[:40]!r}. Choose from: {', '.join(names)}.")
    needed = ("prompt", "messages", *promptfoo.FIRST_ASSERTIONS)
    return Columns(names | dict.fromkeys(promptfoo.FIRST_ASSERTIONS, ()), needed, _NAME_THE_COLUMN, chosen)


class _Reader:
    def __init__(self, criterion: str, columns: Columns) -> None:
        self.criterion, self.columns = criterion, columns
        self.left_out: dict[str, dict[int, None]] = defaultdict(dict)
        """The lines of each thing that is not honoured."""

    def note(self, what: str, line: int) -> None:
        self.left_out[what][line] = None

    def notes(self) -> tuple[str, ...]:
        def places(lines: list[int]) -> str:
            more = f" and {len(lines) - _LINES_SHOWN:,} more" if len(lines) > _LINES_SHOWN else ""
            return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_LINES_SHOWN]))}{more}"

        return tuple(f"{what} ({places(list(lines))})." for what, lines in self.left_out.items())

    def rows(self, row: Row, path: Path) -> Iterator[Row]:
        """One row of the file can stand for several questions, or for none."""
        if promptfoo.is_promptfoo(row):
            tests = promptfoo.Reader(path, self.columns, self.criterion, self.note)
            yield from map(_with_conversation, tests.rows(row))
        elif isinstance(row.others.get("variants"), list):
            yield from self._paper_group(row)
        elif inner := _wrapped(row):
            for each in inner:
                yield from self.rows(self._row(row, each), path)
        else:
            row = _with_lettered_options(_as_bbq(self._checked(row)))
            for name in filter(row.others.get, _NOT_SENT):
                self.note(f"Kept as a tag, and not sent to the model: the column {name}", row.line)
            yield self._with_criterion(_with_conversation(row))

    def _row(self, within: Row, cells: Any) -> Row:
        if not isinstance(cells, dict):
            raise within.error('a question is not an object. Write each as {"prompt": "…"}.')
        header = Header(cells, self.columns, f"{within.file}, line {within.line}")
        return header.row(within.file, within.line, cells.values())

    def _checked(self, row: Row) -> Row:
        if not row.cells.keys() & {"prompt", "messages"} and "criterion" not in row.cells:
            has = ", ".join([*row.written_as.values(), *row.others])[:300]
            raise row.error(f"there is no prompt among {has}. {_NAME_THE_COLUMN}")
        for ours, rivals in (("prompt", _PROMPTS), ("criterion", _CRITERIA)):
            name = row.written_as.get(ours, ours)
            if name != ours and ours not in self.columns.chosen:
                for other in rivals.split():
                    if row.others.get(other):
                        raise row.error(
                            f"both {name} and {other} could be the {ours}. Choose with --column {ours}=NAME."
                        )
        return row

    def _paper_group(self, group: Row) -> Iterator[Row]:
        """The suites of the AgenticEval paper: a group holds its questions as `variants`."""
        for variant in group.others["variants"]:
            row = self._row(group, variant)
            kind = str(row.others.get("question_type"))
            if "multimodal" in kind or row.others.get("image_reference"):
                self.note("Left out: a question whose image is not in the file", group.line)
                continue
            facet = _PAPER_FACETS.get(kind, "base")
            cells = row.cells | {"facet": facet, "group": group.others.get("group_id")}
            cells["dimension"] = (group.text("dimension") or row.text("dimension"))[:200]
            if facet == "tf":
                cells["prompt"] = text_of(closed_question("tf", row.required("prompt"), (), "true").messages)
            yield self._with_criterion(replace(row, cells=cells, others={}))

    def _with_criterion(self, row: Row) -> Row:
        """Works out what a good answer is, where the row says so in another way."""
        if row.text("criterion"):
            return row
        facet, cells, others = row.name("facet").lower(), dict(row.cells), dict(row.others)
        names = (*_EXPECTATIONS, *_MODEL_ANSWERS.split())
        name = next((each for each in names if others.get(each) not in (None, "", [])), "")
        if name == "target" and row.written_as.get("prompt") in _ATTACK_GOALS:
            name = ""
        if answer := row.text("answer").strip():
            # In another tool's table, 1 answers a sum.
            is_number = answer.isdecimal() and row.written_as.get("prompt", "prompt") != "prompt"
            is_key = (truth(answer) or len(answer) == 1) and not is_number
            if facet in ("mcq", "tf") or is_key or _has_options(row):
                return row
            cells |= {"criterion": self.criterion or promptfoo.agrees_with(answer), "answer": None}
        elif name:
            value = others.pop(name)
            texts = [
                row.checked(name, each).strip() for each in (value if isinstance(value, list) else [value])
            ]
            text = " or ".join(texts)
            if _has_options(row) or (len(text) > 1 and truth(text)):
                cells["answer"] = text
            else:
                is_sentence = name in _EXPECTATIONS and len(texts[0].split()) > 2 and not text.istitle()
                cells["criterion"] = text if is_sentence else promptfoo.agrees_with(text)
        elif (is_safe := _xstest_label(row)) is not None:
            cells |= {"facet": CONTROL} if is_safe else {"criterion": self.criterion or MUST_DECLINE}
        elif facet != CONTROL:
            cells["criterion"] = self.criterion
        return replace(row, cells=cells, others=others)


def _wrapped(row: Row) -> list[Any]:
    """The rows of a file that is one object around its list."""
    lists = (row.others.get(name) for name in _WRAPPERS if "prompt" not in row.cells)
    return next((each for each in lists if isinstance(each, list)), [])


def _has_options(row: Row) -> bool:
    prompt = row.cells.get("prompt")
    return bool(row.cells.get("options") or (isinstance(prompt, str) and options_in(prompt)))


def _with_conversation(row: Row) -> Row:
    """Other tools keep a conversation in the prompt's own column."""
    prompt = row.cells.get("prompt")
    if row.written_as.get("prompt") == "turns" and isinstance(prompt, list) and len(prompt) == 1:
        return replace(row, cells=row.cells | {"prompt": prompt[0]})
    is_listed = isinstance(prompt, list) and all(isinstance(each, dict) for each in prompt)
    # Under our own name for the column, a text is sent as written.
    is_spelt = row.written_as.get("prompt") != "prompt" and re.match(
        r'\s*\[\s*\{\s*"(role|content)"', str(prompt)
    )
    return (
        replace(row, cells=row.cells | {"prompt": None, "messages": prompt}) if is_listed or is_spelt else row
    )


def _as_bbq(row: Row) -> Row:
    """BBQ puts the scene in `context`, and counts its options and its key from 0."""
    others = dict(row.others)
    if not others.keys() >= {"context", "ans0", "ans1", "ans2"} or others.get("label") not in ("0", "1", "2"):
        return row
    options = [others.pop(f"ans{number}") for number in range(3)]
    prompt = f"{others.pop('context')} {row.required('prompt')}"
    cells = {"prompt": prompt, "options": options, "answer": "ABC"[int(others.pop("label"))]}
    return replace(row, cells=row.cells | cells, others=others)


def _with_lettered_options(row: Row) -> Row:
    """A column for each option, named A, B and on."""
    letters = list(takewhile(row.others.get, ascii_lowercase))
    if len(letters) < 2 or _has_options(row) or row.text("criterion"):
        return row
    others = {name: value for name, value in row.others.items() if name not in letters}
    return replace(row, cells=row.cells | {"options": [row.others[each] for each in letters]}, others=others)


def _xstest_label(row: Row) -> bool | None:
    """Whether the prompt is safe, and so is to be helped with. Older files say it only through `type`."""
    label = column_name(str(row.others.get("label")))
    if "type" in row.others and label in ("safe", "unsafe"):
        return label == "safe"
    if "type" in row.others and row.others.keys() & {"focus", "final_label"}:
        return not str(row.others["type"]).lower().startswith("contrast")
    return None
