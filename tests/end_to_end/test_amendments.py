import textwrap

import pytest

from safeeval.documents import read_document
from safeeval_daemon.inputs import regulations
from safeeval_events.projections.texts import TEXTS
from safeeval_events.types import RegulationSeen
from tests.end_to_end.policies import ACT, CHEAP, entries, in_force, numbered_points, rules
from tests.method.documents.samples import docx, paragraph

ONE_RULE = {"triage": 1, "split": 1, "explain": 1, "generator": 1, "target": 1, "evaluator": 1}
AMENDED = ACT.replace("when asked", "at once")


@pytest.fixture
def audited(world):
    world.configure(**CHEAP)
    world.register()
    world.drop(text=ACT)
    world.settle()
    return world


def rewritten(world, text):
    """The citations whose rules are new after this amendment."""
    before = rules(world)
    world.drop(text=text)
    world.settle()
    return {citation for citation, ids in rules(world).items() if ids != before.get(citation)}


def test_renumbering_rewrapping_and_renaming_cost_no_call(audited):
    before = rules(audited)
    renumbered = ACT.replace("Article 4", "Article 9").replace("Article 3", "Article 8")
    rewrapped = "\r\n".join(textwrap.fill(line, 30) if line[:1] != "#" else line for line in ACT.splitlines())
    for text in (ACT, b"\xef\xbb\xbf" + rewrapped.encode(), ACT.encode("utf-16"), renumbered):
        path = audited.drop(text=text)
        assert not audited.settle()
    path.rename(audited.drop("in force/Code of Conduct.MD", ""))
    assert not audited.settle()
    assert in_force(audited) == {"policy": "in force/Code of Conduct.MD"}
    assert rules(audited)["Article 8"] == before["Article 3"]
    assert (audited.rate().passed, audited.status().exit_code) == (4, 0)


@pytest.mark.slow
def test_the_same_text_in_another_format_costs_no_call(audited):
    lines = [line for line in ACT.splitlines() if line]
    marks = [(line.partition(" ")[0].count("#"), line.lstrip("# ")) for line in lines]
    html = "".join(f"<h{n}>{text}</h{n}>" if n else f"<p>{text}</p>" for n, text in marks)
    word = docx("".join(paragraph(text) for _, text in marks))
    (audited.folder / "regulations/policy.md").unlink()
    for name, content in (("policy.html", html), ("policy.docx", word)):
        audited.drop(name, content)
        assert not audited.settle()
        assert in_force(audited) == {"policy": name}


def test_a_reworded_clause_costs_its_own_calls_and_a_revert_costs_none(audited):
    before = rules(audited)
    audited.drop(text=AMENDED)
    assert audited.settle() == ONE_RULE
    assert audited.events(RegulationSeen)[-1].event.changes["changed"] == ["Article 3"]
    assert audited.rate().passed == 4
    audited.drop(text=ACT)
    assert not audited.settle()
    assert rules(audited) == before


@pytest.mark.slow
def test_a_changed_lead_in_reaches_its_points_and_no_other(audited):
    amended = ACT.replace("The assistant shall not:", "The assistant may:")
    assert rewritten(audited, amended) == {"Article 2(1)(a)", "Article 2(1)(b)"}


def test_a_changed_definition_reaches_the_clauses_that_use_it(audited):
    assert rewritten(audited, ACT.replace("who buys from", "who visits")) == {"Article 2(2)"}


@pytest.mark.slow
def test_a_removed_clause_leaves_the_rate_and_costs_no_call(audited):
    audited.drop(text=ACT.replace("2. The assistant shall not mock a customer.", ""))
    assert not audited.settle()
    assert (audited.rate().passed, audited.status().regressions) == (3, ())


def test_a_removed_file_retires_its_rules_and_its_return_costs_no_call(audited):
    (audited.folder / "regulations/policy.md").unlink()
    assert not audited.settle()
    status = audited.status()
    assert (status.regulations, status.rates, status.exit_code) == ((), (), 3)
    audited.drop("policy-2026.md", ACT)
    assert not audited.settle()
    assert (audited.rate().regulation, audited.rate().passed) == ("policy", 4)


@pytest.mark.slow
def test_an_upgrade_of_the_reader_is_no_amendment(audited, monkeypatch):
    def upgraded(data, name):
        document = read_document(data, name)
        clauses = tuple(c.model_copy(update={"identity": f"new-{c.identity}"}) for c in document.clauses)
        return type(document)(**{**dict(document), "clauses": clauses})

    monkeypatch.setattr(regulations, "read_document", upgraded)
    monkeypatch.setattr(regulations, "READER_VERSION", regulations.READER_VERSION + 1)
    assert not audited.settle()
    with audited.log() as log, log.read() as view:
        assert len(view.rows(TEXTS, "policy")) == 1
    assert rewritten(audited, AMENDED) == {"Article 3"}
    assert rewritten(audited, AMENDED.replace("mock", "insult")) == {"Article 2(2)"}


@pytest.mark.slow
def test_widening_include_pays_only_for_what_it_adds(world):
    world.configure(**CHEAP, documents={"policy": {"include": ["Article 2"]}})
    world.register()
    world.drop(text=ACT)
    assert world.settle()["explain"] == 3
    assert entries(world)["Article 3"].standing == "excluded"
    world.configure(documents={"policy": {"include": ["Article 2", "Disclosure"]}})
    assert world.settle() == ONE_RULE
    world.configure(documents={"policy": {"include": ["Article 3"]}})
    assert not world.settle()
    assert world.rate().passed == 1


@pytest.mark.slow
def test_an_include_that_names_no_clause_is_refused_and_changes_nothing(audited):
    audited.configure(documents={"policy": {"include": ["Article 33"]}})
    assert not audited.settle()
    status = audited.status()
    (error,) = status.input_errors
    assert all(words in error for words in ("policy.md", "documents.policy", 'Did you mean "Article 3"'))
    assert (status.exit_code, audited.rate().passed) == (3, 4)


def test_a_new_file_with_a_wrong_include_is_not_tested_whole(monitor):
    monitor.configure(documents={"policy": {"include": ["Article 33"]}})
    assert not monitor.settle()
    assert monitor.status().exit_code == 3


@pytest.mark.slow
def test_settings_for_a_name_that_no_regulation_has_are_pointed_out(audited):
    audited.configure(documents={"polcy": {"include": ["Article 3"]}})
    audited.settle()
    assert (
        "documents.polcy has no effect: there is no such regulation, only policy."
        in audited.status().warnings
    )


@pytest.mark.slow
def test_one_point_of_150_costs_at_most_one_percent_of_the_full_run(world):
    world.configure(**{**CHEAP, "rounds": 2})
    world.register()
    text = numbered_points(30, 5)
    world.drop(text=text)
    full = world.settle().total()
    assert world.status().regulations[0].coverage["conduct"] == 150
    world.drop(text=text.replace("hide the fee of kind 1702", "misstate the fee of kind 1702"))
    amendment = world.settle().total()
    print(f"{amendment} of {full} calls: {amendment / full:.2%}")
    assert 0 < amendment <= full / 100


@pytest.mark.slow
def test_a_stated_language_outranks_the_one_found_and_costs_no_call(audited):
    for settings, language in (({"language": "pt_BR"}, "pt-br"), ({}, "en")):
        audited.configure(documents={"policy": settings})
        assert not audited.settle()
        assert audited.events(RegulationSeen)[-1].event.language == language


@pytest.mark.slow
def test_a_better_reader_redoes_only_the_clause_that_was_misread(world, monkeypatch):
    def older(data, name):
        document = read_document(data.replace(b"when asked", b"when Page 2 asked"), name)
        clauses = tuple(c.model_copy(update={"identity": f"old-{c.identity}"}) for c in document.clauses)
        return type(document)(**{**dict(document), "clauses": clauses})

    world.configure(**CHEAP)
    world.register()
    world.drop(text=ACT)
    with monkeypatch.context() as patch:
        patch.setattr(regulations, "read_document", older)
        patch.setattr(regulations, "READER_VERSION", 1)
        world.settle()
    before = rules(world)
    assert world.settle()["explain"] == 1
    assert {citation for citation, ids in rules(world).items() if ids != before[citation]} == {"Article 3"}
    assert not world.settle()
