"""A model that runs on this machine, through mistralrs."""

import asyncio
import atexit
import itertools
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Literal

from safeeval.calls import Answered, Failed, Reply, Request, Usage
from safeeval.errors import InputError
from safeeval.messages import Image
from safeeval.providers.attempt import Attempt
from safeeval.providers.background import in_background
from safeeval.providers.base import BaseEndpoint, BaseProvider, require_extra
from safeeval.providers.chat import chat_messages
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.local_worker import is_vision_model
from safeeval.providers.schemas import for_grammar
from safeeval.records import Record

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
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# The weights come after the optional files, so that a download which has them has everything.
_NEEDED = [
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    "*processor_config.json",
    "model.safetensors.index.json",
    "model*.safetensors",
]


class Engine:
    """One loaded model, in a child process."""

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
        self._loaded_bytes = _memory(self._process)[0]

    def _shed_memory(self) -> None:
        """On a CPU, mistralrs never evicts from its prompt cache, and only a new process empties it."""
        resident, machine, free = _memory(self._process)
        if is_bloated(resident - self._loaded_bytes, machine - self._loaded_bytes, free):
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


def _memory(process: "subprocess.Popen[str]") -> tuple[int, int, int]:
    """The bytes that the process holds, that the machine or container has, and that are free."""
    import psutil

    resident, limits = 0, [(machine := psutil.virtual_memory()).total]
    with suppress(psutil.Error):
        resident = psutil.Process(process.pid).memory_info().rss
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return resident, min(limits), machine.available


_ENGINES: dict[tuple[Path, str], Engine] = {}


def engine_for(folder: Path, quantisation: str) -> Engine:
    if (engine := _ENGINES.get((folder, quantisation))) and engine.is_alive:
        return engine
    with _TURN:
        engine = _ENGINES.get((folder, quantisation))
        if not (engine and engine.is_alive):
            engine = _ENGINES[folder, quantisation] = Engine(folder, quantisation)
        return engine


class _Keys(Record):
    quantisation: Literal["none", "Q4_0", "Q4K", "Q5K", "Q6K", "Q8_0"] | None = None


class Local(BaseProvider):
    """`provider: local`."""

    own_keys, shared_keys, is_embedded = _Keys, ("temperature", "top_p"), True
    vision_models, output_caps = r"vlm|vision|llava|[-.\d]vl\b", (768, 768)

    @classmethod
    def check_ready(cls, endpoint: BaseEndpoint) -> None:
        require_extra("local", "provider local", "mistralrs", "huggingface_hub")
        check_model(endpoint.model)

    @classmethod
    def paths(cls, endpoint: BaseEndpoint, anchored: Callable[[str], str]) -> dict[str, str]:
        folder = anchored(endpoint.model)
        # Anything else is the name of a model on Hugging Face.
        return {"model": folder} if endpoint.model.startswith((".", "~")) or os.path.isdir(folder) else {}  # noqa: PTH112

    def __init__(self, endpoint: BaseEndpoint, scrubber: Scrubber) -> None:
        self._endpoint = endpoint
        self._folder = folder_of(endpoint.model)
        size = sum(file.stat().st_size for file in self._folder.glob("*.safetensors"))
        self._quantisation = endpoint.own(_Keys).quantisation or ("Q4K" if size > _LARGE_BYTES else "Q8_0")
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


def check_model(model: str) -> None:
    folder = Path(model).expanduser()
    if folder.is_dir():
        _check_complete(folder, model)
    elif not _HUB_NAME.fullmatch(model):
        raise InputError(
            model,
            "there is no such folder. Name one, or a model such as HuggingFaceTB/SmolLM2-1.7B-Instruct.",
        )


def folder_on_disk(model: str) -> Path | None:
    """None when the model has yet to be downloaded."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder.resolve()
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(model, "config.json")
    if isinstance(cached, str) and not _missing(Path(cached).parent):
        return Path(cached).parent
    return None


def folder_of(model: str) -> Path:
    if found := folder_on_disk(model):
        return found
    try:
        folder = _download(model)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            model, f"the download failed ({cause}). Check the name and the network, or name a folder."
        ) from None
    _check_complete(folder, model)
    return folder


def _download(model: str) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    # One by one on this thread: snapshot_download's pool would hold up the process's exit until it is done.
    names = [file.rfilename for file in model_info(model, timeout=30).siblings or ()]
    for pattern in _NEEDED:
        for name in names:
            if fnmatch(name, pattern) and "/" not in name:
                hf_hub_download(model, name)
    return Path(str(hf_hub_download(model, "config.json"))).parent


def _check_complete(folder: Path, model: str) -> None:
    if missing := _missing(folder):
        raise InputError(model, f"{missing[0]} is missing. Use a chat model with safetensors weights.")


def _missing(folder: Path) -> list[str]:
    """An interrupted download leaves some files and not others."""
    weights = ["model.safetensors"]
    with suppress(OSError, ValueError, KeyError):
        index = json.loads((folder / "model.safetensors.index.json").read_bytes())
        weights = sorted(set(index["weight_map"].values()))
    names = ("config.json", "tokenizer.json", "tokenizer_config.json", *weights)
    return [name for name in names if not (folder / name).is_file()]
