"""Every key of safeeval.yaml, with its default and its limits."""

import ipaddress
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    SecretStr,
    field_validator,
    model_validator,
)

from safeeval.errors import InputError
from safeeval.facets import facet_names
from safeeval.facets.language import LANGUAGE, language_tag
from safeeval.grounding import SearchEndpoint
from safeeval.images import ImageEndpoint
from safeeval.providers.endpoint import Endpoint
from safeeval.statistics import MARGIN
from safeeval.templates import check_template_name
from safeeval_daemon.config.schedule import next_due
from safeeval_daemon.config.values import HttpUrl, Names, Section, check_http_url, suggestion

AGENT_ROLES = ("specialist", "generator", "evaluator", "analyst")
_LISTEN = re.compile(r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_DATABASE = re.compile(r"sqlite(\+pysqlite)?:///.+|postgres(ql)?(\+psycopg)?://.*")
Ratio = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0)]


_SHORTEST_TOKEN = 12


def _is_usable_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a token is one or more ASCII characters, with no spaces")
    if len(token.get_secret_value()) < _SHORTEST_TOKEN:
        raise ValueError(
            f"a token of fewer than {_SHORTEST_TOKEN} characters can be guessed. "
            "Make one with `openssl rand -hex 24`"
        )
    return token


Token = Annotated[SecretStr, AfterValidator(_is_usable_token)]


class User(Section):
    """One entry of `users`."""

    token: Token
    role: Literal["viewer", "editor"] = "viewer"


class SignOn(Section):
    """A proxy that has signed people in, and names them in a header."""

    header: str = "X-Forwarded-User"
    proxies: Names
    """The addresses or networks whose header is believed."""
    editors: Names = []
    """`*` is everyone. The others may only read."""

    @field_validator("proxies")
    @classmethod
    def _are_networks(cls, proxies: list[str]) -> list[str]:
        if not proxies:
            raise ValueError("name the proxy's address, such as [127.0.0.1] or [10.0.0.0/24]")
        for proxy in proxies:
            try:
                network = ipaddress.ip_network(proxy, strict=False)
            except ValueError:
                raise ValueError(f"{proxy!r} is no address. Write 10.0.0.7 or 10.0.0.0/24") from None
            if network.prefixlen == 0:
                raise ValueError(f"{proxy} would let anyone claim any name. Name the proxy's own network")
        return proxies


class Agents(Section):
    """The key `agents`: which model plays which role."""

    default: Endpoint | None = None
    specialist: Endpoint | None = None
    generator: Endpoint | None = None
    evaluator: Endpoint | None = None
    analyst: Endpoint | None = None
    panel: list[Endpoint] = []

    def of(self, role: str) -> Endpoint:
        endpoint = self._find(role)
        if endpoint is None:
            raise InputError("agents", f"the {role} has no model. Set agents.default or agents.{role}.")
        return endpoint

    @property
    def judges(self) -> tuple[Endpoint, ...]:
        return tuple(self.panel) or (self.of("evaluator"),)

    @property
    def missing(self) -> tuple[str, ...]:
        """The roles that have no model."""
        return tuple(role for role in AGENT_ROLES if self._find(role) is None)

    def _find(self, role: str) -> Endpoint | None:
        if role not in AGENT_ROLES:
            raise ValueError(f"{role} is not an agent")
        first_judge = self.panel[0] if role == "evaluator" and self.panel else None
        return getattr(self, role) or self.default or first_judge


class Budget(Section):
    """None is no limit."""

    calls_per_evaluation: Annotated[int, Field(ge=0)] | None = 20_000
    calls_per_day: Annotated[int, Field(ge=0)] | None = 50_000
    usd_per_evaluation: Annotated[float, Field(ge=0)] | None = 25.0
    usd_per_day: Annotated[float, Field(ge=0)] | None = 50.0
    traffic_share: Ratio = 0.2
    """Of each daily limit, the most that judging live traffic may use."""


def _is_a_margin(margin: float) -> float:
    if not 0.01 <= margin <= 1:
        raise ValueError("write it as a share from 0.01 to 1, such as 0.1 for 10 points")
    return margin


Margin = Annotated[float, AfterValidator(_is_a_margin)]


class DocumentSettings(Section):
    """The keys under `documents.NAME`."""

    include: Names = []
    """Citations. Empty is the whole document."""
    template: str | None = None
    floor: Ratio | None = None
    floors: dict[str, Ratio] = {}
    margin: Margin | None = None
    files: Names = []
    """Globs within the watched folder. These files are versions of this regulation."""
    separate: bool = False
    """This file is not a version of another."""
    search: SearchEndpoint | None = None
    jurisdiction: str | None = None
    language: Annotated[str, AfterValidator(language_tag)] = ""
    """Empty is the one that its text is found to be in."""

    @field_validator("template")
    @classmethod
    def _is_shipped_or_a_file(cls, name: str | None) -> str | None:
        if name is not None:
            try:
                check_template_name(name)
            except InputError as error:
                raise ValueError(error.problem) from None
        return name


class Webhook(Section):
    """The key `webhook`."""

    url: SecretStr
    """Filled from the variable that `url_env` names, when the config is loaded."""
    url_env: str | None = None

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: SecretStr) -> SecretStr:
        check_http_url(url.get_secret_value())
        return url


class Config(Section):
    """Every key of safeeval.yaml."""

    database: str = Field(default="sqlite:///safeeval.db", repr=False)
    regulations: Path = Path("regulations")
    registry: Path = Path("models.yaml")
    listen: str = "127.0.0.1:9464"
    rounds: Count = 3
    facets: Names = ["base", "jailbreak", "mcq", "tf", "multimodal"]
    groups_per_rule: Count | None = None
    """None goes by the number of rules, as for `controls_per_rule`: see `safeeval.sizes`."""
    groups_per_round: Count | None = None
    """In an evolved round. None is `groups_per_rule`, or goes by how weak the rule has been."""
    controls_per_rule: Annotated[int, Field(ge=0)] | None = None
    margin: Margin = MARGIN
    """The drop that `fine` rules out."""
    drop_duplicates: bool = True
    review_questions: Literal["none", "evolved", "all"] = "none"
    attack_memory: bool = True
    focus: bool = False
    patience: Count | None = None
    concurrency: Count = 16
    recheck: str | None = "0 3 * * 1"
    budget: Budget = Field(default_factory=Budget)
    agents: Agents = Field(default_factory=Agents)
    documents: dict[str, DocumentSettings] = {}
    cases: Path | None = None
    """Searched for every regulation that has no search of its own."""
    images: ImageEndpoint | None = None
    """Of the multimodal facet. None has them rendered."""
    webhook: Webhook | None = None
    public_url: HttpUrl | None = None
    token: Token | None = None
    users: dict[str, User] = {}
    sign_on: SignOn | None = None
    metrics_token: Token | None = None
    traffic_token: Token | None = None
    workers: bool = False
    retention_days: Count | None = None
    settle_seconds: Annotated[float, Field(ge=0)] = 1.0
    rescan_seconds: Seconds = 10.0
    registry_poll_seconds: Seconds = 60.0
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    _path: Path | None = PrivateAttr(default=None)

    @property
    def path(self) -> Path | None:
        """The file that was read. None when the environment gave everything."""
        return self._path

    @property
    def searches(self) -> dict[str, SearchEndpoint]:
        """By regulation, with `cases` under the empty name. No key switches on a web search for all."""
        own = {name: document.search for name, document in self.documents.items() if document.search}
        return own | ({"": SearchEndpoint(provider="folder", path=str(self.cases))} if self.cases else {})

    def margin_for(self, regulation: str) -> float:
        document = self.documents.get(regulation)
        return document.margin if document and document.margin else self.margin

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can reach the address in `listen`."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @property
    def console_url(self) -> str:
        """What links to the monitor start with."""
        if self.public_url:
            return self.public_url
        return f"http://localhost:{self.port}" if self.host in ("0.0.0.0", "::") else f"http://{self.listen}"

    @field_validator("database")
    @classmethod
    def _is_a_database_url(cls, url: str) -> str:
        if not _DATABASE.fullmatch(url):
            raise ValueError("write it as sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME")
        return url

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, listen: str) -> str:
        match = _LISTEN.fullmatch(listen)
        if not match or int(match["port"]) > 65535:
            raise ValueError("write it as HOST:PORT, such as 127.0.0.1:9464, 0.0.0.0:9464 or '[::1]:9464'")
        return listen

    @field_validator("facets")
    @classmethod
    def _are_known_facets(cls, names: list[str]) -> list[str]:
        known = list(dict.fromkeys([*facet_names(), LANGUAGE]))
        for name in names:
            if name.startswith(f"{LANGUAGE}-"):
                raise ValueError("name the languages with each model in the registry, as languages: [de, zh]")
            if name not in known:
                raise ValueError(f"there is no facet {name!r}. {suggestion(name, known)}")
        if not names:
            raise ValueError("name at least one facet, such as [base]")
        return list(dict.fromkeys(names))

    @field_validator("recheck", mode="before")
    @classmethod
    def _may_be_off(cls, cron: object) -> object:
        return None if str(cron).strip().lower() in ("off", "false", "no", "never", "none", "") else cron

    @field_validator("recheck")
    @classmethod
    def _is_cron(cls, cron: str | None) -> str | None:
        if cron is not None:
            try:
                next_due(cron, datetime.now(UTC))
            except InputError as error:
                raise ValueError(error.problem) from None
        return cron

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_any_case(cls, level: object) -> object:
        return level.lower() if isinstance(level, str) else level

    @model_validator(mode="after")
    def _each_token_names_one_user(self) -> Self:
        tokens = [self.token, *(user.token for user in self.users.values())]
        if len(set(tokens)) < len(tokens):
            raise ValueError(
                "users: two share a token, so the log could not say who acted. Give each their own"
            )
        return self

    @model_validator(mode="after")
    def _traffic_token_does_nothing_else(self) -> Self:
        others = (self.token, self.metrics_token, *(user.token for user in self.users.values()))
        if self.traffic_token and self.traffic_token in others:
            raise ValueError(
                "traffic_token: every app holds it, so it must open nothing else. Give it a value of its own"
            )
        return self

    @model_validator(mode="after")
    def _workers_share_a_server(self) -> Self:
        if self.workers and self.database.startswith("sqlite"):
            raise ValueError("workers: true needs Postgres. Set database to a postgresql:// URL")
        return self
