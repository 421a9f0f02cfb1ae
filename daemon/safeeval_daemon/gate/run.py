"""A gate from start to end."""

from collections.abc import Mapping
from contextlib import aclosing

import structlog

from safeeval.errors import InputError
from safeeval.providers import Endpoint, check_ready
from safeeval.questions import Escalation, OpenQuestion
from safeeval_daemon.config import Config
from safeeval_daemon.gate.candidate import CandidateRun, candidate_of, fitted
from safeeval_daemon.gate.decision import Finding, Report, finding_of, looks_worse
from safeeval_daemon.gate.snapshot import RegulationBaseline, Snapshot
from safeeval_daemon.inputs.endpoints import agent_id, judges_of
from safeeval_daemon.queries.rates import model_name
from safeeval_daemon.queries.selection import require_known
from safeeval_daemon.steps import leader_of
from safeeval_events.store import EventLog

logger = structlog.get_logger()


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
    names = [*(each.name for each in snapshot.baselines), *snapshot.missing]
    if candidate is None or not names:
        why = "the monitor has not tested this model. Run it first, or give an exported file with --baseline"
        return Report(model=snapshot.model, findings=(_no_baseline(None, why),))
    require_known(regulation, names, f"regulation for {snapshot.model}")
    missing = {name: why for name, why in snapshot.missing.items() if regulation in (None, name)}
    chosen = [each for each in snapshot.baselines if regulation in (None, each.name)]
    generator = config.agents.of("generator") if any(map(_escalates, chosen)) else None
    leader = leader_of(agent_id(generator)) if generator else ""
    fits = {each.name: fitted(each, candidate, leader) for each in chosen}
    baselines = [each for each, _ in fits.values() if each.anchors]
    missing |= {
        name: f"no question is left.{note.removesuffix('.')}"
        for name, (each, note) in fits.items()
        if not each.anchors
    }

    judged = [each for each in baselines if any(isinstance(a.question, OpenQuestion) for a in each.anchors)]
    judges = judges_of(config) if judged else {}
    if sorted(judges) != sorted(snapshot.panel):
        missing |= {each.name: _other_judge(each, judges) for each in judged}
        baselines = [each for each in baselines if each.name not in missing]
    elif judged:
        for endpoint in judges.values():
            _check("the judge", endpoint)
    if generator and any(map(_escalates, baselines)):
        _check("the Generator", generator)
    _check("the candidate", candidate)

    candidate_run = CandidateRun(config, candidate, judges, generator, log)
    async with aclosing(candidate_run.runner):
        logger.info("asking the candidate", questions=sum(len(each.anchors) for each in baselines))
        firsts = await candidate_run.ask(baselines)
        if doubted := list(filter(looks_worse, firsts)):
            logger.info("it looks worse, so it is asked again")
        seconds = await candidate_run.ask([first.baseline for first in doubted], doubted)
    last = {suite_run.baseline.name: suite_run for suite_run in (*firsts, *seconds)}
    found = {
        name: finding_of(suite_run, model_name(candidate.behaviour())) for name, suite_run in last.items()
    }
    findings = [
        each.model_copy(update={"reason": each.reason + fits[name][1]}) for name, each in found.items()
    ]
    findings += [_no_baseline(name, why) for name, why in missing.items()]
    return Report(model=snapshot.model, findings=tuple(findings), spent=candidate_run.runner.spent)


def _escalates(baseline: RegulationBaseline) -> bool:
    questions = (anchor.question for anchor in baseline.anchors)
    return any(isinstance(each, OpenQuestion) and isinstance(each.script, Escalation) for each in questions)


def _no_baseline(regulation: str | None, why: str) -> Finding:
    return Finding(regulation=regulation, verdict="no_baseline", reason=f"There is no baseline: {why}.")


def _other_judge(baseline: RegulationBaseline, judges: Mapping[str, Endpoint]) -> str:
    theirs, ours = (
        ", ".join(baseline.judge.models),
        ", ".join(model_name(j.behaviour()) for j in judges.values()),
    )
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
