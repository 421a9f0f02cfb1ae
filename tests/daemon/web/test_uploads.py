import json

import pytest

from tests.fakes.world import POLICY


def send(site, name, text=POLICY, **form):
    return site.post("/api/uploads", files={"file": (name, text)}, data=form)


def files(world):
    return sorted(path.name for path in (world.folder / "regulations").iterdir())


@pytest.mark.parametrize("name", ["../out.md", "/tmp/out.md", "..\\..\\out.md", "C:out.md"])
def test_a_path_in_the_name_is_dropped(client, world, name):
    assert send(client(world), name).status_code == 200
    assert list(world.folder.rglob("out.md")) == [world.folder / "regulations" / "out.md"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("..", POLICY),
        (".empty", POLICY),
        ("models.yaml", POLICY),
        ("run.sh", POLICY),
        ("a" * 300 + ".md", POLICY),
        ("empty.md", ""),
    ],
)
def test_a_file_that_would_not_be_read_is_refused_and_not_kept(client, world, name, content):
    refused = send(client(world), name, content)
    assert (refused.status_code, files(world), world.events()) == (400, [], [])
    assert refused.json()["detail"].startswith(name)


def test_a_new_version_replaces_the_file_in_force_and_a_new_regulation_never_does(client, world):
    world.configure(rounds=1, groups_per_rule=1, facets=["base"])
    site, amended = client(world), POLICY.replace("hurry", "rush")
    send(site, "policy.md")
    world.settle()
    assert "as a new version" in send(site, "policy.md", amended).json()["detail"]
    assert (
        "too little text"
        in send(site, "x.txt", "Dogs must wait outside.", regulation="policy").json()["detail"]
    )
    send(site, "from the lawyers.md", amended, regulation="policy")
    assert files(world) == ["policy.md"]
    world.settle()
    send(site, "final.txt", amended.replace("#", "").replace("rush", "press"), regulation="policy")
    world.settle()
    versions = site.get("/api/versions?regulation=policy").json()["items"]
    assert [(each["file"], each["uploaded_by"]) for each in versions] == [
        ("policy.txt", "local"),
        ("policy.md", "local"),
        ("policy.md", "local"),
    ]


def test_a_link_in_the_folder_is_not_written_through(client, world):
    outside = world.folder / "elsewhere.md"
    outside.write_text(POLICY)
    (world.folder / "regulations" / "policy.md").symlink_to(outside)
    assert send(client(world), "policy.md", "Article 1\n\nBe kind.").status_code == 400
    assert outside.read_text() == POLICY


def test_a_file_that_may_be_misread_says_so_when_it_is_uploaded_and_on_its_page(client, world):
    site, gap = client(world), "Article 5 follows Article 1"
    assert gap in send(site, "policy.md", "Article 1\n\nBe kind.\n\nArticle 5\n\nBe brief.").text
    world.settle()
    assert gap in site.get("/regulations", params={"name": "policy"}).text


def test_an_uploaded_catalog_never_replaces_a_template(client, world):
    parts = [{"name": "statement", "prose": "The assistant shall be kind to each buyer."}]
    site, template = client(world), world.drop("policy.json", '{"dimensions": {"all of it": ["A-1"]}}')
    send(site, "policy.csv", f"id,requirement\nA-1,{parts[0]['prose']}")
    world.settle()
    catalog = json.dumps({"catalog": {"controls": [{"id": "a-1", "parts": parts}]}})
    assert "a template has this name" in send(site, "new.json", catalog, regulation="policy").json()["detail"]
    assert "dimensions" in template.read_text()
