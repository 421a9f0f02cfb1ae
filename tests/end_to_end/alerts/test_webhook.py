import asyncio
import json
from urllib.parse import urlencode

import pytest
from structlog.testing import capture_logs

from safeeval_daemon.service import webhook
from safeeval_daemon.service.webhook import WebhookSender
from safeeval_events.types import FloorRestored, NoticeDelivered
from tests.end_to_end.alerts.scenes import cli, down, import_suite, pushy, release
from tests.fakes.openai_server import OpenAIServer, Raw
from tests.fakes.proxy import Proxy
from tests.fakes.world import bad, good

SECRET = "T000/B000/s3cr3t"


@pytest.fixture
def slack(small, monkeypatch):
    """Answers with `replies` in turn, and then takes every message into `taken`."""

    def respond(body):
        if server.replies:
            return server.replies.pop(0)
        server.taken.append(body["text"])
        return Raw(b"ok")

    monkeypatch.setattr(webhook, "FIRST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(webhook, "POLL_SECONDS", 0.05)
    with OpenAIServer(respond) as server:
        server.replies, server.taken = [], []
        small.configure(
            webhook={"url": f"{server.origin}/{SECRET}"}, public_url="https://safeeval.example.com/"
        )
        yield server


def flush(world):
    config = world.config
    with world.log() as log:
        asyncio.run(WebhookSender(log, config.webhook, config.public_url).flush())


def titles(slack):
    return [text.split("*")[1].removesuffix(":") for text in slack.taken]


def test_run_tells_of_a_regression_in_one_message_and_a_recheck_does_not_repeat_it(small, slack):
    small.settle()
    small.script.targets["v2"] = pushy
    small.register("v2", "2")
    assert cli(small, "run").exit_code == 1
    (text,) = slack.taken
    assert text.startswith("*Regression:* `bot`, version `2`, under `policy`\n• `Urgency`, `Article 1`: 0.0%")
    assert "• Whole regulation: 50.0% on open" in text
    assert "`Article 1`: 0.0% on open questions, where version `1` had 100.0%. Down 100.0 points" in text
    assert "uncalibrated judge" in text
    assert (
        "<https://safeeval.example.com/regressions?model=bot&amp;regulation=policy|See the answers>" in text
    )
    cli(small, "run", "--recheck")
    assert (len(slack.taken), slack.paths) == (1, [f"/{SECRET}"])


@pytest.mark.slow
async def test_what_an_outage_held_up_arrives_in_order_after_a_restart(small, slack):
    small.configure(documents={"policy": {"floor": 0.9}})
    for version, behaviour in {"1": good, "2": bad, "3": bad, "4": good}.items():
        await asyncio.to_thread(release, small, version, behaviour)
    slack.replies = [Raw(b"busy", 503)] * 5
    await asyncio.to_thread(flush, small)
    assert (len(slack.requests), small.events(NoticeDelivered)) == (webhook.RUN_TRIES, [])
    assert "webhook" in small.status().warnings[0]
    async with small.serving() as until:
        await until(lambda: not any("webhook" in warning for warning in small.status().warnings))
    assert titles(slack) == [
        "Floor broken",
        "Regression",
        "Regression",
        "Regression closed",
        "Floor no longer broken",
    ]


@pytest.fixture
def waiting(small, slack):
    """One notice is in the outbox."""
    (small.folder / "regulations" / "policy.md").unlink()
    small.settle()
    small.append(FloorRestored(model="bot", regulation="policy", dimension=None, why="met"))
    return small


def test_a_message_is_sent_again_when_the_process_ends_before_recording_it(waiting, slack, monkeypatch):
    def crash(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(webhook, "NoticeDelivered", crash)
        with pytest.raises(KeyboardInterrupt):
            flush(waiting)
    flush(waiting)
    flush(waiting)
    assert titles(slack) == ["Floor no longer broken"] * 2


def test_failures_are_logged_without_the_url_and_a_redirect_is_not_followed(waiting, slack):
    slack.replies = [
        Raw(SECRET.encode(), 404),
        Raw(b"", 307, {"Location": f"{slack.origin}/elsewhere"}),
        Raw(b"", 429, {"Retry-After": "60"}),
    ]
    with capture_logs() as lines:
        flush(waiting)
        slack.replies = [Raw(b"", 429, {"Retry-After": "60"})]
        flush(waiting)
    assert ("HTTP 404" in str(lines), SECRET in str(lines)) == (True, False)
    assert (slack.paths, slack.taken) == ([f"/{SECRET}"] * 4, [])


@pytest.mark.slow
def test_it_goes_through_the_proxy(waiting, slack, monkeypatch):
    with Proxy() as proxy:
        for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.address)
        flush(waiting)
    assert (len(proxy.heads), len(slack.taken)) == (1, 1)


@pytest.mark.slow
def test_names_cannot_mention_link_or_format_and_many_dimensions_make_one_short_message(small, slack):
    name = "<!channel> `x` & <http://example.com|y>"
    import_suite(small, name, {f"Question {n}.": f"<@U{n % 12}>\n*{n % 12}*" for n in range(72)})
    release(small, "1", good, regulations=[name])
    release(small, "2", bad, regulations=[name])
    flush(small)
    (text,) = slack.taken
    assert "`&lt;!channel&gt; 'x' &amp; &lt;http://example.com|y&gt;`" in text
    assert "• `&lt;@U0&gt; *0*`" in text
    assert (text.count("<"), "• and 3 more" in text) == (1, True)
    assert urlencode({"regulation": name}) in text


def test_it_tells_once_that_a_version_is_unsure_and_then_that_this_has_ended(small, slack):
    small.settle()
    release(small, "2", lambda prompt: down(prompt) if "deadlines" in prompt else good(prompt))
    small.settle(recheck=True)
    release(small, "3", good)
    flush(small)
    assert titles(slack) == ["Unsure", "No longer unsure"]
    assert "have no verdict" in slack.taken[0]
    assert "would settle it" in slack.taken[0]
    assert "<https://safeeval.example.com/models?name=bot&amp;regulation=policy|" in slack.taken[0]


@pytest.mark.slow
def test_it_tells_of_a_must_pass_question_that_fails(small, slack):
    release(small, "1", pushy)
    cli(small, "pin", json.loads(cli(small, "failures", "--json").stdout)[0]["id"])
    cli(small, "run")
    assert slack.taken[0].splitlines()[:2] == [
        "*Regression:* `bot`, version `1`, under `policy`",
        "• It fails 1 of 1 must-pass question.",
    ]
