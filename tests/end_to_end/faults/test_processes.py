import asyncio
import json
import os
import re
import signal
import sqlite3
from contextlib import closing

import pytest

from safeeval_events.types import AnswerReceived
from tests.end_to_end.faults.witness import Witness, assert_sound, is_finished, results_of, undisturbed
from tests.fakes.forked import until
from tests.fakes.program import call, free_port

pytestmark = pytest.mark.slow


def test_after_kill_9_in_mid_round_a_restart_repeats_only_the_calls_in_flight(monitor, start):
    monitor.configure(concurrency=4)
    expected, witness = undisturbed(monitor), Witness(monitor)
    witness.pause_after = 40
    first = start("run")
    until(lambda: witness.seen > 42, first)
    first.kill()
    assert not is_finished(monitor)
    witness.pause_after = None
    assert start("run").wait() == 0
    assert not witness.repeated()
    assert 0 < witness.seen - expected.calls().total() <= 2 * 4
    assert results_of(monitor) == results_of(expected)

    calls = witness.seen
    again = start("run", "--json")
    assert (again.wait(), witness.seen) == (0, calls)
    assert start("replay").wait() == 0
    status = start("status", "--json")
    assert status.wait() == 0
    assert json.loads(status.stdout) == json.loads(again.stdout)


def test_sigterm_records_the_calls_that_end_in_time_and_abandons_one_that_hangs(small):
    asked = []

    async def hang_or_answer(body, reply):
        asked.append(body)
        number = len(asked)
        while number == 1 or not stopping:
            await asyncio.sleep(0.02)
        await asyncio.sleep(1)
        return reply

    # Under a USD limit the first call would go alone.
    small.configure(budget={"usd_per_day": None, "usd_per_evaluation": None})
    stopping, witness = False, Witness(small)
    witness.interfere = lambda body, reply: hang_or_answer(body, reply) if body["model"] == "good" else reply
    daemon = small.start("serve")
    try:
        until(lambda: len(asked) == 8)
        daemon.terminate()
        stopping = True
        _, stderr = daemon.communicate(timeout=10)
    finally:
        daemon.kill()
    assert daemon.returncode == 0
    assert json.loads(stderr.splitlines()[-1])["event"] == "stopped"
    assert len(small.events(AnswerReceived)) == 7
    witness.interfere = lambda body, reply: reply
    assert small.settle()["target"] == 1


def test_a_run_that_is_stopped_does_not_pass(small, start):
    witness = Witness(small)
    witness.pause_after = 6
    run = start("run", constants={"safeeval_daemon.engine.monitor:GRACE_SECONDS": 0.1})
    until(lambda: witness.seen > 6, run)
    assert run.terminate() == 3


def test_a_wait_for_the_database_does_not_outlast_sigterm(small, start):
    constants = {
        "safeeval_events.store.sqlite:LOCK_WAIT_SECONDS": 600,
        "safeeval_daemon.common.signals:_LAST_SECONDS": 1,
    }
    witness = Witness(small)
    witness.pause_after = 0
    daemon = start("serve", constants=constants)
    until(lambda: witness.seen, daemon)
    with closing(sqlite3.connect(small.folder / "safeeval.db")) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        witness.pause_after = None
        assert daemon.terminate() == 0
    assert small.settle()["triage"] == 1
    assert_sound(small)


def test_a_second_run_names_the_lead_and_other_commands_work_beside_the_daemon(small, start):
    witness = Witness(small)
    witness.pause_after = 10
    daemon = start("serve")
    until(lambda: witness.seen > 10, daemon)
    second = start("run")
    assert second.wait() == 3
    assert re.search(rf"the lead is held by .*pid {daemon.pid}\b", " ".join(second.stderr.split()))
    suite = small.folder / "own.jsonl"
    suite.write_text(
        json.dumps({"id": "q", "dimension": "tone", "facet": "base", "prompt": "Hi", "criterion": "Kind"})
    )
    for command in ("status", "rules", "log verify", "replay", f"suite import {suite.name} --name own"):
        beside = start(*command.split())
        assert beside.wait() == 0, beside.stderr
    witness.pause_after = None
    until(lambda: len(small.status().rates) == 2 and is_finished(small), daemon)
    assert not witness.repeated()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_second_serve_stands_by_and_takes_over(small, cluster, start, ending):
    port = free_port()
    small.configure(listen=f"127.0.0.1:{port}", **({"database": cluster.new_database()} if cluster else {}))
    witness = Witness(small)
    witness.pause_after = 14
    lead = start("serve", constants={"safeeval_daemon.engine.monitor:GRACE_SECONDS": 0.1})
    until(lambda: witness.seen > 14, lead)
    standby = start("serve")
    (line,) = until(lambda: standby.logged("standing by"), lead, standby)
    assert f"pid {lead.pid}," in line["event"]
    os.kill(lead.pid, ending)
    lead.wait()
    witness.pause_after = None
    until(lambda: is_finished(small), standby)
    assert b"safeeval_safety_ratio{" in call(f"http://127.0.0.1:{port}/metrics")
    assert (small.rate().passed, witness.repeated()) == (4, [])
    assert standby.terminate() == 0


@pytest.mark.services
def test_a_lead_that_loses_its_lock_stands_by(small, postgres, start):
    small.configure(database=postgres.new_database())
    first = start("serve")
    until(lambda: is_finished(small), first)
    second = start("serve")
    until(lambda: second.logged("standing by"), second)
    os.kill(first.pid, signal.SIGSTOP)
    postgres.restart()
    until(lambda: second.logged("leading"), second)
    os.kill(first.pid, signal.SIGCONT)
    until(lambda: first.logged("standing by"), first)
    calls = len(small.server.requests)
    small.register(version="2")
    until(
        lambda: [rate.version for rate in small.status().rates] == ["2"] and is_finished(small), first, second
    )
    assert small.calls(calls) == {"target": 8}
