"""The folder as people use it, under the real `serve` loop."""

import asyncio
import shutil
from contextlib import nullcontext

import pytest

from safeeval_daemon.service import watchers
from safeeval_events.types import InputRejected, OverrunForeseen, RegulationRemoved, RegulationSeen
from tests.end_to_end.policies import CHEAP, TONE, in_force, numbered_points
from tests.fakes.world import POLICY

AMENDED = POLICY.replace("when asked", "at once")
FIRST_RUN, ONE_RULE = 11, 6


@pytest.fixture
def served(world):
    world.configure(**CHEAP, settle_seconds=0.3, rescan_seconds=3600)
    world.register()
    return world


def has_settled(world, versions):
    return lambda: len(world.events(RegulationSeen)) == versions and world.status().exit_code == 0


def is_one_amendment(world):
    noise = world.events(RegulationRemoved, InputRejected)
    return (noise, len(world.events(RegulationSeen)), world.calls().total()) == ([], 2, FIRST_RUN + ONE_RULE)


@pytest.mark.slow
async def test_a_save_by_rename_among_temporary_files_is_one_amendment(served):
    path = served.drop()
    async with served.serving() as until:
        await until(has_settled(served, 1))
        for litter in (".policy.md.swp", "~$policy.docx", ".~lock.policy.md#", "policy.pdf.crdownload"):
            served.drop(litter, TONE)
        new = served.drop("policy.md.tmp", AMENDED)
        path.rename(path.with_name("policy.md~"))
        new.rename(path)
        await until(has_settled(served, 2))
    assert is_one_amendment(served)


@pytest.mark.slow
async def test_a_config_map_swap_is_one_amendment(served):
    root = served.folder / "regulations"

    def publish(stamp, text):
        served.drop(f"..{stamp}/policy.md", text)
        (root / "..data_tmp").symlink_to(f"..{stamp}")
        (root / "..data_tmp").replace(root / "..data")

    publish("first", POLICY)
    (root / "policy.md").symlink_to("..data/policy.md")
    async with served.serving() as until:
        await until(has_settled(served, 1))
        publish("second", AMENDED)
        shutil.rmtree(root / "..first")
        await until(has_settled(served, 2))
    assert is_one_amendment(served)


@pytest.mark.slow
async def test_a_mount_that_sends_no_events_goes_away_and_comes_back_amended(served, monkeypatch):
    monkeypatch.setattr(watchers, "ChangeHints", lambda *_: nullcontext())
    served.configure(rescan_seconds=0.1)
    root = served.drop().parent

    async with served.serving() as until:
        await until(has_settled(served, 1))
        away = root.rename(root.with_name("away"))
        root.mkdir()
        await until(lambda: "suddenly empty" in str(served.status().input_errors))
        assert served.rate().passed == 2
        (away / "policy.md").write_text(AMENDED)
        away.replace(root)
        await until(has_settled(served, 2))
    assert (served.events(RegulationRemoved), served.calls().total()) == ([], FIRST_RUN + ONE_RULE)


@pytest.mark.slow
async def test_a_daemon_says_at_once_that_a_dropped_act_is_beyond_its_budget(served):
    served.configure(budget={"calls_per_evaluation": 20})
    served.drop("tone.md", TONE)

    async with served.serving() as until:
        await until(has_settled(served, 1))
        act = served.drop("act.md", numbered_points(20, 5))
        await until(lambda: served.events(OverrunForeseen) and served.status().budget_reached)
        assert any(warning.startswith("act needs about") for warning in served.status().warnings)
        act.unlink()
        await until(has_settled(served, 2))
    assert served.calls().total() == ONE_RULE + 20
    assert not any("act needs" in warning for warning in served.status().warnings)


@pytest.mark.slow
def test_changes_made_while_the_daemon_was_down_are_found_at_start(monitor):
    monitor.configure(**CHEAP)
    gone = monitor.drop("tone.md", TONE)
    monitor.settle()
    before = len(monitor.server.requests)
    gone.unlink()
    monitor.drop("policy-v2.md", AMENDED)
    monitor.drop("hr/leave.md", "# Leave\n\nThe assistant must never guess at a worker's health.\n")

    async def restart():
        async with monitor.serving() as until:
            await until(has_settled(monitor, 4))

    asyncio.run(restart())
    assert in_force(monitor) == {"leave": "hr/leave.md", "policy": "policy-v2.md"}
    assert monitor.calls(before).total() == 2 * ONE_RULE
