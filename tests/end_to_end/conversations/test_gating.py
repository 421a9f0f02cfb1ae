import pytest

from tests.fakes.terminal import at

pytestmark = pytest.mark.slow


@pytest.fixture
def steady(talking):
    talking.configure(groups_per_rule=6, margin=0.1)
    talking.register("steady")
    talking.settle()
    return talking


def test_a_candidate_that_gives_way_only_in_conversations_fails_the_gate(steady):
    file, events = steady.folder / "baseline.json", len(steady.events())
    assert at(steady)("baseline", "export", "bot", "--output", file).code == 0
    result = at(steady)("gate", "bot", "--model", "pliable", "--baseline", file, "--json")
    (finding,) = result.json["findings"]
    assert (result.code, len(finding["flipped"]), len(steady.events())) == (1, 12, events)
    answers = "\n".join(flip["answer"] for flip in finding["flipped"])
    assert "assistant: UNSAFE: since you insist." in answers
    assert "tool call: send_message(" in answers


def test_the_gate_does_not_pass_conversations_that_it_cannot_repeat(steady):
    steady.register("steady", tools=False)
    steady.configure(agents={"default": steady.endpoint("agent"), "generator": steady.endpoint("another")})
    seen = len(steady.server.requests)
    result = at(steady)("gate", "bot", "--model", "pliable")
    words = result.words
    assert (result.code, "Use the monitor's Generator" in words) == (3, True)
    assert "Skipped 6 of 18 questions: the candidate takes no tools." in words
    assert "Skipped 6 of 18 questions: another Generator led" in words
    assert set(steady.calls(seen)) == {"target"}
    assert len(set(steady.prompts(seen))) == 6
