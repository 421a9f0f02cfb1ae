import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.deploy.shipped import ROOT

IN_THE_IMAGE = ["workers", "azure", "anthropic", "bedrock"]
EXTRAS = {"runtime": IN_THE_IMAGE, "local": ["local"], "dev": [*IN_THE_IMAGE, "local", "dev"]}


def entries(name):
    text = (ROOT / "requirements" / f"{name}.txt").read_text().replace("\\\n", " ")
    return [line for line in text.splitlines() if not line.startswith("#")]


def pins(name):
    """A package has several where its version depends on Python's."""
    found = {}
    for entry in entries(name):
        package, version = entry.split()[0].split("==")
        found.setdefault(canonicalize_name(package), set()).add(Version(version))
    return found


@pytest.mark.parametrize("name", EXTRAS)
def test_the_pins_satisfy_pyproject(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in EXTRAS[name] for line in project["optional-dependencies"][extra]]
    pinned = pins(name)
    for wanted in map(Requirement, project["dependencies"] + extras):
        versions = pinned.get(canonicalize_name(wanted.name))
        assert versions, f"{wanted} is not in {name}.txt; run `make lock`"
        assert all(version in wanted.specifier for version in versions), f"{wanted}: run `make lock`"


@pytest.mark.parametrize("name", EXTRAS)
def test_every_pin_has_a_hash_and_names_no_index(name):
    for entry in entries(name):
        assert re.fullmatch(r"[\w.-]+==\S+( ; [^:/]+?)?(\s+--hash=sha256:[0-9a-f]{64})+", entry), entry[:80]


@pytest.mark.parametrize("name", ["runtime", "local"])
def test_users_get_the_versions_that_are_tested(name):
    shipped, tested = pins(name), pins("dev")
    assert shipped == {package: tested.get(package) for package in shipped}
