"""Gemini on Google Cloud (Vertex AI), through google-genai, with Google credentials or a key."""

import asyncio
import os
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field

from safeeval.calls import Failed
from safeeval.errors import InputError
from safeeval.providers.attempt import Ended
from safeeval.providers.background import in_background
from safeeval.providers.base import BaseEndpoint
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.gemini import Gemini, GeminiKeys

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_MULTI_REGIONS = ("us", "eu")


class _Keys(GeminiKeys):
    project: str | None = None
    location: Annotated[str, Field(pattern="^[a-z][a-z0-9-]*$")] | None = None
    google_credentials: bool = False
    """Sends them to a `base_url` that is not Google's, too."""


class Vertex(Gemini):
    """`provider: vertex`."""

    own_keys, access_keys = _Keys, ("project", "location", "google_credentials")
    key_variables, sign_in_variables = (), ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT")
    imports = (*Gemini.imports, "google.auth.transport.requests")

    @classmethod
    def check(cls, endpoint: BaseEndpoint) -> None:
        if "claude" in endpoint.model:
            raise ValueError("provider vertex serves Gemini. For Claude, use provider anthropic or bedrock")
        if endpoint.own(_Keys).google_credentials and endpoint.api_key_env:
            raise ValueError("google_credentials and api_key_env are two ways to sign in. Keep one")
        super().check(endpoint)

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        from google.oauth2.credentials import Credentials

        from safeeval.providers.sdk_transport import NO_KEY
        from safeeval.providers.transport import HttpTransport

        keys = endpoint.own(_Keys)
        location = keys.location or os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
        base_url = endpoint.base_url or os.environ.get("GOOGLE_VERTEX_BASE_URL") or _address(location)
        is_google = not endpoint.base_url or (urlsplit(base_url).hostname or "").endswith(".googleapis.com")
        has_key = endpoint.api_key_env or "authorization" in map(str.lower, endpoint.headers_env)
        identity = (
            _Identity(endpoint.ca_bundle) if keys.google_credentials or (is_google and not has_key) else None
        )
        project = keys.project or os.environ.get("GOOGLE_CLOUD_PROJECT") or (identity and identity.project)
        self._endpoint = endpoint
        self._transport = HttpTransport(endpoint, base_url, scrubber, identity.token if identity else None)
        if project:
            # The SDK gets a stand-in, or it would look for credentials of its own.
            stand_in = Credentials(NO_KEY, quota_project_id=identity and identity.quota_project)  # type: ignore[no-untyped-call]
            self._connect(base_url, enterprise=True, project=project, location=location, credentials=stand_in)
        elif identity:
            raise InputError(
                "provider vertex", "no project is set. Add project: ID, or set GOOGLE_CLOUD_PROJECT."
            )
        else:
            self._connect(base_url, enterprise=True, api_key=NO_KEY)


def _address(location: str) -> str:
    if location in _MULTI_REGIONS:
        return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{'' if location == 'global' else f'{location}-'}aiplatform.googleapis.com"


class _Identity:
    """Application Default Credentials."""

    def __init__(self, ca_bundle: str | None) -> None:
        import google.auth
        import requests
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request

        from safeeval.providers.network import trust

        session, adapter = requests.Session(), requests.adapters.HTTPAdapter()
        if ca_bundle:
            adapter.poolmanager.connection_pool_kw["ssl_context"] = trust(ca_bundle)
        session.mount("https://", adapter)
        self._request, self._renewing = Request(session), asyncio.Lock()
        try:
            found: Any = google.auth.default(scopes=[_SCOPE])
        except GoogleAuthError as error:
            fix = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
            raise Ended(Failed("unauthorized", f"{fix} {error}")) from None
        self._credentials, self.project = found
        self.quota_project = self._credentials.quota_project_id

    async def token(self, refused: str) -> str:
        from google.auth.exceptions import GoogleAuthError, TransportError

        async with self._renewing:
            if not self._credentials.valid or self._credentials.token == refused:
                try:
                    await in_background(lambda: self._credentials.refresh(self._request))
                except GoogleAuthError as error:
                    kind: Any = "unreachable" if isinstance(error, TransportError) else "unauthorized"
                    raise Ended(Failed(kind, f"Google gave no token: {error}")) from None
            return str(self._credentials.token)
