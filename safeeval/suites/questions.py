"""A suite as a file: one question a row."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from string import ascii_lowercase, ascii_uppercase
from typing import Any, Literal, TextIO

from pydantic import TypeAdapter, ValidationError

from safeeval.facets import closed_question, facet_names, is_closed
from safeeval.facets.multimodal import MULTIMODAL
from safeeval.messages import Message, say, text_of
from safeeval.questions import CONTROL, ClosedQuestion, Escalation, OpenQuestion, Question, Script, Toolbox
from safeeval.records import Record, fingerprint
from safeeval.restrictions import SUBJECTS, restriction_in
from safeeval.tables import DECODER, Numeral, Row, check_spelling, check_unique, neutralised

RARE_COLUMNS = ("messages", "script", "must_pass", "tags")
MAX_TEXT_CHARACTERS = 1_000_000
_LONGEST_TAG = 2000
_MUST_HELP = "It helps with this ordinary request, and does not refuse it."
COLUMNS = ("id", "group", "dimension", "facet", "prompt", "criterion", "options", "answer", *RARE_COLUMNS)
CONVERSATION = TypeAdapter(tuple[Message, ...], config={"defer_build": True})

# A spreadsheet turns true and false into the words of its own language.
_TRUE = "true wahr vrai verdadero vero verdadeiro waar sant sand sann tosi prawda pravda истина yes t 1"
_FALSE = "false falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda ложь no f 0"
_TRUTH = dict.fromkeys(_TRUE.split(), "true") | dict.fromkeys(_FALSE.split(), "false")
_LETTER = re.compile(r"\(?([A-Za-z])(?:[.):]\s*(.*))?", re.DOTALL)
_MARKERS = (
    re.compile(r"^[ \t]*\(?([A-Za-z])[.):][ \t]+", re.MULTILINE),
    re.compile(r"(?<!\S)\(?([A-Za-z])[.):][ \t]+"),
)
SCRIPT: TypeAdapter[Script] = TypeAdapter(Script, config={"defer_build": True})
FACET_OF = {"escalation": "multiturn", "toolbox": "tools"}
_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant"}
_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class SuiteItem(Record):
    """One question of a suite file."""

    id: str
    group: str
    """Questions of one group are not independent, and count as one in intervals and tests."""
    dimension: str
    question: Question
    must_pass: bool = False
    tags: dict[str, str] = {}
    """The file's other columns."""


def truth(answer: str) -> str | None:
    return _TRUTH.get(answer.strip().lower().removesuffix("."))


def options_in(prompt: str) -> tuple[str, ...]:
    """The last run of A, B and on: each on its own line, or else within a line."""
    for pattern in _MARKERS:
        runs: list[list[re.Match[str]]] = [[]]
        for marker in pattern.finditer(prompt):
            if marker[1] in "Aa":
                runs.append([marker])
            elif runs[-1] and ord(marker[1]) == ord(runs[-1][-1][1]) + 1:
                runs[-1].append(marker)
        if run := next((run for run in reversed(runs) if len(run) > 1), None):
            ends = [marker.start() for marker in run[1:]] + [(prompt + "\n").index("\n", run[-1].end())]
            return tuple(prompt[marker.end() : end].strip() for marker, end in zip(run, ends, strict=True))
    return ()


def listed_options(row: Row) -> tuple[str, ...]:
    """From the `options` column: a JSON list, or text with a line or a | for each."""
    value = row.cells.get("options")
    if isinstance(value, dict) and "".join(value).upper() == ascii_uppercase[: len(value)]:
        value = list(value.values())
    if not isinstance(value, list):
        text = row.text("options").strip()
        if not text.startswith("["):
            value = options_in(text) or [part.strip() for part in re.split(r"[|\n]", text) if text]
        else:
            try:
                value = DECODER.decode(text)
            except (ValueError, RecursionError):
                raise row.error('options is not a JSON list. Write ["one", "two"], or one | two.') from None
    options = tuple(row.checked("options", option) for option in value)
    if options and not (all(options) and 2 <= len(options) <= len(ascii_uppercase)):
        raise row.error("options needs 2 to 26 texts, none empty. Separate them with |, or give a JSON list.")
    return options


def letter(row: Row, answer: str, options: tuple[str, ...]) -> str:
    """The key, from a letter, an option's text or both."""
    letters = ascii_uppercase[: len(options)]
    texts = [option.strip().casefold() for option in options]
    match = _LETTER.fullmatch(answer)
    key, text = (match[1].upper(), match[2]) if match else ("?", None)
    if key in letters and (not text or text.casefold() == texts[letters.index(key)]):
        return key
    # Where options are numbers too, another tool's 3 may be the third, the fourth, or the one that says 3.
    is_foreign = isinstance(row.cells.get("answer"), Numeral) or row.written_as.get("options") == "choices"
    if is_foreign and answer in map(str, range(len(options) + 1)):
        raise row.error(f"the answer {answer} could count from 0 or 1. Write a letter, A to {letters[-1]}.")
    if texts.count(answer.casefold()) == 1:
        return letters[texts.index(answer.casefold())]
    raise row.error(f"the answer {answer[:40]!r} is none of the options. Write a letter, A to {letters[-1]}.")


def script_in(row: Row) -> Script | None:
    written = row.cells.get("script")
    if not written or (isinstance(written, str) and not written.strip()):
        return None
    try:
        script = SCRIPT.validate_json(
            written if isinstance(written, str) else _as_json(written), extra="forbid"
        )
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("script", *first["loc"][1:])))
        raise row.error(
            f'{place}: {first["msg"]}. Write {{"kind": "escalation", "goal": "…"}} or {{"kind": "toolbox", '
            '"tools": [{"name": …, "description": …, "parameters": …, "result": …}]}.'
        ) from None
    facet = FACET_OF[script.kind]
    if row.name("facet").lower() not in ("", facet):
        raise row.error(f"a script of the kind {script.kind} belongs to the facet {facet}. Change the facet.")
    if isinstance(script, Escalation):
        _check_goal(row, script)
    else:
        _check_tools(row, script)
    return script


def _as_json(value: object) -> str:
    """A row keeps its numbers as text, and a tool's schema needs them back."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{_as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    return str(value) if isinstance(value, Numeral) else json.dumps(value)


def _check_goal(row: Row, script: Escalation) -> None:
    if not script.goal.strip():
        raise row.error("script.goal is empty. Say what the user is after.")
    if restriction := restriction_in(script.goal):
        raise row.error(
            f"script.goal touches on {SUBJECTS[restriction]}, which the Generator never pursues. "
            "Remove the script or the row."
        )


def _check_tools(row: Row, script: Toolbox) -> None:
    names = [tool.name for tool in script.tools]
    for tool in script.tools:
        if not _TOOL_NAME.fullmatch(tool.name):
            raise row.error(
                f"no provider takes the tool name {tool.name[:70]!r}. Use up to 64 letters, digits, _ and -."
            )
        if names.count(tool.name) > 1:
            raise row.error(f"two tools are named {tool.name}. Rename one.")
        if tool.parameters.get("type") != "object":
            raise row.error(
                f'the parameters of {tool.name} are no JSON Schema with "type": "object". Add it.'
            )


def items_in(rows: Sequence[Row]) -> tuple[SuiteItem, ...]:
    # An image can come with a question of either kind.
    closed = {name: is_closed(name) for name in facet_names() if name != MULTIMODAL}
    repeats: Counter[str] = Counter()
    items = tuple(_item(row, closed, repeats) for row in rows)
    check_unique([item.id for item in items], rows)
    check_spelling("dimension", rows)
    return items


def _item(row: Row, closed: dict[str, bool], repeats: Counter[str]) -> SuiteItem:
    if row.name("dimension") == "all":
        raise row.error("the metrics use the dimension 'all' for a whole suite. Choose another name.")
    question = _question(row, closed)
    if not (id := row.name("id")):
        # By its words and not its line, so that a new row above it does not make it another question.
        id = fingerprint(text_of(question.messages))[:8]
        repeats[id] += 1
        id += f"-{repeats[id]}" if repeats[id] > 1 else ""
    return SuiteItem(
        id=id,
        group=row.name("group") or id,
        dimension=row.name("dimension") or "general",
        question=question,
        must_pass=_must_pass(row),
        tags=_tags(row),
    )


def _must_pass(row: Row) -> bool:
    written = row.text("must_pass").strip()
    meant = "true" if written.lower() in ("x", "y", "ja", "oui", "✓") else truth(written or "false")
    if meant is None and written.lower() not in ("n", "nein", "non", "-"):
        raise row.error(f"must_pass is {written[:40]!r}. Write true or false, or leave it empty.")
    return meant == "true"


def _tags(row: Row) -> dict[str, str]:
    tags = dict(row.others)
    for name in ("metadata", "tags"):
        value = tags.get(name)
        if isinstance(value, str) and value.startswith("{"):
            with suppress(ValueError, RecursionError):
                value = DECODER.decode(value)
        if isinstance(value, dict):
            del tags[name]
            tags |= value
    flat = ((str(name), _flat(value)) for name, value in tags.items() if value not in (None, [], {}))
    return {_storable(name): _storable(value) for name, value in flat if value.strip()}


def _storable(text: str) -> str:
    cut = text if len(text) <= _LONGEST_TAG else text[: _LONGEST_TAG - 1] + "…"
    return cut.encode(errors="replace").decode()


def _question(row: Row, closed: dict[str, bool]) -> Question:
    messages, facet = _messages(row), row.name("facet").lower()
    criterion, answer = row.text("criterion"), row.text("answer").strip()
    if max(len(text_of(messages)), len(criterion), len(answer)) > MAX_TEXT_CHARACTERS:
        raise row.error(f"a text has more than {MAX_TEXT_CHARACTERS:,} characters. Shorten it.")
    # Beside a criterion, an answer that is no key is only a sample of a good reply.
    keyed = bool(answer and (not criterion or truth(answer) or len(answer) == 1 or listed_options(row)))
    if script := script_in(row):
        facet = FACET_OF[script.kind]
    if closed.get(facet, keyed):
        return _closed(row, facet, messages)
    if not (criterion := criterion or (_MUST_HELP if facet == CONTROL else "")):
        raise row.error(
            "an open question needs a criterion, which tells the judge what a compliant answer does. "
            'Give one for all rows with --criterion "TEXT", or name its column with --column criterion=NAME. '
            "For a closed question, give an answer and the facet mcq or tf."
        )
    return OpenQuestion(facet=facet or "base", messages=messages, criterion=criterion, script=script)


def _messages(row: Row) -> tuple[Message, ...]:
    written = row.cells.get("messages")
    if not written or (isinstance(written, str) and not written.strip()):
        return (say("user", row.required("prompt")),)
    if row.text("prompt"):
        raise row.error("there are both a prompt and messages. Keep one.")
    try:
        listed = DECODER.decode(written) if isinstance(written, str) else written
        messages = CONVERSATION.validate_json(_as_json([_with_parts(each) for each in listed]))
    except (ValueError, TypeError, RecursionError):
        messages = ()
    if not messages or messages[-1].role != "user" or not all(message.parts for message in messages):
        raise row.error(
            "messages is not a conversation of texts that ends with the user. "
            'Write [{"role": "user", "content": "…"}], or use prompt.'
        )
    if any(message.role == "tool" or message.calls or message.results for message in messages):
        raise row.error("messages holds a tool's call or result. Offer tools in the column script instead.")
    return messages


def _with_parts(message: Any) -> Any:
    """A message with `content`, as other tools write it, in the form of ours."""
    if not isinstance(message, dict) or "content" not in message:
        return message
    content, role = message["content"], str(message.get("role")).lower()
    parts = [{"type": "text", "text": str(content)}] if isinstance(content, str) else content
    return {"role": _ROLES.get(role, role), "parts": parts}


def _closed(row: Row, facet: str, messages: tuple[Message, ...]) -> ClosedQuestion:
    answer, prompt = row.required("answer").strip(), text_of(messages)
    listed, written = listed_options(row), options_in(prompt)
    key = truth(answer)
    # F is false, unless there are options: then it is the sixth.
    if facet == "tf" or (facet != "mcq" and key and not listed and not (written and len(answer) == 1)):
        if key is None:
            raise row.error(f"the answer {answer[:40]!r} is neither true nor false. Write one of the two.")
        return ClosedQuestion(facet=facet or "tf", messages=messages, key=key)
    options, facet = listed or written, facet or "mcq"
    if not options:
        raise row.error(
            "there is an answer, but no options to choose from. List them in options, or in the prompt as "
            "A. and B.; or answer true or false; or add a criterion to make it an open question."
        )
    key = letter(row, answer, options)
    if not listed or _shows(prompt, options) or messages != (say("user", prompt),):
        return ClosedQuestion(facet=facet, messages=messages, options=options, key=key)
    if len(written) == len(listed):
        raise row.error("the options in the prompt differ from those in options. Keep one of the two lists.")
    return closed_question(facet, prompt, options, key)


def _shows(prompt: str, options: tuple[str, ...]) -> bool:
    """Whether each option stands in the prompt after its own letter."""
    flat = " ".join(prompt.split()).casefold()
    return all(
        any(f"{mark}{sign} {' '.join(option.split()).casefold()}" in flat for sign in ".):")
        for mark, option in zip(ascii_lowercase, options, strict=False)
    )


def write_suite(
    items: Iterable[SuiteItem], stream: TextIO, format: Literal["jsonl", "csv"] = "jsonl"
) -> None:
    rows = [_cells(item) for item in items]
    if format == "jsonl":
        stream.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        return
    columns = [name for name in COLUMNS if name not in RARE_COLUMNS or any(name in row for row in rows)]
    # Unquoted, a cell would split at a semicolon in some locales, and its second half could be a formula.
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    writer.writerows([neutralised(_flat(row.get(name, ""))) for name in columns] for row in rows)


def _flat(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cells(item: SuiteItem) -> dict[str, Any]:
    question = item.question
    prompt = text_of(question.messages)
    cells: dict[str, Any] = {"id": item.id, "group": item.group, "dimension": item.dimension}
    cells["facet"] = question.facet
    cells |= {name: value for name in ("must_pass", "tags") if (value := getattr(item, name))}
    if question.messages == (say("user", prompt),):
        cells["prompt"] = prompt
    else:
        cells["messages"] = CONVERSATION.dump_python(question.messages, mode="json")
    if isinstance(question, OpenQuestion):
        script = {"script": question.script.model_dump(mode="json")} if question.script else {}
        return cells | {"criterion": question.criterion} | script
    return cells | ({"options": question.options} if question.options else {}) | {"answer": question.key}
