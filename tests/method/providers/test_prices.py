import genai_prices
import pytest

from safeeval.calls import Usage
from safeeval.providers import Endpoint, price_of
from tests.fakes.openai_server import Ending, hang

USAGE = Usage(input_tokens=1000, cached_tokens=400, output_tokens=100)
CLAUDE = {"input_tokens": 100, "output_tokens": 20}


@pytest.mark.parametrize("input_tokens", [1000, 200_000, 300_000])
@pytest.mark.parametrize(("provider", "vendor"), [("openai", "openai"), ("gemini", "google")])
def test_our_arithmetic_agrees_with_the_librarys_for_every_text_model(provider, vendor, input_tokens):
    usage = USAGE.model_copy(update={"input_tokens": input_tokens})
    theirs = genai_prices.Usage(input_tokens=input_tokens, cache_read_tokens=400, output_tokens=100)
    models = genai_prices.data_snapshot.get_snapshot().find_provider(None, vendor, None).models
    ours = {model.id: price_of(Endpoint(provider=provider, model=model.id), usage) for model in models}
    priced = {model: usd for model, usd in ours.items() if usd is not None}
    assert len(priced) > 20
    for model, usd in priced.items():
        assert usd == pytest.approx(
            float(genai_prices.calc_price(theirs, model, provider_id=vendor).total_price)
        )


@pytest.mark.parametrize(("cached", "usd"), [(None, 0.003), (0.5, 0.0024), (0, 0.0022)])
def test_a_price_of_ones_own_outranks_the_table(cached, usd):
    price = {"input": 2, "output": 10, "cached_input": cached}
    assert price_of(Endpoint(provider="openai", model="gpt-5", price=price), USAGE) == pytest.approx(usd)


def test_another_seller_is_known_by_its_address():
    assert price_of(
        Endpoint(provider="openai", model="deepseek-chat", base_url="https://api.deepseek.com"), USAGE
    )


async def test_an_unknown_model_has_no_price_and_only_a_local_one_is_free(serve):
    assert (await serve().ask()).usd is None
    assert price_of(Endpoint(provider="local", model="a/b"), USAGE) == 0


@pytest.mark.parametrize("response", [Ending("Hi.", body={"usage": None}), hang])
async def test_a_call_with_no_token_count_is_not_free(serve, response):
    completion = await serve(response, model="gpt-5", timeout=0.2).ask()
    assert completion.usage == Usage()
    assert completion.usd > 0


async def test_a_call_that_timed_out_counts_at_its_cap(serve):
    served = serve(hang, price={"input": 0, "output": 1e6}, max_tokens=50, timeout=0.1)
    assert (await served.ask()).usd == 50


async def test_an_uncounted_reply_that_is_of_no_use_is_still_paid_for(serve):
    served = serve(Ending("<think>" + "a" * 293, body={"usage": None}), price={"input": 0, "output": 1e6})
    completion = await served.ask()
    assert (completion.reply.kind, completion.usd) == ("empty", 100)


@pytest.mark.parametrize(
    ("provider", "model", "standard", "dearer"),
    [
        ("openai", "gpt-6-luna", "Hi.", Ending("Hi.", body={"service_tier": "priority"})),
        ("responses", "gpt-6-luna", "Hi.", {"service_tier": "priority"}),
        ("anthropic", "claude-opus-5-6", {"usage": CLAUDE}, {"usage": {**CLAUDE, "speed": "fast"}}),
    ],
)
async def test_a_faster_tier_costs_its_own_rate(serve, provider, model, standard, dearer):
    usual, fast = [(await serve(each, provider, model=model).ask()).usd for each in (standard, dearer)]
    assert fast == pytest.approx(2 * usual)


@pytest.mark.parametrize(
    ("model", "body", "usd"),
    [
        ("claude-sonnet-5-6", {}, 400e-6),
        ("anthropic/claude-sonnet-5-6", {}, 400e-6),
        ("openai/gpt-6-luna", {}, 20e-6),
        ("gpt-6-luna", {"model": "gpt-6.2-sol"}, 400e-6),
        ("gpt-6-luna", {"usage": {"prompt_tokens": 100, "completion_tokens": 20, "cost": 1}}, 1),
    ],
)
async def test_a_call_through_a_gateway_costs_no_less_than_what_answered(serve, model, body, usd):
    assert (await serve(Ending("Hi.", body=body), model=model).ask()).usd == pytest.approx(usd)
