"""Which of a set's written questions may be asked: not those that repeat another or fail their review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from safeeval.duplicates import near_duplicates
from safeeval.messages import text_of
from safeeval_events.contents import QUESTION
from safeeval_events.store import BlobRef, View
from safeeval_events.types import Flag, QuestionRef, Reviewed

FEWEST_GROUPS = 2
"""A Generator that cannot write so many different groups is repeating itself. Its repeats are then kept."""
_REPEATS: dict[tuple[BlobRef, ...], dict[int, int]] = {}
"""A blob never changes, and a rule is planned again after each of its calls."""
_MOST_CACHED = 20_000
WAVE = 5
"""Groups that are screened together, so that a larger set drops none that a smaller one kept."""


@dataclass
class Screening:
    """Which of a set's written questions may be asked, by their order and never by when they arrived."""

    flags: list[Flag] = field(default_factory=list)
    dropped: set[str] = field(default_factory=set)
    """Groups and single questions."""
    waiting: set[str] = field(default_factory=set)
    """The same, until the rest of their wave is written or their review is in."""

    def admits(self, name: str) -> bool:
        return name not in self.dropped and name not in self.waiting

    def drop_repeats(
        self, view: View, earlier: Sequence[QuestionRef], waves: Sequence[Sequence[QuestionRef]]
    ) -> None:
        """`waves` holds the set's base questions, and `earlier` those of the rule's rounds before."""
        bases = [*earlier, *(base for wave in waves for base in wave)]
        repeats, end = _repeats(view, tuple(base.blob for base in bases)) if waves else {}, len(earlier)
        originals = 0
        for wave in waves:
            places, end = range(end, end + len(wave)), end + len(wave)
            originals += sum(place not in repeats for place in places)
            for place in filter(repeats.__contains__, places):
                kept, like = originals < FEWEST_GROUPS, bases[repeats[place]].id
                self.flags.append(Flag(question=bases[place].id, flaw="duplicate", like=like, kept=kept))
                if not kept:
                    self.dropped.add(bases[place].group)

    def apply_reviews(self, questions: Sequence[QuestionRef], reviews: Mapping[str, Reviewed]) -> None:
        """A group's base question must come before its others."""
        for question in questions:
            if not self.admits(question.group):
                continue
            name = question.group if question.facet == "base" else question.id
            if (review := reviews.get(question.id)) is None:
                self.waiting.add(name)
            elif review.flaw:
                self.dropped.add(name)
                self.flags = [flag for flag in self.flags if flag.question != question.id]
                self.flags.append(Flag(question=question.id, flaw=review.flaw))


def _repeats(view: View, refs: tuple[BlobRef, ...]) -> dict[int, int]:
    if (repeats := _REPEATS.get(refs)) is None:
        blobs = view.blobs(set(refs))
        texts = [text_of(QUESTION.decode(data).messages) if (data := blobs[ref]) else "" for ref in refs]
        if len(_REPEATS) >= _MOST_CACHED:
            _REPEATS.clear()
        repeats = _REPEATS[refs] = near_duplicates(texts)
    return repeats
