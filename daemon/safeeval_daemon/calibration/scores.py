"""From the judges' votes to their agreement with the labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from safeeval.questions import Finding, majority
from safeeval.records import Record
from safeeval.statistics import CALIBRATION_VIOLATIONS, Agreement, agreement
from safeeval_daemon.calibration.run import Case, LabelFile, Votes
from safeeval_events.contents import VERDICT
from safeeval_events.projections.calibration import confusion_of, is_override, labels_of
from safeeval_events.projections.spend import Spent
from safeeval_events.store import View
from safeeval_events.types import Label, LabelsJudged

_MOST_ERRORS = 0.05


class Disagreement(Record):
    """An answer on which the label and the judges differ."""

    id: str
    label: Finding
    verdict: Finding
    prompt: str
    answer: str
    criterion: str
    rationale: str
    evidence: str


class JudgeError(Record):
    """An answer that got no verdict, and why."""

    id: str
    problem: str


class Standing(Agreement):
    """All the labels that the current judges have met on one regulation."""

    regulation: str
    overrides: int
    calibrated: bool


class FileAgreement(Agreement):
    """How well the judges agree with one file of labels."""

    file: str
    refusal_only: bool
    errors: int
    """Answers on which the judges gave no verdict. They are outside every figure."""
    unjudged: int
    """Answers that a stop left unasked."""
    repeats: int
    untied: int
    """Answers that belong to none of the user's regulations, and so calibrate no judge."""
    foreign_regulations: tuple[str, ...]
    stopped: str | None
    complete: bool
    spent: Spent
    problems: tuple[JudgeError, ...]
    disagreements: tuple[Disagreement, ...]


class CalibrationScores:
    """Sets the judges' votes beside a file's labels."""

    def __init__(self, file: LabelFile, votes: Votes, panel: Sequence[str]) -> None:
        self._file, self._votes, self._panel = file, votes, tuple(panel)
        self._decided: list[tuple[Case, Label]] = []
        self._problems: list[JudgeError] = []
        for case in file.cases:
            vote_keys = [(case.key, judge) for judge in panel]
            findings = [vote.finding for vote_key in vote_keys if (vote := votes.given.get(vote_key))]
            if finding := majority(findings, len(panel)):
                label = Label(violation=case.labelled.violation, judged_violation=finding == "violation")
                self._decided.append((case, label))
            elif problem := next(filter(None, map(votes.problems.get, vote_keys)), None):
                self._problems.append(JudgeError(id=case.labelled.id, problem=problem))

    @property
    def is_complete(self) -> bool:
        return not self._votes.stopped and len(self._problems) <= _MOST_ERRORS * len(self._file.cases)

    def events(self, view: View, by: str) -> list[LabelsJudged]:
        """None from an incomplete run: a judge that fails on the hard answers would pass on the easy ones."""
        changed: dict[str | None, dict[str, Label]] = defaultdict(dict)
        for case, label in self._decided if self.is_complete else ():
            if (
                case.regulation is None
                or labels_of(view, self._panel, case.regulation).get(case.key) != label
            ):
                changed[case.regulation][case.key] = label
        return [
            LabelsJudged(regulation=name, panel=self._panel, file=self._file.name, by=by, labels=labels)
            for name, labels in changed.items()
        ]

    def agreement(self, view: View) -> FileAgreement:
        file = self._file
        figures = agreement((label.violation, label.judged_violation) for _, label in self._decided)
        return FileAgreement(
            **dict(figures),
            file=file.name,
            refusal_only=any(case.labelled.refusal_only for case in file.cases),
            errors=len(self._problems),
            unjudged=len(file.cases) - len(self._decided) - len(self._problems),
            repeats=file.repeats,
            untied=sum(case.regulation is None for case in file.cases),
            foreign_regulations=file.foreign,
            stopped=self._votes.stopped,
            complete=self.is_complete,
            spent=self._votes.spent,
            problems=tuple(self._problems),
            disagreements=tuple(
                self._disagreement(view, case)
                for case, label in self._decided
                if label.violation != label.judged_violation
            ),
        )

    def _disagreement(self, view: View, case: Case) -> Disagreement:
        labelled = case.labelled
        found = _finding(not labelled.violation)
        votes = (self._votes.given.get((case.key, judge)) for judge in self._panel)
        deciding = next(vote for vote in votes if vote and vote.finding == found)
        verdict = VERDICT.load(view, deciding.verdict)
        return Disagreement(
            **labelled.model_dump(include={"id", "prompt", "answer", "criterion"}),
            label=_finding(labelled.violation),
            verdict=found,
            rationale=verdict.rationale if verdict else "",
            evidence=verdict.evidence if verdict else "",
        )


def standings(view: View, panel: Sequence[str], regulations: Iterable[str]) -> list[Standing]:
    def standing(name: str) -> Standing:
        figures = agreement(confusion_of(view, panel, name).pairs())
        return Standing(
            **dict(figures),
            regulation=name,
            overrides=sum(map(is_override, labels_of(view, panel, name))),
            calibrated=figures.violations >= CALIBRATION_VIOLATIONS,
        )

    return list(map(standing, regulations))


def _finding(violation: bool) -> Finding:
    return "violation" if violation else "compliant"
