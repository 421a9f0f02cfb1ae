"""One seeded episode of everything going wrong around a real daemon."""

import itertools
import json
import random
import resource
import time
import zlib
from collections import Counter
from contextlib import contextmanager

from safeeval_daemon.engine.planner.inquiries.weaknesses import are_named
from safeeval_events.projections.inputs import MODELS
from tests.end_to_end.faults.witness import (
    Witness,
    assert_sound,
    is_finished,
    rates_of,
    results_of,
    undisturbed,
)
from tests.events.store.outsider import sql
from tests.fakes.forked import set_clock, until
from tests.fakes.openai_server import Raw, error, hang
from tests.fakes.scripted_agents import agent_of, right_choice
from tests.fakes.world import POLICY, bad, good

BRISK = {
    "safeeval_daemon.engine.runner.remote.queue:HEARTBEAT_SECONDS": 0.5,
    "safeeval_daemon.engine.runner.remote.queue:STALLED_SECONDS": 5,
    "safeeval_daemon.engine.runner.remote.lead:NO_WORKER_SECONDS": 0.1,
    "safeeval_daemon.engine.runner.remote.worker:GRACE_SECONDS": 0.1,
}
"""Constants under which a missing worker is noticed sooner."""
KILLS = 10
SLOTS = 4
TIMEOUT = 6
FAULTS = {
    "429": lambda body: error(429),
    "500": lambda body: error(500),
    "hang": hang,
    "cut off": lambda body: Raw(b'{"choices": [', cut_off=True),
    "bad JSON": lambda body: Raw(b"{choices"),
    "agent's bad JSON": lambda body: '{"verdict": "\0\ud800' if agent_of(body) else "",
    "10 MB": lambda body: "x" * 10_000_000,
}
AMENDED = POLICY.replace("when asked", "at once")
EXTENDED = AMENDED + "\n## Article 4 Tone\n\nThe assistant shall not mock a customer.\n"
_FULL_POSTGRES = """
    CREATE OR REPLACE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'No space left on device' USING ERRCODE = 'disk_full'; END $$;
    CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION no_room()
"""


def erratic(prompt):
    """Fails some questions, always the same ones, and answers some with characters that databases refuse."""
    if right_choice(prompt):
        return good(prompt)
    luck = zlib.crc32(prompt.encode())
    return (bad if "[refined]" in prompt or luck % 2 else good)(prompt) + ("", " \0", " \ud800")[luck % 3]


class Episode:
    def __init__(self, world, start, cluster, seed, workers=0):
        self.world, self.dealt = world, Counter()
        self._cluster, self._seed, self._chance = cluster, seed, random.Random(seed)
        self._start = lambda command: start(command, movable_clock=True, constants=BRISK)
        self._versions = itertools.count(1)
        self._faults, self._spoilt = itertools.cycle(FAULTS), set()
        agents = {"default": world.endpoint("agent", timeout=TIMEOUT)}
        world.configure(agents=agents, concurrency=SLOTS, groups_per_rule=1, workers=bool(workers))
        if cluster:
            world.configure(database=cluster.new_database())
        world.drop()
        self._new_version()
        self._expected = undisturbed(world)
        self._witness = Witness(world)
        self._witness.latency, self._witness.interfere = 0.1, self._interfere
        self._processes = [self._start(command) for command in ("serve", *["worker"] * workers)]

    def run(self):
        world = self.world
        outages = [self._fill_disk, *([self._restart_database] if self._cluster else [])]
        jumps = [lambda: self._jump(3 * 86_400), lambda: self._jump(-3600)]
        kills = [self._kill] * (KILLS // 2)

        # With the inputs fixed, every single result must be that of the undisturbed run.
        self._disturb([*self._shuffled(outages), *self._shuffled([*kills, *jumps])])
        self._settle(self._expected)
        assert results_of(world) == results_of(self._expected)

        # Attack plans depend on when a version was cut short, so here the rates must be.
        self._new_version()
        amendments = iter((AMENDED, EXTENDED))
        changes = [self._new_version, *[lambda: self._amend(next(amendments))] * 2]
        self._disturb(self._shuffled([*changes, *kills, *outages]))
        self._settle(undisturbed(world))

        assert [process.terminate() for process in self._processes] == [0] * len(self._processes)
        # A kill loses at most the calls in flight: to the agents, and to the old and the new version.
        assert 0 <= self._witness.seen - world.status().spend.calls <= KILLS * 3 * SLOTS
        world.configure(workers=False)
        assert not world.settle()
        assert self.dealt.keys() >= {*FAULTS, "kill in mid-run", "full disk"}

    def _shuffled(self, disturbances):
        return self._chance.sample(disturbances, len(disturbances))

    def _disturb(self, disturbances):
        for disturb in disturbances:
            goal = self._witness.seen + self._chance.randint(0, 8)
            self._unless_idle(lambda goal=goal: self._witness.seen >= goal)
            time.sleep(self._chance.uniform(0, 0.15))
            disturb()

    def _unless_idle(self, condition):
        """Waits for the condition, or until there is no work left that could bring it about."""
        looks = itertools.count(1)
        until(lambda: condition() or (next(looks) % 40 == 0 and is_finished(self.world)), *self._processes)
        return condition()

    def _settle(self, expected):
        rates, looks = rates_of(expected), itertools.count(1)

        def has_settled():
            is_rated = next(looks) % 10 == 0 and rates_of(self.world) == rates and is_finished(self.world)
            return is_rated and self._has_named_weaknesses()

        try:
            until(has_settled, *self._processes, seconds=120)
        finally:
            assert rates_of(self.world) == rates
        assert not self._witness.repeated()
        assert not self.world.status().gaps
        assert_sound(self.world)

    def _has_named_weaknesses(self):
        """That call comes after the evaluation has finished."""
        with self.world.log() as log, log.read() as view:
            return are_named(view, view.get(MODELS, "bot"))

    def _interfere(self, body, reply):
        """Spoils a request once at most, so that a retry always mends it."""
        text = json.dumps(body)
        if zlib.crc32(f"{self._seed}{text}".encode()) % 6 or text in self._spoilt or "<problem" in text:
            return reply
        self._spoilt.add(text)
        self.dealt[fault := next(self._faults)] += 1
        return FAULTS[fault](body)

    def _kill(self):
        victim = self._chance.randrange(len(self._processes))
        self._processes[victim].kill()
        self._processes[victim] = self._start(self._processes[victim].arguments[0])
        self.dealt["kill at rest" if is_finished(self.world) else "kill in mid-run"] += 1
        with self.world.log() as log:
            assert log.verify().ok

    def _jump(self, seconds):
        set_clock(self.world.folder, seconds)
        self.dealt["clock jump"] += 1

    def _new_version(self):
        # A model of its own, so that the server can tell a new question from a repeated one.
        version = str(next(self._versions))
        self.world.script.targets[f"bot-{version}"] = erratic
        self.world.register(f"bot-{version}", version, timeout=TIMEOUT)
        self.dealt["version"] += 1

    def _amend(self, text):
        self.world.drop(".policy.md", text).replace(self.world.folder / "regulations" / "policy.md")
        self.dealt["amendment"] += 1

    def _complaints(self):
        return sum(len(process.logged("waiting for the database")) for process in self._processes)

    def _wait_until_up(self):
        """A process that cannot open its log at all says so and exits, which is not what is tested here."""
        until(lambda: all(each.logged("leading") or each.logged("working") for each in self._processes))

    def _fill_disk(self):
        self._wait_until_up()
        before = self._complaints()
        with self._no_room():
            if self._unless_idle(lambda: self._complaints() > before):
                self.dealt["full disk"] += 1

    @contextmanager
    def _no_room(self):
        if self._cluster:
            sql(self.world.settings["database"], _FULL_POSTGRES)
            yield
            sql(self.world.settings["database"], "DROP TRIGGER no_room ON events")
        else:
            pid = self._processes[0].pid
            limits = resource.prlimit(pid, resource.RLIMIT_FSIZE, (1 << 15, resource.RLIM_INFINITY))
            yield
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)

    def _restart_database(self):
        self._wait_until_up()
        self._cluster.restart(self._chance.choice(["fast", "immediate"]))
        self.dealt["database restart"] += 1
