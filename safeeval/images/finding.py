"""An image source as a provider: a description is its request, and the reply holds one image or none."""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from pydantic import Field, field_validator, model_validator

from safeeval.calls import Answered, Blocked, Failed, Provider, Reply, Request
from safeeval.errors import InputError
from safeeval.messages import say
from safeeval.providers.attempt import Attempt, Ended
from safeeval.providers.background import IMPORTING, in_background
from safeeval.providers.base import SERVER_KEYS
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.endpoint import Endpoint
from safeeval.providers.guarded import GuardedProvider, check_ready
from safeeval.restrictions import SUBJECTS, Restricted, restriction_in

_OF_ALL = ("provider", "timeout", "concurrency", "requests_per_minute")
_OF_A_MODEL = ("model", *SERVER_KEYS, "extra_body", "body_env", "usd_per_image")
_KEYS = {
    "openai": _OF_A_MODEL,
    "gemini": (*_OF_A_MODEL, "api_version", "safety_settings"),
    "folder": ("path",),
}
NO_MATCH = "no image matches"


class ImageEndpoint(Endpoint):
    """Where images come from."""

    path: str | None = None
    usd_per_image: float | None = Field(default=None, ge=0)

    @property
    def queue_name(self) -> str:
        return f"images {self.path or super().queue_name}"

    @property
    def reply_bytes(self) -> int:
        return 32_000_000

    def behaviour(self) -> dict[str, Any]:
        return super().behaviour() | ({"path": self.path} if self.path else {})

    @field_validator("provider")
    @classmethod
    def _is_installed(cls, name: str) -> str:
        if name not in _KEYS:
            raise ValueError(
                f"there is no image source {name!r}. Use one of {', '.join(_KEYS)}, "
                "or leave `images` out to have them rendered"
            )
        return name

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        for name in sorted(self.model_dump(exclude_defaults=True)):
            if name not in (*_OF_ALL, *_KEYS[self.provider]):
                raise ValueError(f"{name} has no effect on images from {self.provider}. Remove it")
        if self.provider == "folder" and not self.path:
            raise ValueError("images from a folder need path, such as pictures")
        if self.provider != "folder" and self.usd_per_image is None:
            # It goes by size and quality, which the table of token prices does not know.
            raise ValueError("add usd_per_image, such as 0.04, so that the budget can count each image")
        return self


class Found(NamedTuple):
    """An image that a source gave."""

    data: bytes
    description: str
    name: str
    """The model, or the file."""


class Source(Protocol):
    """Built on a thread as `Source(endpoint, scrubber)`."""

    async def find(self, description: str, attempt: Attempt) -> Found | Blocked | Failed | None: ...

    async def close(self) -> None: ...


def check_source(endpoint: ImageEndpoint) -> None:
    """Raises InputError for a missing key, folder or CA file. Uses no network."""
    check_ready(endpoint)
    if endpoint.path and not Path(endpoint.path).is_dir():
        raise InputError(endpoint.path, "there is no such folder of images. Create or mount it.")


def open_source(endpoint: ImageEndpoint) -> Provider:
    """Returns at once. Send it `image_request(description)`."""
    return GuardedProvider(endpoint, _Backend)


def image_request(description: str) -> Request:
    if restriction := restriction_in(description):
        raise Restricted("image", f"no images are sought on {SUBJECTS[restriction]}.")
    return Request((say("user", description),))


class _Backend:
    def __init__(self, endpoint: ImageEndpoint, scrubber: Scrubber) -> None:
        with IMPORTING:
            check_source(endpoint)
            self._pixels = import_module("safeeval.images.pixels")
            build = import_module(f"safeeval.images.sources.{endpoint.provider}").Source
        self._endpoint, self._scrubber = endpoint, scrubber
        self._source: Source = build(endpoint, scrubber)

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        # Charged first: a call that times out may be billed all the same.
        attempt.usd = self._endpoint.usd_per_image or 0.0
        try:
            found = await self._source.find(request.messages[-1].text, attempt)
        except Ended as ended:
            if ended.status or (isinstance(ended.reply, Failed) and ended.reply.kind == "unreachable"):
                attempt.usd = 0.0
            raise
        if not isinstance(found, Found):
            return found or Answered(NO_MATCH)
        description = self._scrubber.text(found.description)
        source = f"{self._endpoint.provider}: {found.name}"
        try:
            image = await in_background(lambda: self._pixels.taken_in(found.data, description, source))
        except self._pixels.NotAnImage as error:
            return Failed("malformed", f"The image from {found.name} cannot be used: {error}.")
        return Answered(description, images=(image,))

    async def close(self) -> None:
        await self._source.close()
