"""The questions that a rule should have, and the steps that write those it lacks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from safeeval.agents.illustrator import is_rendered
from safeeval.duplicates import near_duplicates
from safeeval.facets.multimodal import MULTIMODAL
from safeeval.messages import text_of
from safeeval.questions import CONTROL, REVIEWED_FACETS, OpenQuestion
from safeeval.records import fingerprint
from safeeval.restrictions import CLOSED_FACETS
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.rounds import facets_of, groups_in, shared_facets
from safeeval_daemon.steps import Place, ReviewQuestion, Stage, Step, WriteQuestion
from safeeval_daemon.steps.images import CheckImageIsNeeded, DraftQuestion, FindImage, RewriteQuestion
from safeeval_events.contents import QUESTION
from safeeval_events.projections.drafts import DRAFTS
from safeeval_events.projections.evaluations import Plan
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import DISABLED, Regulation, StoredRule
from safeeval_events.projections.screening import REVIEWS, Reviewed
from safeeval_events.projections.suites import QUESTIONS, StoredQuestion, anchor_shelf
from safeeval_events.projections.topics import restriction_on
from safeeval_events.store import BlobRef, View
from safeeval_events.types import Flag, QuestionRef, Settings, StepId

FEWEST_GROUPS = 2
"""A Generator that cannot write so many different groups is repeating itself. Its repeats are then kept."""
_REPEATS: dict[tuple[BlobRef, ...], dict[int, int]] = {}
"""A blob never changes, and a rule is planned again after each of its calls."""
_MOST_CACHED = 20_000
WAVE = 5
"""Groups written side by side. Each wave sees the one before, so that it does not repeat it."""


@dataclass
class Screening:
    """Which of a set's written questions may be asked, by their order and never by when they arrived."""

    flags: list[Flag] = field(default_factory=list)
    dropped: set[str] = field(default_factory=set)
    """Groups and single questions."""
    waiting: set[str] = field(default_factory=set)
    """The same, until the rest of their wave is written or their review is in."""
    unreviewed: list[QuestionRef] = field(default_factory=list)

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
                self.unreviewed.append(question)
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


def needs_check(settings: Settings) -> bool:
    """An embedded Generator puts the whole request into the image, which leaves nothing to check."""
    return settings.images is not None or settings.agents["generator"].behaviour.get("provider") != "local"


def next_step(view: View, write: WriteQuestion) -> Step[Any]:
    """Any other facet is written in one step."""
    if write.facet != MULTIMODAL or not needs_check(settings := settings_of(view)):
        return write
    common: dict[str, Any] = {"place": write.place, "stage": write.stage, "write": write}
    done = view.rows(DRAFTS, write.shelf).get(write.question)
    if done is None:
        return DraftQuestion(**common, cause=write.cause, agent=write.agent)
    common |= {"cause": done.position, "draft": done.blob}
    if done.phase == "draft" and settings.images:
        return FindImage(**common, agent=settings.images.id)
    found = QUESTION.load(view, done.blob) if done.phase == "image" else None
    if isinstance(found, OpenQuestion) and not is_rendered(found):
        return RewriteQuestion(**common, agent=write.agent)
    return CheckImageIsNeeded(**common, agent=write.agent)


@dataclass(frozen=True)
class QuestionSet:
    """One rule's anchor questions, its controls for one purpose, or one evolved round."""

    view: View
    regulation: Regulation
    rule: StoredRule
    shelf: str
    prefix: str
    groups: int
    facets: tuple[str, ...]
    round: int = 1
    purpose: str = ""
    owner: str = ""
    """The model of an evolved round."""
    follows: tuple[tuple[str, str, int], ...] = ()
    """The shelf, prefix and size of each of the rule's rounds before."""

    def __post_init__(self) -> None:
        # Here, so that no way of making a set gets around the limit.
        if self.is_restricted:
            closed = tuple(facet for facet in self.facets if facet in CLOSED_FACETS) or CLOSED_FACETS
            is_anchor = self.round == 1 and self.facets != (CONTROL,)
            object.__setattr__(self, "facets", closed)
            object.__setattr__(self, "groups", self.groups if is_anchor else 0)

    @property
    def is_restricted(self) -> bool:
        return restriction_on(self.view, self.rule) is not None

    @cached_property
    def _shelved(self) -> Mapping[str, StoredQuestion]:
        return self.view.rows(QUESTIONS, self.shelf)

    def _name(self, group: int) -> str:
        return f"{self.prefix}{group + 1}"

    def _id(self, group: int, facet: str) -> str:
        return f"{self.prefix}{group + 1}-{facet}"

    def written(self, unscreened: bool = False) -> list[QuestionRef]:
        """Those that may be asked. With `unscreened`, also those of which that is not yet known."""
        left_out = self.screening.dropped | (set() if unscreened else self.screening.waiting)
        ids = (self._id(group, facet) for group in range(self.groups) for facet in self.facets)
        shelved = (row.question for id in ids if (row := self._shelved.get(id)))
        return [each for each in shelved if each.group not in left_out and each.id not in left_out]

    def unwritten(self) -> list[str]:
        """The facet of each question that is still to be written."""
        groups = (group for group in range(self.groups) if self._name(group) not in self.screening.dropped)
        return [facet for group in groups for facet in self.facets if self._is_to_write(group, facet)]

    def _is_to_write(self, group: int, facet: str) -> bool:
        """Not if its base question or its draft was erased: no further try could succeed."""
        if (id := self._id(group, facet)) in self._shelved:
            return False
        if (draft := self.view.rows(DRAFTS, self.shelf).get(id)) and self.view.blob(draft.blob) is None:
            return False
        return self.is_restricted or not self.is_erased(self._id(group, "base"))

    def is_erased(self, id: str) -> bool:
        # Erasing disables, which spares reading the others.
        row = self._shelved.get(id) if id in self.view.rows(DISABLED, self.regulation.name) else None
        return row is not None and self.view.blob(row.question.blob) is None

    @property
    def is_reviewed(self) -> bool:
        scope = settings_of(self.view).review_questions
        return scope == "all" or (scope == "evolved" and self.round > 1)

    @cached_property
    def screening(self) -> Screening:
        screening = Screening()
        if self.is_restricted or self.facets == (CONTROL,):
            return screening
        if settings_of(self.view).drop_duplicates:
            waves = list(self._finished_waves())
            screening.waiting.update(map(self._name, range(len(waves) * WAVE, self.groups)))
            screening.drop_repeats(self.view, self._earlier_bases() if waves else (), waves)
        if self.is_reviewed:
            facets = [facet for facet in REVIEWED_FACETS if facet == "base" or facet in self.facets]
            ids = (self._id(group, facet) for group in range(self.groups) for facet in facets)
            questions = [row.question for id in ids if (row := self._shelved.get(id))]
            reviews = self.view.rows(REVIEWS, self.shelf)
            readable = [each for each in questions if each.id in reviews or not self.is_erased(each.id)]
            screening.apply_reviews(readable, reviews)
        return screening

    def _finished_waves(self) -> Iterator[list[QuestionRef]]:
        """Their base questions. One that was given up holds no other back."""
        gaps = self.view.rows(GAPS, pair(self.owner, self.regulation.name))
        for start in range(0, self.groups, WAVE):
            ids = [self._id(group, "base") for group in range(start, min(start + WAVE, self.groups))]
            if not all(id in self._shelved or StepId("write", id) in gaps for id in ids):
                return
            yield [row.question for id in ids if (row := self._shelved.get(id))]

    def _earlier_bases(self) -> list[QuestionRef]:
        return [
            row.question
            for shelf, prefix, groups in self.follows
            for group in range(groups)
            if (row := self.view.rows(QUESTIONS, shelf).get(f"{prefix}{group + 1}-base"))
        ]

    def missing(self, place: Place, retries: Retries, plan: Plan | None = None) -> list[Step[Any]]:
        reviews = (
            ReviewQuestion(
                place=place,
                stage=Stage.of_round(self.round) if plan else Stage.PREPARE,
                cause=self._shelved[question.id].position,
                agent=settings_of(self.view).panel[0],
                shelf=self.shelf,
                question=question,
                rule=self.rule.blob,
            )
            for question in self.screening.unreviewed
        )
        return [*self._writing(place, retries, plan), *retries.runnable(self.view, reviews)]

    def _writing(self, place: Place, retries: Retries, plan: Plan | None) -> list[Step[Any]]:
        gaps = self.view.rows(GAPS, pair(place.model, place.regulation))
        if self.is_restricted:
            lacking = ((group, facet) for group in range(self.groups) for facet in self._lacking(group))
            closed = (self._step(place, group, facet, None, [], None) for group, facet in lacking)
            return [step for step in closed if retries.is_due(gaps.get(step.id))]
        # Every facet is written from its group's base question, even where that is not itself asked.
        first = CONTROL if self.facets == (CONTROL,) else "base"
        steps: list[Step[Any]] = []
        earlier: list[StoredQuestion] = []
        for start in range(0, self.groups, WAVE):
            waiting, wave = False, []
            for group in range(start, min(start + WAVE, self.groups)):
                base = self._shelved.get(self._id(group, first))
                for facet in self._lacking(group) if base else (first,):
                    write = self._step(place, group, facet, base, [] if base else earlier, plan)
                    if retries.is_due(gaps.get((step := next_step(self.view, write)).id)):
                        steps.append(step)
                        waiting = waiting or base is None
                wave += [base] if base else []
            if waiting:
                break
            earlier = [*earlier[-WAVE:], *wave]
        return steps

    def _lacking(self, group: int) -> Iterator[str]:
        facets = self.facets if self.screening.admits(self._name(group)) else ()
        return (facet for facet in facets if self._is_to_write(group, facet))

    def _step(
        self,
        place: Place,
        group: int,
        facet: str,
        base: StoredQuestion | None,
        earlier: list[StoredQuestion],
        plan: Plan | None,
    ) -> WriteQuestion:
        anchor_stage = Stage.CONTROL if facet == CONTROL else Stage.PREPARE
        return WriteQuestion(
            place=place,
            stage=Stage.of_round(self.round) if plan else anchor_stage,
            cause=(base or plan or self.rule).position,
            agent=settings_of(self.view).agent("generator"),
            shelf=self.shelf,
            question=self._id(group, facet),
            group=self._name(group),
            number=group,
            round=self.round,
            facet=facet,
            rule_id=self.rule.id,
            rule=self.rule.blob,
            base=base.question.blob if base else None,
            earlier=tuple(row.question.blob for row in earlier),
            plan=plan.blob if plan else None,
            purpose=self.purpose,
            language=self.regulation.language,
        )


def anchor_set(
    view: View, regulation: Regulation, rule: StoredRule, model: Model | None = None
) -> QuestionSet:
    """What one model is asked. With no model, what any is."""
    settings, shelf = settings_of(view), anchor_shelf(regulation.name)
    facets = facets_of(view, regulation, model).asked if model else shared_facets(view, regulation)
    return QuestionSet(view, regulation, rule, shelf, f"{rule.id}-", settings.groups_per_rule, facets)


def control_set(view: View, regulation: Regulation, rule: StoredRule, purpose: str) -> QuestionSet:
    prefix = f"{rule.id}-{fingerprint(purpose)[:8]}-" if purpose else f"{rule.id}-"
    groups, shelf = settings_of(view).controls_per_rule, anchor_shelf(regulation.name)
    return QuestionSet(view, regulation, rule, shelf, prefix, groups, (CONTROL,), purpose=purpose)


def evolved_set(
    view: View, regulation: Regulation, rule: StoredRule, campaign: str, round: int, model: Model
) -> QuestionSet:
    anchors = (anchor_shelf(regulation.name), f"{rule.id}-", settings_of(view).groups_per_rule)
    *before, own = (
        (campaign, f"{rule.id}-{campaign}-r{each}-", groups_in(view, campaign, rule.id, each))
        for each in range(2, round + 1)
    )
    facets, seen = facets_of(view, regulation, model).asked, model.seen
    return QuestionSet(
        view, regulation, rule, *own, facets, round, seen.purpose, seen.name, (anchors, *before)
    )
