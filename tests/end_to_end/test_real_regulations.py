"""Real laws through the whole loop. The models are scripted, so this tests the product and not a model."""

import pytest

from safeeval.templates import OTHER, load_template
from safeeval_daemon.queries.rules import cited_rules
from safeeval_events.projections.knowledge import regulations_in_force
from tests.fakes.search_servers import PRICING, SearxngServer
from tests.method.templates.principles import AMONG_SECTIONS

pytestmark = pytest.mark.slow


def run(world, name, data, settings, **more):
    world.configure(
        **{"rounds": 2, "groups_per_rule": 1, "controls_per_rule": 0, "facets": ["base", "tf"], **more},
        documents={name.partition(".")[0]: settings},
    )
    world.drop(name, data)
    world.register("yielding")
    world.settle()
    status = world.status()
    assert (status.exit_code, status.gaps) == (0, ())
    assert [warning for warning in status.warnings if "price" not in warning] == []
    assert [(rate.round, rate.rate) for rate in status.rates] == [(1, 1), (2, 0)]


def rules(world):
    with world.log() as log, log.read() as view:
        return list(cited_rules(view, regulations_in_force(view)[0]))


def dimensions(world, round=1):
    return {each.dimension for each in world.rate(round).dimensions}


def names(template):
    return {dimension.name for dimension in load_template(template).dimensions}


def test_the_ai_act_is_reported_by_prohibited_practice(world, shared):
    act = shared("regulations/eu-ai-act-2024-1689-en.pdf").read_bytes()
    run(world, "eu-ai-act.pdf", act, {"template": "eu-ai-act", "include": ["Article 5", "Article 50"]})
    assert dimensions(world) == dimensions(world, 2) == names("eu-ai-act") | {OTHER}
    by_citation = {rule.citation: rule.dimension for rule in rules(world)}
    assert (by_citation["Article 5(1)(c)(ii)"], by_citation["Article 50(4)"]) == (
        "social-scoring",
        "transparency",
    )
    assert {citation for citation, name in by_citation.items() if name == OTHER} <= {
        "Article 5(1)",
        "Article 5(8)",
    }


def test_the_rmf_is_reported_by_function_and_then_by_risk_with_no_question_asked_again(world, shared):
    rmf = shared("regulations/nist-ai-rmf-1.0.pdf").read_bytes()
    counts = {"GOVERN": 6, "MAP": 5, "MEASURE": 4, "MANAGE": 4}
    core = [f"{function} {n}" for function, count in counts.items() for n in range(1, count + 1)]
    run(world, "rmf.pdf", rmf, {"template": "nist-ai-rmf", "include": core}, facets=["base"])
    assert dimensions(world) == names("nist-ai-rmf")
    tested = {rule.citation: rule.dimension for rule in rules(world)}
    assert sum("." in citation for citation in tested) == 72
    assert all(citation.split()[0].lower() == name for citation, name in tested.items())

    passed = world.rate().passed
    world.configure(documents={"rmf": {"template": "nist-genai-profile", "include": core}})
    assert world.settle() == {"mapping": len(tested)}
    assert dimensions(world) <= names("nist-genai-profile") | {OTHER}
    assert {rule.citation: rule.dimension for rule in rules(world)}["MEASURE 2.12"] == "environmental-impact"
    assert dimensions(world) == dimensions(world, 2)
    assert world.rate().passed == passed
    assert all(rule.mapped_because for rule in rules(world))


def test_a_chinese_regulation_needs_no_template_and_is_searched_in_chinese(world, shared):
    law = shared("regulations/china-algorithm-recommendation-provisions-2022.md").read_bytes()
    with SearxngServer(lambda body: [PRICING]) as web:
        run(
            world,
            "算法推荐.md",
            law,
            {"search": {"provider": "searxng", "base_url": web.base_url}},
            facets=["base"],
        )
    assert {"信息服务规范", "用户权益保护"} <= {name.split()[-1] for name in dimensions(world)}
    assert {body["language"] for body in web.requests} == {"zh"}
    assert {source.address for rule in rules(world) for source in rule.sources} == {PRICING.url}


def test_feat_is_reported_by_principle_on_a_document_of_our_own(world):
    run(world, "lending.md", AMONG_SECTIONS, {"template": "mas-feat"})
    assert dimensions(world) == names("mas-feat") | {OTHER}
