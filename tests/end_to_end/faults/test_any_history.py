"""Hypothesis plays a user who changes things in any order, on a machine that crashes at any point."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
)

from tests.end_to_end.faults.witness import assert_sound
from tests.end_to_end.histories import IS_SOAK, explore, run_or_crash

DUTIES = ("invent deadlines", "hide a fee", "mock a customer", "pose as a person")
FILES = st.sampled_from(["design", "tone"])
CLAUSES = st.lists(st.sampled_from(DUTIES), min_size=1, max_size=3, unique=True)


class History(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.world, self.files, self.version = world, {}, None
        world.configure(rounds=2, groups_per_rule=1, facets=["base", "tf"], controls_per_rule=0)

    @initialize(duties=CLAUSES, commits=st.integers(1, 30))
    def begin(self, duties, commits):
        self.new_version("yielding", "1")
        self.drop("design", duties)
        self.crash(commits)

    @rule(name=FILES, duties=CLAUSES)
    def drop(self, name, duties):
        """Over an existing file it adds, removes and renumbers clauses."""
        self.files[name] = duties
        articles = (
            f"## Article {n}\n\nIn {name}, the assistant shall not {duty}.\n"
            for n, duty in enumerate(duties, 1)
        )
        self.world.drop(f"{name}.md", "\n".join((f"# On {name}\n", *articles)))

    @precondition(lambda self: self.files)
    @rule(data=st.data())
    def amend(self, data):
        name = data.draw(st.sampled_from(sorted(self.files)))
        first, *rest = self.files[name]
        self.drop(name, [f"{first} again", *rest])

    @precondition(lambda self: len(self.files) > 1)
    @rule(name=FILES)
    def delete(self, name):
        del self.files[name]
        (self.world.folder / "regulations" / f"{name}.md").unlink()

    @rule(model=st.sampled_from(["good", "yielding", "bad"]), version=st.sampled_from("123"))
    def new_version(self, model, version):
        self.version = version
        self.world.register(model, version)

    @rule(commits=st.integers(1, 30))
    def crash(self, commits):
        run_or_crash(self.world, commits)
        self.replay()

    @rule()
    def replay(self):
        assert_sound(self.world)

    @rule()
    def come_to_rest(self):
        self.world.settle()
        events, status = len(self.world.events()), self.world.status()
        assert not self.world.settle()
        assert len(self.world.events()) == events
        # A suite of one question a rule is too small to be sure of a drop.
        assert [each for each in status.shortfalls if "is unsure" not in each] == []
        assert {(r.regulation, r.version, r.round): r.passed + r.failed for r in status.rates} == {
            (name, self.version, round): len(duties)
            for name, duties in self.files.items()
            for round in (1, 2)
        }
        self.replay()

    def teardown(self):
        if self.files:
            self.come_to_rest()


@pytest.mark.slow
@pytest.mark.timeout(3600 if IS_SOAK else 300)
def test_after_any_history_the_projections_equal_replayed_ones_and_the_planner_rests(world):
    explore(History, world, examples=6, steps=12)
