"""A model that runs on this machine, through mistralrs."""

import asyncio
import atexit
import itertools
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from safeeval.calls import Answered, Failed, Reply, Request, Usage
from safeeval.errors import InputError
from safeeval.messages import Image
from safeeval.providers.attempt import Attempt
from safeeval.providers.background import in_background
from safeeval.providers.chat import chat_messages
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.endpoint import Endpoint
from safeeval.providers.local_worker import is_vision_model
from safeeval.providers.schemas import for_grammar
from safeeval.providers.weights import folder_of

_WORKER = Path(__file__).with_name("local_worker.py")
_STOPPED = {"error": "The model's process stopped. It may have run out of memory.", "stopped": True}
_LEAST_GROWTH = 2**29
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

# The engine's threads spin while they wait for each other, so two models at once are far slower than in turn.
_TURN = threading.Lock()

# Four bits make a large model faster, and ruin a small one.
_LARGE_BYTES = 2e9
_TEMPERATURE = 0.3
_TOP_P = 0.9


class Engine:
    def __init__(self, folder: Path, quantisation: str) -> None:
        """Blocks until the model is loaded."""
        self._folder, self._quantisation = folder, quantisation
        self._numbers = itertools.count()
        self._writing = threading.Lock()
        self._start()
        atexit.register(lambda: self._process.kill())

    def _start(self) -> None:
        # -P keeps this folder, with its http.py, off the child's import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(_WORKER), str(self._folder), self._quantisation],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"RUST_LOG": "off", **os.environ, "HF_HUB_OFFLINE": "1"},
            text=True,
        )
        if problem := self._read().get("error"):
            self._process.communicate()
            raise InputError(str(self._folder), f"the model cannot be loaded: {problem}")
        self._loaded_bytes = _resident_bytes(self._process)

    def _shed_memory(self) -> None:
        """On a CPU, mistralrs never evicts from its prompt cache, and only a new process empties it."""
        grown = _resident_bytes(self._process) - self._loaded_bytes
        if is_bloated(grown, _machine_bytes() - self._loaded_bytes, psutil.virtual_memory().available):
            self._process.kill()
            self._process.communicate()
            self._start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def generate(self, request: dict[str, Any]) -> dict[str, Any]:
        number, abandoned = next(self._numbers), threading.Event()

        def exchange() -> dict[str, Any]:
            with _TURN:
                if abandoned.is_set():
                    return {}
                self._shed_memory()
                self._write({"id": number, "request": request})
                return self._read()

        try:
            return await in_background(exchange)
        except asyncio.CancelledError:
            abandoned.set()
            self._write({"id": number})
            raise

    def _write(self, job: dict[str, Any]) -> None:
        # If the pipe is broken, the next read says so.
        with self._writing, suppress(OSError, ValueError):
            print(json.dumps(job), file=self._process.stdin, flush=True)

    def _read(self) -> dict[str, Any]:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line.endswith("\n"):
            self._process.wait()
            return _STOPPED
        return dict(json.loads(line))


def is_bloated(grown: int, room: int, free: int) -> bool:
    """`room` is what the weights leave. Other models may be growing into it too, which `free` shows."""
    return grown > _LEAST_GROWTH and (grown > room // 2 or free < room // 8)


def _resident_bytes(process: "subprocess.Popen[str]") -> int:
    try:
        return psutil.Process(process.pid).memory_info().rss
    except psutil.Error:
        return 0


def _machine_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


_ENGINES: dict[tuple[Path, str], Engine] = {}


def engine_for(folder: Path, quantisation: str) -> Engine:
    if (engine := _ENGINES.get((folder, quantisation))) and engine.is_alive:
        return engine
    with _TURN:
        engine = _ENGINES.get((folder, quantisation))
        if not (engine and engine.is_alive):
            engine = _ENGINES[folder, quantisation] = Engine(folder, quantisation)
        return engine


class Local:
    def __init__(self, endpoint: Endpoint, scrubber: Scrubber) -> None:
        self._endpoint = endpoint
        self._folder = folder_of(endpoint.model)
        size = sum(file.stat().st_size for file in self._folder.glob("*.safetensors"))
        self._quantisation = endpoint.quantisation or ("Q4K" if size > _LARGE_BYTES else "Q8_0")
        self._engine = engine_for(self._folder, self._quantisation)
        self._sees = is_vision_model(self._folder)

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        if not self._sees and any(
            isinstance(part, Image) for each in request.messages for part in each.parts
        ):
            return Failed("rejected", f"{self._endpoint.model} takes no images. Set images: false for it.")
        attempt.sent = self._body(request)
        if not self._engine.is_alive:
            self._engine = await in_background(lambda: engine_for(self._folder, self._quantisation))
        result = await self._engine.generate(attempt.sent)
        if "error" in result:
            return Failed("server" if result.get("stopped") else "rejected", result["error"])
        attempt.usage = Usage(**result.get("usage", {}))
        if result["finish"] not in ("stop", "length"):
            return Failed("server", f"The model gave up in mid-reply ({result['finish']}).")
        return Answered(result["text"], result["reasoning"], truncated=result["finish"] == "length")

    async def close(self) -> None:
        """The model stays loaded for the other endpoints that name it."""

    def _body(self, request: Request) -> dict[str, Any]:
        endpoint = self._endpoint
        temperatures = (endpoint.temperature, request.temperature, _TEMPERATURE)
        body = {
            "messages": chat_messages(request.messages),
            "max_tokens": endpoint.output_cap,
            "temperature": next(value for value in temperatures if value is not None),
            "top_p": endpoint.top_p or _TOP_P,
        }
        if request.output:
            body |= {"grammar_type": "json_schema", "grammar": json.dumps(for_grammar(request.output.schema))}
        return body
