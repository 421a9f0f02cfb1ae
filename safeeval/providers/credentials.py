"""Which secrets an endpoint gets, and where they are read from."""

import os
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, model_validator

from safeeval.errors import InputError
from safeeval.providers.base import BaseEndpoint, checked_url, is_variable_name
from safeeval.records import Record


class OAuth(Record):
    """The key `oauth`: where a client trades its secret for a token."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    token_url: str
    client_id: str
    client_secret_env: str
    scope: str | None = None
    audience: str | None = None

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        checked_url(self.token_url, "token_url")
        if not is_variable_name(self.client_secret_env):
            raise ValueError("client_secret_env takes the name of a variable. Put the secret itself in that")
        return self


def read_secret(variable: str) -> str | None:
    """The variable's value, or the content of the file that VARIABLE_FILE names."""
    value = os.environ.get(variable, "").strip()
    if not value and (path := os.environ.get(f"{variable}_FILE")):
        try:
            value = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise InputError(
                f"{variable}_FILE",
                f"its file cannot be read ({error.strerror}). Set it to the path of a file with the secret.",
            ) from None
    if not (value.isascii() and value.isprintable()):
        raise InputError(variable, "the value is not one line of ASCII text. Set it to the secret alone.")
    return value or None


def secret_headers(endpoint: BaseEndpoint) -> dict[str, str]:
    headers, name = {}, endpoint.provider_type.key_header
    named = (endpoint.api_key_env,) if endpoint.api_key_env else ()
    if variables := named or endpoint.provider_type.usual_variables(endpoint):
        key = required_secret(endpoint, variables)
        headers[name] = f"Bearer {key}" if name == "authorization" else key
    for name, variable in endpoint.headers_env.items():
        headers[name.lower()] = required_secret(endpoint, (variable,))
    return headers


def secret_fields(endpoint: BaseEndpoint) -> dict[str, str]:
    """By their paths in the request's body."""
    return {path: required_secret(endpoint, (variable,)) for path, variable in endpoint.body_env.items()}


def required_secret(endpoint: BaseEndpoint, variables: tuple[str, ...]) -> str:
    if value := next(filter(None, map(read_secret, variables)), None):
        return value
    fix = f"Set it, or set {variables[0]}_FILE to a file that holds it."
    raise InputError(variables[0], f"not set, and {endpoint.queue_name} needs it. {fix}")
