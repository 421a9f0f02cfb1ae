"""What all providers share: the keys of an endpoint, and the class through which one declares itself."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar, Self, TypeVar, cast
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from safeeval.calls import Blocked, Failed, Reply, Request
from safeeval.errors import InputError
from safeeval.providers import statuses
from safeeval.providers.attempt import Attempt
from safeeval.providers.body_secrets import refuse_secrets
from safeeval.providers.cleaning import Scrubber
from safeeval.records import Record

BUILT_IN = ("openai", "azure", "anthropic", "bedrock", "gemini", "vertex", "local", "http", "python")
"""Each is a module of this package, which holds one subclass of `BaseProvider`."""

AUDIT_USER = "safeeval-monitor"
"""The end user that calls are made for, so that a provider can tell an audit from the account's customers."""

SERVER_KEYS = ("base_url", "api_key_env", "headers", "headers_env", "ca_bundle")
SAMPLING_KEYS = ("temperature", "top_p", "seed", "reasoning_effort", "extra_body")
_SECRET_NAME = re.compile(r"authorization|cookie|password|secret|signature|(key|token)$|^(sig|code)$", re.I)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
K = TypeVar("K", bound=Record)


def _can_be_stored(value: dict[str, Any]) -> dict[str, Any]:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("a value here, such as a date, has no JSON form. Put it in quotes") from None
    refuse_secrets(value)
    return value


JsonObject = Annotated[dict[str, Any], AfterValidator(_can_be_stored)]


class Price(Record):
    """USD per million tokens."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class BaseEndpoint(Record):
    """The keys that several providers take. It names the variables that hold secrets, and holds none."""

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
    extra_body: JsonObject = Field(default_factory=dict)

    timeout: float | None = Field(default=None, gt=0)
    concurrency: int | None = Field(default=None, gt=0)
    requests_per_minute: float | None = Field(default=None, gt=0)
    price: Price | None = None
    images: bool | None = None
    """Whether it takes them. None goes by its provider and name."""

    headers: dict[str, str] = Field(default_factory=dict)
    headers_env: dict[str, str] = Field(default_factory=dict)
    body_env: dict[str, str] = Field(default_factory=dict)
    """From a path in the request's body to the variable that holds its value."""
    ca_bundle: str | None = None

    deployment: str | None = None
    api_version: str | None = None

    @property
    def provider_type(self) -> type["BaseProvider"]:
        return provider_named(self.provider)

    @property
    def is_at_vendor(self) -> bool:
        return not self.base_url or self.provider_type.has_own_address

    @property
    def takes_images(self) -> bool:
        if self.images is not None:
            return self.images
        # No API says so. Behind another address, a name may stand for any model or a text-only gateway.
        return self.is_at_vendor and bool(re.search(self.provider_type.vision_models, self.model.lower()))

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
        return self.max_tokens or self.provider_type.output_caps[not self.is_at_vendor]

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
        return self.provider_type.is_embedded

    def max_in_flight(self, default: int) -> int:
        return 1 if self.is_small else self.concurrency or default

    def own(self, keys: type[K]) -> K:
        """The values of a provider's own keys."""
        return cast(K, keys.model_construct(**{name: getattr(self, name) for name in keys.model_fields}))

    @field_validator("base_url")
    @classmethod
    def _is_a_url_without_secrets(cls, url: str | None) -> str | None:
        return None if url is None else checked_url(url, "base_url")

    @model_validator(mode="after")
    def _secrets_stay_outside(self) -> Self:
        for variable in (self.api_key_env, *self.headers_env.values(), *self.body_env.values()):
            if variable is not None and not is_variable_name(variable):
                raise ValueError(
                    "api_key_env, headers_env and body_env take the name of an environment variable, "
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


def checked_url(url: str, key: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s\x00-\x1f]", url):
        raise ValueError(f"{key} is not a URL. Write it like http://127.0.0.1:8000/v1")
    if "@" in parts.netloc or any(_SECRET_NAME.search(name) for name, _ in parse_qsl(parts.query)):
        raise ValueError(
            f"{key} holds a credential, which would be stored. Remove it, "
            "and name its variable in api_key_env or headers_env"
        )
    return url


def is_variable_name(text: str) -> bool:
    looks_like_a_key = len(text) >= 30 and re.search("[a-z]", text) and re.search(r"\d", text)
    return bool(re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII)) and not looks_like_a_key


class BaseProvider(ABC):
    """One provider: what it declares, and how it makes a call.

    Its file is imported at start-up, so the SDK is imported in `__init__`, which runs on a thread.
    """

    own_keys: ClassVar[type[Record]] = Record
    """The config keys that it adds. Each needs a default."""
    access_keys: ClassVar[tuple[str, ...]] = ()
    """Those of its own keys that cannot change a reply, and so make no new revision."""
    shared_keys: ClassVar[tuple[str, ...]] = (*SERVER_KEYS, *SAMPLING_KEYS, "body_env")
    needed_keys: ClassVar[Mapping[str, str]] = {"model": "a model. Add model: NAME"}
    key_variables: ClassVar[tuple[str, ...]] = ()
    sign_in_variables: ClassVar[tuple[str, ...]] = ()
    """Those that show `init` that this machine can sign in without a key."""
    key_header: ClassVar[str] = "authorization"
    imports: ClassVar[tuple[str, ...]] = ()
    """The libraries that `__init__` imports."""
    seller: ClassVar[str | None] = None
    """Its name in the table of prices."""
    takes_tools: ClassVar[bool | None] = False
    """None: only where the model's entry says so."""
    vision_models: ClassVar[str] = "(?!)"
    output_caps: ClassVar[tuple[int, int]] = (8192, 8192)
    """At the vendor, whose models need room to reason, and at another address."""
    has_own_address: ClassVar[bool] = False
    is_embedded: ClassVar[bool] = False
    is_application: ClassVar[bool] = False
    """A team's own program: `doctor` shows what was read from it, and it always gets the full cap."""

    @abstractmethod
    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None: ...

    @abstractmethod
    async def send(self, request: Request, attempt: Attempt) -> Reply: ...

    async def close(self) -> None:
        if transport := getattr(self, "_transport", None):
            await transport.close()

    @classmethod
    def check(cls, endpoint: BaseEndpoint) -> None:
        """Raises ValueError for keys that do not go together."""
        if endpoint.base_url and "?" in endpoint.base_url:
            raise ValueError("base_url must end before the '?'. For Azure, set api_version instead")

    @classmethod
    def check_ready(cls, endpoint: BaseEndpoint) -> None:
        """Raises InputError for what this machine lacks. Uses no network."""
        return

    @classmethod
    def usual_variables(cls, endpoint: BaseEndpoint) -> tuple[str, ...]:
        # A vendor's key goes to another address only when the user has asked for that by name.
        return cls.key_variables if endpoint.is_at_vendor else ()

    @classmethod
    def ending_of(cls, status: int, headers: Mapping[str, str], body: bytes, now: float) -> Failed | Blocked:
        """What an HTTP error means."""
        return statuses.ending_of(status, headers, body, now)

    @classmethod
    def paths(cls, endpoint: BaseEndpoint, anchored: Callable[[str], str]) -> dict[str, str]:
        """Its keys that name a file or folder, made absolute."""
        return {"ca_bundle": anchored(endpoint.ca_bundle)} if endpoint.ca_bundle else {}


@cache
def provider_named(name: str) -> type[BaseProvider]:
    module = import_module(f"safeeval.providers.{name if name in BUILT_IN else 'plugins'}")
    own = (each for each in vars(module).values() if getattr(each, "__module__", "") == module.__name__)
    return next(each for each in own if isinstance(each, type) and issubclass(each, BaseProvider))


def require_extra(extra: str, setting: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            setting, f'needs the extra `{extra}`. In the project\'s folder, run: pip install ".[{extra}]"'
        )
