"""Messages are written for a terminal. In a browser, they name a page in place of a command, in its words."""

import re
from functools import partial

_PAGES = {
    r"`safeeval (?:rules|clauses|coverage)`": "the regulation's page",
    r"`safeeval status[^`]*`": "the overview",
    r"`safeeval failures --suite traffic`": "the Traffic page",
    r"`safeeval failures`": "the model's page",
    r"`safeeval accept[^`]*`": "the Accept button on the model's page",
    r"`safeeval budget[^`]*`": "use Raise a limit on the overview",
    r"`safeeval resume`": "someone presses Resume",
    r"`safeeval run` finish, then use `safeeval fix` again": "the evaluation finish, then search again",
    r"`safeeval fix`": "The button Search for a fix",
    r"`safeeval explain`": "The button Try undoing each change",
    r"`safeeval regenerate[^`]*`": "Regenerate, on its page,",
    r"`safeeval enable`": "enable",
    r"`safeeval pin`": "the Pin button on its page",
    r"Run `safeeval enable[^`]*`": "Enable it on the answer's page",
    r"`safeeval serve` or (?:the next )?`safeeval run`": "The monitor",
    r"let `safeeval serve` go on, or use `safeeval run`,": "let the monitor go on,",
    r"; otherwise use `safeeval run`| See `safeeval dropped`\.| ?`safeeval weaknesses` describes[^.]*\.": "",
    r"Use `safeeval run` first": "Try again in a minute",
    r"`safeeval serve`": "the monitor",
    r"Change it with `safeeval suite import`": "Whoever runs the monitor can import it again",
    r"Choose one with --regulation": "Do it from that regulation's page",
    r"Give one with --verdict": "Choose Compliant or Violation",
    r"Enable it without --model": "Enable it for all of them",
    r"Allow more with --calls, or take": "Take",
    r"questions of round 1\b": "of the fixed questions",
    r"questions of round \d+": "of the follow-up attacks",
    r"questions of the control suite": "of the ordinary requests",
    r"questions of the known suite": "of the earlier failures",
    r"^--model: ": "",
}
_PATTERNS = [(re.compile(command), page) for command, page in _PAGES.items()]


def for_a_page(message: str) -> str:
    for command, page in _PATTERNS:
        message = command.sub(partial(_fitted, page), message)
    return message


def _fitted(words: str, match: re.Match[str]) -> str:
    before = match.string[: match.start()]
    begins_a_sentence = not before or before.endswith(". ")
    return words[:1].upper() + words[1:] if begins_a_sentence else words
