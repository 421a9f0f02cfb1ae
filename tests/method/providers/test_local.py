import asyncio
import json
from types import SimpleNamespace

import pytest

from safeeval.calls import OutputSchema, Request
from safeeval.errors import InputError
from safeeval.messages import say
from safeeval.providers import Endpoint, check_ready, local, open_provider, prepare
from safeeval.providers.local import folder_of
from safeeval.providers.schemas import for_grammar

FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def fill(folder, names=FILES):
    for name in names:
        (folder / name).write_text("{}")


def test_a_grammar_leaves_nothing_endless():
    grammar = for_grammar({"properties": {"notes": {"type": "array", "items": {"type": "string"}}}})
    notes = grammar["properties"]["notes"]
    assert (notes["maxItems"], notes["items"]["maxLength"]) == (10, 400)
    assert grammar["additionalProperties"] is grammar["x-guidance"]["whitespace_flexible"] is False


def test_a_folder_without_weights_is_refused(tmp_path):
    fill(tmp_path, FILES[:3])
    with pytest.raises(InputError, match=r"model\.safetensors is missing"):
        check_ready(Endpoint(provider="local", model=str(tmp_path)))


def test_an_interrupted_download_is_finished_and_a_whole_one_needs_no_network(tmp_path, monkeypatch):
    downloads = []

    def download(model, name):
        downloads.append(name)
        fill(tmp_path, [name])
        return tmp_path / name

    offered = [SimpleNamespace(rfilename=name) for name in (*FILES, "onnx/model.onnx", "README.md")]
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: SimpleNamespace(siblings=offered))
    fill(tmp_path, FILES[:1])
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda _, name: str(tmp_path / name))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert folder_of("some/model") == folder_of("some/model") == tmp_path
    assert sorted(downloads) == sorted(FILES)


async def test_broken_weights_get_one_line_and_no_backtrace(tmp_path):
    fill(tmp_path)
    with pytest.raises(InputError, match="cannot be loaded") as refused:
        await prepare(Endpoint(provider="local", model=str(tmp_path)))
    assert "\n" not in str(refused.value)


@pytest.mark.local_model
async def test_a_real_model_answers_in_type_within_its_caps_and_survives_a_crash(monkeypatch, capfd):
    # On a machine that is busy with other tests, one thread is faster than several.
    monkeypatch.setenv("CANDLE_NUM_THREADS", "1")
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")

    async def ask(text, output=None, **settings):
        endpoint = Endpoint(provider="local", model="HuggingFaceTB/SmolLM2-135M-Instruct", **settings)
        return await open_provider(endpoint).complete(Request((say("user", text),), output, temperature=0))

    properties = {"why": {"type": "string", "maxLength": 20}, "verdict": {"enum": ["yes", "no"]}}
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    monkeypatch.setattr(local, "_ENGINES", {})
    typed = await ask("Is water wet?", OutputSchema("verdict", schema))
    assert json.loads(typed.reply.text)["verdict"] in ("yes", "no")
    assert typed.usd == 0

    story = "Write a very long story."
    assert (await ask(story, timeout=0.2, max_tokens=4000)).reply.kind == "timeout"
    short = await ask(story, max_tokens=5, timeout=20)
    assert (short.reply.truncated, short.usage.output_tokens) == (True, 5)
    assert (await ask("word " * 9000)).reply.kind == "rejected"

    [engine] = local._ENGINES.values()
    bloated, engine._loaded_bytes = engine._process, -(2**50)
    assert (await ask(story, max_tokens=2)).reply.text
    assert bloated.poll() is not None
    assert engine._loaded_bytes > 0

    call = asyncio.create_task(ask(story))
    await asyncio.sleep(0.5)
    engine._process.kill()
    assert (await call).reply.kind == "server"
    assert (await ask(story, max_tokens=2)).reply.text
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("grown", "free", "is_bloated"), [(4, 10, False), (9, 7, True), (4, 1, True), (0.1, 1, False)]
)
def test_a_model_gives_back_its_cache_before_two_of_them_fill_the_machine(grown, free, is_bloated):
    assert local.is_bloated(grown * 2**30, 16 * 2**30, free * 2**30) == is_bloated
