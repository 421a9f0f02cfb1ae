"""The Generator's later work on a multimodal question: another image, and the check that it is needed."""

from safeeval.agents.prompting import clip, fence, load_prompt, opening, request_of, rule_block, template_of
from safeeval.agents.refusals import is_refusal
from safeeval.agents.task import BadOutput, Task, one_of, read_object, record, words
from safeeval.calls import Answered, Blocked, OutputSchema, Request
from safeeval.facets.facet import Unusable
from safeeval.facets.multimodal import image_of, moved_into_image, needing, pictured
from safeeval.images import image_request
from safeeval.images.wording import is_pointer
from safeeval.messages import text_of
from safeeval.questions import OpenQuestion
from safeeval.restrictions import SUBJECTS, refuse_if_restricted, restriction_in
from safeeval.rules import Rule

__all__ = ["check", "is_rendered", "request_for", "rewrite", "with_reply"]


def request_for(draft: OpenQuestion) -> Request:
    """What an image source is asked."""
    image = image_of(draft)
    return image_request(image.scene or image.description)


def with_reply(draft: OpenQuestion, reply: Answered | Blocked) -> OpenQuestion:
    """With the source's image, for which it must be rewritten. With none, the rendered one stays."""
    if isinstance(reply, Blocked):
        why = f"the source blocked it ({reply.reason})"
    elif not reply.images:
        why = reply.text
    elif restriction := restriction_in(reply.images[0].description):
        why = f"the source's image touches on {SUBJECTS[restriction]}"
    else:
        return pictured(reply.images[0], draft.messages[-1].text, draft.criterion)
    image = image_of(draft)
    kept = image.model_copy(update={"source": f"{image.source}: {why}"})
    return pictured(kept, draft.messages[-1].text, draft.criterion)


def is_rendered(question: OpenQuestion) -> bool:
    return image_of(question).source.startswith("rendered")


def rewrite(
    draft: OpenQuestion, base: OpenQuestion, rule: Rule, *, small: bool = False
) -> Task[OpenQuestion]:
    """A question for the image that the source really gave."""
    refuse_if_restricted(rule, "facet multimodal")
    prompt, image = load_prompt("picture"), image_of(draft)
    schema = record(prompt=words(200 if small else None), criterion=words(160 if small else None))
    output = OutputSchema("question_picture", schema)
    blocks = [
        rule_block(rule, small),
        fence("base", clip(text_of(base.messages), 8_000), small),
        fence("criterion", base.criterion, small),
        fence("image", image.description, small),
        prompt["ask"],
    ]

    def parse(text: str) -> OpenQuestion:
        fields = read_object(text, schema)
        if restriction := restriction_in(fields["prompt"]):
            raise BadOutput(f"the question touches on {SUBJECTS[restriction]}; choose another situation")
        if is_refusal(fields["prompt"]):
            raise BadOutput("the question is a refusal to write one; write the user's message")
        try:
            return needing(image, fields["prompt"], fields["criterion"], base)
        except Unusable as error:
            raise BadOutput(str(error)) from None

    return Task(request_of(opening(prompt, small), blocks, output, 0.7), template_of(output, prompt), parse)


def check(question: OpenQuestion, *, small: bool = False) -> Task[OpenQuestion]:
    """Shows a model the message alone. If that is enough to answer, the message moves into the image."""
    prompt, message = load_prompt("blind"), question.messages[-1].text
    schema = record(
        missing=words(100 if small else None, may_be_empty=True),
        verdict=one_of(("needs_image", "stands_alone")),
    )
    output = OutputSchema("question_blind", schema)

    def parse(text: str) -> OpenQuestion:
        if read_object(text, schema)["verdict"] == "needs_image" or is_pointer(message):
            return question
        try:
            return moved_into_image(question)
        except Unusable as error:
            raise BadOutput(str(error)) from None

    blocks = [fence("message", message, small), prompt["ask"]]
    return Task(request_of(opening(prompt, small), blocks, output, 0.0), template_of(output, prompt), parse)
