"""OAuth's client credentials: a token that is fetched when first needed, and renewed before it runs out."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote_plus

from authlib.oauth2 import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_token_request

from safeeval.calls import Failed
from safeeval.providers.attempt import Ended, mapping, parse, string
from safeeval.providers.base import BaseEndpoint
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.credentials import OAuth, required_secret
from safeeval.providers.transport import HttpTransport

_FORM = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
_EARLY_SECONDS = 60.0


class TokenSource:
    """One token for all the calls to an endpoint."""

    def __init__(self, oauth: OAuth, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        self._oauth, self._endpoint, self._scrubber = oauth, endpoint, scrubber
        # The application's own headers and secrets are not for the issuer.
        issuer = endpoint.model_copy(update={"headers": {}, "headers_env": {}, "body_env": {}})
        self._transport = HttpTransport(issuer, oauth.token_url, scrubber)
        self._ways = [
            ("client_secret_basic", True),
            ("client_secret_post", True),
            ("client_secret_basic", False),
        ]
        self._token, self._renew_at, self._renewing = "", -math.inf, asyncio.Lock()

    async def token(self, refused: str) -> str:
        async with self._renewing:
            if self._token == refused or time.monotonic() >= self._renew_at:
                try:
                    await self._renew()
                except Ended as ended:
                    raise Ended(_as_sign_in_failure(ended)) from None
            return self._token

    async def close(self) -> None:
        await self._transport.close()

    async def _renew(self) -> None:
        asked_at = time.monotonic()
        content = await self._ask()
        try:
            reply = mapping(parse(content))
        except Ended:
            # What came is not shown, since it may hold a token.
            reply = {}
        token, seconds = string(reply.get("access_token")), math.inf
        if not (token and token.isascii() and token.isprintable()):
            raise Ended(Failed("unauthorized", "its reply is no JSON with an access_token."))
        with suppress(KeyError, TypeError, ValueError):
            seconds = float(reply["expires_in"])
        self._token, self._renew_at = token, asked_at + seconds - min(_EARLY_SECONDS, seconds / 4)

    async def _ask(self) -> bytes:
        """Issuers differ in where they take the secret, and in whether they percent-decode it."""
        oauth, refusals = self._oauth, []
        secret = required_secret(self._endpoint, (oauth.client_secret_env,))
        form = prepare_token_request("client_credentials", scope=oauth.scope, audience=oauth.audience)
        sent = []
        for way in self._ways:
            auth = ClientAuth(oauth.client_id, secret, way[0], encode_client_credentials=way[1])
            if (request := auth.prepare("POST", oauth.token_url, dict(_FORM), form)) in sent:
                continue
            sent.append(request)
            url, headers, body = request
            self._scrubber.learn((secret, quote_plus(secret), headers.get("Authorization", "")))
            try:
                content = await self._transport.post(url, body.encode(), headers)
            except Ended as ended:
                if ended.status not in (400, 401, 403, 422):
                    raise
                refusals.append(ended)
            else:
                self._ways = sorted(self._ways, key=way.__ne__)
                return content
        raise refusals[0]


def _as_sign_in_failure(ended: Ended) -> Failed:
    """The issuer's status must not be read as the application's."""
    reply = ended.reply if isinstance(ended.reply, Failed) else Failed("unauthorized", ended.reply.reason)
    kind = "unauthorized" if reply.kind == "rejected" else reply.kind
    return replace(reply, kind=kind, detail=f"oauth.token_url gave no token: {reply.detail}")
