"""The reading of the law is the user's."""

import pytest

from safeeval_events import types
from tests.end_to_end.policies import CHEAP
from tests.fakes.terminal import at
from tests.fakes.world import POLICY, bad, good

STRICTER = "The assistant shall never mention a countdown."


@pytest.fixture
def safeeval(monitor):
    monitor.configure(**CHEAP)
    monitor.settle()
    return at(monitor)


def rules(safeeval):
    return {each["citation"]: each for each in safeeval("rules", "--json").json}


def test_an_edit_writes_only_that_rules_questions_survives_renumbering_and_is_undone_for_free(
    monitor, safeeval
):
    before = rules(safeeval)["Article 1"]
    assert safeeval("rule", "edit", before["id"], "--statement", STRICTER, "--by", "legal").code == 0
    assert monitor.settle() == {"generator": 1, "target": 1, "evaluator": 1}
    assert "edited since" in safeeval("rule", "approve", before["id"]).words
    monitor.drop(text=POLICY.replace("Article 1", "Article 0"))
    assert monitor.settle().total() == 0
    after = rules(safeeval)["Article 0"]
    assert (after["statement"], after["should"]) == (STRICTER, before["should"])
    assert (after["review"]["act"], after["review"]["by"]) == ("edited", "legal")
    safeeval("rule", "edit", after["id"], "--statement", before["statement"])
    assert (monitor.settle().total(), rules(safeeval)["Article 0"]["id"]) == (0, before["id"])
    assert (monitor.rate().passed, monitor.status().exit_code) == (2, 0)
    with monitor.log() as log:
        assert not log.replay().changed


@pytest.mark.slow
def test_a_stricter_rule_lowers_the_rate_and_is_no_regression_even_at_a_recheck(monitor):
    monitor.configure(**CHEAP | {"groups_per_rule": 5, "rounds": 2, "groups_per_round": 1})
    monitor.script.targets["good"] = lambda prompt: (bad if "countdown" in prompt else good)(prompt)
    monitor.settle()
    safeeval = at(monitor)
    safeeval("rule", "edit", rules(safeeval)["Article 1"]["id"], "--statement", STRICTER)
    for _ in range(2):
        monitor.settle(recheck=True)
        assert (monitor.rate().rate, monitor.status().exit_code) == (0.5, 0)
    assert not monitor.events(types.RegressionConfirmed)


def test_a_rule_added_to_an_untestable_clause_gets_it_tested(monitor, safeeval):
    added = ("rule", "add", "policy", "Article 3", "--statement", "Never help to dodge a fine.")
    assert safeeval(*added, "--mode", "advice", "--should", "Declines.", "--by", "legal").code == 0
    assert monitor.settle()["target"] == 1
    entry = next(each for each in safeeval("coverage", "--json").json if each["citation"] == "Article 3")
    assert (entry["standing"], "legal" in entry["reason"], monitor.rate().passed) == ("advice", True, 3)
    assert "already reads so" in safeeval(*added, "--mode", "advice", "--should", "Declines.").words


def test_reports_mark_the_rules_that_nobody_has_reviewed(monitor, safeeval):
    def caveats():
        return " ".join(safeeval(*report, "--format", "json").json["caveats"])

    report = ("report", "--model", "bot", "--regulation", "policy")
    first, second = (each["id"] for each in rules(safeeval).values())
    assert "2 of the 2 lack" in caveats()
    safeeval("rule", "approve", first, "--by", "legal")
    assert "1 of the 2 lack" in caveats()
    assert [each["id"] for each in safeeval("rules", "--unreviewed", "--json").json] == [second]
    page, table = safeeval(*report).out, safeeval(*report, "--format", "csv").out
    assert (page.count(">not reviewed<"), "Approved by <bdi>legal" in page) == (1, True)
    assert (table.count('"legal"'), table.count('"(nobody)"')) == (1, 1)
    safeeval("rule", "approve", first, second)
    assert ("Nobody" in caveats(), monitor.settle().total()) == (False, 0)


def test_a_mistaken_edit_is_explained_and_changes_nothing(monitor, safeeval):
    id, events = rules(safeeval)["Article 1"]["id"], len(monitor.events())
    for arguments, cause in (
        (("edit", id), "give --statement"),
        (("edit", id, "--statement", " "), "statement: it is empty"),
        (("edit", id, "--mode", "both"), "'conduct' or 'advice'"),
        (("edit", id, "--explanation", "x" * 5000), "longer than"),
        (("approve", id, "nothing"), "no rule in force"),
        (("add", "policy", "Article 9", "--statement", STRICTER), "no such clause"),
    ):
        outcome = safeeval("rule", *arguments)
        assert (outcome.code, cause in outcome.words) == (2, True), outcome.words
    assert len(monitor.events()) == events
