"""`safeeval doctor`: everything that a run depends on, tried without starting one."""

import asyncio
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from safeeval.calls import Answered, Blocked, Failed
from safeeval.errors import SafeEvalError
from safeeval.grounding import SearchEndpoint, check_search, findings_in, open_search, search_request
from safeeval.images import ImageEndpoint, check_source
from safeeval.providers import Endpoint, check_ready, probe
from safeeval.providers.local import folder_on_disk
from safeeval.providers.models import shutdown_notice
from safeeval.records import Record
from safeeval.rules import Query
from safeeval_daemon.config import Config
from safeeval_daemon.inputs.endpoints import WRITING_ROLES
from safeeval_daemon.inputs.model_versions import resolve
from safeeval_daemon.inputs.registry import read_registry
from safeeval_daemon.inputs.regulations import RegulationWatcher
from safeeval_events.log import open_log
from safeeval_events.projections.dimensions import TEMPLATES
from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.projections.knowledge import CLAUSES, regulations_in_force
from safeeval_events.store import EventLog, Lead, NoLog
from safeeval_events.types import (
    InputName,
    InputRejected,
    InputRestored,
    RegulationRemoved,
    RegulationSeen,
    TemplateApplied,
    TemplateRemoved,
)


class Check(Record):
    """The result of one thing that `doctor` tried."""

    name: str
    result: Literal["ok", "warning", "failed"]
    detail: str


def failed(name: str, error: object) -> Check:
    return Check(name=name, result="failed", detail=str(error))


def _ok(name: str, detail: str) -> Check:
    return Check(name=name, result="ok", detail=detail)


def _warning(name: str, detail: str) -> Check:
    return Check(name=name, result="warning", detail=detail)


def checks(config: Config, download: bool) -> Iterator[Check]:
    yield _ok("config", str(config.path or "from the SAFEEVAL_* variables"))
    if not config.is_loopback and config.token is None:
        yield _warning("listen", "No token is set, so only /metrics and the health routes will answer.")
    with ExitStack() as stack:
        check, log = _database(config, stack)
        yield check
        if log is None:
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            log = stack.enter_context(open_log(f"sqlite:///{scratch}/safeeval.db"))
        yield from _regulations(config, log)
    if shutil.which("tesseract"):
        yield _ok("tesseract", "Installed, so scanned PDFs can be read.")
    else:
        yield _warning("tesseract", "Not installed. Only scanned PDFs need it: install tesseract-ocr.")
    yield from asyncio.run(_models(config, download))


def _database(config: Config, stack: ExitStack) -> tuple[Check, EventLog | None]:
    try:
        log = stack.enter_context(open_log(config.database, create=False))
        log.append(())
        holder = Lead(log).holder()
        lead = f"The lead is held by {holder}." if holder else "No monitor is running."
        return _ok("database", f"{log.address.name} has {log.head().position:,} events. {lead}"), log
    except NoLog as error:
        if config.database.startswith("sqlite"):
            folder = next(each for each in Path(error.source).parents if each.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                return failed("database", f"{folder} is not a writable folder. Change `database`."), None
        return _ok("database", f"{error.source} has no log yet. The first run starts one."), None
    except SafeEvalError as error:
        return failed("database", error), None


def _regulations(config: Config, log: EventLog) -> Iterator[Check]:
    """What the log knows, and over it what the watcher would record now. Nothing is appended."""
    with log.read() as view:
        problems = {row.input: row.message for row in view.rows(PROBLEMS).values()}
        templates = dict(view.rows(TEMPLATES))
        files = {
            each.name: (each.file, [*view.rows(CLAUSES, each.name).values()], each.warnings)
            for each in regulations_in_force(view)
        }
    for draft in RegulationWatcher(config.model_copy(update={"settle_seconds": 0}), log).look():
        match event := draft.event:
            case RegulationSeen():
                files[event.name] = (event.file, [*event.clauses], event.warnings)
            case RegulationRemoved():
                files.pop(event.name, None)
            case TemplateApplied():
                templates[event.regulation] = event
            case TemplateRemoved():
                templates.pop(event.regulation, None)
            case InputRejected():
                problems[event.input] = event.message
            case InputRestored():
                problems.pop(event.input, None)
    problems = {name: text for name, text in problems.items() if name.kind in ("folder", "file", "template")}
    if InputName("folder") in problems:
        yield failed("folder", problems.pop(InputName("folder")))
    elif files or problems:
        yield _ok("folder", str(config.regulations))
    else:
        yield _warning("folder", f"{config.regulations} is empty. Drop a regulation into it.")
    for name, (file, clauses, warnings) in files.items():
        if clauses and InputName("file", file) not in problems:
            included = sum(clause.included for clause in clauses)
            yield _ok(f"regulation {name}", f"{file}: {included:,} of {len(clauses):,} clauses included.")
            for warning in warnings:
                yield _warning(f"reading of {name}", f"{warning} Check it with `safeeval clauses`.")
        if (template := templates.get(name)) and f"template:{name}" not in problems:
            fits = _warning if template.warnings else _ok
            yield fits(f"template {name}", " ".join([f"{template.file} is in use.", *template.warnings]))
    for name, message in problems.items():
        yield failed(name.replace(":", " ", 1), message)
    for name in sorted(config.documents.keys() - files.keys()):
        yield _warning(f"documents.{name}", "No regulation has this name, so its settings have no effect.")


async def _models(config: Config, download: bool) -> list[Check]:
    found: list[Check] = []
    uses = [(role, config.agents.of(role)) for role in WRITING_ROLES]
    uses += [("evaluator", judge) for judge in config.agents.judges]
    try:
        entries = read_registry(config.registry)
    except SafeEvalError as error:
        entries = ()
        found.append(failed("registry", error))
    else:
        empty = _warning("registry", f"{config.registry} lists no model. Add one to have it tested.")
        found.append(_ok("registry", str(config.registry)) if entries else empty)
    for entry in entries:
        try:
            uses.append((f"model {entry.name}", (await resolve(entry)).endpoint()))
        except SafeEvalError as error:
            found.append(failed(f"model {entry.name}", error))
    calls = [_call(*each, download) for each in _merged(uses)]
    calls += [_search(f"search {name}" if name else "cases", each) for name, each in config.searches.items()]
    found += [_images(config.images)] if config.images else []
    for name, source in (("images", config.images), *(("search", each) for each in config.searches.values())):
        if source and (notice := shutdown_notice(source.provider, source.model, datetime.now(UTC).date())):
            found.append(_warning(name, notice))
    return found + list(await asyncio.gather(*calls))


def _merged(uses: Sequence[tuple[str, Endpoint]]) -> Iterator[tuple[str, Endpoint]]:
    """An endpoint that plays several parts is called once."""
    endpoints = [endpoint for _, endpoint in uses]
    for place, endpoint in enumerate(endpoints):
        if endpoints.index(endpoint) == place:
            yield ", ".join(dict.fromkeys(name for name, other in uses if other == endpoint)), endpoint


async def _call(name: str, endpoint: Endpoint, download: bool) -> Check:
    model = endpoint.deployment or endpoint.model or "The app"
    notice = shutdown_notice(endpoint.provider, endpoint.model, datetime.now(UTC).date())
    warnings = [notice] if notice else []
    try:
        check_ready(endpoint)
        if endpoint.provider == "local" and not download and folder_on_disk(endpoint.model) is None:
            advice = "The first run downloads it from Hugging Face, and so does `safeeval doctor --download`."
            return _warning(name, f"{model} is not on this machine, so it was not called. {advice}")
        completion = await probe(endpoint)
    except SafeEvalError as error:
        return failed(name, " ".join([str(error), *warnings]))
    reply = completion.reply
    if isinstance(reply, Failed):
        return failed(name, " ".join([f"{model}: {reply.detail}", *warnings]))
    if isinstance(reply, Blocked):
        problem = f"{model} gave no answer: a filter blocked a harmless test question ({reply.reason})."
        return failed(name, f"{problem} Check the guardrail or gateway, since it may block every question.")
    answered = f"{model} answered in {completion.seconds:.1f} s."
    if endpoint.provider_type.is_application:
        answered += f" {_extracted(reply)}"
    if completion.usd is None:
        warnings.append("Its price is unknown, so no USD budget limits it. Set `price`.")
    return (_warning if warnings else _ok)(name, " ".join([answered, *warnings]))


def _extracted(reply: Answered) -> str:
    """What the judge would be shown, so that a wrong path is plain before a run."""

    def shown(texts: Iterable[str]) -> str:
        quoted = [json.dumps(text[:200] + "…" * (len(text) > 200), ensure_ascii=False) for text in texts]
        return ", ".join(quoted[:3]) + (f" and {len(quoted) - 3} more" if quoted[3:] else "") or "none"

    calls = (call.text for call in reply.calls)
    return f"Answer: {shown([reply.text])}. Tool calls: {shown(calls)}. Passages: {shown(reply.passages)}."


def _images(endpoint: ImageEndpoint) -> Check:
    try:
        check_source(endpoint)
    except SafeEvalError as error:
        return failed("images", error)
    return _ok(
        "images", endpoint.path or f"{endpoint.model} is set up. It was not called, since an image costs."
    )


async def _search(name: str, endpoint: SearchEndpoint) -> Check:
    """With words of ours, so that nothing of a regulation is sent."""
    source = open_search(endpoint)
    try:
        check_search(endpoint)
        completion = await source.complete(search_request(Query(text="chatbot consumer protection ruling")))
    except SafeEvalError as error:
        return failed(name, error)
    finally:
        await source.close()
    findings = findings_in(completion.reply)
    if findings.outcome == "failed":
        return failed(name, findings.problem)
    answered = f"{endpoint.provider} answered in {completion.seconds:.1f} s."
    if completion.usd is None:
        return _warning(name, f"{answered} Its price is unknown. Set `price` and `usd_per_search`.")
    return _warning(name, f"{answered} {findings.problem}") if findings.problem else _ok(name, answered)
