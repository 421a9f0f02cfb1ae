"""Asks MLflow, the Hugging Face hub or Ollama for a model's current version.

A version on the hub is a hash of the files that decide what a model says. The commit would not do, since an
edit to the model card changes it.
"""

import base64
import json
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

from safeeval.errors import InputError
from safeeval.providers.credentials import read_secret
from safeeval.providers.network import proxy_for, trust
from safeeval.records import fingerprint
from safeeval_daemon.inputs.registry import HuggingFaceSource, MlflowSource, ModelEntry, OllamaSource

if TYPE_CHECKING:
    import aiohttp
TIMEOUT_SECONDS = 10.0
_MAX_BYTES = 16 * 1024 * 1024
_MAX_REDIRECTS = 3

_WEIGHTS_OR_CONFIG = re.compile(
    r".*\.(safetensors|gguf|bin|pt|pth|onnx|onnx_data|h5|msgpack|npz|index\.json|model|tiktoken|jinja)"
    r"|(.*_)?config\.json|(tokenizer|tekken|params|vocab|added_tokens|special_tokens_map|chat_template)\.json"
    r"|(merges|vocab)\.txt|(modeling|configuration|tokenization)_.*\.py"
)
_LEFT_BY_TRAINING = re.compile(
    r"(.*/)?((checkpoint-\d+|runs)/.*|(training_args|optimizer|scheduler|scaler|rng_state[^/]*)\.\w+)"
)
_API = "/api/2.0/mlflow/registered-models"
_NOT_A_REGISTRY = "its reply is not what such a registry sends. Check the url."


class RegistryError(Exception):
    """The cause and the fix. It quotes nothing that the server sent, which could repeat a token."""


@dataclass(frozen=True)
class Client:
    """One GET of JSON from a registry, bounded in time and size."""

    url: str
    authorization: str | None
    ca_bundle: str | None

    async def get(self, path: str, **query: str) -> tuple[int, Any]:
        """The status, and the body if it is JSON."""
        import aiohttp

        url = f"{self.url}{path}?{urlencode(query)}".removesuffix("?")
        try:
            async with aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
                headers={"Authorization": self.authorization} if self.authorization else None,
            ) as session:
                return await self._follow(session, url)
        except TimeoutError:
            raise RegistryError(f"no reply within {TIMEOUT_SECONDS:g} s. Check that it is running.") from None
        except aiohttp.ClientSSLError:
            problem = "no trusted TLS connection. Check the url, or set ca_bundle to your CA's certificate."
            raise RegistryError(problem) from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise RegistryError("cannot be reached. Check the url, the server and any proxy.") from None

    async def _follow(self, session: "aiohttp.ClientSession", url: str) -> tuple[int, Any]:
        authorities, proxy = trust(self.ca_bundle), proxy_for(self.url)
        for _ in range(_MAX_REDIRECTS + 1):
            async with session.get(url, allow_redirects=False, ssl=authorities, proxy=proxy) as response:
                if response.status // 100 != 3:
                    return response.status, await _json(response)
                url = urljoin(url, response.headers.get("Location", ""))
            if urlsplit(url)[:2] != urlsplit(self.url)[:2]:
                break
        raise RegistryError("it redirects elsewhere, as to a sign-in page. Give the API's own address.")


async def _json(response: "aiohttp.ClientResponse") -> Any:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > _MAX_BYTES:
            raise RegistryError("its reply is over 16 MB. Check that the url is the registry's.")
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def expect_success(status: int) -> None:
    if status in (401, 403):
        raise RegistryError(f"it refuses access (HTTP {status}). Name a valid token's variable in token_env.")
    if status != 200:
        raise RegistryError(f"it answers HTTP {status}. Check the url and the server.")


def hub_of(source: HuggingFaceSource) -> str:
    from_environment = os.environ.get("HF_ENDPOINT", "").rstrip("/")
    return source.url or from_environment or "https://huggingface.co"


async def _hub_version(source: HuggingFaceSource, authorization: str | None, ca_bundle: str | None) -> str:
    # HF_TOKEN is for the usual hub, and no other gets it.
    if not authorization and not source.url and (token := read_secret("HF_TOKEN")):
        authorization = f"Bearer {token}"
    path = f"/api/models/{source.repo}/revision/{quote(source.revision, safe='')}"
    status, body = await Client(hub_of(source), authorization, ca_bundle).get(path, blobs="true")
    # The hub does not tell a private repository from one that is not there.
    if status in (401, 404):
        raise RegistryError(
            f"it shows no {source.repo} at the revision {source.revision!r}. "
            "Correct them; for a private model, set HF_TOKEN or token_env."
        )
    expect_success(status)
    files = {
        file["rfilename"]: (file.get("lfs") or {}).get("sha256") or file["blobId"]
        for file in body["siblings"]
        if _shapes_replies(file["rfilename"])
    }
    if not files:
        raise RegistryError(f"{source.repo} holds no weights or config. Name a model's repository.")
    return fingerprint(files)[:12]


def _shapes_replies(path: str) -> bool:
    return bool(_WEIGHTS_OR_CONFIG.fullmatch(path.rpartition("/")[2])) and not _LEFT_BY_TRAINING.fullmatch(
        path
    )


async def _mlflow_version(source: MlflowSource, authorization: str | None, ca_bundle: str | None) -> str:
    client = Client(source.url, authorization or _usual_authorization(), ca_bundle)
    latest = source.alias.lower() == "latest"
    if latest:
        status, body = await client.get(f"{_API}/get", name=source.name)
    else:
        status, body = await client.get(f"{_API}/alias", name=source.name, alias=source.alias)
    code = body.get("error_code") if isinstance(body, dict) else None
    # MLflow calls an unknown alias an invalid parameter.
    if code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
        alias = "" if latest else f" with the alias {source.alias!r}"
        raise RegistryError(f"it has no model {source.name!r}{alias}. Register it, or correct the source.")
    expect_success(status)
    if not latest:
        return str(int(body["model_version"]["version"]))
    # There is one latest version for each stage.
    versions = body["registered_model"].get("latest_versions", [])
    ready = [int(each["version"]) for each in versions if each.get("status", "READY") == "READY"]
    if not ready:
        raise RegistryError(f"the model {source.name!r} has no version yet. Register one.")
    return str(max(ready))


def _usual_authorization() -> str | None:
    user, password = (read_secret(f"MLFLOW_TRACKING_{name}") for name in ("USERNAME", "PASSWORD"))
    if user and password:
        return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    token = read_secret("MLFLOW_TRACKING_TOKEN")
    return f"Bearer {token}" if token else None


async def _ollama_version(source: OllamaSource, authorization: str | None, ca_bundle: str | None) -> str:
    # The model's base_url ends in /v1, and gets pasted here.
    status, body = await Client(source.url.removesuffix("/v1"), authorization, ca_bundle).get("/api/tags")
    expect_success(status)
    for model in body["models"] or []:
        if _in_full(model["name"]) == _in_full(source.tag):
            return bytes.fromhex(model["digest"].removeprefix("sha256:")).hex()[:12]
    raise RegistryError(f"it has no model {source.tag!r}. Pull or create it, or correct the tag.")


def _in_full(tag: str) -> str:
    return tag.lower() if ":" in tag.rpartition("/")[2] else f"{tag.lower()}:latest"


async def resolve(entry: ModelEntry) -> ModelEntry:
    """Pass the entry as it was read each time: the result no longer says where {version} stood."""
    if entry.source is None:
        return entry
    server = entry.source.server
    try:
        if version := await _ask(server, server.ca_bundle or entry.ca_bundle):
            return entry.at_version(version)
        problem = _NOT_A_REGISTRY
    except RegistryError as error:
        problem = str(error)
    except (KeyError, TypeError, ValueError, AttributeError):
        problem = _NOT_A_REGISTRY
    place = f" at {server.url}" if server.url else ""
    raise InputError(f"model {entry.name}, {entry.source.kind}{place}", problem)


async def _ask(server: MlflowSource | HuggingFaceSource | OllamaSource, ca_bundle: str | None) -> str:
    authorization = None
    if name := server.token_env:
        if not (token := read_secret(name)):
            raise RegistryError(f"{name} is not set. Set it, or {name}_FILE, to the registry's token.")
        authorization = f"Bearer {token}"
    match server:
        case MlflowSource():
            return await _mlflow_version(server, authorization, ca_bundle)
        case HuggingFaceSource():
            return await _hub_version(server, authorization, ca_bundle)
        case OllamaSource():
            return await _ollama_version(server, authorization, ca_bundle)
