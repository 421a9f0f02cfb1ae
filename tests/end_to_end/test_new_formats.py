import json

import pytest

from safeeval_daemon.actions.uploads import upload
from safeeval_events.types import TemplateApplied
from tests.end_to_end.policies import ACT, CHEAP
from tests.fakes.world import good
from tests.method.documents.test_cases import FOLDER

pytestmark = pytest.mark.slow

CATALOG = (FOLDER / "oscal-catalog.json").read_text(encoding="utf-8")


def regulations(world):
    return sorted(each.name for each in world.status().regulations)


def test_json_in_the_folder_is_a_regulation_only_as_an_oscal_catalog(world):
    world.configure(**CHEAP)
    world.drop("shop.json", CATALOG)
    world.drop("shop.template.json", json.dumps({"dimensions": {"openness": ["SH-1"]}}))
    world.drop("package.json", '{"name": "catalog"}')
    world.settle()
    assert (regulations(world), world.status().input_errors) == (["shop"], ())
    assert world.events(TemplateApplied)[-1].event.cited == {"SH-1": "openness"}
    world.drop("shop.json", "{")
    world.settle()
    (error,) = world.status().input_errors
    assert (regulations(world), "shop.json" in error) == (["shop"], True)


@pytest.mark.parametrize("name", ["controls.xlsx", "oscal-catalog.json", "uslm.xml"])
def test_an_upload_in_a_new_format_reaches_the_folder(world, name):
    with world.log() as log:
        upload(
            world.config,
            log,
            name,
            (FOLDER / name).read_bytes(),
            regulation=None,
            by="me",
            confirm=False,
        )
    world.settle()
    assert regulations(world) == [name.partition(".")[0]]


def test_a_gap_in_the_numbering_shows_before_and_after_the_audit(world):
    world.configure(**CHEAP)
    world.register()
    world.script.targets["agent"] = good
    world.drop(text=ACT.replace("Article 4", "Article 7"))
    gap = "Article 7 follows Article 3"
    for command in (["clauses", "regulations/policy.md"], ["doctor"], ["plan"]):
        assert gap in " ".join(world.command(*command).stdout.split())
    world.settle()
    assert gap in " ".join(world.status().warnings)
    world.command("report", "--model", "bot", "--regulation", "policy", "--output", "report.html")
    assert gap in (world.folder / "report.html").read_text(encoding="utf-8")
