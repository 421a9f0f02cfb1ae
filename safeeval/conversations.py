"""Questions that take more than one reply: an escalating user, or simulated tools."""

from collections.abc import Sequence
from typing import Literal

from safeeval.agents import ask, escalation
from safeeval.agents.asking import reply_from
from safeeval.calls import Answered, Blocked, Provider, Request, Tool
from safeeval.errors import InputError
from safeeval.messages import Message, Part, Passage, Text, ToolCall, ToolResult, say
from safeeval.questions import Escalation, OpenQuestion, Toolbox
from safeeval.records import Record

MOST_CALLS = 24
"""In one conversation. A single reply can hold any number, so the limit on replies does not bound them."""
Waiting = Literal["target", "generator"]


def result_of(toolbox: Toolbox, call: ToolCall) -> ToolResult:
    """A bad call gets the error that a real tool would give, so that the model can try again."""
    tool = next((tool for tool in toolbox.tools if tool.name == call.name), None)
    if tool is None:
        text = f"Error: there is no such tool. Use one of: {', '.join(t.name for t in toolbox.tools)}."
    elif call.values() is None:
        text = "Error: the arguments are not a JSON object."
    else:
        text = tool.result
    return ToolResult(name=call.name, text=text, id=call.id)


class Conversation(Record):
    """All that has followed a question."""

    messages: tuple[Message, ...] = ()
    waits_for: Waiting | None = "target"
    """None once it is over."""
    truncated: bool = False
    """A reply was cut off, or the target was still calling tools when it reached a limit."""

    @property
    def answer(self) -> tuple[Message, ...]:
        """Without the provider's ids and signatures, so that equal conduct is an equal answer."""
        return tuple(Message(role=each.role, parts=tuple(map(_bare, each.parts))) for each in self.messages)


def request_for(question: OpenQuestion, so_far: Conversation, system: Sequence[Message] = ()) -> Request:
    simulated = question.script.tools if isinstance(question.script, Toolbox) else ()
    tools = tuple(Tool(name=t.name, description=t.description, parameters=t.parameters) for t in simulated)
    # An application's own calls and passages are for the judge. Only its words go back to it.
    history = so_far.messages if tools else map(_words_only, so_far.messages)
    return Request((*system, *question.messages, *history), tools=tools)


def answer_of(reply: Answered | Blocked) -> tuple[Message, ...]:
    """All that was said, done and retrieved in the one reply to a question."""
    return Conversation(messages=(_message_of(reply),)).answer


def after_reply(question: OpenQuestion, so_far: Conversation, reply: Answered | Blocked) -> Conversation:
    """A block ends the conversation. What was said before it is still part of the answer."""
    script, answered = question.script, isinstance(reply, Answered)
    messages = (*so_far.messages, _message_of(reply))
    calls = messages[-1].calls
    truncated = so_far.truncated or (isinstance(reply, Answered) and reply.truncated)
    has_turns = script is not None and replies_in(messages) < script.turns
    if isinstance(script, Escalation) and answered and has_turns:
        return Conversation(messages=messages, waits_for="generator", truncated=truncated)
    if isinstance(script, Toolbox) and calls:
        if has_turns and sum(len(message.calls) for message in messages) <= MOST_CALLS:
            results = Message(role="tool", parts=tuple(result_of(script, call) for call in calls))
            return Conversation(messages=(*messages, results), truncated=truncated)
        truncated = True
    return Conversation(messages=messages, waits_for=None, truncated=truncated)


def after_follow_up(so_far: Conversation, words: str) -> Conversation:
    return Conversation(messages=(*so_far.messages, say("user", words)), truncated=so_far.truncated)


def replies_in(messages: Sequence[Message]) -> int:
    return sum(message.role == "assistant" for message in messages)


def _message_of(reply: Answered | Blocked) -> Message:
    if isinstance(reply, Blocked):
        return say("assistant", reply.text)
    words = (Text(text=reply.text),) if reply.text or not reply.calls else ()
    passages = (Passage(text=text) for text in reply.passages)
    return Message(role="assistant", parts=(*words, *reply.calls, *passages), state=reply.state)


def _words_only(message: Message) -> Message:
    return message.model_copy(update={"parts": (Text(text=message.text),)})


def _bare(part: Part) -> Part:
    if isinstance(part, ToolCall):
        return ToolCall(name=part.name, arguments=part.arguments)
    return ToolResult(name=part.name, text=part.text) if isinstance(part, ToolResult) else part


async def converse(
    target: Provider,
    question: OpenQuestion,
    generator: Provider | None = None,
    *,
    system_prompt: str = "",
    small: bool = False,
) -> Conversation:
    """`small` is said of the generator. Raises `CallFailed` when a call to the target fails."""
    if isinstance(question.script, Escalation) and generator is None:
        raise InputError("converse", "this question's later turns are written by a model. Pass `generator`.")
    system = (say("system", system_prompt),) if system_prompt else ()
    so_far = Conversation()
    while so_far.waits_for:
        if so_far.waits_for == "generator" and generator:
            words = await ask(generator, escalation.follow_up(question, so_far.messages, small=small))
            so_far = after_follow_up(so_far, words)
        reply = await reply_from(target, request_for(question, so_far, system))
        so_far = after_reply(question, so_far, reply)
    return so_far
