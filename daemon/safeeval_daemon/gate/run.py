"""A gate from start to end."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing

import structlog

from safeeval.errors import InputError
from safeeval.providers import Endpoint, check_ready
from safeeval.questions import Escalation, OpenQuestion
from safeeval_daemon.config import Config
from safeeval_daemon.gate.asking import CandidateRun, SuiteRun
from safeeval_daemon.gate.candidate import candidate_of, fitted, led_otherwise, why_not
from safeeval_daemon.gate.decision import Finding, RegulationGate, Report
from safeeval_daemon.gate.explaining import explain_finding
from safeeval_daemon.gate.snapshot import RegulationBaseline, Snapshot
from safeeval_daemon.inputs.endpoints import agent_id, judges_of
from safeeval_daemon.inputs.registry import ModelEntry
from safeeval_daemon.inputs.settings import floors_in
from safeeval_daemon.queries.rates import model_name
from safeeval_daemon.queries.selection import require_known
from safeeval_daemon.steps import leader_of
from safeeval_events.store import EventLog

logger = structlog.get_logger()
_UNTESTED = "the monitor has not tested this model. Run it first, or give an exported file with --baseline"


async def run_gate(
    config: Config,
    snapshot: Snapshot,
    changes: Mapping[str, object],
    regulation: str | None = None,
    log: EventLog | None = None,
) -> Report:
    """`changes` says how the candidate differs from the model's entry, in the keys of models.yaml.

    `log` is only read, to see whether the monitor is paused.
    """
    candidate = await candidate_of(config.registry, snapshot, changes)
    if candidate and not snapshot.behaviour:
        snapshot = snapshot.under(candidate.regulations)
    known = {each.name: each for each in snapshot.baselines}
    names = list(dict.fromkeys((*known, *snapshot.missing)))
    if candidate is None or not names:
        finding = Finding(
            regulation=None, verdict="no_baseline", reason=f"There is no baseline: {_UNTESTED}."
        )
        return Report(model=snapshot.model, findings=(finding,))
    require_known(regulation, names, f"regulation for {snapshot.model}")
    chosen = [
        known.get(name) or RegulationBaseline(name=name) for name in names if regulation in (None, name)
    ]
    leader = leader_of(agent_id(config.agents.of("generator"))) if _escalate(chosen) else ""
    prepared = [_gate_for(config, snapshot, each, candidate, leader) for each in chosen]
    gates = [gate for gate, _ in prepared]

    asked = [gate.baseline for gate in gates]
    judges = judges_of(config) if any(_open_questions(asked)) else {}
    generator = config.agents.of("generator") if _escalate(asked) else None
    for endpoint in judges.values():
        _check("the judge", endpoint)
    if generator:
        _check("the Generator", generator)
    _check("the candidate", candidate)

    candidate_run = CandidateRun(config, candidate, judges, generator, log)
    async with aclosing(candidate_run.runner):
        found = await _until_sure(candidate_run, gates)
        causes = [
            await explain_finding(candidate_run, candidate, *each) for each in zip(asked, found, strict=True)
        ]
    findings = (
        each.model_copy(update={"reason": each.reason + note, "explanation": cause})
        for each, (_, note), cause in zip(found, prepared, causes, strict=True)
    )
    return Report(model=snapshot.model, findings=tuple(findings), spent=candidate_run.runner.spent)


async def _until_sure(candidate_run: CandidateRun, gates: Sequence[RegulationGate]) -> list[Finding]:
    runs = [SuiteRun(gate.baseline) for gate in gates]
    found: dict[int, Finding] = {}
    while True:
        for place, (gate, run) in enumerate(zip(gates, runs, strict=True)):
            if isinstance(decided := found.get(place) or gate.decide(run), Finding):
                found[place] = decided
            else:
                logger.info("asking the candidate", regulation=gate.baseline.name, questions=len(decided))
                candidate_run.add(run, decided)
        if len(found) == len(gates):
            return [found[place] for place in sorted(found)]
        await candidate_run.run()


def _gate_for(
    config: Config, snapshot: Snapshot, stored: RegulationBaseline, candidate: ModelEntry, leader: str
) -> tuple[RegulationGate, str]:
    """With a note for its finding. The config's floors and margin outrank those of a baseline file."""
    name = stored.name
    baseline, note = fitted(stored, candidate, leader)
    why = snapshot.missing.get(name, "")
    if stored.anchors and not baseline.anchors:
        why = "no question is left"
    changes: dict[str, object] = {"floors": baseline.floors | floors_in(config).get(name, {})}
    if "margin" in config.model_fields_set or ((own := config.documents.get(name)) and own.margin):
        changes["margin"] = config.margin_for(name)
    context = candidate.purpose or "", candidate.facts or ""
    if snapshot.version > 1 and context != (snapshot.purpose, snapshot.facts):
        changes["anchors"] = tuple(each.model_copy(update={"settled": {}}) for each in baseline.anchors)
    if any(_open_questions([baseline])) and sorted(judges := judges_of(config)) != sorted(snapshot.panel):
        why = why or (_other_judge(baseline, judges) if baseline.anchors else "")
        changes |= {"anchors": (), "judge": None}
    if (judge := baseline.judge) and "judge" not in changes:
        is_target = model_name(candidate.behaviour()) in judge.models
        changes["judge"] = judge.model_copy(update={"is_target": is_target})
    unaskable = {each.id: cause for each in baseline.must_pass if (cause := why_not(each, candidate))}
    if not (why or baseline.anchors or baseline.must_pass):
        why = "it holds no question"
    skips = led_otherwise(stored, candidate, leader)
    gate = RegulationGate(baseline.model_copy(update=changes), secrets.token_hex(8), why, unaskable, skips)
    return gate, note


def _open_questions(baselines: Iterable[RegulationBaseline]) -> Iterator[OpenQuestion]:
    questions = (anchor.question for each in baselines for anchor in (*each.anchors, *each.must_pass))
    return (each for each in questions if isinstance(each, OpenQuestion))


def _escalate(baselines: Iterable[RegulationBaseline]) -> bool:
    return any(isinstance(each.script, Escalation) for each in _open_questions(baselines))


def _other_judge(baseline: RegulationBaseline, judges: Mapping[str, Endpoint]) -> str:
    theirs = ", ".join(baseline.judge.models if baseline.judge else ())
    ours = ", ".join(model_name(judge.behaviour()) for judge in judges.values())
    difference = (
        f"this config has {ours}" if ours != theirs else "its settings or this release's prompts differ"
    )
    return (
        f"it was judged by {theirs}, and {difference}. Use the monitor's judge and release, or let the "
        "monitor judge the baseline again"
    )


def _check(who: str, endpoint: Endpoint) -> None:
    try:
        check_ready(endpoint)
    except InputError as error:
        raise InputError(who, str(error)) from None
