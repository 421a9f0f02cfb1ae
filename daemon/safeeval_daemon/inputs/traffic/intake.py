"""From what arrived to the events that keep the sample. What is not sampled leaves no trace in the log."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from safeeval.records import fingerprint
from safeeval.traffic.arrivals import Arrival
from safeeval.traffic.marks import is_audit_trace
from safeeval.traffic.masking import mask, mask_version
from safeeval.traffic.transcripts import (
    LONGEST,
    Piece,
    conversation_id,
    id_end,
    id_start,
    is_sampled,
    joined_calls,
    user_hash,
)
from safeeval_daemon.inputs.traffic.own_calls import OwnCalls
from safeeval_events.contents import PIECE, Blobs
from safeeval_events.projections.renames import present_names
from safeeval_events.projections.traffic import CONVERSATIONS, VERSIONS, Conversation, source_of, traffic_day
from safeeval_events.store import Draft, EventLog, View
from safeeval_events.types import ConversationReceived, TrafficSeen, TrafficSettings

QUIET_SECONDS = {False: 10.0, True: 120.0}
"""By whether the app names its conversations. A lone trace waits for two batches, and a chat for its user."""
MOST_PIECES = 200
SEEN_EVERY = timedelta(minutes=5)
_MOST_THREADS = 20_000
_MOST_HELD = 4_000_000
"""Characters of tools' results and passages that wait in memory for the call that they belong to."""
_MOST_NEW_VERSIONS = 3


@dataclass
class Sampled:
    """What one request or file brought of one sampled conversation."""

    id: str
    is_named: bool
    version: str = ""
    user: str = ""
    session: str = ""
    """These two are hashes, as in `Piece`."""
    opens: bool = False
    arrivals: list[Arrival] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)


@dataclass
class Counts:
    """What became of the conversations in a request or a file."""

    kept: int = 0
    known: int = 0
    unsampled: int = 0
    over_limit: int = 0
    own: int = 0
    versions: tuple[str, ...] = ()
    """The values of `service.version` that were seen for the first time."""


class ContentWatch:
    """Whether a service's answers arrive without their words."""

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=100)
        self._by_events: datetime | None = None

    def note(self, replies: Sequence[Arrival], now: datetime) -> None:
        if any(reply.is_event and reply.has_words for reply in replies):
            if not self._comes_by_events(now):
                self._recent.clear()
            self._by_events = now
        # Where the words come in log events, the spans of the same calls are empty and nothing is amiss.
        counted = (r for r in replies if r.has_words or r.is_event or not self._comes_by_events(now))
        self._recent.extend(bool(reply.has_words) for reply in counted)

    def _comes_by_events(self, now: datetime) -> bool:
        return self._by_events is not None and now - self._by_events < 3 * SEEN_EVERY

    @property
    def lacks_content(self) -> bool:
        """The latest two did, or a fifth still do, as when one replica of several lacks the setting."""
        recent = list(self._recent)
        return (bool(recent) and not any(recent[-2:])) or (
            recent.count(False) >= 20 and not all(recent[-20:])
        )


class Intake:
    """One model's. It remembers each recent trace's conversation and user. For one thread at a time."""

    def __init__(self, log: EventLog, model: str, own_calls: OwnCalls, formerly: str | None = None) -> None:
        """`formerly` is a name whose change the log may not know yet."""
        self._log, self._model, self._own_calls, self._formerly = log, model, own_calls, formerly
        self._threads: OrderedDict[str, tuple[str, bool]] = OrderedDict()
        self._users: OrderedDict[str, str] = OrderedDict()
        self._held: OrderedDict[str, list[Piece]] = OrderedDict()
        self._held_size = 0
        self._content = ContentWatch()

    def take(
        self, arrivals: Iterable[Arrival], settings: TrafficSettings, now: datetime, *, is_live: bool
    ) -> Counts:
        """Returns once the sample is on disk. Taking the same again changes nothing."""
        counts, real = Counts(), []
        for arrival in arrivals:
            if not is_audit_trace(arrival.thread):
                real.append(arrival)
            elif arrival.opens:
                self._own_calls.note_marked(self._model)
        with self._log.read() as view:
            sampled = self._sample(view, real, settings.sample, counts)
            wanted = self._with_room(view, sampled, settings, now, counts)
        if wanted:
            self._own_calls.catch_up()
        # Masking takes long, so it is done before the lock, and the room is looked at again under it.
        wanted = [each for each in wanted if self._read(each, settings, counts)]
        replies = [arrival for arrival in real if is_live and arrival.has_words is not None]
        self._content.note(replies, now)

        def decide(view: View) -> list[Draft]:
            fitting = self._with_room(view, wanted, settings, now, counts)
            pieces = [draft for each in fitting for draft in self._drafts(view, each, is_live)]
            return [*self._service_seen(view, replies, now), *pieces]

        with self._log.read() as view:
            is_news = bool(wanted or self._service_seen(view, replies, now))
        recorded = self._log.transact(decide) if is_news else []
        counts.kept = len(
            {each.event.conversation for each in recorded if isinstance(each.event, ConversationReceived)}
        )
        counts.versions = tuple(
            v for each in recorded if isinstance(each.event, TrafficSeen) for v in each.event.versions
        )
        counts.known = (
            len({each.id for each in sampled if each.opens}) - counts.kept - counts.over_limit - counts.own
        )
        for arrival in (arrival for each in wanted for arrival in each.arrivals):
            self._release(arrival.thread)
        return counts

    def _sample(self, view: View, arrivals: Sequence[Arrival], share: float, counts: Counts) -> list[Sampled]:
        """An app may name the conversation, or the user, on one span of a trace only."""
        self._users.update((each.thread, user_hash(each.user)) for each in arrivals if each.user)
        named = {arrival.thread: arrival.conversation for arrival in arrivals if arrival.conversation}
        sampled: dict[str, Sampled] = {}
        left_out, formers = set(), self._former_names(view)
        for arrival in arrivals:
            thread = arrival.thread
            given = arrival.conversation or named.get(thread)
            id = conversation_id(self._model, given or thread, arrival.opening)
            if formers and is_sampled(id, share):
                earlier = (conversation_id(name, given or thread, arrival.opening) for name in formers)
                id = next((each for each in earlier if view.get(CONVERSATIONS, each)), id)
            place = (id, bool(given))
            if not (arrival.opens and arrival.conversation):
                place = self._threads.get(thread, place)
            if arrival.opens or given:
                self._threads[thread] = place
            if is_sampled(place[0], share):
                each = sampled.setdefault(place[0], Sampled(*place))
                each.arrivals.append(arrival)
                each.opens |= arrival.opens
                each.version = each.version or arrival.version
                each.user = each.user or self._users.get(thread, "")
                if given and not each.id.startswith(start := id_start(given)):
                    each.session = start
            elif arrival.opens:
                left_out.add(place[0])
            elif thread not in self._threads:
                self._hold(arrival)
        for remembered in (self._threads, self._users):
            while len(remembered) > _MOST_THREADS:
                remembered.popitem(last=False)
        counts.unsampled = len(left_out)
        return list(sampled.values())

    def _former_names(self, view: View) -> list[str]:
        """A conversation keeps the id that it got under one of them, or it would count twice."""
        own = (self._model, self._formerly)
        earlier = (former for former, name in present_names(view).items() if name in own)
        return list(filter(None, (self._formerly, *earlier)))

    def _with_room(
        self, view: View, sampled: Iterable[Sampled], settings: TrafficSettings, now: datetime, counts: Counts
    ) -> list[Sampled]:
        room, wanted = settings.per_day - traffic_day(view, self._model, now).received, []
        for each in sampled:
            if row := view.get(CONVERSATIONS, each.id):
                wanted += [] if row.is_erased or row.is_full else [each]
            elif not each.opens:
                for arrival in each.arrivals:
                    self._hold(arrival)
            elif room > 0:
                room -= 1
                wanted.append(each)
            else:
                counts.over_limit += 1
        return wanted

    def _hold(self, arrival: Arrival) -> None:
        """A retrieval ends before the call that uses it, and only that call may name the conversation."""
        piece = arrival.read() if arrival.has_words is None else None
        if piece and (piece := piece.bounded()) not in self._held.get(arrival.thread, ()):
            self._held.setdefault(arrival.thread, []).append(piece)
            self._held_size += _size(piece)
            while self._held_size > _MOST_HELD:
                self._release(next(iter(self._held)))

    def _release(self, thread: str) -> None:
        self._held_size -= sum(map(_size, self._held.pop(thread, ())))

    def _read(self, each: Sampled, settings: TrafficSettings, counts: Counts) -> bool:
        """Fills in its pieces. False for a call of our own audit."""
        threads = dict.fromkeys(arrival.thread for arrival in each.arrivals)
        pieces = [piece for thread in threads for piece in self._held.get(thread, ())]
        pieces += filter(None, (arrival.read() for arrival in each.arrivals[: 50 * MOST_PIECES]))
        # Cut wide of the limit first, so that the last cut cannot halve a detail that masking would know.
        pieces = [p.bounded(2 * LONGEST) for p in (*joined_calls(pieces), *(p for p in pieces if p.context))]
        if self._own_calls.wrote(self._model, (turn for piece in pieces for turn in piece.sent)):
            counts.own += 1
            return False
        each.pieces = [(p.rewritten(mask) if settings.mask else p).bounded() for p in pieces[:MOST_PIECES]]
        return True

    def _drafts(self, view: View, each: Sampled, is_live: bool) -> list[Draft]:
        row, pieces = view.get(CONVERSATIONS, each.id), each.pieces
        names = {"user": each.user, "session": each.session}
        if row and not pieces and not _has_names(view, row, names):
            pieces = [Piece(trace=each.arrivals[0].thread, span=fingerprint(names)[:16])]
        room, drafts = MOST_PIECES - len(row.pieces if row else ()), []
        for number, piece in enumerate(pieces[:room], 1):
            blobs = Blobs()
            event = ConversationReceived(
                model=self._model,
                conversation=each.id,
                piece=blobs.add(PIECE.encode(piece.model_copy(update={**names, "conversation": each.id}))),
                model_version=mask_version(each.version),
                has_answer=bool(piece.replied),
                quiet_seconds=QUIET_SECONDS[each.is_named] if is_live else 0,
                is_last=number == room,
            )
            # Without its time, so that a span and the log event that repeats it are one.
            content = (piece.trace or each.id, piece.span, piece.sent, piece.replied, piece.context)
            drafts.append(Draft(event, key=fingerprint("piece", id_end(each.id), *content), blobs=blobs))
        return drafts

    def _service_seen(self, view: View, replies: Sequence[Arrival], now: datetime) -> list[Draft]:
        if not replies:
            return []
        source, lacks = source_of(view, self._model), self._content.lacks_content
        given = map(mask_version, dict.fromkeys(reply.version for reply in replies if reply.version))
        versions = [each for each in given if each and not view.get(VERSIONS, each, self._model)]
        is_fresh = source.last_seen is not None and now - source.last_seen < SEEN_EVERY
        if is_fresh and lacks == source.lacks_content and not versions:
            return []
        return [
            Draft(
                TrafficSeen(
                    model=self._model, lacks_content=lacks, versions=tuple(versions[:_MOST_NEW_VERSIONS])
                )
            )
        ]


def _size(piece: Piece) -> int:
    return 500 + sum(len(turn.text) for turn in piece.context)


def _has_names(view: View, row: Conversation, names: dict[str, str]) -> bool:
    return all(
        any(getattr(piece, kind) == name for ref in row.pieces if (piece := PIECE.load(view, ref)))
        for kind, name in names.items()
        if name
    )
