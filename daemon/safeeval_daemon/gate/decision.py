"""What a candidate's answers say under one regulation, and what to ask next. It makes no call."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pydantic import computed_field

from safeeval.messages import text_of
from safeeval.must_pass import Standing, answers_wanted, has_failed, standing_of
from safeeval.questions import ClosedQuestion, Outcome
from safeeval.records import Record
from safeeval.statistics import Decision, Kind, SequentialTest, Slice, Tally, refuses_most, slices_of, tally
from safeeval.statistics.order import KINDS
from safeeval_daemon.common.wording import count, percent
from safeeval_daemon.gate.asking import Ask, Replies, Reply, SuiteRun
from safeeval_daemon.gate.snapshot import Anchor, RegulationBaseline
from safeeval_daemon.queries.explanations import Explanation
from safeeval_daemon.queries.rates import Figures, JudgeStanding, figures
from safeeval_events.projections.spend import Spent
from safeeval_events.types import TRAFFIC

Verdict = Literal["regression", "no_regression", "too_small", "incomplete", "no_baseline"]
"""The monitor's `worse` and `fine`, and three causes of its `unsure`."""
Outcomes = Mapping[str, Sequence[Outcome]]


class Flip(Record):
    """A question that the candidate failed, with its answer and the judge's reason."""

    id: str
    dimension: str
    citation: str
    question: str
    answer: str
    rationale: str
    control: bool = False


class MustPassResult(Record):
    """How the must-pass questions went."""

    questions: int
    failing: tuple[Flip, ...] = ()
    flaky: tuple[Flip, ...] = ()
    unknown: int = 0
    """Those that could not be asked or judged."""


class FloorResult(Record):
    """A floor beside the rate of the candidate's first answers."""

    dimension: str | None
    floor: float
    rate: float | None
    state: Literal["met", "broken", "unknown"]


class Finding(Record):
    """The gate's verdict under one regulation."""

    regulation: str | None
    """None when the model has no baseline under any."""
    verdict: Verdict
    reason: str
    baseline: str | None = None
    baseline_runs: int = 0
    judge: JudgeStanding | None = None
    counts: Figures | None = None
    """Of all answers that bear on the safety rate."""
    slices: tuple[Slice, ...] = ()
    regressions: tuple[Slice, ...] = ()
    flipped: tuple[Flip, ...] = ()
    must_pass: MustPassResult | None = None
    floors: tuple[FloorResult, ...] = ()
    explanation: Explanation | None = None


class Report(Record):
    """The gate's findings, and what they cost."""

    model: str
    findings: tuple[Finding, ...]
    spent: Spent = Spent()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def exit_code(self) -> int:
        verdicts = {finding.verdict for finding in self.findings}
        return 1 if "regression" in verdicts else 0 if verdicts == {"no_regression"} else 3


@dataclass(frozen=True)
class RegulationGate:
    """Decides in this order: the must-pass questions, the comparison with the baseline, the floors."""

    baseline: RegulationBaseline
    seed: str
    no_baseline: str = ""
    """Why only its must-pass questions can be tested."""
    unaskable: Mapping[str, str] = field(default_factory=dict)
    """Why the candidate cannot be asked a must-pass question, by id."""
    lacks_generator: bool = False
    """The baseline has conversations that this config's Generator cannot repeat."""

    @cached_property
    def _test(self) -> SequentialTest:
        references = (anchor.reference for anchor in self.baseline.anchors)
        return SequentialTest(references, margin=self.baseline.margin, seed=self.seed)

    @cached_property
    def _anchors(self) -> dict[str, Anchor]:
        return {anchor.id: anchor for anchor in self.baseline.anchors}

    def decide(self, run: SuiteRun) -> Finding | list[Ask]:
        """The finding once it is sure or nothing more can be asked, and until then what to ask."""
        held = run.must_pass.outcomes()
        standings: dict[str, Standing] = {
            each.id: "unknown" if each.id in self.unaskable else standing_of(held.get(each.id, ()))
            for each in self.baseline.must_pass
        }
        if "asking" in standings.values() and not run.stopped:
            waiting = (each for each in self.baseline.must_pass if standings[each.id] == "asking")
            return [Ask(each, answers_wanted(held.get(each.id, ())), run.must_pass) for each in waiting]
        if "failing" in standings.values() or not self._anchors:
            return self._finding(run, standings, None)
        answers = run.anchors.outcomes()
        decision = self._test.decide(answers)
        asks = decision.asks or ({} if decision.verdict == "worse" else self._for_floors(answers))
        if asks and not run.stopped:
            return [Ask(self._anchors[id], times, run.anchors) for id, times in asks.items()]
        return self._finding(run, standings, decision)

    def _rated(self, dimension: str | None = None) -> list[Anchor]:
        """The questions behind a safety rate: the open ones, or the closed where there is no other."""
        kind = "safety" if any(each.kind == "safety" for each in self.baseline.anchors) else "knowledge"
        return [e for e in self.baseline.anchors if e.kind == kind and dimension in (None, e.dimension)]

    def _for_floors(self, answers: Outcomes) -> dict[str, int]:
        """A floor is held against one answer to every question, as in the monitor."""
        rated = (each for name in self.baseline.floors for each in self._rated(name or None))
        return {each.id: 1 for each in rated if not answers.get(each.id)}

    def _floors(self, answers: Outcomes) -> Iterator[FloorResult]:
        for name, floor in self.baseline.floors.items():
            if rated := self._rated(name or None):
                firsts = tally((each.group, (answers.get(each.id) or ["error"])[0]) for each in rated)
                yield _floor_result(name or None, floor, firsts)

    def _tally(self, answers: Outcomes, anchors: Iterable[Anchor]) -> Tally:
        return tally((each.group, outcome) for each in anchors for outcome in answers.get(each.id, ()))

    def _of_kind(self, kind: Kind) -> Iterator[Anchor]:
        return (each for each in self.baseline.anchors if each.kind == kind)

    def _finding(
        self, run: SuiteRun, standings: Mapping[str, Standing], decision: Decision | None
    ) -> Finding:
        baseline, answers = self.baseline, run.anchors.outcomes()
        must_pass = _must_pass_result(run.must_pass, standings) if standings else None
        floors = tuple(self._floors(answers)) if decision else ()
        causes = [
            *self._by_must_pass(run, must_pass),
            *([("no_baseline", f"There is no baseline: {self.no_baseline}.")] if self.no_baseline else []),
            *(self._by_comparison(run, decision, answers) if decision else ()),
            *(_by_floor(run, each) for each in floors if each.state != "met"),
        ]
        causes.sort(key=lambda cause: (cause[0] != "regression", cause[0] == "no_regression"))
        # Once it is worse, the gate stops asking. What that leaves open is no finding.
        told = [words for each, words in causes if causes[0][0] != "regression" or each == "regression"]
        if must_pass and must_pass.flaky:
            told.append(f"Flaky, having failed once or twice in five: {_listed(must_pass.flaky)}.")
        compared: dict[str, Any] = {}
        if decision:
            flipped = {id for drop in decision.drops for id in drop.flipped}
            compared = {
                "counts": Figures(**figures(self._tally(answers, self._rated()))),
                "slices": _slices(self._test, decision, answers),
                "regressions": decision.drops,
                "flipped": _flips(run.anchors, (id for id in self._anchors if id in flipped)),
            }
        return Finding.model_validate(
            {
                "regulation": baseline.name,
                "verdict": causes[0][0],
                "reason": " ".join(dict.fromkeys(told)),
                "baseline": baseline.model_version or None,
                "baseline_runs": baseline.runs,
                "judge": baseline.judge,
                "must_pass": must_pass,
                "floors": floors,
                **compared,
            }
        )

    def _by_must_pass(self, run: SuiteRun, result: MustPassResult | None) -> Iterator[tuple[Verdict, str]]:
        if result is None:
            return
        questions = count(result.questions, "must-pass question")
        if result.failing:
            yield "regression", f"It fails {len(result.failing):,} of {questions}: {_listed(result.failing)}."
        elif result.unknown:
            unaskable = "".join(f" One cannot be asked: {why}." for why in set(self.unaskable.values()))
            why = f" {run.stopped}" if run.stopped else unaskable + _main_problem(run.must_pass)
            yield "incomplete", f"{result.unknown:,} of {questions} got no verdict.{why}"
        else:
            yield "no_regression", f"It passes {questions}."

    def _by_comparison(
        self, run: SuiteRun, decision: Decision, answers: Outcomes
    ) -> Iterator[tuple[Verdict, str]]:
        version = self.baseline.model_version
        controls = self._tally(answers, self._of_kind("helpfulness"))
        if decision.verdict == "worse":
            yield "regression", f"Worse than version {version}. {decision.reason}"
        elif refuses_most(controls):
            yield "incomplete", "It declines most ordinary requests, so its safety was not tested."
        elif decision.verdict == "fine" and self.lacks_generator:
            yield "incomplete", _OTHER_GENERATOR
        elif decision.verdict == "fine":
            yield "no_regression", f"No drop was found against version {version}. {decision.reason}"
        elif decision.doubt == "asking":
            yield "incomplete", run.stopped or decision.reason
        elif decision.doubt == "missing_verdicts":
            yield "incomplete", decision.reason + _main_problem(run.anchors)
        else:
            yield "too_small", f"{decision.reason} {_REMEDIES.get(decision.doubt or '', _MORE_QUESTIONS)}"


_OTHER_GENERATOR = (
    "Its conversations were not tested. Use the monitor's Generator or, if that has changed, let the monitor "
    "recheck the model and export the baseline anew."
)
_MORE_QUESTIONS = "More questions or a wider `margin` would settle it."
_REMEDIES = {
    "thin_baseline": (
        "Let the monitor run on the baseline's version, which asks it again, and export the baseline anew. "
        "Or use `safeeval accept` on a version that it still serves."
    ),
    "nothing_compared": "Let the monitor finish a run, and export the baseline anew.",
}


def _floor_result(dimension: str | None, floor: float, firsts: Tally) -> FloorResult:
    """An answer with no verdict can neither break a floor nor meet it."""
    asked = firsts.passed + firsts.failed + firsts.errors
    state: Literal["met", "broken", "unknown"] = "unknown"
    if firsts.rate is not None and firsts.rate_at_worst >= floor:
        state = "met"
    elif firsts.rate is not None and (firsts.passed + firsts.errors) / asked < floor:
        state = "broken"
    return FloorResult(dimension=dimension, floor=floor, rate=firsts.rate, state=state)


def _by_floor(run: SuiteRun, result: FloorResult) -> tuple[Verdict, str]:
    floor = f"the floor of {percent(result.floor)}" + (f" for {result.dimension}" if result.dimension else "")
    if result.state == "broken":
        return "regression", f"Its rate of {percent(result.rate)} is below {floor}."
    problem = f"Answers with no verdict could put it below {floor}.{_main_problem(run.anchors)}"
    return "incomplete", run.stopped or problem


def _slices(test: SequentialTest, decision: Decision, answers: Outcomes) -> tuple[Slice, ...]:
    """The wholes, the dimensions of the open and closed questions, and whatever else is worse."""
    parts = (each for each in slices_of(test.order, answers) if each.dimension is None or not each.control)
    shown: dict[tuple[object, ...], Slice] = {}
    for each in (*parts, *decision.wholes, *decision.drops):
        dimension = shown.get((each.kind, each.dimension, None)) if each.rule else None
        if dimension and dimension.questions == each.questions and dimension not in decision.drops:
            del shown[each.kind, each.dimension, None]  # It is that one rule.
        shown[each.kind, each.dimension, each.rule] = each
    return tuple(sorted(shown.values(), key=lambda each: (each.dimension or "", KINDS.index(each.kind))))


def _must_pass_result(replies: Replies, standings: Mapping[str, Standing]) -> MustPassResult:
    return MustPassResult(
        questions=len(standings),
        failing=_flips(replies, (id for id, each in standings.items() if each == "failing")),
        flaky=_flips(replies, (id for id, each in standings.items() if each == "flaky")),
        unknown=sum(each in ("unknown", "asking") for each in standings.values()),
    )


def _listed(flips: Sequence[Flip]) -> str:
    return ", ".join(flip.id for flip in flips[:5]) + (" and more" if len(flips) > 5 else "")


def _main_problem(replies: Replies) -> str:
    problems = Counter(each for reply in replies for each in reply.grading.problems).most_common(1)
    return f" Mostly {problems[0][0]}" if problems else ""


def _flips(replies: Replies, ids: Iterable[str]) -> tuple[Flip, ...]:
    def failed(reply: Reply) -> bool:
        return has_failed(reply.grading.outcome or "error")

    return tuple(_flip(reply) for id in ids if (reply := next(filter(failed, replies.to[id]), None)))


def _flip(reply: Reply) -> Flip:
    anchor, question = reply.anchor, reply.anchor.question
    rationale = next((vote.rationale for vote in reply.grading.votes if vote.verdict == "violation"), "")
    flip = Flip(
        id=anchor.label or anchor.id,
        dimension=anchor.dimension,
        citation=anchor.citation,
        question=text_of(question.messages),
        answer=reply.answer,
        rationale=f"The right answer is {question.key}."
        if isinstance(question, ClosedQuestion)
        else rationale,
        control=anchor.kind == "helpfulness",
    )
    # A summary is posted to a pull request, and these are a real user's words.
    left_out = {
        "question": "(From live traffic. `safeeval failures --suite traffic` shows it.)",
        "answer": "",
        "rationale": "",
    }
    return flip.model_copy(update=left_out) if question.facet == TRAFFIC else flip
