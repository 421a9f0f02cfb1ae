"""A team's own function, called in this process: it takes the messages and returns the answer."""

import asyncio
import importlib
import inspect
import json
import os
import re
import sys
import threading
import time
from collections.abc import AsyncIterable, Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from safeeval.calls import Answered, Blocked, Failed, Reply, Request
from safeeval.errors import InputError
from safeeval.providers.attempt import Attempt, Ended
from safeeval.providers.background import in_background
from safeeval.providers.base import BaseEndpoint, BaseProvider
from safeeval.providers.chat import chat_messages, with_schema
from safeeval.providers.cleaning import Scrubber
from safeeval.records import Record
from safeeval.traffic.marks import audit_headers

_NAME = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$|_TOKEN_BEDROCK$")
# A shorter value may be a word, such as "password", and hiding that would garble answers.
_SHORTEST_SECRET = 16
_IMPORTING = threading.Lock()
_IMPORTED: dict[str, tuple[str, int | None]] = {}
"""The team's modules, each with its file and when that was last written."""
_REGISTERED: dict[str, Callable[..., Any]] = {}


class _Keys(Record):
    callable: str | None = None
    python_path: str | None = None


class Python(BaseProvider):
    """`provider: python`."""

    own_keys, access_keys, shared_keys = _Keys, ("python_path",), ()
    needed_keys = {"callable": 'callable, such as "myapp.bot:answer"'}
    imports, is_application = ("jmespath",), True

    @classmethod
    def check(cls, endpoint: BaseEndpoint) -> None:
        if (name := endpoint.own(_Keys).callable or "") not in _REGISTERED and not _NAME.fullmatch(name):
            raise ValueError('callable is a module, a colon and a function. Write it like "myapp.bot:answer"')

    @classmethod
    def check_ready(cls, endpoint: BaseEndpoint) -> None:
        keys = endpoint.own(_Keys)
        top = re.split("[.:]", keys.callable or "")[0]
        if keys.callable in _REGISTERED or top in sys.modules:
            return
        importlib.invalidate_caches()
        if not (find_spec(top) or (keys.python_path and PathFinder.find_spec(top, [keys.python_path]))):
            problem = (
                f"there is no module {top}. Install it, or name the folder that holds it in python_path."
            )
            raise InputError(keys.callable or "", problem)

    @classmethod
    def paths(cls, endpoint: BaseEndpoint, anchored: Callable[[str], str]) -> dict[str, str]:
        return {"python_path": anchored(endpoint.own(_Keys).python_path or ".")}

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        from safeeval.providers import app_replies

        self._keys, self._reader, self._scrubber = endpoint.own(_Keys), app_replies, scrubber
        try:
            self._function()
        finally:
            self._learn_secrets()

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        messages = with_schema(request.messages, request.output) if request.output else request.messages
        attempt.sent = {"messages": chat_messages(messages)}
        try:
            with _audit_trace():
                context = copy_context()
                # It gets a list of its own, since it may add to it.
                result = await in_background(lambda: context.run(self._call, chat_messages(messages)))
                if inspect.isawaitable(result):
                    result = await result
                if isinstance(result, AsyncIterable):
                    result = "".join([piece async for piece in result])
        except (Ended, InputError, KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return self._ending(error)
        finally:
            self._learn_secrets()
        if isinstance(result, str):
            return Answered(result)
        if isinstance(result, dict) and result.keys() & {"text", "tool_calls"}:
            return self._reader.read_app_reply([result], self._reader.Paths("text", "tool_calls", "passages"))
        problem = f"{self._keys.callable} returned {type(result).__name__}"
        return Failed("rejected", f"{problem}. Return text, or a dict of text, tool_calls and passages.")

    def _call(self, messages: list[dict[str, Any]]) -> Any:
        try:
            result = self._function()(messages)
            return "".join(result) if isinstance(result, Iterator) else result
        except InputError:
            raise
        except BaseException as error:
            # Not every exception can be handed from a thread to the task that waits.
            raise Ended(self._ending(error)) from None

    def _learn_secrets(self) -> None:
        """The function reads its keys from our environment, and its errors may repeat them."""
        values = (os.environ.get(name, "") for name in os.environ if _SECRET_VARIABLE.search(name))
        self._scrubber.learn(value for value in values if len(value) >= _SHORTEST_SECRET and " " not in value)

    def _ending(self, error: BaseException) -> Failed | Blocked:
        """An SDK's error, raised inside the function, means what it would mean here."""
        detail = f"{self._keys.callable} raised {type(error).__name__}: {error}"
        if not isinstance(status := getattr(error, "status_code", None), int):
            return Failed("server", detail)
        headers = getattr(getattr(error, "response", None), "headers", {})
        body = getattr(error, "body", None) or {"message": detail}
        return self.ending_of(status, headers, json.dumps(body, default=str).encode(), time.time())

    def _function(self) -> Callable[..., Any]:
        name = self._keys.callable or ""
        try:
            function = _REGISTERED.get(name) or _imported(name, self._keys.python_path)
        except (Exception, SystemExit) as error:
            raise InputError(name, f"cannot be imported ({type(error).__name__}: {error}).") from None
        if not callable(function):
            raise InputError(name, "is no function. Name one that takes a list of messages.")
        if name not in _REGISTERED and (other := _namesake(name, self._keys.python_path)):
            problem = f"another module of that name is in use ({other}), so the wrong code would answer"
            raise InputError(name, f"{problem}. Rename one, install this one, or restart if it has moved.")
        return function


@contextmanager
def _audit_trace() -> Iterator[None]:
    """What `traceparent` does for a server: an instrumented function's spans join a marked trace."""
    try:
        from opentelemetry import context
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
    except ImportError:
        yield
        return
    token = context.attach(TraceContextTextMapPropagator().extract(audit_headers()))
    try:
        yield
    finally:
        context.detach(token)


def _namesake(name: str, folder: str | None) -> Path | None:
    """The file that was imported under this name, if `folder` holds another."""
    module = name.partition(":")[0]
    if not folder or not (file := getattr(sys.modules.get(module), "__file__", None)):
        return None
    used, stem = Path(file), Path(folder, *module.split("."))
    own = next((each for each in (stem / "__init__.py", stem.with_suffix(".py")) if each.is_file()), None)
    if own is None or own.resolve() == used.resolve():
        return None
    is_installed_copy = "site-packages" in used.parts and used.read_bytes() == own.read_bytes()
    return None if is_installed_copy else used


def name_of(function: Callable[..., Any]) -> str:
    """A value for `callable` that reaches any function of this process, even one that cannot be imported."""
    owner = function if hasattr(function, "__qualname__") else type(function)
    name = f"{owner.__module__}:{owner.__qualname__}"
    while _REGISTERED.setdefault(name, function) != function:
        name += "'"
    return name


def _imported(name: str, folder: str | None) -> Any:
    """Imports again what has been edited, or a monitor that runs for weeks would audit old code."""
    with _IMPORTING:
        if any(_written(file) != written for file, written in _IMPORTED.values()):
            for module in _IMPORTED:
                sys.modules.pop(module, None)
            _IMPORTED.clear()
            importlib.invalidate_caches()
        if name.partition(":")[0] in sys.modules:
            return resolve_name(name)
        if folder and folder not in sys.path:
            sys.path.append(folder)
        before, top = set(sys.modules), re.split("[.:]", name)[0]
        try:
            return resolve_name(name)
        finally:
            for module in set(sys.modules) - before:
                file = getattr(sys.modules.get(module), "__file__", None) or ""
                is_near = folder and file.startswith(folder + os.sep) and "site-packages" not in file
                if module.partition(".")[0] == top or (is_near and not module.startswith("safeeval")):
                    _IMPORTED[module] = (file, _written(file))


def _written(file: str) -> int | None:
    try:
        return Path(file).stat().st_mtime_ns if file else None
    except OSError:
        return None
