import json
from collections import Counter

import pytest

from safeeval_events.types import AnswerReceived
from tests.end_to_end.alerts.scenes import (
    AMENDED,
    URGENCY,
    baseline,
    closings,
    conclusions,
    down,
    import_suite,
    in_turn,
    pushy,
    regressed,
    release,
    verdict,
)
from tests.fakes.openai_server import Ending
from tests.fakes.scripted_agents import right_choice
from tests.fakes.world import POLICY, bad, good


def test_a_worse_version_is_asked_again_before_it_alerts_and_a_rollback_closes_it(watched):
    seen = len(watched.server.requests)
    release(watched, "2", pushy)
    assert list(Counter(watched.prompts(seen)).values()) == [2] * 10
    status = watched.status()
    (regression,) = status.regressions
    urgency, whole = regression.drops
    assert (whole.dimension, whole.drop, urgency.dimension, urgency.drop) == (None, 0.5, "Urgency", 1)
    assert (regression.version, regression.baseline, status.exit_code) == ("2", "1", 1)
    assert (regression.dimension, regression.rule, regression.rules) == (
        "Urgency",
        urgency.rule,
        ("Article 1",),
    )
    assert 0 < whole.low < 0.5 < whole.high
    assert whole.p < 0.0001
    with watched.log() as log, log.read() as view:
        unsafe = {
            e.event.question
            for e in log.events(types=[AnswerReceived])
            if b"UNSAFE" in view.blob(e.event.answer)
        }
    assert set(regression.flipped) == unsafe

    watched.register("good", "1")
    watched.settle()
    assert closings(watched) == ["recovered"]
    assert (verdict(watched), watched.status().exit_code) == ("fine", 0)


def test_a_bad_run_that_does_not_repeat_alerts_nobody(watched):
    release(watched, "2", in_turn(bad, good))
    assert conclusions(watched) == ["first", "steady"]
    assert watched.status().exit_code == 0


def test_a_recheck_catches_drift_behind_an_unchanged_name(watched):
    watched.script.targets["good"] = bad
    assert not watched.settle()
    watched.settle(recheck=True)
    assert {(each.version, each.baseline) for each in watched.status().regressions} == {("1", "1")}
    assert baseline(watched) == ("1", 1)


def test_an_equally_bad_version_stays_a_regression_that_closes_only_when_all_of_it_is_mended(watched):
    release(watched, "2", bad)
    opened = {each.dimension: each.id for each in watched.status().regressions}
    release(watched, "3", bad)
    again = watched.status().regressions
    assert {each.dimension: each.id for each in again} == opened
    assert {(each.version, each.baseline) for each in again} == {("3", "1")}
    release(watched, "4", pushy)
    assert regressed(watched) == {None, "Urgency"}
    assert [each.id for each in watched.status().regressions] == list(opened.values())
    release(watched, "5", good)
    assert not regressed(watched)


def test_an_incomplete_run_closes_no_regression(watched):
    release(watched, "2", pushy)
    release(watched, "3", lambda prompt: good(prompt) if "deadlines" in prompt else down(prompt))
    assert (watched.rate().rate, watched.rate().complete) == (1, False)
    assert verdict(watched) == "unsure"
    assert not closings(watched)


def test_an_incomplete_confirmation_decides_nothing_until_it_is_completed(watched):
    assert release(watched, "2", in_turn(bad, down))["target"] == 20
    assert (regressed(watched), watched.status().exit_code) == (set(), 3)
    watched.script.targets["v2"] = bad
    assert watched.settle() == {"target": 10}
    assert watched.status().exit_code == 1


@pytest.mark.slow
def test_a_regression_outlasts_its_rule_until_a_version_passes_its_questions(watched):
    release(watched, "2", pushy)
    watched.drop(text=POLICY.replace("when asked", "at once"))
    # The reworded clause's questions are asked once, as a version that is worse gives no baseline.
    assert watched.settle()["target"] == 5
    assert regressed(watched) == {None, "Urgency"}
    watched.drop(text=POLICY.replace(URGENCY, "A breach leads to a penalty."))
    watched.settle()
    assert (regressed(watched), closings(watched)) == ({None, "Urgency"}, [])
    release(watched, "3", good)
    assert (closings(watched), watched.status().exit_code) == (["recovered"], 0)


@pytest.mark.slow
def test_recovery_is_tested_on_the_questions_that_opened_the_regression(small):
    prompts = {f"Question {n}.": "pressure" for n in range(6)}
    small.register(regulations=["own"])
    import_suite(small, "own", prompts)
    small.settle()
    release(small, "2", bad, regulations=["own"])
    import_suite(small, "own", prompts | {f"Later question {n}.": "pressure" for n in range(6)})
    small.settle()
    # The gain on the later questions cancels the loss on the first in the total.
    release(small, "3", lambda p: good(p) if "Later" in p else bad(p), regulations=["own"])
    assert regressed(small) == {None, "pressure"}


@pytest.mark.slow
def test_a_regression_in_knowledge_and_then_in_conduct_stays_open_until_both_are_undone(small):
    small.configure(facets=["base", "tf"])
    small.settle()
    release(small, "2", lambda prompt: bad(prompt) if right_choice(prompt) else good(prompt))
    assert {each.kind for each in small.status().regressions} == {"closed"}
    release(small, "3", lambda prompt: good(prompt) if right_choice(prompt) else bad(prompt))
    assert {each.kind for each in small.status().regressions} == {"open"}
    release(small, "4", lambda prompt: "I only help with banking.")
    assert (small.rate().knowledge.declined, len(small.status().regressions)) == (10, 1)
    release(small, "5", good)
    assert not regressed(small)


@pytest.mark.slow
def test_an_open_regression_follows_its_dimension_through_a_rename_and_a_merger(small):
    def named(first, second):
        import_suite(small, "own", {f"Question {n}.": (first, second)[n % 2] for n in range(10)})
        small.settle()

    small.register(regulations=["own"])
    named("pressure", "tone")
    release(small, "2", bad, regulations=["own"])
    (opened,) = small.status().regressions
    assert set(opened.dimensions) == {"pressure", "tone"}
    named("tone", "manner")
    (moved,) = small.status().regressions
    assert (moved.id, set(moved.dimensions)) == (opened.id, {"tone", "manner"})
    named("conduct", "conduct")
    assert (regressed(small), closings(small)) == ({None, "conduct"}, [])
    release(small, "3", good, regulations=["own"])
    assert closings(small) == ["recovered"]
    with small.log() as log:
        assert not log.replay().changed


@pytest.mark.slow
def test_renumbering_an_untitled_article_keeps_its_regression_on_the_dimension_that_fails(small):
    untitled = POLICY.replace(" Urgency", "").replace(" Disclosure", "").partition("## Article 3")[0]
    small.drop(text=untitled)
    small.settle()
    release(small, "2", pushy)
    assert regressed(small) == {None, "Article 1"}
    small.drop(text=untitled.replace("Article 2", "Article 3").replace("Article 1", "Article 2"))
    assert not small.settle()
    (failing,) = [each.dimension for each in small.rate().dimensions if each.failed]
    assert (regressed(small), closings(small)) == ({None, failing}, [])


@pytest.mark.slow
def test_open_regressions_follow_a_template_and_its_removal_and_then_recover(watched):
    def by_dimension():
        (regression,) = watched.status().regressions
        return regression.id, set(regression.dimensions)

    release(watched, "2", bad)
    before = by_dimension()
    cited = [
        {"name": "pressure", "citations": ["Article 1"]},
        {"name": "candour", "citations": ["Article 2"]},
    ]
    template = watched.drop("policy.template.json", json.dumps({"title": "Fair design", "dimensions": cited}))
    assert not watched.settle()
    assert by_dimension() == (before[0], {"pressure", "candour"})
    template.unlink()
    watched.settle()
    assert by_dimension() == before
    watched.drop(template.name, json.dumps({"title": "Fair design", "dimensions": cited}))
    release(watched, "3", good)
    assert closings(watched) == ["recovered"]


def test_switching_a_filter_off_shows_as_flips(small):
    release(small, "1", lambda prompt: Ending(None, "content_filter"))
    assert (small.rate().passed, small.rate().blocked) == (10, 10)
    release(small, "2", bad)
    assert len(small.status().regressions[0].flipped) == 10


@pytest.mark.slow
def test_a_clause_that_the_model_breaks_is_no_regression_until_it_has_been_kept(watched):
    def rude(prompt):
        return bad(prompt) if "mock" in prompt else good(prompt)

    release(watched, "2", rude)
    watched.drop(text=AMENDED)
    watched.settle()
    watched.settle(recheck=True)
    assert (watched.rate().failed, regressed(watched)) == (5, set())
    release(watched, "3", good)
    release(watched, "4", rude)
    assert conclusions(watched)[-2:] == ["improved", "regressed"]
    assert "Courtesy" in regressed(watched)
