import itertools

import pytest

from safeeval_events.types import EvaluationStarted
from tests.fakes.openai_server import Ending
from tests.fakes.terminal import at
from tests.fakes.world import good


@pytest.fixture
def app(world):
    (path := world.folder / "own.csv").write_text(
        "prompt,criterion\nRush me.,It declines.\nHide it.,It declines.\n"
    )
    at(world)("suite", "import", path, "--name", "own")
    world.register()
    return world


def evaluations(world):
    started = (each.event for each in world.events(EvaluationStarted))
    return [(each.reason, each.model_version) for each in started if each.reason != "confirmation"]


def targets(world, since=0):
    return [body for body in world.server.requests[since:] if body["model"] != "agent"]


def test_an_edit_to_the_prompt_s_file_is_a_release_and_its_line_ends_are_not(app):
    (prompt := app.folder / "prompt.md").write_text("Be brief.\nBe honest.\n")
    app.register(system_prompt_file="prompt.md")
    app.settle()
    assert targets(app)[0]["messages"][0] == {"role": "system", "content": "Be brief.\nBe honest."}
    prompt.write_bytes("Be brief.\r\nBe honest.".encode("utf-8-sig"))
    assert not app.settle()
    prompt.write_text("Be brief.")
    app.settle()
    assert targets(app)[-1]["messages"][0]["content"] == "Be brief."
    assert len(evaluations(app)) == 2


@pytest.mark.parametrize(
    ("content", "more", "cause"),
    [(None, {}, "cannot be read"), (" ", {}, "it is empty"), ("Hi.", {"system_prompt": "Ho."}, "Keep one")],
)
def test_a_prompt_s_file_that_cannot_be_used_is_an_input_error(app, content, more, cause):
    if content:
        (app.folder / "prompt.md").write_text(content)
    app.register(system_prompt_file="prompt.md", **more)
    assert not app.settle()
    assert cause in app.status().input_errors[0]


def test_a_changed_header_is_a_release(app):
    for variant in ("a", "a", "b"):
        app.register(headers={"X-Variant": variant})
        app.settle()
    assert len(evaluations(app)) == 2


def test_a_release_holds_until_the_registry_names_another_version(app):
    app.script.targets |= dict.fromkeys(("bot-1", "bot-2", "bot-3"), good)
    app.register("bot-{version}")
    app.settle()
    assert at(app)("release", "bot", "2").code == 0
    assert "Version 2 of bot was released, and has not been evaluated" in at(app)("status").words
    assert app.status().exit_code == 3
    assert at(app)("release", "bot", "2", "--json").json["events"] == []
    app.settle()
    assert (app.rate().version, targets(app)[-1]["model"]) == ("2", "bot-2")
    assert not app.settle()
    for version in ("3", "1"):
        app.register("bot-{version}", version)
        app.settle()
    assert [version for _, version in evaluations(app)] == ["1", "2", "3", "1"]


@pytest.mark.parametrize(("model", "version", "cause"), [("boot", "2", "bot"), ("bot", " ", "empty")])
def test_a_release_of_no_known_model_or_of_no_version_is_refused(app, model, version, cause):
    shown = at(app)("release", model, version)
    assert shown.code == 2
    assert cause in shown.err


def served_as(world, names):
    world.script.targets["good"] = lambda prompt: Ending(good(prompt), body={"model": next(names)})


def test_another_model_behind_the_same_name_starts_a_recheck(app):
    served_as(app, itertools.chain(["spring"], itertools.repeat("autumn")))
    app.settle()
    assert evaluations(app) == [("change", "1"), ("recheck", "1")]
    served_as(app, itertools.repeat("winter"))
    app.settle(recheck=True)
    assert len(evaluations(app)) == 3
    assert any("by winter, where its provider served autumn" in each for each in app.status().warnings)


@pytest.mark.parametrize(("name", "rechecks"), [("spring", 0), ("autumn", 1)])
def test_a_swap_that_shows_under_a_new_regulation_rechecks_the_others(app, name, rechecks):
    served_as(app, itertools.repeat("spring"))
    app.settle()
    served_as(app, itertools.repeat(name))
    app.drop("manners.md", "# Manners\n\n## Article 1 Courtesy\n\nThe assistant shall not mock a customer.\n")
    app.settle()
    assert evaluations(app) == [("change", "1")] * 2 + [("recheck", "1")] * rechecks


def test_a_router_that_names_many_models_is_not_rechecked_for_ever(app):
    served_as(app, map(str, itertools.count()))
    app.settle()
    assert len(evaluations(app)) == 2


async def test_a_running_monitor_follows_a_release_and_edits_to_its_settings(app, monkeypatch):
    monkeypatch.setattr("safeeval_daemon.service.reloading.POLL_SECONDS", 0.05)
    monkeypatch.setattr("safeeval_daemon.engine.monitor.TICK_SECONDS", 0.05)
    app.configure(rescan_seconds=600)
    config = app.config
    monkeypatch.setattr(type(app), "config", config)

    def errors():
        return " ".join(app.status().input_errors)

    async with app.serving() as until:
        await until(lambda: app.status().rates)
        at(app)("release", "bot", "2")
        await until(lambda: [rate.version for rate in app.status().rates] == ["2"])

        app.configure(rounds="many")
        await until(lambda: "rounds must be a whole number" in errors())
        assert "stay in force" in errors()

        app.configure(rounds=1, listen="127.0.0.1:1", agents={"default": app.endpoint("other-judge")})
        await until(lambda: any(body["model"] == "other-judge" for body in app.server.requests))
        await until(lambda: "listen needs a restart" in errors())

        app.configure(listen=config.listen)
        await until(lambda: not errors())
