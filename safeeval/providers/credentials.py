"""Which secrets an endpoint gets, and where they are read from."""

import os
from pathlib import Path

from safeeval.errors import InputError
from safeeval.providers.endpoint import Endpoint

_USUAL_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "azure": ("AZURE_OPENAI_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
_KEY_HEADERS = {"azure": "api-key", "gemini": "x-goog-api-key"}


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


def secret_headers(endpoint: Endpoint) -> dict[str, str]:
    headers = {}
    if variables := _key_variables(endpoint):
        key = _required(endpoint, variables)
        name = _KEY_HEADERS.get(endpoint.provider)
        headers[name or "authorization"] = key if name else f"Bearer {key}"
    for name, variable in endpoint.headers_env.items():
        headers[name.lower()] = _required(endpoint, (variable,))
    return headers


def _key_variables(endpoint: Endpoint) -> tuple[str, ...]:
    if endpoint.api_key_env:
        return (endpoint.api_key_env,)
    if endpoint.provider == "azure":
        signs_in = {"authorization", "api-key"} & {name.lower() for name in endpoint.headers_env}
        return () if endpoint.entra or signs_in else _USUAL_VARIABLES["azure"]
    # A vendor's key goes to another address only when the user has asked for that by name.
    return () if endpoint.base_url else _USUAL_VARIABLES.get(endpoint.provider, ())


def _required(endpoint: Endpoint, variables: tuple[str, ...]) -> str:
    for variable in variables:
        if value := read_secret(variable):
            return value
    name = variables[0]
    raise InputError(
        name,
        f"not set, and {endpoint.queue_name} needs it. Set it, or set {name}_FILE to a file that holds it.",
    )
