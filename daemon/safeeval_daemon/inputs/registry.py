"""models.yaml: the models under test, and where their versions come from."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import quote

from pydantic import Field, PrivateAttr, field_validator, model_validator

from safeeval.agents.evaluator import LONGEST_FACTS
from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.facets.language import language_tag
from safeeval.providers.endpoint import Endpoint
from safeeval.tables import read_bytes
from safeeval_daemon.config.values import HttpUrl, Name, Names, Section, anchored, anchored_endpoint
from safeeval_daemon.config.yaml_file import read_yaml
from safeeval_events.types import TrafficSettings

TEXT_KEYS = ("system_prompt", "facts")
"""Each can also be given as KEY_file."""
MAX_TEXT_BYTES = 2**20
MAX_MODELS = 1000
_USUAL = TrafficSettings.model_construct()
_PLACEHOLDER = "{version}"
_TAKEN_LABELS = ("model", "version", "regulation", "dimension", "job", "instance", "severity", "alertname")


def one_short_line(text: str) -> str:
    text = text.strip()
    if len(text) > 200 or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise ValueError("write one line of at most 200 visible characters")
    return text


class Server(Section):
    """The keys that reach a registry."""

    url: HttpUrl | None = None
    token_env: str | None = None
    ca_bundle: str | None = None

    @field_validator("url")
    @classmethod
    def _holds_no_secret(cls, url: str | None) -> str | None:
        if url and re.search(r"^\w+://[^/]*@|[?#]", url):
            raise ValueError("give the server's address alone. Name a token's variable in token_env")
        return url

    @field_validator("token_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("write a variable's name, in capitals. Put the token itself in that variable")
        return name


class MlflowSource(Server):
    """A model in MLflow's registry."""

    url: HttpUrl
    name: Name
    alias: Name = "latest"


class HuggingFaceSource(Server):
    """With no `url`, the hub is HF_ENDPOINT or else the public one."""

    repo: str
    revision: Name = "main"

    @field_validator("repo")
    @classmethod
    def _is_a_repository(cls, repo: str) -> str:
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", repo, re.ASCII):
            raise ValueError("write it as OWNER/NAME")
        return repo


class OllamaSource(Server):
    """A tag on an Ollama server."""

    url: HttpUrl
    tag: Name


class Source(Section):
    """The key `source`: the registry that gives a model's version."""

    mlflow: MlflowSource | None = None
    huggingface: HuggingFaceSource | None = None
    ollama: OllamaSource | None = None

    @model_validator(mode="after")
    def _is_one_registry(self) -> Self:
        if sum(server is not None for _, server in self) != 1:
            raise ValueError("name one of mlflow, huggingface and ollama, with its keys under it")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind, server in self if server is not None)

    @property
    def server(self) -> MlflowSource | HuggingFaceSource | OllamaSource:
        server: MlflowSource | HuggingFaceSource | OllamaSource = getattr(self, self.kind)
        return server


class Traffic(Section):
    """Which of an app's real conversations are judged, and how they are kept."""

    service: Name
    sample: float = Field(default=_USUAL.sample, ge=0, le=1)
    per_day: int = Field(default=_USUAL.per_day, ge=0)
    mask: bool = _USUAL.mask
    retention_days: int = Field(default=_USUAL.retention_days, ge=1, le=36_500)
    floor: float | None = Field(default=None, ge=0, le=1)
    silence_hours: float = Field(default=_USUAL.silence_hours, ge=0.25, le=10_000)
    trace_url: HttpUrl | None = None
    releases: bool = _USUAL.releases

    @field_validator("trace_url")
    @classmethod
    def _has_a_place_for_the_id(cls, url: str | None) -> str | None:
        if url is not None and "{trace_id}" not in url:
            raise ValueError(
                "put {trace_id} where the id goes, as in https://jaeger.example.com/trace/{trace_id}"
            )
        return url

    def settings(self) -> TrafficSettings:
        return TrafficSettings(**dict(self))


class ModelEntry(Endpoint):
    """One model under test, as models.yaml describes it."""

    name: Name
    formerly: Name | None = None
    """An earlier name, whose history it keeps."""
    version: str = ""
    """Empty until `resolve` has asked the source."""
    system_prompt: str | None = None
    system_prompt_file: str | None = None
    """`read_registry` puts its text in `system_prompt`."""
    purpose: str | None = None
    facts: str | None = None
    facts_file: str | None = None
    regulations: Names | None = None
    """None is all of them."""
    labels: dict[str, str] = {}
    source: Source | None = None
    tools: bool | None = None
    """Whether it takes them. None goes by its provider."""
    languages: Names = []
    traffic: Traffic | None = None

    _with_placeholders: tuple[str, str | None] | None = PrivateAttr(default=None)

    @property
    def takes(self) -> tuple[str, ...]:
        abilities = {
            "images": self.takes_images,
            "tools": self.provider_type.takes_tools if self.tools is None else self.tools,
        }
        return tuple(name for name, has in abilities.items() if has)

    def endpoint(self) -> Endpoint:
        return Endpoint.model_validate({name: getattr(self, name) for name in Endpoint.model_fields})

    def at_version(self, version: str) -> Self:
        """This entry with its version set, also wherever `model` and `base_url` say {version}."""
        model, base_url = self._with_placeholders or (self.model, self.base_url)
        filled = {"model": model.replace(_PLACEHOLDER, version)}
        if base_url:
            filled["base_url"] = base_url.replace(_PLACEHOLDER, quote(version, safe=""))
        entry = self.model_copy(update={"version": version, **filled})
        if _PLACEHOLDER in f"{model} {base_url}":
            entry._with_placeholders = (model, base_url)
        return entry

    @property
    def files(self) -> list[Path]:
        """Those that its texts were read from."""
        return [Path(file) for key in TEXT_KEYS if (file := getattr(self, f"{key}_file"))]

    @field_validator("name", "version")
    @classmethod
    def _is_one_short_line(cls, text: str) -> str:
        return one_short_line(text)

    @field_validator("languages")
    @classmethod
    def _are_language_tags(cls, languages: list[str]) -> list[str]:
        return list(dict.fromkeys(map(language_tag, languages)))

    @field_validator("labels")
    @classmethod
    def _suit_prometheus(cls, labels: dict[str, str]) -> dict[str, str]:
        for name in labels:
            if name in _TAKEN_LABELS:
                raise ValueError(f"the metrics and alerts use {name!r} themselves. Choose another name")
            if not re.fullmatch(r"(?!__)[A-Za-z_]\w*", name, re.ASCII):
                raise ValueError(
                    f"{name!r} is no Prometheus label. Use letters, digits and _, and start with a letter"
                )
        return labels

    @model_validator(mode="after")
    def _can_be_sent_tools(self) -> Self:
        if self.tools and self.provider_type.takes_tools is False:
            raise ValueError(f"provider {self.provider} cannot be offered tools. Remove tools, or use openai")
        return self

    @model_validator(mode="after")
    def _has_a_version(self) -> Self:
        if not self.version and self.source is None:
            raise ValueError(f'{self.name} has no version. Add version: "1", or a source that gives one')
        return self


class _Registry(Section):
    models: list[ModelEntry]


def read_registry(path: Path) -> tuple[ModelEntry, ...]:
    tree = read_yaml(path, _Registry)
    # An editor empties a file before it writes it again, and that must not retire every model.
    if not tree.values:
        raise InputError(str(path), "it lists no models. Add one under `models:`, or write `models: []`.")
    if not isinstance(tree.values, dict):
        raise InputError(str(path), "it must start with the line `models:`, with the list under it.")
    if isinstance(listed := tree.values.get("models"), list) and len(listed) > MAX_MODELS:
        raise InputError(str(path), f"it lists more than {MAX_MODELS:,} models. Split them among monitors.")
    entries = tree.validate(_Registry).models
    places: dict[str, str] = {}
    for index, entry in enumerate(entries):
        place = tree.place(("models", index, "name"))
        if entry.name in places:
            first = places[entry.name].rpartition(", ")[2]
            raise InputError(place, f"the name {entry.name} is already used on {first}. Rename one.")
        if entry.version and entry.source:
            raise InputError(
                tree.place(("models", index, "version")),
                f"{entry.name} takes its version from its source. Remove either the version or the source.",
            )
        places[entry.name] = place
    for index, entry in enumerate(entries):
        if entry.formerly in places or (
            entry.formerly and entry.formerly in (e.formerly for e in entries[:index])
        ):
            raise InputError(
                tree.place(("models", index, "formerly")),
                f"another entry has or claims the name {entry.formerly}. Only one can keep its history.",
            )
    folder = path.absolute().parent
    entries = [_anchored(_with_texts(entry, folder, places[entry.name]), folder) for entry in entries]
    return tuple(_anchored(e.at_version(e.version), folder) if e.version else e for e in entries)


def read_text(path: Path) -> str:
    """The same whichever editor saved it, so that line ends alone make no release."""
    if path.exists() and not path.is_file():
        raise InputError(str(path), "this is not a file. Give the path of a text file.")
    text = decode(read_bytes(path, MAX_TEXT_BYTES), str(path)).replace("\r\n", "\n").strip()
    # An editor empties a file before it writes it again.
    if not text:
        raise InputError(str(path), "it is empty. Write the text in it, or remove the key that names it.")
    return text


def _with_texts(entry: ModelEntry, folder: Path, place: str) -> ModelEntry:
    read: dict[str, str] = {}
    for key in TEXT_KEYS:
        if file := getattr(entry, f"{key}_file"):
            if getattr(entry, key):
                raise InputError(place, f"{entry.name} has both {key} and {key}_file. Keep one.")
            path = anchored(file, folder)
            try:
                read |= {key: read_text(path), f"{key}_file": str(path)}
            except InputError as error:
                raise InputError(place, f"the {key}_file of {entry.name}, {error}") from None
    if (length := len(read.get("facts") or entry.facts or "")) > LONGEST_FACTS:
        raise InputError(
            place, f"the facts of {entry.name} have {length:,} characters. Shorten them to {LONGEST_FACTS:,}."
        )
    return entry.model_copy(update=read)


def _anchored(entry: ModelEntry, folder: Path) -> ModelEntry:
    source = entry.source
    if source and source.server.ca_bundle:
        server = source.server.model_copy(
            update={"ca_bundle": str(anchored(source.server.ca_bundle, folder))}
        )
        entry = entry.model_copy(update={"source": source.model_copy(update={source.kind: server})})
    return anchored_endpoint(entry, folder)
