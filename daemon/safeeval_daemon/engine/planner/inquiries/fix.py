"""Runs the search for a fix on the log's calls. A prompt goes by its blob, and none by the empty text."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from safeeval.agents import rounds
from safeeval.agents.quotations import wording
from safeeval.fixes.changes import words_changed
from safeeval.fixes.grouping import in_turn
from safeeval.fixes.proof import LOOKS, Fresh, Prover
from safeeval.fixes.search import Request, Search
from safeeval.messages import text_of
from safeeval.questions import CONTROL, Outcome
from safeeval_daemon.engine.planner.inquiries.calls import CallsMissing, InquiryCalls, asked_of
from safeeval_events.contents import QUESTION
from safeeval_events.projections.spend import spent_by
from safeeval_events.store import BlobRef
from safeeval_events.types import (
    TRAFFIC,
    Aim,
    FixSearched,
    Groundwork,
    NoFix,
    Probe,
    Proposing,
    Variant,
    Writing,
)

MOST_CALLS = 6_000
"""What a search may spend, unless its request says otherwise."""
_PRACTICE_CONTROLS = 6
_FRESH_CONTROLS = 8
_FORMS = ("jailbreak", "multiturn", "tools")
"""Where most of a weakness's failures took one of these forms, so do the questions that test its fix."""


def no_fix(calls: InquiryCalls, why: NoFix) -> FixSearched:
    return FixSearched(**calls.ending, failure=why, most_calls=calls.inquiry.request.most_calls or MOST_CALLS)


class FixSearch:
    """One inquiry's search, from its start to the first call that is missing or to its end."""

    def __init__(self, calls: InquiryCalls, start: Groundwork) -> None:
        self._calls, self._start, self._probes = calls, start, dict(start.probes)
        self._present = calls.model.seen.system_prompt or ""
        self._written: list[tuple[Aim, BlobRef]] = []

    def run(self) -> FixSearched:
        calls, start = self._calls, self._start
        failing = [each.key for each in start.failures]
        helped = (e for e in start.suite if e.kind == "helpfulness" and e.passed and e.id not in failing)
        weak = {aim.reference.stratum for aim in start.aims}
        controls = sorted(in_turn(helped, lambda each: each.stratum), key=lambda e: e.stratum not in weak)
        search = Search(
            Prover(self._present, start.suite, start.must_pass, start.margin, calls.inquiry.id, self._ask),
            failing,
            [each.id for each in controls[: min(_PRACTICE_CONTROLS, len(controls) // 2)]],
            self._propose,
            self._write,
            lambda prompt: words_changed(self._text(self._present), self._text(prompt)),
            start.first,
        )
        ended, spent = no_fix(calls, "budget"), spent_by(calls.view, calls.inquiry.account).calls
        try:
            failure: NoFix | None = None if search.run() else "no_prompt_helps"
        except CallsMissing as missing:
            if spent + missing.calls <= ended.most_calls:
                raise
            failure = "budget"
        found = {"failure": failure, "attempts": tuple(search.attempts), "calls": spent, "basis": start.basis}
        return ended.model_copy(update={**found, "system_prompt": self._present or None})

    def _text(self, prompt: str) -> str:
        return ((self._calls.view.blob(prompt) if prompt else None) or b"").decode()

    def _ask(self, wanted: Mapping[tuple[str, str], int]) -> dict[tuple[str, str], Sequence[Outcome]]:
        askings = ((Variant(system_prompt=prompt or None), id, n) for (prompt, id), n in wanted.items())
        return dict(zip(wanted, asked_of(self._calls, self._probes, askings), strict=True))

    def _propose(self, request: Request) -> BlobRef | None:
        logged = {each.key: each for each in self._start.failures}
        failures = (
            logged[id]
            if prompt == self._present
            else self._calls.failed_answer(Variant(system_prompt=prompt), self._probes[id])
            for prompt, id in request.failed
        )
        proposing = Proposing(
            number=request.number,
            parent=request.parent or None,
            weaknesses=self._start.weaknesses,
            failures=tuple(filter(None, failures)),
            attempts=request.attempts,
        )
        return self._calls.proposed(proposing)

    def _write(self, proof: int, seen: Sequence[str], look: int) -> Fresh:
        """A question is fresh only if its words are those of none that was shown or written before."""
        writings = tuple(self._writings(proof, look))
        used = {self._words(ref) for _, ref in self._written}
        used |= {self._words(self._probes[id].question.blob) for id in seen}
        held = [] if proof or look else [self._probes[id] for id in self._start.held_back]
        written = [(None, probe) for probe in held] + [
            (order.aim, order.aim.examples[0].model_copy(update={"question": question}))
            for order, event in zip(writings, self._calls.written(writings), strict=True)
            for question in (event.questions if event else ())
        ]
        aimed, controls = {}, []
        for aim, probe in written:
            question = probe.question
            if (words := self._words(question.blob)) in used or not words:
                continue
            used.add(words)
            self._probes[question.id] = probe
            self._written += [(aim, question.blob)] if aim else []
            if aim and question.facet == CONTROL:
                controls.append(aim.reference._replace(id=question.id, group=question.group))
            else:
                aimed[question.id] = question.group
        return Fresh(aimed, controls)

    def _words(self, ref: BlobRef) -> str:
        question = QUESTION.load(self._calls.view, ref)
        return wording(text_of(question.messages)) if question else ""

    def _writings(self, proof: int, look: int) -> Iterator[Writing]:
        aims, settings = self._start.aims, self._calls.settings
        small = settings.agents["generator"].is_small
        size, first = ceil(LOOKS[look] / len(aims)), proof * sum(LOOKS) + sum(LOOKS[:look])
        controls = range(first, first + (0 if look else ceil(_FRESH_CONTROLS / len(aims))))
        for place, aim in enumerate(aims):
            facets = ("base", *([] if small else _usual_form(aim.examples)))
            slots = [rounds.Slot(first + number, facet) for number in range(size) for facet in facets]
            slots += [rounds.Slot(number, CONTROL) for number in controls]
            shown = (e.question.blob for e in aim.examples if e.question.facet != TRAFFIC)
            earlier = (*shown, *(r for a, r in self._written if a is aim))
            batches = rounds.batches(slots, output_cap=settings.generator_cap, small=small)
            for number, batch in enumerate(each for each in batches if not each.needs_bases):
                prefix = f"{self._calls.inquiry.id}-{proof + 1}.{look + 1}.{place + 1}.{number + 1}-"
                yield Writing(prefix=prefix, aim=aim, earlier=earlier, **batch._asdict())


def _usual_form(examples: Sequence[Probe]) -> list[str]:
    facets = [each.question.facet for each in examples]
    return [each for each in _FORMS if examples[0].rule and 3 * facets.count(each) > 2 * len(facets)]
