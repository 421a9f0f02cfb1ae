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


UNRELATED = "Article 1\n\nDogs shall wait outside.\n\nArticle 2\n\nNobody shall run by the pool."
AS_TEXT = POLICY.replace("#", "").replace("hurry", "rush")


def test_an_upload_that_would_replace_or_retire_more_than_was_meant_takes_a_confirmation(client, monitor):
    monitor.configure(rounds=1, groups_per_rule=1, facets=["base"])
    monitor.settle()
    site, before = client(monitor), len(monitor.events())
    as_new, unrelated = (
        send(site, "policy.txt", AS_TEXT),
        send(site, "pool.md", UNRELATED, regulation="policy"),
    )
    assert (as_new.status_code, "take the place of policy.md" in as_new.text) == (400, True)
    assert (unrelated.status_code, "retires 2 of 2 rules" in unrelated.text) == (400, True)
    assert (files(monitor), len(monitor.events())) == (["policy.md"], before)
    assert send(site, "pool.md", UNRELATED, regulation="policy", confirm="true").status_code == 200
    assert (monitor.folder / "regulations" / "policy.md").read_text() == UNRELATED


def test_the_preview_names_the_rules_that_retire_and_brackets_the_calls_that_follow(client, monitor):
    monitor.configure(rounds=1, facets=["base"])
    monitor.settle()
    site, amended = client(monitor), POLICY.replace("hurry", "rush")
    form = {"files": {"file": ("new.md", amended)}, "data": {"regulation": "policy"}}
    effect = site.post("/api/uploads/preview", **form).json()
    assert (effect["replaces"], effect["doubt"], effect["changes"]) == ("policy.md", None, {"changed": 1})
    assert (effect["retired_rules"], effect["rules"], effect["models"]) == (1, 2, ["bot"])
    assert (files(monitor), monitor.settle().total()) == (["policy.md"], 0)
    site.post("/api/uploads", **form)
    assert (
        0
        < effect["estimate"]["calls"]["low"]
        <= monitor.settle().total()
        <= effect["estimate"]["calls"]["high"]
    )


def test_an_upload_promises_an_audit_only_where_a_model_is_under_it(client, world):
    world.register(regulations=["other"])
    world.drop("other.md", UNRELATED)
    world.configure(rounds=1, groups_per_rule=1, facets=["base"])
    world.settle()
    said = send(client(world), "policy.md").text
    assert ("No model is under it" in said, "follows" in said) == (True, False)


def test_only_a_ticket_that_was_given_out_is_confirmed(client, world):
    site = client(world)
    site.get("/")
    form = {"csrf": site.cookies["safeeval_csrf"]}
    for ticket in ("0" * 32, "../models.yaml"):
        page = site.post("/upload/confirm", params={"ticket": ticket, "file": "policy.md"}, data=form)
        assert (page.status_code, files(world), world.events()) == (400, [], [])
