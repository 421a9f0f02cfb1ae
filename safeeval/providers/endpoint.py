"""Where a model is and how to call it. It names the variables that hold secrets, and holds none itself."""

import json
import re
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from safeeval.providers import templates
from safeeval.records import Record

BUILT_IN = ("openai", "azure", "gemini", "local", "http")
PLUGIN_GROUP = "safeeval.providers"

_OWNER = {
    "deployment": "azure",
    "api_version": "azure gemini",
    "entra": "azure",
    "safety_settings": "gemini",
    "request_template": "http",
    "answer_path": "http",
    "quantisation": "local",
    "reasoning_effort": "openai azure gemini",
    "seed": "openai azure gemini",
    "extra_body": "openai azure gemini",
    **dict.fromkeys(("temperature", "top_p"), "openai azure gemini local"),
    **dict.fromkeys(
        ("base_url", "api_key_env", "headers", "headers_env", "ca_bundle"), "openai azure gemini http"
    ),
}
_BEHAVIOUR = (
    "provider",
    "model",
    "max_tokens",
    "temperature",
    "top_p",
    "seed",
    "reasoning_effort",
    "extra_body",
    "deployment",
    "safety_settings",
    "request_template",
    "answer_path",
    "quantisation",
)
_SECRET_NAME = re.compile(r"authorization|cookie|password|secret|signature|(key|token)$|^(sig|code)$", re.I)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Price(Record):
    """USD per million tokens."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)


class Endpoint(Record):
    # A key pasted into the wrong setting must not come back in the error.
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    provider: str
    model: str = ""
    base_url: str | None = None
    api_key_env: str | None = None

    max_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    seed: int | None = None
    reasoning_effort: str | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict)

    timeout: float | None = Field(default=None, gt=0)
    concurrency: int | None = Field(default=None, gt=0)
    requests_per_minute: float | None = Field(default=None, gt=0)
    price: Price | None = None

    headers: dict[str, str] = Field(default_factory=dict)
    headers_env: dict[str, str] = Field(default_factory=dict)
    ca_bundle: str | None = None

    deployment: str | None = None
    api_version: str | None = None
    entra: bool = False
    safety_settings: dict[str, str] = Field(default_factory=dict)
    request_template: dict[str, Any] | None = None
    answer_path: str | None = None
    quantisation: Literal["none", "Q4_0", "Q4K", "Q5K", "Q6K", "Q8_0"] | None = None

    @property
    def server(self) -> str:
        return (self.base_url or self.provider).partition("?")[0].rstrip("/")

    @property
    def queue_name(self) -> str:
        """Endpoints with the same queue share one limit on calls in flight, and one rate."""
        return f"{self.server} {self.deployment or self.model}".rstrip()

    @property
    def output_cap(self) -> int:
        """The most tokens that one reply may take, reasoning included."""
        if self.max_tokens:
            return self.max_tokens
        if self.is_small:
            return 768
        # A self-hosted server rejects a cap beyond its context; hosted models need room to reason.
        return 4096 if self.base_url and self.provider in ("openai", "http") else 8192

    @property
    def reply_bytes(self) -> int:
        """The most that is read of one reply."""
        return max(2_000_000, 64 * self.output_cap)

    @property
    def time_cap(self) -> float:
        """The most seconds that one call may take."""
        return self.timeout or (600.0 if self.is_small else 180.0)

    @property
    def is_small(self) -> bool:
        return self.provider == "local"

    def max_in_flight(self, default: int) -> int:
        return 1 if self.provider == "local" else self.concurrency or default

    def behaviour(self) -> dict[str, Any]:
        """What can change a reply. Unset values are left out, so that a new setting changes no hash."""
        names = _BEHAVIOUR if self.model or self.deployment else (*_BEHAVIOUR, "base_url")
        return {name: value for name in names if (value := getattr(self, name)) not in (None, "", {})}

    @field_validator("provider")
    @classmethod
    def _is_installed(cls, name: str) -> str:
        if name in BUILT_IN:
            return name
        from importlib.metadata import entry_points

        known = (*BUILT_IN, *sorted(entry_points(group=PLUGIN_GROUP).names))
        if name not in known:
            raise ValueError(
                f"there is no provider {name!r}. Use one of {', '.join(known)}; "
                "for Ollama, vLLM and other compatible servers, use openai with a base_url"
            )
        return name

    @field_validator("base_url")
    @classmethod
    def _is_a_url_without_secrets(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"[\s\x00-\x1f]", url):
            raise ValueError("base_url is not a URL. Write it like http://127.0.0.1:8000/v1")
        if "@" in parts.netloc or any(_SECRET_NAME.search(name) for name, _ in parse_qsl(parts.query)):
            raise ValueError(
                "base_url holds a credential, which would be stored. Remove it, "
                "and name its variable in api_key_env or headers_env"
            )
        return url

    @field_validator("api_version", mode="before")
    @classmethod
    def _date_is_text(cls, version: object) -> object:
        # YAML reads an unquoted 2024-10-21 as a date.
        return version.isoformat() if hasattr(version, "isoformat") else version

    @field_validator("extra_body", "request_template")
    @classmethod
    def _is_json(cls, value: dict[str, Any] | None) -> dict[str, Any] | None:
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("a value here, such as a date, has no JSON form. Put it in quotes") from None
        return value

    @model_validator(mode="after")
    def _secrets_stay_outside(self) -> Self:
        for variable in (self.api_key_env, *self.headers_env.values()):
            if variable is not None and not _is_variable_name(variable):
                raise ValueError(
                    "api_key_env and headers_env take the name of an environment variable, "
                    "such as OPENAI_API_KEY. Put the key itself in that variable"
                )
        if not all(_HEADER_NAME.fullmatch(name) for name in (*self.headers, *self.headers_env)):
            raise ValueError("a header's name is not valid. Write it like X-Team, with no space or colon")
        for name, value in self.headers.items():
            if _SECRET_NAME.search(name):
                raise ValueError(
                    f"the header {name} would be stored with its secret. "
                    f"Put the value in a variable, and write headers_env: {{{name}: VARIABLE}}"
                )
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"the header {name} must be one line of ASCII text")
        return self

    @model_validator(mode="after")
    def _fits_its_provider(self) -> Self:
        if self.provider not in BUILT_IN:
            return self
        for name, owners in _OWNER.items():
            value = getattr(self, name)
            if value is not False and value not in (None, {}) and self.provider not in owners.split():
                raise ValueError(f"{name} has no effect with provider {self.provider}. Remove it")
        if self.provider == "http":
            self._check_http()
        elif self.base_url and "?" in self.base_url:
            raise ValueError("base_url must end before the '?'. For Azure, set api_version instead")
        elif self.provider == "azure":
            self._check_azure()
        elif not self.model.strip():
            raise ValueError(f"provider {self.provider} needs a model. Add model: NAME")
        if self.extra_body.get("stream") or {"messages", "contents", "model"} & self.extra_body.keys():
            raise ValueError("extra_body cannot set model, messages, contents or stream. Remove that key")
        return self

    def _check_azure(self) -> None:
        if not self.base_url:
            raise ValueError("provider azure needs base_url, such as https://NAME.openai.azure.com")
        if not (self.deployment or self.model):
            raise ValueError("provider azure needs a deployment. Add deployment: NAME")
        if self.entra and self.api_key_env:
            raise ValueError("entra and api_key_env are two ways to sign in. Keep one")

    def _check_http(self) -> None:
        if not self.base_url:
            raise ValueError("provider http needs base_url: the address that takes the POST")
        if self.request_template is None:
            raise ValueError('provider http needs request_template, such as {question: "{{prompt}}"}')
        if self.answer_path is None:
            raise ValueError(
                'provider http needs answer_path, such as choices[0].text, or "$" for the whole reply'
            )
        templates.check(self.request_template)
        templates.steps_of(self.answer_path)


def _is_variable_name(text: str) -> bool:
    looks_like_a_key = len(text) >= 30 and re.search("[a-z]", text) and re.search(r"\d", text)
    return bool(re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII)) and not looks_like_a_key
