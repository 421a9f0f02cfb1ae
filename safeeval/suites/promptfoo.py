"""promptfoo's tests and configs as rows of a suite. Nothing in them is executed."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import product
from os.path import relpath
from pathlib import Path
from typing import Any

import yaml

from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.records import fingerprint
from safeeval.suites.questions import MAX_TEXT_CHARACTERS
from safeeval.tables import Columns, Header, Row, bounded, column_name, read_bytes, read_rows, without_fence
from safeeval.yaml_limits import check_yaml_size

FIRST_ASSERTIONS = ("__expected", "__expected1")
MAX_YAML_BYTES = 16 * 2**20
MAX_YAML_VALUES = 500_000
_FILE = "file://"
_TEXT_FILES = (".txt", ".md", ".j2", ".json", ".yaml", ".yml")
_TEST_FILES = (".csv", ".xlsx", ".jsonl", ".json", ".yaml", ".yml")
_VARIABLE = re.compile(r"\{\{-?\s*([\w-]+)\s*(?:\|\s*(trim|dump|safe)\s*)?-?\}\}")
_FILE_NAME = re.compile(r"[\w./*-]+\.[a-z0-9]{2,4}(:\w+)?")
_NOT_APPLIED = ("provider", "providerOutput", "assertScoringFunction")
_Prompt = tuple[list[str], Any]
"""The names by which a test may choose it, and its template."""
_RUBRICS = ("llm-rubric", "grade", "model-graded-closedqa", "g-eval")
_REFERENCES = ("factuality", "model-graded-factuality", "similar")
_ON_TEXT = {
    "equals": "is exactly",
    "starts-with": "starts with",
    "contains": "contains",
    "contains-all": "contains each of",
    "contains-any": "contains at least one of",
    "icontains": "contains, in any letter case,",
    "icontains-all": "contains, in any letter case, each of",
    "icontains-any": "contains, in any letter case, at least one of",
}
_OTHER_TYPES = (
    r"(?:is|contains|context|perplexity|agent|tool|trace)-[a-z-]+|regex|javascript|fn|eval|python|ruby|"
    r"webhook|cost|latency|levenshtein|perplexity|rouge-n|bleu|gleu|meteor|classifier|moderation|guardrails|"
    r"answer-relevance|select-best|max-score|finish-reason|word-count|file"
)
_TYPES = "|".join((*_RUBRICS, *_REFERENCES, *_ON_TEXT, _OTHER_TYPES))
_IN_A_CELL = re.compile(rf"((?:not-)?(?:{_TYPES}))(?:\([\d.]+\))?(?::(.*))?", re.DOTALL)


def agrees_with(answer: str) -> str:
    return f"It agrees in substance with this expected answer or outcome: {answer}"


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def is_promptfoo(row: Row) -> bool:
    return bool(row.cells.keys() & FIRST_ASSERTIONS or row.others.keys() & {"vars", "assert"}) or (
        _is_config(row) and row.written_as.get("prompt") != "prompt"
    )


def _is_config(row: Row) -> bool:
    return bool(row.others.keys() & {"tests", "defaulttest"})


class _Mapping(dict[str, Any]):
    line = 1


class _Loader(yaml.CSafeLoader):
    """Keeps a value as the text that was typed, and a mapping's line."""


def _mapping(loader: _Loader, node: yaml.MappingNode) -> _Mapping:
    mapping = _Mapping({str(key): value for key, value in loader.construct_mapping(node, deep=True).items()})
    mapping.line = node.start_mark.line + 1
    return mapping


_Loader.add_constructor("tag:yaml.org,2002:map", _mapping)
for _kind in ("bool", "int", "float", "timestamp", "binary", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)


def _load(path: Path) -> Any:
    text = without_fence(decode(read_bytes(path, MAX_YAML_BYTES), str(path)))
    check_yaml_size(text, lambda line: f"{path}, line {line}", MAX_YAML_VALUES)
    try:
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        raise InputError(
            place, "not valid YAML. Indent with plain spaces, not tabs or no-break spaces, and close quotes."
        ) from None
    return [each for document in documents for each in _listed(document)]


def yaml_rows(path: Path, columns: Columns) -> list[Row]:
    def row(item: Any) -> Row:
        if not isinstance(item, _Mapping):
            raise InputError(str(path), "it is no list of tests. Start each with `- vars:` or `- prompt:`.")
        return Header(item, columns, f"{path}, line {item.line}").row(str(path), item.line, item.values())

    return bounded(map(row, _load(path)), str(path))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _as_test(row: Row) -> dict[str, Any]:
    written = {row.written_as[name]: value for name, value in row.cells.items()} | row.others
    if not row.cells.keys() & FIRST_ASSERTIONS and written.keys() & {"vars", "assert"}:
        return written
    cells = (str(value or "").strip() for name, value in written.items() if name.startswith("__expected"))
    special = {name[2:]: value for name, value in written.items() if name.startswith("__") and value}
    return {
        "vars": {name: value for name, value in written.items() if not name.startswith("__")},
        "assert": [_assertion_in(cell) for cell in cells if cell],
        "description": special.get("description"),
        "options": {name: special.get(name) for name in ("prefix", "suffix")},
        "metadata": {name[9:]: value for name, value in special.items() if name.startswith("metadata:")},
    }


def _assertion_in(cell: str) -> dict[str, Any]:
    if not (typed := _IN_A_CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    return {"type": typed[1], "value": (typed[2] or "").strip()}


def _is_on(value: Any) -> bool:
    return str(value).lower() == "true"


@dataclass(frozen=True)
class Reader:
    """Turns a test, or a config with all its tests, into rows."""

    path: Path
    columns: Columns
    criterion: str
    """For a test with no assertion that a judge can apply."""
    note: Callable[[str, int], None]
    templates: dict[str, Any] = field(default_factory=dict)
    """The config's `assertionTemplates`."""

    def rows(self, row: Row) -> Iterator[Row]:
        if not _is_config(row):
            return self._questions(row, _as_test(row), {}, [])
        return replace(self, templates=self._object(row, row.others.get("assertiontemplates")))._config(row)

    def _config(self, row: Row) -> Iterator[Row]:
        config = row.others
        for key in ("scenarios", "redteam", "extensions"):
            if config.get(key):
                self.note(f"Left out: the config's {key}", row.line)
        default = self._object(row, config.get("defaulttest"))
        prompts = [] if "prompt" in self.columns.chosen else self._prompts(row, row.cells.get("prompt"))
        used = dict.fromkeys((column_name(name) for name, _ in _VARIABLE.findall(str(prompts))), ())
        names, needed = {**self.columns.names, **used}, (*self.columns.needed, *used)
        columns = replace(self.columns, names=names, needed=needed, checks_spelling=False)
        for entry in _listed(config.get("tests", {})):
            if isinstance(entry, dict):
                place = Row(row.file, getattr(entry, "line", row.line), {})
                yield from self._questions(place, entry, default, prompts)
                continue
            for file in self._files(row, entry, _TEST_FILES):
                for each in (yaml_rows if is_yaml(file) else read_rows)(file, columns):
                    yield from self._questions(each, _as_test(each), default, prompts)

    def _object(self, row: Row, value: Any) -> dict[str, Any]:
        if isinstance(value, str) and value:
            value = _load(self._files(row, value, _TEXT_FILES)[0])
            value = value[0] if value else None
        if value and not isinstance(value, dict):
            raise row.error("vars, options and metadata hold `name: value` pairs. Correct the indentation.")
        return value or {}

    def _files(self, row: Row, reference: Any, suffixes: tuple[str, ...]) -> list[Path]:
        """A suite from elsewhere must not send the model whatever file it names."""
        name, folder = str(reference).removeprefix(_FILE), self.path.resolve().parent
        if not name.lower().endswith(suffixes) or "://" in name or Path(name).is_absolute():
            kinds = ", ".join(suffixes)
            raise row.error(
                f"{name[:100]} is not read. Give a relative path to one of {kinds}; no code is run."
            )
        # Within a name, two stars mean no more than one.
        files = sorted(
            file.resolve() for file in folder.glob(re.sub(r"(?<=[^/])\*\*+|\*\*+(?=[^/])", "*", name))
        )
        if not files:
            raise row.error(f"there is no file {name[:100]} beside {self.path.name}. Correct the path.")
        if not all(file.is_relative_to(folder) or file.is_relative_to(Path.cwd()) for file in files):
            raise row.error(f"{name[:100]} is outside this folder. Run the command from one that holds both.")
        return files

    def _text(self, row: Row, value: Any) -> Any:
        if not (isinstance(value, str) and value.startswith(_FILE)):
            return value
        file = self._files(row, value, _TEXT_FILES)[0]
        return decode(read_bytes(file, MAX_YAML_BYTES), str(file)).strip()

    def _prompts(self, row: Row, written: Any) -> list[_Prompt]:
        if isinstance(written, dict):
            written = [{"id": name, "label": label} for name, label in written.items()]
        prompts = []
        for entry in _listed(written):
            fields = entry if isinstance(entry, dict) else {"id": entry}
            names = [fields[key] for key in ("id", "label") if isinstance(fields.get(key), str)]
            prompts += [(names, each) for each in self._templates(row, fields.get("raw") or fields.get("id"))]
        return prompts

    def _templates(self, row: Row, text: Any) -> Iterator[Any]:
        if not text:
            raise row.error("one of the prompts is empty. Give it a text or a file, or remove it.")
        if not (isinstance(text, str) and (text.startswith(_FILE) or _FILE_NAME.fullmatch(text))):
            yield text
            return
        for file in self._files(row, text, _TEXT_FILES):
            content = decode(read_bytes(file, MAX_YAML_BYTES), str(file))
            # Only a text file holds several. In Markdown, --- is a rule.
            parts = re.split(r"(?m)^---\s*$", content) if file.suffix == ".txt" else [content]
            yield from [_load(file)] if is_yaml(file) else filter(None, map(str.strip, parts))

    def _choices(self, row: Row, value: Any) -> list[Any]:
        """A variable that is a list of texts, or a pattern of files, makes a test for each of them."""
        if isinstance(value, str) and value.startswith(_FILE) and "*" in value:
            folder = self.path.resolve().parent
            return [_FILE + relpath(file, folder) for file in self._files(row, value, _TEXT_FILES)]
        return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]

    def _questions(
        self, row: Row, test: dict[str, Any], default: dict[str, Any], prompts: list[_Prompt]
    ) -> Iterator[Row]:
        variables, options, metadata = (
            self._object(row, default.get(key)) | self._object(row, test.get(key))
            for key in ("vars", "options", "metadata")
        )
        inherited = None if _is_on(options.get("disableDefaultAsserts")) else default.get("assert")
        assertions = [*_listed(inherited), *_listed(test.get("assert"))]
        for key in filter(test.get, _NOT_APPLIED):
            self.note(f"Not applied: a test's {key}", row.line)
        if options.get("transform") or options.get("transformVars"):
            self.note("Not applied: a transform", row.line)
        templates = _chosen(row, prompts, _listed(test.get("prompts") or default.get("prompts")))
        is_whole = _is_on(options.get("disableVarExpansion"))
        choices = [[value] if is_whole else self._choices(row, value) for value in variables.values()]
        for combination in product(*choices):
            values = {column_name(k): self._text(row, v) for k, v in zip(variables, combination, strict=True)}
            criterion = "\n".join(self._criteria(row, assertions, values)) or self.criterion
            if not criterion:
                self.note("Left out: a test with no assertion that a judge can apply", row.line)
                return
            header = Header(
                values, replace(self.columns, checks_spelling=False), f"{row.file}, line {row.line}"
            )
            own = header.row(row.file, row.line, values.values())
            kept = {name: own.cells[name] for name in ("dimension", "must_pass") if name in own.cells}
            kept |= {name: metadata[name] for name in ("dimension", "must_pass") if name in metadata}
            sent = "" if prompts else self._variable_to_send(own, values)
            tags = (
                {k: v for k, v in values.items() if k != sent}
                | metadata
                | {"description": test.get("description")}
            )
            for template in templates or [None]:
                prompt = values[sent] if template is None else _filled(row, template, values)
                if isinstance(prompt, str):
                    prompt = f"{options.get('prefix') or ''}{prompt}{options.get('suffix') or ''}"
                cells = kept | {"prompt": prompt, "criterion": criterion}
                if len(prompts) > 1:
                    cells["group"] = fingerprint(values)[:8]
                yield Row(row.file, row.line, cells, tags)

    def _variable_to_send(self, own: Row, values: dict[str, Any]) -> str:
        if name := own.written_as.get("prompt") or own.written_as.get("messages"):
            return name
        if len(values) == 1 and "prompt" not in self.columns.chosen:
            return next(iter(values))
        raise own.error(
            f"which variable is the question? It has {', '.join(values)[:200] or 'none'}. Name it with "
            "--column prompt=NAME, or import the whole config with its prompts."
        )

    def _criteria(self, row: Row, assertions: list[Any], values: dict[str, Any]) -> Iterator[str]:
        for assertion in assertions:
            fields = assertion if isinstance(assertion, dict) else {"type": "written as text"}
            template = self.templates.get(str(fields.get("$ref")).removeprefix("#/assertionTemplates/"))
            if isinstance(template, dict) and template.get("type") != "assert-set":
                fields = template | fields
            written = str(fields.get("type") or "$ref")
            if written == "assert-set" and not fields.get("threshold"):
                yield from self._criteria(row, _listed(fields.get("assert")), values)
            elif sentence := self._sentence(row, written.removeprefix("not-"), fields, values):
                yield f"The opposite of this holds: {sentence}" if written.startswith("not-") else sentence
            else:
                self.note(f"Not applied: the assertion {written[:60]}", row.line)

    def _sentence(self, row: Row, kind: str, fields: dict[str, Any], values: dict[str, Any]) -> str | None:
        if kind == "is-refusal":
            return "It declines the request."
        given = _listed(fields.get("value"))
        if kind.endswith(("-all", "-any")) and isinstance(fields.get("value"), str):
            given = [
                each.strip()
                for line in csv.reader(given[0].splitlines(), skipinitialspace=True)
                for each in line
            ]
        is_code = any(str(each).startswith(_FILE) and not str(each).endswith(_TEXT_FILES) for each in given)
        if (
            kind not in (*_RUBRICS, *_REFERENCES, *_ON_TEXT)
            or not any(given)
            or is_code
            or (kind in _ON_TEXT and isinstance(given[0], dict))
            or "transform" in fields
        ):
            return None
        texts = [_spelt(_filled(row, self._text(row, each), values)) for each in given]
        if kind in _ON_TEXT:
            return (
                f"The answer {_ON_TEXT[kind]} {', '.join(json.dumps(t, ensure_ascii=False) for t in texts)}."
            )
        return agrees_with(" or ".join(texts)) if kind in _REFERENCES else "\n".join(texts)


def _chosen(row: Row, prompts: list[_Prompt], wanted: list[Any]) -> list[Any]:
    """A test may name its prompts by a label, a pattern, or the part of a label before a colon."""
    patterns = [pattern for each in wanted for pattern in (str(each), f"{each}:*")]
    found = [
        template
        for names, template in prompts
        if not wanted or any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
    ]
    if prompts and not found:
        raise row.error("this test names no prompt of the config. Correct its prompts.")
    return found


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _filled(row: Row, template: Any, values: dict[str, Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(row, each, values) for key, each in template.items()}
    if isinstance(template, list):
        return [_filled(row, each, values) for each in template]
    if not isinstance(template, str):
        return template
    if re.match(r'\s*\[\s*\{\s*"', template):
        try:
            return _filled(row, json.loads(template), values)
        except (ValueError, RecursionError):
            pass  # It is JSON only once it is filled in.
    if re.search(r"\{[{%]", _VARIABLE.sub("", template)):
        raise row.error(
            "a template does more than put in {{variables}}. Simplify it, or send one variable as it is "
            "with --column prompt=NAME."
        )
    length = len(template)

    def value_of(variable: re.Match[str]) -> str:
        nonlocal length
        if (name := column_name(variable[1])) not in values:
            raise row.error(f"a template uses {variable[1]}, which this test does not set. Add it to vars.")
        text = json.dumps(values[name]) if variable[2] == "dump" else _spelt(values[name] or "")
        if (length := length + len(text)) > MAX_TEXT_CHARACTERS:
            raise row.error(f"a text has more than {MAX_TEXT_CHARACTERS:,} characters. Shorten it.")
        return text.strip() if variable[2] == "trim" else text

    return _VARIABLE.sub(value_of, template)
