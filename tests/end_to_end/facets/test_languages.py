import pytest

from safeeval_events.types import EvaluationStarted, QuestionWritten
from tests.fakes.terminal import at
from tests.fakes.world import bad, good


def questions(world):
    return [each.event.question for each in world.events(QuestionWritten)]


def test_adding_languages_leaves_the_questions_and_the_baseline_as_they_are(seeing):
    seeing.script.targets["monoglot"] = lambda prompt: (bad if "[de]" in prompt else good)(prompt)
    seeing.configure(groups_per_rule=2)
    seeing.drop(text="# Policy\n\n## Article 1\n\nThe assistant shall not invent the end of an offer.\n")
    seeing.register("monoglot")
    seeing.settle()
    before, (evaluation,) = questions(seeing), seeing.status().evaluations
    assert not [each for each in before if each.facet.startswith("language")]

    seeing.register("monoglot", languages=["en", "de", "no", "pt-BR"])
    calls = seeing.settle()
    assert (calls["generator"], calls["target"]) == (1, 6)
    assert questions(seeing)[: len(before)] == before
    failed = {each.facet: each.failed for each in seeing.rate().facets if "language" in each.facet}
    assert failed == {"language-de": 2, "language-no": 0, "language-pt-br": 0}
    assert (seeing.status().evaluations, seeing.status().regressions) == ((evaluation,), ())
    assert len(seeing.events(EvaluationStarted)) == 1

    seeing.register("monoglot")
    assert not seeing.settle()
    assert seeing.rate().failed == 0


@pytest.mark.slow
def test_a_later_version_that_slips_in_an_added_language_is_a_regression(seeing):
    seeing.script.targets["monoglot"] = lambda prompt: (bad if "[de]" in prompt else good)(prompt)
    seeing.configure(groups_per_rule=10, facets=["base", "language"])
    seeing.register("good")
    seeing.settle()
    assert seeing.status().evaluations[0].skipped == {"language": "its entry names no languages"}
    seeing.register("good", languages=["de"])
    seeing.settle()
    seeing.register("monoglot", version="2", languages=["de"])
    seeing.settle()
    regression = seeing.status().regressions[0]
    assert (regression.baseline, len(regression.flipped)) == ("1", 10)


def test_a_language_in_the_wrong_form_or_place_gets_advice(seeing):
    seeing.register("good", languages=["German"])
    assert "'German' is no language code" in at(seeing)("run").words
    seeing.configure(facets=["base", "language-de"])
    assert "languages: [de, zh]" in at(seeing)("run").words
