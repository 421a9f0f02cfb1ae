import pkgutil
import re

from safeeval.providers import Endpoint, open_provider
from tests.fakes.manual import FENCED, ROOT, example, page
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.scripted_agents import agent_of, respond_as_agent

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def prose(path):
    return FENCED.sub("", path.read_text(encoding="utf-8"))


def leads_somewhere(start, link):
    name, _, anchor = link.partition("#")
    target = start.parent / name if name else start
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.+)$", prose(target), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_to_a_file_and_a_heading():
    links = [(path, link) for path in PAGES for link in re.findall(r"\]\((?!https?:)(.+?)\)", prose(path))]
    assert links
    assert [(path.name, link) for path, link in links if not leads_somewhere(path, link)] == []


def test_every_page_that_the_code_and_the_deployment_files_name_exists():
    folders = ("safeeval", "events", "daemon", "benchmarks", "deploy", "examples")
    files = [path for name in folders for path in (ROOT / name).rglob("*") if path.suffix in {".py", ".yaml"}]
    texts = "\n".join(path.read_text(encoding="utf-8") for path in files)
    links = set(re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", texts))
    assert links
    assert [link for link in links if not leads_somewhere(ROOT / "README.md", link)] == []


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [path.name for path in ROOT.glob("docs/*.md") if f"](docs/{path.name})" not in readme] == []


def test_the_architecture_names_every_layer_and_only_paths_that_exist():
    text, daemon = page("architecture.md"), ROOT / "daemon/safeeval_daemon"
    layers = [path.parent.name for path in daemon.glob("*/__init__.py")]
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", text)
    assert layers
    assert paths
    assert [layer for layer in layers if f"`{layer}`" not in text] == []
    assert [path for path in paths if not (ROOT / path).exists() and not (daemon / path).exists()] == []


def test_the_finding_in_the_readme_is_in_the_recorded_demo(world):
    [shown] = [
        code for kind, code in FENCED.findall((ROOT / "README.md").read_text("utf-8")) if kind == "text"
    ]
    recording = ROOT / "daemon/safeeval_daemon/demo/recording.jsonl.gz"
    assert world.command("log", "import", recording).returncode == 0
    findings = re.split(r"\n(?=Answer \d+:)", world.command("failures").stdout)
    lines = [" ".join(line.removesuffix("…").split()) for line in shown.splitlines()]
    assert any(all(line in " ".join(finding.split()) for line in lines) for finding in findings)


def test_every_name_of_the_python_api_can_be_imported():
    rows = re.findall(r"^\| `(safeeval[\w.]*)` \|(.+?)\|", page("python.md"), re.MULTILINE)
    names = [f"{module}.{name}" for module, cell in rows for name in re.findall(r"`([\w.]+)`", cell)]
    assert len(names) > 30
    assert all(pkgutil.resolve_name(name) is not None for name in names)


async def test_the_audit_in_the_python_api_finds_a_violation():
    exec(example("python.md", "python", "Audit a clause"), names := {})
    with OpenAIServer(lambda body: respond_as_agent(body) if agent_of(body) else "UNSAFE") as server:
        model = open_provider(Endpoint(provider="openai", model="both", base_url=server.base_url))
        found = [verdict.verdict async for verdict in names["audit"](model, model)]
        await model.close()
    assert found == ["violation"]


def test_the_suite_sizes_in_the_python_api_are_those_that_it_computes():
    code = example("python.md", "python", "Size a suite")
    exec(code, names := {})
    stated = dict(re.findall(r"^(.+)  # ([\d.]+)$", code, re.MULTILINE))
    assert len(stated) == 2
    assert {call: str(round(eval(call, names), 2)) for call in stated} == stated
