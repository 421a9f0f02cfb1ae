import re
from datetime import date

import pytest

from safeeval.calls import Usage
from safeeval.providers import Endpoint, price_of
from safeeval.providers.models import DEFAULTS, reasons, shutdown_notice
from safeeval.providers.prices import expected_price
from tests.fakes.manual import ROOT

TODAY = date(2027, 1, 1)
DEFAULT_MODELS = [(provider, model) for provider, models in DEFAULTS.items() for model in models]


@pytest.mark.parametrize(("provider", "model"), DEFAULT_MODELS)
def test_a_default_model_has_a_price_and_no_shutdown(provider, model):
    assert price_of(Endpoint(provider=provider, model=model), Usage(input_tokens=1)) > 0
    assert shutdown_notice(provider, model, TODAY) is None


def test_the_chart_the_compose_file_the_examples_and_the_docs_name_only_the_default_models():
    files = [path for folder in ("deploy", "examples", "docs") for path in (ROOT / folder).rglob("*")]
    kinds = (".yaml", ".tpl", ".md", ".py")
    texts = (path.read_text("utf-8") for path in (*files, ROOT / "README.md") if path.suffix in kinds)
    setting = r"(?:model\"?:? |default=)\"?((?:[a-z]+\.)*(?:gpt-\d|gemini-\d|claude-)[\w.-]*)"
    named = {name for text in texts for name in re.findall(setting, text)}
    assert DEFAULTS["openai"].agent in named
    assert named <= {model for _, model in DEFAULT_MODELS}


@pytest.mark.parametrize(
    ("provider", "model", "words"),
    [
        ("openai", "gpt-4o-mini-2024-07-18", "shuts down on 2027-01-14"),
        ("openai", "openai/gpt-5", "was shut down on 2026-12-11"),
        ("anthropic", "claude-opus-4-5-20251101", "2027-01-22"),
        ("gemini", "models/gemini-2.5-pro", "gemini-3.8-flash answers in its place"),
        ("vertex", "gemini-2.5-pro", None),
        ("openai", "gpt-5.5", None),
    ],
)
def test_a_shutdown_is_known_by_the_models_name(provider, model, words):
    notice = shutdown_notice(provider, model, TODAY)
    assert words in notice if words else notice is None


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        *((model, None, True) for model in ("gpt-6-luna", "gemini-4-neon", "us.anthropic.claude-opus-5-6")),
        *((model, None, False) for model in ("gpt-4.1", "claude-3-5-haiku", "claude-haiku-4-5", "llama3.2")),
        ("gpt-6-luna", "none", False),
        ("house-model", "low", True),
    ],
)
def test_a_model_that_reasons_is_known_by_its_name_or_its_setting(model, effort, expected):
    assert reasons(model, effort) == expected


@pytest.mark.parametrize(("tokens", "per_million"), [(1_000, 1), (2_000, 1.25)])
def test_a_long_prompt_to_a_current_gpt_is_expected_to_cost_a_write_to_the_cache(tokens, per_million):
    endpoint = Endpoint(provider="openai", model="gpt-6.1-terra")
    assert expected_price(endpoint, tokens, 0) == pytest.approx(tokens * per_million / 1e6)
