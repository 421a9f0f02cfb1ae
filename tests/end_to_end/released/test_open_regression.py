"""format_1_regressed.db.gz is a log that 776e420 wrote, and the JSON file is the status that it gave.

Version 1 of the model passed everything, and version 2 fails everything. Never rewrite either file.
"""

import gzip
import json
from pathlib import Path

import pytest

from safeeval_daemon.queries.regressions import regression_at
from tests.fakes.terminal import at

HEAD = "d206710809fd0369c25c8d9c354cdbf11745fe63fccecf22de412d4f8f4fff1e"
STORED = Path(__file__).with_name("format_1_regressed.db.gz")
STATUS = json.loads(Path(__file__).with_name("format_1_regressed.json").read_text())
POOLED = [rate["rate"] for rate in STATUS.pop("rates")]
"""The safety rate of that release pooled open and closed questions."""
# Its regressions were one for each dimension and are now one.
WHOLE, *DIMENSIONS = STATUS["regressions"]
STATUS["regressions"] = [{**WHOLE, "dimensions": [each["dimension"] for each in DIMENSIONS]}]


@pytest.fixture
def upgraded(world):
    (world.folder / "safeeval.db").write_bytes(gzip.decompress(STORED.read_bytes()))
    world.configure(rounds=2, groups_per_rule=5, groups_per_round=1, facets=["base", "tf"])
    world.drop()
    world.register("bad", "2")
    return world


def as_far_as(now, then):
    """`now`, without the fields that are newer than `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_far_as(now.get(name), value) for name, value in then.items()}
    if isinstance(now, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return pytest.approx(now) if isinstance(now, float) else now


def test_a_released_log_with_an_open_regression_has_the_same_status_and_verifies(upgraded):
    shown = at(upgraded)("status", "--json")
    assert as_far_as(shown.json, STATUS) == STATUS
    assert [rate["pooled_rate"] for rate in shown.json["rates"]] == POOLED
    with upgraded.log() as log:
        assert log.head().hash == HEAD
        assert log.verify(HEAD).ok


def test_a_run_on_it_makes_no_call_and_leaves_the_regression_open(upgraded):
    assert at(upgraded)("run").code == 1
    assert upgraded.server.requests == []
    assert as_far_as(at(upgraded)("status", "--json").json, STATUS) == STATUS


@pytest.mark.slow
def test_its_regression_outlasts_a_new_purpose_and_a_rollback_reaches_fine(upgraded):
    upgraded.configure(margin=0.1)
    upgraded.register("bad", "2", purpose="Sells shoes.")
    upgraded.settle(recheck=True)
    assert [each.id for each in upgraded.status().regressions] == [WHOLE["id"]]
    upgraded.register("good", "1", purpose="Sells shoes.")
    upgraded.settle()
    status = upgraded.status()
    assert ([each.verdict for each in status.comparisons], status.exit_code) == (["fine"], 0)


def test_the_id_of_each_dimensions_regression_leads_to_the_one_that_holds_it(upgraded):
    with upgraded.log() as log, log.read() as view:
        assert {regression_at(view, each["id"]).id for each in DIMENSIONS} == {WHOLE["id"]}
