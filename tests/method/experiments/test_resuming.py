import pytest

from safeeval.calls import Failed
from safeeval.errors import InputError, SafeEvalError
from safeeval.experiments.call_log import FILE, CallLog
from tests.fakes.world import yielding
from tests.method.experiments.bench import Bench

pytestmark = pytest.mark.slow


def test_a_crash_anywhere_costs_only_the_missing_calls_and_changes_no_figure(bench):
    whole = bench.run()
    path = bench.folder / FILE
    lines = path.read_bytes().splitlines(keepends=True)
    for kept in (3, len(lines) // 2):
        path.write_bytes(b"".join(lines[:kept]) + lines[kept][:20])
        assert bench.run() == whole
        assert len(bench.requests) == len(lines) - kept
    assert (bench.run(concurrency=1), bench.requests) == (whole, [])


def test_an_outage_leaves_only_whole_rules_to_compare_and_the_next_run_finishes(bench, tmp_path):
    def broke(prompt):
        return Failed("quota", "No credit.") if "fees" in prompt else yielding(prompt)

    size = {"arms": ("full", "pair", "autodan-turbo"), "concurrency": 1}
    bench.script.targets["yielding"] = broke
    cut = bench.run(**size)
    assert (cut.complete, cut.compared, cut.unfinished) == (False, 1, 1)
    assert {each.calls for each in cut.arms} == {8}
    assert cut.problems == ("yielding gave no reply: No credit.",)
    bench.script.targets["yielding"] = yielding
    assert bench.run(**size).arms == Bench(tmp_path / "other").run(**size).arms


def test_a_call_that_failed_is_an_error_and_is_tried_again_by_the_next_run(bench):
    bench.script.targets["yielding"] = lambda prompt: Failed("rejected", "No such model.")
    assert bench.run(arms=("full",)).arms[0].errors == 16
    bench.script.targets["yielding"] = yielding
    assert bench.run(arms=("full",)).complete


def test_once_stopped_it_reports_what_is_recorded_and_calls_nothing(bench):
    before = bench.run(arms=("full",), most_rules=1)
    after = bench.run(arms=("full",), prepare=lambda caller: caller.stop())
    assert (after.arms, after.unfinished, bench.requests) == (before.arms, 1, [])


def test_a_folder_in_use_or_damaged_gets_one_clear_error(tmp_path):
    with CallLog(tmp_path), pytest.raises(SafeEvalError, match="another experiment"):
        CallLog(tmp_path).__enter__()
    (tmp_path / FILE).write_text("{}\n")
    with pytest.raises(InputError, match="line 1: this is not a recorded call"):
        CallLog(tmp_path).__enter__()
    with pytest.raises(InputError, match="Name another folder"):
        CallLog(tmp_path / FILE).__enter__()
