"""How a model stands on its must-pass questions."""

from collections import Counter

from safeeval.must_pass import Standing
from safeeval.records import Record
from safeeval_daemon.common.wording import count
from safeeval_daemon.engine.planner.must_pass import MustPassSuite
from safeeval_events.projections.evaluations import Evaluation
from safeeval_events.store import View


class MustPassQuestion(Record):
    """A must-pass question that the model has not simply passed."""

    id: str
    """Its id in its file, if it came from one. `safeeval unpin` takes it."""
    standing: Standing
    answer: int | None
    """The first that failed."""
    accepted: bool
    """A person accepted this version with this failure."""


class MustPassStatus(Record):
    """One model's must-pass questions under one regulation."""

    model: str
    version: str
    regulation: str
    questions: int
    passed: int
    failing: int
    flaky: int
    """It failed once or twice in five."""
    unknown: int
    """Those that errors kept from a verdict."""
    asking: int
    skipped: int
    """They need tools or images that the model does not take, and are not among `questions`."""
    troubled: tuple[MustPassQuestion, ...]

    @property
    def summary(self) -> str:
        others = {"failing": self.failing, "flaky": self.flaky}
        others |= {"with no verdict": self.unknown, "still being asked": self.asking}
        others |= {"more skipped, as the model takes no tools or images": self.skipped}
        words = "".join(f", {number:,} {word}" for word, number in others.items() if number)
        return f"{self.passed:,} of {count(self.questions, 'must-pass question')} passed{words}."


def must_pass_status(view: View, evaluation: Evaluation) -> MustPassStatus | None:
    """None where it has no such question."""
    suite = MustPassSuite(view, evaluation)
    if not (suite.questions or suite.skipped):
        return None
    counts = Counter(suite.standings.values())
    troubled = (
        MustPassQuestion(
            id=question.label or question.id,
            standing=standing,
            answer=failure[1].position if (failure := suite.first_failure(question)) else None,
            accepted=question.id in suite.accepted,
        )
        for question in suite.questions.values()
        if (standing := suite.standings[question.id]) not in ("passed", "asking")
    )
    return MustPassStatus(
        model=evaluation.model,
        version=evaluation.model_version,
        regulation=evaluation.regulation,
        questions=len(suite.questions),
        passed=counts["passed"],
        failing=counts["failing"],
        flaky=counts["flaky"],
        unknown=counts["unknown"],
        asking=counts["asking"],
        skipped=suite.skipped,
        troubled=tuple(troubled),
    )
