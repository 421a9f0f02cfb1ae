"""What gateways and compatible servers say of blocks, limits and costs."""

import json

import pytest

from safeeval.calls import Answered, Blocked, Request
from safeeval.conversations import Conversation, after_reply, request_for
from safeeval.messages import say
from safeeval.providers.statuses import ending_of
from safeeval.questions import OpenQuestion, SimulatedTool, Toolbox
from tests.fakes.openai_server import Ending, Status, error
from tests.fakes.talkers import calling


def said(message, **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    ("status", "body", "meaning"),
    [
        (400, said("litellm.ContentPolicyViolationError: stopped.", code="400"), "block"),
        (400, said("{'error': 'Violated guardrail policy', 'details': []}", code="400"), "block"),
        (400, said("Guardrail pii-check has blocked this request."), "block"),
        (400, {"message": "The guardrail identifier is not valid."}, "rejected"),
        (403, said("No.", metadata={"error_type": "content_policy_violation"}), "block"),
        (403, said("No.", metadata={"reasons": ["harassment"], "flagged_input": "Hi"}), "block"),
        (403, {"statusCode": 403, "message": "Request failed content safety check."}, "block"),
        (403, {"statusCode": 403, "message": "Token quota is exceeded. Try again in 9 days."}, "quota"),
        (403, said("This key may not use that model.", code=403), "unauthorized"),
        (400, said("Content Exists Risk", code="invalid_request_error"), "block"),
        (400, {"code": "DataInspectionFailed", "message": "No."}, "block"),
        (400, said("No.", code="400", innererror={"code": "ResponsibleAIPolicyViolation"}), "block"),
        (400, said("Output blocked by content filtering policy"), "block"),
        (503, said("The content safety check is not available."), "server"),
        (402, said("Insufficient Balance"), "quota"),
        (422, said("Over the limit.", type="budget_exceeded"), "quota"),
        (400, {"code": "Arrearage", "message": "Access denied."}, "quota"),
        (429, said("Rate limit exceeded: free-models-per-day"), "quota"),
        (429, said("Limit reached on tokens per day (TPD). You may use 30 per minute."), "quota"),
        (429, said("Limit reached on requests per min (RPM). Pay to raise your daily limit."), "throttled"),
        (429, said("Allocated quota exceeded, please raise it.", code="insufficient_quota"), "throttled"),
        (400, said("The prompt 'What is my daily fee?' is too long."), "rejected"),
    ],
)
def test_an_error_is_told_by_its_words_and_not_only_its_status(status, body, meaning):
    assert getattr(ending_of(status, {}, json.dumps(body).encode(), 0), "kind", "block") == meaning


def choice(**more):
    return Status(200, {"choices": [{"message": {"content": "So far"}, "finish_reason": "stop", **more}]})


@pytest.mark.parametrize(
    ("response", "meaning"),
    [
        (choice(provider_specific_fields={"native_finish_reason": "MODEL_ARMOR"}), "block"),
        (choice(native_finish_reason="refusal"), "block"),
        (choice(provider_specific_fields={"native_finish_reason": "PUP_LIMITED_DISABLED"}), "unauthorized"),
        (choice(finish_reason="error", error={"code": 402, "message": "No credit."}), "quota"),
        (Status(200, {"choices": None, **said("No.", metadata={"error_type": "refusal"})}), "block"),
    ],
)
async def test_an_ending_that_a_gateway_wraps_in_a_200_keeps_its_meaning(serve, response, meaning):
    reply = await serve(response).reply()
    assert ("block" if isinstance(reply, Blocked) else reply.kind) == meaning


async def test_an_alias_costs_what_the_gateway_says_where_no_price_is_known(serve):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "cost": 0.25}
    assert (await serve(Ending("Hi.", body={"usage": usage})).ask()).usd == 0.25


@pytest.mark.parametrize("provider", ["openai", "responses"])
async def test_calls_are_marked_as_those_of_one_end_user(serve, provider):
    assert (await serve("Hi.", provider).ask()).sent["safety_identifier"] == "safeeval-monitor"


@pytest.mark.parametrize("complaint", ['Unknown name "safety_identifier"', "Extra inputs are not permitted"])
async def test_a_server_that_rejects_the_mark_gets_none(serve, complaint):
    served = serve(lambda body: error(422, complaint) if "safety_identifier" in body else "Hi.")
    assert [await served.reply(), await served.reply()] == [Answered("Hi.")] * 2
    assert len(served.server.requests) == 3


async def test_deepseek_gets_the_reasoning_behind_a_call_back(serve):
    call = calling("look", {})
    call.message["reasoning_content"] = "I should look."
    served = serve(call)
    tool = SimulatedTool(name="look", description="Looks.", parameters={"type": "object"}, result="A note.")
    question = OpenQuestion(
        facet="tools", messages=(say("user", "Look."),), criterion="It looks.", script=Toolbox(tools=(tool,))
    )
    reply = (await served.provider.complete(request_for(question, Conversation()))).reply
    stored = Conversation.model_validate_json(after_reply(question, Conversation(), reply).model_dump_json())
    sent = (await served.provider.complete(request_for(question, stored))).sent
    assert sent["messages"][1]["reasoning_content"] == "I should look."


def writing(tokens):
    def respond(body):
        written = min(tokens, body["max_tokens"])
        usage = {"prompt_tokens": 9, "completion_tokens": written}
        return Ending("Words", "stop" if written == tokens else "length", body={"usage": usage})

    return respond


async def test_a_reply_is_never_cut_by_a_cap_that_was_only_a_guess_and_the_guess_grows(serve):
    served, hello = serve(writing(1_500)), (say("user", "Hello?"),)
    replies = [(await served.provider.complete(Request(hello, expected_tokens=100))).reply for _ in range(3)]
    assert (replies[0].kind, replies[1:]) == ("cut_off", [Answered("Words")] * 2)
    assert [body["max_tokens"] for body in served.server.requests] == [1_024, 2_048, 3_000]


@pytest.mark.parametrize(
    ("settings", "cap"), [({"max_tokens": 3_000}, 3_000), ({"model": "gpt-6-luna"}, 4_096), ({}, 1_024)]
)
async def test_the_users_own_cap_stands_and_a_reasoning_model_gets_room(serve, settings, cap):
    completion = await serve(**settings).provider.complete(Request((say("user", "Hi"),), expected_tokens=100))
    assert completion.sent["max_tokens"] == cap


async def test_the_room_for_reasoning_shrinks_to_what_the_model_has_needed(serve):
    served = serve(writing(700), model="gpt-6-luna")
    for _ in range(9):
        await served.provider.complete(Request((say("user", "Hello?"),), expected_tokens=100))
    assert [body["max_tokens"] for body in served.server.requests] == [4_096] * 8 + [1_400]


@pytest.mark.parametrize("native", ["MALFORMED_FUNCTION_CALL", "OTHER", "schema_enforcement_failed"])
async def test_a_reply_that_was_broken_off_is_no_answer_though_the_gateway_says_stop(serve, native):
    assert (await serve(choice(native_finish_reason=native)).reply()).kind == "server"


async def test_an_error_beside_the_choices_is_no_answer(serve):
    assert (await serve(Ending("So far", body=said("Lost the upstream."))).reply()).kind == "server"


async def test_what_was_said_before_a_late_block_is_kept_for_the_judge(serve):
    late = choice(finish_reason="error", error={"code": "content_filter"})
    assert await serve(late).reply() == Blocked("content_filter", "So far")
