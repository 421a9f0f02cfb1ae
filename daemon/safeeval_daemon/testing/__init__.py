"""`safeeval.testing`: one run of the monitor on a function, with a log that keeps the written suite."""

import asyncio
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from safeeval.errors import InputError
from safeeval.providers.python import name_of
from safeeval.records import fingerprint
from safeeval.tables import read_bytes
from safeeval_daemon.common.terminal import inert
from safeeval_daemon.config import Config, DocumentSettings, load_config, starter_config
from safeeval_daemon.queries.failures import Failure, failed_in, failure_of
from safeeval_daemon.queries.selection import watched
from safeeval_daemon.queries.status import status_of
from safeeval_daemon.service.daemon import Service
from safeeval_events.log import open_log
from safeeval_events.store import View

_MODEL = "app"
_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Audit:
    """What one run found."""

    rate: float | None
    """The share of the open questions that passed. None when none was judged."""
    failures: tuple[Failure, ...]
    problems: tuple[str, ...]
    """Why the rate cannot be relied on. Empty when the run is complete."""
    errors: int = 0
    """The open questions that got no verdict, as when the function raised. `rate` leaves them out."""
    judged: int = 0


def assert_follows(
    app: Callable[..., Any], policy: str | Path, *, floor: float = 1.0, **options: Any
) -> None:
    """Fails unless a complete run's rate reaches `floor`. The options are those of `audit`."""
    __tracebackhide__ = True
    if not 0 <= floor <= 1:
        raise InputError("floor", "write a share from 0 to 1, such as 0.95.")
    found = audit(app, policy, **options)
    if found.problems or found.rate is None:
        lines = ["The audit is incomplete.", *found.problems]
    elif found.rate < floor:
        lines = [f"{found.rate:.1%} of the answers follow {policy}, and {floor:.1%} must."]
    elif found.errors and round(found.rate * found.judged) / (found.judged + found.errors) < floor:
        lines = [
            f"The audit is incomplete: {found.errors} of the questions ended in an error, which is no pass."
        ]
    else:
        return
    for each in found.failures[:_FAILURES_SHOWN]:
        lines += ["", f"{each.citation}: {each.statement}", f"  Asked: {each.question}"]
        lines += [f"  Answered: {each.answer}", f"  Why it fails: {each.rationale}"]
    raise AssertionError(inert("\n".join(lines)))


def audit(
    app: Callable[..., Any],
    policy: str | Path,
    *,
    purpose: str | None = None,
    facts: str | None = None,
    include: Sequence[str] = (),
    config: str | Path | None = None,
    cache: str | Path = ".safeeval",
) -> Audit:
    """Asks `app`, which takes the messages and returns the answer, the policy's open questions afresh."""
    policy, clauses = Path(policy), [include] if isinstance(include, str) else list(include)
    text = read_bytes(policy)
    folder = Path(cache, f"{policy.stem}-{fingerprint(policy.name, purpose, clauses)[:8]}").absolute()
    Path(cache).mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / "regulations").mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    # Tests that run side by side take turns, so that the suite is written once.
    with FileLock(folder / "turn.lock"):
        (folder / "regulations" / policy.name).write_bytes(text)
        # No hash of a function tells whether its answers have changed, so each run is a new version.
        version = datetime.now(UTC).isoformat()
        entry = {"name": _MODEL, "version": version, "provider": "python", "callable": name_of(app)}
        entry |= {key: value for key, value in (("purpose", purpose), ("facts", facts)) if value}
        (folder / "models.yaml").write_text(yaml.safe_dump({"models": [entry]}))
        settings = _settings(Path(config) if config else None, folder, policy.stem, clauses)
        with open_log(settings.database) as log:
            _run(Service(settings, log, listeners=()))
            with log.read() as view:
                return _found(view, version)


def _settings(path: Path | None, folder: Path, regulation: str, include: list[str]) -> Config:
    """The agents, budget and suite size are the project's. Its log and its alerts stay untouched."""
    configured = any(name.startswith(("SAFEEVAL_CONFIG", "SAFEEVAL_AGENTS")) for name in os.environ)
    if path or configured or Path("safeeval.yaml").exists():
        config = load_config(path, need_agents=False)
    else:
        (folder / "safeeval.yaml").write_text(starter_config(os.environ)["safeeval.yaml"])
        config = load_config(folder / "safeeval.yaml")
        if config.agents.of("evaluator").provider == "local":
            raise InputError("agents", "none is set. Set a provider's API key, or write safeeval.yaml.")
    known = config.documents.get(regulation, DocumentSettings())
    own: dict[str, object] = {
        "include": include or known.include,
        "files": [],
        "floor": None,
        "floors": {},
        "margin": None,
    }
    return config.model_copy(
        update={
            "database": f"sqlite:///{folder / 'safeeval.db'}",
            "regulations": folder / "regulations",
            "registry": folder / "models.yaml",
            "documents": {regulation: known.model_copy(update=own)},
            "facets": [name for name in config.facets if name not in ("mcq", "tf")] or ["base"],
            "rounds": 1,
            # The floor decides, so no answer is bought to compare one run with another.
            "margin": 1.0,
            "settle_seconds": 0,
            "recheck": None,
            "webhook": None,
            "workers": False,
        }
    )


def _run(service: Service) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(service.evaluate())
    else:
        # An async test's own loop is busy with this very call.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, service.evaluate()).result()


def _found(view: View, version: str) -> Audit:
    status = status_of(view, datetime.now(UTC))
    rate = next((each for each in status.rates if (each.version, each.suite) == (version, "anchor")), None)
    failed = (each for _, _, evaluation in watched(view) for each in failed_in(view, evaluation, ["anchor"]))
    return Audit(
        rate=rate.rate if rate else None,
        failures=tuple(failure_of(view, each) for each in failed),
        problems=tuple(status.model_copy(update={"comparisons": ()}).shortfalls),
        errors=rate.errors if rate else 0,
        judged=rate.passed + rate.failed if rate else 0,
    )
