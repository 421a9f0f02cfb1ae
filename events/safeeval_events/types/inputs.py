"""What the watchers see."""

from typing import Any, Literal

from safeeval.records import Record
from safeeval.statistics import MARGIN
from safeeval.templates.template import Placement
from safeeval_events.store import BlobRef, Event
from safeeval_events.types.keys import InputName
from safeeval_events.types.work import Work

ClauseRole = Literal["candidate", "recital", "definition", "lead_in", "heading"]


class ClauseRef(Record):
    """A clause as the log lists it, with its text in a blob."""

    identity: str
    citation: str
    dimension: str
    role: ClauseRole
    included: bool = True
    passage: BlobRef | None = None
    """The clause with its context. Only an included candidate has one."""


class RegulationSeen(Event):
    """A regulation appeared or changed."""

    name: str
    file: str
    folder: int = 0
    """The inode of the watched folder. An empty folder with another inode is a lost mount, not a repeal."""
    source: BlobRef
    document: BlobRef
    reader: int
    """The version of the reader that its oldest clause identities came from."""
    read_by: int = 1
    """The version of the reader that its clauses came from."""
    warnings: tuple[str, ...] = ()
    """Signs that the included clauses were misread."""
    title: str
    language: str
    stated_language: str = ""
    """`documents.NAME.language`, which outranks the one that was found in the text."""
    clauses: tuple[ClauseRef, ...]
    selection: str
    """A hash of the settings that chose the clauses and their dimensions."""
    include: tuple[str, ...] = ()
    followed: dict[str, tuple[str, ...]] = {}
    """The entries that have come to mean other clauses, with today's citations of those that they meant."""
    older_files: dict[str, BlobRef] = {}
    """Earlier versions that are still in the folder."""
    changes: dict[str, Any] | None = None
    """The difference from the version before, as `safeeval diff` gives it."""
    successors: dict[str, str] = {}
    """The new identity of each clause that was reworded or affected, by its old one."""


class RegulationRemoved(Event):
    """A regulation or an imported suite was taken away."""

    name: str


class TrafficSettings(Record):
    """A model's `traffic` key."""

    service: str = ""
    sample: float = 1.0
    per_day: int = 200
    mask: bool = True
    retention_days: int = 30
    floor: float | None = None
    silence_hours: float = 6.0
    trace_url: str | None = None
    releases: bool = False


class ModelSeen(Event):
    """A model appeared or changed."""

    name: str
    model_version: str
    revision: str
    """A hash of all that can change its answers: version, system prompt, sampling."""
    behaviour: dict[str, Any]
    system_prompt: BlobRef | None = None
    purpose: str = ""
    """As models.yaml gives it. `Model.purpose` also knows one that was derived."""
    facts: BlobRef | None = None
    regulations: tuple[str, ...] | None = None
    labels: dict[str, str] = {}
    takes: tuple[str, ...] = ()
    """Besides text: `images`, `tools`."""
    languages: tuple[str, ...] = ()
    traffic: TrafficSettings | None = None
    headers: dict[str, str] = {}
    listed_version: str | None = None
    """The registry's version, where a release has replaced it."""


class ReleaseRecorded(Event):
    """Another version was deployed."""

    model: str
    model_version: str
    replaces: str
    """The registry's version at the time."""
    by: str
    why: str = ""

    def holds_over(self, listed_version: str) -> bool:
        """Whichever is newer counts, so a new version in the registry ends a release."""
        return self.replaces == listed_version


class ModelRemoved(Event):
    """A model left the registry."""

    name: str


class ModelRenamed(Event):
    """A model goes by another name, and keeps its history."""

    former: str
    name: str


class Agent(Record):
    """The model that plays a role, without its address or key."""

    id: str
    """A hash of its model and sampling and, for a judge, of its prompts."""
    behaviour: dict[str, Any]

    @property
    def is_small(self) -> bool:
        return self.behaviour.get("provider") == "local"


class Settings(Record):
    """The part of the config that decides what is asked and what the results mean."""

    rounds: int = 3
    facets: tuple[str, ...] = ()
    groups_per_rule: int | None = 5
    groups_per_round: int | None = 5
    controls_per_rule: int | None = 2
    """None leaves a size to the planner. The defaults are those of format 1, whose hashes rest on them."""
    drop_duplicates: bool = True
    review_questions: Literal["none", "evolved", "all"] = "none"
    attack_memory: bool = True
    generator_cap: int = 8192
    """The most tokens that the Generator may write in a call."""
    focus: bool = False
    patience: int | None = None
    agents: dict[str, Agent] = {}
    """The Specialist, the Generator and the Analyst."""
    judges: tuple[Agent, ...] = ()
    floors: dict[str, dict[str, float]] = {}
    """By regulation, then by dimension. The whole regulation has the empty name."""
    margin: float = MARGIN
    margins: dict[str, float] = {}
    """By regulation, where it has its own."""
    notifies: bool = False
    documents: tuple[str, ...] = ()
    """The regulations that have settings of their own."""
    searches: dict[str, Agent] = {}
    """By regulation. The folder of cases for all the others has the empty name."""
    jurisdictions: dict[str, str] = {}
    images: Agent | None = None
    """None has them rendered."""

    @property
    def panel(self) -> tuple[str, ...]:
        return tuple(judge.id for judge in self.judges)

    def agent(self, role: str) -> str:
        return self.agents[role].id

    def margin_for(self, regulation: str) -> float:
        return self.margins.get(regulation, self.margin)

    def search_for(self, regulation: str) -> Agent | None:
        return self.searches.get(regulation) or self.searches.get("")


class SettingsSeen(Event):
    """The settings that steer the work changed."""

    settings: Settings


class InputRejected(Event):
    """An input cannot be used."""

    input: InputName
    message: str


class InputRestored(Event):
    """A rejected input can be used again."""

    input: InputName


class RecheckRequested(Event):
    """A person or the schedule asked for fresh answers."""

    by: str
    """A person, `schedule`, or `monitor` when a baseline needs it."""
    model: str | None = None
    regulation: str | None = None
    why: str = ""


class TemplateApplied(Event):
    """A template is new or changed, or its document is."""

    regulation: str
    file: str
    """A file's name, or a shipped template's."""
    template: str
    """A hash of its content."""
    document: BlobRef
    fit: BlobRef
    """The template, with the clauses that each of its citations stands for."""
    cited: dict[str, str]
    """The dimension of each clause that it cites, by citation."""
    described: BlobRef | None
    """Its dimensions without citations, onto which the Specialist maps the other clauses."""
    jurisdiction: str
    warnings: tuple[str, ...]


class TemplateRemoved(Event):
    """A regulation went back to its own headings."""

    regulation: str


class ClauseMapped(Work):
    """The Specialist placed a clause in a template's dimension."""

    generation: int
    described: BlobRef
    placement: Placement
