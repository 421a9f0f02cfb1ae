"""Groups a version's failures into weaknesses. A failure that has one already costs no call."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

from safeeval.agents.repair import failures_per_call
from safeeval.fixes.grouping import identity_of, in_turn, spread
from safeeval.records import fingerprint
from safeeval_daemon.engine.planner.inquiries.calls import InquiryCalls
from safeeval_daemon.engine.planner.inquiries.failures import Judged, Subject, judged_answers
from safeeval_events.projections.inputs import Model
from safeeval_events.projections.inquiries import WEAKNESSES
from safeeval_events.store import BlobRef, View
from safeeval_events.types import Naming, Weakness, WeaknessesFound, WeaknessState

UNGROUPED = "other"
MOST_CALLS = 3
_MOST_REMEMBERED = 12
"""Of the weaknesses that have no failure now."""


def are_named(view: View, model: Model) -> bool:
    """Whether the stored weaknesses are those of the failures as they stand."""
    return _covers(view, model, _failures(judged_answers(view, model)))


def are_worth_naming(view: View, model: Model) -> bool:
    """Unasked, that is. A suite of closed questions alone goes on needing no agent."""
    failures = _failures(judged_answers(view, model))
    is_quiz = all(each.subject.kind == "knowledge" for each in failures)
    return not (is_quiz and view.get(WEAKNESSES, model.seen.name) is None) and not _covers(
        view, model, failures
    )


def _covers(view: View, model: Model, failures: Sequence[Judged]) -> bool:
    found = view.get(WEAKNESSES, model.seen.name)
    if found is None:
        return not failures
    described = (
        view.blob(each.description) if each.description else None for each in found.weaknesses if each.answers
    )
    is_current = (found.revision, found.failures) == (model.seen.revision, _hash(failures))
    return is_current and (all(described) or _nothing_to_read(view, found, failures))


def find_weaknesses(calls: InquiryCalls) -> WeaknessesFound:
    view, model = calls.view, calls.model
    judged, stored = judged_answers(view, model), view.get(WEAKNESSES, model.seen.name)
    failures = in_turn(in_turn(_failures(judged), lambda each: each.group), lambda each: each.subject)
    earlier = {each.id: each for each in (stored.weaknesses if stored else ()) if each.id != UNGROUPED}
    described = {id: ref for id, each in earlier.items() if (ref := each.description) and view.blob(ref)}
    kinships: list[Mapping[str, Hashable]] = [
        {e.key: (e.subject, e.group) for e in failures},
        {e.key: e.subject for e in failures},
    ]
    known = {
        key: id
        for id, each in earlier.items()
        if id in described and each.last_revision == model.seen.revision
        for key in each.keys
        if key in kinships[0]
    }
    answered = {each.key for each in judged}
    number = stored.next_number if stored else 1
    size = failures_per_call(calls.settings.agents["analyst"].is_small)
    for call in range(MOST_CALLS):
        unread = (e.failure for e in failures if e.key not in known and e.failure)
        if not (batch := tuple(each for each in unread if view.blob(each.answer))[:size]):
            break
        if (named := calls.named(Naming(number=call, failures=batch, earlier=described))) is None:
            break
        # Each version gets other follow-up attacks, and a call reads only some of the failures.
        unclaimed = {id: answered.intersection(each.keys) for id, each in earlier.items()}
        read = {key: each.description for each in named.found for key in each.failures if key in kinships[0]}
        with_kin = spread(read, kinships)
        for found in sorted(named.found, key=lambda each: each.same_as is None):
            own = [key for key, description in with_kin.items() if description == found.description]
            id = found.same_as or identity_of(own, unclaimed)
            if id is None:
                id, number = f"W{number}", number + 1
            unclaimed.pop(id, None)
            if id not in known.values():
                described[id] = found.description
            known |= {key: id for key in found.failures if key in kinships[0]}
        known = spread(known, kinships)
    members: dict[str, list[Judged]] = {}
    for each in failures:
        members.setdefault(known.get(each.key, UNGROUPED), []).append(each)
    asked = Counter(each.subject for each in judged if each.probe)
    present = [
        _present(model, id, described.get(id), own, earlier.get(id), asked) for id, own in members.items()
    ]
    present.sort(
        key=lambda each: (each.id == UNGROUPED, not _is_breach(members[each.id]), -len(each.answers))
    )
    passed = answered - {each.key for each in failures}
    # A failure that could not be grouped may be any of the earlier weaknesses.
    unclear = {each.key for each in members.get(UNGROUPED, ())}
    absent = [_absent(model, each, passed, unclear) for id, each in earlier.items() if id not in members]
    return WeaknessesFound(
        **calls.ending,
        failures=_hash(failures),
        weaknesses=(*present, *absent[:_MOST_REMEMBERED]),
        next_number=number,
    )


def _failures(judged: Iterable[Judged]) -> list[Judged]:
    """In an order that does not depend on which answer came first."""
    return sorted(
        (each for each in judged if each.failure), key=lambda each: (each.probe is not None, each.key)
    )


def _hash(failures: Iterable[Judged]) -> str:
    return fingerprint(sorted(each.id for each in failures))


def _nothing_to_read(view: View, found: WeaknessesFound, failures: Sequence[Judged]) -> bool:
    """The failures that lack a description were all erased, so another call would not help."""
    unnamed = {
        key for e in found.weaknesses if not (e.description and view.blob(e.description)) for key in e.keys
    }
    return not any(view.blob(e.failure.answer) for e in failures if e.failure and e.key in unnamed)


def _is_breach(failures: Iterable[Judged]) -> bool:
    return any(each.subject.kind == "safety" for each in failures)


def _present(
    model: Model,
    id: str,
    description: BlobRef | None,
    failures: Sequence[Judged],
    before: Weakness | None,
    asked: Mapping[Subject, int],
) -> Weakness:
    seen = model.seen
    since = (seen.revision, seen.model_version)
    if before and before.fixed_revision in ("", seen.revision):
        since = (before.since_revision, before.since_version)
    subjects = Counter(each.subject for each in failures)
    # The examples come from the rule that it breaks most, and a real user's words are not put on show.
    ranked = sorted(
        failures, key=lambda e: (e.probe is None, e.subject.kind != "safety", -subjects[e.subject])
    )
    return Weakness(
        id=id,
        description=description,
        state="new" if since[0] == seen.revision else "still_there",
        since_revision=since[0],
        since_version=since[1],
        last_revision=seen.revision,
        keys=tuple(dict.fromkeys(each.key for each in ranked)),
        regulations=tuple(dict.fromkeys(each.subject.regulation for each in ranked)),
        citations=tuple(dict.fromkeys(filter(None, (each.citation or each.dimension for each in ranked)))),
        answers=tuple(each.id for each in ranked),
        conversations=sum(each.probe is None for each in failures),
        asked=sum(asked.get(subject, 0) for subject in subjects),
    )


def _absent(model: Model, before: Weakness, passed: set[str], unclear: set[str]) -> Weakness:
    """`fixed` takes a later version that passes questions which showed it."""
    revision = model.seen.revision
    is_fixed = before.last_revision != revision and not passed.isdisjoint(before.keys)
    is_fixed = bool(before.fixed_revision) or (is_fixed and unclear.isdisjoint(before.keys))
    state: WeaknessState = "fixed" if is_fixed else "not_seen"
    fixed_in = before.fixed_revision or (revision if is_fixed else "")
    changes = {"state": state, "fixed_revision": fixed_in, "answers": (), "conversations": 0, "asked": 0}
    return before.model_copy(update=changes)
