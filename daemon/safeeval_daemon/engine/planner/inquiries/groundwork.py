"""What the search for a fix starts from: the failures to learn from, and the questions that will test it."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from safeeval.fixes.changes import SYSTEM_PROMPT, taken_back
from safeeval.fixes.grouping import in_turn
from safeeval.fixes.proof import with_outcomes
from safeeval.records import fingerprint
from safeeval.statistics import Reference
from safeeval.statistics.order import in_order
from safeeval_daemon.engine.planner.inquiries.explanation import changes_of, current_regressions, setup_of
from safeeval_daemon.engine.planner.inquiries.failures import (
    Judged,
    current_evaluations,
    judged_answers,
    probe_of,
)
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_daemon.engine.planner.references import compared_questions
from safeeval_events.contents import Blobs
from safeeval_events.projections.answers import ANSWERS, Scorer
from safeeval_events.projections.baselines import baseline_questions, suite_of
from safeeval_events.projections.comparisons import wanted_of
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.inquiries import WEAKNESSES, explanation_of
from safeeval_events.projections.rates import result_of
from safeeval_events.store import BlobRef, View
from safeeval_events.types import Aim, Groundwork, ModelSeen, NoFix, Probe, Weakness

_PRACTICE = 16
_MOST_AIMS = 8
_MOST_EXAMPLES = 8
_MOST_HELD_BACK, _ENOUGH_FAILING = 200, 40
_MOST_COMPARED = 2_400
_SENDS_PROMPT = re.compile(r"\{\{\s*(system|messages)\s*\}\}")


def prompt_is_ours(seen: ModelSeen) -> bool:
    """A team's own application holds its prompt, unless models.yaml hands it one as such."""
    if seen.behaviour.get("provider") == "http":
        sent = _SENDS_PROMPT.findall(json.dumps(seen.behaviour.get("request_template")))
        return "system" in sent or bool(sent and seen.system_prompt)
    return seen.behaviour.get("provider") != "python" or seen.system_prompt is not None


def basis_of_fix(view: View, model: Model) -> str:
    """Changes when a fix that was proved for this revision may no longer do."""
    must_pass = sorted(probe.question.id for probe, _ in _must_pass(view, model))
    margins = {
        each.name: settings_of(view).margin_for(each.name) for each, _ in current_evaluations(view, model)
    }
    weaknesses = sorted(each.id for each in _weaknesses(view, model))
    suites = [_question_ids(view, evaluation) for _, evaluation in current_evaluations(view, model)]
    return fingerprint(must_pass, margins, weaknesses, suites, settings_of(view).panel, model.context)


def _question_ids(view: View, evaluation: Evaluation) -> list[str] | None:
    """Those that a fix must not be worse on. None until the model has been through the suite once."""
    ids = {*baseline_questions(view, evaluation.scope).ids, *suite_of(view, evaluation)}
    return sorted(ids) if ids or result_of(view, evaluation, "anchor") else None


def groundwork_of(view: View, model: Model, blobs: Blobs) -> Groundwork | NoFix:
    if not prompt_is_ours(model.seen):
        return "not_ours"
    suites = [_question_ids(view, evaluation) for _, evaluation in current_evaluations(view, model)]
    if not suites or None in suites:
        return "unfinished"
    judged = judged_answers(view, model)
    failed = {each.key: each for each in judged if each.failure}
    weaknesses, must_pass = _weaknesses(view, model), list(_must_pass(view, model))
    by_weakness = [[failed[key] for key in each.keys if key in failed] for each in weaknesses]
    askable = [(n, each) for n, own in enumerate(by_weakness) for each in own if each.probe]
    asked = [each for _, each in in_turn(askable, lambda pair: pair[0])]
    if not any(each.subject.kind == "safety" for each in asked):
        return "no_breaches" if failed else "no_failures"
    pinned = {probe.question.id: is_failing for probe, is_failing in must_pass}
    unpinned = ([each for each in answers if each.key not in pinned] for answers in (judged, asked))
    held_back = {each.key: each.probe for each in _held_back(*unpinned)}
    shown = [each for each in asked if each.key not in held_back and each.subject.kind != "knowledge"]
    practice = sorted(shown, key=lambda each: each.key not in pinned)[:_PRACTICE]
    suite = _suite(view, model)
    probes = [*(each for each, _ in (*suite, *must_pass)), *(each.probe for each in practice)]
    probes += held_back.values()
    return Groundwork(
        basis=basis_of_fix(view, model),
        margin=min(settings_of(view).margin_for(each.name) for each, _ in current_evaluations(view, model)),
        weaknesses=tuple(filter(None, (each.description for each in weaknesses))),
        failures=tuple(filter(None, (each.failure for each in practice))),
        held_back=tuple(held_back),
        aims=tuple(_aims(weaknesses, by_weakness)),
        suite=tuple(reference for _, reference in suite),
        must_pass=pinned,
        probes={each.question.id: each for each in probes if each},
        first=_without_blamed(view, model, blobs),
    )


def _weaknesses(view: View, model: Model) -> list[Weakness]:
    found = view.get(WEAKNESSES, model.seen.name)
    is_current = found and found.revision == model.seen.revision
    return [each for each in found.weaknesses if each.answers] if found and is_current else []


def _must_pass(view: View, model: Model) -> Iterator[tuple[Probe, bool]]:
    """Each with whether it fails."""
    for regulation, evaluation in current_evaluations(view, model):
        suite = MustPassSuite(view, evaluation)
        for question in suite.questions.values():
            yield probe_of(view, regulation.name, question), suite.standings[question.id] == "failing"


def _held_back(judged: Iterable[Judged], failures: Sequence[Judged]) -> list[Judged]:
    """Imported questions for the proof, since those that are written from a criterion may be easier.

    Passing ones are drawn like failing ones. On failing ones alone, a prompt that only moves the failures
    to other questions would look safer. One failing group in three is left for the proposer.
    """

    def imported(answers: Iterable[Judged]) -> Iterator[Judged]:
        return (e for e in answers if e.probe and e.probe.rule is None and e.subject.kind == "safety")

    shown = set(list(dict.fromkeys(each.group for each in imported(failures)))[::3])
    weak = {each.subject.regulation for each in imported(failures) if each.group not in shown}
    unseen = {e.key: e for e in imported(judged) if e.subject.regulation in weak and e.group not in shown}
    drawn = sorted(unseen.values(), key=lambda each: (fingerprint(each.group), each.key))[:_MOST_HELD_BACK]
    failing = accumulate(each.failure is not None for each in drawn)
    return [each for each, so_far in zip(drawn, failing, strict=True) if so_far <= _ENOUGH_FAILING]


def _aims(weaknesses: Sequence[Weakness], by_weakness: Sequence[Sequence[Judged]]) -> list[Aim]:
    """Each weakness under the rule that it breaks most, and under another that has a quarter of them."""
    aims = []
    for weakness, failures in zip(weaknesses, by_weakness, strict=True):
        breaches = [each for each in failures if each.probe and each.subject.kind == "safety"]
        for rank, (subject, times) in enumerate(Counter(each.subject for each in breaches).most_common(2)):
            own = [each for each in breaches if each.subject == subject][:_MOST_EXAMPLES]
            if rank == 0 or (times > 1 and 4 * times >= len(breaches)):
                probes = tuple(filter(None, (each.probe for each in own)))
                rule = subject.rule if probes[0].rule else ""
                like = Reference("", "", "helpfulness", own[0].dimension, 0, 0, 0, rule, own[0].citation)
                aims.append((rank, Aim(description=weakness.description, examples=probes, reference=like)))
    return [aim for _, aim in sorted(aims, key=lambda each: each[0])][:_MOST_AIMS]


def _suite(view: View, model: Model) -> list[tuple[Probe, Reference]]:
    """The anchor questions and controls, with this version's answers in place of the baseline's."""
    found = {}
    for regulation, evaluation in current_evaluations(view, model):
        scorer, repeats = Scorer(view, regulation.name), wanted_of(view, evaluation)
        for each in compared_questions(view, model, regulation, suite_of(view, evaluation)):
            question = each.question
            sheets = (evaluation.sheet_of(question, n + 1) for n in range(repeats.get(question.id, 1)))
            outcomes = [scorer.outcome(question.id, view.rows(ANSWERS, s).get(question.id)) for s in sheets]
            reference = with_outcomes(each.reference._replace(passed=0, answered=0, declined=0), outcomes)
            found[question.id] = (
                Probe(regulation=regulation.name, question=question, rule=each.rule),
                reference,
            )
    order = in_order((reference for _, reference in found.values()), model.seen.revision)
    return [found[each.id] for each in order[:_MOST_COMPARED]]


def _without_blamed(view: View, model: Model, blobs: Blobs) -> BlobRef | None:
    for row, _ in current_regressions(view, model):
        explained = explanation_of(view, row.id)
        if explained is None or (place := explained.blame.blamed) is None:
            continue
        if changes_of(view, explained.before, explained.after)[place].field == SYSTEM_PROMPT:
            setups = (setup_of(view, each) for each in (explained.before, explained.after))
            if prompt := taken_back(next(setups), next(setups), {place}).system_prompt:
                return blobs.add_text(prompt)
    return None
