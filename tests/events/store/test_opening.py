import traceback
from contextlib import ExitStack
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory

from safeeval.errors import InputError
from safeeval_events import migrations
from safeeval_events.store import StoreUnavailable
from safeeval_events.store.database import parse_address
from tests.events.store.ledger import add, totals
from tests.events.store.outsider import process, sql


def test_the_listed_revisions_are_those_that_ship():
    scripts = ScriptDirectory(str(Path(migrations.__file__).parent))
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == migrations.REVISIONS


def test_opening_a_current_log_does_not_import_alembic(log, url):
    with process(url, "EventLog.open(url, SCHEMA).close(); print('alembic' in sys.modules)") as child:
        assert child.stdout.read() == "False\n"


@pytest.mark.slow
def test_processes_that_start_together_share_one_log(opened, url):
    code = (
        "import alembic.command; print(); input()\n"
        "with EventLog.open(url, SCHEMA) as log:\n"
        "    for n in range(50): log.append([*add('each'), Draft(Added(key='once'), key=str(n))])"
    )
    with ExitStack() as stack:
        children = [stack.enter_context(process(url, code)) for _ in range(4)]
        for child in children:
            child.stdout.readline()
        for child in children:
            print(file=child.stdin, flush=True)
        assert [child.wait() for child in children] == [0] * 4
    log = opened(url)
    assert totals(log.read()) == [("each", 200), ("once", 50)]
    assert log.verify().ok


def test_a_database_from_a_newer_release_is_explained(log, opened, url):
    sql(url, "UPDATE log_revision SET version_num = '9999'")
    with pytest.raises(InputError, match=r"newer release.*Upgrade"):
        opened(url)


def test_a_command_that_only_reads_creates_nothing(opened, url, tmp_path):
    for _ in range(2):
        with pytest.raises(InputError, match="no log here yet"):
            opened(url, create=False)
    assert list(tmp_path.iterdir()) == []


def test_another_programs_tables_are_left_alone(opened, url):
    sql(url, "CREATE TABLE blobs (theirs integer)")
    with pytest.raises(InputError, match="already exists"):
        opened(url)
    with pytest.raises(Exception, match="events"):
        sql(url, "SELECT * FROM events")


def test_a_path_that_cannot_hold_a_log_is_named(opened, tmp_path):
    (tmp_path / "notes.txt").write_text("These are somebody's notes. " * 20)
    for path in (tmp_path / "notes.txt", tmp_path / "notes.txt" / "log.db", tmp_path):
        with pytest.raises(InputError) as caught:
            opened(f"sqlite:///{path}")
        assert caught.value.source == str(path)


def test_a_relative_path_holds_after_the_folder_changes(opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = opened("sqlite:///new folder/é #1.db")
    monkeypatch.chdir(tmp_path.parent)
    with log.read():
        log.append(add("a"))
    assert (tmp_path / "new folder" / "é #1.db").exists()


def shown(caught):
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "text",
    [
        "hunter2",
        "sqlite://",
        "sqlite:///:memory:",
        "mysql://me:hunter2@127.0.0.1/db",
        "postgresql://me:hunter2/db",
        "postgresql://me:hunter2@127.0.0.1:port/db",
        "postgresql://me:p@hunter2@127.0.0.1/db",
        "postgresql://me:p@hunter2@127.0.0.1/db?application_name=a@b",
    ],
)
def test_a_bad_url_is_explained_without_its_password(text):
    with pytest.raises(InputError) as caught:
        parse_address(text)
    assert "hunter2" not in shown(caught)


@pytest.mark.services
def test_postgres_refusals_are_explained_without_the_password(opened, postgres):
    url, wrong = postgres.new_database(), "hunter2"
    for bad, problem in [
        (url.replace(postgres.password, wrong), "authentication failed"),
        (url.replace(f":{postgres.password}", "") + f"?password={wrong}", "authentication failed"),
        (postgres.url("absent"), "does not exist"),
        (f"{url}?colour=red", "colour"),
        (f"{url}?sslmode=sometimes", "sslmode"),
    ]:
        with pytest.raises(InputError, match=problem) as caught:
            opened(bad)
        assert wrong not in shown(caught)
        assert postgres.password not in shown(caught)
    postgres.stop()
    try:
        with pytest.raises(StoreUnavailable, match="refused") as caught:
            opened(url)
    finally:
        postgres.start()
    assert postgres.password not in shown(caught)
