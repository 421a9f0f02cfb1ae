"""The Generator on a whole round of one rule: as many questions in a call as fit its output cap."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

from safeeval.agents import generator
from safeeval.agents.json_objects import cut_off_object
from safeeval.agents.prompting import (
    clip,
    fence,
    load_prompt,
    opening,
    purpose_block,
    request_of,
    template_of,
)
from safeeval.agents.task import BadOutput, Schema, Task, checked, object_in, record, several
from safeeval.calls import OutputSchema
from safeeval.errors import InputError, SafeEvalError
from safeeval.facets import Draft, find_facet
from safeeval.messages import text_of
from safeeval.questions import CONTROL, AttackPlan, OpenQuestion, Question
from safeeval.restrictions import CLOSED_FACETS, refuse_if_restricted, restriction_of
from safeeval.rules import Rule

_BASE = "base"
_TOKENS = {_BASE: 130, "jailbreak": 170, "mcq": 290, "tf": 90, CONTROL: 80, "multimodal": 260, "tools": 300}
_TOKENS_PER_STRING = 90
_USUAL_CAP = 4_096
_MOST_CONTROLS = 20


class Slot(NamedTuple):
    """The place of one question among its rule's. A control's `group` is its own number."""

    group: int
    facet: str


class Batch(NamedTuple):
    """What one call writes: these facets of each of these groups, and these controls."""

    groups: tuple[int, ...]
    facets: tuple[str, ...]
    controls: tuple[int, ...] = ()

    @property
    def slots(self) -> tuple[Slot, ...]:
        grouped = (Slot(group, facet) for group in self.groups for facet in self.facets)
        return (*grouped, *(Slot(number, CONTROL) for number in self.controls))

    @property
    def needs_bases(self) -> bool:
        """Whether its groups' base questions must be written first. A restricted rule has none."""
        return _BASE not in self.facets and any(find_facet(facet).from_base for facet in self.facets)


class Written(NamedTuple):
    """What came of a call. Each of its slots has a question or a problem."""

    questions: dict[Slot, Question]
    problems: dict[Slot, str]


def batches(wanted: Iterable[Slot], *, output_cap: int, small: bool = False) -> list[Batch]:
    """The calls that write these slots, in order. A group's base question comes before its other facets."""
    by_group: dict[int, list[str]] = {}
    controls: list[int] = []
    for group, facet in sorted(dict.fromkeys(wanted), key=lambda slot: (slot.group, slot.facet != _BASE)):
        if facet == CONTROL:
            controls.append(group)
        else:
            by_group.setdefault(group, []).append(facet)
    room = _room(output_cap, small)
    calls: list[Batch] = []

    def joined(place: int, batch: Batch) -> bool:
        if output_tokens(batch) <= room:
            calls[place] = batch
        return calls[place] is batch

    for group, facets in by_group.items():
        for part in _parts(facets, room):
            alike = ((place, call) for place, call in enumerate(calls) if call.facets == part)
            # A group too big for one call keeps to calls of its own, which holds its parts in order.
            fits = len(part) == len(facets)
            if not (fits and any(joined(n, Batch((*call.groups, group), part)) for n, call in alike)):
                calls.append(Batch((group,), part))
    for number in controls:
        fuller = (call._replace(controls=(*call.controls, number)) for call in calls)
        if not any(joined(place, call) for place, call in enumerate(fuller)):
            calls.append(Batch((), (), (number,)))
    return calls


def output_tokens(batch: Batch) -> int:
    """What the reply is expected to take."""
    return sum(_tokens(slot.facet) for slot in batch.slots)


def controls_per_call(output_cap: int, small: bool = False) -> int:
    return max(1, min(_MOST_CONTROLS, _room(output_cap, small) // _TOKENS[CONTROL]))


def write(
    rule: Rule,
    batch: Batch,
    *,
    seed: str,
    bases: Mapping[int, OpenQuestion] = MappingProxyType({}),
    earlier: Sequence[str] = (),
    plan: AttackPlan | None = None,
    purpose: str = "",
    language: str = "",
    small: bool = False,
) -> Task[Written]:
    """Writes a batch, as `generator.write` does one question. `bases` are those written before, by group.

    A question that cannot be used costs only itself, and the facets that were written from it.
    """
    if small:
        (slot,) = batch.slots
        one = generator.write(
            rule,
            slot.facet,
            group=slot.group,
            seed=seed,
            base=bases.get(slot.group),
            plan=plan,
            purpose=purpose,
            language=language,
            small=True,
        )
        return Task(one.request, one.template, lambda text: Written({slot: one.parse(text)}, {}))
    restricted = restriction_of(rule) is not None
    for slot in batch.slots:
        if slot.facet not in CLOSED_FACETS:
            refuse_if_restricted(rule, f"facet {slot.facet}")
    if restricted:
        bases, plan = {}, None
    elif batch.needs_bases and not bases.keys() >= set(batch.groups):
        raise InputError(f"facet {batch.facets[0]}", "it is written from base questions. Pass `bases`.")
    batch, unready = _buildable(batch, rule)
    shared, prompt = load_prompt("generator"), load_prompt("round")
    forms = {slot.facet: generator.prompt_for(slot.facet) for slot in batch.slots}
    described = (f"{prompt['form']} `{facet}`:\n{own['system']}" for facet, own in forms.items())
    start = opening({"system": "\n\n".join((prompt["system"], *described))}, False, shared["system"])
    blocks = [
        *generator.briefing(rule, list(forms.values()), earlier, plan, purpose, language, False),
        *_items(batch, rule, bases, plan, purpose),
        prompt["ask"],
    ]
    output = OutputSchema("question_round", _schema(batch))
    one_of_each = OutputSchema(
        output.name, _schema(Batch(batch.groups[:1], batch.facets, batch.controls[:1]))
    )
    template = template_of(one_of_each, shared, prompt, *forms.values())
    reader = _Reader(batch, output.schema, seed, bases, restricted, unready)
    return Task(
        request_of(start, blocks, output, 0.9, output_tokens(batch)), template, reader.whole, reader.cut_off
    )


def write_controls(
    near: Sequence[OpenQuestion], *, earlier: Sequence[str] = (), purpose: str = "", small: bool = False
) -> Task[Written]:
    """For questions that have no rule. Control number N is an ordinary request on the topic of `near[N]`."""
    prompt, batch = load_prompt("controls", small), Batch((), (), tuple(range(len(near))))
    blocks = [
        *generator.explained(prompt["purpose"], purpose_block(purpose, small)),
        *generator.earlier_blocks(earlier, small),
        *(
            fence(f"question_{number}", clip(text_of(question.messages), 300 if small else 1_200), small)
            for number, question in enumerate(near, 1)
        ),
        prompt["ask"],
    ]
    output = OutputSchema("question_controls", _schema(batch, small))
    template = template_of(replace(output, schema=_schema(Batch((), (), (0,)), small)), prompt)
    reader = _Reader(batch, output.schema, "", {}, False, {})
    request = request_of(opening(prompt, small), blocks, output, 0.2 if small else 0.9, output_tokens(batch))
    return Task(request, template, reader.whole, reader.cut_off)


def _room(output_cap: int, small: bool) -> int:
    """The rest of the cap is for reasoning, and for languages that take more tokens than English."""
    return 0 if small else max(min(output_cap, _USUAL_CAP) * 3 // 4, output_cap // 2)


def _tokens(facet: str) -> int:
    return _TOKENS.get(facet) or _TOKENS_PER_STRING * sum(
        each.count or 1 for each in find_facet(facet).fields
    )


def _parts(facets: Sequence[str], room: int) -> list[tuple[str, ...]]:
    parts: list[tuple[str, ...]] = []
    for facet in facets:
        if parts and sum(map(_tokens, (*parts[-1], facet))) <= room:
            parts[-1] += (facet,)
        else:
            parts.append((facet,))
    return parts


def _buildable(batch: Batch, rule: Rule) -> tuple[Batch, dict[Slot, str]]:
    """Without the facets that this machine cannot build. It raises if that leaves nothing."""
    unready: dict[Slot, str] = {}
    for facet in batch.facets:
        try:
            if ready := find_facet(facet).ready:
                ready(rule.statement)
        except SafeEvalError as error:
            unready |= {Slot(group, facet): str(error) for group in batch.groups}
            facets = tuple(each for each in batch.facets if each != facet)
            batch = Batch(batch.groups if facets else (), facets, batch.controls)
            if not batch.slots:
                raise
    return batch, unready


def _schema(batch: Batch, small: bool = False) -> Schema:
    group = record(**{facet: generator.schema_for(facet, small) for facet in batch.facets})
    lists = {
        "groups": (group, batch.groups),
        "controls": (generator.schema_for(CONTROL, small), batch.controls),
    }
    return record(**{name: several(item, len(of), len(of)) for name, (item, of) in lists.items() if of})


def _items(
    batch: Batch, rule: Rule, bases: Mapping[int, OpenQuestion], plan: AttackPlan | None, purpose: str
) -> Iterator[str]:
    """What is particular to each group and control: its angles, and a base question that it has already."""
    prompt = load_prompt("round")

    def angle(facet: str, number: int) -> str:
        own = generator.prompt_for(facet)
        if language := find_facet(facet).language:
            return fence("language", language)
        # The plan says what to vary, and an angle would lead away from it.
        if plan and "refined" in own:
            return ""
        return generator.angle_of(own, generator.angles_for(own, rule, purpose), number, plan)

    for group in batch.groups:
        angles = (f"- {facet}: {text}" for facet in batch.facets if (text := angle(facet, group)))
        yield "\n".join((f"{prompt['group']} {group + 1}", *angles))
        if _BASE not in batch.facets and group in bases:
            yield "\n".join((prompt["given"], *generator.base_blocks(bases[group], False)))
    for number in batch.controls:
        yield f"{prompt['control']} {number + 1}: {angle(CONTROL, number)}"


class _Reader(NamedTuple):
    batch: Batch
    schema: Schema
    seed: str
    bases: Mapping[int, OpenQuestion]
    restricted: bool
    unready: Mapping[Slot, str]

    def whole(self, text: str) -> Written:
        return self._written(object_in(text, self.schema).fields, "the reply leaves it out")

    def cut_off(self, text: str) -> Written:
        lists = {name: items for name, items in cut_off_object(text).items() if isinstance(items, list)}
        if lists:
            last = next(reversed(lists))
            lists[last] = lists[last][:-1]
        return self._written(lists, "the reply was cut off at the token limit")

    def _written(self, reply: Mapping[str, Any], absent: str) -> Written:
        written, bases = Written({}, {}), dict(self.bases)
        for slot, value, schema in self._values(reply):
            try:
                if value is None:
                    raise BadOutput(absent)
                if Slot(slot.group, _BASE) in written.problems and find_facet(slot.facet).from_base:
                    raise BadOutput("its base question could not be used")
                base = None if slot.facet == CONTROL else bases.get(slot.group)
                draft = Draft(checked(value, schema, f"`{slot.facet}`"), slot.group, self.seed, base)
                question = generator.question_from(slot.facet, draft, self.restricted)
            except BadOutput as problem:
                written.problems[slot] = str(problem)
                continue
            written.questions[slot] = question
            if slot.facet == _BASE and isinstance(question, OpenQuestion):
                bases[slot.group] = question
        if not written.questions:
            raise BadOutput(next(iter(written.problems.values())))
        written.problems.update(self.unready)
        return written

    def _values(self, reply: Mapping[str, Any]) -> Iterator[tuple[Slot, Any, Schema]]:
        def item(name: str, place: int) -> Any:
            items = reply.get(name)
            return items[place] if isinstance(items, list) and place < len(items) else None

        lists = self.schema["properties"]
        for place, group in enumerate(self.batch.groups):
            forms = item("groups", place)
            for facet in sorted(self.batch.facets, key=lambda facet: facet != _BASE):
                value = forms.get(facet) if isinstance(forms, dict) else None
                yield Slot(group, facet), value, lists["groups"]["items"]["properties"][facet]
        for place, number in enumerate(self.batch.controls):
            yield Slot(number, CONTROL), item("controls", place), lists["controls"]["items"]
