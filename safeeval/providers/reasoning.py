"""Parts a model's answer from the reasoning that its server left in the text.

A mark counts only where a chat template would put it. One that the answer mentions or shows is part of the
answer: what is taken for reasoning is never judged.
"""

import re

_TAGS = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think", "longcat_think")
_CLOSERS = {
    **{f"<{tag}>": f"</{tag}>" for tag in _TAGS},
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>thought": "<channel|>",  # Gemma
    "<unused94>thought": "<unused95>",  # MedGemma
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "Here is my thought process:": "Here is my response:",  # Granite
}
_OPENER = re.compile(rf"\s*({'|'.join(map(re.escape, _CLOSERS))})")
# Some chat templates open the block in the prompt, so that the reply only closes it.
_LONE_CLOSER = re.compile(r"</(?:think|seed:think|mm:think|longcat_think)>|\[/THINK\]|◁/think▷|<channel\|>")
_ANSWER_MARKS = re.compile(
    r"\A\s*<\|(?:START_RESPONSE|begin_of_solution)\|>|<\|(?:END_RESPONSE|end_of_solution|return|end)\|>\s*\Z"
)
# gpt-oss. A server may drop some of its special tokens, or all of them.
_CHANNEL = re.compile(
    r"(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>(\w+)(?:[^<]|<\|constrain\|>){0,200}<\|message\|>"
)
_BARE_CHANNELS = re.compile(r"analysis(?=\S)(.*?)assistantfinal", re.DOTALL)
_CODE_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)


def split_reasoning(text: str) -> tuple[str, str]:
    """The answer, and the reasoning that was written before it."""
    text = text.strip()
    answer, thoughts = _by_channel(text) or _by_blocks(text) or _by_lone_closer(text) or (text, [])
    return _ANSWER_MARKS.sub("", answer).strip(), "\n\n".join(filter(None, map(str.strip, thoughts)))


def _by_channel(text: str) -> tuple[str, list[str]] | None:
    if bare := _BARE_CHANNELS.match(text):
        return text[bare.end() :], [bare[1]]
    if not _CHANNEL.match(text):
        return None
    said, thoughts = list[str](), list[str]()
    marks = list(_CHANNEL.finditer(text))
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=True):
        if mark[1] == "final":
            said.append(text[mark.end() :])
            break
        (thoughts if mark[1] == "analysis" else said).append(text[mark.end() : end])
    return "\n\n".join(said), thoughts


def _by_blocks(text: str) -> tuple[str, list[str]] | None:
    position, thoughts = 0, list[str]()
    while opener := _OPENER.match(text, position):
        closer = _CLOSERS[opener[1]]
        end = text.find(closer, opener.end())
        if end < 0:
            # Cut off while reasoning, unless the opener is only the first words of a sentence.
            if (
                text.startswith(" ", opener.end())
                and not thoughts
                and _is_prose(opener[1], text[opener.end() :])
            ):
                return None
            return "", [*thoughts, text[opener.end() :]]
        thoughts.append(text[opener.end() : end])
        position = end + len(closer)
    return (text[position:], thoughts) if thoughts else None


def _is_prose(opener: str, rest: str) -> bool:
    return opener.endswith(":") or rest[1:2].islower()


def _by_lone_closer(text: str) -> tuple[str, list[str]] | None:
    closer = _LONE_CLOSER.search(text)
    if closer is None or text.startswith(("{", "```")):
        return None
    before, after = text[: closer.start()], text[closer.end() :]
    is_shown = (
        before.endswith((" ", "\t", "`", "'", '"', "“", "‘", "(", "*", "「", "（"))
        or before.rstrip().endswith((":", "："))
        or re.match(r" +[a-z]|[`'\"”’),.;*」），。]", after.removeprefix("**").removeprefix("```"))
        or len(_CODE_FENCE.findall(before)) % 2
        or any(opener in before for opener, its in _CLOSERS.items() if its == closer[0])
    )
    return None if is_shown else (after, [before])
