"""One call that the log is missing, with all that is needed to make it anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from inspect import isabstract
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from safeeval.agents import Task, read_reply
from safeeval.calls import Answered, Blocked, Request
from safeeval.errors import SafeEvalError
from safeeval.providers import Endpoint
from safeeval_events.contents import Blobs, Content
from safeeval_events.store import BlobRef, Event, View
from safeeval_events.types import Call, Role, StepId, Work

R = TypeVar("R")
T = TypeVar("T")


class Stage:
    """What a step is for. Lower stages go first, so that whatever the budget buys is of use."""

    MUST_PASS = -1
    PREPARE = 0
    FIRST = 1
    """The first group of every rule."""
    BASELINE = 2
    COMPARISON = 3
    """The answers that a verdict, or a new baseline, waits for."""
    ANCHOR = 4
    CONTROL = 5
    KNOWN = 6
    TRAFFIC = 7
    """After all that decides a release, and before the evolving rounds."""

    @staticmethod
    def phase(stage: int) -> int:
        """Must-pass questions; up to a verdict on every rule; the other fixed questions; later rounds."""
        return (stage > Stage.MUST_PASS) + (stage > Stage.COMPARISON) + (stage > Stage.KNOWN)

    @staticmethod
    def of_round(round: int) -> int:
        return Stage.ANCHOR if round == 1 else Stage.KNOWN + round


class Erased(SafeEvalError):
    """A text that the step needs was redacted."""


@dataclass(frozen=True, slots=True)
class Inputs:
    """The blobs that a step named."""

    blobs: Mapping[BlobRef, bytes]

    def text(self, ref: BlobRef) -> str:
        return self._data(ref).decode()

    def read(self, content: Content[T], ref: BlobRef) -> T:
        return content.decode(self._data(ref))

    def optional(self, content: Content[T], ref: BlobRef | None) -> T | None:
        return self.read(content, ref) if ref is not None and ref in self.blobs else None

    def _data(self, ref: BlobRef) -> bytes:
        if ref not in self.blobs:
            raise Erased("a text that this step needs was redacted")
        return self.blobs[ref]


@dataclass(frozen=True, slots=True)
class Prepared(Generic[R]):
    """A step's request, and the way to read its reply."""

    request: Request
    template: str
    read: Callable[[Answered | Blocked, Blobs], R]
    """Stores the reply's content and returns the step's result, or raises `BadOutput`."""


@dataclass(frozen=True)
class Place:
    """Whose work a step is, and whose budget pays. The fields are those of `Work`."""

    regulation: str
    model: str
    unit: str
    account: str


class Kind(NamedTuple):
    """What a kind of step declares about itself, beside its `id` and `key`."""

    activity: str
    """Its name in `status`, when it fails."""
    role: Role
    event: type[Work]
    tokens: tuple[int, int]
    """What `plan` takes a call to read and to write, until the log has calls to measure."""
    erasable: tuple[str, ...]
    """The fields of its event whose texts a redaction may erase. It may always erase those of the call."""
    urgency: int
    """Within a stage, steps nearer to a verdict go first, so that results come early."""


@dataclass(frozen=True, kw_only=True)
class Step(ABC, Generic[R]):
    """One call to a model, whose reply is read into an `R` and recorded as an event."""

    kind: ClassVar[Kind]

    place: Place
    stage: int
    cause: int | None
    agent: str
    """A hash of the model that is to answer, and of its sampling."""
    rank: float = 0
    """Its turn among the steps of its stage and urgency."""

    @property
    def role(self) -> Role:
        return self.kind.role

    @property
    def is_private(self) -> bool:
        """It is shown real people's words, so no copy of its request or reply is stored."""
        return False

    @property
    def settings(self) -> Mapping[str, Any]:
        """Those that it is called with in place of its model's own. None unsets one."""
        return {}

    @property
    def priority(self) -> tuple[float, ...]:
        return self.stage or Stage.FIRST, self.kind.urgency, self.rank

    @property
    @abstractmethod
    def id(self) -> StepId: ...

    @abstractmethod
    def key(self) -> str:
        """Unique in the log. It holds what can change the result, and nothing else."""

    @abstractmethod
    def needs(self) -> Iterable[BlobRef | None]: ...

    @abstractmethod
    def prepare(self, inputs: Inputs, endpoint: Endpoint, note: str | None) -> Prepared[R]:
        """`note` says what was wrong with the last attempt."""

    @abstractmethod
    def event(self, result: R, call: Call | None) -> Work: ...

    @abstractmethod
    def result_in(self, earlier: Any) -> R:
        """The result held by an earlier event with the same key."""

    def work(self, call: Call | None) -> dict[str, Any]:
        """The fields that every step's event has."""
        return {"step": self.id, **vars(self.place), "call": call}

    def failure_fields(self) -> dict[str, Any]:
        """What a `StepFailed` says of it besides."""
        return {}


class StandaloneStep(Step[R]):
    """A step outside the evaluations, which plans itself. Its place has the empty regulation."""

    planned_after: ClassVar[tuple[type[Event], ...]] = ()
    """The events that can make it missing. It is also planned whenever an input changes."""

    @classmethod
    @abstractmethod
    def missing(cls, view: View) -> Iterable[Self]:
        """Every step of this kind that can be made now, and whose result the log lacks."""


def step_classes(base: Any = Step) -> Iterator[Any]:
    """Every kind of step that derives from `base`."""
    for each in base.__subclasses__():
        yield from (*(() if isabstract(each) else (each,)), *step_classes(each))


@cache
def kind_of(event: type[Work]) -> Kind | None:
    """Of a step that records such events."""
    return next((each.kind for each in step_classes() if each.kind.event is event), None)


def prepared(task: Task[T], note: str | None, store: Callable[[T, Blobs], R]) -> Prepared[R]:
    asked = task.retry(note) if note else task
    return Prepared(
        asked.request, asked.template, lambda reply, blobs: store(read_reply(asked, reply), blobs)
    )


def stored_as(content: Content[T]) -> Callable[[T, Blobs], BlobRef]:
    return lambda value, blobs: blobs.add(content.encode(value))
