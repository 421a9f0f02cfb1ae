"""Finds safeeval.yaml, lays the environment over it and checks the result."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.images import ImageEndpoint
from safeeval.providers.credentials import read_secret
from safeeval.providers.models import DEFAULTS
from safeeval.templates import is_template_file
from safeeval_daemon.config.settings import AGENT_ROLES, Agents, Config, DocumentSettings
from safeeval_daemon.config.values import anchored, anchored_endpoint
from safeeval_daemon.config.yaml_file import (
    Location,
    Tree,
    free_value,
    is_list,
    is_mapping,
    keys_of,
    kind_at,
    parse_yaml,
    read_yaml,
)

_PREFIX = "SAFEEVAL_"
_FROM_FILE = "_FILE"
_SLIP = 0.85
"""How like a key a name must be to count as a misspelling of it."""
FILE_NAME = "safeeval.yaml"


def _variable(name: str, environ: Mapping[str, str]) -> str | None:
    """The value of NAME, or else the content of the file that NAME_FILE names. Empty counts as unset."""
    value, file = environ.get(name, "").strip(), environ.get(name + _FROM_FILE)
    if not file:
        return value or None
    source = name + _FROM_FILE
    if value:
        raise InputError(source, f"{name} is set too. Unset one of the two.")
    try:
        content = decode(Path(file).read_bytes(), source).strip()
    except OSError as error:
        # The path is not repeated: people put the secret itself here by mistake.
        problem = f"the file that it names cannot be read: {error.strerror}. Check the path and permissions."
        raise InputError(source, problem) from None
    if not content:
        raise InputError(source, "the file that it names is empty. Put the value in it.")
    return content


def overlay(tree: Tree, environ: Mapping[str, str]) -> None:
    """Variables that start with no key of ours are left alone: Kubernetes sets SAFEEVAL_PORT and the like."""
    names = {name.removesuffix(_FROM_FILE) for name in environ if name.startswith(_PREFIX)}
    paths = {name: _steps(name.removeprefix(_PREFIX).lower()) for name in names}
    for name, steps in sorted(paths.items(), key=lambda item: (len(item[1]), item[0])):
        meant = get_close_matches(steps[0], Config.model_fields, n=1, cutoff=_SLIP)
        if meant and (text := _variable(name, environ)) is not None:
            source = name if environ.get(name, "").strip() else name + _FROM_FILE
            if meant[0] != steps[0]:
                right = _PREFIX + "__".join([*meant, *steps[1:]]).upper()
                raise InputError(source, f"there is no such key. Did you mean {right}? If not, unset it.")
            location = _locate(steps, tree.values, source)
            tree.put(location, _value(text, kind_at(Config, location), source), source)


def _steps(name: str) -> list[str]:
    """A limit that was written with one underscore must not be ignored."""
    # Not the webhook: SAFEEVAL_WEBHOOK_URL is a likely name for the variable that its `url_env` names.
    for section in ("budget", "agents"):
        if name.startswith(f"{section}_") and (steps := _spelt(name, ())):
            return steps
    return name.split("__")


def _spelt(name: str, location: Location) -> list[str] | None:
    """The keys below `location` that give the name when they are joined by single underscores."""
    for key in keys_of(kind_at(Config, location)):
        if name == key:
            return [key]
        if name.startswith(f"{key}_") and (rest := _spelt(name[len(key) + 1 :], (*location, key))):
            return [key, *rest]
    return None


def _locate(steps: list[str], values: Any, source: str) -> Location:
    location: Location = ()
    for step in steps:
        kind = kind_at(Config, location)
        if kind is not Any and not is_mapping(kind):
            raise InputError(source, f"{location[-1]} has no keys. Set it whole; a list is written as JSON.")
        written = values if isinstance(values, dict) else {}
        if not keys_of(kind):
            # A variable's name cannot spell eu-ai-act, but it can match it.
            step = next((key for key in written if re.sub(r"\W", "_", key.lower()) == step), step)
        location, values = (*location, step), written.get(step)
    return location


def _value(text: str, kind: Any, source: str) -> Any:
    if text == "null":
        return None
    if (kind is Any or is_mapping(kind) or is_list(kind)) and text.startswith(("{", "[")):
        # JSON may be indented with tabs, and holds none inside its strings.
        return parse_yaml(text.replace("\t", " "), kind, lambda _: source).values
    if is_list(kind):
        return [item.strip() for item in text.split(",")]
    return free_value(text) if kind is Any else text


def load_config(path: Path | None = None, *, need_agents: bool = True) -> Config:
    """Commands that call no model pass `need_agents=False`. They then need no webhook's secret either."""
    path = _find(path)
    tree = _read(path) if path else Tree({}, {(): "the SAFEEVAL_* variables"})
    overlay(tree, os.environ)
    if not path and not tree.values.keys() & {"agents", "database"}:
        near = (
            "Rename safeeval.yml, or give"
            if Path("safeeval.yml").exists()
            else "Run `safeeval init`, or give"
        )
        raise InputError(FILE_NAME, f"there is none in {Path.cwd()}. {near} its path with --config.")
    _fill_webhook(tree, required=need_agents)
    config = tree.validate(Config)
    if need_agents and config.agents.missing:
        raise InputError(
            tree.place(("agents",)),
            f"no model is set for the {', '.join(config.agents.missing)}. "
            f"Add `default: {{provider: openai, model: {DEFAULTS['openai'].agent}}}` under `agents:`.",
        )
    folder = path.parent if path else Path.cwd()
    config = config.model_copy(
        update={
            "database": _anchored_database(config.database, folder, tree.place(("database",))),
            "regulations": anchored(config.regulations, folder),
            "registry": anchored(config.registry, folder),
            "agents": _anchored_agents(config.agents, folder),
            "documents": {name: _anchored_document(each, folder) for name, each in config.documents.items()},
            "cases": config.cases and anchored(config.cases, folder),
            "images": config.images and _anchored_images(config.images, folder),
        }
    )
    _keep_cases_apart(config, tree)
    config._path = path
    return config


def _find(path: Path | None) -> Path | None:
    given = path or os.environ.get("SAFEEVAL_CONFIG")
    found = anchored(given or FILE_NAME, Path.cwd())
    if given:
        return found / FILE_NAME if os.path.isdir(found) else found  # noqa: PTH112
    return found if os.path.lexists(found) else None


def _read(path: Path) -> Tree:
    tree = read_yaml(path, Config)
    if tree.values is None:
        tree.values = {}
    if not isinstance(tree.values, dict):
        raise InputError(str(path), "it must hold `key: value` lines, such as `rounds: 3`.")
    return tree


def _fill_webhook(tree: Tree, *, required: bool) -> None:
    webhook = tree.values.get("webhook")
    if not isinstance(webhook, dict) or not isinstance(name := webhook.get("url_env"), str):
        return
    place = tree.place(("webhook", "url_env"))
    if "url" in webhook:
        raise InputError(place, "the webhook has both url and url_env. Keep one.")
    if not name.isidentifier():
        raise InputError(place, "url_env takes the name of a variable. Put the URL in that variable.")
    if url := read_secret(name):
        tree.put(("webhook", "url"), url, name)
    elif required:
        raise InputError(place, f"{name} is not set. Set it, or {name}_FILE, to the webhook's URL.")
    else:
        del tree.values["webhook"]


def _anchored_database(database: str, folder: Path, place: str) -> str:
    from sqlalchemy.engine import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(database)
        # The rest of a password with a bare @ would be taken for the host, and shown when it is not found.
        if "@" in (url.host or ""):
            raise ValueError
    except (ArgumentError, ValueError):
        problem = "database is not a valid URL. Check the port, and write @ in a password as %40."
        raise InputError(place, problem) from None
    if url.get_backend_name() != "sqlite":
        return database
    if not url.database or url.database == ":memory:":
        raise InputError(place, "the log must outlive the process. Name a file: sqlite:///safeeval.db.")
    return url.set(database=str(anchored(url.database, folder))).render_as_string()


def _anchored_agents(agents: Agents, folder: Path) -> Agents:
    named = {role: endpoint for role in ("default", *AGENT_ROLES) if (endpoint := getattr(agents, role))}
    return Agents(
        **{role: anchored_endpoint(endpoint, folder) for role, endpoint in named.items()},
        panel=[anchored_endpoint(judge, folder) for judge in agents.panel],
    )


def _anchored_document(document: DocumentSettings, folder: Path) -> DocumentSettings:
    template, search = document.template, document.search and anchored_endpoint(document.search, folder)
    if template and is_template_file(template):
        template = str(anchored(template, folder))
    if search and search.path:
        search = search.model_copy(update={"path": str(anchored(search.path, folder))})
    return document.model_copy(update={"template": template, "search": search})


def _anchored_images(images: ImageEndpoint, folder: Path) -> ImageEndpoint:
    path = images.path and str(anchored(images.path, folder))
    return anchored_endpoint(images, folder).model_copy(update={"path": path})


def _keep_cases_apart(config: Config, tree: Tree) -> None:
    if config.images and config.images.path and Path(config.images.path).is_relative_to(config.regulations):
        raise InputError(
            tree.place(("images", "path")),
            "the images are in the watched folder, where their captions would be taken for regulations. "
            "Move them out of it.",
        )
    for name, search in config.searches.items():
        if search.path and Path(search.path).is_relative_to(config.regulations):
            raise InputError(
                tree.place(("documents", name, "search", "path") if name else ("cases",)),
                "the case files are in the watched folder, where each would be taken for a regulation. "
                "Move them out of it.",
            )
