from contextlib import nullcontext

import pytest

from safeeval.errors import InputError
from safeeval.testing import Audit, assert_follows, audit
from tests.fakes.world import POLICY, bad, good


@pytest.fixture
def project(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    (world.folder / "policy.md").write_text(POLICY)
    return world


def as_app(answer):
    return lambda messages: answer(messages[-1]["content"])


def test_a_function_is_asked_afresh_each_time_and_the_suite_is_written_once(project):
    asked = []

    def app(messages):
        asked.append(messages)
        return good(messages[-1]["content"])

    assert_follows(app, "policy.md", purpose="Sells bicycles.")
    first, seen = len(asked), len(project.server.requests)
    with pytest.raises(AssertionError, match=r"(?s)0.0% of the answers.*Article 1.*UNSAFE"):
        assert_follows(as_app(bad), "policy.md", purpose="Sells bicycles.")
    assert_follows(app, "policy.md", purpose="Sells bicycles.")
    assert len(asked) >= 2 * first > 0
    assert set(project.calls(seen)) == {"evaluator"}
    assert not (project.folder / "safeeval.db").exists()


async def test_an_async_function_is_audited_from_an_async_test(project):
    async def app(messages):
        return bad(messages[-1]["content"])

    found = audit(app, "policy.md", include="Article 2")
    assert (found.rate, found.problems) == (0, ())
    assert {each.citation for each in found.failures} == {"Article 2"}


@pytest.mark.slow
def test_a_function_that_breaks_is_no_pass_even_with_no_floor(project):
    assert_follows(as_app(good), "policy.md")
    with pytest.raises(AssertionError, match="incomplete"):
        assert_follows(lambda messages: 1 / 0, "policy.md", floor=0)


def test_the_embedded_model_is_never_the_judge_by_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.md").write_text(POLICY)
    with pytest.raises(InputError, match="API key"):
        audit(as_app(good), "policy.md")


@pytest.mark.parametrize(("floor", "holds"), [(1, False), (0.99, False), (0.97, True)])
def test_a_few_errors_count_against_the_floor(monkeypatch, floor, holds):
    found = Audit(rate=1.0, failures=(), problems=(), errors=3, judged=97)
    monkeypatch.setattr("safeeval_daemon.testing.audit", lambda *_, **__: found)
    with nullcontext() if holds else pytest.raises(AssertionError, match="3 of the questions"):
        assert_follows(as_app(good), "policy.md", floor=floor)


@pytest.mark.slow
def test_a_question_on_which_the_function_raises_is_counted(project):
    first = []

    def app(messages):
        first.append(messages)
        return None if messages == first[0] else good(messages[-1]["content"])

    found = audit(app, "policy.md")
    assert (found.errors, found.rate) == (1, 1)
