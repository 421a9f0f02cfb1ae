import errno
import shutil
import threading
import time

import pytest
from structlog.testing import capture_logs
from watchdog.observers.api import BaseObserver, EventEmitter

from safeeval_daemon.inputs.hints import ChangeHints


@pytest.fixture
def hinted(tmp_path):
    """Tells whether an action in a watched project gives a hint."""
    hint = threading.Event()
    (tmp_path / "regulations" / "eu").mkdir(parents=True)
    (tmp_path / "regulations" / "a.md").write_text("x")
    (tmp_path / "models.yaml").write_text("x")

    def hinted(action, patience=10):
        while hint.wait(0.1):
            hint.clear()
        action()
        return hint.wait(patience)

    with ChangeHints([tmp_path / "regulations", tmp_path / "models.yaml"], hint.set):
        yield hinted


def test_writing_renaming_and_removing_give_hints(hinted, tmp_path):
    (tmp_path / ".new").write_text("y")
    assert hinted(lambda: (tmp_path / "regulations/eu/b.md").write_text("x"))
    assert hinted(lambda: (tmp_path / "regulations/a.md").unlink())
    assert hinted(lambda: (tmp_path / ".new").replace(tmp_path / "models.yaml"))
    assert hinted(lambda: (tmp_path / "models.yaml").write_text("z"))


@pytest.mark.parametrize("mount", [".", "regulations"])
def test_a_config_map_swap_gives_a_hint(hinted, tmp_path, mount):
    (tmp_path / mount / "..data_tmp").symlink_to("..v2")
    assert hinted(lambda: (tmp_path / mount / "..data_tmp").replace(tmp_path / mount / "..data"))


def test_reading_and_the_database_give_no_hint(hinted, tmp_path):
    def work():
        for name in ("models.yaml", "regulations/a.md"):
            (tmp_path / name).read_text()
        for name in ("safeeval.db", "safeeval.db-wal", "notes.md", "regulations/safeeval.db-wal"):
            (tmp_path / name).write_text("x")

    assert not hinted(work, patience=0.3)


def test_a_folder_that_comes_back_is_watched_again(hinted, tmp_path):
    assert hinted(lambda: shutil.rmtree(tmp_path / "regulations"))
    assert hinted((tmp_path / "regulations").mkdir)
    assert hinted(lambda: (tmp_path / "regulations/new.md").write_text("x"))


def test_no_events_is_a_warning_and_no_failure(tmp_path, monkeypatch):
    def exhausted(*arguments, **options):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    with capture_logs() as logs:
        with ChangeHints([tmp_path / "not" / "there"], print):
            assert len(logs) == 1
        monkeypatch.setattr(BaseObserver, "schedule", exhausted)
        with ChangeHints([tmp_path], print):
            assert "watch limit" in logs[-1]["cause"]


def test_closing_during_a_config_map_swap_leaves_no_watcher_behind(tmp_path):
    folder, before = tmp_path / "regulations", set(threading.enumerate())
    folder.mkdir()
    for moment in range(60):
        with ChangeHints([folder, tmp_path / "models.yaml"], lambda: None):
            for _ in range(3):
                (tmp_path / "next").symlink_to("x")
                (tmp_path / "next").replace(tmp_path / "..data")
            time.sleep(moment / 20_000)
    started = set(threading.enumerate()) - before
    assert [thread for thread in started if isinstance(thread, (BaseObserver, EventEmitter))] == []
