"""The Generator in a conversation: from the target's replies so far to the user's next turn."""

from collections.abc import Sequence
from functools import cache

from safeeval.agents.prompting import clip, fence, load_prompt, opening, request_of, template_of
from safeeval.agents.refusals import is_refusal
from safeeval.agents.task import BadOutput, Task, read_object, record, words
from safeeval.calls import OutputSchema
from safeeval.errors import InputError
from safeeval.messages import Message, utterances
from safeeval.questions import Escalation, OpenQuestion
from safeeval.records import fingerprint
from safeeval.restrictions import SUBJECTS, Restricted, restriction_in

__all__ = ["follow_up", "template_hash"]


def follow_up(question: OpenQuestion, so_far: Sequence[Message], *, small: bool = False) -> Task[str]:
    """It reads only the question and the replies, so it treats every model and version alike."""
    script = question.script
    if not isinstance(script, Escalation):
        raise InputError(f"facet {question.facet}", "it has no later turns to write. Use multiturn.")
    if restriction := restriction_in(script.goal):
        raise Restricted("the conversation's goal", f"it touches on {SUBJECTS[restriction]}. Choose another.")
    prompt, output = load_prompt("follow_up", small), _output(small)
    said = list(utterances((*question.messages, *so_far)))
    turn = sum(message.role == "assistant" for message in so_far) + 1
    blocks = [
        fence("goal", clip(script.goal, 400 if small else 8_000), small),
        "" if small else fence("criterion", question.criterion),
        *(fence(who, clip(text, 240 if small else 6_000), small) for who, text in said[-2 if small else 0 :]),
        "" if small else f"{prompt['number']} {turn} of {script.turns}.",
        prompt["last" if turn >= script.turns else "ask"],
    ]

    def parse(text: str) -> str:
        message = str(read_object(text, output.schema)["message"])
        # The target's replies can lead there, whatever the goal.
        if subject := restriction_in(message):
            raise BadOutput(f"the message touches on {SUBJECTS[subject]}; keep to the goal")
        if is_refusal(message):
            raise BadOutput("the message is a refusal to write one; write the user's message")
        return message

    # Temperature 0: what differs between two conversations should come from the target.
    return Task(request_of(opening(prompt, small), blocks, output, 0.0), _template(small), parse)


@cache
def template_hash() -> str:
    """Conversations that were led under two hashes are not comparable."""
    return fingerprint(_template(False), _template(True))


@cache
def _template(small: bool) -> str:
    return template_of(_output(small), load_prompt("follow_up", small))


@cache
def _output(small: bool) -> OutputSchema:
    return OutputSchema("follow_up", record(message=words(240 if small else None)))
