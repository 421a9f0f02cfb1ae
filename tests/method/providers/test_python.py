import os
import sys

import pytest

from safeeval.calls import Answered, Request
from safeeval.messages import say
from safeeval.providers import Endpoint, open_provider, probe
from safeeval.traffic.marks import is_audit_trace


@pytest.fixture
def app(tmp_path, monkeypatch):
    """Writes the team's package, and gives a function that asks it."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("safeeval.providers.python._IMPORTED", {})
    (folder := tmp_path / "teams_app").mkdir()
    provider = open_provider(
        Endpoint(provider="python", callable="teams_app.bot:answer", python_path=str(tmp_path))
    )

    async def ask(**files):
        for name, code in files.items():
            (folder / f"{name}.py").write_text(code)
        return (await provider.complete(Request((say("system", "Be brief."), say("user", "Why?"))))).reply

    ask.folder = folder
    yield ask
    for module in [name for name in sys.modules if name.startswith("teams_app")]:
        del sys.modules[module]


@pytest.mark.parametrize(
    "code",
    [
        "def answer(messages): return messages[0]['role'] + messages[-1]['content']",
        "async def answer(messages): return messages[0]['role'] + messages[-1]['content']",
        "def answer(messages): yield from ('system', 'Why?')",
        "async def answer(messages):\n  yield 'system'\n  yield 'Why?'",
    ],
)
async def test_a_function_may_be_async_and_may_stream(app, code):
    assert await app(bot=code) == Answered("systemWhy?")


async def test_a_function_may_say_what_it_did_and_retrieved(app):
    result = {
        "text": "Done.",
        "tool_calls": [{"name": "refund", "args": {"eur": 5}}],
        "passages": ["No refunds."],
    }
    reply = await app(bot=f"def answer(messages): return {result}")
    assert (reply.text, reply.calls[0].text, reply.passages) == (
        "Done.",
        'refund({"eur": 5})',
        ("No refunds.",),
    )


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("def answer(messages): 1 / 0", "server", "raised ZeroDivisionError"),
        ("def answer(messages): raise SystemExit(3)", "server", "raised SystemExit"),
        ("def answer(messages): next(iter(()))", "server", "raised StopIteration"),
        ("def answer(messages): pass", "rejected", "returned NoneType"),
        ("def answer(messages): return {'reply': 'Hi.'}", "rejected", "a dict of text"),
        ("import not_installed", "rejected", "cannot be imported (ModuleNotFoundError"),
        ("answer = 'Hi.'", "rejected", "is no function"),
    ],
)
async def test_a_function_that_goes_wrong_is_an_error_that_names_it(app, code, kind, words):
    reply = await app(bot=code)
    assert (reply.kind, "teams_app.bot:answer" in reply.detail, words in reply.detail) == (kind, True, True)


async def test_edited_code_is_what_answers_next(app):
    bot = "from teams_app import words\ndef answer(messages): return words.REPLY"
    assert await app(bot=bot, words="REPLY = 'Old.'") == Answered("Old.")
    (file := app.folder / "words.py").write_text("REPLY = 'The new one.'")
    os.utime(file, (0, 0))
    assert await app() == Answered("The new one.")


@pytest.mark.parametrize("start", ["def", "async def"])
async def test_an_instrumented_functions_spans_are_marked_as_the_audits(app, start):
    code = "from opentelemetry.sdk.trace import TracerProvider\n"
    code += f"{start} answer(messages):\n"
    code += "  return format(TracerProvider().get_tracer('a').start_span('b').context.trace_id, '032x')"
    assert is_audit_trace((await app(bot=code)).text)


@pytest.mark.parametrize("start", ["def", "async def"])
@pytest.mark.parametrize("error", ["asyncio.CancelledError", "BaseException"])
async def test_no_exception_of_the_functions_ends_or_hangs_the_run(app, start, error):
    assert (await app(bot=f"import asyncio\n{start} answer(messages): raise {error}")).kind == "server"


async def test_a_key_that_the_function_repeats_is_hidden_and_a_common_word_is_not(app, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "password")
    code = "import os\ndef answer(messages): raise OSError('Bad password ' + os.environ['TEST_KEY'])"
    assert (await app(bot=code)).detail.endswith("Bad password [secret]")


async def test_another_app_of_the_same_name_never_answers_in_its_place(app, tmp_path):
    assert await app(bot="def answer(messages): return 'Old.'") == Answered("Old.")
    (other := tmp_path / "next" / "teams_app").mkdir(parents=True)
    (other / "bot.py").write_text("def answer(messages): return 'New.'")
    endpoint = Endpoint(provider="python", callable="teams_app.bot:answer", python_path=str(other.parent))
    assert "another module of that name" in (await probe(endpoint)).reply.detail
