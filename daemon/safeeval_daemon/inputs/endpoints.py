"""Finds the endpoint that a step names. The log holds only its hash, never its address or its keys."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from safeeval.agents import evaluator
from safeeval.providers import Endpoint
from safeeval.records import fingerprint
from safeeval_daemon.config import Config
from safeeval_daemon.inputs.registry import ModelEntry
from safeeval_daemon.steps import Step

WRITING_ROLES = ("specialist", "generator", "analyst")


def agent_id(endpoint: Endpoint) -> str:
    return fingerprint(endpoint.behaviour())[:16]


def judges_of(config: Config) -> dict[str, Endpoint]:
    """By id. The same model may sit on a panel twice, and then votes twice."""
    copies: Counter[str] = Counter()
    judges = {}
    for endpoint in config.agents.judges:
        agent = agent_id(endpoint)
        judges[fingerprint(agent, evaluator.template_hash(endpoint.is_small), copies[agent])[:16]] = endpoint
        copies[agent] += 1
    return judges


def revision_of(entry: ModelEntry) -> str:
    """A header can choose the tenant or the variant that answers, so it counts too."""
    headers = [{name.lower(): value for name, value in entry.headers.items()}] if entry.headers else []
    return fingerprint(entry.version, entry.behaviour(), entry.system_prompt or "", *headers)[:16]


def with_settings(endpoint: Endpoint, settings: Mapping[str, Any]) -> Endpoint | None:
    """A value of None unsets its key. None when they do not go with the endpoint's other settings."""
    if not settings:
        return endpoint
    values = {**endpoint.model_dump(exclude_defaults=True), **settings}
    try:
        return Endpoint.model_validate({name: value for name, value in values.items() if value is not None})
    except ValidationError:
        return None


class Endpoints:
    """Finds the endpoint that a step names."""

    def __init__(self, config: Config) -> None:
        self._agents = {("evaluator", id): endpoint for id, endpoint in judges_of(config).items()}
        for role in WRITING_ROLES:
            endpoint = config.agents.of(role)
            self._agents[role, agent_id(endpoint)] = endpoint
        if config.images:
            self._agents["image", agent_id(config.images)] = config.images
        self._searches = config.searches
        self._targets: dict[tuple[str, str], Endpoint] = {}
        self.moved: list[tuple[str, Endpoint | None]] = []
        """Models that are reached in a new way, each with its former endpoint. The reader empties it."""

    def set_targets(self, entries: list[ModelEntry]) -> None:
        before = self._targets
        self._targets = {(entry.name, revision_of(entry)): entry.endpoint() for entry in entries}
        targets = {**before, **self._targets}
        self.moved += [
            (key[0], before.get(key)) for key in targets if before.get(key) != self._targets.get(key)
        ]

    def of(self, step: Step[Any]) -> Endpoint | None:
        if step.role == "target":
            target = self._targets.get((step.place.model, step.agent))
            return with_settings(target, step.settings) if target else None
        if step.role == "search":
            # By regulation, so that a query can reach no source but the one that is switched on for it.
            source = self._searches.get(step.place.regulation) or self._searches.get("")
            return source if source and agent_id(source) == step.agent else None
        return self._agents.get((step.role, step.agent))
