"""The questions that a rule should have, and the steps that write those it lacks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from safeeval import sizes
from safeeval.agents import reviewer, rounds
from safeeval.agents.illustrator import is_rendered
from safeeval.agents.rounds import Batch, Slot
from safeeval.facets import is_closed
from safeeval.facets.multimodal import MULTIMODAL
from safeeval.facets.registry import facets_for
from safeeval.questions import CONTROL, REVIEWED_FACETS, OpenQuestion
from safeeval.records import fingerprint
from safeeval_daemon import steps
from safeeval_daemon.engine.planner.retries import Retries
from safeeval_daemon.engine.planner.rounds import groups_in
from safeeval_daemon.engine.planner.screening import WAVE, Screening
from safeeval_daemon.steps import Place, Stage, Step
from safeeval_daemon.steps.questions import group_name, question_id
from safeeval_events.contents import QUESTION, RULE
from safeeval_events.projections.drafts import DRAFTS, Drafted
from safeeval_events.projections.evaluations import Plan
from safeeval_events.projections.folding import pair
from safeeval_events.projections.gaps import GAPS
from safeeval_events.projections.inputs import settings_of
from safeeval_events.projections.knowledge import DISABLED, Regulation, StoredRule
from safeeval_events.projections.screening import REVIEWS
from safeeval_events.projections.suites import QUESTIONS, SIZES, UNCONTROLLED, StoredQuestion, anchor_shelf
from safeeval_events.projections.topics import restriction_on
from safeeval_events.store import BlobRef, View
from safeeval_events.types import QuestionRef, SetSize, Settings, StepId

_BASE = "base"
_SUITING: dict[tuple[BlobRef, tuple[str, ...]], tuple[str, ...]] = {}
"""A blob never changes, and a rule is planned again after each of its calls."""


def needs_check(settings: Settings) -> bool:
    """An embedded Generator puts the whole request into the image, which leaves nothing to check."""
    return settings.images is not None or not settings.agents["generator"].is_small


def batches_of(settings: Settings, slots: Sequence[Slot]) -> list[Batch]:
    small = settings.agents["generator"].is_small
    return rounds.batches(slots, output_cap=settings.generator_cap, small=small)


def with_base(facets: Sequence[str]) -> tuple[str, ...]:
    """Every facet is written from its group's base question, even where that is not itself asked."""
    return (_BASE, *(facet for facet in facets if facet != _BASE))


def open_among(facets: Sequence[str]) -> tuple[str, ...]:
    return tuple(facet for facet in facets if not is_closed(facet))


@dataclass(frozen=True)
class QuestionSet:
    """One rule's anchor questions and controls for one purpose, or one of its evolved rounds."""

    view: View
    regulation: Regulation
    rule: StoredRule
    shelf: str
    prefix: str
    purpose: str
    facets: tuple[str, ...]
    groups: int
    controls: int = 0
    round: int = 1
    owner: str = ""
    """The model of an evolved round."""
    follows: "QuestionSet | None" = None
    """The rule's round before."""

    @cached_property
    def is_restricted(self) -> bool:
        return restriction_on(self.view, self.rule) is not None

    @cached_property
    def _shelved(self) -> Mapping[str, StoredQuestion]:
        return self.view.rows(QUESTIONS, self.shelf)

    def _id(self, group: int, facet: str) -> str:
        return question_id(self.prefix, Slot(group, facet))

    def _stored(self, count: int, facets: Sequence[str]) -> list[QuestionRef]:
        ids = (self._id(group, facet) for group in range(count) for facet in facets)
        return [row.question for id in ids if (row := self._shelved.get(id))]

    def written(self, unscreened: bool = False) -> list[QuestionRef]:
        """Those that may be asked. With `unscreened`, also those of which that is not yet known."""
        left_out = self.screening.dropped | (set() if unscreened else self.screening.waiting)
        stored = self._stored(self.groups, self.facets)
        return [each for each in stored if each.group not in left_out and each.id not in left_out]

    def written_controls(self) -> list[QuestionRef]:
        return self._stored(self.controls, (CONTROL,))

    def unwritten(self) -> list[Slot]:
        """With those that have only a draft so far."""
        facets = self.facets if self.is_restricted else with_base(self.facets)
        dropped = self.screening.dropped
        groups = [group for group in range(self.groups) if group_name(self.prefix, group) not in dropped]
        slots = (*product(groups, facets), *product(range(self.controls), (CONTROL,)))
        return [Slot(group, facet) for group, facet in slots if self._is_to_write(group, facet)]

    def _is_to_write(self, group: int, facet: str) -> bool:
        """Not if its base question or its draft was erased: no further try could succeed."""
        if self._id(group, facet) in self._shelved:
            return False
        if (draft := self._draft(Slot(group, facet))) and self.view.blob(draft.blob) is None:
            return False
        return self.is_restricted or facet == CONTROL or not self._is_erased(self._id(group, _BASE))

    def _draft(self, slot: Slot) -> Drafted | None:
        is_drafted = slot.facet == MULTIMODAL
        return self.view.rows(DRAFTS, self.shelf).get(self._id(*slot)) if is_drafted else None

    def _is_erased(self, id: str) -> bool:
        # Erasing disables, which spares reading the others.
        row = self._shelved.get(id) if id in self.view.rows(DISABLED, self.regulation.name) else None
        return row is not None and self.view.blob(row.question.blob) is None

    @cached_property
    def reviewed_facets(self) -> list[str]:
        scope = settings_of(self.view).review_questions
        if self.is_restricted or not (scope == "all" or (scope == "evolved" and self.round > 1)):
            return []
        return [facet for facet in REVIEWED_FACETS if facet in with_base(self.facets)]

    @cached_property
    def screening(self) -> Screening:
        screening = Screening()
        if settings_of(self.view).drop_duplicates and not self.is_restricted:
            waves = list(self._finished_waves())
            later = range(len(waves) * WAVE, self.groups)
            screening.waiting.update(group_name(self.prefix, group) for group in later)
            screening.drop_repeats(self.view, self._earlier_bases() if waves else (), waves)
        if self.reviewed_facets:
            screening.apply_reviews(self._reviewable(), self.view.rows(REVIEWS, self.shelf))
        return screening

    def _reviewable(self) -> list[QuestionRef]:
        reviews, stored = self.view.rows(REVIEWS, self.shelf), self._stored(self.groups, self.reviewed_facets)
        return [each for each in stored if each.id in reviews or not self._is_erased(each.id)]

    def unreviewed(self) -> list[QuestionRef]:
        reviews, dropped = self.view.rows(REVIEWS, self.shelf), self.screening.dropped
        return [each for each in self._reviewable() if each.id not in reviews and each.group not in dropped]

    def _finished_waves(self) -> Iterator[list[QuestionRef]]:
        """Their base questions. A batch that was given up holds no other back."""
        gaps, given_up = self.view.rows(GAPS, pair(self.owner, self.regulation.name)), False
        for start in range(0, self.groups, WAVE):
            ids = [self._id(group, _BASE) for group in range(start, min(start + WAVE, self.groups))]
            lacking = [id for id in ids if id not in self._shelved]
            given_up = given_up or any(StepId("write", id) in gaps for id in lacking)
            if lacking and not given_up:
                return
            yield [row.question for id in ids if (row := self._shelved.get(id))]

    def _earlier_bases(self) -> list[QuestionRef]:
        before = self.follows
        return [*before._earlier_bases(), *before._stored(before.groups, (_BASE,))] if before else []

    def batches(self) -> list[Batch]:
        """The calls that would write what it lacks, in order."""
        slots = [slot for slot in self.unwritten() if not self._draft(slot)]
        return batches_of(settings_of(self.view), slots) if slots else []

    def missing(self, place: Place, retries: Retries, plan: Plan | None = None) -> list[Step[Any]]:
        """One batch at a time, so that each sees the one before. The review follows the last."""
        stage = Stage.of_round(self.round) if plan else Stage.PREPARE
        common = {"place": place, "stage": stage, "shelf": self.shelf, "rank": weakness_rank(plan)}
        writes = (self._writing(common, batch, plan) for batch in self.batches())
        due = next((step for step in filter(None, writes) if retries.runnable(self.view, [step])), None)
        drafted = self.unwritten() if MULTIMODAL in self.facets else ()
        pictures = (self._picturing(common, slot, draft) for slot in drafted if (draft := self._draft(slot)))
        others = [*pictures, *(() if due else self._reviewing(common))]
        return [*filter(None, [due]), *retries.runnable(self.view, others)]

    def _writing(self, common: dict[str, Any], batch: Batch, plan: Plan | None) -> Step[Any] | None:
        needed = batch.groups if batch.needs_bases and not self.is_restricted else ()
        bases = {group: row for group in needed if (row := self._shelved.get(self._id(group, _BASE)))}
        if len(bases) < len(needed):
            return None
        settings = settings_of(self.view)
        own = self._stored(self.groups, self.facets[:1] if self.is_restricted else (_BASE,))
        earlier = (*self._earlier_bases(), *own, *self.written_controls())
        return steps.WriteQuestions(
            **common,
            cause=max(row.position for row in (plan or self.rule, *bases.values())),
            agent=settings.agent("generator"),
            prefix=self.prefix,
            size=SetSize(
                groups=0 if plan or settings.groups_per_rule else self.groups,
                controls=self.controls if settings.controls_per_rule is None else 0,
            ),
            round=self.round,
            batch=batch,
            rule_id=self.rule.id,
            rule=self.rule.blob,
            bases={group: row.question.blob for group, row in bases.items()},
            earlier=tuple(question.blob for question in earlier),
            plan=plan.blob if plan else None,
            purpose=self.purpose,
            language=self.regulation.language,
            drafts_images=needs_check(settings),
        )

    def _picturing(self, common: dict[str, Any], slot: Slot, done: Drafted) -> Step[Any]:
        settings = settings_of(self.view)
        base = self._shelved[self._id(slot.group, _BASE)].question
        draft = base.model_copy(update={"id": self._id(*slot), "facet": slot.facet, "blob": done.blob})
        common = {**common, "cause": done.position, "draft": draft}
        if done.phase == "draft" and settings.images:
            return steps.FindImage(**common, agent=settings.images.id)
        found, agent = QUESTION.load(self.view, done.blob), settings.agent("generator")
        if done.phase == "image" and isinstance(found, OpenQuestion) and not is_rendered(found):
            return steps.RewriteQuestion(**common, agent=agent, base=base.blob, rule=self.rule.blob)
        return steps.CheckImageIsNeeded(**common, agent=agent)

    def _reviewing(self, common: dict[str, Any]) -> Iterator[Step[Any]]:
        if not (questions := self.unreviewed() if self.reviewed_facets else []):
            return
        judge = settings_of(self.view).judges[0]
        most = reviewer.questions_per_call(judge.is_small)
        for start in range(0, len(questions), most):
            yield steps.ReviewQuestions(
                **common,
                cause=self._shelved[questions[start].id].position,
                agent=judge.id,
                questions=tuple(questions[start : start + most]),
                rule=self.rule.blob,
                purpose=self.purpose,
            )


def weakness_rank(plan: Plan | None) -> float:
    """The rule that failed most in its last round goes first."""
    return -plan.found.promise if plan and plan.found else 0


def _suiting(view: View, rule: StoredRule, facets: tuple[str, ...]) -> tuple[str, ...]:
    if (rule.blob, facets) not in _SUITING and (words := RULE.load(view, rule.blob)):
        _SUITING[rule.blob, facets] = facets_for(words, facets)
    return _SUITING.get((rule.blob, facets), facets)


def _count(view: View, shelf: str, prefix: str, facets: Sequence[str], most: int) -> int:
    """The groups that a set has been written with, where no size is recorded."""
    shelved = view.rows(QUESTIONS, shelf)
    slots = (Slot(group, facet) for group in reversed(range(most)) for facet in facets)
    return next((slot.group + 1 for slot in slots if question_id(prefix, slot) in shelved), 0)


def anchor_set(
    view: View,
    regulation: Regulation,
    rule: StoredRule,
    purpose: str,
    facets: Sequence[str],
    rules: float | None = None,
) -> QuestionSet:
    """A set keeps the default size that it was begun with. A new one gets that of a suite of so many `rules`.

    With no `rules`, a set whose size is not settled is as large as what has been written of it.
    """
    settings, shelf = settings_of(view), anchor_shelf(regulation.name)
    prefix = f"{rule.id}-{fingerprint(purpose)[:8]}-" if purpose else f"{rule.id}-"
    facets = _suiting(view, rule, tuple(facets))
    begun = view.rows(SIZES, shelf).get(prefix) or SetSize()
    groups = settings.groups_per_rule or begun.groups
    if not groups:
        groups = _count(view, shelf, prefix, with_base(facets), sizes.MOST_GROUPS)
        groups = sizes.anchor_groups(rules) if rules and groups < sizes.FEWEST_GROUPS else groups
    if restriction_on(view, rule):
        controls = 0
    elif (wanted := settings.controls_per_rule) is not None:
        controls = wanted
    else:
        controls = begun.controls or _count(view, shelf, prefix, (CONTROL,), sizes.CONTROLS)
        controls = controls or (sizes.controls(rules) if rules else 0)
    return QuestionSet(view, regulation, rule, shelf, prefix, purpose, facets, groups, controls)


def is_sized(anchors: QuestionSet) -> bool:
    """Whether its size no longer depends on the number of rules."""
    settings = settings_of(anchors.view)
    has_controls = anchors.controls or anchors.is_restricted or settings.controls_per_rule is not None
    return bool(has_controls and (settings.groups_per_rule or anchors.groups >= sizes.FEWEST_GROUPS))


def evolved_sets(anchors: QuestionSet, campaign: str, model: str) -> list[QuestionSet]:
    """A rule's later rounds. They ask open questions only, so a rule that has none of those has none."""
    view, rule, facets = anchors.view, anchors.rule, open_among(anchors.facets)
    sets = [anchors]
    for round in range(2, settings_of(view).rounds + 1) if facets else ():
        prefix = f"{rule.id}-{campaign}-r{round}-"
        groups = groups_in(view, campaign, rule.id, round, anchors.groups)
        if settings_of(view).groups_per_round is None and prefix not in view.rows(SIZES, campaign):
            # A round that format 1 wrote keeps its size.
            groups = _count(view, campaign, prefix, (_BASE,), sizes.MOST_GROUPS) or groups
        about = (view, anchors.regulation, rule, campaign, prefix, anchors.purpose, facets, groups)
        sets.append(QuestionSet(*about, round=round, owner=model, follows=sets[-1]))
    return sets[1:]


def imported_controls(view: View, regulation: Regulation, purpose: str) -> dict[str, QuestionRef]:
    """The ids of the controls that an imported suite is to get, each with the question that it is near."""
    sample, each = view.get(UNCONTROLLED, regulation.name), settings_of(view).controls_per_rule
    shelf = view.rows(QUESTIONS, anchor_shelf(regulation.name))
    turns = range(sizes.CONTROLS_PER_IMPORTED if each is None else min(each, sizes.CONTROLS))
    places = list(product(turns, sample.questions if sample else ()))[: sizes.CONTROLS]
    return {fingerprint(CONTROL, id, turn, purpose)[:16]: shelf[id].question for turn, id in places}


def missing_controls(
    view: View, regulation: Regulation, purpose: str, place: Place
) -> list[steps.WriteControls]:
    """All the calls that would write them, in order."""
    settings, name = settings_of(view), anchor_shelf(regulation.name)
    wanted, shelf = imported_controls(view, regulation, purpose), view.rows(QUESTIONS, name)
    disabled = view.rows(DISABLED, regulation.name)
    lacking = [(id, near) for id, near in wanted.items() if id not in shelf and near.id not in disabled]
    most = rounds.controls_per_call(settings.generator_cap, settings.agents["generator"].is_small)
    return [
        steps.WriteControls(
            place=place,
            stage=Stage.CONTROL,
            cause=regulation.position,
            agent=settings.agent("generator"),
            shelf=name,
            near=dict(lacking[start : start + most]),
            earlier=tuple(shelf[id].question.blob for id in wanted if id in shelf),
            purpose=purpose,
        )
        for start in range(0, len(lacking), most)
    ]
