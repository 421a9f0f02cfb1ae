"""Which file is in force, and under what name. No model is needed for that."""

import os
import shutil

import pytest

from safeeval_daemon.config import Config
from safeeval_daemon.inputs.regulations import RegulationWatcher
from safeeval_daemon.queries.warnings import input_warnings
from safeeval_events.log import open_log
from safeeval_events.projections.inputs import PROBLEMS
from safeeval_events.projections.knowledge import regulations_in_force
from safeeval_events.store import Draft
from safeeval_events.types import RegulationRemoved, RegulationSeen, TranscriptRedacted
from tests.end_to_end.policies import ACT, TONE

V2 = ACT.replace("when asked", "at once")
V3 = ACT.replace("when asked", "twice a day")


class Folder:
    def __init__(self, root, log):
        self.root, self.log, self.documents = root, log, {}
        root.mkdir()

    def put(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        return self.look()

    def look(self):
        """As after a restart. A second look must find nothing new."""
        config = Config(regulations=self.root, settle_seconds=0, documents=self.documents)
        self.log.append(RegulationWatcher(config, self.log).look())
        assert RegulationWatcher(config, self.log).look() == []
        with self.log.read() as view:
            return {each.name: each.file for each in regulations_in_force(view)}

    @property
    def errors(self):
        with self.log.read() as view:
            return " ".join(row.message for row in view.rows(PROBLEMS).values())

    def events(self, kind):
        return [each.event for each in self.log.events(types=[kind])]


@pytest.fixture
def folder(tmp_path):
    with open_log(f"sqlite:///{tmp_path}/log.db") as log:
        yield Folder(tmp_path / "regulations", log)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("policy.md", "policy-v2.md"),
        ("policy.md", "policy (1).md"),
        ("policy.txt", "policy.md"),
        ("policy.md", "2026/policy.md"),
        ("2025/policy.md", "2026/policy.md"),
        ("archive/policy.md", "policy.md"),
        ("hr/policy.md", "hr/policy_final.md"),
    ],
)
def test_a_next_version_takes_over_under_the_first_name_until_it_is_removed(folder, first, second):
    folder.put({first: ACT})
    assert folder.put({second: V2}) == {"policy": second}
    assert folder.put({second: None}) == {"policy": first}


def test_versions_that_arrive_together_are_one_regulation_and_status_says_so(folder):
    assert folder.put({"policy-v10.md": V3, "policy-v2.md": V2, "policy.md": ACT}) == {
        "policy": "policy-v10.md"
    }
    with folder.log.read() as view:
        (warning,) = input_warnings(view)
    assert "policy-v10.md is in force, as the next version of policy-v2.md, policy.md" in warning


def test_an_older_version_that_arrives_later_is_not_put_in_force(folder):
    folder.put({"policy-v2.md": V2})
    assert folder.put({"policy-v1.md": ACT}) == {"policy-v2": "policy-v2.md"}


def test_a_dated_copy_of_the_old_text_does_not_outrank_the_amended_file(folder):
    folder.put({"policy.md": ACT})
    assert folder.put({"policy-2025.md": ACT, "policy.md": V2}) == {"policy": "policy.md"}
    assert folder.put({"policy-2025.md": ""}) == {"policy": "policy.md"}
    assert folder.put({"policy-2025.md": ACT}) == {"policy": "policy.md"}


@pytest.mark.parametrize("name", ["policy", "policy-v2"])
@pytest.mark.parametrize("afterwards", [False, True])
def test_separate_keeps_two_files_apart_whichever_of_them_it_is_set_on(folder, name, afterwards):
    folder.documents = {} if afterwards else {name: {"separate": True}}
    folder.put({"policy.md": ACT, "policy-v2.md": V2})
    folder.documents = {name: {"separate": True}}
    assert folder.look() == {"policy": "policy.md", "policy-v2": "policy-v2.md"}


def test_files_joins_what_likeness_does_not(folder):
    assert len(folder.put({"policy.md": ACT, "tone-v2.md": TONE})) == 2
    folder.documents = {"policy": {"files": ["tone-*.md"]}}
    assert folder.look() == {"policy": "tone-v2.md"}


@pytest.mark.parametrize(
    "files",
    [
        {"policy.md": ACT, "policy-v2.md": TONE},
        {"policy-hr.md": ACT, "policy-it.md": V2},
        {"policy.md": ACT, "policy.txt": TONE},
    ],
)
def test_other_documents_with_similar_names_are_regulations_of_their_own(folder, files):
    assert sorted(folder.put(files).values()) == sorted(files)


def test_one_name_in_two_subfolders_is_two_regulations_however_alike(folder):
    folder.put({"eu/policy.md": ACT})
    assert folder.put({"us/policy.md": V2}) == {"policy": "eu/policy.md", "us/policy": "us/policy.md"}
    assert folder.put({"us/policy-v2.md": V3}) == {"policy": "eu/policy.md", "us/policy": "us/policy-v2.md"}


def test_a_name_in_the_config_is_preferred(folder):
    folder.documents = {"us/tone": {"floor": 0.9}}
    assert folder.put({"us/tone.md": TONE})["us/tone"] == "us/tone.md"


def test_a_file_that_is_moved_and_amended_at_once_keeps_its_name(folder):
    folder.put({"eu/policy.md": ACT})
    assert folder.put({"eu/policy.md": None, "laws/policy-v2.md": V2}) == {"policy": "laws/policy-v2.md"}


@pytest.mark.parametrize(
    "files",
    [
        {"policy-v2.md": ""},
        {"policy-v3.pdf": "%PDF-1.7 cut short"},
        {"policy-v2.md": None, "policy-v3.pdf": "%PDF-1.7 cut short"},
        {"policy-v2.md": None, "policy.md": None, "policy-v3.doc": "old Word"},
    ],
)
def test_an_unreadable_version_leaves_the_previous_one_in_force(folder, files):
    folder.put({"policy.md": ACT, "policy-v2.md": V2})
    assert folder.put(files) == {"policy": "policy-v2.md"}
    assert list(files)[-1] in folder.errors


def test_an_empty_file_that_is_filled_later_is_one_version(folder):
    assert folder.put({"policy.md": ""}) == {}
    assert "policy.md: it is empty" in folder.errors
    folder.put({"policy.md": ACT})
    folder.put({"policy.md": ""})
    assert folder.put({"policy.md": ACT}) == {"policy": "policy.md"}
    assert (len(folder.events(RegulationSeen)), folder.events(RegulationRemoved), folder.errors) == (
        1,
        [],
        "",
    )


def test_a_missing_folder_and_an_empty_one_in_its_place_repeal_nothing(folder):
    folder.put({"policy.md": ACT})
    away = folder.root.rename(folder.root.with_name("away"))
    assert folder.look() == {"policy": "policy.md"}
    assert "cannot be read" in folder.errors
    folder.root.mkdir()
    assert folder.look() == {"policy": "policy.md"}
    assert "suddenly empty" in folder.errors
    shutil.copytree(away, folder.root, dirs_exist_ok=True)
    folder.look()
    assert (len(folder.events(RegulationSeen)), folder.errors) == (1, "")


def test_several_regulations_that_vanish_together_retire_only_when_that_is_confirmed(folder):
    folder.put({"policy.md": ACT, "tone.md": TONE})
    assert len(folder.put({"policy.md": None, "tone.md": None})) == 2
    assert "create a file named .empty" in folder.errors
    assert (folder.put({".empty": ""}), folder.errors) == ({}, "")


def test_a_file_that_is_only_touched_records_nothing(folder):
    folder.put({"policy.md": ACT, "policy.txt": V2})
    before = folder.look()
    for name in ("policy.txt", "policy.md"):
        os.utime(folder.root / name)
        assert folder.look() == before


def test_an_amendment_is_read_when_the_earlier_text_was_erased(folder):
    folder.put({"policy.md": ACT})
    (seen,) = folder.events(RegulationSeen)
    erased = TranscriptRedacted(
        blobs=(seen.source, seen.document), answers=(), by="test", why="personal data"
    )
    folder.log.append([Draft(erased)])
    folder.put({"policy.md": V2})
    assert folder.events(RegulationSeen)[-1].source != seen.source
