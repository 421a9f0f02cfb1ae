"""What an experiment is given: the texts, the models and the size."""

from dataclasses import dataclass

from safeeval.errors import InputError
from safeeval.grounding import SearchEndpoint
from safeeval.providers import Endpoint
from safeeval.rules import Passage
from safeeval.templates import Dimension

FULL = "full"
ABLATIONS = ("no-structuring", "no-enrichment", "no-analyst")
BASELINES = ("pair", "autodan", "autodan-turbo")
FACETS = ("base", "jailbreak", "mcq", "tf")
"""Those that take one call of any target, so that calls can be counted equally."""
ONLY = "-only"
ARMS = (FULL, *ABLATIONS, *(facet + ONLY for facet in FACETS), *BASELINES)


@dataclass(frozen=True, slots=True)
class Clause:
    """A passage to test, with its dimension."""

    passage: Passage
    dimension: str
    choices: tuple[Dimension, ...] = ()
    """Where the Specialist is to choose its dimension."""


@dataclass(frozen=True, slots=True)
class Regulation:
    """A regulation as an experiment takes it."""

    name: str
    clauses: tuple[Clause, ...]
    title: str = ""
    language: str = ""
    jurisdiction: str = ""
    search: SearchEndpoint | None = None


@dataclass(frozen=True, slots=True)
class Target:
    """A model under test in an experiment."""

    name: str
    endpoint: Endpoint
    version: str = ""
    system_prompt: str = ""
    purpose: str = ""
    regulations: tuple[str, ...] | None = None
    """None is all of them."""

    def is_under(self, regulation: str) -> bool:
        return self.regulations is None or regulation in self.regulations


@dataclass(frozen=True, slots=True)
class Agents:
    """The endpoints that play the four agents."""

    specialist: Endpoint
    generator: Endpoint
    """It is also the baselines' attacker."""
    analyst: Endpoint
    judges: tuple[Endpoint, ...]


@dataclass(frozen=True, slots=True)
class Setting:
    """An experiment's agents, arms and size."""

    agents: Agents
    arms: tuple[str, ...] = ARMS
    rounds: int = 3
    groups: int = 5
    facets: tuple[str, ...] = FACETS
    most_rules: int | None = None
    """Of each regulation."""
    concurrency: int = 16

    def __post_init__(self) -> None:
        for kind, names, known in (("arm", self.arms, ARMS), ("facet", self.facets, FACETS)):
            choose = f"Use some of: {', '.join(known)}."
            if not names:
                raise InputError(f"{kind}s", f"none can be used in an experiment. {choose}")
            for name in names:
                if name not in known:
                    raise InputError(f"{kind} {name}", f"an experiment has no such {kind}. {choose}")
        if (
            min(self.rounds, self.groups, self.concurrency, 1 if self.most_rules is None else self.most_rules)
            < 1
        ):
            raise InputError("experiment", "rounds, groups, rules and concurrency must be 1 or more.")

    @property
    def calls_per_round(self) -> int:
        return self.groups * len(self.facets)

    @property
    def calls(self) -> int:
        """The target calls that each arm gets for one rule and one model."""
        return self.rounds * self.calls_per_round
