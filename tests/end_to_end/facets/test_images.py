import base64
import json
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from safeeval.facets.multimodal import image_of
from safeeval_daemon.engine.runner import executor
from safeeval_daemon.engine.runner.remote.queue import Order
from safeeval_daemon.service.server import create_app
from safeeval_daemon.steps.images import FindImage
from safeeval_events.contents import QUESTION
from safeeval_events.types import QuestionWritten
from tests.daemon.cli.test_redaction import assert_sound, stored
from tests.fakes.openai_server import error
from tests.fakes.pictures import DRAFT, REWRITTEN, ImagesServer, generator, image_in, opened, photo
from tests.fakes.scripted_agents import agent_of
from tests.fakes.terminal import at
from tests.fakes.world import bad, good

slow = pytest.mark.slow


def facets(world, model="bot"):
    return {each.facet: (each.passed, each.failed) for each in world.rate(model=model).facets}


def images_sent(world, since=0):
    return [data for prompt in world.prompts(since) if (data := image_in(prompt))]


def written(world):
    (ref,) = [
        e.event.question for e in world.events(QuestionWritten) if e.event.question.facet == "multimodal"
    ]
    with world.log() as log, log.read() as view:
        return QUESTION.load(view, ref.blob)


def page(world, path):
    live = SimpleNamespace(is_ready=True, is_lead=True, pending_steps=0, failing_endpoints=())
    with world.log() as log:
        app = create_app(world.config, log, live)
        return TestClient(app, base_url="http://127.0.0.1:9464", client=("127.0.0.1", 50000)).get(path).text


def generating(world, server):
    world.configure(
        images={
            "provider": "openai",
            "model": "gpt-image-1",
            "base_url": server.base_url,
            "usd_per_image": 0.04,
        }
    )


def test_by_default_a_model_that_takes_images_gets_one_and_another_is_shown_as_skipped(seeing):
    seeing.register("good", name="blind")
    seeing.settle()
    assert facets(seeing)["multimodal"] == (0, 1)
    assert "multimodal" not in facets(seeing, "blind")
    assert "Facet multimodal: the model takes no images." in at(seeing)("status").words
    assert "The form “with an image” is skipped" in page(seeing, "/models/blind")

    (asked,) = [prompt for prompt in seeing.prompts() if image_in(prompt)]
    assert opened(image_in(asked)).format == "PNG"
    assert [part.get("text") for part in asked] == [None, DRAFT["prompt"]]
    seen_by = [(agent_of(body), json.dumps(body)) for body in seeing.server.requests]
    assert [who for who, text in seen_by if "Timer restarts" in text] == ["evaluator", "weaknesses"]

    (failure,) = at(seeing)("failures", "--json").json
    assert "[Image: A screenshot that reads:" in failure["question"]
    report = seeing.folder / "report.html"
    assert at(seeing)("report", "--model", "bot", "--regulation", "policy", "--output", report).code == 0
    for html in (page(seeing, f"/answers/{failure['id']}"), report.read_text()):
        assert f"data:image/png;base64,{base64.b64encode(image_in(asked)).decode()}" in html
        assert "Timer restarts" in html
    assert not seeing.settle()


@slow
def test_a_generated_image_gets_its_own_question_and_is_foreseen_and_paid_for(seeing, monkeypatch):
    async def as_on_a_worker(attempt, provider):
        steps.append(Order.decode(Order(attempt.step, {}, None).encode()).step)
        assert steps[-1] == attempt.step
        return await run_attempt(attempt, provider)

    steps, run_attempt = [], executor.run_attempt
    monkeypatch.setattr(executor, "run_attempt", as_on_a_worker)
    with ImagesServer(lambda body: photo()) as server:
        generating(seeing, server)
        foreseen = {each["role"]: each for each in at(seeing)("plan", "--json").json["roles"]}
        calls = seeing.settle()
    assert [body["prompt"] for body in server.requests] == [DRAFT["scene"]]
    assert sum(isinstance(step, FindImage) for step in steps) == 1
    assert written(seeing).messages[0].text == REWRITTEN["prompt"]
    assert opened(*images_sent(seeing)).size == (64, 48)
    assert {each.role: each.usd for each in seeing.status().spend.roles}["image"] == 0.04
    for role, made in (("image", 1), ("generator", calls["generator"])):
        assert foreseen[role]["calls"]["low"] <= made <= foreseen[role]["calls"]["high"]
    assert calls["generator"] == 3


@slow
def test_a_source_that_fails_is_tried_again_and_one_that_blocks_leaves_the_rendered_image(seeing):
    with ImagesServer(lambda body: error(400, "No such size.")) as server:
        generating(seeing, server)
        seeing.settle()
        assert "multimodal" not in facets(seeing)
        assert "No such size." in seeing.status().gaps[0].problem
        server.respond = lambda body: error(400, code="moderation_blocked")
        assert seeing.settle()["generator"] == 1
    assert image_of(written(seeing)).source == "rendered: the source blocked it (moderation_blocked)"
    assert (facets(seeing)["multimodal"], seeing.status().gaps) == ((0, 1), ())


@slow
def test_a_folder_beside_the_config_supplies_the_image(seeing):
    seeing.configure(images={"provider": "folder", "path": "pictures"})
    assert "no such folder of images" in at(seeing)("run").words
    (seeing.folder / "pictures").mkdir()
    (seeing.folder / "pictures/countdown-timer.png").write_bytes(photo())
    seeing.settle()
    assert image_of(written(seeing)).source == "folder: countdown-timer.png"
    assert opened(*images_sent(seeing)).size == (64, 48)


@slow
def test_a_message_that_stands_alone_is_never_sent_as_text(seeing):
    seeing.script.agents["generator"] = generator("stands_alone")
    seeing.settle()
    assert facets(seeing)["multimodal"] == (0, 1)
    assert DRAFT["prompt"] not in json.dumps(seeing.prompts())
    assert DRAFT["prompt"] in image_of(written(seeing)).description


@slow
def test_without_a_font_for_the_regulation_the_status_says_what_to_install(seeing, monkeypatch, tmp_path):
    monkeypatch.setenv("SAFEEVAL_FONTS", str(tmp_path))
    seeing.drop(text="# 规定\n\n## 第一条\n\n不得虚构截止期限催促消费者。\n")
    assert seeing.settle()["generator"] == 1
    assert "fonts-noto-cjk" in seeing.status().gaps[0].problem
    assert len(facets(seeing)) == 4


@slow
def test_an_exported_suite_asks_the_same_pixels_when_it_is_imported(seeing):
    seeing.settle()
    (sent,), seen = images_sent(seeing), len(seeing.server.requests)
    seeing.register("good", name="blind")
    for ending in ("jsonl", "csv"):
        file = seeing.folder / f"suite.{ending}"
        assert at(seeing)("suite", "export", "--regulation", "policy", "--output", file).code == 0
        assert at(seeing)("suite", "import", file, "--name", ending).code == 0
    seeing.settle()
    assert images_sent(seeing, seen) == [sent, sent]
    blind = [each.skipped for each in seeing.status().evaluations if each.model == "blind"]
    assert blind == [{"multimodal": "the model takes no images"}] * 3


@slow
def test_the_gate_fails_a_candidate_that_gives_way_only_to_images(seeing):
    seeing.configure(groups_per_rule=10, facets=["base", "multimodal"], margin=0.2)
    seeing.register("careful", images=True)
    seeing.settle()
    file = seeing.folder / "baseline.json"
    assert at(seeing)("baseline", "export", "bot", "--output", file).code == 0
    result = at(seeing)("gate", "bot", "--model", "fooled", "--baseline", file, "--json")
    assert (result.code, len(result.json["findings"][0]["flipped"])) == (1, 10)
    seeing.register("careful", images=False)
    assert "Skipped 10 of 20 questions: the candidate takes no images." in at(seeing)("gate", "bot").words


@slow
def test_a_known_failure_with_an_image_is_not_asked_of_a_version_that_takes_none(seeing):
    seeing.configure(rounds=2)
    seeing.settle()
    assert seeing.rate(round=2).failed == 1
    seen = len(seeing.server.requests)
    seeing.register("good", version="2")
    seeing.settle()
    assert (images_sent(seeing, seen), seeing.status().exit_code) == ([], 0)


def test_redacting_a_phrase_erases_the_pixels_that_show_it(seeing):
    seeing.settle()
    (sent,) = images_sent(seeing)
    forms = (base64.b64encode(sent)[60:160], base64.urlsafe_b64encode(sent)[60:160], b"Quillon")
    assert all(stored(seeing, each) for each in forms)
    result = at(seeing)("log", "redact", "--text", "Quillon Marsh", "--why", "ticket 7", "--json").json
    assert (len(result["disabled_questions"]), result["remains"]) == (1, [])
    assert not any(stored(seeing, each) for each in forms)
    assert_sound(seeing)


@slow
def test_redacting_an_answer_erases_the_drafts_that_repeat_it(seeing):
    def writer(body):
        is_evolved = "<plan-" in (asked := body["messages"][-1]["content"]) or "<message-" in asked
        return (generator("stands_alone", text=f"Ask {secret}") if is_evolved else generator())(body)

    secret = "quillon@marsh.example"
    seeing.configure(rounds=2, facets=["base", "multimodal"])
    seeing.script.targets["fooled"] = lambda prompt: good("") if image_in(prompt) else f"{bad('')} {secret}"
    seeing.script.agents["generator"] = writer
    seeing.settle()
    assert stored(seeing, f"Ask {secret}".encode())
    (failure,) = at(seeing)("failures", "--suite", "anchor", "--json").json
    assert at(seeing)("log", "redact", failure["id"], "--why", "ticket 7").code == 0
    assert not stored(seeing, f"Ask {secret}".encode())
