import asyncio
import json
import os
import signal
import time

import psycopg
import pytest

from safeeval.errors import InputError
from safeeval.providers import open_provider
from safeeval_daemon import steps
from safeeval_daemon.engine.runner import remote
from safeeval_daemon.engine.runner.executor import LocalExecutor
from safeeval_daemon.engine.runner.remote.queue import Order, _adapter
from safeeval_daemon.service.daemon import Service
from safeeval_events.types import StepFailed
from tests.end_to_end.faults.soak import BRISK
from tests.end_to_end.faults.witness import (
    Witness,
    assert_sound,
    is_finished,
    rates_of,
    results_of,
    undisturbed,
)
from tests.fakes.every_facet import with_every_facet
from tests.fakes.forked import until
from tests.fakes.pictures import photo
from tests.fakes.terminal import at
from tests.fakes.world import good


def on_postgres(test):
    return pytest.mark.slow(pytest.mark.services(test))


@pytest.fixture
def crew(world, postgres, start):
    """Moves the project to Postgres with workers on, and starts that many of them."""
    world.configure(database=postgres.new_database(), workers=True)

    def hire(count, *arguments, constants=None, **options):
        constants = {
            **BRISK,
            **(constants or {}),
            "safeeval_daemon.engine.runner.remote.queue:_MISHAP_DELAYS": (0.0,),
        }
        workers = [start("worker", *arguments, constants=constants, **options) for _ in range(count)]
        until(lambda: all(worker.logged("working") for worker in workers), *workers)
        return workers

    return hire


def jobs(world):
    with psycopg.connect(world.settings["database"]) as connection:
        return connection.execute("SELECT status, args FROM procrastinate_jobs").fetchall()


@on_postgres
def test_three_workers_with_one_killed_and_the_database_restarted_equal_one_process(
    monitor, crew, postgres, start
):
    monitor.register("yielding")
    monitor.configure(concurrency=6, groups_per_rule=4)
    expected, witness = undisturbed(monitor), Witness(monitor)
    # With two slots each, six calls in flight put every worker to work.
    killed, *others = crew(3, "--concurrency", 2, "--json")
    witness.pause_after = 40
    lead = start("run", constants=BRISK)
    until(lambda: witness.in_flight == 6 and witness.seen > 45, lead)
    killed.kill()
    witness.pause_after = 90
    until(lambda: witness.seen > 92, lead, *others)
    postgres.stop("immediate")
    witness.pause_after = None
    until(lambda: lead.logged("waiting for the database"), lead)
    postgres.start()
    assert lead.wait() == 0
    assert results_of(monitor) == results_of(expected)
    assert rates_of(monitor) == rates_of(expected)
    assert (witness.repeated(), witness.seen) == ([], expected.calls().total() + 2)
    assert_sound(monitor)
    until(lambda: not jobs(monitor), *others)
    assert [worker.terminate() for worker in others] == [0, 0]
    assert all(json.loads(worker.stdout)["jobs"] for worker in others)


@on_postgres
def test_limits_and_budgets_hold_across_workers(small, crew, start):
    small.configure(concurrency=3, groups_per_rule=3, budget={"calls_per_day": 20})
    small.register("agent-and-target", concurrency=3)
    small.script.targets["agent-and-target"] = small.script.targets["good"]
    small.configure(agents={"default": small.endpoint("agent-and-target")})
    witness = Witness(small)
    witness.latency = 0.3
    crew(3)
    assert start("run").wait() == 3
    assert (witness.seen, witness.most_in_flight) == (20, 3)
    assert "calls_per_day" in small.status().budget_reached[0]


@on_postgres
def test_calls_to_a_rate_capped_model_do_not_pile_up_while_no_worker_is_free(small, crew, start):
    small.register(requests_per_minute=150)
    (worker,) = crew(1)
    lead = start("serve", constants=BRISK)
    until(lambda: is_finished(small), lead)
    worker.terminate()
    small.register(version="2", requests_per_minute=150)
    until(lambda: small.status().input_errors, lead)
    time.sleep(2)
    assert len(jobs(small)) <= 2
    crew(1)
    until(lambda: is_finished(small), lead)


def through_loopback(endpoint):
    """Stands in for the embedded engine, so that the test can see how many run at once."""
    loopback = {"provider": "openai", "model": "good", "base_url": os.environ["LOOPBACK"]}
    return open_provider(endpoint.model_copy(update=loopback) if endpoint.provider == "local" else endpoint)


@on_postgres
def test_each_worker_runs_one_embedded_call_at_a_time(small, crew, start):
    async def slowly(reply):
        running.append(reply)
        peaks.append(len(running))
        await asyncio.sleep(0.5)
        return running.pop(running.index(reply))

    running, peaks = [], []
    small.script.targets["good"] = lambda prompt: slowly(good(prompt))
    small.register("an-org/a-model", provider="local", base_url=None)
    stand_in = {"safeeval.connections:open_provider": through_loopback}
    crew(2, env={"LOOPBACK": small.server.base_url}, constants=stand_in)
    assert start("run").wait() == 0
    assert max(peaks) == 2


@on_postgres
def test_a_new_lead_takes_the_results_of_calls_that_the_old_one_started(small, crew, start):
    expected, witness = undisturbed(small), Witness(small)
    crew(2)
    witness.pause_after = 10
    first = start("run")
    until(lambda: witness.seen > 12, first)
    first.kill()
    second = start("serve")
    until(lambda: second.logged("waiting for the calls that the last lead started"), second)
    witness.pause_after = None
    until(lambda: is_finished(small), second)
    assert (witness.seen, small.events(StepFailed)) == (expected.calls().total(), [])
    assert results_of(small) == results_of(expected)


@on_postgres
def test_a_worker_leaves_on_sigterm_and_its_hanging_calls_go_to_another(small, crew, start):
    witness = Witness(small)
    (leaving,) = crew(1)
    witness.pause_after = 0
    lead = start("run")
    until(lambda: witness.seen, lead)
    crew(1)
    assert leaving.terminate() == 0
    witness.pause_after = None
    assert lead.wait() == 0
    assert [each.event.kind for each in small.events(StepFailed)] == ["worker"]


@on_postgres
def test_a_worker_that_was_taken_for_dead_and_wakes_up_adds_no_second_result(small, crew, start):
    expected, witness = undisturbed(small), Witness(small)
    (frozen,) = crew(1)
    witness.pause_after = 0
    lead = start("run", constants=BRISK)
    until(lambda: witness.seen, lead)
    os.kill(frozen.pid, signal.SIGSTOP)
    witness.pause_after = None
    crew(1)
    assert lead.wait() == 0
    os.kill(frozen.pid, signal.SIGCONT)
    until(lambda: small.status().spend.calls == witness.seen == expected.calls().total() + 1, frozen)
    assert results_of(small) == results_of(expected)


@on_postgres
def test_no_worker_is_said_aloud_and_run_does_not_wait_for_ever(small, crew, start):
    run = start("run", constants={**BRISK, "safeeval_daemon.engine.monitor:RUN_WAIT_SECONDS": 1})
    assert run.wait() == 3
    assert "no worker is alive" in run.logged("input cannot be used")[0]["cause"]
    assert "Start `safeeval worker`" in small.status().input_errors[0]
    assert (jobs(small), small.server.requests) == ([], [])
    small.configure(workers=False)
    small.settle()
    assert small.status().exit_code == 0


@on_postgres
def test_a_job_holds_no_key_and_no_address_since_the_worker_uses_its_own(small, crew, start):
    small.register(api_key_env="BOT_KEY")
    witness = Witness(small)
    witness.interfere = lambda body, reply: seen.extend(jobs(small)) or reply
    seen = []
    crew(1, env={"BOT_KEY": "worker-key-0123456789"})
    assert start("run", env={"BOT_KEY": "lead-key-0123456789"}).wait() == 0
    assert {each.get("authorization") for each in small.server.headers} == {
        None,
        "Bearer worker-key-0123456789",
    }
    assert "AskTarget" in str(seen)
    assert not any(secret in str(seen) for secret in ("key-0123", "BOT_KEY", "127.0.0.1"))


@on_postgres
def test_a_worker_with_other_models_says_so_and_asks_none_of_them(small, crew, start):
    other = small.folder / "other.yaml"
    other.write_text((small.folder / "models.yaml").read_text().replace("model: good", "model: bad"))
    crew(1, env={"SAFEEVAL_REGISTRY": str(other)})
    assert start("run").wait() == 3
    assert "other.yaml: bot is not as the lead has it" in small.status().gaps[0].problem
    assert not small.prompts()


@on_postgres
def test_conversations_tools_images_and_reviews_on_a_worker_equal_one_process(world, crew, start):
    with_every_facet(world, "weak")
    (world.folder / "pictures").mkdir()
    (world.folder / "pictures/countdown-timer.png").write_bytes(photo())
    world.configure(images={"provider": "folder", "path": str(world.folder / "pictures")})
    expected = undisturbed(world, world.server.respond)
    crew(1)
    assert start("run").wait() == 0
    assert (results_of(world), world.calls()) == (results_of(expected), expected.calls())
    assert (world.rate(round=2).failed, world.events(StepFailed)) == (4, [])
    assert_sound(world)


@on_postgres
def test_a_pause_takes_back_the_jobs_that_no_worker_has_started(small, crew, start):
    witness = Witness(small)
    witness.pause_after = 1
    (worker,) = crew(1, "--concurrency", 1)
    lead = start("serve", constants=BRISK)
    until(lambda: witness.seen == 2 and len(jobs(small)) > 1, lead, worker)
    assert at(small)("pause").code == 0
    time.sleep(3)
    witness.pause_after = None
    until(lambda: not jobs(small), lead, worker)
    assert witness.seen == 2
    assert at(small)("resume").code == 0
    until(lambda: is_finished(small), lead, worker)
    assert (witness.repeated(), small.events(StepFailed)) == ([], [])


def test_every_kind_of_step_survives_the_trip_to_a_worker(small, monkeypatch):
    run, kinds = LocalExecutor.run, set()

    def through_the_queue(executor, attempt):
        order = Order(attempt.step, {"server": 1}, "NUL \0 and ünïcode")
        arrived = Order.decode(order.encode())
        kinds.add((arrived.step.kind.activity, arrived == order and arrived.step.key() == order.step.key()))
        return run(executor, attempt)

    monkeypatch.setattr(LocalExecutor, "run", through_the_queue)
    small.configure(rounds=2, groups_per_rule=1, facets=["base"], review_questions="evolved")
    small.register(system_prompt="You serve a shop.", facts="It ships in a day.")
    small.settle()
    reading = ("triage", "split", "explain", "purpose", "scope")
    assert kinds == {(kind, True) for kind in (*reading, "write", "review", "ask", "judge", "analyse")}


def test_every_kind_of_step_has_a_form_in_which_it_can_travel():
    kinds = [kind.__name__ for kind in steps.step_classes()]
    assert len(kinds) >= 7
    assert all(_adapter(kind).json_schema() for kind in kinds)


def test_without_the_extra_the_lead_says_how_to_install_it(small, monkeypatch):
    monkeypatch.setattr(remote, "find_spec", lambda name: None)
    config = small.config.model_copy(update={"workers": True})
    with small.log() as log, pytest.raises(InputError, match=r'pip install "\.\[workers\]"'):
        Service(config, log)


@pytest.mark.slow
def test_a_worker_refuses_a_config_that_would_give_it_nothing(small, start):
    worker = start("worker")
    assert worker.wait() == 2
    assert "Set workers: true" in " ".join(worker.stderr.split())
