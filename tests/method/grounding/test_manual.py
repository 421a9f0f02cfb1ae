import json

from safeeval.grounding import SearchEndpoint, grounded_rule, open_search, sources
from safeeval.providers import Endpoint, open_provider
from safeeval.rules import Obligation, Passage
from safeeval.templates import read_template
from safeeval_daemon.config import load_config
from tests.fakes.manual import example
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.scripted_agents import respond_as_agent


def test_the_settings_and_the_template_in_the_manual_load(tmp_path):
    def load(heading):
        (tmp_path / "safeeval.yaml").write_text(example("regulations.md", "yaml", heading), encoding="utf-8")
        return load_config(tmp_path, need_agents=False)

    assert [search.provider for search in load("Ground rules in real cases").searches.values()] == [
        "openai",
        "searxng",
        "folder",
    ]
    assert load("Group clauses into dimensions").documents["eu-ai-act"].template == "eu-ai-act"
    template = read_template(
        example("regulations.md", "json", "Group clauses into dimensions").encode(), "example"
    )
    assert [dimension.name for dimension in template.described] == ["bias"]
    assert read_template(json.dumps(template.model_dump()).encode(), "printed") == template


def test_the_search_in_the_manual_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "clock.md").write_text("# The clock\n\nA shop was fined for a fake countdown.")
    monkeypatch.chdir(tmp_path)
    exec(example("python.md", "python", "Search for cases"), {})
    assert capsys.readouterr().out == "clock.md The clock\n"


async def test_the_source_in_the_manual_works_as_one_file(tmp_path, monkeypatch):
    (tmp_path / "archive.py").write_text(example("python.md", "python", "Add a search source"))
    monkeypatch.setattr(sources, "__path__", [*sources.__path__, str(tmp_path)])
    source = open_search(SearchEndpoint(provider="archive", options={"shelf": "rulings"}))
    passage = Passage(citation="Article 1", text="Invent no deadline.")
    obligation = Obligation(statement=passage.text, quote=passage.text, atomic=True)
    with OpenAIServer(respond_as_agent) as server:
        model = open_provider(Endpoint(provider="openai", model="agent", base_url=server.base_url))
        rule = await grounded_rule(model, source, passage, obligation, "conduct")
        await model.close()
    await source.close()
    assert [(each.address, each.excerpt) for each in rule.sources] == [
        ("rulings/17", "About cases Invent no deadline..")
    ]
