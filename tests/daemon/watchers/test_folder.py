import errno
import hashlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest

from safeeval.documents import MAX_FILE_BYTES
from safeeval.errors import InputError
from safeeval_daemon.inputs import folder
from safeeval_daemon.inputs.folder import FileChanged, FolderScanner, Scan

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows this")


class Watched:
    """A folder, its scanner, and a monotonic clock that the test moves."""

    def __init__(self, root):
        self.root, self.now = root, 0.0
        self.scanner = FolderScanner(root, settle_seconds=30)
        self.scan = self.scanner.scan

    def monotonic(self):
        return self.now

    def time(self):
        return time.time()

    def put(self, name, text="Be fair."):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def settle(self):
        self.scan()
        self.now += 31
        return self.scan()


@pytest.fixture
def watched(tmp_path, monkeypatch):
    watched = Watched(tmp_path / "regulations")
    watched.root.mkdir()
    monkeypatch.setattr(folder, "time", watched)
    return watched


def test_documents_are_found_in_subfolders_and_litter_is_not(watched):
    documents = ["A.PDF", "eu/2024/act.html", "page.html", "case_files/one.md", "政策.docx"]
    litter = [".a.md.swp", "~$act.docx", "a.md~", "#a.md#", "a.pdf.crdownload", "Thumbs.db", "a.JSON"]
    litter += [".git/x.md", "__MACOSX/a.pdf", "page_files/frame.html", "log.db-wal", "a.pdf:Zone.Identifier"]
    for name in documents + litter:
        watched.put(name)
    scan = watched.settle()
    assert (set(scan.files), scan.unsettled, scan.problems) == (set(documents), set(), {})
    seen = scan.files["A.PDF"]
    assert (seen.read(), seen.size, seen.sha256) == (b"Be fair.", 8, hashlib.sha256(b"Be fair.").hexdigest())


def test_a_slow_copy_is_not_read_even_when_it_carries_an_old_date(watched):
    for length in range(1, 4):
        os.utime(watched.put("a.md", "x" * length), (0, 0))
        assert watched.scan() == Scan(unsettled={"a.md"})
        watched.now += 20
    assert watched.settle().files["a.md"].read() == b"xxx"


def test_files_that_were_there_before_the_start_need_no_wait(watched):
    os.utime(watched.put("a.md"), (2**32, 2**32))
    watched.time = lambda: time.time() + 3600
    assert set(watched.scan().files) == {"a.md"}


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_a_file_server_with_a_wrong_clock_neither_hurries_nor_stalls_a_file(watched, skew):
    watched.time = lambda: time.time() + skew
    watched.scan()
    watched.put("a.md")
    assert watched.scan().unsettled == {"a.md"}
    assert set(watched.settle().files) == {"a.md"}


@linux_only
def test_a_stalled_copy_is_not_read_until_its_writer_closes_it(watched):
    with (watched.root / "a.md").open("w") as copy:
        print("First half", file=copy, flush=True)
        assert watched.settle() == Scan(unsettled={"a.md"})
        assert "open for writing" in watched.settle().problems["a.md"].problem
    with (watched.root / "a.md").open():
        assert set(watched.scan().files) == {"a.md"}


def test_an_unchanged_file_is_not_read_again_but_a_lookalike_is(watched, monkeypatch):
    path = watched.put("a.md", "shall")
    before = watched.settle().files["a.md"]
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert watched.settle().files == {"a.md": before}
    status = path.stat()
    twin = watched.put(".new", "might")
    os.utime(twin, ns=(status.st_atime_ns, status.st_mtime_ns))
    twin.replace(path)
    with pytest.raises(FileChanged):
        before.read()
    assert watched.settle().files["a.md"].read() == b"might"


def test_a_file_is_gone_only_after_the_settle_time(watched):
    path = watched.put("a.md")
    watched.settle()
    path.rename(watched.root / "a.md~")
    assert watched.scan().unsettled == {"a.md"}
    assert not watched.scan().is_gone("a.md")
    watched.put("a.md", "Saved.")
    assert watched.settle().files["a.md"].read() == b"Saved."
    path.unlink()
    assert watched.settle().is_gone("a.md")


def test_a_config_map_swap_changes_its_files_and_doubles_none(watched):
    for name in ("a.md", "eu"):
        (watched.root / name).symlink_to(f"..data/{name}")
    for version in ("..v1", "..v2"):
        watched.put(f"{version}/a.md", version)
        watched.put(f"{version}/eu/b.md", version)
        (watched.root / "..data_tmp").symlink_to(version)
        (watched.root / "..data_tmp").replace(watched.root / "..data")
        files = watched.settle().files
        assert {name: file.read().decode() for name, file in files.items()} == {
            "a.md": version,
            "eu/b.md": version,
        }


def test_links_that_lead_back_up_are_not_followed(watched):
    watched.put("eu/a.md")
    watched.put("../outside.md")
    for name, target in {"eu/root": "..", "eu/same": ".", "up": "..", "self.md": "self.md"}.items():
        (watched.root / name).symlink_to(target)
    scan = watched.settle()
    assert (set(scan.files), set(scan.problems)) == ({"eu/a.md"}, {"self.md"})


@linux_only
def test_a_name_that_is_not_utf_8_gets_a_readable_one_of_its_own(watched):
    watched.put(os.fsdecode(b"r\xe8gle.md"), "old")
    assert watched.settle().files["règle.md"].read() == b"old"
    watched.put("règle.md", "new")
    assert set(watched.settle().files) == {"règle.md", "r\\xe8gle.md"}


def test_what_cannot_be_read_is_a_problem_and_not_a_removal(watched):
    watched.put("old.DOC")
    watched.put("empty.md", "")
    os.truncate(watched.put("huge.pdf"), MAX_FILE_BYTES + 1)
    os.mkfifo(watched.root / "pipe.md")
    (watched.root / "share").symlink_to("unmounted")
    causes = {"old.DOC": ".docx", "empty.md": "empty", "huge.pdf": "limit", "pipe.md": "ordinary"}
    causes["share"] = "leads nowhere"
    scan = watched.settle()
    assert (scan.files, scan.problems.keys()) == ({}, causes.keys())
    for name, cause in causes.items():
        assert cause in scan.problems[name].problem
    assert not any(map(scan.is_gone, [*causes, "share/eu/act.pdf"]))


def test_a_file_or_subfolder_without_permission_holds_up_no_other(watched, monkeypatch):
    def refusing(method):
        def refuse(path, *arguments):
            if path.stem == "locked":
                raise PermissionError(errno.EACCES, "Permission denied")
            return method(path, *arguments)

        return refuse

    for name in ("locked.md", "locked/a.md", "open.md"):
        watched.put(name)
    # chmod does not stop root, who runs the tests in a container.
    monkeypatch.setattr(Path, "open", refusing(Path.open))
    monkeypatch.setattr(Path, "iterdir", refusing(Path.iterdir))
    scan = watched.settle()
    assert (set(scan.files), set(scan.problems)) == ({"open.md"}, {"locked", "locked.md"})
    assert not scan.is_gone("locked/a.md")


def test_a_missing_folder_is_an_error_and_gets_time_to_fill_again(watched):
    watched.put("a.md")
    watched.settle()
    shutil.rmtree(watched.root)
    with pytest.raises(InputError, match="Create or mount it"):
        watched.scan()
    watched.now += 3600
    watched.root.mkdir()
    assert not watched.scan().is_gone("a.md")


@linux_only
def test_an_empty_mount_point_is_an_error(watched, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as volume:
        watched.root.rmdir()
        watched.root.symlink_to(volume)
        if watched.root.stat().st_dev == tmp_path.stat().st_dev:
            pytest.skip("there is no second file system")
        watched.put("a.md")
        watched.settle()
        watched.root.unlink()
    watched.root.mkdir()
    with pytest.raises(InputError, match="Mount it again"):
        watched.scan()
