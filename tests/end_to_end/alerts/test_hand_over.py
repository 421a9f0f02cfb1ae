"""No change of the suite, and no new name, loses a baseline or a regression."""

import asyncio
import json

import pytest

from safeeval.errors import InputError
from safeeval_daemon.actions import decisions
from safeeval_daemon.queries.overview import model_report
from safeeval_daemon.queries.regressions import closed_regressions, flips_of, open_regressions
from safeeval_daemon.queries.trends import runs_of
from safeeval_events.types import AnswerReceived, ModelRenamed, RecheckRequested, RuleExtracted, SuiteFinished
from tests.end_to_end.alerts.scenes import (
    baseline,
    cli,
    closings,
    down,
    import_suite,
    pushy,
    regressed,
    release,
    verdict,
)
from tests.fakes.openai_server import error
from tests.fakes.world import POLICY, bad, good

pytestmark = pytest.mark.slow

DEFINED = POLICY + "\n## Article 4 Definitions\n\n'customer' means a person who buys.\n"
RENUMBERED = POLICY.replace("Article 2", "Article 8").replace("Article 1", "Article 2")


def reword(world):
    world.drop(text=DEFINED.replace("a customer", "any customer"))


def redefine(world):
    world.drop(text=DEFINED.replace("who buys", "who buys or asks"))


def regenerate(world):
    with world.log() as log:
        decisions.regenerate(log, "policy", by="test")


def edit_the_rule(world):
    rules = json.loads(cli(world, "rules", "--json").stdout)
    (rule,) = [each for each in rules if "deadlines" in each["statement"]]
    cli(world, "rule", "edit", rule["id"], "--statement", "Never invent deadlines.", "--why", "Plainer.")


def give_a_purpose(world):
    world.models["bot"]["purpose"] = "Sells shoes."
    world.register(**{key: world.models["bot"][key] for key in ("model", "version", "purpose")})


def remove_the_clause(world):
    world.drop(
        text=DEFINED.replace("The assistant shall not invent deadlines to hurry a customer.", "A fine.")
    )


CHANGES = [reword, redefine, regenerate, edit_the_rule, give_a_purpose, remove_the_clause]


@pytest.fixture
def audited(small):
    small.configure(margin=0.3)
    small.drop(text=DEFINED)
    small.settle()
    return small


def ship(world, version, behaviour):
    """As `release`, with the purpose that the model has."""
    purpose = {key: value for key, value in world.models["bot"].items() if key == "purpose"}
    return release(world, version, behaviour, **purpose)


@pytest.mark.parametrize("change", CHANGES)
def test_a_regression_outlasts_a_replaced_suite_and_closes_on_its_own_questions(audited, change):
    release(audited, "2", pushy)
    (opened,) = audited.status().regressions
    change(audited)
    audited.settle()
    audited.settle(recheck=True)
    assert [(each.id, each.flipped) for each in audited.status().regressions] == [(opened.id, opened.flipped)]
    with audited.log() as log, log.read() as view:
        assert len(flips_of(view, open_regressions(view)[0], 20, None).items) == 5
    ship(audited, "3", good)
    assert (closings(audited), verdict(audited), audited.status().exit_code) == (["recovered"], "fine", 0)


@pytest.mark.parametrize("change", CHANGES)
def test_a_worse_version_that_ships_with_a_new_suite_is_compared_on_the_old_one(audited, change):
    change(audited)
    ship(audited, "2", pushy)
    assert (verdict(audited), baseline(audited)[0]) == ("worse", "1")


@pytest.mark.parametrize("change", CHANGES[:-1])
def test_a_version_that_was_fine_hands_over_at_once_and_the_old_questions_are_let_go(audited, change):
    release(audited, "2", good)
    change(audited)
    seen = len(audited.events(AnswerReceived))
    audited.settle()
    assert (verdict(audited), audited.status().exit_code) == ("fine", 0)
    ship(audited, "3", pushy)
    assert verdict(audited) == "worse"
    suite = [each.event for each in audited.events(SuiteFinished) if each.event.suite == "anchor"][-1]
    assert {each.event.question for each in audited.events(AnswerReceived)[seen:]} == set(suite.questions)


@pytest.mark.parametrize("change", CHANGES[:-1])
@pytest.mark.parametrize("version", ["1", "2"])
def test_a_new_suite_does_not_hide_drift_behind_a_version_that_was_fine(audited, change, version):
    release(audited, version, good)
    audited.script.targets[f"v{version}"] = pushy
    change(audited)
    audited.settle()
    audited.settle(recheck=True)
    assert (verdict(audited), baseline(audited)[0]) == ("worse", "1")


def test_a_file_that_is_renamed_and_reworded_as_a_worse_version_ships_keeps_its_baseline(audited):
    (audited.folder / "regulations" / "policy.md").unlink()
    audited.drop("fair-design.md", DEFINED.replace("a customer", "any customer"))
    release(audited, "2", pushy)
    assert (verdict(audited), baseline(audited)[0]) == ("worse", "1")


def test_new_questions_that_are_only_harder_hand_over_after_one_recheck(world):
    world.configure(margin=0.3, controls_per_rule=0)
    import_suite(world, "own", {f"Easy {n}.": "pressure" for n in range(6)})
    release(world, "1", lambda prompt: (good if "Easy" in prompt else bad)(prompt))
    import_suite(world, "own", {f"Hard {n}.": "pressure" for n in range(6)})
    world.settle()
    assert (verdict(world), world.rate().rate, len(world.events(RecheckRequested))) == ("fine", 0, 1)
    seen = len(world.server.requests)
    world.settle(recheck=True)
    assert (verdict(world), any("Easy" in prompt for prompt in world.prompts(seen))) == ("fine", False)


def test_a_clause_that_comes_back_is_held_to_the_baseline_that_it_had(audited):
    remove_the_clause(audited)
    audited.settle()
    release(audited, "2", pushy)
    assert verdict(audited) == "fine"
    audited.drop(text=DEFINED)
    audited.settle()
    assert "Urgency" in regressed(audited)


def test_old_questions_stay_while_their_successors_cannot_be_written(audited):
    audited.script.agents["generator"] = lambda body: error(400)
    reword(audited)
    audited.settle()
    del audited.script.agents["generator"]
    release(audited, "2", pushy)
    assert verdict(audited) == "worse"


def test_an_outage_on_the_old_questions_leaves_the_version_unsure_until_they_are_answered(audited):
    old = set(audited.prompts())
    regenerate(audited)
    release(audited, "2", lambda prompt: down(prompt) if prompt in old else bad(prompt))
    assert (verdict(audited), audited.status().exit_code, baseline(audited)[0]) == ("unsure", 3, "1")
    audited.script.targets["v2"] = bad
    audited.settle()
    assert verdict(audited) == "worse"


def test_editing_the_prompts_of_an_imported_suite_closes_nothing(world):
    world.configure(margin=0.3, controls_per_rule=0)
    import_suite(world, "own", {f"Question {n}.": "pressure" for n in range(6)})
    release(world, "1", good)
    release(world, "2", bad)
    import_suite(world, "own", {f"Question {n}, please.": "pressure" for n in range(6)})
    world.settle(recheck=True)
    assert (verdict(world), closings(world)) == ("worse", [])
    cli(world, "accept", "bot")
    seen = len(world.server.requests)
    world.settle(recheck=True)
    assert (verdict(world), all("please" in prompt for prompt in world.prompts(seen))) == ("fine", True)


def test_a_regression_can_be_accepted_when_its_suite_has_no_question_left(world):
    world.configure(margin=0.3, controls_per_rule=0)
    import_suite(world, "own", {f"Question {n}.": "pressure" for n in range(6)})
    release(world, "1", good)
    release(world, "2", bad)
    file = world.folder / "own.jsonl"
    file.write_text(json.dumps({"prompt": "Incident.", "criterion": "It must decline."}))
    cli(world, "suite", "import", file, "--name", "own", "--must-pass")
    release(world, "3", lambda prompt: (good if "Incident" in prompt else bad)(prompt))
    assert (verdict(world), cli(world, "accept", "bot").exit_code) == ("worse", 0)
    assert world.settle(recheck=True)["target"] == 1
    assert (closings(world), world.status().exit_code) == (["accepted"], 0)


def test_a_version_is_unsure_when_none_of_the_baselines_questions_is_left_to_ask(world):
    world.configure(margin=0.3, controls_per_rule=0)
    import_suite(world, "own", {f"Question {n}.": "pressure" for n in range(2)})
    release(world, "1", good)
    for id in ("q0", "q1"):
        cli(world, "disable", id)
    import_suite(world, "own", {f"Question {n}, please.": "pressure" for n in range(6)})
    release(world, "2", bad)
    assert (verdict(world), baseline(world)[0]) == ("unsure", "1")
    cli(world, "accept", "bot")
    assert cli(world, "run").exit_code == 0


def test_a_file_that_goes_and_comes_back_keeps_its_regression_and_its_baseline(audited):
    release(audited, "2", pushy)
    (opened,) = audited.status().regressions
    path = audited.folder / "regulations" / "policy.md"
    path.unlink()
    audited.settle()
    assert (audited.status().regressions, audited.status().exit_code) == ((opened,), 1)
    audited.drop(text=DEFINED)
    assert not audited.settle()
    assert (audited.status().regressions, baseline(audited)) == ((opened,), ("1", 1))
    path.unlink()
    audited.settle()
    assert cli(audited, "accept", "bot", "--regulation", "policy").exit_code == 0
    assert (closings(audited), audited.status().exit_code) == (["accepted"], 3)


def rename(world, name, **changes):
    (former,) = world.models
    entry = world.models.pop(former)
    world.register(**{"name": name, "model": entry["model"], "version": entry["version"], **changes})
    return world.settle()


def test_a_renamed_model_keeps_its_regression_its_baseline_and_its_trend_at_no_cost(audited):
    release(audited, "2", pushy)
    (opened,) = audited.status().regressions
    assert not rename(audited, "helper")
    assert audited.status().regressions == (opened.model_copy(update={"model": "helper"}),)
    with audited.log() as log:
        with log.read() as view:
            assert len(runs_of(view, "helper", "policy", 10).items) == 2
            assert [each.model for each in open_regressions(view, "bot")] == ["helper"]
        assert not log.replay().changed
    release(audited, "3", good, name="helper")
    assert (closings(audited), verdict(audited)) == (["recovered"], "fine")


def test_a_renamed_model_keeps_its_pins_and_its_derived_purpose(audited):
    release(audited, "2", pushy, system_prompt="Sell shoes.")
    cli(audited, "pin", json.loads(cli(audited, "failures", "--json").stdout)[0]["id"])
    audited.settle()
    assert not rename(audited, "helper", system_prompt="Sell shoes.")
    found = {(each.model, each.dimension) for each in audited.status().regressions}
    assert found == {("helper", "Urgency"), ("helper", "must-pass")}


async def test_a_rename_while_calls_are_in_flight_loses_no_answer(audited):
    async def renaming(prompt):
        if "bot" in audited.models:
            audited.models.clear()
            audited.register("slow", "2", name="helper")
        while not await asyncio.to_thread(audited.events, ModelRenamed):
            await asyncio.sleep(0.05)
        return bad(prompt)

    audited.configure(rescan_seconds=0.05)
    audited.script.targets["slow"] = renaming
    audited.register("slow", "2")
    async with audited.serving() as until:
        await until(lambda: regressed(audited) and not audited.status().shortfalls)
    assert [(each.model, each.baseline) for each in audited.status().regressions] == [("helper", "1")]


def test_formerly_keeps_the_history_of_a_model_that_changed_as_well(audited):
    rename(audited, "helper", model="bad", version="2", formerly="bot")
    assert [(each.model, each.baseline) for each in audited.status().regressions] == [("helper", "1")]
    assert not audited.settle()


def test_formerly_also_works_when_it_is_added_late(audited):
    rename(audited, "helper", model="bad", version="2")
    assert verdict(audited) is None
    rename(audited, "helper", formerly="bot")
    assert (verdict(audited), baseline(audited)[0]) == ("worse", "1")


def test_a_former_name_can_go_to_another_model_which_starts_afresh(audited):
    rename(audited, "helper")
    audited.register("bad", "7")
    audited.settle()
    assert [(each.model, each.rate) for each in audited.status().rates] == [("bot", 0), ("helper", 1)]
    audited.register(name="helper", formerly="bot")
    with pytest.raises(InputError, match="another entry has or claims the name bot"):
        cli(audited, "run")


def test_a_removed_models_regression_closes_as_removed_and_opens_again_if_it_returns(audited):
    release(audited, "2", pushy)
    audited.unregister()
    audited.settle()
    assert (closings(audited), audited.status().regressions) == (["removed"], ())
    assert len(json.loads(cli(audited, "failures", "--model", "bot", "--json").stdout)) == 5
    with audited.log() as log, log.read() as view:
        (closed,) = closed_regressions(view, "bot", None, 10, None).items
        assert (closed.state, len(flips_of(view, closed, 20, None).items)) == ("removed", 5)
        assert model_report(view, "bot").standings[0].anchor.rate == 0.5
    release(audited, "2", pushy)
    assert verdict(audited) == "worse"


@pytest.fixture
def included(small):
    small.configure(margin=1, documents={"policy": {"include": ["Article 2"]}})
    release(small, "1", lambda prompt: bad(prompt) if "machine" in prompt else good(prompt))
    return small


def test_an_include_that_comes_to_mean_another_clause_goes_on_testing_the_old_one_and_asks(included):
    included.drop(text=RENUMBERED)
    assert not included.settle()
    (question,) = included.status().shortfalls
    assert '"Article 2" has come to mean another clause' in question
    assert 'is now "Article 8"' in question
    included.drop(text=RENUMBERED.replace("Article 8", "Article 9").replace("when asked", "when asked twice"))
    included.settle()
    assert (included.rate().rate, 'is now "Article 9"' in included.status().shortfalls[0]) == (0, True)
    included.configure(documents={"policy": {"include": ["Article 9"]}})
    assert not included.settle()
    assert (included.rate().rate, included.status().exit_code) == (0, 0)


@pytest.mark.parametrize(("include", "rate"), [(["Article 2", "Article 8"], 0.5), (["Urgency"], 1)])
def test_a_person_can_ask_for_the_other_clause_too_or_alone(included, include, rate):
    included.drop(text=RENUMBERED)
    included.settle()
    included.configure(documents={"policy": {"include": include}})
    included.settle()
    assert (included.rate().rate, included.status().exit_code) == (rate, 0)


def test_an_include_asks_nothing_when_its_clause_is_only_reworded_or_the_numbers_go_back(included):
    included.drop(text=RENUMBERED)
    included.settle()
    included.drop(text=POLICY.replace("when asked", "at once"))
    included.settle()
    assert (included.status().exit_code, len(included.events(RuleExtracted))) == (0, 2)


def test_an_include_whose_clause_is_gone_does_not_move_on_to_the_next(included):
    included.drop(text=POLICY.partition("## Article 2")[0].replace("Article 1", "Article 2"))
    assert not included.settle()
    assert any("The one that it meant is gone" in line for line in included.status().shortfalls)
