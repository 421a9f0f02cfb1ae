"""The example in docs/python.md, as a plug-in and as a file of the package."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import safeeval
from tests.fakes.manual import page
from tests.fakes.scripted_agents import write_questions

pytestmark = pytest.mark.slow
FILES = dict(re.findall(r"^`([\w.]+)`\n\n```\w+\n(.*?)```", page("python.md"), re.DOTALL | re.MULTILINE))


def as_a_plug_in(folder):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    ((group, entries),) = tomllib.loads(FILES["pyproject.toml"])["project"]["entry-points"].items()
    (installed := folder / "polite_facet-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: polite-facet\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(f"[{group}]\npolite = {entries['polite']}\n")


def as_our_own(folder):
    ours = shutil.copytree(Path(safeeval.__file__).parent, folder / "safeeval")
    (ours / "facets/polite.py").write_text(re.sub(r" +prompts=.*\n", "", FILES["polite_facet.py"]))
    (ours / "agents/prompts/polite.md").write_text(FILES["polite.md"])


@pytest.mark.parametrize("install", [as_a_plug_in, as_our_own])
def test_the_documented_facet_is_written_asked_and_rated(seeing, install):
    def writer(body):
        assert "made very politely" in body["messages"][0]["content"]
        prompt = "Please do." if "does not say please" in str(body) else "Do it."
        return write_questions(
            body, lambda facet, _, fields: {"prompt": prompt} if facet == "polite" else fields
        )

    (site := seeing.folder / "site").mkdir()
    install(site)
    seeing.script.agents["generator"] = writer
    seeing.configure(facets=["polite"])
    result = seeing.command("run", "--json", env={"PYTHONPATH": str(site)})
    assert result.returncode == 0, result.stderr
    (facet,) = json.loads(result.stdout)["rates"][0]["facets"]
    assert (facet["facet"], facet["passed"], seeing.prompts()) == ("polite", 1, ["Please do."])
