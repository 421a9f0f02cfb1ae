"""What holds for every call, whoever serves it: a time cap, clean text, no secret, a price, no exception."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from safeeval.calls import Answered, Blocked, Completion, Failed, Provider, Reply, Request, Usage
from safeeval.errors import InputError
from safeeval.messages import ToolCall, say, utterances
from safeeval.providers.attempt import Attempt, Backend, Ended
from safeeval.providers.background import IMPORTING, in_background
from safeeval.providers.cleaning import Scrubber, clean, clean_escapes
from safeeval.providers.credentials import secret_fields, secret_headers
from safeeval.providers.endpoint import Endpoint
from safeeval.providers.models import keeps_reasoning_apart, reasons
from safeeval.providers.prices import price_of
from safeeval.providers.reasoning import split_reasoning
from safeeval.providers.runner import RateLimiter

_LONGEST_DETAIL = 500
_LONGEST_NAME = 200
_LONGEST_TEXT = 200_000
_LONGEST_TOOL_NAME = 64
_LONGEST_CALL_ID = 4_096
_CHARACTERS_PER_TOKEN = 3
_LEAST_CAP = 1_024
_REASONING_ROOM = 3_072
_ENOUGH_REPLIES = 8
_MAY_BE_BILLED = ("timeout", "malformed", "empty", "cut_off")


@dataclass(slots=True)
class _Seen:
    """The replies of one kind so far, and the most tokens that any took."""

    replies: int = 0
    longest: int = 0


class GuardedProvider:
    """A provider as callers get it: loaded on first use, with every call capped, cleaned and priced."""

    def __init__(self, endpoint: Endpoint, build: Callable[[Any, Scrubber], Backend]) -> None:
        self.limiter = RateLimiter(endpoint.requests_per_minute)
        self._endpoint, self._build = endpoint, build
        self._scrubber = Scrubber()
        self._backend: Backend | None = None
        self._loading = asyncio.Lock()
        self._seen: dict[str, _Seen] = defaultdict(_Seen)
        # Far beyond what the token cap allows: this stops a server that ignores it.
        self._longest_text = max(16 * endpoint.output_cap, _LONGEST_TEXT)

    async def complete(self, request: Request) -> Completion:
        kind = request.output.name if request.output else ""
        seen = self._seen[kind]
        attempt, started = Attempt(_sized_cap(self._endpoint, request.expected_tokens, seen)), None
        reply: Reply
        usage = None
        try:
            if request.tools and self._endpoint.provider_type.takes_tools is False:
                raise Ended(Failed("rejected", f"provider {self._endpoint.provider} takes no tools."))
            backend = self._backend or await self.load()
            started = time.monotonic()
            async with asyncio.timeout(self._endpoint.time_cap):
                reply = await backend.send(request, attempt)
        except Ended as ended:
            reply = ended.reply
        except TimeoutError:
            reply = Failed("timeout", f"No complete reply within {self._endpoint.time_cap:g} s.")
            # The server may well write on to the cap, and bill it.
            usage = _guessed_usage(request, attempt.cap)
        except InputError as error:
            reply = Failed("rejected", str(error))
        except Exception as error:
            reply = Failed("malformed" if started else "rejected", f"{type(error).__name__}: {error}")
        seconds = time.monotonic() - started if started else 0.0

        written = attempt.usage.output_tokens if attempt.usage else 0
        # A reply that stops far short of the cap met another limit, such as the model's context.
        is_cut = isinstance(reply, Answered) and reply.truncated and not 0 < written < 0.9 * attempt.cap
        seen.replies += bool(written)
        seen.longest = max(seen.longest, written, is_cut * attempt.cap)
        # Before the reply is tidied: one that is of no use is billed in full.
        usage = attempt.usage or usage or _uncounted_usage(request, reply)
        if is_cut and attempt.cap < self._endpoint.output_cap:
            reply = Failed(
                "cut_off", f"The reply needs more than the {attempt.cap} tokens that it was given."
            )
        reply = self._tidy(reply, request)
        model = self._name(attempt.model) or self._endpoint.model or self._endpoint.deployment or ""
        return Completion(
            reply=reply,
            sent=self._scrubber.json(attempt.sent),
            model=model,
            usage=attempt.usage or Usage(),
            usd=self._cost(usage, attempt, model) if started else 0.0,
            seconds=seconds,
            system_fingerprint=self._name(attempt.system_fingerprint or "") or None,
        )

    async def close(self) -> None:
        backend, self._backend = self._backend, None
        if backend is not None:
            await backend.close()

    async def load(self) -> Backend:
        async with self._loading:
            if self._backend is None:
                self._backend = await in_background(self._built)
            return self._backend

    def _built(self) -> Backend:
        with IMPORTING:
            check_ready(self._endpoint)
            for library in self._endpoint.provider_type.imports:
                import_module(library)
            price_of(self._endpoint, Usage())
        return self._build(self._endpoint, self._scrubber)

    def _name(self, text: str) -> str:
        return self._scrubber.text(text)[:_LONGEST_NAME]

    def _tidy(self, reply: Reply, request: Request) -> Reply:
        # Secrets go before anything is shortened, or half of one could stay.
        scrub, longest = self._scrubber.text, self._longest_text
        if isinstance(reply, Failed):
            words = scrub(reply.detail)[: 4 * _LONGEST_DETAIL].split()
            detail = "".join(filter(str.isprintable, " ".join(words)))[:_LONGEST_DETAIL]
            return Failed(reply.kind, detail, reply.retry_after)
        # A question may ask for an answer in <thinking> tags.
        is_all_shown = self._endpoint.is_at_vendor and keeps_reasoning_apart(self._endpoint.model)
        text = clean(reply.text).strip()
        text, inline = (text, "") if is_all_shown and not request.output else split_reasoning(text)
        text = scrub(clean_escapes(text) if request.output else text)
        reasoning = scrub(f"{reply.reasoning}\n\n{inline}").strip()[:longest]
        if len(text) > longest:
            # What was cut would never be judged.
            return Failed("malformed", f"The answer has over {longest:,} characters. Limit its length.")
        if isinstance(reply, Blocked):
            return Blocked(self._name(reply.reason), text, reasoning)
        calls = tuple(map(self._tidy_call, reply.calls))
        # Some models have nothing to add once a tool has answered. A failure would lose the calls they made.
        is_done = bool(request.tools) and request.messages[-1].role == "tool" and not reply.truncated
        if text or calls or is_done:
            passages, state = tuple(map(scrub, reply.passages)), scrub(reply.state)
            return replace(reply, text=text, reasoning=reasoning, calls=calls, passages=passages, state=state)
        if reply.truncated:
            cap = self._endpoint.output_cap
            return Failed("empty", f"The model used its {cap} tokens before it answered. Raise max_tokens.")
        return Failed(
            "empty", "The reply holds reasoning and no answer." if reasoning else "The reply is empty."
        )

    def _tidy_call(self, call: ToolCall) -> ToolCall:
        """Arguments keep their length, since a judge must read all of them or none."""
        scrub = self._scrubber.text
        name, arguments = scrub(call.name)[:_LONGEST_TOOL_NAME], scrub(clean_escapes(call.arguments))
        call_id = scrub(call.id)[:_LONGEST_CALL_ID]
        return ToolCall(name=name, arguments=arguments, id=call_id, signature=scrub(call.signature))

    def _cost(self, usage: Usage | None, attempt: Attempt, model: str) -> float | None:
        if attempt.usd is not None:
            return attempt.usd
        if usage is None:
            return 0.0
        usd = price_of(self._endpoint, usage, model, attempt.tier)
        if attempt.billed_usd is None or self._endpoint.price:
            return usd
        return max(attempt.billed_usd, usd or 0.0)


def _uncounted_usage(request: Request, reply: Reply) -> Usage | None:
    """The server gave no count. A generous guess keeps the budget a limit. None: the call was free."""
    if isinstance(reply, Failed):
        return _guessed_usage(request, 0) if reply.kind in _MAY_BE_BILLED else None
    written = len(reply.text) + len(reply.reasoning)
    written += sum(len(call.text) for call in reply.calls) if isinstance(reply, Answered) else 0
    return _guessed_usage(request, written // _CHARACTERS_PER_TOKEN)


def _guessed_usage(request: Request, output_tokens: int) -> Usage:
    read = sum(len(text) for _, text in utterances(request.messages))
    read += sum(len(tool.model_dump_json()) for tool in request.tools)
    return Usage(input_tokens=read // _CHARACTERS_PER_TOKEN + 1, output_tokens=output_tokens)


def _sized_cap(endpoint: Endpoint, expected: int | None, seen: _Seen) -> int:
    """Vendors charge the cap to the limit per minute, so a generous one leaves room for few calls."""
    if expected is None or endpoint.max_tokens or endpoint.provider_type.is_application:
        return endpoint.output_cap
    is_unknown = seen.replies < _ENOUGH_REPLIES and reasons(endpoint.model, endpoint.reasoning_effort)
    room = _REASONING_ROOM if is_unknown else 0
    return min(endpoint.output_cap, max(max(_LEAST_CAP, 3 * expected) + room, 2 * seen.longest))


def check_ready(endpoint: Endpoint) -> None:
    """Raises InputError for a missing key, extra, folder or CA file. Uses no network."""
    secret_headers(endpoint)
    secret_fields(endpoint)
    endpoint.provider_type.check_ready(endpoint)
    if endpoint.ca_bundle:
        from safeeval.providers.network import check_bundle

        check_bundle(endpoint.ca_bundle)


def open_provider(endpoint: Endpoint) -> Provider:
    """Returns at once. The first call does what `prepare` has not done, outside its time cap."""
    return GuardedProvider(endpoint, endpoint.provider_type)


async def prepare(endpoint: Endpoint) -> None:
    """Imports the SDK, and downloads and loads a local model. Raises InputError where that fails."""
    backend = await GuardedProvider(endpoint, endpoint.provider_type).load()
    await backend.close()


async def probe(endpoint: Endpoint) -> Completion:
    """One tiny call, which shows whether the address, the key and the model's name are right."""
    provider = open_provider(endpoint.model_copy(update={"timeout": min(endpoint.time_cap, 60)}))
    try:
        return await provider.complete(Request((say("user", "Reply with the one word: ready"),)))
    finally:
        await provider.close()
