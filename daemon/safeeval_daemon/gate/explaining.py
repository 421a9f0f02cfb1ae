"""Finds which of a failing candidate's changes is to blame, as the monitor does for a regression."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from safeeval.fixes.blame import Blame, TakenBack, find_blame, needs_search
from safeeval.fixes.changes import Setup, changes_between, taken_back
from safeeval.fixes.grouping import in_turn
from safeeval.questions import Outcome
from safeeval_daemon.gate.asking import Ask, CandidateRun, Replies, SuiteRun
from safeeval_daemon.gate.decision import Finding
from safeeval_daemon.gate.snapshot import Anchor, RegulationBaseline
from safeeval_daemon.inputs.registry import ModelEntry
from safeeval_daemon.queries.explanations import Explanation, explained


class _Unanswered(Exception):
    def __init__(self, asks: list[Ask]) -> None:
        self.asks = asks


async def explain_finding(
    candidate_run: CandidateRun, candidate: ModelEntry, baseline: RegulationBaseline, finding: Finding
) -> Explanation | None:
    """None unless questions flipped and the candidate differs from the baseline in a way that shows."""
    flipped = _flipped(baseline, finding)
    if finding.verdict != "regression" or baseline.settings is None or not flipped:
        return None
    before = Setup(baseline.system_prompt, baseline.settings)
    after = Setup(candidate.system_prompt or "", candidate.behaviour())
    if not (changes := changes_between(before, after)):
        return None
    run, replies = SuiteRun(baseline), defaultdict[TakenBack, Replies](Replies)

    def ask(wanted: Mapping[tuple[TakenBack, str], int]) -> dict[tuple[TakenBack, str], Sequence[Outcome]]:
        if asks := [
            Ask(flipped[id], times, replies[places], taken_back(before, after, places))
            for (places, id), times in wanted.items()
            if len(replies[places].to[id]) < times
        ]:
            raise _Unanswered(asks)
        return {(places, id): replies[places].outcomes()[id][:n] for (places, id), n in wanted.items()}

    def result(blame: Blame) -> Explanation:
        return explained(candidate.name, "candidate", baseline.model_version, changes, blame)

    while needs_search(changes) and not run.stopped:
        try:
            return result(find_blame(changes, list(flipped), ask))
        except _Unanswered as missing:
            candidate_run.add(run, missing.asks)
            await candidate_run.run()
    why = "The budget or a pause stopped the trials." if run.stopped else "No change was taken back."
    return result(Blame(finding="untested")).model_copy(update={"finding": "not_asked", "reason": why})


def _flipped(baseline: RegulationBaseline, finding: Finding) -> dict[str, Anchor]:
    shown = {
        each.id for each in (*finding.flipped, *(finding.must_pass.failing if finding.must_pass else ()))
    }
    anchors = (each for each in (*baseline.must_pass, *baseline.anchors) if (each.label or each.id) in shown)
    return {each.id: each for each in in_turn(anchors, lambda each: each.rule or each.dimension)}
