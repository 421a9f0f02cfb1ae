"""Where a model is and how to call it: the shared keys, and those that each provider declares."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

from pydantic import create_model, field_validator, model_validator

from safeeval.providers.base import BUILT_IN, SAMPLING_KEYS, SERVER_KEYS, BaseEndpoint, provider_named
from safeeval.providers.body_secrets import put_at
from safeeval.providers.plugins import plugin_names

_PROVIDERS = [provider_named(name) for name in BUILT_IN]
_OWN = {name: (f.annotation, f) for each in _PROVIDERS for name, f in each.own_keys.model_fields.items()}
_NOT_FOR_ALL = ("deployment", "api_version", "body_env", *SAMPLING_KEYS, *SERVER_KEYS, *_OWN)
_ACCESS = {
    "api_version",
    "body_env",
    *SERVER_KEYS,
    *(name for each in _PROVIDERS for name in each.access_keys),
}
_BEHAVIOUR = ("provider", "model", "max_tokens", *(name for name in _NOT_FOR_ALL if name not in _ACCESS))

if TYPE_CHECKING:
    _AllKeys = BaseEndpoint
else:
    _AllKeys = create_model("AllKeys", __base__=BaseEndpoint, **_OWN)


class Endpoint(_AllKeys):
    """Where a model is and how to call it."""

    def behaviour(self) -> dict[str, Any]:
        """What can change a reply. Unset values are left out, so that a new setting changes no hash."""
        names = _BEHAVIOUR if self.model or self.deployment else (*_BEHAVIOUR, "base_url")
        return {name: getattr(self, name) for name in names if self._is_set(name)}

    def _is_set(self, name: str) -> bool:
        return (value := getattr(self, name)) is not False and value not in (None, "", {}, [])

    @field_validator("provider")
    @classmethod
    def _is_installed(cls, name: str) -> str:
        if name not in BUILT_IN and name not in (plugins := plugin_names()):
            raise ValueError(
                f"there is no provider {name!r}. Use one of {', '.join((*BUILT_IN, *plugins))}; "
                "for Ollama, vLLM and other compatible servers, use openai with a base_url"
            )
        return name

    @model_validator(mode="after")
    def _fits_its_provider(self) -> Self:
        if self.provider not in BUILT_IN:
            return self
        taken = (*self.provider_type.shared_keys, *self.provider_type.own_keys.model_fields)
        if idle := [name for name in _NOT_FOR_ALL if name not in taken and self._is_set(name)]:
            raise ValueError(f"{idle[0]} has no effect with provider {self.provider}. Remove it")
        for name, what in self.provider_type.needed_keys.items():
            if not str(getattr(self, name) or "").strip():
                raise ValueError(f"provider {self.provider} needs {what}")
        self.provider_type.check(self)
        for path in self.body_env:
            put_at(deepcopy(getattr(self, "request_template", None) or self.extra_body), path, "")
        if self.extra_body.get("stream") or {"messages", "contents", "model"} & self.extra_body.keys():
            raise ValueError("extra_body cannot set model, messages, contents or stream. Remove that key")
        return self
