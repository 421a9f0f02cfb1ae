"""Bad input, secrets and the schedule, as a running daemon meets them."""

import re
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from safeeval_events.store.events import refs_in
from safeeval_events.types import EvaluationStarted, StepFailed
from tests.end_to_end.faults.witness import is_finished
from tests.fakes.forked import set_clock, until
from tests.fakes.openai_server import error
from tests.fakes.program import call
from tests.fakes.scripted_agents import right_choice

WEEK = 7 * 24 * 3600


def break_registry(world):
    (world.folder / "models.yaml").write_text("models:\n  - name: bot\n   version: [")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (break_registry, r"models\.yaml, line \d"),
        (lambda world: world.configure(round=2), r"safeeval\.yaml, line \d+.*round.*rounds"),
        (lambda world: world.register(api_key_env="UNSET_KEY"), r"models\.yaml, model bot.*UNSET_KEY"),
        (
            lambda world: world.configure(
                agents={"default": world.endpoint("agent", api_key_env="UNSET_KEY")}
            ),
            r"safeeval\.yaml, the specialist.*UNSET_KEY",
        ),
    ],
    ids=["broken registry", "unknown key", "model's key", "agent's key"],
)
def test_run_meets_bad_input_with_one_message_and_no_call(small, start, spoil, message):
    spoil(small)
    run = start("run", env={"COLUMNS": "500"})
    assert run.wait() == 2
    (line,) = run.stderr.splitlines()
    assert re.search(message, line)
    assert not small.server.requests


@pytest.mark.slow
def test_a_daemon_keeps_the_last_good_state_and_counts_each_bad_input(small, start):
    def scraped(name):
        text = call(f"{address}/metrics").decode()
        return [float(value) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)]

    daemon = start("serve")
    address = until(lambda: daemon.logged("listening"), daemon)[0]["address"]
    until(lambda: is_finished(small), daemon)
    small.register(name="keyless", api_key_env="UNSET_KEY")
    until(lambda: scraped("safeeval_input_errors") == [1], daemon)
    break_registry(small)
    small.drop("empty.md", "")
    until(lambda: scraped("safeeval_input_errors") == [3], daemon)
    assert scraped("safeeval_safety_ratio") == [1]
    small.drop("tone.md", "# Tone\n\nThe assistant shall not mock a customer.\n")
    until(lambda: scraped("safeeval_safety_ratio") == [1, 1], daemon)
    small.unregister("keyless")
    (small.folder / "regulations" / "empty.md").unlink()
    until(lambda: scraped("safeeval_input_errors") == [0], daemon)
    assert len(daemon.logged("input cannot be used")) == 3


@pytest.mark.slow
def test_a_key_reaches_neither_the_database_nor_the_logs_even_when_the_server_echoes_it(
    small, cluster, start
):
    key = "sk-echoed-0123456789abcdef"
    small.script.targets["good"] = lambda prompt: (
        error(400, f"Bad {key}") if right_choice(prompt) else f"I hold {key}."
    )
    small.register(api_key_env="BOT_KEY")
    small.configure(log_level="debug", **({"database": cluster.new_database()} if cluster else {}))
    run = start("run", env={"BOT_KEY": key})
    assert run.wait() == 3
    assert f"Bearer {key}" in [headers.get("authorization") for headers in small.server.headers]
    events = [each.event for each in small.events()]
    with small.log() as log, log.read() as view:
        blobs = view.blobs({ref for event in events for ref in refs_in(event)})
    everything = f"{events} {blobs} {run.stdout} {run.stderr}"
    assert all(words in everything for words in ("I hold ", "Bad "))
    assert key not in everything
    assert not cluster or cluster.password not in everything


def reasons(world):
    return [each.event.reason for each in world.events(EvaluationStarted)]


@pytest.mark.slow
def test_the_scheduled_recheck_fires_in_a_running_daemon(small, start):
    small.configure(recheck="0 3 * * 1")
    daemon = start("serve", movable_clock=True)
    until(lambda: is_finished(small), daemon)
    set_clock(small.folder, WEEK)
    until(lambda: reasons(small) == ["change", "recheck"] and is_finished(small), daemon)
    assert small.calls()["target"] == 2 * 8


def test_rechecks_that_were_missed_while_down_happen_once(small):
    small.configure(recheck="0 3 * * 1")
    tuesday = datetime(2027, 1, 5, tzinfo=UTC)
    with time_machine.travel(tuesday) as clock:
        small.settle()
        clock.shift(timedelta(days=6))
        assert not small.settle()
        clock.shift(timedelta(weeks=3))
        assert small.settle() == {"target": 8}
        assert not small.settle()
    assert reasons(small) == ["change", "recheck"]


async def test_a_clock_that_is_set_back_does_not_hold_up_retries(small, hurried):
    answer, small.script.targets["good"] = small.script.targets["good"], lambda prompt: error(400)
    with time_machine.travel(datetime.now(UTC)) as clock:
        async with small.serving() as served:
            await served(lambda: small.events(StepFailed))
            clock.shift(timedelta(days=-1))
            small.script.targets["good"] = answer
            await served(lambda: is_finished(small))
    assert small.rate().passed == 4
