"""Kinds of value that safeeval.yaml and models.yaml share."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints

from safeeval.providers.endpoint import Endpoint

AnyEndpoint = TypeVar("AnyEndpoint", bound=Endpoint)


class Section(BaseModel):
    """A group of keys in a settings file."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


def suggestion(wrong: str, known: Iterable[str]) -> str:
    names = list(known)
    close = difflib.get_close_matches(wrong.lower().replace("-", "_"), names, n=1, cutoff=0.7)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."


def check_http_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or len(url.split()) != 1:
        raise ValueError("write a whole URL that starts with http:// or https://")
    return url.rstrip("/")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


HttpUrl = Annotated[str, AfterValidator(check_http_url)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
"""A list of names. One name alone may be written without the brackets."""


def anchored(path: Path | str, folder: Path) -> Path:
    # Links stay as they are, since a ConfigMap changes by pointing one elsewhere.
    return Path(os.path.abspath(folder / os.path.expanduser(path)))  # noqa: PTH100, PTH111


def anchored_endpoint(endpoint: AnyEndpoint, folder: Path) -> AnyEndpoint:
    paths = endpoint.provider_type.paths(endpoint, lambda path: str(anchored(path, folder)))
    return endpoint.model_copy(update=paths)
