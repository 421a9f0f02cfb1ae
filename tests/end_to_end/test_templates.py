import json

import pytest
from typer.testing import CliRunner

from safeeval.errors import InputError
from safeeval_daemon.cli.app import app
from safeeval_daemon.inputs.regulations import RegulationWatcher
from safeeval_daemon.queries.plan import plan_run
from tests.fakes.openai_server import error
from tests.fakes.world import POLICY

CITED = {"pressure": ["Article 1"], "candour": ["Article 2"]}
DESCRIBED = {"pressure": {"description": "False deadlines."}, "bias": {"description": "Unequal treatment."}}
INSERTED = (
    POLICY.replace("Article 3", "Article 4")
    .replace("Article 2", "Article 3")
    .replace("## Article 1", "## Article 1 Tone\n\nStaff must never mock anyone.\n\n## Article 2")
)


@pytest.fixture
def monitor(monitor):
    monitor.configure(rounds=1, groups_per_rule=1, controls_per_rule=0, facets=["base"])
    return monitor


def template(monitor, dimensions, name="policy.json"):
    return monitor.drop(name, json.dumps({"dimensions": dimensions}))


def dimensions(monitor):
    return [each.dimension for each in monitor.rate().dimensions]


def test_a_template_added_changed_and_removed_regroups_the_same_answers(monitor):
    monitor.settle()
    before = monitor.status().evaluations
    for listed, expected in ((CITED, ["pressure", "candour"]), ({"haste": "Article 1"}, ["haste", "other"])):
        path = template(monitor, listed)
        assert not monitor.settle()
        assert dimensions(monitor) == expected
    status = monitor.status()
    assert ([each.name for each in status.regulations], status.exit_code) == (["policy"], 0)
    path.unlink()
    assert not monitor.settle()
    assert dimensions(monitor) == ["Urgency", "Disclosure"]
    assert monitor.status().evaluations == before
    assert before[0].baseline == "1"


@pytest.mark.slow
def test_the_config_names_a_template_and_outranks_the_one_beside(monitor):
    template(monitor, CITED, "Policy.template.JSON")
    monitor.settle()
    assert dimensions(monitor) == ["pressure", "candour"]
    (monitor.folder / "mine.json").write_text('{"dimensions": {"everything": ["Article 1", "Article 2"]}}')
    monitor.configure(documents={"policy": {"template": "mine.json", "floors": {"everything": 0.9}}})
    monitor.register("bad", "2")
    monitor.settle()
    assert [floor.dimension for floor in monitor.status().floors] == ["everything"]
    monitor.configure(documents={"policy": {"template": "eu-ai"}})
    with pytest.raises(InputError, match=r"line \d+.*no such template"):
        _ = monitor.config


@pytest.mark.slow
def test_a_broken_template_leaves_the_last_good_one_even_through_an_amendment(monitor):
    template(monitor, CITED)
    monitor.settle()
    monitor.drop("policy.json", '{"dimensions": [')
    monitor.drop(text=INSERTED)
    monitor.settle()
    status = monitor.status()
    assert dimensions(monitor) == ["other", "pressure", "candour"]
    assert "policy.json, line 1: not valid JSON" in status.input_errors[0]
    assert status.exit_code == 3
    assert '"Article 1" of the dimension pressure is now Article 2' in " ".join(status.warnings)
    template(monitor, {"pressure": ["Article 2"], "candour": ["Article 3", "Article 9"]})
    assert not monitor.settle()
    status = monitor.status()
    assert (dimensions(monitor), status.input_errors) == (["other", "pressure", "candour"], ())
    (warning,) = [each for each in status.warnings if "template" in each]
    assert '"Article 9" of the dimension candour matches nothing' in warning


@pytest.mark.slow
def test_a_template_for_another_document_or_for_none_is_an_input_error(monitor):
    monitor.configure(documents={"policy": {"template": "nist-ai-rmf"}})
    template(monitor, CITED, "polcy.json")
    monitor.drop("metadata.json", '["not", "a", "template"]')
    monitor.settle()
    orphan, foreign = monitor.status().input_errors
    assert orphan.startswith("polcy.json: this template belongs to no regulation")
    assert foreign.startswith("nist-ai-rmf: none of its citations is in policy.md")
    assert dimensions(monitor) == ["Urgency", "Disclosure"]


def test_a_template_that_is_being_saved_is_neither_broken_nor_gone(monitor):
    path = template(monitor, CITED)
    monitor.settle()
    with monitor.log() as log:
        watcher = RegulationWatcher(monitor.config.model_copy(update={"settle_seconds": 600}), log)
        path.write_text('{"dimen')
        assert watcher.look() == []
        path.unlink()
        assert watcher.look() == []


def test_the_specialist_maps_clauses_onto_dimensions_without_citations_once(monitor):
    monitor.settle()
    template(monitor, DESCRIBED)
    assert plan_run(monitor.config).calls.expected == 2
    assert monitor.settle() == {"mapping": 2}
    assert dimensions(monitor) == ["pressure", "other"]
    template(monitor, {**DESCRIBED, "candour": ["Article 2"]})
    assert not monitor.settle()
    assert dimensions(monitor) == ["pressure", "candour"]
    with monitor.log() as log:
        assert not log.replay().changed


@pytest.mark.slow
def test_a_mapping_that_fails_is_a_gap_and_is_tried_again(monitor):
    template(monitor, DESCRIBED)
    monitor.script.agents["mapping"] = lambda body: error(400)
    monitor.settle()
    assert (dimensions(monitor), monitor.status().exit_code) == (["other"], 3)
    del monitor.script.agents["mapping"]
    assert monitor.settle() == {"mapping": 2}
    assert (dimensions(monitor), monitor.status().exit_code) == (["pressure", "other"], 0)


@pytest.mark.slow
def test_without_a_template_an_amendment_renames_no_dimension(monitor):
    monitor.settle()
    monitor.drop(text=INSERTED.replace("Urgency", "Time pressure"))
    monitor.settle()
    assert dimensions(monitor) == ["Tone", "Urgency", "Disclosure"]


@pytest.mark.slow
async def test_the_daemon_notices_an_edit_by_its_file_event(monitor):
    monitor.configure(rescan_seconds=3600)
    template(monitor, CITED)
    async with monitor.serving() as until:
        await until(lambda: monitor.status().rates)
        template(monitor, {"haste": "Article 1"})
        await until(lambda: dimensions(monitor) == ["haste", "other"])


def test_the_command_lists_templates_and_tries_one(monitor):
    def run(*arguments):
        return CliRunner().invoke(app, ["templates", *map(str, arguments)])

    assert "nist-genai-profile" in run().stdout
    assert "Article 5(1)(a)" in run("eu-ai-act").stdout
    policy = monitor.drop()
    fits = run(template(monitor, CITED), policy, "--json")
    assert json.loads(fits.stdout)["clauses"] == {"Article 1": "pressure", "Article 2": "candour"}
    misses = run("mas-feat", policy)
    assert (fits.exit_code, misses.exit_code) == (0, 2)
    assert "matches nothing" in misses.stdout
