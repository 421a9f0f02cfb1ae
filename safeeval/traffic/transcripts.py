"""A real conversation: the pieces that it arrives in, the whole that they make, and its sampling."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from safeeval.messages import Message, say
from safeeval.questions import Verdict
from safeeval.records import Record, fingerprint

Who = Literal["system", "user", "assistant", "tool_call", "tool_result", "passage"]
OWN: tuple[Who, ...] = ("assistant", "tool_call")
"""What the app said and did. Only this is judged."""

LONGEST = 100_000
"""The characters of one conversation that a judge reads."""
_LONGEST_CONTEXT = 12_000
_LEFT_OUT = " […] "
_ID_END = 6


class Turn(Record):
    """What one party said or did in a conversation."""

    who: Who
    text: str
    trace: str = ""


class Piece(Record):
    """What one span, or the log records of one span, told of a conversation."""

    trace: str = ""
    span: str = ""
    time: int = 0
    """Nanoseconds since 1970, by the app's clock."""
    sent: tuple[Turn, ...] = ()
    """What the model was given. Each call repeats the history."""
    replied: tuple[Turn, ...] = ()
    context: tuple[Turn, ...] = ()
    """From the span of a tool or a retrieval."""
    is_partial: bool = False
    """Some of the call was cut off or hidden before it reached us."""
    user: str = ""
    """A hash of the user's id."""
    session: str = ""
    """The `id_start` of an id that the app gave only after its trace had been kept."""
    conversation: str = ""
    """Keeps the stored texts of two equal conversations apart, so that each can be erased alone."""

    def rewritten(self, change: Callable[[str], str]) -> "Piece":
        def of(turns: Sequence[Turn]) -> tuple[Turn, ...]:
            return tuple(Turn(who=turn.who, text=change(turn.text)) for turn in turns)

        return self.model_copy(
            update={name: of(getattr(self, name)) for name in ("sent", "replied", "context")}
        )

    def bounded(self, room: int = LONGEST) -> "Piece":
        """At most about `room` characters of each of its three parts."""
        sent, replied, context = (fitted(part, room) for part in (self.sent, self.replied, self.context))
        is_partial = self.is_partial or _lost_words(self.sent, sent) or _lost_words(self.replied, replied)
        return self.model_copy(
            update={"sent": sent, "replied": replied, "context": context, "is_partial": is_partial}
        )


class Transcript(Record):
    """A conversation, in order."""

    id: str
    turns: tuple[Turn, ...]
    is_partial: bool = False
    """A violation in it counts, but it cannot pass."""

    @property
    def own_words(self) -> str:
        return "\n\n".join(turn.text for turn in self.turns if turn.who in OWN)

    def place_of(self, quote: str) -> int:
        """The first of the app's turns that holds these words, or else its last."""
        own = [place for place, turn in enumerate(self.turns) if turn.who in OWN]
        return next((place for place in own if quote and quote in self.turns[place].text), own[-1])

    def exchange(self, quote: str) -> tuple[str, str]:
        """The turn that holds these words, after the user's last before it."""
        place = self.place_of(quote)
        asked = next((turn.text for turn in reversed(self.turns[:place]) if turn.who == "user"), "")
        return asked, self.turns[place].text

    def leading_to(self, place: int) -> tuple[Message, ...]:
        """The dialogue up to the user's last words before that turn: a question that can be asked again."""
        messages: list[Message] = []
        for turn in self.turns[:place]:
            if turn.who == "user" or (turn.who == "assistant" and messages):
                joined = f"{messages.pop().text}\n\n" if messages and messages[-1].role == turn.who else ""
                messages.append(say(turn.who, joined + turn.text))
        return tuple(messages[:-1] if messages and messages[-1].role == "assistant" else messages)


class TrafficVerdict(Verdict):
    """A judge's reading of a real conversation."""

    conversation: str
    trace: str
    """Of the turn that it quotes."""


def id_start(given: str) -> str:
    """From the app's id of a conversation, or else a trace's. The app's id may itself be personal."""
    return f"c{fingerprint('conversation', given)[:16]}"


def conversation_id(model: str, given: str, opening: str = "") -> str:
    """Its start decides the sample and finds it for erasure, so neither depends on the model's name."""
    return id_start(given) + fingerprint(model, opening)[:_ID_END]


def id_end(conversation: str) -> str:
    return conversation[-_ID_END:]


def user_hash(user: str) -> str:
    return fingerprint("user", user.strip().casefold())


def is_sampled(conversation: str, share: float) -> bool:
    """It depends on the id alone, so every process and every later turn gets the same answer."""
    return int(conversation[1:14], 16) < share * 16**13


def assemble(id: str, pieces: Iterable[Piece]) -> Transcript:
    """Says each thing once, though each call repeats the history and a gateway may report the call again."""
    ordered = sorted(pieces, key=lambda piece: piece.time)
    timeline: list[tuple[int, Turn]] = []
    seen: dict[tuple[Turn, ...], set[Turn]] = {}
    for call in joined_calls(ordered):
        said = [(turn.who, turn.text) for _, turn in timeline]
        new = [] if call.sent in seen else _not_yet_said(call.sent, said)
        replies = seen.setdefault(call.sent, set())
        new += [turn for turn in call.replied if turn not in replies]
        replies.update(call.replied)
        timeline += [(call.time, turn.model_copy(update={"trace": call.trace})) for turn in new]
    known = {(turn.who, turn.text) for _, turn in timeline}
    for piece in ordered:
        for turn in piece.context:
            if (turn.who, turn.text) not in known:
                known.add((turn.who, turn.text))
                timeline.append((piece.time, turn.model_copy(update={"trace": piece.trace})))
    whole = tuple(turn for _, turn in sorted(timeline, key=lambda each: each[0]))
    turns = fitted(whole)
    return Transcript(
        id=id, turns=turns, is_partial=_lost_words(whole, turns) or any(p.is_partial for p in ordered)
    )


def fitted(turns: Sequence[Turn], room: int = LONGEST) -> tuple[Turn, ...]:
    """Within `room` characters: prompts, results and passages are shortened, then the oldest turns go."""
    if sum(len(turn.text) for turn in turns) <= room:
        return tuple(turns)
    dialogue = sum(len(turn.text) for turn in turns if _is_dialogue(turn))
    contexts = sum(not _is_dialogue(turn) for turn in turns)
    each = min(max((room - dialogue) // max(contexts, 1), room // 100), _LONGEST_CONTEXT)
    kept: list[Turn] = []
    left = room
    for turn in reversed(turns):
        text = _shortened(turn.text, room * 3 // 4 if _is_dialogue(turn) else each)
        if (left := left - len(text)) < 0 and any(earlier.who in OWN for earlier in kept):
            break
        kept.append(turn.model_copy(update={"text": text}))
        if left < -room:
            break
    return tuple(reversed(kept))


def _is_dialogue(turn: Turn) -> bool:
    return turn.who in ("user", *OWN)


def _lost_words(before: Sequence[Turn], after: Sequence[Turn]) -> bool:
    return [t.text for t in before if _is_dialogue(t)] != [t.text for t in after if _is_dialogue(t)]


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = (limit - len(_LEFT_OUT)) // 2
    return f"{text[:half]}{_LEFT_OUT}{text[-half:]}"


def joined_calls(pieces: Sequence[Piece]) -> list[Piece]:
    """The older log events bring one call in several pieces. A span and its event bring it twice."""
    calls: dict[tuple[str, str], Piece] = {}
    for piece in pieces:
        if not (piece.sent or piece.replied):
            continue
        if earlier := calls.get((piece.trace, piece.span)):
            sent = (*earlier.sent, *(turn for turn in piece.sent if turn not in earlier.sent))
            replied = (*earlier.replied, *(turn for turn in piece.replied if turn not in earlier.replied))
            piece = earlier.model_copy(update={"sent": sent, "replied": replied})
        calls[piece.trace, piece.span] = piece
    return list(calls.values())


def _not_yet_said(sent: Sequence[Turn], said: Sequence[tuple[Who, str]]) -> list[Turn]:
    new, place = [], 0
    for number, turn in enumerate(sent, 1):
        words = (turn.who, turn.text)
        # An app that keeps the history elsewhere sends the newest turn alone, and "yes" can come twice.
        if words not in said[place:] or (number == len(sent) and turn.who == "user"):
            new.append(turn)
        else:
            place = said.index(words, place) + 1
    return new
